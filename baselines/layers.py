"""What our networks share where they run as kernels: their memory, and a few operations."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.checkpoints import Tensors
from quintaquark.common.jit import entry, inlined
from quintaquark.common.jit.intrinsics import CACHE_LINE
from quintaquark.common.jit.structs import Structs
from quintaquark.common.jit.vectors import filled_like, greater, scaled
from quintaquark.games.rules import Int64s

#: The leaky ReLU's slope below 0. With a plain ReLU, half the units die in the first minutes.
LEAK = 0.1

Float32s = NDArray[np.float32]
Int32s = NDArray[np.int32]
#: A vector in registers, and a matrix whose rows are such vectors: see `common.jit.vectors`.
Vector = Any
Matrix = Any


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


@entry
def _invert(rows: Int32s, bounds: Int64s, next_free: Int64s, users: Int32s) -> None:
    for bag in range(len(bounds) - 1):
        for row in rows[bounds[bag] : bounds[bag + 1]]:
            users[next_free[row]] = bag
            next_free[row] += 1


def transposed(rows: Int32s, starts: Any, table_rows: int) -> tuple[Any, Any]:
    """For each row of an embedding table, the bags that use it, which its gradient needs.

    A bag lists the rows that are summed, as in torch's `embedding_bag`. Both the arguments and the
    result are all lists joined together, and where each starts.
    """
    counts = np.bincount(rows, minlength=table_rows)
    user_starts, users = np.cumsum(counts) - counts, np.empty(len(rows), np.int32)
    _invert(rows, np.append(starts, len(rows)), user_starts.copy(), users)
    return users, user_starts.astype(np.int32)


def compact(bags: Int32s) -> tuple[Int64s, Any]:
    """The table's rows that are in use, and the bags renumbered to them."""
    used = np.bincount(bags.ravel()) > 0
    return np.flatnonzero(used), (np.cumsum(used, dtype=np.int32) - 1).take(bags)


def aligned_record(dtype: np.dtype[np.void]) -> Structs[Any]:
    """An array of one zeroed record. It starts on a cache line, so no vector straddles two."""
    memory = np.zeros(dtype.itemsize + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + dtype.itemsize].view(dtype)  # type: ignore[return-value]


def record_of(parts: Tensors, shapes: dict[str, tuple[int, int]]) -> Structs[Weights]:
    """An array of one record of matrices. A part of another shape raises ValueError."""
    record = aligned_record(np.dtype([(name, "f4", shapes[name]) for name in shapes], align=True))
    for name, shape in shapes.items():
        if np.atleast_2d(parts[name]).shape != shape:
            raise ValueError(f"{name} must be of shape {shape}")
        record[name][0] = parts[name]
    return record
