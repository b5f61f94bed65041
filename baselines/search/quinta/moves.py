"""Which moves the search tries, and in what order."""

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.search.quinta.position import pairs_needed, wins
from quintaquark.baselines.search.quinta.shapes import (
    ATTACKS,
    CAPTURES,
    FIVES,
    FOURS,
    OPEN_FOURS,
    POTENTIAL,
    RISK,
    THREES,
    count,
)
from quintaquark.games.jit import inlined, kernel
from quintaquark.games.jit.casts import int32, int64, uint32, uint64
from quintaquark.games.jit.machine import lowest_bit
from quintaquark.games.quinta.rules import is_legal, is_restricted
from quintaquark.games.rules import State

#: Each is a priority above a cell, so that the greatest is the most promising.
Moves = NDArray[np.int32]
_CELL_BITS = 10
_WORD = 64
NO_CELL = -1

#: What the foe threatens: nothing, to make an open four, or to win with its next stone.
CALM, PRESSED, CHECKED = range(3)

_ANY_FOUR = FOURS | OPEN_FOURS

# The parts of a move's priority.
_OWN_WEIGHT = 38
_FOE_WEIGHT = 14
_CAPTURE_BONUS = 700
_RISK_COST = 130
_BLOCK_BONUS = 400
_KILLER_BONUS = 300
_FIRST = 1 << 18
#: The potential of a threat that also builds on another line. A bare four has just less.
_LIVELY = 26


@inlined
def danger_of(position: State, foe: int) -> int:
    """From what the foe could do with a move."""
    if wins(position, 1 - position.mover, foe):
        return CHECKED
    return PRESSED if foe & OPEN_FOURS else CALM


@inlined
def wanted_traits(position: State, own: int, foe: int, quiescent: bool) -> tuple[int, int]:
    """A move is tried if it has one of the first traits, or denies the foe one of the second."""
    danger = danger_of(position, foe)
    if danger == CHECKED:
        # A capture may break the four, or lift the stone that brackets a fifth pair.
        return CAPTURES, FIVES if foe & FIVES else CAPTURES
    if danger == PRESSED and (quiescent or not own & CAPTURES):
        # An attack on a keystone answers a three too: the open four could then be broken.
        return _ANY_FOUR | CAPTURES | ATTACKS, _ANY_FOUR
    if quiescent:
        last_pair = pairs_needed(position, position.mover) == 1
        return _ANY_FOUR | THREES | CAPTURES | ATTACKS * last_pair, 0
    return POTENTIAL, POTENTIAL


@inlined
def is_sharp(position: State, cell: int) -> bool:
    """Whether a move takes a pair, or threatens in a way that may lead to more."""
    traits = position.traits[position.mover, cell]
    if traits & ATTACKS and pairs_needed(position, position.mover) == 1:
        return True
    return bool(traits & CAPTURES or traits & POTENTIAL >= _LIVELY)


@inlined
def is_forcing(position: State, cell: int) -> bool:
    return bool(position.traits[position.mover, cell] & (THREES | _ANY_FOUR))


@inlined
def _priority(position: State, cell: int) -> int:
    own, foe = position.traits[position.mover, cell], position.traits[1 - position.mover, cell]
    return (  # type: ignore[no-any-return]
        _OWN_WEIGHT * (own & POTENTIAL)
        + _FOE_WEIGHT * (foe & POTENTIAL)
        + _CAPTURE_BONUS * count(own, CAPTURES)
        - _RISK_COST * count(own, RISK)
        + _BLOCK_BONUS * (foe & (OPEN_FOURS | FIVES) != 0)
        + _FIRST * wins(position, position.mover, own)
    )


@inlined
def _matches(position: State, wanted: tuple[int, int], start: int) -> int:
    """A bit for each wanted cell of a word's worth from `start`. The loop vectorises."""
    own, foe = position.traits[position.mover], position.traits[1 - position.mover]
    found = 0
    for cell in range(uint32(start), uint32(min(start + _WORD, position.stop))):
        traits = int32(own[cell] & wanted[0] | foe[cell] & wanted[1])
        found |= int64((traits != 0) & (position.occupant[cell] == 0)) << (cell - start)
    return found


@kernel
def list_moves(
    position: State, wanted: tuple[int, int], hints: tuple[int, int], work: State, moves: Moves
) -> int:
    """Fill `moves` and count them. The hints are a cell to try first and one to try early."""
    listed = 0
    for start in range(int64(position.first), int64(position.stop), _WORD):
        found = _matches(position, wanted, start)
        while found:
            cell = uint32(start + lowest_bit(found))
            found &= found - 1
            if not is_restricted(position) or is_legal(position, cell):
                priority = _priority(position, cell) + work.history[position.mover, cell]
                priority += _FIRST * (cell == hints[0]) + _KILLER_BONUS * (cell == hints[1])
                moves[listed] = priority << _CELL_BITS | cell
                listed += 1
    return listed


@inlined
def take_best(moves: Moves, left: int) -> int:
    """Remove the most promising of the first `left` moves, and give its cell."""
    best = moves[0]
    for index in range(uint64(left)):
        best = max(best, moves[index])
    last = moves[left - 1]
    for index in range(uint64(left)):
        moves[index] = last if moves[index] == best else moves[index]
    return best & ((1 << _CELL_BITS) - 1)  # type: ignore[no-any-return]
