"""Quinta's networks in torch, for training. `lines.py` and `graph.py` describe them.

Both play any board size. Points far from every stone share one logit, which saves most of the work.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from quintaquark.baselines.layers import LEAK, Matrix, Vector, compact, leaky_relu, transposed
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
from quintaquark.baselines.quinta.networks.lines import line_inputs
from quintaquark.baselines.quinta.networks.patterns import (
    BAG,
    FIRST_SCORE,
    LINK_KINDS,
    MESSAGE,
    MESSAGE_SCALE,
    SCORES,
    TABLE_ROWS,
    pattern_inputs,
)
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
from quintaquark.games.quinta.encoding import encoding
from quintaquark.games.quinta.lines import MAX_SIZE, MIN_SIZE
from quintaquark.games.rules import Int8s, Int64s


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
        self.register_buffer("inputs", torch.from_numpy(pattern_inputs(centres)), persistent=False)
        self.pattern = mlp(self.inputs.shape[-1], 2 * width, 2 * width, width)
        self.score = nn.Parameter(torch.zeros(SCORES, width))
        self._baked: tuple[Tensor, Tensor] | None = None

    def add_heads(self) -> None:
        """Last, since a saved optimiser knows the parameters by their order."""
        self.logit = nn.Linear(self.width, 1)
        self.far_logit = nn.Parameter(torch.tensor(-8.0))
        self.summary_size = 2 * self.width
        self.value = mlp(self.summary_size, 2 * self.width, 1)

    def output(self, observation: Tensor, features: Tensor, places: Any, summary: Tensor) -> Output:
        """Points that are not among the `places` share one logit."""
        positions, points = len(observation), observation.shape[-1] ** 2
        logits = self.far_logit.expand(positions * points).index_copy(
            0, self.tensor(places), self.logit(features)[:, 0]
        )
        return Output(logits.view(positions, 1, points), self.value(summary)[:, 0], summary)

    def _table(self, rows: Any) -> Tensor:
        first, stop = np.searchsorted(rows, (FIRST_SCORE, TABLE_ROWS)).tolist()
        patterns = self.tensor(np.concatenate([rows[:first], rows[stop:] - SCORES]))
        both_ways = self.pattern(self.inputs.index_select(1, patterns)).sum(0)
        scores = self.score[self.tensor(rows[first:stop] - FIRST_SCORE)]
        return torch.cat([both_ways[:first], scores, both_ways[first:]])

    @torch.no_grad()
    def _baked_table(self) -> Tensor:
        """The whole table, kept for as long as the weights stay the same."""
        weights = nn.utils.parameters_to_vector([self.score, *self.pattern.parameters()])
        baked = self._baked
        if baked is None or baked[0].device != weights.device or not torch.equal(baked[0], weights):
            baked = self._baked = weights, self._table(np.arange(self.inputs.shape[1] + SCORES))
        return baked[1]

    def summed_patterns(self, bags: Any) -> Tensor:
        if not torch.is_grad_enabled():
            return nn.functional.embedding_bag(self.tensor(bags), self._baked_table(), mode="sum")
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
        return self.output(observation, features, inputs.places, summary)


# A graph layer has two steps, message passing and pooling. On a CPU they and their gradients run as
# kernels. The plain torch forms serve other devices: on a CPU they take several times as long.


@entry
def pass_messages_forward(
    features: Matrix, gates: Matrix, messages: Matrix, links: Int64s, offsets: Int64s
) -> None:
    for node in range(len(features)):
        set_row(messages, node, gather_messages(node, features, gates, 0, links, offsets))


@inlined
def _add_product(matrix: Matrix, index: int, first: Vector, second: Vector) -> None:
    set_row(matrix, index, plus_scaled(row(matrix, index), first, second))


@entry
def pass_messages_backward(
    features: Matrix,
    gates: Matrix,
    grad_messages: Matrix,
    grad_features: Matrix,
    grad_gates: Matrix,
    links: Int64s,
    offsets: Int64s,
) -> None:
    """Adds to `grad_features` and `grad_gates`, which start at zero."""
    for node in range(len(features)):
        gradient = row(grad_messages, node)
        _add_product(grad_features, node, gradient, row(gates, ITSELF))
        _add_product(grad_gates, ITSELF, gradient, row(features, node))
        for link in links[offsets[node] : offsets[node + 1]]:
            sender, kind = link >> KIND_BITS, link & KIND_MASK
            _add_product(grad_features, sender, gradient, row(gates, kind))
            _add_product(grad_gates, kind, gradient, row(features, sender))


@entry
def pool_forward(
    raw: Matrix, context: Matrix, features: Matrix, highest: Matrix, mean: Matrix, offsets: Int64s
) -> None:
    """Add each position's context to its nodes, apply the leaky ReLU, and pool them."""
    for position in range(len(context)):
        shared, first, stop = row(context, position), offsets[position], offsets[position + 1]
        top, summed = filled_like(shared, -np.inf if stop > first else 0), filled_like(shared, 0)
        for node in range(first, stop):
            activated = leaky_relu(plus(row(raw, node), shared))
            set_row(features, node, activated)
            top, summed = greater(top, activated), plus(summed, activated)
        set_row(highest, position, top)
        set_row(mean, position, scaled(summed, filled_like(summed, 1 / max(stop - first, 1))))


