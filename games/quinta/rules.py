"""Quinta's rules. A move's code is its point, `row * size + col`."""

from typing import Annotated

import numpy as np

from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import (
    copy_bytes,
    count_bits,
    int64,
    lowest_bit,
    pop_bit,
    uint32,
    uint64,
)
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
    REACH,
    RING,
    STEPS,
    rays,
    square,
    toggle,
)
from quintaquark.games.rules import (
    FIVE,
    FULL,
    NOBODY,
    PAIRS,
    GameState,
    Int8s,
    Int64s,
    begin,
    finish,
)

ROW_TO_WIN = 5
PAIRS_TO_WIN = 5
#: The tournament rule closes the central 5×5, and random openings stay in the central 7×7.
CLOSED_RING, OPENING_RING = 2, 3
_OPENING_CELLS = np.flatnonzero(RING <= OPENING_RING)
_OPENING_SIZE = 2 * OPENING_RING + 1
#: A bit for each of those cells that the tournament rule leaves open.
_OUTSIDE_CLOSED = int((RING[_OPENING_CELLS] > CLOSED_RING) @ (1 << np.arange(_OPENING_SIZE**2)))
#: For a row of those cells, as its line holds them, a bit for each that is empty.
_columns = np.arange(_OPENING_SIZE)
_is_empty = (np.arange(4**_OPENING_SIZE)[:, None] >> 2 * _columns) & 3 == 0
_EMPTY_BITS = (_is_empty @ (1 << _columns)).astype(np.uint8)


class QuintaState(GameState):
    """A Quinta position. It holds the board twice: by line for the rules, by point for agents."""

    size: Annotated[int, np.uint8]
    tournament_rule: Annotated[bool, np.bool_]
    #: The pairs that each side has captured.
    pairs: Annotated[Int8s, np.int8, 2]
    #: A bit for each line on which two like stones have ever touched: only those hold patterns.
    busy_lines: Annotated[Int64s, np.int64, (LINES + 63) // 64]
    #: Each row, column and diagonal, as `lines.py` describes them.
    lines: Annotated[Int64s, np.int64, LINES]
    #: For each side, a bit for each point that has one of its stones.
    stones: Annotated[Int64s, np.int64, 2, (CELLS + 63) // 64]


def max_plies(size: int) -> int:
    """Each side can capture four pairs without winning, and each frees two points."""
    return size * size + 2 * 2 * (PAIRS_TO_WIN - 1)


@inlined
def cell_of(state: QuintaState, point: int) -> int:
    """A point's place in the 25×25 frame."""
    margin = (MAX_SIZE - state.size) >> 1
    row = uint32(point) // uint32(state.size)
    return point + int64(row) * 2 * margin + margin * (MAX_SIZE + 1)


@inlined
def point_of(state: QuintaState, cell: int) -> int:
    margin = (MAX_SIZE - state.size) >> 1
    return cell - (cell // MAX_SIZE) * 2 * margin - margin * (state.size + 1)


@inlined
def points(state: QuintaState) -> int:
    return int64(state.size) * int64(state.size)


@kernel
def restart(state: QuintaState) -> None:
    begin(state, 0)
    state.pairs[:] = 0
    state.busy_lines[:] = 0
    state.stones[:] = 0
    copy_bytes(state.lines, EMPTY_LINES[state.size // 2], 8 * LINES)


@inlined
def deal(state: QuintaState, seed: int, held_out: bool) -> None:
    """Quinta has one start, the empty board."""


@inlined
def is_restricted(state: QuintaState) -> bool:
    """Whether some empty points are illegal."""
    return bool(state.plies == 0 or (state.plies == 2 and state.tournament_rule))


@inlined
def is_legal(state: QuintaState, cell: int) -> bool:
    if square(state.lines, cell) != 0:
        return False
    if is_restricted(state):
        return bool(RING[cell] == 0 if state.plies == 0 else RING[cell] > CLOSED_RING)
    return True


@inlined
def allows(state: QuintaState, point: int) -> bool:
    return 0 <= point < points(state) and is_legal(state, cell_of(state, point))


@inlined
def canonical(state: QuintaState, point: int) -> int:
    return point


@inlined
def _toggle_stone(state: QuintaState, cell: int, point: int, side: int) -> None:
    toggle(state.lines, cell, side)
    state.stones[uint64(side), uint64(point >> 6)] ^= 1 << (point & 63)


@kernel
def _capture_pair(state: QuintaState, cell: int, step: int) -> None:
    for taken in (cell + step, cell + 2 * step):
        _toggle_stone(state, taken, point_of(state, taken), 1 - state.mover)
    state.pairs[state.mover] += 1


@kernel
def play(state: QuintaState, point: int) -> None:
    side, cell = state.mover, cell_of(state, point)
    longest_row, captures = 1, 0
    for direction in range(DIRECTIONS):
        behind, ahead = rays(state.lines, cell, direction, side)
        captures |= ((ahead == CAPTURE_RAY) + 2 * (behind == CAPTURE_RAY)) << 2 * direction
        row, line = 1 + OWN_RUN[behind] + OWN_RUN[ahead], LINE_OF[uint64(cell), direction]
        longest_row = max(longest_row, row)
        state.busy_lines[line >> 6] |= int64(row > 1) << (line & 63)
    _toggle_stone(state, cell, point, side)
    while captures:  # apart from the loop above, which is then short enough to be unrolled
        way, captures = pop_bit(captures)
        _capture_pair(state, cell, STEPS[way >> 1] * (1 - 2 * (way & 1)))
    state.plies += 1
    state.mover = 1 - side
    if state.pairs[side] >= PAIRS_TO_WIN:
        finish(state, PAIRS, side)
    elif longest_row >= ROW_TO_WIN:
        finish(state, FIVE, side)
    elif state.plies - 2 * (state.pairs[0] + state.pairs[1]) == points(state):
        finish(state, FULL, NOBODY)


@inlined
def forced_move(state: QuintaState) -> tuple[bool, int]:
    return state.plies == 0, points(state) // 2


@kernel
def random_move(state: QuintaState, seed: int) -> int:
    forced, point = forced_move(state)
    attempt = 0
    while not forced:
        point = randint(counter_hash(seed, attempt), points(state))
        if is_legal(state, cell_of(state, point)):
            break
        attempt += 1
    return point


@kernel
def opening_move(state: QuintaState, seed: int) -> int:
    free, margin = 0, MAX_SIZE // 2 - OPENING_RING
    for row in range(_OPENING_SIZE):
        squares = (state.lines[margin + row] >> 2 * (REACH + margin)) & (len(_EMPTY_BITS) - 1)
        free |= _EMPTY_BITS[squares] << row * _OPENING_SIZE
    if is_restricted(state):
        free &= _OUTSIDE_CLOSED if state.plies else 0
    if not free:
        return random_move(state, seed)
    for _ in range(randint(counter_hash(seed, 0), count_bits(free))):
        free &= free - 1
    return point_of(state, _OPENING_CELLS[lowest_bit(free)])


@inlined
def material(state: QuintaState) -> float:
    return (state.pairs[0] - state.pairs[1]) / PAIRS_TO_WIN  # type: ignore[no-any-return]
