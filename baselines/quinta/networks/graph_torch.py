"""Quinta's deeper network. Points and stones pass messages along the links of `graph_links`.

In each layer a node hears its neighbours through a gate for each kind of link, and the maximum of
all nodes, which tells it how urgent things are elsewhere.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from quintaquark.baselines.layers import LEAK, rectified
from quintaquark.baselines.layers_torch import Output, pool, rectify
from quintaquark.baselines.quinta.networks.graph import (
    CENTRES,
    ITSELF,
    KIND_BITS,
    KIND_MASK,
    KINDS,
    Graph,
    gather_messages,
    graph_of,
)
from quintaquark.baselines.quinta.networks.patterns_torch import PatternNetwork, checked_planes
from quintaquark.common.jit import entry, inlined
from quintaquark.common.jit.vectors import (
    as_rows,
    filled_like,
    greater,
    if_greater,
    plus,
    plus_scaled,
    row,
    scaled,
    set_row,
)
from quintaquark.games.rules import Int64s

# The two steps of a graph network's layer, and their gradients, as kernels.


@entry
def pass_messages_forward(
    features: Any, gates: Any, heard: Any, links: Int64s, offsets: Int64s
) -> None:
    for node in range(len(features)):
        set_row(heard, node, gather_messages(node, features, gates, 0, links, offsets))


@inlined
def _add_product(matrix: Any, index: int, first: Any, second: Any) -> None:
    set_row(matrix, index, plus_scaled(row(matrix, index), first, second))


@entry
def pass_messages_backward(
    features: Any,
    gates: Any,
    by_heard: Any,
    by_features: Any,
    by_gates: Any,
    links: Int64s,
    offsets: Int64s,
) -> None:
    """`by_x` is the loss's gradient by `x`. The last two start at zero."""
    for node in range(len(features)):
        gradient = row(by_heard, node)
        _add_product(by_features, node, gradient, row(gates, ITSELF))
        _add_product(by_gates, ITSELF, gradient, row(features, node))
        for link in links[offsets[node] : offsets[node + 1]]:
            sender, kind = link >> KIND_BITS, link & KIND_MASK
            _add_product(by_features, sender, gradient, row(gates, kind))
            _add_product(by_gates, kind, gradient, row(features, sender))


@entry
def pool_forward(
    raw: Any, context: Any, features: Any, highest: Any, mean: Any, offsets: Int64s
) -> None:
    """Add each position's context to its nodes, rectify them, and pool them."""
    for position in range(len(context)):
        shared, first, stop = row(context, position), offsets[position], offsets[position + 1]
        top, summed = filled_like(shared, -np.inf if stop > first else 0), filled_like(shared, 0)
        for node in range(first, stop):
            settled = rectified(plus(row(raw, node), shared))
            set_row(features, node, settled)
            top, summed = greater(top, settled), plus(summed, settled)
        set_row(highest, position, top)
        set_row(mean, position, scaled(summed, filled_like(summed, 1 / max(stop - first, 1))))


@entry
def pool_backward(
    features: Any,
    highest: Any,
    by_features: Any,
    by_highest: Any,
    by_mean: Any,
    by_raw: Any,
    by_context: Any,
    offsets: Int64s,
) -> None:
    for position in range(len(highest)):
        top, first, stop = row(highest, position), offsets[position], offsets[position + 1]
        zero, leak = filled_like(top, 0), filled_like(top, LEAK)
        each = scaled(row(by_mean, position), filled_like(top, 1 / max(stop - first, 1)))
        unclaimed, summed = row(by_highest, position), zero
        for node in range(first, stop):
            settled = row(features, node)
            # Of equal maxima, the first takes the gradient.
            gradient = plus(row(by_features, node), if_greater(top, settled, zero, unclaimed))
            unclaimed = if_greater(top, settled, unclaimed, zero)
            gradient = plus(gradient, each)
            gradient = if_greater(settled, zero, gradient, scaled(gradient, leak))
            set_row(by_raw, node, gradient)
            summed = plus(summed, gradient)
        set_row(by_context, position, summed)


