"""A reconstruction of Quark's computer player, whose manual does not say how it played.

Squares and facings are as the mover sees them.
"""

import numpy as np
from numpy.typing import NDArray

from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import fill_bytes, lowest_bit, scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash
from quintaquark.games.quark.rules import (
    FACED,
    FACINGS,
    SIZE,
    SLOTS,
    SQUARES,
    STRENGTHS,
    VACANT,
    QuarkState,
    opposite,
    precedence,
)
from quintaquark.games.rules import Int8s

#: A whole turn is named after the first of these that any piece used.
NAMES = ("CAPTURE", "FLEE", "HUNT", "ADVANCE", "HOLD")
CAPTURE, FLEE, HUNT, ADVANCE, HOLD = range(len(NAMES))
UNASSIGNED = len(NAMES)

_rows, _cols = np.divmod(np.arange(SQUARES, dtype=np.int16), SIZE)
DISTANCE = (abs(_rows[:, None] - _rows) + abs(_cols[:, None] - _cols)).astype(np.int8)
FAR = 63
_CLASSES = len(STRENGTHS)
#: Distance field k gives each square's distance to the nearest enemy of the k weakest strengths.
_FIELDS = (_CLASSES + 1) * SQUARES


#: For each count, a bit for so many slots. They go in bit-reversed order, which spreads them evenly
#: over an army of any size.
_reversed = np.array([int(f"{slot:05b}"[::-1], 2) for slot in range(SLOTS)])
SOME_SLOTS = (_reversed < np.arange(SLOTS + 1)[:, None]) @ (1 << np.arange(SLOTS))


def handicap(slots: int) -> int:
    """Describe a weaker form of a skill to `choose`. The full skill has a handicap of 0.

    Only so many of the 32 slots have the skill. Advanced's other pieces play as Novice's do, and
    Novice's others wander at random.
    """
    return SLOTS - slots


@inlined
def _sort(state: QuarkState, side: int, order: Int8s) -> None:
    """List a side's living slots: strongest first, then in the mover's reading order."""
    keys = scratch(SLOTS, np.int16)
    for slot in range(SLOTS):
        square = state.square[side, slot]
        keys[slot] = precedence(
            state.strength[side, slot], square if side == state.mover else opposite(square)
        )
    # Counting the greater keys vectorises, where a sort would branch.
    for slot in range(SLOTS):
        if state.strength[side, slot]:
            place = np.int16(0)
            for other in range(SLOTS):
                place = np.int16(place + (keys[other] > keys[slot]))
            order[place] = slot


@inlined
def _capture(
    state: QuarkState, square: int, strength: int, active: int, facings: Int8s, tactics: Int8s
) -> bool:
    """Assign the free neighbours that beat the enemy on `square` by the least, if any do."""
    side = state.mover
    offered = scratch(FACINGS, np.int64)
    for way in range(FACINGS):
        slot = state.slot_at[side, FACED[square, way]]
        free = (slot != VACANT) & (tactics[slot & (SLOTS - 1)] == UNASSIGNED)
        offered[way] = state.strength[side, slot & (SLOTS - 1)] * (
            free & active >> (slot & (SLOTS - 1))
        )
    best_set, best_sum = 0, offered[0] + offered[1] + offered[2] + offered[3] + 1
    if best_sum <= strength + 1:
        return False
    for ways in range(1, 1 << FACINGS):
        total = 0
        for way in range(FACINGS):
            total += offered[way] * ((ways >> way) & 1)
        if strength < total < best_sum:
            best_set, best_sum = ways, total
    for way in range(FACINGS):
        if (best_set >> way) & 1:
            slot = state.slot_at[side, FACED[square, way]]
            facings[slot], tactics[slot] = (way + 2) % FACINGS, CAPTURE
    return True


@inlined
def _take_nearer(field: Int8s, other: Int8s) -> None:
    for square in range(SQUARES):
        field[square] = min(field[square], other[square])


