"""The hand-written evaluation of Quinta's alpha-beta search, updated move by move.

A table gives what a stone on a cell would do along one line, for every window of eight neighbours.
The answer is a word of small counters, its *traits*, so that a cell's four lines simply add up. In
the patterns `*` is the stone, `X` its side, `O` the foe and `.` an empty point.
"""

import functools
import warnings
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import int32, int64, lowest_bit, uint64
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash
from quintaquark.games.quinta import rules
from quintaquark.games.quinta.lines import (
    CELL_AT,
    CELLS,
    CENTRE,
    DIRECTIONS,
    EDGE,
    LINE_OF,
    LINES,
    MAX_SIZE,
    OWN_RUN,
    RAYS,
    REACH,
    rays_at,
    square,
)
from quintaquark.games.quinta.rules import ROW_TO_WIN, QuintaState
from quintaquark.games.rules import Bools, Int8s, Int64s

Shapes = NDArray[np.int32]

#: What the stone is worth, in the weights below.
POTENTIAL = 0xFF
#: The rows that it makes. Threes are open; an open four has two points that complete it.
THREES, FOURS, OPEN_FOURS, FIVES = (0b111 << shift for shift in (8, 11, 14, 17))
#: The lines on which it threatens a pair, `*OO.`, and the pairs that it takes, `*OOX`.
ATTACKS, CAPTURES = 0b111 << 20, 0b1111 << 23
#: How near it is to being taken: `.*X.` counts once, and `O*X.` or `.*XO` three times.
RISK = 0b1111 << 27
_EXPOSED_RISK = 3

#: The weights of a stone's potential.
_OPEN_TWO = 1
_CLOSED_THREE = 6
_OPEN_THREE = 11
_FOUR = 25
_OPEN_FOUR = 40
_FIVE = 32
#: Extra for an open two or three that has more than the fewest ways to grow.
_ROOMY_TWO = 2
_ROOMY_THREE = 7
_ATTACK = 7
_CAPTURE = 31

_SIDE_BITS = 2 * REACH
_WINDOWS = np.arange(1 << 2 * _SIDE_BITS)

_FIRST_BIT, _LAST_BIT = 2 * REACH, 2 * (REACH + MAX_SIZE - 1)
_NEAR = 3 * (MAX_SIZE + 1)

#: A point is worth `potential * (potential + _LINEAR)`, so lines that cross beat lines that don't.
_LINEAR = 3
#: These weights and the keystones' are in 1024ths. The mover gets to use its points first.
_MOVER = 160
_OPPONENT = 92
#: A stone at risk costs in proportion to the rows that run through it: most, if it is a keystone.
_MOVER_KEYSTONE = 400
_OPPONENT_KEYSTONE = 1700
#: Each pair taken is worth more than the last, and so is each threat to take another.
_PAIR = 270
_PAIR_GROWTH = 74
_PRESSURE = 60
_PRESSURE_GROWTH = 23
_MAX_PRESSURE = 20
_TEMPO = 100
_MAX_VALUE = 10_000


@inlined
def count(traits: int, field: int) -> int:
    return (traits & field) // (field & -field)


@inlined
def window_at(line: int, bit: int) -> int:
    """The four squares behind the one at `bit` and the four ahead of it."""
    return (line >> (bit - _SIDE_BITS)) & 0xFF | (line >> (bit + 2 - _SIDE_BITS)) & 0xFF00


@functools.cache
def shape_table() -> Shapes:
    """Traits by window and side."""
    return np.stack([_traits(side) for side in (0, 1)], 1).astype(np.int32)


def _ways_to(goal: Bools, side: int) -> Int64s:
    """For each window, how many of its empty points would make it a `goal`."""
    ways = np.zeros_like(_WINDOWS)
    for bit in range(0, 2 * _SIDE_BITS, 2):
        ways += (_WINDOWS >> bit & 3 == 0) & goal[_WINDOWS | (side + 1) << bit]
    return ways


