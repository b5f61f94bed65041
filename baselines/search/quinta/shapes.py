"""What a stone on a cell does along one line, for every window of eight neighbours.

The answer is a word of small counters, its traits, so that a cell's four lines simply add up.
In the patterns `*` is the stone, `X` its side, `O` the foe and `.` an empty point.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quintaquark.games.jit import inlined
from quintaquark.games.quinta.lines import OWN_RUN, RAYS, REACH, rays_at
from quintaquark.games.quinta.rules import ROW_TO_WIN
from quintaquark.games.rules import Bools, Int64s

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