# The steps of a graph network's layer for torch: by kernels on a CPU, and plainly elsewhere.
#
# The plain forms make a row for every link, and take several times as long.


#: The nodes' features, and each position's maximum and mean of them.
Pooled = tuple[Tensor, Tensor, Tensor]


def _run(step: Callable[..., None], matrices: Iterable[Tensor], *indices: Any) -> None:
    step(*(as_rows(matrix.detach().contiguous().numpy()) for matrix in matrices), *indices)


class _MessagePassing(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, gates: Tensor, graph: Graph) -> Tensor:
        ctx.save_for_backward(features, gates)
        ctx.links, heard = (graph.links, graph.link_offsets), features.new_empty(features.shape)
        _run(pass_messages_forward, (features, gates, heard), *ctx.links)
        return heard

    @staticmethod
    def backward(ctx: Any, by_heard: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [saved.new_zeros(saved.shape) for saved in ctx.saved_tensors]
        _run(pass_messages_backward, (*ctx.saved_tensors, by_heard, *gradients), *ctx.links)
        return *gradients, None


class _Pooling(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, raw: Tensor, context: Tensor, graph: Graph) -> Pooled:
        features, highest, mean = (like.new_empty(like.shape) for like in (raw, context, context))
        _run(pool_forward, (raw, context, features, highest, mean), graph.offsets)
        ctx.save_for_backward(features, highest)
        ctx.offsets = graph.offsets
        return features, highest, mean

    @staticmethod
    def backward(ctx: Any, *by_outputs: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [saved.new_empty(saved.shape) for saved in ctx.saved_tensors]
        _run(pool_backward, (*ctx.saved_tensors, *by_outputs, *gradients), ctx.offsets)
        return *gradients, None


def _owners(offsets: Any, device: torch.device) -> Tensor:
    """For each item, the number of the run that it lies in."""
    return torch.as_tensor(np.repeat(np.arange(len(offsets) - 1), np.diff(offsets)), device=device)


def plain_pass_messages(features: Tensor, gates: Tensor, graph: Graph) -> Tensor:
    links = torch.as_tensor(graph.links, device=features.device)
    sent = features[links >> KIND_BITS] * gates[links % (1 << KIND_BITS)]
    return (features * gates[ITSELF]).index_add(0, _owners(graph.link_offsets, sent.device), sent)


def plain_activate_and_pool(raw: Tensor, context: Tensor, graph: Graph) -> Pooled:
    features = rectify(raw + context[_owners(graph.offsets, raw.device)])
    offsets = torch.as_tensor(graph.offsets[:-1], device=raw.device)
    return features, pool(features, offsets, "max"), pool(features, offsets, "mean")


def pass_messages(features: Tensor, gates: Tensor, graph: Graph) -> Tensor:
    step: Any = _MessagePassing.apply if features.is_cpu else plain_pass_messages
    return step(features, gates, graph)  # type: ignore[no-any-return]


def activate_and_pool(raw: Tensor, context: Tensor, graph: Graph) -> Pooled:
    step: Any = _Pooling.apply if raw.is_cpu else plain_activate_and_pool
    return step(raw, context, graph)  # type: ignore[no-any-return]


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
        graph = graph_of(checked_planes(observation))
        alone = self.summed_patterns(graph.bags)
        features, highest, mean = activate_and_pool(
            alone, alone.new_zeros(len(observation), self.width), graph
        )
        for gates, mix, context in zip(self.gates, self.mix, self.context, strict=True):
            raw = features.addmm(
                pass_messages(features, gates, graph), mix.get_parameter("weight").T
            )
            features, highest, mean = activate_and_pool(raw, context(highest), graph)
        return self.output(observation, features, graph.places, torch.cat([highest, mean], 1))
