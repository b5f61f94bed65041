"""A reconstruction of Quark's computer player, whose manual does not say how it played.

Squares and facings are as the mover sees them.
"""

import numpy as np
from numpy.typing import NDArray

from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import (
    bits_above,
    copy_bytes_at,
    count_bits,
    fill_bytes,
    int64,
    lowest_bit,
    pop_bit,
    scratch,
    select,
    uint64,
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
    QuarkState,
    is_empty,
    living_slots,
    opposite,
    precedence,
)
from quintaquark.games.rules import Int8s, Int64s

#: A whole turn is named after the first of these that any piece used.
NAMES = ("CAPTURE", "FLEE", "HUNT", "ADVANCE", "HOLD")
CAPTURE, FLEE, HUNT, ADVANCE, HOLD = range(len(NAMES))
_TACTICS = len(NAMES)

_rows, _cols = np.divmod(np.arange(SQUARES, dtype=np.int16), SIZE)
#: Each square's distance to a row and to a column. Unlike `DISTANCE`, they fit the nearest cache.
_TO_ROW, _TO_COL = (abs(np.arange(SIZE)[:, None] - at).astype(np.int8) for at in (_rows, _cols))
DISTANCE = _TO_ROW[_rows] + _TO_COL[_cols]
FAR = 63
_HAS_LEFT, _HAS_RIGHT = (-(_cols != edge).astype(np.int8) for edge in (0, SIZE - 1))
_PADDED, _KEYS = SQUARES + 2 * SIZE, FACINGS * SLOTS
#: The boards of `_write_costs` that follow those of the strengths.
_ADVANCING, _WANDERING = len(STRENGTHS), len(STRENGTHS) + 1
_COSTS, _UNSAFE, _NO_SET = (_WANDERING + 1) * SQUARES, FAR + 1, 1 << 12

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
def _sort(state: QuarkState, side: int, slots: int, order: NDArray[np.uint8]) -> None:
    """List some living slots of a side: strongest first, then in the mover's reading order."""
    keys, flip = scratch(SLOTS, np.int16), (side != state.mover) * (SQUARES - 1)
    for slot in range(SLOTS):
        key = precedence(state.strength[side, slot], state.square[side, slot] ^ flip)
        keys[slot] = key * ((slots >> slot) & 1)
    # Counting the greater keys takes two instructions, where a sort would branch.
    while slots:
        slot, slots = pop_bit(slots)
        order[count_bits(bits_above(keys, SLOTS, keys[slot]))] = slot


@inlined
def _sum_neighbours(padded: Int8s, sums: Int8s) -> None:
    """For each square, of a board that has a row of zeros above and below."""
    for at in range(SQUARES):
        beside = (padded[at + SIZE - 1] & _HAS_LEFT[at]) + (padded[at + SIZE + 1] & _HAS_RIGHT[at])
        sums[at] = padded[at] + padded[at + 2 * SIZE] + beside


@inlined
def _capture(state: QuarkState, square: int, strength: int, free: Int8s) -> tuple[int, int]:
    """Assign the free neighbours that beat the enemy on `square` by the least, if any do.

    Returns a bit for each of their slots, and their part of the move.
    """
    best, assigned, move = _NO_SET, 0, 0
    for ways in range(1 << FACINGS):
        total = 0
        for way in range(FACINGS):
            total += free[FACED[square, way]] * ((ways >> way) & 1)
        best = min(best, total << FACINGS | ways if total > strength else _NO_SET)
    ways = best % (1 << FACINGS)
    while ways:
        way, ways = pop_bit(ways)
        slot, free[FACED[square, way]] = state.slot_at[state.mover, FACED[square, way]], 0
        assigned, move = assigned | 1 << slot, move | (way ^ 2) << 2 * slot
    return assigned, move


@inlined
def _attack(state: QuarkState, active: int) -> tuple[int, int, int]:
    """Step 1. Returns the attackers' bits, their part of the move, and the survivors' bits."""
    side, foe = uint64(state.mover), uint64(1 - state.mover)
    # By square, the strength of a piece that may yet be assigned, and of those around it.
    padded, around = scratch(_PADDED, np.int8), scratch(SQUARES, np.int8)
    fill_bytes(padded, 0, _PADDED)
    free, slots = padded[SIZE:], living_slots(state, side) & active
    while slots:
        slot, slots = pop_bit(slots)
        free[state.square[side, slot]] = state.strength[side, slot]
    _sum_neighbours(padded, around)
    slots = survivors = living_slots(state, foe)
    targets = attackers = move = 0
    while slots:
        slot, slots = pop_bit(slots)
        targets |= (around[opposite(state.square[foe, slot])] > state.strength[foe, slot]) << slot
    order = scratch(SLOTS, np.uint8)
    _sort(state, 1 - state.mover, targets, order)
    for slot in order[: count_bits(targets)]:
        square = opposite(state.square[foe, slot])
        assigned, part = _capture(state, square, state.strength[foe, slot], free)
        attackers, move = attackers | assigned, move | part
        survivors &= ~((assigned != 0) << slot)
    return attackers, move, survivors


