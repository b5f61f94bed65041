"""Players that think about one game at a time, in kernels that threads can share."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from quintaquark.baselines.player import Assessment, BatchPlayer, certainty
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.rules import Int64s, State
from quintaquark.games.workers import share_out


class OneByOnePlayer(BatchPlayer):
    #: A match hands it few games at a time, so that they are soon finished and saved.
    games_at_once = 16

    @abstractmethod
    def _choose(self, state: State, seed: int) -> tuple[int, float]:
        """The move's code, and the mover's prospects from -1 to 1."""

    def act_batch(self, games: Batch, seeds: Int64s) -> Int64s:
        return games._moves(self._choose_all(games, seeds)[0])

    def assess(self, game: Game) -> Assessment:
        """Certainty in the move that `act` would make next, and the prospects from -1 to 1."""
        self._require_move(game)
        games = Batch(game, 1)
        codes, values = self._choose_all(games, self._next_seeds())
        return Assessment(certainty(game, games._moves(codes)[0]), values[0])

    def _choose_all(self, games: Batch, seeds: Int64s) -> tuple[Int64s, list[float]]:
        self.check(games[0])
        seeds = np.array(seeds, np.int64)
        if seeds.shape != (len(games),):
            raise UsageError(f"expected {len(games)} seeds, one a game, got shape {seeds.shape}")
        codes, values = np.zeros(len(games), np.int64), [0.0] * len(games)

        def serve(slots: Iterator[int]) -> None:
            for slot in slots:
                codes[slot], values[slot] = self._choose(games._states[slot], seeds[slot])

        share_out(np.flatnonzero(~games.over).tolist(), serve, len(games))
        return codes, values
