"""Quinta's networks in torch, for training. `lines.py` and `graph.py` describe them.

Both play any board size. Points far from every stone share one logit, which saves most of the work.
"""

import threading
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from quintaquark.baselines.checkpoints import MAX_DEPTH, MAX_KERNEL_WIDTH
from quintaquark.baselines.layers import (
    Int32s,
    aligned_empty,
    aligned_record,
    compact,
    linear,
    mark_rows,
    transposed,
)
from quintaquark.baselines.layers_torch import (
    Network,
    Output,
    checked_int8,
    mlp,
    pool,
    rectify,
    sum_bags,
    unreadable,
)
from quintaquark.baselines.quinta.networks import graph_training
from quintaquark.baselines.quinta.networks.graph import (
    CENTRES,
    GRAPH_ROWS,
    ITSELF,
    KIND_BITS,
    KIND_MASK,
    KINDS,
    graph_of,
)
from quintaquark.baselines.quinta.networks.graph_training import Layers, Memory, Outputs
from quintaquark.baselines.quinta.networks.lines import line_inputs
from quintaquark.baselines.quinta.networks.patterns import (
    BAG,
    FIRST_SCORE,
    LINK_KINDS,
    MESSAGE,
    MESSAGE_SCALE,
    SCORES,
    TABLE_ROWS,
    embed_patterns,
    pattern_inputs,
)
from quintaquark.common.errors import UsageError, whole_number
from quintaquark.common.jit.vectors import as_rows
from quintaquark.common.threads import spread
from quintaquark.games.quinta.encoding import encoding
from quintaquark.games.quinta.lines import CELLS, MAX_SIZE, MIN_SIZE
from quintaquark.games.rules import Int8s, Int64s

#: Fewer positions than this are not worth a thread.
_LEAST_SHARD = 16
_BAKING = threading.Lock()
_EVERY_ROW = np.arange(GRAPH_ROWS, dtype=np.int32)


def checked_planes(observation: Any) -> Int8s:
    """A batch of Quinta's observations, of any board size, as kernels take it."""
    size = observation.shape[-1] if isinstance(observation, Tensor) and observation.ndim else 0
    if size and not MIN_SIZE <= size <= MAX_SIZE:
        raise unreadable(f"its shape is {tuple(observation.shape[1:])}, not (4, size, size)")
    return checked_int8(observation, encoding(size or MIN_SIZE).highs["planes"])


class PatternNetwork(Network):
    """Embeds each line pattern by a small MLP, alike for a line and its reverse."""

    inputs: Tensor

    def __init__(self, width: int, centres: int = 0) -> None:
        super().__init__(width)
        self.register_buffer("inputs", torch.tensor(pattern_inputs(centres)), persistent=False)
        self.pattern = mlp(self.inputs.shape[-1], 2 * width, 2 * width, width)
        self.score = nn.Parameter(torch.zeros(SCORES, width))
        self._centres = centres
        #: The weights, their table, and which of its rows are filled in.
        self._baked: tuple[bytes, Any, Any] | None = None

    def add_heads(self) -> None:
        """Last, since a saved optimiser knows the parameters by their order."""
        self.logit = nn.Linear(self.width, 1)
        self.far_logit = nn.Parameter(torch.tensor(-8.0))
        self.summary_size = 2 * self.width
        self.value = mlp(self.summary_size, 2 * self.width, 1)

    def output(self, observation: Tensor, rated: Tensor, places: Any, summary: Tensor) -> Output:
        """`rated` has the logits of the `places`. All other points share one logit."""
        positions, points = len(observation), observation.shape[-1] ** 2
        logits = self.far_logit.expand(positions * points).index_copy(0, self.tensor(places), rated)
        return Output(logits.view(positions, 1, points), self.value(summary)[:, 0], summary)

    def _table(self, rows: Any) -> Tensor:
        first, stop = np.searchsorted(rows, (FIRST_SCORE, TABLE_ROWS)).tolist()
        patterns = self.tensor(np.concatenate([rows[:first], rows[stop:] - SCORES]))
        both_ways = self.pattern(self.inputs.index_select(1, patterns)).sum(0)
        scores = self.score[self.tensor(rows[first:stop] - FIRST_SCORE)]
        return torch.cat([both_ways[:first], scores, both_ways[first:]])

    @torch.no_grad()
    def _baked_table(self, used: Any) -> Tensor:
        """The whole table, with at least the `used` rows. They are kept while the weights stay."""
        parameters = {"score": self.score, **dict(self.pattern.named_parameters("pattern"))}
        tensors = {name: one.float().numpy(force=True) for name, one in parameters.items()}
        weights = b"".join(one.tobytes() for one in tensors.values())
        with _BAKING:
            if self._baked is None or self._baked[0] != weights:
                table = np.zeros((len(used), self.width), np.float32)
                known = np.zeros(len(used), np.bool_)
                table[FIRST_SCORE:TABLE_ROWS], known[FIRST_SCORE:TABLE_ROWS] = (
                    tensors["score"],
                    True,
                )
                self._baked = weights, table, known
            _, table, known = self._baked
            if len(rows := np.flatnonzero(used & ~known)):
                inputs = pattern_inputs(self._centres)[:, rows - SCORES * (rows >= TABLE_ROWS)]
                table[rows], known[rows] = embed_patterns(tensors, inputs, linear), True
        return self.tensor(table).to(self.score.dtype)

    def used_rows(self, bags: Any) -> Any:
        """For each row of the table, whether a bag has it."""
        used = np.zeros(self.inputs.shape[1] + SCORES, np.bool_)
        mark_rows(bags.ravel(), used)
        return used

    def summed_patterns(self, bags: Any) -> Tensor:
        if not torch.is_grad_enabled():
            table = self._baked_table(self.used_rows(bags))
            return nn.functional.embedding_bag(self.tensor(bags), table, mode="sum")
        rows, bags = compact(bags)
        users, starts = transposed(bags.ravel(), np.arange(0, bags.size, BAG), len(rows))
        forward, backward = (self.tensor(bags), None), (self.tensor(users), self.tensor(starts))
        return sum_bags(self._table(rows), forward, backward)


