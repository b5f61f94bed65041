"""The layers that all networks share, as kernels."""

from typing import Any

import numpy as np

from quintaquark.baselines.checkpoints import Tensors
from quintaquark.common.jit import entry, inlined
from quintaquark.common.jit.intrinsics import CACHE_LINE
from quintaquark.common.jit.vectors import filled_like, greater, scaled
from quintaquark.games.rules import Int64s, State

#: The slope below 0. With none, half the units die in the first minutes.
LEAK = 0.1


@inlined
def rectified(vector: Any) -> Any:
    return greater(vector, scaled(vector, filled_like(vector, LEAK)))


# A bag lists the rows of a table that are summed. The gradient needs each row's bags.


@entry
def _invert(rows: Any, bounds: Int64s, next_free: Int64s, users: Any) -> None:
    for bag in range(len(bounds) - 1):
        for row in rows[bounds[bag] : bounds[bag + 1]]:
            users[next_free[row]] = bag
            next_free[row] += 1


def transposed(rows: Any, starts: Any, table_rows: int) -> tuple[Any, Any]:
    """From the rows of all bags and where each bag starts, the same with the roles swapped."""
    counts = np.bincount(rows, minlength=table_rows)
    user_starts, users = np.cumsum(counts) - counts, np.empty(len(rows), np.int32)
    _invert(rows, np.append(starts, len(rows)), user_starts.copy(), users)
    return users, user_starts.astype(np.int32)


def compact(bags: Any) -> tuple[Int64s, Any]:
    """The table's rows that are in use, and the bags renumbered to them."""
    used = np.bincount(bags.ravel()) > 0
    return np.flatnonzero(used), (np.cumsum(used, dtype=np.int32) - 1).take(bags)


def aligned_record(dtype: np.dtype[np.void]) -> State:
    """An array of one zeroed record. It starts on a cache line, so no vector straddles two."""
    memory = np.zeros(dtype.itemsize + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + dtype.itemsize].view(dtype)


def record_of(parts: Tensors, shapes: dict[str, tuple[int, int]]) -> State:
    """An array of one record of matrices. A part of another shape raises ValueError."""
    record = aligned_record(np.dtype([(name, "f4", shapes[name]) for name in shapes], align=True))
    for name, shape in shapes.items():
        if np.atleast_2d(parts[name]).shape != shape:
            raise ValueError(f"{name} must be of shape {shape}")
        record[name][0] = parts[name]
    return record
