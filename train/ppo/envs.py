"""A training environment that takes the agent back into the games that it loses.

An agent that wins nine games in ten learns little from most of them. Shortly before a loss, its
choices matter, and a second try tells them apart.
"""

import statistics
import time
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from quintaquark.envs.episodes import RESUME
from quintaquark.envs.options import GameEnvSpec
from quintaquark.envs.sb3 import Sb3Env
from quintaquark.games.encoding import Arrays, Observation
from quintaquark.games.rules import Int64s

#: A retry starts at most this many of the agent's moves before the end.
MAX_TAKEN_BACK = 10


class RetryingEnv(Sb3Env):
    """The last `info` of a retried game has `retry` set, so that scores can leave it out."""

    def __init__(self, kind: GameEnvSpec, n_envs: int, retry: float, /, **options: Any) -> None:
        super().__init__(kind, n_envs, **options)
        self._retry = retry
        self._retrying = np.zeros(n_envs, np.bool_)
        self._rng = np.random.default_rng()

    def seed(self, seed: int | None = None) -> Any:
        self._rng = np.random.default_rng(seed)
        return super().seed(seed)

    def _restart(self, slots: Int64s, arrays: Arrays, infos: list[dict[str, Any]]) -> None:
        sides = self._engine.seats["side"][slots]
        lost = self.games.winners[slots] == 1 - sides
        again = lost & (self._rng.random(len(slots)) < self._retry)
        starts = {}
        for slot, side in zip(slots[again].tolist(), sides[again].tolist(), strict=True):
            game = self.games[slot]
            # The agent's turns, the latest first. The very first ply may be a forced one.
            turns = range(game.plies - 2 + (game.mover != side), 0, -2)[:MAX_TAKEN_BACK]
            if turns:
                starts[slot] = game.at(turns[self._rng.integers(len(turns))])
        for slot in slots.tolist():
            infos[slot]["retry"], self._retrying[slot] = self._retrying[slot], slot in starts
        super()._restart(slots, arrays, infos)
        for slot, start in starts.items():
            self._engine.reset(slot, start, arrays, RESUME)


# The results of the training games, and the time that the environment takes.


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

    def metrics(self) -> dict[str, Any]:
        """The latest games' means, and the environment's share of the time since the last call."""
        now = time.perf_counter()
        metrics = {"env_share": self._seconds / (now - self._since)} if self._seconds else {}
        self._seconds, self._since = 0.0, now
        if self.recent:
            _, scores, lengths = zip(*self.recent, strict=True)
            metrics |= {
                "score": statistics.fmean(scores),
                "episode_length": statistics.fmean(lengths),
                "episodes": self.episodes,
            }
        return metrics
