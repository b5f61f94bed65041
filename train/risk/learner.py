"""Fitting a risk network to its own games."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional

from quintaquark.baselines.champion.ledger import bake, new_ledger
from quintaquark.baselines.champion.risk_player import RiskPlayer
from quintaquark.baselines.networks.checkpoint import FORMAT, Card, Tensors
from quintaquark.baselines.networks.surroundings import CLASSES, GONE, PIECES, SYMMETRIES
from quintaquark.games import Quark
from quintaquark.games.chance import draws
from quintaquark.games.quark.rules import SIZE
from quintaquark.games.validation import validated
from quintaquark.train.config import RiskConfig
from quintaquark.train.risk.selfplay import Examples, Style, play_games
from quintaquark.train.self_play import Maker, Part, SelfPlayLearner
from quintaquark.train.sparring import score_against

#: The games in a part.
PART = 8
#: The curve's opponent. Advanced is beaten too soon to tell runs apart.
_RIVAL = "search-v0,nodes=500"
_TEST_GAMES, _TEST_OPENING, _TEST_TURNS = 20, 4, 60


def _room_for(count: int) -> Examples:
    return Examples(*(np.zeros((count, PIECES), kind) for kind in (np.int16, np.int8, np.float32)))


def _packed(examples: Examples, count: int) -> Tensors:
    halved = examples._replace(risks=examples.risks.astype(np.float16))
    return {name: array[:count] for name, array in halved._asdict().items()}


def part_maker(card: Card, weights: Tensors, style: Style, max_turns: int) -> Callable[[int], Part]:
    network, start = bake(weights, card.width), Quark(max_turns=max_turns)._states

    def make(seed: int) -> Part:
        examples, seeds = _room_for(PART * 2 * max_turns), draws(seed, np.arange(PART))
        ledger, states = new_ledger(network), np.repeat(start, 2)
        count = play_games(network, ledger, start, states, style, seeds, examples)
        return Part(_packed(examples, count), PART, count)

    return make


class RiskLearner(SelfPlayLearner):
    scored_by = f"against {_RIVAL}, over {_TEST_TURNS} turns"

    def __init__(self, config: RiskConfig) -> None:
        self._settings = config.risk
        card = {"game": "quark", "size": SIZE, "encoding": "face", "network": "risks"}
        shape = validated(Card, {**card, "width": config.risk.width}, "risk", FORMAT)
        super().__init__(config, config.risk, shape, _packed(_room_for(1), 1))

    def _maker(self, spent: float) -> tuple[Maker, tuple[Any, ...]]:
        style = Style(*(getattr(self._settings, name) for name in Style._fields))
        noise = style.noise * (1 - spent)
        return part_maker, (style._replace(noise=noise), self._settings.max_turns)

    def _losses(self, examples: Tensors) -> tuple[Tensor, dict[str, Tensor]]:
        squares, kinds = examples["squares"], examples["kinds"]
        turned = SYMMETRIES[np.arange(len(squares))[:, None] % len(SYMMETRIES), squares]
        living = squares != GONE
        targets = self.network.tensor(examples["risks"][living].astype(np.float32))
        # An error costs as much as the piece is worth.
        strengths = self.network.tensor(np.exp2(kinds[living] % CLASSES, dtype=np.float32))
        loss = functional.binary_cross_entropy_with_logits(
            self.network(turned, kinds), targets, strengths
        )
        return loss, {"value_loss": loss}

    def _score(self, seed: list[int]) -> float:
        player = RiskPlayer("learner", self.card, self.weights(), 0)
        start = Quark(max_turns=_TEST_TURNS, at_limit="adjudicate")
        return score_against(_RIVAL, player, start, _TEST_GAMES, _TEST_OPENING, seed)