def _traits(side: int) -> Int64s:
    lines = _WINDOWS & 0xFF | (_WINDOWS & 0xFF00) << 2
    behind, ahead = rays_at.py_func(lines, _SIDE_BITS, side)  # type: ignore[attr-defined]

    def flanked(one: str, other: str = "") -> Int64s:
        """In how many of the two ways the stone's rays begin like these."""
        first, second = (np.char.startswith(RAYS, start) for start in (one, other))
        ways: Int64s = 1 * (first[behind] & second[ahead]) + (first[ahead] & second[behind])
        return ways

    # Each shape is one stone short of a better one.
    five = 1 + OWN_RUN[behind] + OWN_RUN[ahead] >= ROW_TO_WIN
    to_five = _ways_to(five, side)
    to_open_four, to_four = _ways_to(to_five > 1, side), _ways_to(to_five > 0, side)
    to_open_three = _ways_to(to_open_four > 0, side)
    best_first: list[tuple[Bools, int, Any]] = [
        (five, FIVES, _FIVE),
        (to_five > 1, OPEN_FOURS, _OPEN_FOUR),
        (to_five > 0, FOURS, _FOUR),
        (to_open_four > 0, THREES, _OPEN_THREE + _ROOMY_THREE * (to_open_four - 1)),
        (to_four > 0, 0, _CLOSED_THREE),
        (to_open_three > 0, 0, _OPEN_TWO + _ROOMY_TWO * (to_open_three > 2)),
    ]
    row = np.select(
        [found for found, _, _ in best_first],
        [_one(field) + weight for _, field, weight in best_first],
    )
    risk = flanked("X.", ".") + _EXPOSED_RISK * (flanked("X.", "O") + flanked("XO", "."))
    traits: Int64s = (
        row
        + (flanked("OO.") > 0) * (_one(ATTACKS) + _ATTACK)
        + flanked("OOX") * (_one(CAPTURES) + _CAPTURE)
        + risk * _one(RISK)
    )
    return traits


def _one(field: int) -> int:
    return field & -field


class SearchPosition(QuintaState):
    """A position in the search. It begins as a game's state does, so the rules play on it."""

    board_key: Annotated[int, np.int64]
    #: The span of cells that are near enough to a stone to matter.
    first: Annotated[int, np.uint32]
    stop: Annotated[int, np.uint32]
    occupant: Annotated[Int8s, np.int8, CELLS]
    #: By side and cell, summed over the four lines.
    traits: Annotated[Shapes, np.int32, 2, CELLS]


def new_stack(states: Structs[QuintaState], plies: int) -> Structs[SearchPosition]:
    """Room for a position at each ply. The first is `states[0]`, ready for `init_traits`."""
    stack = SearchPosition.empty(plies)
    stack[:1].view(np.uint8).fill(0)
    for name in QuintaState.dtype.names or ():
        stack[name][0] = states[name][0]
    return stack


# A position begins with the game's own fields on purpose, which Numba remarks on as it compiles.
warnings.filterwarnings("ignore", r"Record\(plies.* has been considered a subtype")


@inlined
def _include(position: SearchPosition, cell: int) -> None:
    position.first = max(0, min(int64(position.first), cell - _NEAR))
    position.stop = min(CELLS, max(int64(position.stop), cell + _NEAR + 1))


@kernel
def init_traits(position: SearchPosition, shapes: Shapes) -> None:
    """Fill in the fields that a position adds to the game's state. They start as zeros."""
    position.first = position.stop = CENTRE
    _include(position, CENTRE)
    for cell in range(CELLS):
        position.occupant[cell] = square(position.lines, cell)
        if 0 < position.occupant[cell] < EDGE:
            _include(position, cell)
    for line in range(LINES):
        for bit in range(_FIRST_BIT, _LAST_BIT + 1, 2):
            if position.lines[line] >> bit & 3 != EDGE:
                cell, window = CELL_AT[line, bit >> 1], window_at(position.lines[line], bit)
                for side in range(2):
                    position.traits[side, cell] += shapes[window, side]


