"""Quinta's deeper network, a graph neural network, as kernels.

The nodes are the rated points, and then the stones. Two nodes on a line are linked if they share a
promising row, or take part in one capture, and a link's kind says how. So a capture learns what the
stones that it takes are worth to their other rows, and a row that one of its stones is in danger.

In each layer a node sums its neighbours' features, through a gate for each kind of link. It also
gets the maximum over all nodes, which tells it how urgent things are elsewhere. `graph_of` prepares
a batch for `GraphNetwork`, which trains in torch. `evaluate` is the same forward pass for the tree
search, compiled for one width and depth.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.checkpoints import Tensors
from quintaquark.baselines.layers import (
    Activations,
    Int32s,
    Matrix,
    Shapes,
    Vector,
    Weights,
    leaky_relu,
    record_of,
)
from quintaquark.baselines.quinta.networks.lines import load_observation
from quintaquark.baselines.quinta.networks.patterns import (
    BAG,
    FIRST_SCORE,
    LINES,
    NEIGHBOURS,
    PATTERN_OF_LINE,
    TABLE_ROWS,
    LineBoard,
    cell_at,
    embed_patterns,
    empty_board,
    frozen_linear,
    line_row,
    list_points,
    number_towards,
    pattern_inputs,
    point_at,
    score_row,
    value_of,
    value_parts,
    value_shapes,
)
from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import lowest_bit, scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.common.jit.vectors import (
    filled_like,
    greater,
    plus,
    plus_scaled,
    row,
    scaled,
    set_row,
    times,
    total,
)
from quintaquark.games.quinta.lines import CELLS, DIRECTIONS, REACH
from quintaquark.games.quinta.rules import ROW_TO_WIN, QuintaState
from quintaquark.games.rules import Int8s, Int64s

EMPTY, OWN, FOE = CENTRES = range(3)
#: The table has the line network's rows for points, and then the patterns again for each colour.
FIRST_ROW = np.array([0, TABLE_ROWS, TABLE_ROWS + FIRST_SCORE])
GRAPH_ROWS = TABLE_ROWS + 2 * FIRST_SCORE
MAX_LINKS = DIRECTIONS * NEIGHBOURS
#: A link is its sender's number above these many bits, and its kind in them.
KIND_BITS = 8
KIND_MASK = (1 << KIND_BITS) - 1
#: The kind of a node's link to itself.
ITSELF = 0

_CAPTURE = 4
_SENDERS = [place for place in range(NEIGHBOURS + 1) if place != REACH]


def _windows(length: int, sender: int) -> list[slice]:
    """The runs of a line's squares that hold both its centre and `sender`."""
    firsts = range(max(REACH, sender) - length + 1, min(REACH, sender) + 1)
    return [slice(first, first + length) for first in firsts]


def _shared_row(lines: Any, sender: int, colour: int) -> Any:
    """0, or twice the stones of the fullest row that `colour` could complete, +1 if it has two."""
    fives = np.stack([lines[:, window] for window in _windows(ROW_TO_WIN, sender)])
    stones = (fives == colour).sum(2) * ((fives == colour) | (fives == EMPTY)).all(2)
    most = stones.max(0)
    points = (lines[:, [REACH, sender]] == EMPTY).sum(1)
    # A stone is linked to the points of a row only if it is not alone there.
    linked = (points > 0) & (most > 2 - points)
    return linked * (2 * most + ((stones == most).sum(0) > 1))


def _shared_capture(lines: Any, sender: int) -> Any:
    """0, or a number for the most pressing capture, its victim, and who would be taken."""
    found = np.zeros(len(lines), np.int64)
    for window, victim in itertools.product(_windows(_CAPTURE, sender), (OWN, FOE)):
        four = lines[:, window]
        ends, pair = four[:, [0, -1]], four[:, 1:-1]
        open_ends, victims = (ends == EMPTY).sum(1), (pair == victim).sum(1)
        flanked = (open_ends == 1) & (ends == OWN + FOE - victim).any(1)
        receiver_inside, sender_inside = (
            0 < at - window.start < _CAPTURE - 1 for at in (REACH, sender)
        )
        # A stone on the pair's empty half could be taken at once. Only that point is linked.
        half = receiver_inside & (lines[:, REACH] == EMPTY) | sender_inside & (
            lines[:, sender] == EMPTY
        )
        stage = np.select(
            [flanked & (victims == 2), (open_ends == 2) & (victims == 2), flanked & half],
            [3, 2, victims == 1],
        )
        roles = 4 * (victim == OWN) + 2 * receiver_inside + sender_inside
        found = np.maximum(found, (stage > 0) * (8 * stage + roles))
    return found


