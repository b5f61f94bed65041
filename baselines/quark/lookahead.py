"""Choosing a Quark turn by the line that it leads to: the turn, the foe's reply, and so on.

Each turn of a line is one that `risk_search.py` found, and the line is worth the mean of its
positions. Then the first turn is changed one piece at a time. A change matters only nearby, so
only the pieces near it choose their later turns again, and the rest of the line stands.

Beside strength, the search has an `Objective`: to close in, and to be ahead when the turns end.

For each ply of a line, `states[ply]` is the position before it and `accumulators[ply]` holds the
one after it. `accumulators[MOST_PLIES + ply]` is room for a copy.
"""

from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.checkpoints import MOST_PLIES
from quintaquark.baselines.layers import Weights
from quintaquark.baselines.quark.classic import DISTANCE, FAR
from quintaquark.baselines.quark.networks.risks import (
    GONE,
    PIECES,
    Accumulator,
    Int16s,
    commit_delta,
    new_accumulators,
    worth,
)
from quintaquark.baselines.quark.risk_search import (
    ALL_SLOTS,
    CONTACT,
    LEAST_GAIN,
    ascend,
    evaluate_turn,
    make_turn,
    noise_gain,
    set_stakes,
    turn_piece,
)
from quintaquark.baselines.quark.search import list_engaged, list_other_facings, with_facing
from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import int64, scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.games.quark.rules import (
    FACED,
    FACINGS,
    SIZE,
    SLOTS,
    SQUARES,
    VACANT,
    QuarkState,
    opposite,
    play,
    turns_left,
)
from quintaquark.games.rules import PLAYING, Int8s, Int64s

#: The objective of an even game that is far from its limit.
_FOE_WEIGHT, DISTANCE_COST = 1.3, 0.014
#: The foe's weight at the limit for the side that leads, and the most that either side has.
_LEAST_FOE_WEIGHT, _MOST_FOE_WEIGHT = 0.5, 2.6
#: The last turns over which the side that leads grows careful, and the side that trails bold.
_CAREFUL_TURNS, _BOLD_TURNS = 30, 15
#: A side with so many times its foe's strength need not be careful.
_SAFE_RATIO = 2
#: About as many plies as a trapped piece has left.
_PLIES_TO_CAPTURE = 4
#: Within so many steps of an enemy, the network alone places a piece.
_NEAR = 3

_WHOLE_BOARD = 2 * SIZE
#: The pieces so near an enemy have their facings tried by the line.
_FRONT = 4
#: The pieces so near a change choose again.
_REACH = 2
#: A change is dropped once it loses so much strength, and with each ply this share of that.
_MARGIN, _NARROWING = 2.0, 0.2
#: No further facing is tried after so much of the accumulators' `work`. It bounds a turn's time.
_MOST_WORK = 33_000


class Objective(NamedTuple):
    #: The foe's pieces count so many times their strength.
    foe_weight: float
    #: Each step between a piece and the nearest enemy costs this share of its strength.
    distance_cost: float
    #: A piece that is captured counts this share more than one that is only sure to be.
    capture_bonus: float


#: Strength and nothing else.
STRENGTH_ONLY = Objective(1.0, 0.0, 0.0)


@kernel
def match_objective(state: QuarkState) -> Objective:
    """The mover's objective in a match. It ignores a turn limit that only truncates."""
    ratio = state.total[state.mover] / state.total[1 - state.mover]
    # Trading at the ratio of the armies keeps that ratio, and brings elimination nearer.
    foe_weight, distance_cost = min(max(ratio, _FOE_WEIGHT), _MOST_FOE_WEIGHT), DISTANCE_COST
    if not state.adjudicate:
        return Objective(foe_weight, distance_cost, 0.0)
    turns = turns_left(state, state.mover)
    if ratio < 1 and turns < _BOLD_TURNS:
        foe_weight = _MOST_FOE_WEIGHT + (foe_weight - _MOST_FOE_WEIGHT) * turns / _BOLD_TURNS
    elif 1 < ratio < _SAFE_RATIO and turns < _CAREFUL_TURNS:
        foe_weight = _LEAST_FOE_WEIGHT + (foe_weight - _LEAST_FOE_WEIGHT) * turns / _CAREFUL_TURNS
        distance_cost *= turns / _CAREFUL_TURNS
    # Favour captures now over threats, the more so the fewer plies are left to carry one out.
    later_plies = 2 * state.max_turns - state.plies - 1
    return Objective(foe_weight, distance_cost, _PLIES_TO_CAPTURE / (later_plies + 0.1))


