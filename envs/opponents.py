"""The opponents of a batch of environments: pools, and the players that kernels cannot run."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from quintaquark.baselines.builtin import EXTERNAL, BuiltinPlayer
from quintaquark.baselines.entrant import Entrant, Replies
from quintaquark.baselines.player import failure
from quintaquark.baselines.registry import Spec
from quintaquark.envs.episodes import ANSWERED, OPPONENT, WAITING, redraw_opponents
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.rules import Int64s, State

#: One player; or a pool, as a list of players or of (player, weight), or as {player: weight}.
Opponent = Spec | Mapping[Any, float] | Sequence[Any]


def _weighted(opponent: Any) -> list[tuple[Spec, float]]:
    if isinstance(opponent, Mapping):
        opponent = list(opponent.items())
    elif not isinstance(opponent, list | tuple):
        opponent = [opponent]
    pool = [tuple(item) if isinstance(item, list | tuple) else (item, 1) for item in opponent]
    for item in pool:
        if (
            len(item) != 2
            or not isinstance(item[1], numbers.Real)
            or not 0 <= float(item[1]) < math.inf
        ):
            raise UsageError(f"a pool holds players with weights of 0 or more, not {item!r}")
    if not any(weight for _, weight in pool):
        raise UsageError("a pool of opponents needs a player whose weight is above 0")
    return [(spec, float(weight)) for spec, weight in pool]


def require_no_fault(entrant: Entrant, replies: Replies) -> None:
    """A match would let the player forfeit, but a learner must not learn from that."""
    for fault in replies.faults.values():
        raise failure(entrant.name, fault) from fault


class Opponents:
    """A table with a row for each member of each pool in use. Seats point into it."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._entrants: list[Entrant] = []
        self.table = np.zeros(0, OPPONENT)
        self.names = np.zeros(0, object)

    def assign(self, opponent: Opponent, seats: State, slots: Int64s) -> None:
        pool = _weighted(opponent)
        entrants = [Entrant(spec, self._game) for spec, _ in pool]
        rows = np.zeros(len(pool), OPPONENT)
        shares = np.cumsum([weight for _, weight in pool])
        rows["share"], rows["skill"] = shares / shares[-1], EXTERNAL
        for row, entrant in zip(rows, entrants, strict=True):
            if isinstance(entrant.player, BuiltinPlayer):
                for field in entrant.player.style.dtype.names or ():
                    row[field] = entrant.player.style[field][0]
        rows["pool"] = seats["pool"][slots] = len(self.table)
        self.table = np.concatenate([self.table, rows], dtype=OPPONENT)
        self._entrants += entrants
        redraw_opponents(seats, slots, self.table)
        self._drop_unused(seats)

    def reweigh(self, weights: Any) -> None:
        """New weights for the one pool that all seats share, from their next episodes on."""
        shares = np.cumsum(weights)
        self.table["share"] = shares / shares[-1]

    def _drop_unused(self, seats: State) -> None:
        rows = np.flatnonzero(np.isin(self.table["pool"], seats["pool"]))
        self.table = self.table[rows]
        self._entrants = [self._entrants[row] for row in rows]
        self.names = np.array([entrant.name for entrant in self._entrants], object)
        for pointers in (self.table["pool"], seats["pool"], seats["opponent"]):
            pointers[:] = np.searchsorted(rows, pointers)

    def answer(self, batch: Batch, seats: State) -> None:
        """Make the move of every waiting opponent. Each is asked once, for all of its games."""
        waiting = seats["phase"] == WAITING
        for row in np.unique(seats["opponent"][waiting]):
            entrant = self._entrants[row]
            slots = np.flatnonzero(waiting & (seats["opponent"] == row))
            new = slots[seats["new_opponent"][slots]]
            entrant.begin(new, seats["game_seed"][new])
            seats["new_opponent"][new] = False
            replies = entrant.reply(batch, slots, seats["move_seed"][slots])
            require_no_fault(entrant, replies)
            batch.play_codes(slots, replies.codes)
            seats["tactic"][slots], seats["phase"][slots] = replies.tactics, ANSWERED
