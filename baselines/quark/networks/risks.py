"""Quark's value network, as kernels: for each piece, the probability that it is soon captured.

A position so gives up to 64 training targets, each about one neighbourhood, where a single value
would give one noisy sum. A piece's input is the sum of embeddings: one for its place among the
walls, and one for each piece near it. As in chess's NNUE, an accumulator keeps those sums, so that
a change is evaluated from the pieces near it alone.

The position is one that a turn has just made, as the side that made it sees the board. Pieces are
numbered `side * SLOTS + slot`. A piece's kind is its strength and whether it is of that side.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.checkpoints import Tensors
from quintaquark.baselines.layers import (
    Activations,
    Vector,
    Weights,
    aligned_record,
    leaky_relu,
    record_of,
)
from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import CACHE_LINE, int64, lowest_bit, scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.common.jit.vectors import minus, plus, row, scaled, set_row, times, total
from quintaquark.games.quark.rules import SIZE, SLOTS, SQUARES, STRENGTHS, QuarkState, opposite
from quintaquark.games.rules import Int8s

PIECES = 2 * SLOTS
#: The square of a dead piece, which is near no other.
GONE = SQUARES
CLASSES = len(STRENGTHS)
KINDS = 2 * CLASSES
#: A piece sees others this many steps away, and the walls as far.
SIGHT = 4
_MOST_ROWS = PIECES + 1

Int16s = NDArray[np.int16]
#: The record that `new_accumulator` lays out.
Accumulator = Activations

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
def list_squares(state: QuarkState, viewer: int, squares: Int16s) -> None:
    for side in range(2):
        for slot in range(SLOTS):
            square = int64(state.square[side, slot])
            square = square if side == viewer else opposite(square)
            squares[side * SLOTS + slot] = square if state.strength[side, slot] else GONE


@inlined
def list_kinds(state: QuarkState, viewer: int, kinds: Int8s) -> None:
    for side in range(2):
        for slot in range(SLOTS):
            rank = lowest_bit(max(state.strength[side, slot], 1))
            kinds[side * SLOTS + slot] = rank + CLASSES * (side != viewer)


@inlined
def list_rows(piece: int, squares: Int16s, kinds: Int8s, rows: Any, count: int) -> int:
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
def _fill(squares: Int16s, kinds: Int8s, rows: Any, starts: Any) -> int:
    living = count = 0
    for position in range(len(squares)):
        for piece in range(PIECES):
            if squares[position, piece] != GONE:
                starts[living] = count
                living += 1
                count = list_rows(piece, squares[position], kinds[position], rows, count)
    return count


def bags_of(squares: Int16s, kinds: Int8s) -> tuple[Any, Any]:
    """The rows of all living pieces of a batch, and where each piece's rows start."""
    starts = np.empty(np.count_nonzero(squares != GONE), np.int32)
    rows = np.empty(len(starts) * (_OFFSETS + 1) + 1, np.int32)
    return rows[: _fill(squares, kinds, rows, starts)], starts


def bake(tensors: Tensors, width: int) -> Structs[Weights]:
    parts = {
        # The extra row of zeros stands for a piece that is out of sight.
        "table": np.pad(tensors["table"], ((0, 1), (0, 0))),
        "hidden": tensors["risk.0.weight"].T,
        "hidden_bias": tensors["risk.0.bias"],
        "risk": tensors["risk.2.weight"],
        "risk_bias": tensors["risk.2.bias"],
    }
    half = width // 2
    shapes = (TABLE_ROWS + 1, width), (width, half), (1, half), (1, half), (1, 1)
    return record_of(parts, dict(zip(parts, shapes, strict=True)))


def new_accumulators(network: Structs[Weights], count: int) -> Structs[Accumulator]:
    """An array of records. The fields named `trial_` hold the change that was last evaluated."""
    sums = np.float32, (PIECES, network["table"].shape[-1])
    fields = [
        ("sums", *sums),
        ("trial_sums", *sums),
        ("risks", np.float32, PIECES),
        ("trial_risks", np.float32, PIECES),
        # What a piece's capture is worth to the side that moved.
        ("stakes", np.float32, PIECES),
        # By side and square, `GONE` included: what a search adds to the risk of a piece there.
        ("biases", np.float32, (2, GONE + 1)),
        ("squares", np.int16, PIECES),
        ("trial_squares", np.int16, PIECES),
        ("kinds", np.int8, PIECES),
        ("touched", np.uint8, PIECES + 1),
        ("touched_count", np.int64),
        # The pieces touched since it was cleared, which measures time.
        ("work", np.int64),
    ]
    padding = "padding", np.uint8, -np.dtype(fields, align=True).itemsize % CACHE_LINE
    record = np.dtype([*fields, padding], align=True)
    return aligned_record(np.dtype([("all", record, (count,))]))["all"][0]  # type: ignore[no-any-return]


