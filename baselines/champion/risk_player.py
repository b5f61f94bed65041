"""A risk network as a player."""

import numpy as np

from quintaquark.baselines.champion.ledger import bake, new_ledger
from quintaquark.baselines.champion.turns import choose
from quintaquark.baselines.networks.checkpoint import Card, Tensors
from quintaquark.baselines.one_by_one import OneByOnePlayer
from quintaquark.baselines.piecewise import prospects
from quintaquark.games.rules import State


class RiskPlayer(OneByOnePlayer):
    games_at_once = 64

    def __init__(self, name: str, card: Card, tensors: Tensors, seed: int | None) -> None:
        super().__init__(name, "quark", seed)
        self._network = bake(tensors, card.width)

    def _choose(self, state: State, seed: int) -> tuple[int, float]:
        move, lead = choose(self._network, new_ledger(self._network), np.repeat(state, 2), seed)
        return move, prospects(lead)
