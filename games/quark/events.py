"""Quark's short tactics, for all turns at once. Squares are as each turn's mover sees them."""

from typing import Any, NamedTuple

import numpy as np

from quintaquark.common.jit.structs import Structs
from quintaquark.games.quark.rules import FACED, SQUARES, VACANT, QuarkState
from quintaquark.games.rules import PLAYING, Bools, Int64s

MISSED_CAPTURE, HANGING_PIECE = "missed capture", "hanging piece"
DEFINITIONS = {
    MISSED_CAPTURE: "Neighbours that took part in no capture could have taken an enemy piece.",
    HANGING_PIECE: "A piece took part in no capture, can be taken next, and had a safe square.",
}
_OFF_BOARD = np.arange(SQUARES)[:, None] == FACED


class PieceEvents(NamedTuple):
    """Flags by ply and slot. A square is safe if the enemies next to it cannot take the piece."""

    #: The enemy pieces whose capture was missed.
    missed: Bools
    #: The mover's pieces that hang, and those that could reach no safe square.
    hanging: Bools
    trapped: Bools


def count_events(states: Structs[QuarkState]) -> dict[str, Int64s]:
    """From a game's positions, each ply's number of missed captures and of hanging pieces."""
    found = piece_events(states)
    return {MISSED_CAPTURE: found.missed.sum(1), HANGING_PIECE: found.hanging.sum(1)}


def piece_events(states: Structs[QuarkState]) -> PieceEvents:
    """What befell each piece in the turns between these positions."""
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
    foe_strength = after["strength"][turns, 1 - mover]
    foe_squares = SQUARES - 1 - after["square"][turns, 1 - mover]
    missed = (foe_strength > 0) & (at(unused, foe_squares) > foe_strength)

    threat, neighbours = _around(survivors), FACED[start]
    was_empty = at((slots_before == VACANT) & (foes_before == 0), neighbours)
    safe = at(threat, neighbours) <= strength[..., None]
    could_step = (was_empty & at(slots_after == VACANT, neighbours) & safe).any(-1)
    could_stay = ~was_empty.all(-1) & (at(threat, start) <= strength)
    hanging = (idle > 0) & (at(threat, end) > strength) & (could_step | could_stay)
    # After the last turn the foe has no reply.
    hanging &= (after["ending"] == PLAYING)[:, None]
    trapped = (strength > 0) & ~(was_empty & safe).any(-1) & ~could_stay
    return PieceEvents(missed, hanging, trapped)


def _around(grids: Any) -> Any:
    """For each square, the sum over its neighbours."""
    return sum(grids[:, way] * ~edge for way, edge in zip(FACED.T, _OFF_BOARD.T, strict=True))
