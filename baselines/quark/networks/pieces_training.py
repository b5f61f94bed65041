"""The two layers of Quark's policy network and their gradients as kernels, for training on a CPU.

torch would take a whole batch through one operation after another, and wait for memory each time.
These take a block of rows through both layers while it is in the cache. A row is one facing of one
piece, and every matrix here has been viewed by `as_rows`.
"""

from typing import NamedTuple

from quintaquark.baselines.layers import (
    LEAK,
    Float32s,
    Int32s,
    Matrix,
    Vector,
    add_product,
    leaky_relu,
)
from quintaquark.common.jit import entry, inlined
from quintaquark.common.jit.intrinsics import uint64
from quintaquark.common.jit.vectors import (
    filled_like,
    if_greater,
    plus,
    plus_scaled,
    row,
    scaled,
    set_row,
    total,
)
from quintaquark.games.quark.rules import FACINGS

_BLOCK = 16 * FACINGS
WORK_ROWS = 2 * _BLOCK


class Layers(NamedTuple):
    """The weights, or their gradients. A matrix has a row for each input."""

    table: Matrix
    first: Matrix
    second: Matrix
    second_bias: Matrix
    logit: Matrix


class Rows(NamedTuple):
    """The inputs, and what the layers make of them."""

    features: Matrix
    #: The rows of the table that each row adds up, and where each row's start.
    bags: Int32s
    starts: Int32s
    first: Matrix
    second: Matrix


@entry
def forward(weights: Layers, rows: Rows, logits: Float32s, pieces: Matrix) -> None:
    """Write each row's logit, and to `pieces` the sum of each piece's four rows."""
    bias, logit = row(weights.second_bias, 0), row(weights.logit, 0)
    zero = filled_like(bias, 0)
    for start in range(0, len(logits), _BLOCK):
        block = slice(start, start + _BLOCK)
        first, second = rows.first[block], rows.second[block]
        for k in range(len(first)):
            summed = zero
            for index in range(uint64(rows.starts[start + k]), uint64(rows.starts[start + k + 1])):
                summed = plus(summed, row(weights.table, rows.bags[index]))
            set_row(first, k, summed)
            set_row(second, k, bias)
        add_product(first, rows.features[block], weights.first, False)
        for k in range(len(first)):
            set_row(first, k, leaky_relu(row(first, k)))
        add_product(second, first, weights.second, False)
        for piece in range(len(first) // FACINGS):
            summed = zero
            for k in range(piece * FACINGS, (piece + 1) * FACINGS):
                activated = leaky_relu(row(second, k))
                set_row(second, k, activated)
                logits[start + k] = total(scaled(activated, logit))
                summed = plus(summed, activated)
            set_row(pieces, start // FACINGS + piece, summed)


@inlined
def _before_activation(gradient: Vector, activated: Vector) -> Vector:
    leaked = scaled(gradient, filled_like(gradient, LEAK))
    return if_greater(activated, filled_like(gradient, 0), gradient, leaked)


@entry
def backward(
    weights: Layers,
    rows: Rows,
    grad_logits: Float32s,
    grad_pieces: Matrix,
    work: Matrix,
    grads: Layers,
) -> None:
    """Add to `grads`. `weights.second` must be transposed, and `work` hold `WORK_ROWS` rows."""
    logit = row(weights.logit, 0)
    zero = grad_bias = grad_logit = filled_like(logit, 0)
    for start in range(0, len(grad_logits), _BLOCK):
        block = slice(start, start + _BLOCK)
        first, second = rows.first[block], rows.second[block]
        lower, upper = work[: len(first)], work[_BLOCK : _BLOCK + len(first)]
        for k in range(len(first)):
            own, activated = filled_like(zero, grad_logits[start + k]), row(second, k)
            grad_logit = plus_scaled(grad_logit, own, activated)
            gradient = plus_scaled(row(grad_pieces, (start + k) // FACINGS), own, logit)
            gradient = _before_activation(gradient, activated)
            grad_bias = plus(grad_bias, gradient)
            set_row(upper, k, gradient)
            set_row(lower, k, zero)
        add_product(grads.second, first, upper, True)
        add_product(lower, upper, weights.second, False)
        for k in range(len(first)):
            gradient = _before_activation(row(lower, k), row(first, k))
            set_row(lower, k, gradient)
            for index in range(uint64(rows.starts[start + k]), uint64(rows.starts[start + k + 1])):
                used = rows.bags[index]
                set_row(grads.table, used, plus(row(grads.table, used), gradient))
        add_product(grads.first, rows.features[block], lower, True)
    set_row(grads.second_bias, 0, grad_bias)
    set_row(grads.logit, 0, grad_logit)