@entry
def pool_backward(
    features: Matrix,
    highest: Matrix,
    grad_features: Matrix,
    grad_highest: Matrix,
    grad_mean: Matrix,
    grad_raw: Matrix,
    grad_context: Matrix,
    offsets: Int64s,
) -> None:
    for position in range(len(highest)):
        top, first, stop = row(highest, position), offsets[position], offsets[position + 1]
        zero, leak = filled_like(top, 0), filled_like(top, LEAK)
        each = scaled(row(grad_mean, position), filled_like(top, 1 / max(stop - first, 1)))
        unclaimed, summed = row(grad_highest, position), zero
        for node in range(first, stop):
            activated = row(features, node)
            # Of equal maxima, the first takes the gradient.
            gradient = plus(row(grad_features, node), if_greater(top, activated, zero, unclaimed))
            unclaimed = if_greater(top, activated, unclaimed, zero)
            gradient = plus(gradient, each)
            gradient = if_greater(activated, zero, gradient, scaled(gradient, leak))
            set_row(grad_raw, node, gradient)
            summed = plus(summed, gradient)
        set_row(grad_context, position, summed)


#: The nodes' features, and each position's maximum and mean of them.
Pooled = tuple[Tensor, Tensor, Tensor]


def _run(step: Callable[..., None], matrices: Iterable[Tensor], *indices: Any) -> None:
    step(*(as_rows(matrix.detach().contiguous().numpy()) for matrix in matrices), *indices)


class _MessagePassing(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, gates: Tensor, graph: Graph) -> Tensor:
        ctx.save_for_backward(features, gates)
        ctx.links, messages = (graph.links, graph.link_offsets), features.new_empty(features.shape)
        _run(pass_messages_forward, (features, gates, messages), *ctx.links)
        return messages

    @staticmethod
    def backward(ctx: Any, grad_messages: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [saved.new_zeros(saved.shape) for saved in ctx.saved_tensors]
        _run(pass_messages_backward, (*ctx.saved_tensors, grad_messages, *gradients), *ctx.links)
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
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [saved.new_empty(saved.shape) for saved in ctx.saved_tensors]
        _run(pool_backward, (*ctx.saved_tensors, *grad_outputs, *gradients), ctx.offsets)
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
        embedding = self.summed_patterns(graph.bags)
        features, highest, mean = activate_and_pool(
            embedding, embedding.new_zeros(len(observation), self.width), graph
        )
        for gates, mix, context in zip(self.gates, self.mix, self.context, strict=True):
            raw = features.addmm(
                pass_messages(features, gates, graph), mix.get_parameter("weight").T
            )
            features, highest, mean = activate_and_pool(raw, context(highest), graph)
        return self.output(observation, features, graph.places, torch.cat([highest, mean], 1))
