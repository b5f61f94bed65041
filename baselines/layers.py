"""What our networks share where they run as kernels: their memory, and a few operations."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.checkpoints import MAX_KERNEL_WIDTH, Tensors
from quintaquark.common.jit import entry, inlined
from quintaquark.common.jit.intrinsics import CACHE_LINE
from quintaquark.common.jit.structs import Structs
from quintaquark.common.jit.vectors import (
    as_rows,
    element,
    filled_like,
    greater,
    plus_scaled,
    row,
    row_length,
    scaled,
    set_row,
)
from quintaquark.games.rules import Int64s

#: The leaky ReLU's slope below 0. With a plain ReLU, half the units die in the first minutes.
LEAK = 0.1

Float32s = NDArray[np.float32]
Int32s = NDArray[np.int32]
#: A vector in registers, and a matrix whose rows are such vectors: see `common.jit.vectors`.
Vector = Any
Matrix = Any
#: Of a network's matrices, by name.
Shapes = dict[str, tuple[int, int]]


class Weights(Protocol):
    """A network's matrices as one record. Its `bake` names them, and its width sets their sizes."""

    def __getattr__(self, name: str) -> Matrix: ...


class Activations(Protocol):
    """The arrays that a network works in, as one record whose layout depends on its width."""

    def __getattr__(self, name: str) -> Any: ...

    def __setattr__(self, name: str, value: Any) -> None: ...


@inlined
def leaky_relu(vector: Vector) -> Vector:
    return greater(vector, scaled(vector, filled_like(vector, LEAK)))


@inlined
def _plus_multiple(sums: Vector, vector: Vector, matrix: Matrix, index: int) -> Vector:
    return plus_scaled(sums, vector, filled_like(vector, element(matrix, index)))


@inlined
def add_product(sums: Matrix, left: Matrix, right: Matrix, transpose: bool) -> None:
    """`sums += left @ right`, or `left.T @ right`, for matrices that `as_rows` has viewed.

    Four rows are made at once, so that a row of `right` is loaded a quarter as often.
    """
    down, across = (1, row_length(left)) if transpose else (row_length(left), 1)
    last = len(sums) - 1
    for i in range(0, len(sums), 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a, b, c, d = row(sums, i), row(sums, j), row(sums, k), row(sums, m)
        for inner in range(len(right)):
            vector, start = row(right, inner), inner * across
            a = _plus_multiple(a, vector, left, start + i * down)
            b = _plus_multiple(b, vector, left, start + j * down)
            c = _plus_multiple(c, vector, left, start + k * down)
            d = _plus_multiple(d, vector, left, start + m * down)
        set_row(sums, i, a)
        set_row(sums, j, b)
        set_row(sums, k, c)
        set_row(sums, m, d)


@entry
def _add_product(sums: Matrix, left: Matrix, right: Matrix) -> None:
    add_product(sums, left, right, False)


def linear(inputs: Float32s, weight: Float32s, bias: Float32s) -> Float32s:
    """torch's `linear`. Unlike with BLAS, its rounding does not depend on the threads."""
    if len(weight) > 2 * MAX_KERNEL_WIDTH:  # such rows would not fit the registers
        return np.einsum("...i,oi->...o", inputs, weight) + bias  # type: ignore[no-any-return]
    if inputs.shape[-1] != weight.shape[1]:
        raise ValueError(f"a layer for {weight.shape[1]} inputs was given {inputs.shape[-1]}")
    outputs = np.empty((*inputs.shape[:-1], len(weight)), np.float32)
    outputs[:] = bias
    matrices = (np.ascontiguousarray(one, np.float32) for one in (outputs, inputs, weight.T))
    _add_product(*map(as_rows, matrices))
    return outputs


@entry
def _invert(rows: Int32s, bounds: Int64s, next_free: Int64s, users: Int32s) -> None:
    for bag in range(len(bounds) - 1):
        for used in rows[bounds[bag] : bounds[bag + 1]]:
            users[next_free[used]] = bag
            next_free[used] += 1


def transposed(rows: Int32s, starts: Any, table_rows: int) -> tuple[Any, Any]:
    """For each row of an embedding table, the bags that use it, which its gradient needs.

    A bag lists the rows that are summed, as in torch's `embedding_bag`. Both the arguments and the
    result are all lists joined together, and where each starts.
    """
    counts = np.bincount(rows, minlength=table_rows)
    user_starts, users = np.cumsum(counts) - counts, np.empty(len(rows), np.int32)
    _invert(rows, np.append(starts, len(rows)), user_starts.copy(), users)
    return users, user_starts.astype(np.int32)


@entry
def mark_rows(rows: Int32s, used: NDArray[np.bool_]) -> None:
    """`used[rows] = True`, which NumPy is several times slower at."""
    for index in rows:
        used[np.uint32(index)] = True


def compact(bags: Int32s) -> tuple[Int64s, Any]:
    """The table's rows that are in use, and the bags renumbered to them."""
    used = np.bincount(bags.ravel()) > 0
    return np.flatnonzero(used), (np.cumsum(used, dtype=np.int32) - 1).take(bags)


def aligned_record(dtype: np.dtype[np.void], count: int = 1) -> Structs[Any]:
    """An array of zeroed records. It starts on a cache line, so no vector straddles two."""
    return _aligned(np.zeros, dtype, count)


def aligned_empty(dtype: np.dtype[np.void], count: int) -> Structs[Any]:
    return _aligned(np.empty, dtype, count)


def _aligned(allocate: Any, dtype: np.dtype[np.void], count: int) -> Structs[Any]:
    memory = allocate(count * dtype.itemsize + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + count * dtype.itemsize].view(dtype)  # type: ignore[no-any-return]


def record_of(parts: Tensors, shapes: Shapes) -> Structs[Weights]:
    """An array of one record of matrices. A part of another shape raises ValueError.

    They are float32, except those that are given as int16.
    """
    kinds = {name: "i2" if parts[name].dtype == np.int16 else "f4" for name in shapes}
    fields = [(name, kinds[name], shapes[name]) for name in shapes]
    record = aligned_record(np.dtype(fields, align=True))
    for name, shape in shapes.items():
        if np.atleast_2d(parts[name]).shape != shape:
            raise ValueError(f"{name} must be of shape {shape}")
        record[name][0] = parts[name]
    return record