@inlined
def _write_costs(state: QuarkState, enemies: int, costs: Int8s) -> int:
    """What it costs to end on each square: its distance, and `_UNSAFE` more if it is unsafe.

    There is a board for a careful piece of each strength, which steers by weaker enemies if there
    are any; one for a piece that only advances; and one of zeros, for a piece that wanders.
    Returns the strength of the weakest enemy.
    """
    foe, weakest = uint64(1 - state.mover), max(STRENGTHS)
    padded, threat = scratch(_PADDED, np.int8), scratch(SQUARES, np.int8)
    nearest = scratch(SQUARES, np.int8)
    fill_bytes(padded, 0, _PADDED)
    fill_bytes(nearest, FAR, SQUARES)
    for rank in range(_ADVANCING):
        copy_bytes_at(costs, rank * SQUARES, nearest, 0, SQUARES)
        slots = enemies & ~bits_above(state.strength[foe], SLOTS, 1 << rank)
        enemies, weakest = enemies & ~slots, min(weakest, 1 << rank if slots else weakest)
        while slots:
            slot, slots = pop_bit(slots)
            square = opposite(state.square[foe, slot])
            padded[SIZE + square], (row, col) = 1 << rank, divmod(square, SIZE)
            for at in range(SQUARES):
                nearest[at] = min(nearest[at], np.int8(_TO_ROW[row, at] + _TO_COL[col, at]))
    _sum_neighbours(padded, threat)
    for at in range(SQUARES):
        costs[_ADVANCING * SQUARES + at], costs[_WANDERING * SQUARES + at] = nearest[at], 0
        for rank in range(_ADVANCING):
            own, unsafe = costs[rank * SQUARES + at], _UNSAFE * (threat[at] > 1 << rank)
            costs[rank * SQUARES + at] = (nearest[at] if own == FAR else own) + unsafe
    return weakest


@inlined
def _plan(state: QuarkState, advanced: bool, handicap: int, seed: int, by_tactic: Int64s) -> int:
    """The move. `by_tactic` gets a bit for each slot that a tactic moves."""
    side = uint64(state.mover)
    # A bit for each slot that captures and advances, and for each that also flees and hunts.
    skilled = SOME_SLOTS[SLOTS - handicap]
    active, careful = (SOME_SLOTS[SLOTS], skilled) if advanced else (skilled, 0)
    attackers, move, enemies = _attack(state, active)
    costs, is_open = scratch(_COSTS, np.int8), scratch(SQUARES, np.int8)
    hunters = careful & bits_above(state.strength[side], SLOTS, _write_costs(state, enemies, costs))
    for square in range(SQUARES):
        is_open[square] = is_empty(state, state.mover, square)
    order, others = scratch(SLOTS, np.uint8), living_slots(state, side) & ~attackers
    _sort(state, state.mover, others, order)

    # Each facing gets two keys, for moving and for staying, and the least key wins. Its bits are,
    # from the top: the cost, a random tie-break, the facing, the square. They are made beforehand,
    # since in the last loop each piece must wait for the one before it.
    moving, staying = scratch(_KEYS, np.int64), scratch(_KEYS, np.int64)
    for place in range(count_bits(others)):
        slot = order[place]
        start, random_bits = state.square[side, slot], counter_hash(seed, int64(slot))
        careless = _WANDERING - ((active >> slot) & 1)
        rank = select((careful >> slot) & 1, lowest_bit(state.strength[side, slot]), careless)
        stay = costs[uint64(rank * SQUARES + start)] << 25 | start
        for way in range(FACINGS):
            middle, end = ((random_bits >> (15 * way)) & 0x7FFF) << 10 | way << 8, FACED[start, way]
            moving[FACINGS * place + way] = costs[uint64(rank * SQUARES + end)] << 25 | middle | end
            staying[FACINGS * place + way] = stay | middle
    movers = saved = 0
    for place in range(count_bits(others)):
        best = stay = 1 << 32
        for key in range(FACINGS * place, FACINGS * (place + 1)):
            stay = staying[key]
            best = min(best, select(is_open[moving[key] & 255], moving[key], stay))
        is_open[best & 255], slot = 0, order[place]
        move |= ((best >> 8) & 3) << 2 * slot
        movers |= ((best ^ stay) & 255 != 0) << slot
        saved |= ((stay & ~best) >> 31) << slot
    by_tactic[CAPTURE], by_tactic[FLEE], by_tactic[HOLD] = attackers, saved, others & ~movers
    by_tactic[HUNT], by_tactic[ADVANCE] = movers & ~saved & hunters, movers & ~saved & ~hunters
    return move


@kernel
def choose(
    state: QuarkState, advanced: bool, random_ties: bool, seed: int, handicap: int = 0
) -> tuple[int, int]:
    """The move and its leading tactic. Ties are always broken at random."""
    by_tactic, used = scratch(_TACTICS, np.int64), 1 << HOLD
    move = _plan(state, advanced, handicap, seed, by_tactic)
    for tactic in range(HOLD):
        used |= (by_tactic[tactic] != 0) << tactic
    return move, lowest_bit(used)


@entry
def _explain(
    states: Structs[QuarkState], advanced: bool, handicap: int, seed: int, by_tactic: Int64s
) -> None:
    _plan(states[0], advanced, handicap, seed, by_tactic)


def explain(
    states: Structs[QuarkState], advanced: bool, handicap: int, seed: int
) -> tuple[str, dict[tuple[int, int], str]]:
    """The leading tactic of `states[0]`, and each piece's by its square as the board lies."""
    by_tactic, side = np.empty(_TACTICS, np.int64), states["mover"][0]
    _explain(states, advanced, handicap, seed, by_tactic)
    slots, tactics = np.nonzero((by_tactic >> np.arange(SLOTS)[:, None]) & 1)
    by_square = {
        divmod(SQUARES - 1 - square if side else square, SIZE): NAMES[tactic]
        for square, tactic in zip(states["square"][0, side, slots].tolist(), tactics, strict=True)
    }
    return NAMES[tactics.min()], by_square
