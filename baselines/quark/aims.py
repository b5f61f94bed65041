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

#: The aims of an even game that is far from its limit.
_GREED, PULL = 1.3, 0.014
#: Greed at the limit for the side that leads, and the most that either side has.
_LEAST_GREED, _MOST_GREED = 0.5, 2.6
#: The last turns over which the side that leads grows careful, and the side that trails bold.
_CAREFUL_TURNS, _BOLD_TURNS = 30, 15
#: A side with so many times its foe's strength need not be careful.
_SAFE_RATIO = 2
#: About as many plies as a trapped piece has left.
_PLIES_TO_CAPTURE = 4
#: Within so many steps of an enemy, the network alone places a piece.
_NEAR = 3


class Aims(NamedTuple):
    #: The foe's pieces count so many times their strength.
    greed: float
    #: Each step between a piece and the nearest enemy costs this share of its strength.
    pull: float
    #: A piece that is captured counts this share more than one that is only sure to be.
    haste: float


#: Strength and nothing else.
PLAIN = Aims(1.0, 0.0, 0.0)


@kernel
def aims_in(state: QuarkState) -> Aims:
    """The mover's aims in a match. A limit that only truncates decides nothing, and is ignored."""
    ratio = state.total[state.mover] / state.total[1 - state.mover]
    # Trading at the ratio of the armies keeps that ratio, and brings elimination nearer.
    greed, pull = min(max(ratio, _GREED), _MOST_GREED), PULL
    if not state.adjudicate:
        return Aims(greed, pull, 0.0)
    turns = turns_left(state, state.mover)
    if ratio < 1 and turns < _BOLD_TURNS:
        greed = _MOST_GREED + (greed - _MOST_GREED) * turns / _BOLD_TURNS
    elif 1 < ratio < _SAFE_RATIO and turns < _CAREFUL_TURNS:
        greed = _LEAST_GREED + (greed - _LEAST_GREED) * turns / _CAREFUL_TURNS
        pull *= turns / _CAREFUL_TURNS
    # A risk needs time to come true, and after the last ply it has none.
    later_plies = 2 * state.max_turns - state.plies - 1
    return Aims(greed, pull, _PLIES_TO_CAPTURE / (later_plies + 0.1))


@inlined
def add_source(gaps: Int8s, source: int) -> None:
    """Add a square to those that `gaps` gives each square's distance from."""
    for square in range(SQUARES):
        gaps[square] = min(gaps[square], DISTANCE[source, square])


@kernel
def set_aims(accumulator: Accumulator, state: QuarkState, viewer: int, aims: Aims) -> None:
    """`set_stakes`, with the biases that the mover's aims call for."""
    set_stakes(accumulator, state, viewer, aims.greed)
    side, gaps = state.mover, scratch(SQUARES, np.int8)
    gaps[:] = FAR
    for slot in range(SLOTS):
        if state.strength[1 - side, slot]:
            there = state.square[1 - side, slot]
            add_source(gaps, opposite(there) if viewer == side else there)
    for square in range(SQUARES):
        accumulator.biases[side, square] = aims.pull * max(gaps[square] - _NEAR, 0)
    accumulator.biases[:, GONE] = aims.haste
