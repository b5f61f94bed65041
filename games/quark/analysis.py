"""Quark's short tactics, for all turns at once. Squares are as each turn's mover sees them."""

from typing import Any

import numpy as np

from quintaquark.common.jit.structs import Structs
from quintaquark.games.quark.rules import FACED, SQUARES, VACANT, QuarkState
from quintaquark.games.rules import PLAYING, Int64s

_OFF_BOARD = np.arange(SQUARES)[:, None] == FACED


def count_events(states: Structs[QuarkState]) -> dict[str, Int64s]:
    """From a game's positions, each ply's number of missed captures and of hanging pieces.

    A capture is missed if pieces that took part in none could have made it together.
    A piece hangs if it took part in no capture, the foe can take it next, and it had a safe place.
    """
    before, after = states[:-1], states[1:]
    turns = np.arange(len(before))
    mover = before["mover"].astype(np.int64)

    def mine(side_by_side: Any) -> Any:
        return side_by_side[turns, mover]

    def at(grid: Any, squares: Any) -> Any:
        """Each turn's grid, read at that turn's squares."""
        return grid[np.expand_dims(turns, tuple(range(1, squares.ndim))), squares]

    def foes(position: Structs[QuarkState]) -> Any:
        slots = position["slot_at"][turns, 1 - mover, ::-1]
        return at(position["strength"][turns, 1 - mover], slots) * (slots != VACANT)

    foes_before, survivors = foes(before), foes(after)
    start, end, strength = mine(before["square"]), mine(after["square"]), mine(before["strength"])
    captured = at(foes_before - survivors, FACED[start, mine(after["facing"])]) > 0
    idle = strength * ~captured

    slots_before, slots_after = mine(before["slot_at"]), mine(after["slot_at"])
    unused = _around(at(idle, slots_before) * (slots_before != VACANT))
    missed = (survivors > 0) & (unused > survivors)

    threat, neighbours = _around(survivors), FACED[start]
    was_empty = at((slots_before == VACANT) & (foes_before == 0), neighbours)
    safe = at(threat, neighbours) <= strength[..., None]
    could_step = (was_empty & at(slots_after == VACANT, neighbours) & safe).any(-1)
    could_stay = ~was_empty.all(-1) & (at(threat, start) <= strength)
    hanging = (idle > 0) & (at(threat, end) > strength) & (could_step | could_stay)
    # After the last turn the foe has no reply.
    hanging &= (after["ending"] == PLAYING)[:, None]
    return {"missed capture": missed.sum(1), "hanging piece": hanging.sum(1)}


def _around(grids: Any) -> Any:
    """For each square, the sum over its neighbours."""
    return sum(grids[:, way] * ~edge for way, edge in zip(FACED.T, _OFF_BOARD.T, strict=True))
