"""Gumbel AlphaZero for Quinta: fitting a network to the results of its own search."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional

from quintaquark.baselines.agents.modules import TrainedAgent
from quintaquark.baselines.agents.search import evaluator
from quintaquark.baselines.checkpoints import FORMAT, Checkpoint, ModelConfig, Tensors
from quintaquark.baselines.layers_torch import Network
from quintaquark.baselines.networks import OwnNetwork, as_tensors, load_network, with_weights
from quintaquark.baselines.quinta.mcts import SearchConfig, Searcher
from quintaquark.baselines.quinta.networks import bake
from quintaquark.baselines.specs import as_player
from quintaquark.common.errors import UsageError
from quintaquark.common.validation import validated
from quintaquark.envs.symmetry import SYMMETRIES, transform_action, transform_observation
from quintaquark.games import Batch, Quinta
from quintaquark.train.selfplay.learner import Maker, Part, SelfPlayLearner
from quintaquark.train.selfplay.zero_games import Ongoing, SelfPlay, observed, packed, planes_of
from quintaquark.train.settings import Zero, ZeroConfig

#: The examples in a part.
PART = 512
#: From `first_part`, a part grows as this share of the examples so far. A round's targets improve
#: on its policy by a bounded step, so an early run advances by its rounds more than by their size.
_PART_GROWTH = 1 / 400
#: A part has at least so many examples for each of its games, for the later to correct the earlier.
_LEAST_PLIES = 8
#: The default of `games`: where the network runs in kernels, in torch on a CPU, and on a GPU.
_KERNEL_GAMES, _CPU_GAMES, _GPU_GAMES = 8, 64, 512
#: The evaluations of so many searches are cached for each game.
_SEARCHES_CACHED = 4


def part_maker(
    model_config: ModelConfig,
    weights: Tensors,
    settings: Zero,
    opponent: Checkpoint | None,
    examples: int,
    device: str,
) -> Callable[[int, Ongoing | None], Part]:
    def searchers(
        config: ModelConfig, tensors: Tensors, load: Callable[[], Network]
    ) -> Callable[[], Searcher]:
        if config.searches_in_kernels:
            network: Any = bake(config, tensors)
        else:
            network = evaluator(TrainedAgent(config.network, config, load().to(device)).view)
        search = SearchConfig(
            value_weighting=settings.value_weighting, squashes=config.values != "outcome"
        )
        nodes, games = max(settings.nodes, settings.cheap_nodes), settings.games or 1
        return lambda: Searcher(
            network, settings.size, nodes, search, games, _SEARCHES_CACHED * games
        )

    own = searchers(model_config, weights, lambda: with_weights(model_config, as_tensors(weights)))
    frozen = opponent and searchers(
        opponent.model_config, opponent.tensors, lambda: load_network(opponent)
    )

    def make(seed: int, ongoing: Ongoing | None) -> Part:
        return SelfPlay(own(), frozen and frozen(), settings, seed, ongoing).play(examples)

    return make


class ZeroLearner(SelfPlayLearner):
    steps_per_test_game = 12

    def __init__(self, config: ZeroConfig) -> None:
        settings, shape = config.zero, config.network.as_stored() | config.observed
        # A user's class may end in a tanh of its own, and under PPO its values are results too.
        values = "outcome" if "options" in shape else "before_tanh"
        shape |= {"game": "quinta", "size": settings.size, "encoding": "point", "values": values}
        if settings.precision == "int16" and shape["network"] == "graph" and not shape["width"] % 2:
            shape["precision"] = "int16"
        planes, masks = Batch(Quinta(settings.size), 1).observe()
        model_config = validated(ModelConfig, shape, "network", FORMAT)
        super().__init__(config, settings, model_config, packed(planes, masks, np.zeros(1)))
        if isinstance(self.network, OwnNetwork) and self.network.value_shape is None:
            raise UsageError(
                f"the network {model_config.network} gives no values, which a search needs: "
                "return (logits, values) from its forward"
            )
        if settings.opponent:  # refuses one that cannot search this board
            as_player(settings.opponent, Quinta(settings.size), nodes=settings.nodes)
        in_torch = _CPU_GAMES if self.network.device.type == "cpu" else _GPU_GAMES
        games = settings.games or (_KERNEL_GAMES if model_config.searches_in_kernels else in_torch)
        self._settings = settings.model_copy(update={"games": games})

    def _maker(self, spent: float) -> tuple[Maker, tuple[Any, ...]]:
        settings = self._settings
        first = min(settings.first_nodes or settings.nodes, settings.nodes)
        now = settings.model_copy(update={"nodes": round(first + spent * (settings.nodes - first))})
        grown = max(settings.first_part or PART, int(self._replay.added * _PART_GROWTH))
        examples = max(min(grown, PART), _LEAST_PLIES * (settings.games or 1))
        device = "cpu" if self.cluster else str(self.network.device)
        return part_maker, (now, self._opponent, examples, device)

    def _losses(self, examples: Tensors) -> tuple[Tensor, dict[str, Tensor]]:
        size = self.model_config.size
        planes = planes_of(examples, size)
        if not self.model_config.kind:  # our own networks are symmetric as they are
            turns = self._rng.integers(SYMMETRIES, size=len(planes))
            planes = transform_observation(planes, turns)
            examples["points"] = transform_action(examples["points"], turns[:, None], size)
        observation, masks = observed(planes, **self.model_config.form)
        output = self.network(as_tensors(observation, self.network.device))
        targets = as_tensors(examples | {"taken": masks == 0}, self.network.device)
        policy = output.logits[:, 0].masked_fill(targets["taken"], -1e4).log_softmax(1)
        policy_loss = (
            -(policy.gather(1, targets["points"].long()) * targets["chances"]).sum(1).mean()
        )
        if self.model_config.values == "outcome":
            value_loss = functional.mse_loss(output.values, targets["values"]) / 2
        else:
            # The search reads a value as tanh(v), which is a winning probability of sigmoid(2v).
            value_loss = functional.binary_cross_entropy_with_logits(
                2 * output.values, (1 + targets["values"]) / 2
            )
        loss = policy_loss + self._settings.value_weight * value_loss
        return loss, {"policy_loss": policy_loss, "value_loss": value_loss}
