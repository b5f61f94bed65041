"""The graph network's forward pass in 16-bit integers, which is about twice as fast as in floats.

The network is trained in floats, and `bake` rounds it. Features are fixed-point numbers, and
saturate at ±128. The steps that happen once for a position, and the heads, stay in floats.
"""

import numpy as np

from quintaquark.baselines.checkpoints import Tensors
from quintaquark.baselines.layers import LEAK, Activations, Vector, Weights, linear, record_of
from quintaquark.baselines.quinta.networks import graph
from quintaquark.baselines.quinta.networks.graph import (
    ITSELF,
    KIND_BITS,
    KIND_MASK,
    KINDS,
    describe_node,
    list_stones,
)
from quintaquark.baselines.quinta.networks.patterns import LineBoard, score_row, value_of
from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import int32, scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.common.jit.vectors import (
    as_floats,
    as_integers,
    element,
    filled_like,
    greater,
    narrowed,
    plus,
    plus_pairs,
    row,
    row_length,
    scaled,
    set_row,
    times,
    total,
)
from quintaquark.games.quinta.lines import CELLS, DIRECTIONS
from quintaquark.games.quinta.rules import QuintaState

#: The integer that stands for a feature of 1.
_ONE = 256
#: A product of two int16 is divided by this.
_PRODUCT_SCALE = 1 << 16
_LARGEST = np.iinfo(np.int16).max
#: A layer's sums are int32, with up to so many more bits after the point than a feature has.
_MOST_BITS = 12
#: Four nodes are mixed at once, so the arrays have room for a last, incomplete four.
_ROWS = CELLS + 3


def _rounded(numbers: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(numbers), -_LARGEST, _LARGEST).astype(np.int16)  # type: ignore[no-any-return]


def bake(tensors: Tensors, width: int, depth: int) -> Structs[Weights]:
    parts, shapes = graph.matrices(tensors, width, depth, linear)
    # Each channel's gates use the whole range of an int16, and the mixing weights undo that.
    gates = parts["gates"].reshape(depth, KINDS, width)
    gate_scales = _LARGEST / np.maximum(abs(gates).max(1, keepdims=True), 1)
    mix = parts["mix"].reshape(depth, width, width) * _PRODUCT_SCALE / gate_scales.mT
    bits = np.clip(np.log2(_LARGEST / (abs(mix).max((1, 2)) + 1)) // 1, 0, _MOST_BITS)
    steps = 2 ** bits[:, None]
    # `plus_pairs` takes the weights of two channels side by side.
    pairs = (mix * steps[..., None]).reshape(-1, 2, width).mT.reshape(-1, 2 * width)
    parts |= {
        "table": _rounded(parts["table"] * _ONE),
        "gates": _rounded(gates * gate_scales).reshape(-1, width),
        "mix": _rounded(pairs),
        "context": parts["context"] * steps.repeat(width, 0),
        # With half a step more, the shift rounds to the nearest.
        "context_bias": (parts["context_bias"] * _ONE + 0.5) * steps,
        "logit": parts["logit"] / _ONE,
        "from_max": parts["from_max"] / _ONE,
        "from_mean": parts["from_mean"] / _ONE,
        "bits": bits,
    }
    return record_of(parts, shapes | {"mix": (depth * width // 2, 2 * width), "bits": (1, depth)})


def activations(width: int) -> np.dtype[np.void]:
    """By a node's number. The two message fields are the same memory."""
    fields = {
        "features": (np.int16, (_ROWS, width)),
        "messages": (np.int16, (_ROWS, width)),
        "logits": (np.float32, CELLS),
        "link_offsets": (np.int32, CELLS + 1),
        "links": (np.int32, CELLS * graph.MAX_LINKS + 1),
    }
    layout = np.dtype([(name, *kind) for name, kind in fields.items()], align=True).fields
    assert layout is not None
    pairs = np.dtype((np.int32, (_ROWS, width // 2))), layout["messages"][1]
    return np.dtype({**layout, "message_pairs": pairs}, align=True)  # type: ignore[call-overload, no-any-return]


@inlined
def _leaky_relu(vector: Vector) -> Vector:
    return greater(vector, scaled(vector, filled_like(vector, round(LEAK * _PRODUCT_SCALE))))


@inlined
def _gather_messages(network: Weights, work: Activations, node: int, first_gate: int) -> Vector:
    first, stop = work.link_offsets[np.uint64(node)], work.link_offsets[np.uint64(node + 1)]
    messages = scaled(row(work.features, node), row(network.gates, first_gate + ITSELF))
    # Each product is rounded down, by a half on average.
    messages = plus(messages, filled_like(messages, (stop - first + 1) >> 1))
    for index in range(np.uint64(first), np.uint64(stop)):
        link = work.links[index]
        gate = row(network.gates, first_gate + (link & KIND_MASK))
        messages = plus(messages, scaled(row(work.features, link >> KIND_BITS), gate))
    return messages


@inlined
def _add_to_features(work: Activations, node: int, sums: Vector, bits: int) -> None:
    set_row(work.features, node, _leaky_relu(plus(row(work.features, node), narrowed(sums, bits))))


@inlined
def _mix(network: Weights, work: Activations, nodes: int, layer: int, context: Vector) -> None:
    pairs, bits = row_length(work.message_pairs), int32(network.bits[0, layer])
    for node in range(0, nodes, 4):
        a = b = c = d = context
        for pair in range(pairs):
            weights, index = row(network.mix, layer * pairs + pair), node * pairs + pair
            a = plus_pairs(a, weights, element(work.message_pairs, index))
            b = plus_pairs(b, weights, element(work.message_pairs, index + pairs))
            c = plus_pairs(c, weights, element(work.message_pairs, index + 2 * pairs))
            d = plus_pairs(d, weights, element(work.message_pairs, index + 3 * pairs))
        _add_to_features(work, node, a, bits)
        _add_to_features(work, node + 1, b, bits)
        _add_to_features(work, node + 2, c, bits)
        _add_to_features(work, node + 3, d, bits)


@inlined
def _highest(work: Activations, nodes: int) -> Vector:
    highest = row(work.features, 0)
    for node in range(nodes):
        highest = greater(highest, row(work.features, node))
    return as_floats(highest)


@kernel
def evaluate(
    network: Weights, state: QuintaState, board: LineBoard, points: int, work: Activations
) -> float:
    mover, nodes = state.mover, list_stones(board, points)
    score = row(network.table, score_row(state.pairs[mover], state.pairs[1 - mover]))
    bag, links = scratch(DIRECTIONS, np.int64), 0
    for node in range(nodes):
        links = describe_node(board, board.cells[node], mover, bag, work.links, links)
        work.link_offsets[node + 1] = links
        features = score
        for direction in range(DIRECTIONS):
            features = plus(features, row(network.table, bag[direction]))
        set_row(work.features, node, _leaky_relu(features))

    for layer in range(len(network.context_bias)):
        for node in range(nodes):
            set_row(work.messages, node, _gather_messages(network, work, node, layer * KINDS))
        context = times(_highest(work, nodes), network.context, layer)
        _mix(
            network,
            work,
            nodes,
            layer,
            as_integers(plus(context, row(network.context_bias, layer))),
        )

    summed = filled_like(row(network.logit, 0), 0)
    for node in range(nodes):
        floats = as_floats(row(work.features, node))
        work.logits[node] = total(scaled(floats, row(network.logit, 0)))
        summed = plus(summed, floats)
    return value_of(network, _highest(work, nodes), summed, nodes)
