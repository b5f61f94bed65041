"""torch modules as players, live or from a run folder."""

import contextlib
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from quintaquark.baselines import spaces
from quintaquark.baselines.agents.player import Agent, Episode
from quintaquark.baselines.checkpoints import (
    ModelConfig,
    Tensors,
)
from quintaquark.baselines.layers_torch import Network
from quintaquark.baselines.networks import (
    as_floats,
    as_tensors,
    call_module,
    evaluating,
    raw_weights,
    whole_values,
    with_weights,
)
from quintaquark.baselines.policy_player import PolicyPlayer, Ratings, masked
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.encoding import Encoding, Observation
from quintaquark.games.rules import Int8s


class ModuleAgent(Agent):
    def __init__(self, module: nn.Module) -> None:
        self.module, self.name = module, type(module).__name__
        self.encoding = getattr(getattr(module, "action_space", None), "encoding", None)
        if type(module).forward is nn.Module.forward and "forward" not in vars(module):
            raise UsageError(
                f"{self.name} has no forward: add one that returns logits or (logits, values), "
                "or pass the layers that give the logits, as in "
                "nn.Sequential(agent.network, agent.actor)"
            )

    def weights(self) -> Tensors:
        return raw_weights(self.module)

    def rate(
        self,
        observation: Observation,
        masks: Int8s,
        encoding: Encoding,
        episodes: Sequence[Episode],
    ) -> Ratings:
        with evaluating(self.module):
            logits, values = call_module(self.module, observation, len(masks), encoding)
        return ratings(logits, whole_values(values), masks, encoding)


def ratings(logits: Tensor, values: Tensor | None, masks: Int8s, encoding: Encoding) -> Ratings:
    chosen = masked(as_floats(logits), masks, encoding.choices)
    return chosen, None if values is None else as_floats(values)


class NetworkPlayer(PolicyPlayer):
    """A network that `model_config` describes. It plays on any board that its weights fit."""

    def __init__(
        self,
        name: str,
        model_config: ModelConfig,
        network: Network,
        seed: int | None,
        temperature: float,
    ) -> None:
        super().__init__(name, model_config.game, seed, model_config.encoding, temperature)
        self.network, self._config = network, model_config
        self._resized: dict[int, Network] = {}
        if model_config.kind is None:
            self.least_temperature = 0.0

    def check(self, game: Game) -> None:
        super().check(game)
        config, size = self._config, len(game.board)
        if config.kind is not None or size == config.size or size in self._resized:
            return
        network = None
        with contextlib.suppress(UsageError):
            resized = config.model_copy(update={"size": size})
            network = with_weights(resized, self.network.state_dict())
        if network is None:
            raise other_size(self.name, config.size, size)
        self._resized[size] = network

    def _rate(self, games: Batch, episodes: Sequence[Any]) -> Ratings:
        network = self._resized.get(len(games[0].board), self.network)
        observation, masks = spaces.observe(games, bool(self._config.mask))
        with evaluating(network):
            logits, values, _ = network(as_tensors(observation, network.device))
        return ratings(logits, values, masks, games.encoding)


def other_size(name: str, trained: int, size: int) -> UsageError:
    return UsageError(
        f"the player {name} was trained on size {trained}, not {size}, "
        f"and its weights fit no other: play with size={trained}"
    )
