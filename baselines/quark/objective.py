"""What a Quark search wants beside strength: to close in, and to be ahead when the turns end."""

from typing import NamedTuple

import numpy as np

from quintaquark.baselines.quark.classic import DISTANCE, FAR
from quintaquark.baselines.quark.networks.risks import GONE, Accumulator
from quintaquark.baselines.quark.risk_search import set_stakes
from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import scratch
from quintaquark.games.quark.rules import SLOTS, SQUARES, QuarkState, opposite, turns_left
from quintaquark.games.rules import Int8s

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
