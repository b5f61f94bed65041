"""How much a search may think."""

import contextlib
import threading
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from quintaquark.common.errors import UsageError, whole_number
from quintaquark.common.jit import inlined
from quintaquark.games.rules import State

#: The fields that a search's working record begins with.
METER = [("nodes", np.int64), ("limit", np.int64)]
_MAX_NODES = 10**12
_MAX_SECONDS = 3600


class SearchBudget(NamedTuple):
    """A search stops at whichever runs out first."""

    nodes: int
    seconds: float | None = None

    @classmethod
    def of(cls, nodes: int | None, seconds: float | None, default_nodes: int) -> Self:
        """From a player's options. Time alone leaves the nodes unlimited."""
        if seconds is not None and (
            isinstance(seconds, bool)
            or not isinstance(seconds, int | float)
            or not 0 < seconds <= _MAX_SECONDS
        ):
            raise UsageError(f"seconds must be above 0 and at most {_MAX_SECONDS}, not {seconds!r}")
        if nodes is None:
            nodes = default_nodes if seconds is None else _MAX_NODES
        return cls(whole_number("nodes", nodes, 1, _MAX_NODES), seconds)

    @contextlib.contextmanager
    def metering(self, work: State) -> Iterator[None]:
        """Kernels have no clock, so a timer lowers their limit while they run."""
        work["limit"] = self.nodes
        if self.seconds is None:
            yield
            return
        timer = threading.Timer(self.seconds, work["limit"].fill, [0])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


@inlined
def is_spent(work: State) -> bool:
    return bool(work.nodes >= work.limit)
