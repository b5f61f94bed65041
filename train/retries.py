"""A training environment that takes the agent back into the games that it loses.

An agent that wins nine games in ten learns little from most of them. Shortly before a loss, its
choices matter, and a second try tells them apart.
"""

from typing import Any

import numpy as np

from quintaquark.envs.episodes import RESUME
from quintaquark.envs.kinds import Kind
from quintaquark.envs.sb3 import Sb3Env
from quintaquark.games.encoding import Arrays
from quintaquark.games.rules import Int64s

#: A retry starts at most this many of the agent's moves before the end.
MAX_TAKEN_BACK = 10


class RetryingEnv(Sb3Env):
    """The last `info` of a retried game has `retry` set, so that scores can leave it out."""

    def __init__(self, kind: Kind, n_envs: int, retry: float, /, **options: Any) -> None:
        super().__init__(kind, n_envs, **options)
        self._retry = retry
        self._retrying = np.zeros(n_envs, np.bool_)
        self._chance = np.random.default_rng()

    def seed(self, seed: int | None = None) -> Any:
        self._chance = np.random.default_rng(seed)
        return super().seed(seed)

    def _restart(self, slots: Int64s, arrays: Arrays, infos: list[dict[str, Any]]) -> None:
        sides = self._engine.seats["side"][slots]
        lost = self.games.winners[slots] == 1 - sides
        again = lost & (self._chance.random(len(slots)) < self._retry)
        starts = {}
        for slot, side in zip(slots[again].tolist(), sides[again].tolist(), strict=True):
            game = self.games[slot]
            # The agent's turns, the latest first. The very first ply may be a forced one.
            turns = range(game.plies - 2 + (game.mover != side), 0, -2)[:MAX_TAKEN_BACK]
            if turns:
                starts[slot] = game.at(turns[self._chance.integers(len(turns))])
        for slot in slots.tolist():
            infos[slot]["retry"], self._retrying[slot] = self._retrying[slot], slot in starts
        super()._restart(slots, arrays, infos)
        for slot, start in starts.items():
            self._engine.reset(slot, start, arrays, RESUME)
