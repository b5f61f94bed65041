"""TD(λ) self-play for Quark: fitting a risk network to its own games."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional

from quintaquark.baselines.checkpoints import FORMAT, Checkpoint, ModelConfig, Tensors
from quintaquark.baselines.quark.networks.risks import (
    CLASSES,
    GONE,
    PIECES,
    SYMMETRIES,
    bake,
    new_accumulator,
)
from quintaquark.baselines.quark.risk_search import RiskPlayer
from quintaquark.common.rng import counter_hashes
from quintaquark.common.validation import validated
from quintaquark.games import Quark
from quintaquark.games.quark.rules import SIZE
from quintaquark.train.config import RiskConfig
from quintaquark.train.selfplay.learner import Maker, Part, SelfPlayLearner, score_against
from quintaquark.train.selfplay.risk_games import RiskExamples, RiskSettings, play_games

#: The games in a part.
PART = 8
#: The curve's opponent. Advanced is beaten too soon to tell runs apart.
_OPPONENT = "search-v0,nodes=500"
_TEST_GAMES, _TEST_OPENING, _TEST_TURNS = 20, 4, 60


def _room_for(count: int) -> RiskExamples:
    return RiskExamples(
        *(np.zeros((count, PIECES), kind) for kind in (np.int16, np.int8, np.float32))
    )


def _packed(examples: RiskExamples, count: int) -> Tensors:
    halved = examples._replace(risks=examples.risks.astype(np.float16))
    return {name: array[:count] for name, array in halved._asdict().items()}


def part_maker(
    model_config: ModelConfig, weights: Tensors, kernel_settings: RiskSettings, max_turns: int
) -> Callable[[int], Part]:
    network, start = (
        bake(weights, **model_config.network_options),
        Quark(max_turns=max_turns).states,
    )

    def make(seed: int) -> Part:
        examples, seeds = _room_for(PART * 2 * max_turns), counter_hashes(seed, np.arange(PART))
        accumulator, states = new_accumulator(network), start.repeat(2)
        count = play_games(network, accumulator, start, states, kernel_settings, seeds, examples)
        return Part(_packed(examples, count), PART, count)

    return make


class RiskLearner(SelfPlayLearner):
    scored_by = f"against {_OPPONENT}, over {_TEST_TURNS} turns"

    def __init__(self, config: RiskConfig) -> None:
        self._settings = config.risk
        model_config = {"game": "quark", "size": SIZE, "encoding": "face", "network": "risks"}
        shape = validated(ModelConfig, {**model_config, "width": config.risk.width}, "risk", FORMAT)
        super().__init__(config, config.risk, shape, _packed(_room_for(1), 1))

    def _maker(self, spent: float) -> tuple[Maker, tuple[Any, ...]]:
        kernel_settings = RiskSettings(
            *(getattr(self._settings, name) for name in RiskSettings._fields)
        )
        noise = kernel_settings.noise * (1 - spent)
        return part_maker, (kernel_settings._replace(noise=noise), self._settings.max_turns)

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
        player = RiskPlayer("learner", Checkpoint(Path(), self.model_config, self.weights(), ""), 0)
        start = Quark(max_turns=_TEST_TURNS, at_limit="adjudicate")
        return score_against(_OPPONENT, player, start, _TEST_GAMES, _TEST_OPENING, seed)
