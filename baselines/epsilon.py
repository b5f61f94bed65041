"""The option `epsilon`: any player, made to move at random now and then."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from quintaquark.baselines.builtin import BLUNDER_DRAW, CHOICE_DRAW
from quintaquark.baselines.player import BatchPlayer, Decision, Memory, ObjectPlayer, Player
from quintaquark.common.rng import counter_hashes, uniforms
from quintaquark.games import Batch, Game
from quintaquark.games.game import Move
from quintaquark.games.rules import Int64s


class EpsilonObject:
    """For a user's player without `act_batch`."""

    def __init__(self, player: Player, random: BatchPlayer, epsilon: float, seed: int | None):
        self.name, self.player, self.epsilon = random.name, player, epsilon
        self._random, self._rng = random, np.random.default_rng(seed)

    def reset(self, seed: int | None = None) -> None:
        self.player.reset(seed)
        self._random.reset(seed)
        self._rng = np.random.default_rng(seed)

    def act(self, game: Game) -> Move:
        return (self._random if self._rng.random() < self.epsilon else self.player).act(game)


class EpsilonPlayer(BatchPlayer):
    """Its policy and its values are those of the player inside, as if it never moved at random."""

    def __init__(self, player: Any, random: BatchPlayer, epsilon: float, seed: int | None):
        self.player, self.epsilon, self._random = player, epsilon, random
        inner = player if isinstance(player, BatchPlayer) else ObjectPlayer(player, random.game)
        self._inner, self.remembers = inner, inner.remembers
        for passed_on in ("weights_hash", "file_hash", "games_at_once", "assess"):
            if hasattr(player, passed_on):
                setattr(self, passed_on, getattr(player, passed_on))
        super().__init__(random.name, random.game, seed)

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        if self.remembers:
            self._inner.reset(seed)

    def check(self, game: Game) -> None:
        super().check(game)
        self._inner.check(game)

    def decide(
        self,
        games: Batch,
        seeds: Int64s,
        full: bool = False,
        memories: Sequence[Memory] | None = None,
    ) -> Decision:
        seeds = self._checked(games, seeds)
        choices = counter_hashes(seeds, CHOICE_DRAW)
        at_random = uniforms(seeds, BLUNDER_DRAW) < self.epsilon
        # A player that remembers must see every position, as it would in its environment.
        if full or self.remembers:
            rows = np.arange(len(games))
            decision = own = self._inner.decide(games, choices, full, memories)
        else:
            rows, decision = np.flatnonzero(~at_random), Decision.blank(len(games))
            own = self._inner.decide(games.select(rows), choices[rows]) if len(rows) else decision
        if own is not decision:
            decision.codes[rows], decision.values[rows] = own.codes, own.values
        decision.faults = {
            int(rows[row]): fault for row, fault in own.faults.items() if not at_random[rows[row]]
        }
        decision.codes[at_random] = self._random.decide(games, choices).codes[at_random]
        return decision
