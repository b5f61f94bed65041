"""Quinta's deeper network. Points and stones pass messages along the links of `graph_links`.

In each layer a node hears its neighbours through a gate for each kind of link, and the maximum of
all nodes, which tells it how urgent things are elsewhere.
"""

import torch
from torch import Tensor, nn

from quintaquark.baselines.networks.base import Output, as_int8
from quintaquark.baselines.networks.graph_inputs import graph_of
from quintaquark.baselines.networks.graph_links import CENTRES, ITSELF, KINDS
from quintaquark.baselines.networks.graph_ops import relay, settle
from quintaquark.baselines.networks.patterns import PatternNetwork


class GraphNetwork(PatternNetwork):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__(width, len(CENTRES))
        gates = torch.randn(depth, KINDS, width) / 10
        gates[:, ITSELF] = 1
        self.gates = nn.Parameter(gates)
        self.mix = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(depth))
        self.context = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.add_heads()

    def forward(self, observation: Tensor) -> Output:
        graph = graph_of(as_int8(observation))
        alone = self.summed_patterns(graph.bags)
        features, highest, mean = settle(
            alone, alone.new_zeros(len(observation), self.width), graph
        )
        for gates, mix, context in zip(self.gates, self.mix, self.context, strict=True):
            raw = features.addmm(relay(features, gates, graph), mix.get_parameter("weight").T)
            features, highest, mean = settle(raw, context(highest), graph)
        return self.output(observation, features, graph.places, torch.cat([highest, mean], 1))
