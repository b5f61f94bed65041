"""The graph network's layers and their gradients as kernels, for training on a CPU.

torch would take a whole batch through one operation after another, and wait for memory each time.
These take one position through all layers, so its nodes stay in the cache. That is about three
times as fast. Every matrix here has been viewed by `as_rows`.
"""

from typing import Any, NamedTuple

from quintaquark.baselines.layers import (
    LEAK,
    Float32s,
    Int32s,
    Matrix,
    Vector,
    add_product,
    leaky_relu,
)
from quintaquark.baselines.quinta.networks.graph import (
    ITSELF,
    KIND_BITS,
    KIND_MASK,
    KINDS,
    Graph,
    gather_messages,
)
from quintaquark.baselines.quinta.networks.patterns import BAG
from quintaquark.common.jit import entry, inlined
from quintaquark.common.jit.intrinsics import uint64
from quintaquark.common.jit.vectors import (
    filled_like,
    greater,
    if_greater,
    plus,
    plus_scaled,
    row,
    row_length,
    scaled,
    set_row,
    times,
    total,
)


class Layers(NamedTuple):
    """The weights, or their gradients. Those of all layers are stacked, a row for each input."""

    table: Matrix
    gates: Matrix
    mix: Matrix
    context: Matrix
    context_bias: Matrix
    logit: Matrix


class Outputs(NamedTuple):
    """What the layers give, or its gradient."""

    #: By node.
    logits: Float32s
    #: For each position, the maximum and then the mean of its nodes' last features.
    summary: Matrix


class Memory(NamedTuple):
    """A position has features before its first layer and after each: these are its levels."""

    #: By position, level and node. Unless they are to be kept, it has room for one position.
    features: Matrix
    #: By position and layer, the maximum of the features that the layer is given.
    highest: Matrix
    #: Room for four times the nodes of one position.
    work: Matrix


@inlined
def _part(index: int, rows: int) -> slice:
    """One of some stacked matrices."""
    return slice(index * rows, (index + 1) * rows)


@inlined
def _add(matrix: Matrix, index: int, vector: Vector) -> None:
    set_row(matrix, index, plus(row(matrix, index), vector))


@inlined
def _add_scaled(matrix: Matrix, index: int, first: Vector, second: Vector) -> None:
    set_row(matrix, index, plus_scaled(row(matrix, index), first, second))


@inlined
def _activate(features: Matrix, zero: Vector) -> Vector:
    """Apply the leaky ReLU in place. Returns the maximum, which is 0 for an empty board."""
    highest = leaky_relu(row(features, 0)) if len(features) else zero
    for node in range(len(features)):
        activated = leaky_relu(row(features, node))
        set_row(features, node, activated)
        highest = greater(highest, activated)
    return highest


@entry
def forward(
    weights: Layers, numbers: Int32s, graph: Graph, memory: Memory, keep: bool, outputs: Outputs
) -> None:
    """`numbers` gives the place in `weights.table` of each row of the whole table."""
    depth, width = len(weights.context_bias), row_length(weights.table)
    logit = row(weights.logit, 0)
    zero = filled_like(logit, 0)
    for position in range(len(graph.offsets) - 1):
        first = graph.offsets[position]
        nodes, offsets = graph.offsets[position + 1] - first, graph.link_offsets[first:]
        levels, messages = memory.features[keep * first * (depth + 1) :], memory.work[:nodes]
        features = levels[_part(0, nodes)]
        for node in range(nodes):
            summed = zero
            for k in range(BAG):
                summed = plus(
                    summed, row(weights.table, numbers[uint64(graph.bags[first + node, k])])
                )
            set_row(features, node, summed)
        for layer in range(depth):
            highest = _activate(features, zero)
            set_row(memory.highest, position * depth + layer, highest)
            context = plus(times(highest, weights.context, layer), row(weights.context_bias, layer))
            below, features = features, levels[_part(layer + 1, nodes)]
            for node in range(nodes):
                gathered = gather_messages(
                    node, below, weights.gates, layer * KINDS, graph.links, offsets
                )
                set_row(messages, node, gathered)
                set_row(features, node, plus(row(below, node), context))
            add_product(features, messages, weights.mix[_part(layer, width)], False)
        set_row(outputs.summary, 2 * position, _activate(features, zero))
        summed = zero
        for node in range(nodes):
            outputs.logits[first + node] = total(scaled(row(features, node), logit))
            summed = plus(summed, row(features, node))
        mean = scaled(summed, filled_like(zero, 1 / max(nodes, 1)))
        set_row(outputs.summary, 2 * position + 1, mean)