@inlined
def _risk(network: Weights, summed: Vector) -> np.float32:
    hidden = plus(times(leaky_relu(summed), network.hidden, 0), row(network.hidden_bias, 0))
    logit = total(scaled(leaky_relu(hidden), row(network.risk, 0))) + network.risk_bias[0, 0]
    return np.float32(1) / (np.float32(1) + math.exp(-logit))


@inlined
def _refresh(network: Weights, accumulator: Accumulator, piece: int) -> Vector:
    rows = scratch(_MOST_ROWS, np.int64)
    count = list_rows(piece, accumulator.trial_squares, accumulator.kinds, rows, 0)
    summed = row(network.table, rows[0])
    for index in range(1, count):
        summed = plus(summed, row(network.table, rows[index]))
    return summed


@inlined
def _neighbour_vector(
    network: Weights, accumulator: Accumulator, piece: int, other: int, square: int
) -> Vector:
    offset = OFFSET[np.uint64(accumulator.squares[piece]), np.uint64(square)]
    index = neighbour_row(accumulator.kinds[piece], accumulator.kinds[other], offset)
    return row(network.table, index if offset >= 0 else TABLE_ROWS)


@inlined
def clear(accumulator: Accumulator) -> None:
    """An empty board: every piece is dead, which is a risk of 1."""
    accumulator.squares[:] = GONE
    accumulator.risks[:] = 1
    accumulator.work = 0


@inlined
def _bias(accumulator: Accumulator, piece: int, squares: Int16s) -> np.float32:
    return accumulator.biases[np.uint64(piece // SLOTS), np.uint64(squares[piece])]  # type: ignore[no-any-return]


@kernel
def worth(accumulator: Accumulator) -> float:
    """The position's value to the side that moved. `evaluate_delta` gives its changes."""
    summed = 0.0
    for piece in range(PIECES):
        bias = _bias(accumulator, piece, accumulator.squares)
        summed += accumulator.stakes[piece] * (accumulator.risks[piece] + bias)
    return summed


@kernel
def evaluate_delta(network: Weights, accumulator: Accumulator) -> float:
    """What it would gain to have the pieces on `trial_squares`."""
    moved, near, count = scratch(PIECES, np.uint8), scratch(PIECES, np.bool_), 0
    for piece in range(PIECES):
        near[piece] = accumulator.squares[piece] != accumulator.trial_squares[piece]
        moved[count] = piece
        count += near[piece]
    for other in moved[:count]:
        was, now = OFFSET[accumulator.squares[other]], OFFSET[accumulator.trial_squares[other]]
        for piece in range(PIECES):
            square = np.uint64(accumulator.squares[piece])
            near[piece] |= (was[square] & now[square]) >= 0
    touched = 0
    for piece in range(PIECES):
        accumulator.touched[np.uint64(touched)] = piece
        touched += near[piece]
    accumulator.touched_count = touched
    accumulator.work += touched

    gain = np.float32(0)
    for piece in accumulator.touched[:touched]:
        risk = np.float32(1)
        if accumulator.trial_squares[piece] != GONE:
            if accumulator.trial_squares[piece] != accumulator.squares[piece]:
                summed = _refresh(network, accumulator, piece)
            else:
                summed = row(accumulator.sums, piece)
                for other in moved[:count]:
                    before = _neighbour_vector(
                        network, accumulator, piece, other, accumulator.squares[other]
                    )
                    after = _neighbour_vector(
                        network, accumulator, piece, other, accumulator.trial_squares[other]
                    )
                    summed = plus(summed, minus(after, before))
            set_row(accumulator.trial_sums, piece, summed)
            risk = _risk(network, summed)
        accumulator.trial_risks[piece] = risk
        bias = _bias(accumulator, piece, accumulator.trial_squares)
        bias -= _bias(accumulator, piece, accumulator.squares)
        gain += accumulator.stakes[piece] * (risk - accumulator.risks[piece] + bias)
    return gain  # type: ignore[return-value]


@kernel
def commit_delta(accumulator: Accumulator) -> None:
    """Make the change that was last evaluated."""
    for piece in accumulator.touched[: accumulator.touched_count]:
        set_row(accumulator.sums, piece, row(accumulator.trial_sums, piece))
        accumulator.risks[piece] = accumulator.trial_risks[piece]
        accumulator.squares[piece] = accumulator.trial_squares[piece]
