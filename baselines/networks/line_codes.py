"""Quinta's observations as line patterns.

A pattern is the eight neighbours of a point on one line, two bits each: empty, own, foe's, edge.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from quintaquark.games.jit import entry
from quintaquark.games.jit.machine import copy_bytes, fill_bytes, scratch
from quintaquark.games.quinta.encoding import FOE_PAIRS, FOE_STONES, OWN_PAIRS, OWN_STONES
from quintaquark.games.quinta.lines import DIRECTIONS, EDGE, MAX_SIZE, REACH
from quintaquark.games.quinta.rules import PAIRS_TO_WIN
from quintaquark.games.rules import Int8s, Int64s

NEIGHBOURS = 2 * REACH
#: Points are rated if a stone lies this near on a line; while stones are few, anywhere in reach.
NEAR, FEW_STONES = 2, 4
#: After the patterns, the table has a row for each pair of capture counts.
SCORES = (PAIRS_TO_WIN + 1) ** 2
#: The rows that are summed for a point: a pattern for each direction, and the score.
BAG = DIRECTIONS + 1

_PITCH = MAX_SIZE + 2 * REACH
_AREA = _PITCH * _PITCH
_CODES = _AREA * DIRECTIONS
_STEPS = (1, _PITCH, _PITCH + 1, _PITCH - 1)
_OFFSETS = np.array([*range(-REACH, 0), *range(1, REACH + 1)])

_squares = (np.arange(4**NEIGHBOURS)[:, None] >> 2 * np.arange(NEIGHBOURS)) & 3
_outward = np.stack([_squares[:, REACH - 1 :: -1], _squares[:, REACH:]]) == EDGE
_possible = (_outward[..., 1:] >= _outward[..., :-1]).all(axis=(0, 2))
_canonical = np.minimum(np.arange(len(_squares)), _squares[:, ::-1] @ 4 ** np.arange(NEIGHBOURS))
_kept = np.unique(_canonical[_possible])
#: The squares of every pattern that can occur, a line and its reverse counted once.
PATTERNS = _squares[_kept]
_PATTERN_OF = np.searchsorted(_kept, _canonical).astype(np.int16)
TABLE_ROWS = len(PATTERNS) + SCORES
_FIRST_SCORE = len(PATTERNS)


class Sightings(NamedTuple):
    """The points worth rating, of all positions in a row."""

    #: (points, BAG) rows of the table
    bags: Any
    #: Each point's place in the flattened (positions, size²) logits.
    places: Int64s
    #: Where each position's points start.
    offsets: Int64s


@functools.cache
def _empty_codes(size: int) -> Any:
    off_board = np.ones((_PITCH, _PITCH), np.int64)
    off_board[REACH : REACH + size, REACH : REACH + size] = 0
    codes = [
        sum(np.roll(off_board, -offset * step) * EDGE << 2 * k for k, offset in enumerate(_OFFSETS))
        for step in _STEPS
    ]
    return np.stack(codes, -1).astype(np.uint16).ravel()


@entry
def _sight(planes: Int8s, empty_codes: Any, bags: Any, places: Int64s, offsets: Int64s) -> int:
    size, count = planes.shape[-1], 0
    codes, nearest = scratch(_CODES, np.uint16), scratch(_AREA, np.int8)
    for position in range(len(planes)):
        own, foe = planes[position, OWN_STONES], planes[position, FOE_STONES]
        copy_bytes(codes, empty_codes, 2 * _CODES)
        fill_bytes(nearest, REACH + 1, _AREA)
        stones = 0
        for row in range(size):
            for col in range(size):
                stone = 1 if own[row, col] else 2 if foe[row, col] else 0
                if stone:
                    stones += 1
                    cell = (row + REACH) * _PITCH + col + REACH
                    for direction in range(DIRECTIONS):
                        for k in range(NEIGHBOURS):
                            seer = np.uint64(cell - _OFFSETS[k] * _STEPS[direction])
                            codes[np.uint64(DIRECTIONS) * seer + np.uint64(direction)] |= (
                                stone << 2 * k
                            )
                            nearest[seer] = min(nearest[seer], abs(_OFFSETS[k]))
        own_pairs = min(max(planes[position, OWN_PAIRS, 0, 0], 0), PAIRS_TO_WIN)
        foe_pairs = min(max(planes[position, FOE_PAIRS, 0, 0], 0), PAIRS_TO_WIN)
        offsets[position], near = count, NEAR if stones > FEW_STONES else REACH
        for row in range(size):
            for col in range(size):
                cell = (row + REACH) * _PITCH + col + REACH
                if nearest[cell] <= near and not own[row, col] | foe[row, col]:
                    for direction in range(DIRECTIONS):
                        bags[count, direction] = _PATTERN_OF[codes[DIRECTIONS * cell + direction]]
                    bags[count, DIRECTIONS] = (
                        _FIRST_SCORE + own_pairs * (PAIRS_TO_WIN + 1) + foe_pairs
                    )
                    places[count] = (position * size + row) * size + col
                    count += 1
    return count


def sight(planes: Int8s) -> Sightings:
    positions, size = len(planes), planes.shape[-1]
    bags = np.empty((positions * size * size, BAG), np.int32)
    places, offsets = np.empty(len(bags), np.int64), np.empty(positions, np.int64)
    count = _sight(planes, _empty_codes(size), bags, places, offsets)
    return Sightings(bags[:count], places[:count], offsets)


@entry
def _invert(bags: Any, next_free: Int64s, users: Any) -> None:
    for point in range(len(bags)):
        for row in bags[point]:
            users[next_free[row]] = point
            next_free[row] += 1


def compact(bags: Any) -> tuple[Int64s, Any, Any, Any]:
    """The table rows in use, the bags renumbered to them, and the inverse: each row's points."""
    counts = np.bincount(bags.ravel(), minlength=TABLE_ROWS)
    counts_used = counts[rows := np.flatnonzero(counts)]
    renumbered = (np.cumsum(counts > 0, dtype=np.int32) - 1).take(bags)
    starts, users = np.cumsum(counts_used) - counts_used, np.empty(bags.size, np.int32)
    _invert(renumbered, starts.copy(), users)
    return rows, renumbered, users, starts.astype(np.int32)
