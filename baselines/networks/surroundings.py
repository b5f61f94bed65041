"""A Quark position as the risk network reads it: each piece, by the pieces and walls around it.

The position is one that a turn has just made, as the side that made it sees the board. Pieces are
numbered `side * SLOTS + slot`. A piece's kind is its strength and whether it is of that side.
"""

from typing import Any

import numpy as np

from quintaquark.games.jit import entry, inlined
from quintaquark.games.jit.casts import int64
from quintaquark.games.jit.machine import lowest_bit
from quintaquark.games.quark.rules import SIZE, SLOTS, SQUARES, STRENGTHS, opposite
from quintaquark.games.rules import State

PIECES = 2 * SLOTS
#: The square of a dead piece, which is near no other.
GONE = SQUARES
CLASSES = len(STRENGTHS)
KINDS = 2 * CLASSES
#: A piece sees others this many steps away, and the walls as far.
SIGHT = 4

_places = np.stack(np.divmod(np.arange(SQUARES), SIZE), 1)
_steps = _places - _places[:, None]
_seen = (abs(_steps).sum(2) <= SIGHT) & _steps.any(2)
_offsets, _numbers = np.unique(_steps[_seen] @ (2 * SIZE, 1), return_inverse=True)
#: By two squares: the number of the second's offset from the first, or -1 if it is out of sight.
OFFSET = np.full((GONE + 1, GONE + 1), -1, np.int8)
OFFSET[:SQUARES, :SQUARES][_seen] = _numbers
_OFFSETS = len(_offsets)

_bands = np.minimum(_places, SIGHT) + np.maximum(_places - (SIZE - 1 - SIGHT), 0)
_REGION, _REGIONS = _bands @ (2 * SIGHT + 1, 1), (2 * SIGHT + 1) ** 2
_FIRST_NEIGHBOUR = KINDS * _REGIONS
TABLE_ROWS = _FIRST_NEIGHBOUR + KINDS * KINDS * _OFFSETS

_grid = np.arange(SQUARES).reshape(SIZE, SIZE)
_turned = [np.rot90(grid, turns).ravel() for grid in (_grid, _grid.T) for turns in range(4)]
#: Where each of the board's eight symmetries takes a square.
SYMMETRIES = np.pad(_turned, ((0, 0), (0, 1)), constant_values=GONE).astype(np.int16)


@inlined
def place_row(kind: int, square: int) -> int:
    return kind * _REGIONS + _REGION[square]  # type: ignore[no-any-return]


@inlined
def neighbour_row(kind: int, other_kind: int, offset: int) -> int:
    return _FIRST_NEIGHBOUR + (kind * KINDS + other_kind) * _OFFSETS + offset


@inlined
def list_squares(state: State, viewer: int, squares: Any) -> None:
    for side in range(2):
        for slot in range(SLOTS):
            square = int64(state.square[side, slot])
            square = square if side == viewer else opposite(square)
            squares[side * SLOTS + slot] = square if state.strength[side, slot] else GONE


@inlined
def list_kinds(state: State, viewer: int, kinds: Any) -> None:
    for side in range(2):
        for slot in range(SLOTS):
            rank = lowest_bit(max(state.strength[side, slot], 1))
            kinds[side * SLOTS + slot] = rank + CLASSES * (side != viewer)


@inlined
def list_rows(piece: int, squares: Any, kinds: Any, rows: Any, count: int) -> int:
    """Append the table's rows that describe a living piece."""
    rows[count] = place_row(kinds[piece], squares[piece])
    count += 1
    offsets = OFFSET[squares[piece]]
    for other in range(PIECES):
        offset = offsets[np.uint64(squares[other])]
        rows[np.uint64(count)] = neighbour_row(kinds[piece], kinds[other], offset)
        count += offset >= 0
    return count


@entry
def _fill(squares: Any, kinds: Any, rows: Any, starts: Any) -> int:
    living = count = 0
    for position in range(len(squares)):
        for piece in range(PIECES):
            if squares[position, piece] != GONE:
                starts[living] = count
                living += 1
                count = list_rows(piece, squares[position], kinds[position], rows, count)
    return count


def bags_of(squares: Any, kinds: Any) -> tuple[Any, Any]:
    """The rows of all living pieces of a batch, and where each piece's rows start."""
    starts = np.empty(np.count_nonzero(squares != GONE), np.int32)
    rows = np.empty(len(starts) * (_OFFSETS + 1) + 1, np.int32)
    return rows[: _fill(squares, kinds, rows, starts)], starts
