"""TD(λ) self-play for Quark: fitting a risk network to its own games."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional

from quintaquark.baselines.checkpoints import FORMAT, Checkpoint, ModelConfig, Tensors
from quintaquark.baselines.quark.lookahead import memory_for
from quintaquark.baselines.quark.networks.risks import (
    CLASSES,
    GONE,
    PIECES,
    SYMMETRIES,
    bake,
)
from quintaquark.baselines.quark.risk_player import RiskPlayer
from quintaquark.common.rng import counter_hashes
from quintaquark.common.validation import validated
from quintaquark.games import Quark, UsageError
from quintaquark.games.quark.rules import SIZE
from quintaquark.train.selfplay.learner import Maker, Part, SelfPlayLearner
from quintaquark.train.selfplay.risk_games import (
    NO_OPPONENT,
    RiskExamples,
    RiskSettings,
    Seat,
    play_games,
)
from quintaquark.train.settings import RiskConfig

#: The games in a part.
PART = 8


def _room_for(count: int) -> RiskExamples:
    return RiskExamples(
        *(np.zeros((count, PIECES), kind) for kind in (np.int16, np.int8, np.float32))
    )


def _packed(examples: RiskExamples, count: int) -> Tensors:
    halved = examples._replace(risks=examples.risks.astype(np.float16))
    return {name: array[:count] for name, array in halved._asdict().items()}


def part_maker(
    model_config: ModelConfig,
    weights: Tensors,
    kernel_settings: RiskSettings,
    max_turns: int,
    opponent: Checkpoint | None = None,
) -> Callable[[int, None], Part]:
    network = frozen = bake(weights, **model_config.network_options)
    start, opponent_plies = Quark(max_turns=max_turns).states, NO_OPPONENT
    if opponent:
        frozen = bake(opponent.tensors, **opponent.model_config.network_options)
        opponent_plies = opponent.model_config.plies or 0

    def make(seed: int, ongoing: None = None) -> Part:
        examples, seeds = _room_for(PART * 2 * max_turns), counter_hashes(seed, np.arange(PART))
        _, accumulators, states = memory_for(network, start)
        seats = Seat(network, accumulators), Seat(*memory_for(frozen, start)[:2])
        count = play_games(*seats, opponent_plies, start, states, kernel_settings, seeds, examples)
        return Part(_packed(examples, count), PART, count)

    return make


class RiskLearner(SelfPlayLearner):
    def __init__(self, config: RiskConfig) -> None:
        self._settings = config.risk
        # A turn that looks ahead takes several times as long as one of self-play.
        self.steps_per_test_game = 1500 if config.risk.plies else 150
        model_config = {"game": "quark", "size": SIZE, "encoding": "face", "network": "risks"}
        model_config |= config.risk.model_dump(include={"width", "plies"})
        shape = validated(ModelConfig, model_config, "risk", FORMAT)
        super().__init__(config, config.risk, shape, _packed(_room_for(1), 1))
        if self._opponent and (found := self._opponent.model_config.network) != "risks":
            raise UsageError(f"risk.opponent is a {found} network, and must be a risks network")

    def _maker(self, spent: float) -> tuple[Maker, tuple[Any, ...]]:
        given = self._settings
        plies = (given.plies or 0) if given.self_play_plies is None else given.self_play_plies
        kernel_settings = RiskSettings(**given.model_dump(include={*RiskSettings._fields}))
        kernel_settings = kernel_settings._replace(
            noise=given.noise * (1 - spent),
            plies=plies,
            opening_plies=min(given.opening_plies, 2 * given.max_turns - 1),  # or no game is left
        )
        return part_maker, (kernel_settings, given.max_turns, self._opponent)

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

    def player(self) -> RiskPlayer:
        return RiskPlayer("learner", Checkpoint(Path(), self.model_config, self.weights(), ""), 0)
