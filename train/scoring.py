"""The results of the training games, and the time that the environment takes."""

import statistics
import time
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from quintaquark.games.encoding import Observation

WINDOW = 1000


class Result(NamedTuple):
    opponent: str
    score: float
    length: int


class Scoring(VecEnvWrapper):
    def __init__(self, env: VecEnv) -> None:
        super().__init__(env)
        self.episodes = 0
        self.recent: deque[Result] = deque(maxlen=WINDOW)
        self._seconds, self._since = 0.0, time.perf_counter()

    def reset(self) -> Observation:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        began = time.perf_counter()
        result = self.venv.step_wait()
        self._seconds += time.perf_counter() - began
        for slot in np.flatnonzero(result[2]):
            info = result[3][slot]
            self.episodes += 1
            if info["retry"]:
                continue
            # With material rewards, this also judges a game that stops at the turn limit.
            score = (1 + np.sign(info["episode"]["r"])) / 2
            self.recent.append(Result(info["opponent"], score, info["episode"]["l"]))
        return result

    def env_method(self, *args: Any, **kwargs: Any) -> list[Any]:
        began = time.perf_counter()
        results = self.venv.env_method(*args, **kwargs)
        self._seconds += time.perf_counter() - began
        return results

    def figures(self) -> dict[str, Any]:
        """The latest games' means, and the environment's share of the time since the last call."""
        now = time.perf_counter()
        figures = {"env_share": self._seconds / (now - self._since)} if self._seconds else {}
        self._seconds, self._since = 0.0, now
        if self.recent:
            _, scores, lengths = zip(*self.recent, strict=True)
            figures |= {
                "score": statistics.fmean(scores),
                "episode_length": statistics.fmean(lengths),
                "episodes": self.episodes,
            }
        return figures
