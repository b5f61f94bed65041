"""A Quinta position as a graph. Its nodes are the rated points, and then the stones.

Two nodes on a line are linked if they share a promising row, or take part in one capture. A link's
kind says how. So a capture learns what the stones that it takes are worth to their other rows, and
a row learns that one of its stones is in danger.
"""

import itertools
from typing import Any

import numpy as np

from quintaquark.baselines.networks.line_codes import (
    BAG,
    FIRST_SCORE,
    LINES,
    NEIGHBOURS,
    PATTERN_OF_LINE,
    TABLE_ROWS,
    cell_at,
    line_row,
    number_towards,
)
from quintaquark.games.jit import inlined
from quintaquark.games.jit.machine import lowest_bit, scratch
from quintaquark.games.quinta.lines import DIRECTIONS, REACH
from quintaquark.games.quinta.rules import ROW_TO_WIN
from quintaquark.games.rules import State

EMPTY, OWN, FOE = CENTRES = range(3)
#: The table has the line network's rows for points, and then the patterns again for each colour.
FIRST_ROW = np.array([0, TABLE_ROWS, TABLE_ROWS + FIRST_SCORE])
GRAPH_ROWS = TABLE_ROWS + 2 * FIRST_SCORE
MAX_LINKS = DIRECTIONS * NEIGHBOURS
#: A link is its sender's number above these many bits, and its kind in them.
KIND_BITS = 8
#: The kind by which a node hears itself.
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
        hearer_inside, sender_inside = (
            0 < at - window.start < _CAPTURE - 1 for at in (REACH, sender)
        )
        # A stone on the pair's empty half could be taken at once. Only that point is linked.
        half = hearer_inside & (lines[:, REACH] == EMPTY) | sender_inside & (
            lines[:, sender] == EMPTY
        )
        stage = np.select(
            [flanked & (victims == 2), (open_ends == 2) & (victims == 2), flanked & half],
            [3, 2, victims == 1],
        )
        roles = 4 * (victim == OWN) + 2 * hearer_inside + sender_inside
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
def list_stones(board: State, points: int, first_number: int) -> int:
    """Number the stones after the `points` of `list_points`. Returns the count of nodes."""
    count = points
    for row in range(board.size):
        for cell in range(np.uint64(cell_at(row, 0)), np.uint64(cell_at(row, board.size))):
            if board.colour[cell]:
                board.cells[np.uint64(count)] = cell
                board.number[cell] = first_number + count
                count += 1
    return count


@inlined
def describe_node(board: State, cell: int, mover: int, bag: Any, links: Any, count: int) -> int:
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