def _link_kinds() -> Any:
    """By centre and line, and by neighbour: the kind of link, or 0 for none."""
    lines = np.concatenate([np.insert(LINES, REACH, centre, axis=1) for centre in CENTRES])
    keys = []
    for sender in _SENDERS:
        rows = 16 * _shared_row(lines, sender, OWN) + _shared_row(lines, sender, FOE)
        relation = 32 * rows + _shared_capture(lines, sender)
        keys.append((relation > 0) * (16 * relation + 4 * lines[:, REACH] + lines[:, sender]))
    kinds = np.unique(keys, return_inverse=True)[1].T
    assert kinds.max() < 1 << KIND_BITS
    return np.ascontiguousarray(kinds, np.uint8)


_KINDS = _link_kinds()
KINDS = int(_KINDS.max()) + 1
_LINKED = np.packbits(_KINDS, axis=1, bitorder="little")[:, 0].copy()
_LINE_COUNT = len(LINES)


@inlined
def list_stones(board: LineBoard, points: int) -> int:
    """Number the stones after the `points` of `list_points`. Returns the count of nodes."""
    count = points
    for rank in range(board.size):
        for cell in range(np.uint64(cell_at(rank, 0)), np.uint64(cell_at(rank, board.size))):
            if board.colour[cell]:
                board.cells[np.uint64(count)] = cell
                board.number[cell] = count
                count += 1
    return count


@inlined
def describe_node(board: LineBoard, cell: int, mover: int, bag: Any, links: Any, count: int) -> int:
    """Write the table's row for each direction to `bag`, and append the node's links."""
    colour = board.colour[np.uint64(cell)]
    centre = colour if colour == EMPTY or mover == 0 else OWN + FOE - colour
    lines, linked = scratch(BAG, np.uint64), 0
    for direction in range(DIRECTIONS):
        line = np.uint64(line_row(board, cell, direction, mover))
        bag[direction] = FIRST_ROW[np.uint64(centre)] + PATTERN_OF_LINE[line]
        lines[direction] = np.uint64(centre * _LINE_COUNT) + line
        linked |= _LINKED[lines[direction]] << NEIGHBOURS * direction
    while linked:
        bit = lowest_bit(linked)
        linked &= linked - 1
        sender = number_towards(board, cell, bit)
        kind = _KINDS[lines[np.uint64(bit >> 3)], np.uint64(bit & 7)]
        links[np.uint64(count)] = sender << KIND_BITS | kind
        count += sender >= 0
    return count


class Graph(NamedTuple):
    """A batch of observations as one graph."""

    #: (nodes, BAG) rows of the table
    bags: Int32s
    #: Each node's place in the flattened (positions, size²) logits.
    places: Int64s
    #: Where each position's nodes start, and at last where they end.
    offsets: Int64s
    #: A link's sender is numbered within its position.
    links: Int32s
    #: Where each node's links start, likewise.
    link_offsets: Int64s


@entry
def _fill(
    planes: Int8s, empty: Structs[LineBoard], boards: Structs[LineBoard], graph: Graph
) -> None:
    board, area, nodes, links = boards[0], planes.shape[-1] ** 2, 0, 0
    graph.link_offsets[0] = 0
    for position in range(len(planes)):
        score = load_observation(planes[position], empty, boards)
        for cell in board.cells[: list_stones(board, list_points(board, 0))]:
            links = describe_node(board, cell, 0, graph.bags[nodes], graph.links, links)
            graph.bags[nodes, DIRECTIONS] = score
            graph.places[nodes] = position * area + point_at(board, cell)
            nodes += 1
            graph.link_offsets[nodes] = links
        graph.offsets[position + 1] = nodes


