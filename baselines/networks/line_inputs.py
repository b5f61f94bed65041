"""A batch of Quinta's observations as the indices that the line network gathers by."""

from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.networks import line_codes
from quintaquark.baselines.networks.line_codes import (
    BAG,
    LINK_KINDS,
    MAX_LINKS,
    cell_at,
    list_links,
    list_points,
    pattern_row,
    point_at,
    score_row,
    toggle,
)
from quintaquark.games.jit import entry, inlined
from quintaquark.games.quinta.encoding import FOE_PAIRS, FOE_STONES, OWN_PAIRS, OWN_STONES
from quintaquark.games.quinta.lines import DIRECTIONS
from quintaquark.games.rules import Int8s, Int64s, State


class LineInputs(NamedTuple):
    """The points worth rating, of all positions in a row."""

    #: (points, BAG) rows of the table
    bags: Any
    #: Each point's place in the flattened (positions, size²) logits.
    places: Int64s
    #: Where each position's points start.
    offsets: Int64s
    #: For each point and kind of link in turn: the linked `point * LINK_KINDS + kind`.
    links: Any
    link_offsets: Any


@inlined
def set_up(seen: Int8s, empty: State, boards: State) -> int:
    """Put an observation on `boards[0]`, the mover's stones in colour 0. Returns `score_row`."""
    boards[0] = empty[0]
    for row in range(seen.shape[-1]):
        for col in range(seen.shape[-1]):
            if seen[OWN_STONES, row, col] | seen[FOE_STONES, row, col]:
                toggle(boards[0], cell_at(row, col), 0 if seen[OWN_STONES, row, col] else 1)
    return score_row(seen[OWN_PAIRS, 0, 0], seen[FOE_PAIRS, 0, 0])


@entry
def _fill(planes: Int8s, empty: State, boards: State, inputs: LineInputs) -> tuple[int, int]:
    board, size, points, links = boards[0], planes.shape[-1], 0, 0
    for position in range(len(planes)):
        score = set_up(planes[position], empty, boards)
        inputs.offsets[position] = points
        for cell in board.cells[: list_points(board, points)]:
            for direction in range(DIRECTIONS):
                inputs.bags[points, direction] = pattern_row(board, cell, direction, 0)
            inputs.bags[points, DIRECTIONS] = score
            inputs.places[points] = position * size * size + point_at(board, cell)
            for kind in range(LINK_KINDS):
                first = inputs.link_offsets[points * LINK_KINDS + kind] = links
                links = list_links(board, cell, kind, inputs.links, first)
                for link in range(first, links):
                    inputs.links[link] = inputs.links[link] * LINK_KINDS + kind
            points += 1
    return points, links


def line_inputs(planes: Int8s) -> LineInputs:
    empty, most = line_codes.empty_board(planes.shape[-1]), planes[:, 0].size
    room = LineInputs(
        np.empty((most, BAG), np.int32),
        np.empty(most, np.int64),
        np.empty(len(planes), np.int64),
        np.empty(most * MAX_LINKS, np.int32),
        np.empty(most * LINK_KINDS, np.int32),
    )
    points, links = _fill(planes, empty, empty.copy(), room)
    lengths = points, points, len(planes), links, points * LINK_KINDS
    return LineInputs(*(array[:length] for array, length in zip(room, lengths, strict=True)))
