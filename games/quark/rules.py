"""Quark's rules.

Each side's pieces are kept as that side sees the board, Blue's turned by 180°, so no rule ever asks
for a colour. A move's code holds two bits for each slot: its facing, as the mover sees it.
"""

import numpy as np

from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import fill_bytes, scratch
from quintaquark.common.rng import counter_hash
from quintaquark.games.rules import (
    DEADLOCK,
    ELIMINATION,
    HEADER,
    LIMIT,
    NOBODY,
    State,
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

STATE = np.dtype(
    [
        *HEADER,
        ("max_turns", np.int32),
        ("adjudicate", np.bool_),
        ("first_mover", np.int8),
        # In the sequential form, the slots below this one have been turned.
        ("cursor", np.int8),
        ("living", np.int8, 2),
        ("total", np.int16, 2),
        ("start_total", np.int16, 2),
        # By side and slot. A dead piece has strength 0.
        ("strength", np.int8, (2, SLOTS)),
        ("square", np.uint8, (2, SLOTS)),
        ("facing", np.int8, (2, SLOTS)),
        ("slot_at", np.int8, (2, SQUARES)),
        ("start_strength", np.int8, (2, SLOTS)),
        ("start_square", np.uint8, (2, SLOTS)),
        ("start_facing", np.int8, (2, SLOTS)),
    ],
    align=True,
)


@inlined
def opposite(square: int) -> int:
    """The same square as the other side sees it."""
    return SQUARES - 1 - square


@inlined
def facing_in(move: int, slot: int) -> int:
    return (move >> (2 * slot)) & 3


@inlined
def foe_slot_at(state: State, side: int, square: int) -> int:
    return state.slot_at[1 - side, opposite(square)]  # type: ignore[no-any-return]


@inlined
def is_empty(state: State, side: int, square: int) -> bool:
    return bool((state.slot_at[side, square] & foe_slot_at(state, side, square)) == VACANT)


@inlined
def precedence(strength: int, square: int) -> int:
    """Higher for stronger pieces, then for those first in reading order. Always positive."""
    return strength * SQUARES + opposite(square)


@kernel
def restart(state: State) -> None:
    begin(state, state.first_mover)
    state.cursor = 0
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
def _remove(state: State, side: int, slot: int) -> None:
    state.living[side] -= 1
    state.total[side] -= state.strength[side, slot]
    state.strength[side, slot] = 0
    state.slot_at[side, state.square[side, slot]] = VACANT


@inlined
def _judge(state: State, side: int) -> None:
    if state.living[1 - side] == 0:
        finish(state, ELIMINATION, side)
    elif state.living[0] == state.living[1] == 1 and state.total[0] == state.total[1]:
        finish(state, DEADLOCK, NOBODY)
    elif state.plies >= 2 * state.max_turns:
        decided = state.adjudicate and state.total[0] != state.total[1]
        finish(state, LIMIT, int(state.total[1] > state.total[0]) if decided else NOBODY)
        state.truncated = not state.adjudicate


@kernel
def play(state: State, move: int) -> None:
    side = state.mover
    strength, square, slot_at = state.strength[side], state.square[side], state.slot_at[side]
    best_claim = scratch(SQUARES, np.int16)
    claim = scratch(SLOTS, np.int16)
    damage = scratch(SLOTS, np.int8)
    best_claim[:] = claim[:] = damage[:] = 0

    # Everything is judged on the board as it stood, so nothing moves until all have been seen.
    for slot in range(SLOTS):
        if strength[slot]:
            state.facing[side, slot] = facing_in(move, slot)
            target = FACED[square[slot], facing_in(move, slot)]
            victim = foe_slot_at(state, side, target)
            if victim != VACANT:
                damage[victim] += strength[slot]
            claim[slot] = precedence(strength[slot], square[slot]) * is_empty(state, side, target)
            best_claim[target] = max(best_claim[target], claim[slot])

    for slot in range(SLOTS):
        target = FACED[square[slot], facing_in(move, slot)]
        if claim[slot] and claim[slot] == best_claim[target]:
            slot_at[square[slot]] = VACANT
            slot_at[target] = slot
            square[slot] = target
        if damage[slot] > state.strength[1 - side, slot]:
            _remove(state, 1 - side, slot)

    state.plies += 1
    state.mover = 1 - side
    state.cursor = 0
    _judge(state, side)


@inlined
def turns_left(state: State, side: int) -> int:
    return (2 * state.max_turns - state.plies + (state.mover == side)) // 2  # type: ignore[no-any-return]


@inlined
def forced_move(state: State) -> tuple[bool, int]:
    return False, 0


@inlined
def random_move(state: State, seed: int) -> int:
    return counter_hash(seed, 0) ^ (counter_hash(seed, 1) << 32)


@inlined
def material(state: State) -> float:
    return state.total[0] / state.start_total[0] - state.total[1] / state.start_total[1]  # type: ignore[no-any-return]
