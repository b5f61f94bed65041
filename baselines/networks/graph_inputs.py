"""A batch of Quinta's observations as one graph."""

from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.networks.graph_links import MAX_LINKS, describe_node, list_stones
from quintaquark.baselines.networks.line_codes import BAG, empty_board, list_points, point_at
from quintaquark.baselines.networks.line_inputs import set_up
from quintaquark.games.jit import entry
from quintaquark.games.quinta.lines import DIRECTIONS
from quintaquark.games.rules import Int8s, Int64s, State


class Graph(NamedTuple):
    #: (nodes, BAG) rows of the table
    bags: Any
    #: Each node's place in the flattened (positions, size²) logits.
    places: Int64s
    #: Where each position's nodes start, and at last where they end.
    offsets: Int64s
    links: Any
    #: The same for each node's links.
    link_offsets: Any


@entry
def _fill(planes: Int8s, empty: State, boards: State, graph: Graph) -> None:
    board, area, nodes, links = boards[0], planes.shape[-1] ** 2, 0, 0
    for position in range(len(planes)):
        score = set_up(planes[position], empty, boards)
        for cell in board.cells[: list_stones(board, list_points(board, nodes), nodes)]:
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
        np.empty(most * MAX_LINKS + 1, np.int64),
        np.zeros(most + 1, np.int64),
    )
    _fill(planes, empty, empty.copy(), room)
    nodes = room.offsets[-1]
    lengths = nodes, nodes, len(room.offsets), room.link_offsets[nodes], nodes + 1
    return Graph(*(array[:length] for array, length in zip(room, lengths, strict=True)))
