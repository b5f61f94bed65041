"""Gumbel AlphaZero for Quinta: fitting a network to the results of its own search."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.nn import functional

from quintaquark.baselines.checkpoints import FORMAT, Checkpoint, ModelConfig, Tensors
from quintaquark.baselines.layers import Weights
from quintaquark.baselines.networks import as_tensors
from quintaquark.baselines.quinta.mcts import SearchConfig, new_tree
from quintaquark.baselines.quinta.networks import bake
from quintaquark.common.jit.structs import Structs
from quintaquark.common.validation import validated
from quintaquark.games import Quinta
from quintaquark.games.quinta.encoding import FOE_STONES, OWN_STONES
from quintaquark.train.selfplay.gumbel import ZeroSettings
from quintaquark.train.selfplay.learner import Maker, Part, SelfPlayLearner
from quintaquark.train.selfplay.zero_games import Searcher, Targets, packed, planes_of, play_games
from quintaquark.train.settings import ZeroConfig

#: The examples in a part.
PART = 512
#: From `first_part`, a part grows as this share of the examples so far. A round's targets improve
#: on its policy by a bounded step, so an early run advances by its rounds more than by their size.
_PART_GROWTH = 1 / 400


def part_maker(
    model_config: ModelConfig,
    weights: Tensors,
    search: ZeroSettings,
    opponent: Checkpoint | None = None,
    examples: int = PART,
) -> Callable[[int], Part]:
    network = bake(model_config, weights)
    frozen = opponent and bake(opponent.model_config, opponent.tensors)
    nodes = max(search.nodes, search.cheap_nodes)

    def searcher(network: Structs[Weights]) -> Searcher:
        config = SearchConfig(value_weighting=search.value_weighting)
        return Searcher(new_tree(model_config.size, nodes, network, 8, config), network)

    def make(seed: int) -> Part:
        game = Quinta(model_config.size)
        sides = searcher(network), None if frozen is None else searcher(frozen)
        targets = Targets.room_for(examples, game)
        games, plies = play_games(*sides, game.states, search, seed, targets)
        return Part(packed(targets), games, plies)

    return make


class ZeroLearner(SelfPlayLearner):
    steps_per_test_game = 12

    def __init__(self, config: ZeroConfig) -> None:
        self._settings, self._start = config.zero, Quinta(config.zero.size)
        shape = config.zero.model_dump(include={"size", "network", "width"})
        if config.zero.network == "graph":
            shape["depth"] = config.zero.depth
            if config.zero.precision == "int16" and config.zero.width % 2 == 0:
                shape["precision"] = "int16"
        model_config = validated(
            ModelConfig,
            {"game": "quinta", "encoding": "point", "values": "before_tanh", **shape},
            "zero",
            FORMAT,
        )
        super().__init__(
            config, config.zero, model_config, packed(Targets.room_for(1, self._start))
        )

    def _maker(self, spent: float) -> tuple[Maker, tuple[Any, ...]]:
        settings = self._settings
        first = min(settings.first_nodes or settings.nodes, settings.nodes)
        search = ZeroSettings(*(getattr(settings, name) for name in ZeroSettings._fields))
        nodes = round(first + spent * (search.nodes - first))
        examples = max(settings.first_part or PART, int(self._replay.added * _PART_GROWTH))
        return part_maker, (search._replace(nodes=nodes), self._opponent, min(examples, PART))

    def _losses(self, examples: Tensors) -> tuple[Tensor, dict[str, Tensor]]:
        planes = self.network.tensor(planes_of(examples, self.model_config.size))
        targets, output = as_tensors(examples, self.network.device), self.network(planes)
        taken = (planes[:, OWN_STONES] + planes[:, FOE_STONES]).flatten(1).bool()
        policy = output.logits[:, 0].masked_fill(taken, -1e4).log_softmax(1)
        policy_loss = (
            -(policy.gather(1, targets["points"].long()) * targets["chances"]).sum(1).mean()
        )
        # The search reads a value as tanh(v), which is a winning probability of sigmoid(2v).
        value_loss = functional.binary_cross_entropy_with_logits(
            2 * output.values, (1 + targets["values"]) / 2
        )
        loss = policy_loss + self._settings.value_weight * value_loss
        return loss, {"policy_loss": policy_loss, "value_loss": value_loss}
