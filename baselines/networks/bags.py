"""A bag lists the rows of a table that are summed. The gradient needs each row's bags."""

from typing import Any

import numpy as np

from quintaquark.games.jit import entry
from quintaquark.games.rules import Int64s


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
