"""A torch network as a player."""

from typing import Any

import torch

from quintaquark.baselines.networks.base import Network
from quintaquark.baselines.networks.checkpoint import Card, Checkpoint, Tensors
from quintaquark.baselines.networks.graph import GraphNetwork
from quintaquark.baselines.networks.grid import GridNetwork
from quintaquark.baselines.networks.lines import LineNetwork
from quintaquark.baselines.networks.pieces import PieceNetwork
from quintaquark.baselines.networks.policy_player import PolicyPlayer
from quintaquark.baselines.networks.risks import RiskNetwork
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


def build_network(card: Card) -> Network:
    return _NETWORKS[card.network](**card.network_options)


def load_network(checkpoint: Checkpoint) -> Network:
    with torch.random.fork_rng(devices=[]):  # loading an opponent must not disturb a seeded run
        network = build_network(checkpoint.card)
    try:
        network.load_state_dict(as_tensors(checkpoint.tensors))
    except RuntimeError:
        raise checkpoint.misfit() from None
    return network


class NetworkPlayer(PolicyPlayer):
    def __init__(
        self, name: str, card: Card, network: Network, seed: int | None, temperature: float
    ) -> None:
        super().__init__(name, card.game, seed, card.encoding, temperature)
        self.network, self.size = network, card.size

    def _evaluate(self, observation: Observation) -> tuple[Any, Any]:
        with torch.no_grad():
            output = self.network(as_tensors(observation, self.network.device))
        return output.logits.numpy(force=True), output.values.numpy(force=True)
