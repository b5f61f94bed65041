"""The `search` player of either game."""

from collections.abc import Iterator

import numpy as np

from quintaquark.baselines.player import Assessment, BatchPlayer
from quintaquark.baselines.search import quark
from quintaquark.baselines.search.budget import Budget
from quintaquark.baselines.search.quinta import alphabeta
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.rules import Int64s
from quintaquark.games.workers import share_out

_ENGINES = {"quinta": alphabeta, "quark": quark}


class SearchPlayer(BatchPlayer):
    """Under a budget of nodes, a move depends on the position, the budget and the seed alone."""

    #: A match hands it few games at a time, so that they are soon finished and saved.
    games_at_once = 16

    def __init__(
        self, game: str, seed: int | None, nodes: int | None = None, seconds: float | None = None
    ) -> None:
        super().__init__("search-v0", game, seed)
        self.budget = Budget.of(nodes, seconds, _ENGINES[game].DEFAULT_NODES)

    def act_batch(self, games: Batch, seeds: Int64s) -> Int64s:
        return games._moves(self._search_all(games, seeds)[0])

    def assess(self, game: Game) -> Assessment:
        """Certainty in the move that `act` would make next, and the prospects from -1 to 1."""
        self._require_move(game)
        games = Batch(game, 1)
        codes, values = self._search_all(games, self._next_seeds())
        mask = game.legal_mask()
        chosen = games._moves(codes)[0][..., None] == np.arange(mask.shape[-1])
        return Assessment((chosen & mask).astype(np.float32), values[0])

    def _search_all(self, games: Batch, seeds: Int64s) -> tuple[Int64s, list[float]]:
        self.check(games[0])
        seeds = np.array(seeds, np.int64)
        if seeds.shape != (len(games),):
            raise UsageError(f"expected {len(games)} seeds, one a game, got shape {seeds.shape}")
        codes, values = np.zeros(len(games), np.int64), [0.0] * len(games)
        choose, waiting = _ENGINES[self.game].choose, np.flatnonzero(~games.over).tolist()
        if waiting and self.budget.seconds:
            # Loading the kernels must not use up a move's time.
            choose(games._states[waiting[0]], 0, Budget(1))

        def serve(slots: Iterator[int]) -> None:
            for slot in slots:
                codes[slot], values[slot] = choose(games._states[slot], seeds[slot], self.budget)

        share_out(waiting, serve, len(games))
        return codes, values
