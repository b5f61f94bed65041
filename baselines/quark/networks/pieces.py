"""The inputs of Quark's policy network: hand-made features for each living piece and facing.

With a `sight`, the network also has an embedding for whatever stands near the square on which the
piece would end.
"""

import functools
from typing import NamedTuple

import numpy as np

from quintaquark.baselines.layers import Float32s, Int32s
from quintaquark.baselines.quark.classic import DISTANCE
from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import copy_bytes, fill_bytes, int64, lowest_bit, scratch
from quintaquark.games.quark.encoding import COL, FOE_STRENGTH, OWN_STRENGTH, ROW, STRENGTH
from quintaquark.games.quark.rules import FACED, FACINGS, SIZE, SLOTS, SQUARES, STRENGTHS
from quintaquark.games.rules import Int8s, Int64s

FEATURES = 32
_CLASSES = len(STRENGTHS)
_FAR = 2 * SIZE
_STRONGEST = max(STRENGTHS)
#: What a piece may see on a square: a friend of each class, a foe of each, or the wall.
CONTENTS = 2 * _CLASSES + 1
_NOTHING, _WALL = -1, CONTENTS - 1
_SQUARES_AND_WALL = SQUARES + 1
#: By strength, its class.
_RANKS = np.array([strength.bit_length() - 1 for strength in range(_STRONGEST + 1)], np.int8)

# Maps of one position, a value for each square. "Reach" is the strength of the adjacent pieces, and
# "zone" that of the pieces two steps away. A foe is exposed if our reach exceeds its strength.
OWN, FOE, OWN_REACH, FOE_REACH, LASTING_REACH, OWN_ZONE, FOE_ZONE, EXITS, NEAREST = range(9)
_MAP_BYTES = (NEAREST + _CLASSES) * SQUARES
_TO_WALL = np.array(
    [min(row, col, SIZE - 1 - row, SIZE - 1 - col) for row in range(SIZE) for col in range(SIZE)]
).astype(np.int8)


class PieceRows(NamedTuple):
    #: (pieces, FACINGS, FEATURES)
    features: Float32s
    #: Each piece's place in the flattened (positions, SLOTS).
    places: Int64s
    #: Where each position's pieces start.
    offsets: Int64s


@inlined
def _at(maps: Int8s, name: int, square: int) -> int:
    return maps[np.uint64(name * SQUARES + square)]  # type: ignore[no-any-return]


@inlined
def _is_empty(maps: Int8s, square: int) -> bool:
    return (_at(maps, OWN, square) | _at(maps, FOE, square)) == 0


@inlined
def _add_around(field: Int8s, square: int, steps: int, strength: int) -> None:
    distance = DISTANCE[square]
    for other in range(SQUARES):
        field[other] += strength if distance[other] == steps else 0


@kernel
def _fill_maps(planes: Int8s, maps: Int8s) -> None:
    fill_bytes(maps, 0, NEAREST * SQUARES)
    fill_bytes(maps[NEAREST * SQUARES :], _FAR, _CLASSES * SQUARES)
    for name, plane in ((OWN, OWN_STRENGTH), (FOE, FOE_STRENGTH)):
        copy_bytes(maps[name * SQUARES :], planes[plane], SQUARES)
    for square in range(SQUARES):
        strength = _at(maps, OWN, square)
        if strength:
            _add_around(maps[OWN_REACH * SQUARES :], square, 1, strength)
            _add_around(maps[OWN_ZONE * SQUARES :], square, 2, strength)
    for square in range(SQUARES):
        strength = _at(maps, FOE, square)
        if strength:
            _add_around(maps[FOE_REACH * SQUARES :], square, 1, strength)
            _add_around(maps[FOE_ZONE * SQUARES :], square, 2, strength)
            if _at(maps, OWN_REACH, square) <= strength:
                _add_around(maps[LASTING_REACH * SQUARES :], square, 1, strength)
            nearest = maps[(NEAREST + min(lowest_bit(strength), _CLASSES - 1)) * SQUARES :]
            for other in range(SQUARES):
                nearest[other] = min(nearest[other], DISTANCE[square, other])
            for way in range(FACINGS):
                exit_ = FACED[square, way]
                safe = _is_empty(maps, exit_) & (_at(maps, OWN_REACH, exit_) <= strength)
                maps[EXITS * SQUARES + square] += safe


