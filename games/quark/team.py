"""Quark as a team of agents: each piece's own view of the board, and its own reward."""

import numpy as np
from numpy.typing import NDArray

from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import copy_bytes_at, fill_bytes, int64, scratch, uint64
from quintaquark.games.encoding import Arrays
from quintaquark.games.quark.rules import (
    FACED,
    SIZE,
    SLOTS,
    STRENGTHS,
    VACANT,
    QuarkState,
    foe_slot_at,
    opposite,
    turns_left,
)
from quintaquark.games.rules import Int8s, Int64s

DEFAULT_RADIUS = 4
#: At this radius every piece sees the whole board.
MAX_RADIUS = SIZE - 1
#: The planes of a view, and the columns of a piece's row.
OWN_STRENGTH, FOE_STRENGTH, OFF_BOARD = range(3)
STRENGTH, ROW, COL = range(3)
PLANES = 3
_STRONGEST = max(STRENGTHS)

#: The views are cut from planes with a margin, whose rows are so far apart.
_STRIDE = 3 * SIZE
_PADDED = PLANES * (SIZE + 2 * MAX_RADIUS) * _STRIDE
#: The bytes that one instruction copies.
_VECTOR = 16


def highs(radius: int) -> dict[str, Int8s]:
    """The upper bounds of the arrays that have a row for each slot."""
    span, planes = 2 * radius + 1, np.array([_STRONGEST, _STRONGEST, 1], np.int8)
    return {
        "views": np.tile(planes[:, None, None], (SLOTS, 1, span, span)),
        "pieces": np.tile(np.array([_STRONGEST, SIZE - 1, SIZE - 1], np.int8), (SLOTS, 1)),
        "alive": np.ones(SLOTS, np.int8),
    }


@inlined
def _draw_planes(state: QuarkState, side: int, radius: int, padded: Int8s) -> int:
    """Write the whole board's planes, with a margin of `radius`. Returns the size of one."""
    area, corner = (SIZE + 2 * radius) * _STRIDE, radius * _STRIDE + radius
    fill_bytes(padded, 0, OFF_BOARD * area)
    fill_bytes(padded[OFF_BOARD * area :], 1, area)
    for row in range(SIZE):
        fill_bytes(padded[OFF_BOARD * area + corner + row * _STRIDE :], 0, SIZE)
    for slot in range(SLOTS):
        if state.strength[side, slot]:
            row, col = divmod(state.square[side, slot], SIZE)
            padded[corner + row * _STRIDE + col] = state.strength[side, slot]
        if state.strength[1 - side, slot]:
            row, col = divmod(opposite(state.square[1 - side, slot]), SIZE)
            padded[area + corner + row * _STRIDE + col] = state.strength[1 - side, slot]
    return area


@inlined
def _cut_view(padded: Int8s, area: int, corner: int, row_bytes: int, view: Int8s) -> None:
    span = view.shape[2]
    for plane in range(PLANES):
        for line in range(span):
            start = plane * area + corner + line * _STRIDE
            copy_bytes_at(view, (plane * span + line) * span, padded, start, row_bytes)


@kernel
def observe(state: QuarkState, side: int, arrays: Arrays, index: int) -> None:
    """Write row `index` of the observation. A dead slot's part of it is all zero."""
    views, pieces, alive = arrays[0][index], arrays[1][index], arrays[2][index]
    span = views.shape[3]
    padded = scratch(_PADDED, np.int8)
    area = _draw_planes(state, side, span // 2, padded)
    fill_bytes(pieces, 0, pieces.size)
    for slot in range(SLOTS):
        alive[slot] = state.strength[side, slot] != 0
        if not alive[slot]:
            fill_bytes(views[slot], 0, PLANES * span * span)
            continue
        row, col = divmod(int64(state.square[side, slot]), SIZE)
        pieces[slot, STRENGTH] = state.strength[side, slot]
        pieces[slot, ROW], pieces[slot, COL] = row, col
        # A short row is copied as a whole vector, and the next row overwrites what was too much.
        # After the last slot comes another game's observation, so there the copy is exact.
        if span <= _VECTOR and slot < SLOTS - 1:
            _cut_view(padded, area, row * _STRIDE + col, _VECTOR, views[slot])
        else:
            _cut_view(padded, area, row * _STRIDE + col, span, views[slot])
    arrays[3][index, 0] = turns_left(state, side)


@kernel
def observe_flat(state: QuarkState, side: int, flat: NDArray[np.float32]) -> None:
    """For each slot: its view, its piece, whether it lives and the turns left, over their bounds.

    A dead slot's part is all zero.
    """
    length, padded = len(flat) // SLOTS, scratch(_PADDED, np.int8)
    span = int(np.sqrt((length - 5) // PLANES))
    area = _draw_planes(state, side, span // 2, padded)
    fill_bytes(flat, 0, flat.nbytes)
    for slot in range(SLOTS):
        strength = state.strength[side, slot]
        if strength:
            own = flat[slot * length : (slot + 1) * length]
            row, col = divmod(int64(state.square[side, slot]), SIZE)
            for plane in range(PLANES):
                unit = np.float32(1 if plane == OFF_BOARD else 1 / _STRONGEST)
                for line in range(span):
                    to, start = (plane * span + line) * span, plane * area + (row + line) * _STRIDE
                    for step in range(span):
                        own[uint64(to + step)] = padded[uint64(start + col + step)] * unit
            own[-5], own[-4], own[-3] = strength / _STRONGEST, row / (SIZE - 1), col / (SIZE - 1)
            own[-2], own[-1] = 1, turns_left(state, side) / state.max_turns


@kernel
def add_strengths(state: QuarkState, side: int, sign: int, rewards: NDArray[np.float64]) -> None:
    """Add `sign` times each piece's share of its side's strength at the start.

    Taken away before a step and added after it, this leaves each piece with its own loss.
    """
    unit = sign / state.start_total[side]
    for slot in range(SLOTS):
        rewards[slot] += state.strength[side, slot] * unit


@kernel
def add_captures(state: QuarkState, facings: Int64s, rewards: NDArray[np.float64]) -> None:
    """Share what the mover is about to capture among the attackers, by their strengths."""
    side, foe = state.mover, 1 - state.mover
    victims, damage = scratch(SLOTS, np.int8), scratch(SLOTS, np.int8)
    fill_bytes(damage, 0, SLOTS)
    for slot in range(SLOTS):
        victims[slot] = foe_slot_at(state, side, FACED[state.square[side, slot], facings[slot]])
        if victims[slot] != VACANT:
            damage[victims[slot]] += state.strength[side, slot]
    for slot in range(SLOTS):
        victim = victims[slot]
        if victim != VACANT and damage[victim] > state.strength[foe, victim]:
            worth = state.strength[foe, victim] / state.start_total[foe]
            rewards[slot] += worth * state.strength[side, slot] / damage[victim]
