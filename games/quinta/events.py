"""Quinta's short tactics, by exhaustive search of two plies."""

import numpy as np

from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import lowest_bit
from quintaquark.common.jit.structs import Structs
from quintaquark.games.quinta.lines import (
    CAPTURE_RAY,
    CELL_AT,
    DIRECTIONS,
    LOW_BITS,
    OWN_RUN,
    rays,
    rays_at,
)
from quintaquark.games.quinta.rules import (
    PAIRS_TO_WIN,
    ROW_TO_WIN,
    QuintaState,
    cell_of,
    is_legal,
    play,
    points,
)
from quintaquark.games.rules import PLAYING, Int8s, Int64s

MISSED_WIN, ALLOWED_LOSS, DOUBLE_THREAT = "missed win", "allowed loss", "double threat"
DEFINITIONS = {
    MISSED_WIN: "A move would have won at once, and another was played.",
    ALLOWED_LOSS: "The foe can now win at once, and some move would have prevented that.",
    DOUBLE_THREAT: "A move that leaves a win at once against every reply, captures included.",
}
#: The mover's outlook: it can win at once, or every move lets the foe win at once, or neither.
OPEN, WINNING, LOST = range(3)


@inlined
def _pairs_taken(state: QuintaState, cell: int) -> int:
    pairs = 0
    for direction in range(DIRECTIONS):
        behind, ahead = rays(state.lines, cell, direction, state.mover)
        pairs += int(behind == CAPTURE_RAY) + int(ahead == CAPTURE_RAY)
    return pairs


@inlined
def _can_win_on(state: QuintaState, line: int) -> bool:
    squares = state.lines[line]
    empty = ~(squares | squares >> 1) & LOW_BITS
    while empty:
        bit = lowest_bit(empty)
        empty &= empty - 1
        behind, ahead = rays_at(squares, bit, state.mover)
        if 1 + OWN_RUN[behind] + OWN_RUN[ahead] >= ROW_TO_WIN:
            return True
        if CAPTURE_RAY in (behind, ahead):
            pairs = state.pairs[state.mover] + _pairs_taken(state, CELL_AT[line, bit >> 1])
            if pairs >= PAIRS_TO_WIN:
                return True
    return False


@kernel
def _can_win(state: QuintaState) -> bool:
    """A row and a capture both need like stones that touch, so only busy lines are read."""
    for word in range(len(state.busy_lines)):
        busy = state.busy_lines[word]
        while busy:
            if _can_win_on(state, 64 * word + lowest_bit(busy)):
                return True
            busy &= busy - 1
    return False


@inlined
def _outlook(states: Structs[QuintaState], index: int, trial: Structs[QuintaState]) -> int:
    state = states[index]
    if state.ending != PLAYING:
        return OPEN
    if _can_win(state):
        return WINNING
    for point in range(points(state)):
        if is_legal(state, cell_of(state, point)):
            trial[0] = state
            play(trial[0], point)
            if not _can_win(trial[0]):
                return OPEN
    return LOST


@entry
def _judge_all(states: Structs[QuintaState], trial: Structs[QuintaState], found: Int8s) -> None:
    for index in range(len(states)):
        found[index] = _outlook(states, index, trial)


def outlooks(states: Structs[QuintaState]) -> Int8s:
    """For each position, whether its mover is `WINNING` or `LOST`, or the game is `OPEN`."""
    found = np.empty(len(states), np.int8)
    _judge_all(states, states[:1].copy(), found)
    return found


def count_events(states: Structs[QuintaState]) -> dict[str, Int64s]:
    """From a game's positions, which plies missed a win, allowed a loss or forced a win."""
    found = outlooks(states)
    before, after = found[:-1], found[1:]
    won = states["winner"][1:] == states["mover"][:-1]
    happened = {
        MISSED_WIN: (before == WINNING) & ~won,
        ALLOWED_LOSS: (before != LOST) & (after == WINNING),
        DOUBLE_THREAT: (before != WINNING) & (after == LOST),
    }
    return {kind: plies.astype(np.int64) for kind, plies in happened.items()}