@inlined
def _distances(maps: Int8s, square: int, rank: int) -> tuple[int, int, int]:
    """To the nearest weaker, equal and stronger foe of a piece in strength class `rank`."""
    weaker = stronger = _FAR
    for other in range(_CLASSES):
        distance = _at(maps, NEAREST + other, square)
        weaker = min(weaker, distance if other < rank else _FAR)
        stronger = min(stronger, distance if other > rank else _FAR)
    return weaker, int64(_at(maps, NEAREST + rank, square)), stronger


@inlined
def _write_features(maps: Int8s, start: int, strength: int, way: int, row: Float32s) -> None:
    unit, rank = np.float32(1 / _STRONGEST), min(lowest_bit(strength), _CLASSES - 1)
    target = int64(FACED[start, way])
    moves = _is_empty(maps, target)
    end = target if moves else start
    foe, attackers = _at(maps, FOE, target), _at(maps, OWN_REACH, target)
    can_capture = (foe > 0) & (attackers > foe)

    # The piece, and what it faces.
    for other in range(_CLASSES):
        row[other] = other == rank
    row[4] = moves
    row[5] = foe * unit
    row[6] = can_capture
    row[7] = can_capture * foe * unit
    row[8] = (foe > 0) & (strength > foe)
    row[9] = can_capture & (attackers - strength <= foe)

    # Danger and support on the square where it would end.
    row[10] = _at(maps, FOE_REACH, end) * unit
    row[11] = _at(maps, FOE_REACH, end) > strength
    row[12] = _at(maps, LASTING_REACH, end) > strength
    row[13] = _at(maps, LASTING_REACH, start) > strength
    row[14] = (_at(maps, OWN_REACH, end) - moves * strength) * unit / 2
    row[15] = _at(maps, OWN_ZONE, end) * unit / 2
    row[16] = _at(maps, FOE_ZONE, end) * unit / 2
    row[17] = 1 / (1 + _TO_WALL[end])

    # Around that square: ways out, foes that would be exposed, and foes whose way it would block.
    exits = free = exposed = cornered = hemmed = rival = 0
    for around in range(FACINGS):
        square = int64(FACED[end, around])
        is_free = (square != end) & (_is_empty(maps, square) | (square == start))
        free += is_free
        exits += is_free & (_at(maps, FOE_REACH, square) <= strength)
        neighbour = _at(maps, FOE, square)
        capturable = neighbour * (_at(maps, OWN_REACH, square) + moves * strength > neighbour)
        exposed = max(exposed, capturable)
        cornered = max(cornered, capturable * (_at(maps, EXITS, square) <= 1))
        hemmed = max(hemmed, (neighbour > 0) * (FACINGS - _at(maps, EXITS, square)))
        rival = max(rival, _at(maps, OWN, square) * (square != start) * moves)
    row[18] = exits / FACINGS
    row[19] = free / FACINGS
    row[20] = exposed * unit
    row[21] = exposed > 0
    row[22] = cornered * unit
    row[23] = hemmed / FACINGS
    row[24] = rival >= strength
    row[25] = _TO_WALL[end] - _TO_WALL[start]

    before, after = _distances(maps, start, rank), _distances(maps, end, rank)
    for kind in range(3):
        row[26 + kind] = after[kind] - before[kind]
        row[29 + kind] = np.float32(2) / np.float32(1 + after[kind])


