"""Choosing a Quark turn by coordinate ascent on a risk network's value.

It starts from Advanced's turn, and turns one piece at a time while that raises the strength that
the foe is expected to lose, less its own. No reply is simulated: `lookahead.py` adds that.
Throughout, `states[0]` is the position and `states[1]` is room for a copy.
"""

import math

import numpy as np

from quintaquark.baselines.layers import Weights
from quintaquark.baselines.quark import classic
from quintaquark.baselines.quark.networks.risks import (
    OFFSET,
    PIECES,
    SIGHT,
    Accumulator,
    clear,
    commit_delta,
    evaluate_delta,
    list_kinds,
    list_squares,
)
from quintaquark.baselines.quark.search import list_engaged, list_other_facings, with_facing
from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import int64, scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash, uniform
from quintaquark.games.quark.rules import FACINGS, SLOTS, QuarkState, facing_in, play

#: Further from every enemy, a piece's step changes nothing that the network sees of them.
CONTACT = SIGHT + 1
_MOST_PASSES = 3
ALL_SLOTS = -1
#: A smaller gain is rounding.
LEAST_GAIN = 1e-4


@kernel
def evaluate_turn(
    network: Weights, accumulator: Accumulator, states: Structs[QuarkState], move: int
) -> float:
    """What it would gain to replace the accumulator's position by the one that `move` makes."""
    states[1] = states[0]
    play(states[1], move)
    list_squares(states[1], states[0].mover, accumulator.trial_squares)
    return evaluate_delta(network, accumulator)


@kernel
def set_stakes(accumulator: Accumulator, state: QuarkState, viewer: int, foe_weight: float) -> None:
    """Empty the accumulator, for turns of `viewer` with the pieces of `state` or some of them.

    The mover's foe's pieces count `foe_weight` times their strength, whoever the viewer is.
    """
    list_kinds(state, viewer, accumulator.kinds)
    for piece in range(PIECES):
        side = piece // SLOTS
        stake = (1.0 if side == state.mover else foe_weight) * (-1 if side == viewer else 1)
        accumulator.stakes[piece] = stake * state.strength[side, piece % SLOTS]
    accumulator.biases[:] = 0
    clear(accumulator)


@kernel
def make_turn(
    network: Weights, accumulator: Accumulator, states: Structs[QuarkState], move: int
) -> None:
    evaluate_turn(network, accumulator, states, move)
    commit_delta(accumulator)


@kernel
def load_turn(
    network: Weights,
    accumulator: Accumulator,
    states: Structs[QuarkState],
    move: int,
    foe_weight: float,
) -> None:
    """Fill the accumulator with the position that `move` makes of `states[0]`."""
    set_stakes(accumulator, states[0], int64(states[0].mover), foe_weight)
    make_turn(network, accumulator, states, move)


@inlined
def _gumbel_noise(noise: float, seed: int, slot: int, facing: int) -> float:
    # Advanced's ties take the seed's counters below `SLOTS`.
    sample = uniform(counter_hash(counter_hash(seed, SLOTS), FACINGS * slot + facing))
    return -noise * math.log(1e-30 - math.log(1 - sample)) if noise else 0.0


@inlined
def noise_gain(noise: float, seed: int, move: int, slot: int, facing: int) -> float:
    """What exploration adds to the gain of turning a piece."""
    before = _gumbel_noise(noise, seed, slot, facing_in(move, slot))
    return _gumbel_noise(noise, seed, slot, facing) - before


@kernel
def turn_piece(
    network: Weights,
    accumulator: Accumulator,
    states: Structs[QuarkState],
    move: int,
    slot: int,
    noise: float,
    seed: int,
) -> int:
    """`move`, which the accumulator holds, with the best facing for one piece."""
    facings = scratch(FACINGS, np.int64)
    for facing in facings[: list_other_facings(states[0], move, slot, facings)]:
        candidate = with_facing(move, slot, facing)
        bonus = noise_gain(noise, seed, move, slot, facing)
        if evaluate_turn(network, accumulator, states, candidate) + bonus > LEAST_GAIN:
            commit_delta(accumulator)
            move = candidate
    return move


@kernel
def ascend(
    network: Weights,
    accumulator: Accumulator,
    states: Structs[QuarkState],
    contact: int,
    noise: float,
    seed: int,
    movable: int,
) -> int:
    """The best turn found under the accumulator's stakes. Its position stays in the accumulator.

    `noise` is the temperature of Gumbel noise on each facing, for exploration in self-play.
    `movable` has a bit for each slot that may be turned, if it is within `contact` steps of an
    enemy. The others keep Advanced's facing.
    """
    state = states[0]
    move = classic.choose(state, True, True, seed)[0]
    make_turn(network, accumulator, states, move)
    slots, stale = scratch(SLOTS, np.int8), scratch(SLOTS, np.bool_)
    engaged, squares = list_engaged(state, slots, contact), state.square[state.mover]
    stale[:] = True  # a piece is tried again only once a piece in its sight has turned
    for _ in range(_MOST_PASSES):
        for slot in slots[:engaged]:
            if stale[slot] and (movable >> slot) & 1:
                before, stale[slot] = move, False
                move = turn_piece(network, accumulator, states, move, int64(slot), noise, seed)
                if move != before:
                    for other in range(SLOTS):
                        stale[other] |= OFFSET[squares[slot], squares[other]] >= 0
    return move


@kernel
def best_turn(
    network: Weights,
    accumulator: Accumulator,
    states: Structs[QuarkState],
    foe_weight: float,
    noise: float,
    seed: int,
    movable: int,
) -> int:
    """`ascend` for the pieces in contact, under the stakes that `foe_weight` gives."""
    set_stakes(accumulator, states[0], int64(states[0].mover), foe_weight)
    return ascend(network, accumulator, states, int64(CONTACT), noise, seed, movable)