@inlined
def add_source(gaps: Int8s, source: int) -> None:
    """Add a square to those that `gaps` gives each square's distance from."""
    for square in range(SQUARES):
        gaps[square] = min(gaps[square], DISTANCE[source, square])


@kernel
def set_objective(
    accumulator: Accumulator, state: QuarkState, viewer: int, objective: Objective
) -> None:
    """`set_stakes`, with the biases that the mover's objective calls for."""
    set_stakes(accumulator, state, viewer, objective.foe_weight)
    side, gaps = state.mover, scratch(SQUARES, np.int8)
    gaps[:] = FAR
    for slot in range(SLOTS):
        if state.strength[1 - side, slot]:
            there = state.square[1 - side, slot]
            add_source(gaps, opposite(there) if viewer == side else there)
    for square in range(SQUARES):
        accumulator.biases[side, square] = objective.distance_cost * max(gaps[square] - _NEAR, 0)
    accumulator.biases[:, GONE] = objective.capture_bonus


def memory_for(
    network: Structs[Weights], start: Structs[QuarkState]
) -> tuple[Structs[Weights], Structs[Accumulator], Any]:
    """The network, accumulators and states for one thread's searches from `start[0]`."""
    return network, new_accumulators(network, 2 * MOST_PLIES), start.repeat(MOST_PLIES + 1)


@kernel
def _turn_near(
    network: Weights, accumulator: Accumulator, states: Structs[QuarkState], move: int, gaps: Int8s
) -> int:
    """`move` with the best facing for each piece within reach by `gaps`, nearest first."""
    state = states[0]
    for gap in range(_REACH + 1):
        for slot in range(SLOTS):
            if state.strength[state.mover, slot] and gaps[state.square[state.mover, slot]] == gap:
                move = turn_piece(network, accumulator, states, move, slot, 0.0, int64(0))
    return move


@inlined
def _with_attack(state: QuarkState, move: int, victim: int) -> int:
    """`move` with all of an enemy's neighbours facing it, if together they capture it."""
    side, attack, damage = state.mover, move, 0
    square = opposite(state.square[1 - side, victim])
    for way in range(FACINGS):
        slot = state.slot_at[side, FACED[square, way]]
        if slot != VACANT:
            damage += state.strength[side, slot]
            attack = with_facing(attack, slot, (way + 2) % FACINGS)
    return attack if damage > state.strength[1 - side, victim] else move


@kernel
def _answer(
    network: Weights,
    accumulator: Accumulator,
    states: Structs[QuarkState],
    move: int,
    before: Int16s,
    after: Int16s,
) -> int:
    """`move`, which followed the foe's turn to the squares `before`, mended for those `after`."""
    state, gaps = states[0], scratch(SQUARES, np.int8)
    gaps[:] = FAR
    for piece in range(PIECES):
        if before[piece] != after[piece]:
            for square in before[piece], after[piece]:
                if square != GONE:
                    add_source(gaps, opposite(square))
    make_turn(network, accumulator, states, move)
    # One piece at a time would never find a joint attack, since its first attacker gains nothing.
    foe = 1 - state.mover
    for victim in range(SLOTS):
        living = accumulator.squares[foe * SLOTS + victim] != GONE
        if living and gaps[opposite(state.square[foe, victim])] <= 1:
            attack = _with_attack(state, move, victim)
            if attack != move and evaluate_turn(network, accumulator, states, attack) > 0:
                commit_delta(accumulator)
                move = attack
    return _turn_near(network, accumulator, states, move, gaps)


@inlined
def _advance(states: Structs[QuarkState], ply: int, line: Int64s) -> None:
    """Make the position before `ply`."""
    states[ply] = states[ply - 1]
    play(states[ply], line[ply - 1])


