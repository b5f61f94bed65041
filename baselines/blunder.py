"""Any player, made to move at random now and then."""

from typing import Any

import numpy as np

from quintaquark.baselines.builtin import BLUNDER_DRAW, CHOICE_DRAW, RANDOM, BuiltinPlayer
from quintaquark.baselines.player import BatchPlayer, Player
from quintaquark.games import Batch, Game
from quintaquark.games.chance import draws, fractions
from quintaquark.games.game import Move
from quintaquark.games.rules import Int64s


class Blundering:
    def __init__(
        self, name: str, game: str, seed: int | None, player: Player, epsilon: float
    ) -> None:
        self.name, self.player, self.epsilon = name, player, epsilon
        self._random = BuiltinPlayer("random", game, seed, RANDOM, 0.0)
        self._chance = np.random.default_rng(seed)

    def reset(self, seed: int | None = None) -> None:
        self.player.reset(seed)
        self._random.reset(seed)
        self._chance = np.random.default_rng(seed)

    def act(self, game: Game) -> Move:
        return (self._random if self._chance.random() < self.epsilon else self.player).act(game)


class BatchBlundering(BatchPlayer):
    def __init__(self, name: str, game: str, seed: int | None, player: Any, epsilon: float) -> None:
        super().__init__(name, game, seed)
        self.player, self.epsilon = player, epsilon
        for passed_on in ("weights_hash", "games_at_once", "assess"):
            if hasattr(player, passed_on):
                setattr(self, passed_on, getattr(player, passed_on))
        self._random = BuiltinPlayer("random", game, seed, RANDOM, 0.0)

    def check(self, game: Game) -> None:
        super().check(game)
        if isinstance(self.player, BatchPlayer):
            self.player.check(game)

    def act_batch(self, games: Batch, seeds: Int64s) -> Int64s:
        choices = draws(seeds, CHOICE_DRAW)
        moves = self._random.act_batch(games, choices)
        careful = fractions(seeds, BLUNDER_DRAW) >= self.epsilon
        if careful.any():
            moves[careful] = self.player.act_batch(games.select(careful), choices[careful])
        return moves
