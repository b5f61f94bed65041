"""The steps of a graph network's layer for torch: by kernels on a CPU, and plainly elsewhere.

The plain forms make a row for every link, and take several times as long.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from quintaquark.baselines.networks import graph_steps
from quintaquark.baselines.networks.base import pool, rectify
from quintaquark.baselines.networks.graph_inputs import Graph
from quintaquark.baselines.networks.graph_links import ITSELF, KIND_BITS
from quintaquark.games.jit.vectors import as_rows

#: The nodes' features, and each position's maximum and mean of them.
Settled = tuple[Tensor, Tensor, Tensor]


def _run(step: Callable[..., None], matrices: Iterable[Tensor], *indices: Any) -> None:
    step(*(as_rows(matrix.detach().contiguous().numpy()) for matrix in matrices), *indices)


class _Relay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, gates: Tensor, graph: Graph) -> Tensor:
        ctx.save_for_backward(features, gates)
        ctx.links, heard = (graph.links, graph.link_offsets), features.new_empty(features.shape)
        _run(graph_steps.relay, (features, gates, heard), *ctx.links)
        return heard

    @staticmethod
    def backward(ctx: Any, by_heard: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [saved.new_zeros(saved.shape) for saved in ctx.saved_tensors]
        _run(graph_steps.relay_back, (*ctx.saved_tensors, by_heard, *gradients), *ctx.links)
        return *gradients, None


class _Settle(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, raw: Tensor, context: Tensor, graph: Graph) -> Settled:
        features, highest, mean = (like.new_empty(like.shape) for like in (raw, context, context))
        _run(graph_steps.settle, (raw, context, features, highest, mean), graph.offsets)
        ctx.save_for_backward(features, highest)
        ctx.offsets = graph.offsets
        return features, highest, mean

    @staticmethod
    def backward(ctx: Any, *by_outputs: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [saved.new_empty(saved.shape) for saved in ctx.saved_tensors]
        _run(graph_steps.settle_back, (*ctx.saved_tensors, *by_outputs, *gradients), ctx.offsets)
        return *gradients, None


def _owners(offsets: Any, device: torch.device) -> Tensor:
    """For each item, the number of the run that it lies in."""
    return torch.as_tensor(np.repeat(np.arange(len(offsets) - 1), np.diff(offsets)), device=device)


def plain_relay(features: Tensor, gates: Tensor, graph: Graph) -> Tensor:
    links = torch.as_tensor(graph.links, device=features.device)
    sent = features[links >> KIND_BITS] * gates[links % (1 << KIND_BITS)]
    return (features * gates[ITSELF]).index_add(0, _owners(graph.link_offsets, sent.device), sent)


def plain_settle(raw: Tensor, context: Tensor, graph: Graph) -> Settled:
    features = rectify(raw + context[_owners(graph.offsets, raw.device)])
    offsets = torch.as_tensor(graph.offsets[:-1], device=raw.device)
    return features, pool(features, offsets, "max"), pool(features, offsets, "mean")


def relay(features: Tensor, gates: Tensor, graph: Graph) -> Tensor:
    step: Any = _Relay.apply if features.is_cpu else plain_relay
    return step(features, gates, graph)  # type: ignore[no-any-return]


def settle(raw: Tensor, context: Tensor, graph: Graph) -> Settled:
    step: Any = _Settle.apply if raw.is_cpu else plain_settle
    return step(raw, context, graph)  # type: ignore[no-any-return]