@kernel
def _try_facing(
    network: Weights,
    accumulators: Structs[Accumulator],
    states: Structs[QuarkState],
    line: Int64s,
    slot: int,
    facing: int,
    bonus: float,
) -> int:
    """Turn a piece in the line's first turn, if the line gains by it. Returns the work done."""
    state, first, kept = states[0], accumulators[0], accumulators[MOST_PLIES:]
    trial = scratch(MOST_PLIES, np.int64)
    trial[0] = with_facing(line[0], slot, facing)
    gain = evaluate_turn(network, first, states, trial[0]) + bonus
    if gain < -_MARGIN:
        return first.touched_count  # type: ignore[no-any-return]
    kept[0] = accumulators[0]
    commit_delta(first)
    if gain < 0:
        # It may still be the first step of a joint move, so the pieces around may follow.
        square, gaps = state.square[state.mover, slot], scratch(SQUARES, np.int8)
        gaps[:] = FAR
        add_source(gaps, FACED[square, facing])
        gaps[square] = FAR
        trial[0] = _turn_near(network, first, states, trial[0], gaps)
    gain, margin, plies = worth(first) - worth(kept[0]), _MARGIN, 1
    while plies < len(line) and gain / plies + bonus > -margin:
        kept[plies] = accumulators[plies]
        before, after = kept[plies - 1].squares, accumulators[plies - 1].squares
        _advance(states, plies, trial)
        later = states[plies:]
        trial[plies] = _answer(network, accumulators[plies], later, line[plies], before, after)
        gain += (worth(accumulators[plies]) - worth(kept[plies])) * (-1 if plies % 2 else 1)
        margin *= _NARROWING
        plies += 1
    work = kept[0].touched_count
    for ply in range(plies):
        work += accumulators[ply].work - kept[ply].work
        if gain / plies + bonus > LEAST_GAIN:
            line[ply] = trial[ply]
        else:
            accumulators[ply] = kept[ply]
    return work  # type: ignore[no-any-return]


@kernel
def _extend_line(
    network: Weights,
    accumulators: Structs[Accumulator],
    states: Structs[QuarkState],
    line: Int64s,
    objective: Objective,
    seed: int,
) -> int:
    """Find the turns after `line[0]`. Returns the line's plies, which a game's end cuts short."""
    for ply in range(1, len(line)):
        _advance(states, ply, line)
        later, accumulator = states[ply:], accumulators[ply]
        if later[0].ending != PLAYING:
            return ply
        set_objective(accumulator, states[0], int64(later[0].mover), objective)
        line[ply] = ascend(network, accumulator, later, int64(CONTACT), 0.0, seed, int64(ALL_SLOTS))
    return len(line)


@kernel
def improve_turn(
    network: Weights,
    accumulators: Structs[Accumulator],
    states: Structs[QuarkState],
    move: int,
    plies: int,
    objective: Objective,
    least_gain: float,
    noise: float,
    seed: int,
) -> int:
    """`move`, which `accumulators[0]` holds, after one pass by lines of so many plies.

    Each change must gain more strength than `least_gain`.
    """
    room, slots = scratch(MOST_PLIES, np.int64), scratch(SLOTS, np.int8)
    room[0] = move
    line = room[: _extend_line(network, accumulators, states, room[:plies], objective, seed)]
    facings, work = scratch(FACINGS, np.int64), 0
    for ply in range(len(line)):
        work += accumulators[ply].work
    for slot in slots[: list_engaged(states[0], slots, _FRONT)]:
        for facing in facings[: list_other_facings(states[0], line[0], slot, facings)]:
            if work < _MOST_WORK:
                bonus = noise_gain(noise, seed, line[0], slot, facing) - least_gain
                work += _try_facing(network, accumulators, states, line, int64(slot), facing, bonus)
    return line[0]  # type: ignore[no-any-return]


@kernel
def best_line(
    network: Weights,
    accumulators: Structs[Accumulator],
    states: Structs[QuarkState],
    plies: int,
    objective: Objective,
    noise: float,
    seed: int,
) -> int:
    """The first turn of the best line found, whose position stays in `accumulators[0]`."""
    first = accumulators[0]
    set_objective(first, states[0], int64(states[0].mover), objective)
    move = ascend(network, first, states, int64(_WHOLE_BOARD), noise, seed, int64(ALL_SLOTS))
    return improve_turn(network, accumulators, states, move, plies, objective, 0.0, noise, seed)