@inlined
def _attack(
    state: QuarkState, active: int, facings: Int8s, tactics: Int8s, threat: Int8s, fields: Int8s
) -> None:
    """Step 1. The enemies that survive it are entered in `threat` and the distance fields."""
    foe = 1 - state.mover
    fill_bytes(threat, 0, SQUARES)
    fill_bytes(fields, FAR, _FIELDS)
    order = scratch(SLOTS, np.int8)
    _sort(state, foe, order)
    for slot in order[: state.living[foe]]:
        square, strength = opposite(state.square[foe, slot]), state.strength[foe, slot]
        if not _capture(state, square, strength, active, facings, tactics):
            # At the wall this marks the enemy's own square, where no piece can end.
            for way in range(FACINGS):
                threat[FACED[square, way]] += strength
            _take_nearer(fields[(lowest_bit(strength) + 1) * SQUARES :], DISTANCE[square])
    for classes in range(2, _CLASSES + 1):
        _take_nearer(fields[classes * SQUARES :], fields[(classes - 1) * SQUARES :])


@kernel
def _plan(
    state: QuarkState, advanced: bool, handicap: int, seed: int, facings: Int8s, tactics: Int8s
) -> None:
    """Each slot's facing and tactic."""
    side = state.mover
    threat, fields = scratch(SQUARES, np.int8), scratch(_FIELDS, np.int8)
    fill_bytes(facings, 0, SLOTS)
    fill_bytes(tactics, UNASSIGNED, SLOTS)
    # A bit for each slot that captures and advances, and for each that also flees and hunts.
    skilled = SOME_SLOTS[SLOTS - handicap]
    active, careful_slots = (SOME_SLOTS[SLOTS], skilled) if advanced else (skilled, 0)
    _attack(state, active, facings, tactics, threat, fields)

    is_open = scratch(SQUARES, np.int8)
    for square in range(SQUARES):
        is_open[square] = (
            state.slot_at[side, square] & state.slot_at[1 - side, opposite(square)]
        ) == VACANT

    order = scratch(SLOTS, np.int8)
    _sort(state, side, order)
    for slot in order[: state.living[side]]:
        if tactics[slot] == CAPTURE:
            continue
        start, strength = np.int64(state.square[side, slot]), state.strength[side, slot]
        careful, distance_mask = (careful_slots >> slot) & 1, -((active >> slot) & 1)
        hunts = careful & (fields[lowest_bit(strength) * SQUARES + start] != FAR)
        distance = fields[(lowest_bit(strength) if hunts else _CLASSES) * SQUARES :]
        # The least cost wins. Its bits are, from the top: unsafe, distance, a random tie-break,
        # the facing.
        best, random_bits = 1 << 62, counter_hash(seed, slot)
        for way in range(FACINGS):
            end = start + (FACED[start, way] - start) * is_open[FACED[start, way]]
            unsafe = careful & (threat[end] > strength)
            tie = (random_bits >> (15 * way)) & 0x7FFF
            best = min(best, unsafe << 24 | (distance[end] & distance_mask) << 17 | tie << 2 | way)
        facings[slot] = best & 3
        target = FACED[start, best & 3]
        flees = careful & (threat[start] > strength) & (best >> 24 == 0)
        tactic = FLEE if flees else HUNT if hunts else ADVANCE
        tactics[slot] = tactic if is_open[target] else HOLD
        is_open[target] = 0


@kernel
def choose(
    state: QuarkState, advanced: bool, random_ties: bool, seed: int, handicap: int = 0
) -> tuple[int, int]:
    """The move and its leading tactic. Ties are always broken at random."""
    facings, tactics = scratch(SLOTS, np.int8), scratch(SLOTS, np.int8)
    _plan(state, advanced, handicap, seed, facings, tactics)
    move, leading = 0, HOLD
    for slot in range(SLOTS):
        move |= facings[slot] << (2 * slot)
        leading = min(leading, tactics[slot])
    return move, leading


@entry
def _explain(
    states: Structs[QuarkState], advanced: bool, handicap: int, seed: int, plan: NDArray[np.int8]
) -> None:
    _plan(states[0], advanced, handicap, seed, plan[0], plan[1])


def explain(
    states: Structs[QuarkState], advanced: bool, handicap: int, seed: int
) -> tuple[str, dict[tuple[int, int], str]]:
    """The leading tactic of `states[0]`, and each piece's by its square as the board lies."""
    plan = np.empty((2, SLOTS), np.int8)
    _explain(states, advanced, handicap, seed, plan)
    side = states["mover"][0]
    squares = states["square"][0, side].astype(int)
    by_square = {
        divmod(SQUARES - 1 - square if side else square, SIZE): NAMES[tactic]
        for square, tactic in zip(squares.tolist(), plan[1], strict=True)
        if tactic != UNASSIGNED
    }
    return NAMES[plan[1].min()], by_square
