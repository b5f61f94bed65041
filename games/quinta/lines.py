"""The board as lines of two-bit squares, so that a row of stones is read with one shift.

Every board lies centred in a 25×25 frame, whose points are called cells, so one set of tables
serves all sizes. A ray is what a side sees from a cell in one direction: a run of stones and what
ends it, four cells at most. `X` is that side, `O` its foe, `.` an empty point and `#` the edge.
"""

import numpy as np

from quintaquark.common.jit import inlined
from quintaquark.common.jit.intrinsics import uint64
from quintaquark.games.rules import Int64s

MIN_SIZE, MAX_SIZE = 7, 25
CELLS = MAX_SIZE * MAX_SIZE
CENTRE = CELLS // 2
#: From a cell to the next one ahead on its row, column, falling and rising diagonal.
STEPS = (1, MAX_SIZE, MAX_SIZE + 1, 1 - MAX_SIZE)
DIRECTIONS = len(STEPS)
LINES = 2 * MAX_SIZE + 2 * (2 * MAX_SIZE - 1)
REACH = 4
#: A square holds 0 when empty, side + 1 for a stone, and this off the board.
EDGE = 3
LOW_BITS = 0x5555555555555555

_rows, _cols = np.divmod(np.arange(CELLS), MAX_SIZE)
#: How far a cell is from the centre, in king's moves.
RING = np.maximum(abs(_rows - MAX_SIZE // 2), abs(_cols - MAX_SIZE // 2)).astype(np.int8)
LINE_OF = np.stack(
    [_rows, MAX_SIZE + _cols, 3 * MAX_SIZE - 1 + _rows - _cols, 4 * MAX_SIZE - 1 + _rows + _cols], 1
).astype(np.uint8)
#: The bit at which a cell starts in each of its lines. `REACH` squares of edge come first.
BIT_OF = (2 * (REACH + np.stack([_cols, _rows, _cols, _cols], 1))).astype(np.int8)
CELL_AT = np.zeros((LINES, 32), np.int16)
CELL_AT[LINE_OF, BIT_OF // 2] = np.arange(CELLS)[:, None]
DIRECTION_OF = np.zeros(LINES, np.int8)
DIRECTION_OF[LINE_OF] = np.arange(DIRECTIONS)


def _empty_lines(size: int) -> Int64s:
    lines = np.full(LINES, -1, np.int64)
    on_board = size // 2 >= RING
    np.bitwise_xor.at(lines, LINE_OF[on_board], EDGE << BIT_OF[on_board].astype(np.int64))
    return lines


#: Indexed by `size // 2`.
EMPTY_LINES = np.stack([_empty_lines(size) for size in range(1, MAX_SIZE + 1, 2)])


def _ray(squares: int, side: int, places: range) -> str:
    text = "".join((".XO#", ".OX#")[side][squares >> 2 * place & 3] for place in places)
    run = REACH - len(text.lstrip(text[0])) if text[0] in "XO" else 0
    return text[: run + 1]


_seen = [
    [[_ray(squares, side, places) for squares in range(4**REACH)] for side in (0, 1)]
    for places in (range(REACH - 1, -1, -1), range(REACH))
]
RAYS = sorted(set(_seen[0][0]))
#: The ray that a side sees in the four squares behind a point, and in the four ahead.
BEHIND, AHEAD = np.array([[list(map(RAYS.index, row)) for row in way] for way in _seen], np.uint8)

CAPTURE_RAY = RAYS.index("OOX")
OWN_RUN = np.array([len(ray) - len(ray.lstrip("X")) for ray in RAYS], np.int8)
FOE_RUN = np.array([len(ray) - len(ray.lstrip("O")) for ray in RAYS], np.int8)


@inlined
def rays_at(line: int, bit: int, side: int) -> tuple[int, int]:
    """The rays behind and ahead of the square at `bit`, as indices into `RAYS`."""
    row = uint64(side)
    return BEHIND[row, (line >> (bit - 2 * REACH)) & 255], AHEAD[row, (line >> (bit + 2)) & 255]


@inlined
def _place(cell: int, direction: int) -> tuple[int, int]:
    """A cell's line and bit. An unsigned index is spared Numba's test for a negative one."""
    return LINE_OF[uint64(cell), direction], BIT_OF[uint64(cell), direction]


@inlined
def rays(lines: Int64s, cell: int, direction: int, side: int) -> tuple[int, int]:
    line, bit = _place(cell, direction)
    return rays_at(lines[line], bit, side)


@inlined
def square(lines: Int64s, cell: int) -> int:
    line, bit = _place(cell, 0)
    return (lines[line] >> bit) & 3  # type: ignore[no-any-return]


@inlined
def toggle(lines: Int64s, cell: int, side: int) -> None:
    """Place or lift a stone of `side`."""
    for direction in range(DIRECTIONS):
        line, bit = _place(cell, direction)
        lines[line] ^= (side + 1) << bit
