"""A torch module as an agent, whether it is live or comes from a run folder."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from torch import nn

from quintaquark.baselines.agents.player import Agent, AgentPlayer, Evaluation, Options, Query, View
from quintaquark.baselines.agents.wrappers import Statistics
from quintaquark.baselines.checkpoints import ModelConfig
from quintaquark.baselines.layers_torch import Network
from quintaquark.baselines.networks import (
    OwnNetwork,
    as_floats,
    call_module,
    evaluating,
    hash_module,
    network_encoding,
    stated_encoding,
    whole_values,
    with_weights,
)
from quintaquark.baselines.spaces import TIE_BREAKING, masked
from quintaquark.games import Game, UsageError


class ModuleAgent(Agent):
    def __init__(self, module: nn.Module) -> None:
        # A compiled module would be compiled again for each size of batch in a match.
        self.module = module = getattr(module, "_orig_mod", module)
        self.name = getattr(module, "original_name", type(module).__name__)  # TorchScript's
        self.encoding = stated_encoding(module)
        self.default_encoding = network_encoding(module)
        if getattr(getattr(module, "forward", None), "__func__", module) is nn.Module.forward:
            raise UsageError(
                f"{self.name} has no forward: add one that returns logits or (logits, values), "
                "or pass the layers that give the logits, as in "
                "nn.Sequential(agent.network, agent.actor)"
            )

    def weights_hash(self, statistics: Statistics | None) -> str | None:
        return hash_module(self.module, statistics.tensors() if statistics else {})

    def evaluate(self, query: Query) -> Evaluation:
        observation, masks, encoding, *_ = query
        with evaluating(self.module):
            logits, values = call_module(self.module, observation, len(masks), encoding)
        legal = masked(as_floats(logits), masks, encoding.choices)
        return legal, None if values is None else as_floats(whole_values(values))


class TrainedAgent(ModuleAgent):
    """A module whose `model.json` states all that is otherwise found by trying."""

    #: That of the stored weights, which never change.
    stored_hash: str | None = None

    def __init__(self, name: str, config: ModelConfig, network: Network) -> None:
        super().__init__(network.module if isinstance(network, OwnNetwork) else network)
        self.name, self.config, self.trained_on = name, config, config.start()
        self.value_scale = "outcome" if config.values else "return"
        self.least_temperature = TIE_BREAKING if config.kind else 0.0

    def weights_hash(self, statistics: Statistics | None) -> str | None:
        return self.stored_hash or super().weights_hash(statistics)

    def evaluate(self, query: Query) -> Evaluation:
        logits, values = super().evaluate(query)
        if values is None or self.config.values is None:
            return logits, values
        # A head that was fitted to outcomes has no bounds, and what it overshoots by is error.
        return logits, values.clip(-1, 1) if self.config.values == "outcome" else np.tanh(values)

    @property
    def view(self) -> View:
        config = self.config
        return View(self, config.encoding, max_turns=config.max_turns, **config.form)

    def views(self, game: Game, options: Options) -> Iterator[View]:
        yield self.view

    def resized(self, view: View, game: Game) -> View:
        if self.config.kind:
            return view
        config = self.config.model_copy(update={"size": len(game.board)})
        network = with_weights(config, self.module.state_dict())
        return replace(view, agent=TrainedAgent(self.name, config, network))


class NetworkPlayer(AgentPlayer):
    """The player of a network that `config` describes. Its weights may change between moves."""

    agent: TrainedAgent

    def __init__(
        self, name: str, config: ModelConfig, network: Network, seed: int | None, temperature: float
    ) -> None:
        agent, options = TrainedAgent(name, config, network), Options(config.game, ())
        super().__init__(agent, config.game, seed, options, temperature)
        self.network = network