@entry
def _fill(
    planes: Int8s, pieces: Int8s, features: Float32s, places: Int64s, offsets: Int64s
) -> None:
    maps, count = scratch(_MAP_BYTES, np.int8), 0
    for position in range(len(planes)):
        _fill_maps(planes[position], maps)
        offsets[position] = count
        for slot in range(SLOTS):
            piece = pieces[position, slot]
            if piece[STRENGTH]:
                start = (piece[ROW] * SIZE + piece[COL]) % SQUARES
                for way in range(FACINGS):
                    _write_features(maps, start, piece[STRENGTH], way, features[count, way])
                places[count] = position * SLOTS + slot
                count += 1


def piece_features(planes: Int8s, pieces: Int8s) -> PieceRows:
    living = np.count_nonzero(pieces[..., STRENGTH])
    features = np.empty((living, FACINGS, FEATURES), np.float32)
    rows = PieceRows(features, np.empty(living, np.int64), np.empty(len(planes), np.int64))
    _fill(planes, pieces, *rows)
    return rows


@functools.cache
def offsets_within(sight: int) -> list[tuple[int, int]]:
    """The squares that a piece sees, as steps ahead and to its right."""
    span = range(-sight, sight + 1)
    return [
        (ahead, right) for ahead in span for right in span if 0 < abs(ahead) + abs(right) <= sight
    ]


@functools.cache
def _squares_in_sight(sight: int) -> Int32s:
    """By square, facing and offset. Off the board it is `SQUARES`."""
    ahead, right = np.reshape(offsets_within(sight), (-1, 2)).T
    rows, cols = np.divmod(np.arange(SQUARES)[:, None, None], SIZE)
    rows, cols = (
        rows + np.stack([-ahead, right, ahead, -right]),
        cols + np.stack([right, ahead, -right, -ahead]),
    )
    on_board = (np.minimum(rows, cols) >= 0) & (np.maximum(rows, cols) < SIZE)
    return np.where(on_board, rows * SIZE + cols, SQUARES).astype(np.int32)


@entry
def _fill_bags(
    planes: Int8s, pieces: Int8s, in_sight: Int32s, bags: Int32s, starts: Int32s
) -> None:
    offsets, contents, count, rows = in_sight.shape[2], scratch(_SQUARES_AND_WALL, np.int8), 0, 0
    contents[SQUARES] = _WALL
    for position in range(len(planes)):
        for square in range(SQUARES):
            own = planes[position, OWN_STRENGTH, square // SIZE, square % SIZE]
            foe = planes[position, FOE_STRENGTH, square // SIZE, square % SIZE]
            contents[square] = _RANKS[np.uint64(max(own, foe))] + _CLASSES * (foe > 0)
        for piece in pieces[position]:
            if not piece[STRENGTH]:
                continue
            start, first = (
                piece[ROW] * SIZE + piece[COL],
                1 + _RANKS[piece[STRENGTH]] * CONTENTS * offsets,
            )
            itself, contents[start] = contents[start], _NOTHING
            for way in range(FACINGS):
                target = int64(FACED[start, way])
                seen = in_sight[target if contents[target] == _NOTHING else start, way]
                bags[count], starts[rows] = 0, count
                count, rows = count + 1, rows + 1
                for offset in range(offsets):
                    content = contents[np.uint64(seen[offset])]
                    bags[np.uint64(count)] = first + content * offsets + offset
                    count += content != _NOTHING
            contents[start] = itself
    starts[rows] = count


def bags_in_sight(planes: Int8s, pieces: Int8s, sight: int) -> tuple[Int32s, Int32s]:
    """For each facing of each living piece, its rows of the table, and where they start.

    Row 0 is the bias. The others are by the piece's class, what it sees, and the offset.
    """
    rows, in_sight = FACINGS * np.count_nonzero(pieces[..., STRENGTH]), _squares_in_sight(sight)
    bags, starts = (
        np.empty(rows * (1 + in_sight.shape[2]) + 1, np.int32),
        np.empty(rows + 1, np.int32),
    )
    _fill_bags(planes, pieces, in_sight, bags, starts)
    return bags[: starts[-1]], starts