class LineNetwork(PatternNetwork):
    def __init__(self, width: int = 32) -> None:
        super().__init__(width)
        self.send = nn.Linear(width, LINK_KINDS * MESSAGE)
        self.receive = nn.Linear(LINK_KINDS * MESSAGE, width, bias=False)
        self.mix = nn.Linear(width, width)
        self.add_heads()

    def forward(self, observation: Tensor) -> Output:
        inputs = line_inputs(checked_planes(observation))
        embedding = rectify(self.summed_patterns(inputs.bags))
        # Links go both ways, so they are their own transpose.
        links = self.tensor(inputs.links), self.tensor(inputs.link_offsets)
        messages = sum_bags(rectify(self.send(embedding)).view(-1, MESSAGE), links, links)
        messages = messages.view(-1, LINK_KINDS * MESSAGE)
        features = rectify(
            self.mix(embedding).addmm_(messages, self.receive.weight.T, alpha=MESSAGE_SCALE)
        )
        offsets = self.tensor(inputs.offsets)
        summary = torch.cat([pool(features, offsets, mode) for mode in ("max", "mean")], 1)
        return self.output(observation, self.logit(features)[:, 0], inputs.places, summary)


class _Shard:
    """Some positions of a batch, and what one thread needs to take them through the layers."""

    def __init__(self, planes: Int8s) -> None:
        self.graph = graph_of(planes)

    def forward(self, weights: Layers, numbers: Int32s, keep: bool) -> None:
        positions, nodes = len(self.graph.offsets) - 1, len(self.graph.bags)
        depth, kind = len(weights.context_bias), weights.table.dtype
        rows = (nodes if keep else CELLS) * (depth + 1), positions * depth, 4 * CELLS
        self.memory = Memory(*(aligned_empty(kind, count) for count in rows))
        self.outputs = Outputs(np.empty(nodes, np.float32), np.empty(2 * positions, kind))
        graph_training.forward(weights, numbers, self.graph, self.memory, keep, self.outputs)

    def backward(self, weights: Layers, numbers: Int32s, grad_outputs: Outputs) -> None:
        self.grads = Layers(*(aligned_record(one.dtype, len(one)) for one in weights))
        graph_training.backward(
            weights,
            numbers,
            self.graph,
            self.memory,
            self.outputs.summary,
            grad_outputs,
            self.grads,
        )


def _as_layers(tensors: Iterable[Tensor]) -> Layers:
    return Layers(*(as_rows(one.detach().flatten(0, -2).contiguous().numpy()) for one in tensors))


