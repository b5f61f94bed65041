"""What Quinta's networks share: a board of line patterns, their embeddings, and the value head.

A *code* is the eight neighbours of a point on one line, two bits each: empty, first colour, second
colour, edge. A *pattern* is a code as the mover sees it, with a line and its reverse counted once.
Each pattern has a row in an embedding table, and a point's input is the sum of its four rows.
"""

import functools
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.checkpoints import Tensors
from quintaquark.baselines.layers import LEAK, Int32s, Vector, Weights, leaky_relu
from quintaquark.common.jit import inlined
from quintaquark.common.jit.intrinsics import lowest_bit
from quintaquark.common.jit.structs import Struct, Structs
from quintaquark.common.jit.vectors import filled_like, plus, row, scaled, times, total
from quintaquark.games.quinta.lines import CELLS, DIRECTIONS, EDGE, MAX_SIZE, REACH
from quintaquark.games.quinta.rules import PAIRS_TO_WIN, ROW_TO_WIN
from quintaquark.games.rules import Int8s

NEIGHBOURS = 2 * REACH
#: Points are rated if a stone lies this near on a line; while stones are few, anywhere in reach.
NEAR, FEW_STONES = 2, 4
#: After the patterns, the table has a row for each pair of capture counts.
SCORES = (PAIRS_TO_WIN + 1) ** 2
#: The rows that are summed for a point: a pattern for each direction, and the score.
BAG = DIRECTIONS + 1
#: Two points are linked if they share five in a row that one side could fill and has two stones in.
#: There is a kind of link for the mover's rows and one for the foe's.
LINK_KINDS, LINK_STONES = 2, 2
MAX_LINKS = LINK_KINDS * DIRECTIONS * NEIGHBOURS
#: The numbers sent along a link. A point has many links, so their sum is scaled down.
MESSAGE, MESSAGE_SCALE = 8, 0.25

#: So many patterns' hidden layers fit the cache.
_PATTERNS_AT_ONCE = 512

# The board has a margin, so that no neighbour needs a bounds check.
PITCH = MAX_SIZE + 2 * REACH
_AREA = PITCH * PITCH
_OFFSETS = np.array([*range(-REACH, 0), *range(1, REACH + 1)])
_NEIGHBOUR = np.outer((1, PITCH, PITCH + 1, PITCH - 1), _OFFSETS)
_STEPS = _NEIGHBOUR.ravel()
#: Added to `nearness` by a stone at each offset: the low byte counts those in reach, the high near.
_NEARNESS = 1 + (abs(_OFFSETS) <= NEAR) * 256


class LineBoard(Struct):
    """The codes of all points, which `toggle` keeps up to date stone by stone."""

    size: Annotated[int, np.int64]
    stones: Annotated[int, np.int64]
    codes: Annotated[NDArray[np.uint16], np.uint16, _AREA, DIRECTIONS]
    nearness: Annotated[NDArray[np.int16], np.int16, _AREA]
    colour: Annotated[Int8s, np.int8, _AREA]
    #: What `list_points` found: the cells to rate, and for each cell its number among them.
    cells: Annotated[NDArray[np.int16], np.int16, CELLS]
    number: Annotated[Int32s, np.int32, _AREA]


def _link_bits(squares: Any, stone: int) -> Any:
    """For each code, a bit for each neighbour that a row of `stone` links to the centre."""
    line = np.insert(squares, REACH, 0, axis=1)
    linked = np.zeros(line.shape, np.bool_)
    for first in range(REACH + 1):
        five = line[:, first : first + ROW_TO_WIN]
        stones = (five == stone).sum(1)
        promising = (stones >= LINK_STONES) & (stones + (five == 0).sum(1) == ROW_TO_WIN)
        linked[:, first : first + ROW_TO_WIN] |= promising[:, None] & (five == 0)
    return np.delete(linked, REACH, axis=1) @ (1 << np.arange(NEIGHBOURS))


