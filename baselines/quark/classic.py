"""A reconstruction of Quark's computer player, whose manual does not say how it played.

Squares and facings are as the mover sees them.
"""

import numpy as np
from numpy.typing import NDArray

from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import (
    bits_above,
    count_bits,
    fill_bytes,
    int64,
    lowest_bit,
    pop_bit,
    scratch,
    select,
)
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
    living_slots,
    opposite,
    precedence,
)
from quintaquark.games.rules import Int8s

#: A whole turn is named after the first of these that any piece used.
NAMES = ("CAPTURE", "FLEE", "HUNT", "ADVANCE", "HOLD")
CAPTURE, FLEE, HUNT, ADVANCE, HOLD = range(len(NAMES))
UNASSIGNED = len(NAMES)

_rows, _cols = np.divmod(np.arange(SQUARES, dtype=np.int16), SIZE)
#: Each square's distance to a row and to a column. Unlike `DISTANCE`, they fit the nearest cache.
_TO_ROW, _TO_COL = (abs(np.arange(SIZE)[:, None] - at).astype(np.int8) for at in (_rows, _cols))
DISTANCE = _TO_ROW[_rows] + _TO_COL[_cols]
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
def _sort(state: QuarkState, side: int, order: NDArray[np.uint8]) -> None:
    """List a side's living slots: strongest first, then in the mover's reading order."""
    keys = scratch(SLOTS, np.int16)
    fill_bytes(keys, 0, 2 * SLOTS)
    slots = living_slots(state, side)
    while slots:
        slot, slots = pop_bit(slots)
        square = state.square[side, slot]
        seen = select(side == state.mover, square, opposite(square))
        keys[slot] = precedence(state.strength[side, slot], seen)
    # Counting the greater keys takes two instructions, where a sort would branch.
    slots = living_slots(state, side)
    while slots:
        slot, slots = pop_bit(slots)
        order[count_bits(bits_above(keys, SLOTS, keys[slot]))] = slot


@inlined
def _capture(
    state: QuarkState, square: int, strength: int, free: Int8s, facings: Int8s, tactics: Int8s
) -> bool:
    """Assign the free neighbours that beat the enemy on `square` by the least, if any do."""
    best_set, best_sum = 0, 1
    for way in range(FACINGS):
        best_sum += free[FACED[square, way]]
    if best_sum <= strength + 1:
        return False
    for ways in range(1, 1 << FACINGS):
        total = 0
        for way in range(FACINGS):
            total += free[FACED[square, way]] * ((ways >> way) & 1)
        if strength < total < best_sum:
            best_set, best_sum = ways, total
    while best_set:
        way, best_set = pop_bit(best_set)
        slot = state.slot_at[state.mover, FACED[square, way]]
        facings[slot], tactics[slot] = (way + 2) % FACINGS, CAPTURE
        free[FACED[square, way]] = 0
    return True


@inlined
def _attack(
    state: QuarkState, active: int, facings: Int8s, tactics: Int8s, threat: Int8s, fields: Int8s
) -> None:
    """Step 1. The enemies that survive it are entered in `threat` and the distance fields."""
    side, foe = int64(state.mover), 1 - state.mover
    # By square, the strength of a piece that may yet be assigned.
    free = scratch(SQUARES, np.int8)
    fill_bytes(free, 0, SQUARES)
    slots = living_slots(state, side) & active
    while slots:
        slot, slots = pop_bit(slots)
        free[state.square[side, slot]] = state.strength[side, slot]
    fill_bytes(threat, 0, SQUARES)
    fill_bytes(fields, FAR, _FIELDS)
    order = scratch(SLOTS, np.uint8)
    _sort(state, foe, order)
    for place in range(state.living[foe]):
        slot = order[place]
        square, strength = opposite(state.square[foe, slot]), state.strength[foe, slot]
        if not _capture(state, square, strength, free, facings, tactics):
            # At the wall this marks the enemy's own square, where no piece can end.
            for way in range(FACINGS):
                threat[FACED[square, way]] += strength
            field = (lowest_bit(strength) + 1) * SQUARES
            row, col = divmod(square, SIZE)
            for other in range(SQUARES):
                distance = np.int8(_TO_ROW[row, other] + _TO_COL[col, other])
                fields[field + other] = min(fields[field + other], distance)
    for index in range(2 * SQUARES, _FIELDS):
        fields[index] = min(fields[index], fields[index - SQUARES])


@kernel
def _plan(
    state: QuarkState, advanced: bool, handicap: int, seed: int, facings: Int8s, tactics: Int8s
) -> None:
    """Each slot's facing and tactic."""
    side = int64(state.mover)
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

    order = scratch(SLOTS, np.uint8)
    _sort(state, side, order)
    for place in range(state.living[side]):
        slot = order[place]
        if tactics[slot] == CAPTURE:
            continue
        start, strength = state.square[side, slot], state.strength[side, slot]
        careful, weaker = (careful_slots >> slot) & 1, lowest_bit(strength)
        hunts = careful & (fields[weaker * SQUARES + start] != FAR)
        # A piece that wanders follows field 0, which is the same everywhere.
        field = select(hunts, weaker, _CLASSES) * ((active >> slot) & 1) * SQUARES
        # The least cost wins. Its bits are, from the top: unsafe, distance, a random tie-break,
        # the facing.
        best, random_bits = 1 << 62, counter_hash(seed, slot)
        for way in range(FACINGS):
            end = select(is_open[FACED[start, way]], FACED[start, way], start)
            unsafe = careful & (threat[end] > strength)
            tie = (random_bits >> (15 * way)) & 0x7FFF
            best = min(best, unsafe << 24 | fields[field + end] << 17 | tie << 2 | way)
        facings[slot] = best & 3
        target = FACED[start, best & 3]
        flees = careful & (threat[start] > strength) & (best >> 24 == 0)
        tactic = select(flees, FLEE, select(hunts, HUNT, ADVANCE))
        tactics[slot] = tactic + (HOLD - tactic) * (1 - is_open[target])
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