class _GraphLayers(torch.autograd.Function):
    """The kernels of `graph_training.py`. The tensors are those of `Layers`, not yet stacked."""

    @staticmethod
    def forward(
        ctx: Any, shards: list[_Shard], numbers: Int32s, keep: bool, *tensors: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(*tensors)
        ctx.shards, ctx.numbers, weights = shards, numbers, _as_layers(tensors)
        spread(lambda k: shards[k].forward(weights, numbers, keep), len(shards))
        logits, summary = map(np.concatenate, zip(*(one.outputs for one in shards), strict=True))
        width = tensors[0].shape[1]
        return torch.from_numpy(logits), torch.from_numpy(summary["row"]).view(-1, 2 * width)

    @staticmethod
    def backward(ctx: Any, grad_logits: Tensor, grad_summary: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise UsageError(
                "the graph network has no second derivative, which TRPO needs: use QuintaPolicy"
            )
        shards, tensors = ctx.shards, Layers(*ctx.saved_tensors)
        weights = _as_layers(tensors._replace(mix=tensors.mix.mT, context=tensors.context.mT))
        logits = grad_logits.contiguous().split([len(one.outputs.logits) for one in shards])
        summary = grad_summary.reshape(-1, tensors.table.shape[1]).contiguous()
        summaries = summary.split([len(one.outputs.summary) for one in shards])
        grads = [
            Outputs(a.numpy(), as_rows(b.numpy())) for a, b in zip(logits, summaries, strict=True)
        ]
        spread(lambda k: shards[k].backward(weights, ctx.numbers, grads[k]), len(shards))
        sums = (sum(one.grads[k]["row"] for one in shards) for k in range(len(tensors)))
        shaped = (
            torch.from_numpy(one).view(like.shape) for one, like in zip(sums, tensors, strict=True)
        )
        return None, None, None, *shaped


def _owners(offsets: Any) -> Any:
    """For each item, the number of the run that it lies in."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


class GraphNetwork(PatternNetwork):
    def __init__(self, width: int = 32, depth: int = 3) -> None:
        whole_number("depth", depth, 1, MAX_DEPTH)
        super().__init__(width, len(CENTRES))
        self.has_threads = width <= MAX_KERNEL_WIDTH
        gates = torch.randn(depth, KINDS, width) / 10
        gates[:, ITSELF] = 1
        self.gates = nn.Parameter(gates)
        self.mix = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(depth))
        self.context = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.add_heads()

    def forward(self, observation: Tensor) -> Output:
        planes = checked_planes(observation)
        in_kernels = self.has_threads and self.gates.is_cpu and self.gates.dtype == torch.float32
        logits, places, summary = (self._by_kernels if in_kernels else self._by_torch)(planes)
        return self.output(observation, logits, places, summary)

    def _by_kernels(self, planes: Int8s) -> tuple[Tensor, Int64s, Tensor]:
        """The nodes' logits, their places among all logits, and each position's summary."""
        count = max(1, min(self.threads, len(planes) // _LEAST_SHARD))
        bounds = [len(planes) * k // count for k in range(count + 1)]
        shards = spread(lambda k: _Shard(planes[bounds[k] : bounds[k + 1]]), count)
        used = np.logical_or.reduce([self.used_rows(one.graph.bags) for one in shards])
        if keep := torch.is_grad_enabled():
            table, numbers = self._table(np.flatnonzero(used)), used.cumsum(dtype=np.int32) - 1
        else:
            table, numbers = self._baked_table(used), _EVERY_ROW
        mix, context = (
            torch.stack([layer.get_parameter("weight") for layer in layers]).mT
            for layers in (self.mix, self.context)
        )
        bias = torch.stack([layer.get_parameter("bias") for layer in self.context])
        logits, summary = _GraphLayers.apply(  # type: ignore[no-untyped-call]
            shards, numbers, keep, table, self.gates, mix, context, bias, self.logit.weight
        )
        area = planes.shape[-1] ** 2
        places = [
            one.graph.places + first * area for one, first in zip(shards, bounds, strict=False)
        ]
        return logits + self.logit.bias, np.concatenate(places), summary

    def _by_torch(self, planes: Int8s) -> tuple[Tensor, Int64s, Tensor]:
        """The same for any device. On a CPU it takes many times as long."""
        graph = graph_of(planes)
        positions, receivers = _owners(graph.offsets), _owners(graph.link_offsets)
        senders = graph.offsets[positions[receivers]] + (graph.links >> KIND_BITS)
        kinds, starts = self.tensor(graph.links & KIND_MASK), self.tensor(graph.offsets[:-1])
        positions, receivers, senders = map(self.tensor, (positions, receivers, senders))
        features = rectify(self.summed_patterns(graph.bags))
        for gates, mix, context in zip(self.gates, self.mix, self.context, strict=True):
            sent = features[senders] * gates[kinds]
            messages = (features * gates[ITSELF]).index_add(0, receivers, sent)
            shared = context(pool(features, starts, "max"))[positions]
            features = rectify(features + mix(messages) + shared)
        summary = torch.cat([pool(features, starts, mode) for mode in ("max", "mean")], 1)
        return self.logit(features)[:, 0], graph.places, summary
