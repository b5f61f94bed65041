"""How far a run has come, in steps and in time."""

import time

from quintaquark.train.config import Config


class Budget:
    def __init__(self, config: Config, steps: int = 0, seconds: float = 0.0) -> None:
        self.steps = steps
        self._config = config
        self._began = time.monotonic() - seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def spent(self) -> float:
        """From 0 to 1."""
        if self._config.minutes is not None:
            return min(1.0, self.seconds / (60 * self._config.minutes))
        return min(1.0, self.steps / (self._config.steps or 1))
