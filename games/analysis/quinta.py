"""Quinta's short tactics, by exhaustive search of two plies."""

import numpy as np

from quintaquark.games.jit import entry, inlined, kernel
from quintaquark.games.quinta.lines import CAPTURE_RAY, DIRECTIONS, OWN_RUN, rays
from quintaquark.games.quinta.rules import (
    PAIRS_TO_WIN,
    ROW_TO_WIN,
    cell_of,
    is_legal,
    play,
    points,
)
from quintaquark.games.rules import PLAYING, Int8s, Int64s, State

MATERIAL = "pairs"
DOUBLE_THREAT = "double threat"
#: The mover's outlook: it can win at once, or every move lets the foe win at once, or neither.
OPEN, WINNING, LOST = range(3)
_NO_POINT = -1


@inlined
def _wins(state: State, cell: int) -> bool:
    pairs, longest_row = np.int64(state.pairs[state.mover]), 1
    for direction in range(DIRECTIONS):
        behind, ahead = rays(state.lines, cell, direction, state.mover)
        pairs += np.int64(behind == CAPTURE_RAY) + np.int64(ahead == CAPTURE_RAY)
        longest_row = max(longest_row, 1 + OWN_RUN[behind] + OWN_RUN[ahead])
    return bool(pairs >= PAIRS_TO_WIN or longest_row >= ROW_TO_WIN)


@kernel
def _winning_point(state: State, likeliest: int) -> int:
    for step in range(points(state)):
        point = (likeliest + step) % points(state)
        cell = cell_of(state, point)
        if is_legal(state, cell) and _wins(state, cell):
            return point
    return _NO_POINT


@inlined
def _outlook(states: State, index: int, trial: State) -> int:
    state = states[index]
    if state.ending != PLAYING:
        return OPEN
    if _winning_point(state, 0) != _NO_POINT:
        return WINNING
    refutation = 0
    for point in range(points(state)):
        if is_legal(state, cell_of(state, point)):
            trial[0] = state
            play(trial[0], point)
            refutation = _winning_point(trial[0], refutation)
            if refutation == _NO_POINT:
                return OPEN
    return LOST


@entry
def _judge_all(states: State, trial: State, found: Int8s) -> None:
    for index in range(len(states)):
        found[index] = _outlook(states, index, trial)


def outlooks(states: State) -> Int8s:
    found = np.empty(len(states), np.int8)
    _judge_all(states, states[:1].copy(), found)
    return found


def events(states: State) -> dict[str, Int64s]:
    found = outlooks(states)
    before, after = found[:-1], found[1:]
    won = states["winner"][1:] == states["mover"][:-1]
    happened = {
        "missed win": (before == WINNING) & ~won,
        "allowed loss": (before != LOST) & (after == WINNING),
        DOUBLE_THREAT: (before != WINNING) & (after == LOST),
    }
    return {kind: plies.astype(np.int64) for kind, plies in happened.items()}
