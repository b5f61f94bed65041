"""A torch network as a player."""

from typing import Any

import torch

from quintaquark.baselines.checkpoints import Checkpoint, ModelConfig, Tensors
from quintaquark.baselines.layers_torch import Network
from quintaquark.baselines.policy_player import PolicyPlayer
from quintaquark.baselines.quark.networks.grid_torch import GridNetwork
from quintaquark.baselines.quark.networks.pieces_torch import PieceNetwork
from quintaquark.baselines.quark.networks.risks_torch import RiskNetwork
from quintaquark.baselines.quinta.networks.graph_torch import GraphNetwork
from quintaquark.baselines.quinta.networks.lines_torch import LineNetwork
from quintaquark.games.encoding import Observation

_NETWORKS: dict[str, type[Network]] = {
    "lines": LineNetwork,
    "graph": GraphNetwork,
    "pieces": PieceNetwork,
    "risks": RiskNetwork,
    "grid": GridNetwork,
}


def as_tensors(arrays: Observation, device: torch.device | str = "cpu") -> Any:
    if isinstance(arrays, dict):
        return {name: as_tensors(array, device) for name, array in arrays.items()}
    return torch.as_tensor(arrays, device=device)


def as_arrays(tensors: dict[str, torch.Tensor]) -> Tensors:
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


def build_network(model_config: ModelConfig) -> Network:
    return _NETWORKS[model_config.network](**model_config.network_options)


def load_network(checkpoint: Checkpoint) -> Network:
    with torch.random.fork_rng(devices=[]):  # loading an opponent must not disturb a seeded run
        network = build_network(checkpoint.model_config)
    try:
        network.load_state_dict(as_tensors(checkpoint.tensors))
    except RuntimeError:
        raise checkpoint.misfit() from None
    return network


class NetworkPlayer(PolicyPlayer):
    def __init__(
        self,
        name: str,
        model_config: ModelConfig,
        network: Network,
        seed: int | None,
        temperature: float,
    ) -> None:
        super().__init__(name, model_config.game, seed, model_config.encoding, temperature)
        self.network, self.size = network, model_config.size

    def _evaluate(self, observation: Observation) -> tuple[Any, Any]:
        with torch.no_grad():
            output = self.network(as_tensors(observation, self.network.device))
        return output.logits.numpy(force=True), output.values.numpy(force=True)