@inlined
def _activate_backward(
    features: Matrix, highest: Vector, grad_highest: Vector, gradients: Matrix
) -> Vector:
    """Turn the features' gradients into those before the leaky ReLU. Returns their sum."""
    zero, leak = filled_like(highest, 0), filled_like(highest, LEAK)
    summed = zero
    for node in range(len(features)):
        activated = row(features, node)
        # Of equal maxima, the first takes the gradient.
        gradient = plus(row(gradients, node), if_greater(highest, activated, zero, grad_highest))
        grad_highest = if_greater(highest, activated, grad_highest, zero)
        gradient = if_greater(activated, zero, gradient, scaled(gradient, leak))
        set_row(gradients, node, gradient)
        summed = plus(summed, gradient)
    return summed


@inlined
def _gather_backward(
    features: Matrix,
    gates: Matrix,
    links: Int32s,
    offsets: Any,
    messages: Matrix,
    grad_features: Matrix,
    grad_gates: Matrix,
) -> None:
    """Add to the two gradients. `messages` holds their gradient, and is then made anew."""
    for node in range(len(features)):
        gradient, own, gate = row(messages, node), row(features, node), row(gates, ITSELF)
        _add_scaled(grad_features, node, gradient, gate)
        _add_scaled(grad_gates, ITSELF, gradient, own)
        gathered = scaled(own, gate)
        for index in range(uint64(offsets[node]), uint64(offsets[node + 1])):
            sender, kind = links[index] >> KIND_BITS, links[index] & KIND_MASK
            sent, gate = row(features, sender), row(gates, kind)
            _add_scaled(grad_features, sender, gradient, gate)
            _add_scaled(grad_gates, kind, gradient, sent)
            gathered = plus_scaled(gathered, sent, gate)
        set_row(messages, node, gathered)


@entry
def backward(
    weights: Layers,
    numbers: Int32s,
    graph: Graph,
    memory: Memory,
    summary: Matrix,
    grad_outputs: Outputs,
    grads: Layers,
) -> None:
    """Add to `grads`. In `weights`, each layer's `mix` and `context` must be transposed."""
    depth, width = len(weights.context_bias), row_length(weights.table)
    logit = row(weights.logit, 0)
    zero = filled_like(logit, 0)
    for position in range(len(graph.offsets) - 1):
        first = graph.offsets[position]
        nodes, offsets = graph.offsets[position + 1] - first, graph.link_offsets[first:]
        levels, grad_context = memory.features[first * (depth + 1) :], memory.work[-1:]
        gradients, above = memory.work[_part(0, nodes)], memory.work[_part(1, nodes)]
        messages, features = memory.work[_part(2, nodes)], levels[_part(depth, nodes)]
        each = scaled(row(grad_outputs.summary, 2 * position + 1), filled_like(zero, 1 / nodes))
        for node in range(nodes):
            gradient = filled_like(zero, grad_outputs.logits[first + node])
            _add_scaled(grads.logit, 0, gradient, row(features, node))
            set_row(gradients, node, plus_scaled(each, gradient, logit))
        highest, grad_highest = row(summary, 2 * position), row(grad_outputs.summary, 2 * position)
        for layer in range(depth - 1, -1, -1):
            summed = _activate_backward(features, highest, grad_highest, gradients)
            features, maxima = (
                levels[_part(layer, nodes)],
                memory.highest[position * depth + layer :],
            )
            highest, grad_highest = row(maxima, 0), times(summed, weights.context, layer)
            set_row(grad_context, 0, summed)
            _add(grads.context_bias, layer, summed)
            add_product(grads.context[_part(layer, width)], maxima, grad_context, True)
            for node in range(nodes):
                set_row(above, node, row(gradients, node))
                set_row(messages, node, zero)
            add_product(messages, above, weights.mix[_part(layer, width)], False)
            gates, grad_gates = weights.gates[_part(layer, KINDS)], grads.gates[_part(layer, KINDS)]
            _gather_backward(features, gates, graph.links, offsets, messages, gradients, grad_gates)
            add_product(grads.mix[_part(layer, width)], messages, above, True)
        _activate_backward(features, highest, grad_highest, gradients)
        for node in range(nodes):
            for k in range(BAG):
                _add(
                    grads.table, numbers[uint64(graph.bags[first + node, k])], row(gradients, node)
                )