def graph_of(planes: Int8s) -> Graph:
    empty, most = empty_board(planes.shape[-1]), planes[:, 0].size
    room = Graph(
        np.empty((most, BAG), np.int32),
        np.empty(most, np.int64),
        np.zeros(len(planes) + 1, np.int64),
        np.empty(most * MAX_LINKS + 1, np.int32),
        np.empty(most + 1, np.int64),
    )
    _fill(planes, empty, empty.copy(), room)
    nodes = room.offsets[-1]
    lengths = nodes, nodes, len(room.offsets), room.link_offsets[nodes], nodes + 1
    return Graph(*(array[:length] for array, length in zip(room, lengths, strict=True)))  # type: ignore[index]


def activations(width: int) -> np.dtype[np.void]:
    """By a node's number."""
    return np.dtype(
        [
            ("features", np.float32, (CELLS, width)),
            ("messages", np.float32, (CELLS, width)),
            ("logits", np.float32, CELLS),
            ("link_offsets", np.int32, CELLS + 1),
            ("links", np.int32, CELLS * MAX_LINKS + 1),
        ],
        align=True,
    )


def matrices(tensors: Tensors, width: int, depth: int, linear: Any) -> tuple[Tensors, Shapes]:
    """The weights as kernels take them, and the shapes that they must have."""

    def stacked(name: str) -> np.ndarray:
        return np.vstack([tensors[name.format(layer)].T for layer in range(depth)])

    points, *stones = np.split(
        embed_patterns(tensors, pattern_inputs(len(CENTRES)), linear), len(CENTRES)
    )
    parts = {
        "table": np.concatenate([points, tensors["score"], *stones]),
        "gates": tensors["gates"].reshape(-1, width),
        "mix": stacked("mix.{}.weight"),
        "context": stacked("context.{}.weight"),
        "context_bias": stacked("context.{}.bias"),
        "logit": tensors["logit.weight"],
    }
    rows = GRAPH_ROWS, depth * KINDS, depth * width, depth * width, depth, 1
    shapes = {name: (count, width) for name, count in zip(parts, rows, strict=True)}
    return parts | value_parts(tensors), shapes | value_shapes(width)


def bake(tensors: Tensors, width: int, depth: int) -> Structs[Weights]:
    return record_of(*matrices(tensors, width, depth, frozen_linear))


@inlined
def gather_messages(
    node: int, features: Matrix, gates: Matrix, first_gate: int, links: Any, offsets: Any
) -> Vector:
    """The sum of the node's and its neighbours' features, each through its link's gate."""
    messages = scaled(row(features, node), row(gates, first_gate + ITSELF))
    for index in range(
        np.uint64(offsets[np.uint64(node)]), np.uint64(offsets[np.uint64(node + 1)])
    ):
        link = links[index]
        gate = row(gates, first_gate + (link & KIND_MASK))
        messages = plus_scaled(messages, row(features, link >> KIND_BITS), gate)
    return messages


@kernel
def evaluate(
    network: Weights, state: QuintaState, board: LineBoard, points: int, work: Activations
) -> float:
    mover, nodes = state.mover, list_stones(board, points)
    score = row(network.table, score_row(state.pairs[mover], state.pairs[1 - mover]))
    highest, summed = filled_like(score, -np.inf), filled_like(score, 0)
    bag, links = scratch(DIRECTIONS, np.int64), 0
    for node in range(nodes):
        links = describe_node(board, board.cells[node], mover, bag, work.links, links)
        work.link_offsets[node + 1] = links
        features = score
        for direction in range(DIRECTIONS):
            features = plus(features, row(network.table, bag[direction]))
        features = leaky_relu(features)
        set_row(work.features, node, features)
        highest = greater(highest, features)

    for layer in range(len(network.context_bias)):
        for node in range(nodes):
            messages = gather_messages(
                node, work.features, network.gates, layer * KINDS, work.links, work.link_offsets
            )
            set_row(work.messages, node, messages)
        context = plus(times(highest, network.context, layer), row(network.context_bias, layer))
        highest, summed = filled_like(score, -np.inf), filled_like(score, 0)
        for node in range(nodes):
            features = times(row(work.messages, node), network.mix, layer)
            features = leaky_relu(plus(plus(features, context), row(work.features, node)))
            set_row(work.features, node, features)
            highest, summed = greater(highest, features), plus(summed, features)

    for point in range(points):
        work.logits[point] = total(scaled(row(work.features, point), row(network.logit, 0)))
    return value_of(network, highest, summed, nodes)
