"""Quinta's rules. A move's code is its point, `row * size + col`."""

import numpy as np

from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import copy_bytes, fill_bytes, int64, scratch, uint32
from quintaquark.common.rng import counter_hash, randint
from quintaquark.games.quinta.lines import (
    CAPTURE_RAY,
    CELLS,
    DIRECTIONS,
    EMPTY_LINES,
    LINE_OF,
    LINES,
    MAX_SIZE,
    OWN_RUN,
    RING,
    STEPS,
    rays,
    square,
    toggle,
)
from quintaquark.games.rules import FIVE, FULL, HEADER, NOBODY, PAIRS, State, begin, finish

ROW_TO_WIN = 5
PAIRS_TO_WIN = 5
#: The tournament rule closes the central 5×5, and random openings stay in the central 7×7.
CLOSED_RING, OPENING_RING = 2, 3
EMPTY_PLANE = 2

STATE = np.dtype(
    [
        *HEADER,
        ("size", np.uint8),
        ("tournament_rule", np.bool_),
        ("pairs", np.int8, 2),
        # A bit for each line on which two like stones have ever touched: only those hold patterns.
        ("busy_lines", np.int64, (LINES + 63) // 64),
        ("lines", np.int64, LINES),
        # The board again, by point, as observations copy it: side 0, side 1, empty.
        ("planes", np.int8, (3, CELLS)),
    ],
    align=True,
)


def max_plies(size: int) -> int:
    """Each side can capture four pairs without winning, and each frees two points."""
    return size * size + 2 * 2 * (PAIRS_TO_WIN - 1)


@inlined
def cell_of(state: State, point: int) -> int:
    margin = (MAX_SIZE - state.size) >> 1
    row = uint32(point) // uint32(state.size)
    return point + int64(row) * 2 * margin + margin * (MAX_SIZE + 1)  # type: ignore[no-any-return]


@inlined
def point_of(state: State, cell: int) -> int:
    margin = (MAX_SIZE - state.size) >> 1
    return cell - (cell // MAX_SIZE) * 2 * margin - margin * (state.size + 1)  # type: ignore[no-any-return]


@inlined
def points(state: State) -> int:
    return int64(state.size) * int64(state.size)


@kernel
def restart(state: State) -> None:
    begin(state, 0)
    state.pairs[:] = 0
    state.busy_lines[:] = 0
    copy_bytes(state.lines, EMPTY_LINES[state.size // 2], 8 * LINES)
    fill_bytes(state.planes, 0, 3 * CELLS)
    fill_bytes(state.planes[EMPTY_PLANE], 1, points(state))


@inlined
def is_restricted(state: State) -> bool:
    """Whether some empty points are illegal."""
    return bool(state.plies == 0 or (state.plies == 2 and state.tournament_rule))


@inlined
def is_legal(state: State, cell: int) -> bool:
    if square(state.lines, cell) != 0:
        return False
    if is_restricted(state):
        return bool(RING[cell] == 0 if state.plies == 0 else RING[cell] > CLOSED_RING)
    return True


@inlined
def _toggle_stone(state: State, cell: int, point: int, side: int, present: int) -> None:
    toggle(state.lines, cell, side)
    state.planes[side, point] = present
    state.planes[EMPTY_PLANE, point] = 1 - present


@kernel
def _capture_pair(state: State, cell: int, step: int) -> None:
    for taken in (cell + step, cell + 2 * step):
        _toggle_stone(state, taken, point_of(state, taken), 1 - state.mover, 0)
    state.pairs[state.mover] += 1


@kernel
def play(state: State, point: int) -> None:
    side, cell = state.mover, cell_of(state, point)
    longest_row = 1
    for direction in range(DIRECTIONS):
        behind, ahead = rays(state.lines, cell, direction, side)
        if ahead == CAPTURE_RAY:
            _capture_pair(state, cell, STEPS[direction])
        if behind == CAPTURE_RAY:
            _capture_pair(state, cell, -STEPS[direction])
        row = 1 + OWN_RUN[behind] + OWN_RUN[ahead]
        longest_row = max(longest_row, row)
        line = LINE_OF[cell, direction]
        state.busy_lines[line >> 6] |= int64(row > 1) << (line & 63)
    _toggle_stone(state, cell, point, side, 1)
    state.plies += 1
    state.mover = 1 - side
    if state.pairs[side] >= PAIRS_TO_WIN:
        finish(state, PAIRS, side)
    elif longest_row >= ROW_TO_WIN:
        finish(state, FIVE, side)
    elif state.plies - 2 * (state.pairs[0] + state.pairs[1]) == points(state):
        finish(state, FULL, NOBODY)


@inlined
def forced_move(state: State) -> tuple[bool, int]:
    return state.plies == 0, points(state) // 2


@kernel
def random_move(state: State, seed: int) -> int:
    forced, point = forced_move(state)
    attempt = 0
    while not forced:
        point = randint(counter_hash(seed, attempt), points(state))
        if is_legal(state, cell_of(state, point)):
            break
        attempt += 1
    return point


_OPENING_CELLS = np.flatnonzero(RING <= OPENING_RING)


@kernel
def opening_move(state: State, seed: int) -> int:
    free = scratch(CELLS, np.int64)
    count = 0
    for cell in _OPENING_CELLS:
        free[count] = cell
        count += is_legal(state, int64(cell))
    if count == 0:
        return random_move(state, seed)
    return point_of(state, free[randint(counter_hash(seed, 0), count)])


@inlined
def material(state: State) -> float:
    return (state.pairs[0] - state.pairs[1]) / PAIRS_TO_WIN  # type: ignore[no-any-return]