_codes = np.arange(4**NEIGHBOURS)
_squares = ((_codes[:, None] >> 2 * np.arange(NEIGHBOURS)) & 3).astype(np.int8)
_outward = np.stack([_squares[:, REACH - 1 :: -1], _squares[:, REACH:]]) == EDGE
_possible = (_outward[..., 1:] >= _outward[..., :-1]).all(axis=(0, 2))
_canonical = np.minimum(_codes, _squares[:, ::-1] @ 4 ** np.arange(NEIGHBOURS))
_kept = np.unique(_canonical[_possible])
#: The squares of every pattern that can occur.
PATTERNS = _squares[_kept].astype(np.int64)
FIRST_SCORE = len(PATTERNS)
TABLE_ROWS = FIRST_SCORE + SCORES
#: The same with a line and its reverse told apart, and for each of those its pattern.
LINES = _squares[_possible]
PATTERN_OF_LINE = np.searchsorted(_kept, _canonical[_possible]).astype(np.int16)
_swapped = (_codes & 0x5555) << 1 | (_codes >> 1) & 0x5555
# By the mover's colour, or the row's, and the code.
_PATTERN_OF = np.searchsorted(_kept, _canonical[np.stack([_codes, _swapped])]).astype(np.int16)
_LINE_OF = np.searchsorted(_codes[_possible], np.stack([_codes, _swapped])).astype(np.int16)
_LINKED = np.stack([_link_bits(_squares, stone) for stone in (1, 2)]).astype(np.uint8)


@functools.cache
def pattern_inputs(centres: int) -> Any:
    """(2, patterns, inputs): the squares one-hot, in both directions, for each centre if any."""
    squares = np.eye(4, dtype=np.float32)[PATTERNS]
    both_ways = np.stack([squares, squares[:, ::-1]]).reshape(2, FIRST_SCORE, -1)
    if not centres:
        return both_ways
    which = np.tile(np.eye(centres, dtype=np.float32).repeat(FIRST_SCORE, 0), (2, 1, 1))
    return np.concatenate([np.tile(both_ways, (1, centres, 1)), which], 2)


@functools.cache
def empty_board(size: int) -> Structs[LineBoard]:
    """An array of one board, which callers must copy."""
    board = LineBoard.zeros()
    colour = np.full((PITCH, PITCH), EDGE, np.int64)
    colour[REACH : REACH + size, REACH : REACH + size] = 0
    seen = colour.ravel().take(np.arange(_AREA)[:, None, None] + _NEIGHBOUR, mode="wrap")
    board["size"], board["colour"], board["number"] = size, colour.ravel(), -1
    board["codes"] = seen @ 4 ** np.arange(NEIGHBOURS)
    return board


@inlined
def cell_at(row: int, col: int) -> int:
    return (row + REACH) * PITCH + col + REACH


