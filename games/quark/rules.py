"""Quark's rules.

Each side's pieces are kept as that side sees the board, Blue's turned by 180°, so no rule ever asks
for a colour. A move's code holds two bits for each slot: its facing, as the mover sees it.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import bits_above, fill_bytes, int64, pop_bit, scratch
from quintaquark.common.rng import counter_hash
from quintaquark.games.rules import (
    DEADLOCK,
    ELIMINATION,
    LIMIT,
    NOBODY,
    GameState,
    Int8s,
    begin,
    finish,
)

SIZE = 16
SQUARES = SIZE * SIZE
SLOTS = 32
STRENGTHS = (1, 2, 4, 8)
UP, RIGHT, DOWN, LEFT = range(4)
FACINGS = 4
VACANT = -1

_rows, _cols = np.divmod(np.arange(SQUARES), SIZE)
#: The square that a piece faces. At the wall it is the piece's own: a friend, so it stays.
FACED = (
    np.clip(_rows[:, None] + (-1, 0, 1, 0), 0, SIZE - 1) * SIZE
    + np.clip(_cols[:, None] + (0, 1, 0, -1), 0, SIZE - 1)
).astype(np.uint8)
#: Each byte with each of its bits twice.
_DOUBLED = (((np.arange(256)[:, None] >> np.arange(8)) & 1) @ (3 * 4 ** np.arange(8))).astype("u2")


class QuarkState(GameState):
    """A Quark position, and the start that it came from. A piece keeps its slot all game."""

    #: The limit, in turns a side, and whether the greater strength wins there.
    max_turns: Annotated[int, np.int32]
    adjudicate: Annotated[bool, np.bool_]
    first_mover: Annotated[int, np.int8]
    #: In the sequential encoding, the slots below this one have been turned.
    cursor: Annotated[int, np.int8]
    #: Each side's number of pieces.
    living: Annotated[Int8s, np.int8, 2]
    #: The pieces a side of a random start that is yet to be dealt, or 0 if the start is fixed.
    pieces_to_deal: Annotated[int, np.int8]
    #: Each side's total strength, now and at the start.
    total: Annotated[NDArray[np.int16], np.int16, 2]
    start_total: Annotated[NDArray[np.int16], np.int16, 2]
    #: By side and slot. A dead piece has strength 0.
    strength: Annotated[Int8s, np.int8, 2, SLOTS]
    square: Annotated[NDArray[np.uint8], np.uint8, 2, SLOTS]
    facing: Annotated[Int8s, np.int8, 2, SLOTS]
    #: By side and square: the slot of that side's piece there, or `VACANT`.
    slot_at: Annotated[Int8s, np.int8, 2, SQUARES]
    start_strength: Annotated[Int8s, np.int8, 2, SLOTS]
    start_square: Annotated[NDArray[np.uint8], np.uint8, 2, SLOTS]
    start_facing: Annotated[Int8s, np.int8, 2, SLOTS]
    #: How many training layouts a random start is dealt from, or 0 for all.
    layouts: Annotated[int, np.int32]


@inlined
def opposite(square: int) -> int:
    """The same square as the other side sees it."""
    return SQUARES - 1 - square


@inlined
def facing_in(move: int, slot: int) -> int:
    return (move >> (2 * slot)) & 3


@inlined
def foe_slot_at(state: QuarkState, side: int, square: int) -> int:
    return state.slot_at[1 - side, opposite(square)]  # type: ignore[no-any-return]


@inlined
def is_empty(state: QuarkState, side: int, square: int) -> bool:
    return bool((state.slot_at[side, square] & foe_slot_at(state, side, square)) == VACANT)


@inlined
def living_slots(state: QuarkState, side: int) -> int:
    """A bit for each. A loop over these bits is spared a branch that no CPU can predict."""
    return bits_above(state.strength[side], SLOTS, 0)  # type: ignore[no-any-return]


@inlined
def precedence(strength: int, square: int) -> int:
    """Higher for stronger pieces, then for those first in reading order. Always positive."""
    return strength * SQUARES + opposite(square)


@kernel
def restart(state: QuarkState) -> None:
    begin(state, state.first_mover)
    state.cursor = state.pieces_to_deal = 0
    fill_bytes(state.slot_at, VACANT, 2 * SQUARES)
    for side in range(2):
        state.living[side] = state.total[side] = 0
        for slot in range(SLOTS):
            state.strength[side, slot] = state.start_strength[side, slot]
            state.square[side, slot] = state.start_square[side, slot]
            state.facing[side, slot] = state.start_facing[side, slot]
            if state.strength[side, slot]:
                state.slot_at[side, state.square[side, slot]] = slot
                state.living[side] += 1
                state.total[side] += state.strength[side, slot]
        state.start_total[side] = state.total[side]


@kernel
def _remove(state: QuarkState, side: int, slot: int) -> None:
    state.living[side] -= 1
    state.total[side] -= state.strength[side, slot]
    state.strength[side, slot] = 0
    state.slot_at[side, state.square[side, slot]] = VACANT


@inlined
def _check_ending(state: QuarkState, side: int) -> None:
    if state.living[1 - side] == 0:
        finish(state, ELIMINATION, side)
    elif state.living[0] == state.living[1] == 1 and state.total[0] == state.total[1]:
        finish(state, DEADLOCK, NOBODY)
    elif state.plies >= 2 * state.max_turns:
        decided = state.adjudicate and state.total[0] != state.total[1]
        finish(state, LIMIT, int(state.total[1] > state.total[0]) if decided else NOBODY)
        state.truncated = not state.adjudicate


@kernel
def play(state: QuarkState, move: int) -> None:
    side = state.mover
    strength, square, slot_at = state.strength[side], state.square[side], state.slot_at[side]
    best_claim, claim = scratch(SQUARES, np.int16), scratch(SLOTS, np.int16)
    targets, damage = scratch(SLOTS, np.uint8), scratch(SLOTS, np.int8)
    fill_bytes(best_claim, 0, 2 * SQUARES)
    fill_bytes(damage, 0, SLOTS)

    # Everything is judged on the board as it stood, so nothing moves until all have been seen.
    slots, attackers, walkers = living_slots(state, side), 0, 0
    while slots:
        slot, slots = pop_bit(slots)
        state.facing[side, slot] = facing_in(move, slot)
        targets[slot] = target = FACED[square[slot], facing_in(move, slot)]
        attackers |= int64(foe_slot_at(state, side, target) != VACANT) << slot
        walkers |= int64(is_empty(state, side, target)) << slot
    while attackers:
        slot, attackers = pop_bit(attackers)
        damage[foe_slot_at(state, side, targets[slot])] += strength[slot]
    slots = walkers
    while slots:
        slot, slots = pop_bit(slots)
        claim[slot] = precedence(strength[slot], square[slot])
        best_claim[targets[slot]] = max(best_claim[targets[slot]], claim[slot])

    while walkers:
        slot, walkers = pop_bit(walkers)
        if claim[slot] == best_claim[targets[slot]]:
            slot_at[square[slot]] = VACANT
            slot_at[targets[slot]] = slot
            square[slot] = targets[slot]
    victims = bits_above(damage, SLOTS, 0)
    while victims:
        slot, victims = pop_bit(victims)
        if damage[slot] > state.strength[1 - side, slot]:
            _remove(state, 1 - side, slot)

    state.plies += 1
    state.mover = 1 - side
    state.cursor = state.pieces_to_deal = 0
    _check_ending(state, side)


@inlined
def allows(state: QuarkState, move: int) -> bool:
    return True


@inlined
def canonical(state: QuarkState, move: int) -> int:
    """`move` with the bits of dead slots cleared. They have no effect on the game."""
    living, mask = living_slots(state, state.mover), 0
    for byte in range(SLOTS // 8):
        mask |= _DOUBLED[(living >> 8 * byte) & 255] << 16 * byte
    return move & mask


@inlined
def turns_left(state: QuarkState, side: int) -> int:
    return (2 * state.max_turns - state.plies + (state.mover == side)) // 2


@inlined
def forced_move(state: QuarkState) -> tuple[bool, int]:
    return False, 0


@inlined
def random_move(state: QuarkState, seed: int) -> int:
    return counter_hash(seed, 0) ^ (counter_hash(seed, 1) << 32)


@inlined
def material(state: QuarkState) -> float:
    return state.total[0] / state.start_total[0] - state.total[1] / state.start_total[1]  # type: ignore[no-any-return]
