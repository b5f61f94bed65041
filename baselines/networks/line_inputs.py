"""A batch of Quinta's observations as the indices that the line network gathers by."""

from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.networks import line_codes
from quintaquark.baselines.networks.line_codes import (
    BAG,
    LINK_KINDS,
    MAX_LINKS,
    TABLE_ROWS,
    cell_at,
    list_links,
    list_points,
    pattern_row,
    point_at,
    score_row,
    toggle,
)
from quintaquark.games.jit import entry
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


@entry
def _fill(planes: Int8s, empty: State, boards: State, inputs: LineInputs) -> tuple[int, int]:
    board, size, points, links = boards[0], planes.shape[-1], 0, 0
    for position in range(len(planes)):
        seen = planes[position]
        boards[0] = empty[0]
        for row in range(size):
            for col in range(size):
                if seen[OWN_STONES, row, col] | seen[FOE_STONES, row, col]:
                    toggle(board, cell_at(row, col), 0 if seen[OWN_STONES, row, col] else 1)
        score = score_row(seen[OWN_PAIRS, 0, 0], seen[FOE_PAIRS, 0, 0])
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


@entry
def _invert(bags: Any, next_free: Int64s, users: Any) -> None:
    for point in range(len(bags)):
        for row in bags[point]:
            users[next_free[row]] = point
            next_free[row] += 1


def compact(bags: Any) -> tuple[Int64s, Any, Any, Any]:
    """The table rows in use, the bags renumbered to them, and the inverse: each row's points."""
    counts = np.bincount(bags.ravel(), minlength=TABLE_ROWS)
    rows = np.flatnonzero(counts)
    renumbered = (np.cumsum(counts > 0, dtype=np.int32) - 1).take(bags)
    starts, users = np.cumsum(counts[rows]) - counts[rows], np.empty(bags.size, np.int32)
    _invert(renumbered, starts.copy(), users)
    return rows, renumbered, users, starts.astype(np.int32)