@inlined
def point_at(board: LineBoard, cell: int) -> int:
    return (cell // PITCH - REACH) * board.size + cell % PITCH - REACH


@inlined
def toggle(board: LineBoard, cell: int, colour: int) -> None:
    """Place a stone of colour 0 or 1, or lift it."""
    change = -1 if board.colour[cell] else 1
    board.colour[cell] ^= colour + 1
    board.stones += change
    for direction in range(DIRECTIONS):
        for k in range(NEIGHBOURS):
            seer = np.uint64(cell - _NEIGHBOUR[direction, k])
            board.codes[seer, direction] ^= (colour + 1) << 2 * k
            board.nearness[seer] += change * _NEARNESS[k]


@inlined
def list_points(board: LineBoard, first_number: int) -> int:
    """Fill in `cells` and `number`, and return how many points are worth rating."""
    least, count = 256 if board.stones > FEW_STONES else 1, 0
    for rank in range(board.size):
        for cell in range(np.uint64(cell_at(rank, 0)), np.uint64(cell_at(rank, board.size))):
            rated = (board.nearness[cell] >= least) & (board.colour[cell] == 0)
            board.cells[np.uint64(count)] = cell
            board.number[cell] = first_number + count if rated else -1
            count += rated
    return count


@inlined
def pattern_row(board: LineBoard, cell: int, direction: int, mover: int) -> int:
    return _PATTERN_OF[mover, board.codes[np.uint64(cell), direction]]  # type: ignore[no-any-return]


@inlined
def line_row(board: LineBoard, cell: int, direction: int, mover: int) -> int:
    return _LINE_OF[np.uint64(mover), board.codes[np.uint64(cell), direction]]  # type: ignore[no-any-return]


@inlined
def score_row(own_pairs: int, foe_pairs: int) -> int:
    own, foe = min(max(own_pairs, 0), PAIRS_TO_WIN), min(max(foe_pairs, 0), PAIRS_TO_WIN)
    return FIRST_SCORE + own * (PAIRS_TO_WIN + 1) + foe


@inlined
def number_towards(board: LineBoard, cell: int, neighbour: int) -> int:
    """The number of one of a cell's neighbours on all four lines, or -1 if it is not rated."""
    return board.number[np.uint64(cell + _STEPS[np.uint64(neighbour)])]  # type: ignore[no-any-return]


@inlined
def list_links(board: LineBoard, cell: int, colour: int, numbers: Int32s, count: int) -> int:
    """Append the numbers of the rated points that rows of `colour` link to `cell`."""
    linked = 0
    for direction in range(DIRECTIONS):
        bits = _LINKED[colour, board.codes[np.uint64(cell), direction]]
        linked |= bits << NEIGHBOURS * direction
    while linked:
        bit = lowest_bit(linked)
        linked &= linked - 1
        number = number_towards(board, cell, bit)
        numbers[np.uint64(count)] = number
        count += number >= 0
    return count


# Weights as kernels take them.


def frozen_linear(inputs: Any, weight: Any, bias: Any) -> Any:
    """Ten times slower than `linear`, but the first champions' moves are bound to its rounding."""
    outputs = np.einsum("wpi,oi->wpo", inputs, weight)
    outputs += bias
    return outputs


def embed_patterns(tensors: Tensors, inputs: Any, linear: Any) -> Any:
    """The pattern MLP's vector for each pattern of some `pattern_inputs`."""
    parts = []
    for first in range(0, inputs.shape[1], _PATTERNS_AT_ONCE):
        part = inputs[:, first : first + _PATTERNS_AT_ONCE]
        for layer in (0, 2, 4):
            weights = tensors[f"pattern.{layer}.weight"], tensors[f"pattern.{layer}.bias"]
            part = linear(np.maximum(part, LEAK * part), *weights)
        parts.append(part.sum(0))
    return np.concatenate(parts)


def value_shapes(width: int) -> dict[str, tuple[int, int]]:
    return {
        "from_max": (width, 2 * width),
        "from_mean": (width, 2 * width),
        "hidden_bias": (1, 2 * width),
        "value": (1, 2 * width),
        "value_bias": (1, 1),
    }


def value_parts(tensors: Tensors) -> Tensors:
    from_max, from_mean = np.split(tensors["value.0.weight"].T, 2)
    return {
        "from_max": from_max,
        "from_mean": from_mean,
        "hidden_bias": tensors["value.0.bias"],
        "value": tensors["value.2.weight"],
        "value_bias": tensors["value.2.bias"],
    }


@inlined
def value_of(network: Weights, highest: Vector, summed: Vector, count: int) -> float:
    """The value head: an MLP on the maximum and the mean of `count` feature vectors."""
    mean = scaled(summed, filled_like(summed, 1 / max(count, 1)))
    hidden = plus(times(highest, network.from_max, 0), times(mean, network.from_mean, 0))
    hidden = leaky_relu(plus(hidden, row(network.hidden_bias, 0)))
    return total(scaled(hidden, row(network.value, 0))) + network.value_bias[0, 0]  # type: ignore[no-any-return]
