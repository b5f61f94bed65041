"""What all players that search have in common: a budget, threads, and stopping at Ctrl-C."""

import pkgutil
import threading
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.player import BatchPlayer, Decision, Memories, ValueScale
from quintaquark.common.errors import UsageError, whole_number
from quintaquark.common.jit import inlined
from quintaquark.common.jit.structs import Struct, Structs
from quintaquark.common.threads import share_out
from quintaquark.games import Batch
from quintaquark.games.rules import Int64s

#: The player that the spec `search` names. Each is imported on demand, as its tables take a moment.
_SEARCH_PLAYERS = {
    "quinta": "quintaquark.baselines.quinta.alphabeta:AlphaBetaPlayer",
    "quark": "quintaquark.baselines.quark.search:RolloutPlayer",
}
_MAX_NODES = 10**12
_MAX_SECONDS = 3600
#: Ctrl-C may wait for a search that is shorter than this.
_SHORT_SECONDS = 0.2
#: Less work than this is not worth starting a thread for.
_SECONDS_PER_THREAD = 0.001


class Meter(Struct):
    """The first fields of a search's working record. Another thread may lower the limit."""

    nodes: Annotated[int, np.int64]
    limit: Annotated[int, np.int64]


@inlined
def is_spent(meter: Meter) -> bool:
    return meter.nodes >= meter.limit


class SearchBudget(NamedTuple):
    """A search stops at whichever runs out first."""

    nodes: int
    seconds: float | None = None


#: A move's code, its value for the mover, and a weight for each move if the search has any.
Found = tuple[int, float, NDArray[np.float32] | None]


class SearchingPlayer(BatchPlayer):
    """Searches one game at a time in kernels, and spreads a batch over the cores.

    Under a budget of nodes, a move depends on the position, the budget and the seed alone.
    """

    value_scale: ValueScale = "outcome"
    #: A match hands it few games at a time, so that they are soon finished and saved.
    games_at_once = 16
    #: Whether it runs no code of a user's, so that several threads may ask it at once.
    in_kernels = True
    #: A rough speed, from which it is planned how to use threads.
    nodes_a_second: ClassVar[int]
    #: The working record of one search.
    work_type: ClassVar[type[Meter]] = Meter

    def __init__(self, name: str, game: str, seed: int | None, budget: SearchBudget) -> None:
        super().__init__(name, game, seed)
        self.budget = budget

    def _search(self, games: Batch, row: int, works: Structs[Any], seed: int) -> Found:
        """Search `games[row]` until `works[0]`, a `work_type`, is spent."""
        raise NotImplementedError

    def _decide(self, games: Batch, seeds: Int64s, full: bool, memories: Memories) -> Decision:
        decision, rows = Decision.blank(len(games)), np.flatnonzero(~games.over).tolist()
        search = self._timed_search if self.budget.seconds else self._search
        works, policies = self.work_type.zeros(len(games)), {}
        works["limit"] = self.budget.nodes

        def serve(rows: Iterator[int]) -> None:
            for row in rows:
                result = search(games, row, works[row : row + 1], int(seeds[row]))
                decision.codes[row], decision.values[row], weights = result
                if full and weights is not None:
                    policies[row] = weights / weights.sum()

        seconds = min(self.budget.nodes / self.nodes_a_second, self.budget.seconds or np.inf)
        halt = (lambda: works["limit"].fill(0)) if seconds > _SHORT_SECONDS else None
        share_out(rows, serve, 1 + int(len(rows) * seconds / _SECONDS_PER_THREAD), halt)
        if policies:
            decision.policy = np.zeros((len(games), *games[0].legal_mask().shape), np.float32)
            decision.policy[list(policies)] = list(policies.values())
        return decision

    def _timed_search(self, games: Batch, row: int, works: Structs[Any], seed: int) -> Found:
        """Kernels have no clock, so a timer lowers their limit while they run."""
        self._search(games, row, self.work_type.zeros(), seed)  # loads the kernels, off the clock
        timer = threading.Timer(self.budget.seconds or 0, works["limit"].fill, [0])
        timer.start()
        try:
            return self._search(games, row, works, seed)
        finally:
            timer.cancel()


def search_player(
    game: str, seed: int | None, nodes: int | None = None, seconds: float | None = None
) -> SearchingPlayer:
    """The game's search that has no learning in it. Time alone leaves the nodes unlimited."""
    if seconds is not None and (
        isinstance(seconds, bool)
        or not isinstance(seconds, int | float)
        or not 0 < seconds <= _MAX_SECONDS
    ):
        raise UsageError(f"seconds must be above 0 and at most {_MAX_SECONDS}, not {seconds!r}")
    player_type = pkgutil.resolve_name(_SEARCH_PLAYERS[game])
    if nodes is None:
        nodes = player_type.default_nodes if seconds is None else _MAX_NODES
    budget = SearchBudget(whole_number("nodes", nodes, 1, _MAX_NODES), seconds)
    return player_type("search-v0", game, seed, budget)  # type: ignore[no-any-return]
