"""The opponents of a batch of environments: pools, and the players that kernels cannot run."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from quintaquark.baselines.builtin import EXTERNAL, BuiltinPlayer
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.faults import failure
from quintaquark.baselines.player import Decision
from quintaquark.baselines.specs import Spec
from quintaquark.common.jit.structs import Structs
from quintaquark.envs.episodes import (
    ANSWERED,
    UNSTARTED,
    WAITING,
    PoolMember,
    Seat,
    redraw_opponents,
)
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.rules import Int64s

#: One player; or a pool, as a list of players or of (player, weight), or as {player: weight}.
Opponent = Spec | Mapping[Any, float] | Sequence[Any]
#: As the opponent of a recipe, it means that the learner plays both sides.
SELF = "self"


def _members(opponent: Any) -> list[tuple[Any, ...]]:
    """Any form of `Opponent` as a list of (player, weight)."""
    if isinstance(opponent, str) and opponent == SELF:
        raise UsageError(
            'an environment cannot be its own opponent: train with env.opponent = "self" in a '
            "recipe, or with quintaquark.train.SelfPlayPPO, or play both sides of a Batch"
        )
    if isinstance(opponent, Mapping):
        opponent = list(opponent.items())
    elif not isinstance(opponent, list | tuple):
        opponent = [opponent]
    pool = [tuple(item) if isinstance(item, list | tuple) else (item, 1) for item in opponent]
    for item in pool:
        if len(item) != 2:
            raise UsageError(f"a pool holds players, or players with weights, not {item!r}")
    return pool


def _cumulative(weights: Sequence[Any]) -> Any:
    for weight in weights:
        if not isinstance(weight, numbers.Real) or not 0 <= float(weight) < math.inf:
            raise UsageError(f"a pool's weights must be numbers of 0 or more, not {weight!r}")
    if not any(weights):
        raise UsageError("a pool of opponents needs a player whose weight is above 0")
    sums = np.cumsum(weights, dtype=np.float64)
    if sums[-1] == math.inf:
        raise UsageError("a pool's weights are too large to add up: scale them down")
    return sums / sums[-1]


def require_no_fault(entrant: Entrant, replies: Decision) -> None:
    """Raise a player's error. In a match it would forfeit, but a learner must not win by that."""
    for fault in replies.faults.values():
        raise failure(entrant.name, fault) from fault


class Opponents:
    """A table with a row for each member of each pool in use. The seats point into it."""

    def __init__(self, game: Game, seats: Structs[Seat]) -> None:
        self._game, self._seats = game, seats
        self._entrants: list[Entrant] = []
        self.table = PoolMember.zeros(0)
        self.names = np.zeros(0, object)

    def assign(self, opponent: Opponent, slots: Int64s) -> None:
        """Give these slots a new pool, and draw from it for their episodes that are under way."""
        pool, seats = _members(opponent), self._seats
        rows = PoolMember.zeros(len(pool))
        rows["cumulative"] = _cumulative([weight for _, weight in pool])
        entrants = [Entrant(spec, self._game) for spec, _ in pool]
        rows["style"]["skill"] = EXTERNAL
        for row, entrant in enumerate(entrants):
            if isinstance(entrant.player, BuiltinPlayer):
                rows["style"][row] = entrant.player.style[0]
        seats["opponent"][slots] = self._append(rows, entrants, slots)
        if len(under_way := slots[seats["phase"][slots] != UNSTARTED]):
            redraw_opponents(seats, under_way, self.table)
        self._drop_unused()

    def set_weights(self, weights: Sequence[float], slots: Int64s) -> None:
        """Give these slots' pools new weights, by which their next episodes draw."""
        if not isinstance(weights, Sequence | np.ndarray):
            raise UsageError(f"weights must be a list in the pool's order, not {weights!r}")
        cumulative, seats = _cumulative(weights), self._seats
        pools = [self._rows(pool) for pool in np.unique(seats["pool"][slots])]
        for rows in pools:
            if len(rows) != len(weights):
                raise UsageError(f"the pool has {len(rows)} players, not {len(weights)} to weigh")
        # Other slots may share a pool, so these get a copy of it.
        for rows in pools:
            copy, among = self.table[rows], slots[seats["pool"][slots] == rows[0]]
            copy["cumulative"] = cumulative
            first = self._append(copy, [self._entrants[row] for row in rows], among)
            seats["opponent"][among] += first - rows[0]
        self._drop_unused()

    def weights(self, slot: int) -> list[tuple[str, float]]:
        rows = self._rows(self._seats["pool"][slot])
        probabilities = np.diff(self.table["cumulative"][rows], prepend=0)
        return list(zip(self.names[rows], probabilities.tolist(), strict=True))

    def _rows(self, pool: int) -> Int64s:
        return np.flatnonzero(self.table["pool"] == pool)

    def _append(self, rows: Structs[PoolMember], entrants: list[Entrant], slots: Int64s) -> int:
        """Add a pool for these slots. Returns its first row."""
        first = rows["pool"] = self._seats["pool"][slots] = len(self.table)
        tables: Any = [self.table, rows]
        self.table = cast(Structs[PoolMember], np.concatenate(tables, dtype=PoolMember.dtype))
        self._entrants += entrants
        return first

    def _drop_unused(self) -> None:
        seats = self._seats
        rows = np.flatnonzero(np.isin(self.table["pool"], seats["pool"]))
        self.table = self.table[rows]
        self._entrants = [self._entrants[row] for row in rows]
        self.names = np.array([entrant.name for entrant in self._entrants], object)
        for pointers in (self.table["pool"], seats["pool"], seats["opponent"]):
            pointers[:] = np.searchsorted(rows, pointers)

    def answer(self, batch: Batch) -> None:
        """Make the move of every waiting opponent. Each is asked once, for all of its games."""
        seats = self._seats
        while (waiting := seats["phase"] == WAITING).any():
            row = seats["opponent"][waiting].min()
            entrant = self._entrants[row]
            slots = np.flatnonzero(waiting & (seats["opponent"] == row))
            new = slots[seats["new_opponent"][slots]]
            entrant.begin(new, seats["game_seed"][new])
            seats["new_opponent"][new] = False
            replies = entrant.reply(batch, slots, seats["move_seed"][slots])
            require_no_fault(entrant, replies)
            batch.play_codes(slots, replies.codes)
            seats["tactic"][slots], seats["phase"][slots] = replies.tactics, ANSWERED
