"""The score of the training games, and the time that the environment takes."""

import time
from collections import deque
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from quintaquark.games.encoding import Observation

WINDOW = 1000


class Scoring(VecEnvWrapper):
    def __init__(self, env: VecEnv) -> None:
        super().__init__(env)
        self.seconds = 0.0
        self.episodes = 0
        self._recent: deque[tuple[float, int]] = deque(maxlen=WINDOW)

    def reset(self) -> Observation:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        began = time.perf_counter()
        result = self.venv.step_wait()
        self.seconds += time.perf_counter() - began
        for slot in np.flatnonzero(result[2]):
            episode = result[3][slot]["episode"]
            # With material rewards, this also judges a game that stops at the turn limit.
            self._recent.append(((1 + np.sign(episode["r"])) / 2, episode["l"]))
            self.episodes += 1
        return result

    def env_method(self, *args: Any, **kwargs: Any) -> list[Any]:
        began = time.perf_counter()
        results = self.venv.env_method(*args, **kwargs)
        self.seconds += time.perf_counter() - began
        return results

    def summary(self) -> dict[str, Any]:
        if not self._recent:
            return {}
        score, length = np.mean(self._recent, axis=0)
        return {"score": score, "episode_length": length, "episodes": self.episodes}
