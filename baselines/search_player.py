"""The `search` player of either game."""

from quintaquark.baselines.player import OneByOnePlayer
from quintaquark.baselines.quark import search as quark
from quintaquark.baselines.quinta import alphabeta
from quintaquark.baselines.search_budget import SearchBudget
from quintaquark.games.rules import State

_ENGINES = {"quinta": alphabeta, "quark": quark}


class SearchPlayer(OneByOnePlayer):
    """Under a budget of nodes, a move depends on the position, the budget and the seed alone."""

    def __init__(
        self, game: str, seed: int | None, nodes: int | None = None, seconds: float | None = None
    ) -> None:
        super().__init__("search-v0", game, seed)
        self.budget = SearchBudget.of(nodes, seconds, _ENGINES[game].DEFAULT_NODES)

    def _choose(self, state: State, seed: int) -> tuple[int, float]:
        choose = _ENGINES[self.game].choose
        if self.budget.seconds:
            # Loading the kernels must not use up a move's time.
            choose(state, 0, SearchBudget(1))
        return choose(state, seed, self.budget)  # type: ignore[no-any-return]