@inlined
def _update_line(position: SearchPosition, line: int, before: int, shapes: Shapes) -> None:
    """Update the cells that see a change in a line."""
    after = position.lines[line]
    changed = before ^ after
    position.board_key ^= counter_hash(before, line) ^ counter_hash(after, line)
    bit = max(_FIRST_BIT, (lowest_bit(changed) & ~1) - 2 * REACH)
    while bit <= _LAST_BIT and changed >> (bit - 2 * REACH):
        if after >> bit & 3 != EDGE:
            # Unsigned indices spare Numba's test for negative ones.
            cell = uint64(CELL_AT[uint64(line), uint64(bit >> 1)])
            old, new = window_at(before, bit), window_at(after, bit)
            for side in range(2):
                position.traits[side, cell] += shapes[new, side] - shapes[old, side]
            position.occupant[cell] = after >> bit & 3
        bit += 2


@kernel
def make_move(parent: SearchPosition, child: SearchPosition, cell: int, shapes: Shapes) -> None:
    """Play a move on `child`, which is a copy of `parent`."""
    rules.play(child, rules.point_of(child, cell))
    _include(child, cell)
    captured = child.pairs[parent.mover] != parent.pairs[parent.mover]
    for index in range(LINES if captured else DIRECTIONS):
        line = index if captured else LINE_OF[cell, index]
        if child.lines[line] != parent.lines[line]:
            _update_line(child, line, parent.lines[line], shapes)


@inlined
def key_of(position: SearchPosition) -> int:
    pairs = position.pairs[0] * rules.PAIRS_TO_WIN + position.pairs[1]
    return position.board_key ^ counter_hash(pairs, LINES + position.mover)


@inlined
def pairs_needed(position: SearchPosition, side: int) -> int:
    return rules.PAIRS_TO_WIN - position.pairs[side]  # type: ignore[no-any-return]


@inlined
def wins(position: SearchPosition, side: int, traits: int) -> bool:
    """Whether a move with these traits ends the game."""
    return bool(traits & FIVES) or count(traits, CAPTURES) >= pairs_needed(position, side)


@kernel
def evaluate_side(position: SearchPosition, side: int) -> tuple[int, int]:
    """What a side could do with a move, as traits, and what its position is worth.

    A trait is set if any empty point has it, and `CAPTURES` is the most that one move takes.
    """
    # No branches and 32 bits throughout, so that the loop vectorises.
    available = captures = points = keystones = pressure = int32(0)
    own_stone = np.int8(side + 1)
    for cell in range(position.first, position.stop):
        occupant, traits = position.occupant[cell], position.traits[side, cell]
        free = int32(traits if occupant == 0 else 0)
        held = int32(traits if occupant == own_stone else 0)
        available = int32(available | free)
        captures = max(captures, int32(free & CAPTURES))
        points = int32(points + (free & POTENTIAL) * ((free & POTENTIAL) + _LINEAR))
        # The fields adjoin, so this counts eight for a capture and one for an attack.
        pressure = int32(pressure + count(free, ATTACKS | CAPTURES))
        keystones = int32(keystones + (held & POTENTIAL) * count(held, RISK))
    pairs = position.pairs[side]
    value = pairs * (_PAIR + _PAIR_GROWTH * pairs * pairs // 4)
    value += (_PRESSURE + _PRESSURE_GROWTH * pairs * pairs) * min(pressure, _MAX_PRESSURE) // 8
    if side == position.mover:
        value += _TEMPO + ((_MOVER * points - _MOVER_KEYSTONE * keystones) >> 10)
    else:
        value += (_OPPONENT * points - _OPPONENT_KEYSTONE * keystones) >> 10
    return available & ~CAPTURES | captures, value


@inlined
def clamped_lead(own_value: int, foe_value: int) -> int:
    """The mover's lead, kept well short of a won game's score."""
    return max(-_MAX_VALUE, min(_MAX_VALUE, own_value - foe_value))
