"""The Quark turn that a risk network likes best. No reply is simulated.

It starts from Advanced's turn, and turns one piece at a time while that raises the strength that
the foe is expected to lose, less its own.
"""

import math

import numpy as np

from quintaquark.baselines.champion.ledger import accept, clear, price
from quintaquark.baselines.classic import quark as classic
from quintaquark.baselines.networks.surroundings import (
    GONE,
    OFFSET,
    PIECES,
    SIGHT,
    list_kinds,
    list_squares,
)
from quintaquark.baselines.piecewise import list_engaged, list_other_facings, with_facing
from quintaquark.games.chance import draw, fraction
from quintaquark.games.jit import entry, inlined, kernel
from quintaquark.games.jit.machine import scratch
from quintaquark.games.quark.rules import FACINGS, SLOTS, facing_in, play
from quintaquark.games.rules import State

#: Further from every enemy, a piece's step changes nothing that the network sees of them.
_CONTACT = SIGHT + 1
_MOST_PASSES = 3
#: A smaller gain is rounding.
_LEAST_GAIN = 1e-4


@kernel
def _gain(network: State, ledger: State, states: State, move: int) -> float:
    states[1] = states[0]
    play(states[1], move)
    list_squares(states[1], states[0].mover, ledger.trial_squares)
    return price(network, ledger)


@kernel
def enter(network: State, ledger: State, states: State, move: int, greed: float) -> None:
    """Fill the ledger with the position that `move` makes of `states[0]`. `states[1]` is room.

    The foe's pieces count `greed` times their strength.
    """
    state = states[0]
    list_kinds(state, state.mover, ledger.kinds)
    for piece in range(PIECES):
        side = piece // SLOTS
        stake = -1.0 if side == state.mover else greed
        ledger.stakes[piece] = stake * state.strength[side, piece % SLOTS]
    clear(ledger)
    _gain(network, ledger, states, move)
    accept(ledger)


@inlined
def _whim(noise: float, seed: int, slot: int, facing: int) -> float:
    lot = fraction(draw(seed, FACINGS * slot + facing))
    return -noise * math.log(1e-30 - math.log(1 - lot)) if noise else 0.0


@kernel
def _turn_piece(
    network: State, ledger: State, states: State, move: int, slot: int, noise: float, seed: int
) -> int:
    facings = scratch(FACINGS, np.int64)
    for facing in facings[: list_other_facings(states[0], move, slot, facings)]:
        rival = with_facing(move, slot, facing)
        whim = _whim(noise, seed, slot, facing) - _whim(noise, seed, slot, facing_in(move, slot))
        if _gain(network, ledger, states, rival) + whim > _LEAST_GAIN:
            accept(ledger)
            move = rival
    return move


@kernel
def best_turn(
    network: State, ledger: State, states: State, greed: float, noise: float, seed: int
) -> int:
    """The ledger is left with the position that it makes. `noise` is a temperature, in strength."""
    state = states[0]
    move = classic.choose(state, True, True, seed)[0]
    enter(network, ledger, states, move, greed)
    slots, stale = scratch(SLOTS, np.int8), scratch(SLOTS, np.bool_)
    engaged, squares = list_engaged(state, slots, _CONTACT), state.square[state.mover]
    stale[:] = True
    for _ in range(_MOST_PASSES):
        for slot in slots[:engaged]:
            if stale[slot]:
                before, stale[slot] = move, False
                move = _turn_piece(network, ledger, states, move, slot, noise, draw(seed, SLOTS))
                if move != before:
                    for other in range(SLOTS):
                        stale[other] |= OFFSET[squares[slot], squares[other]] >= 0
    return move


@entry
def choose(network: State, ledgers: State, states: State, seed: int) -> tuple[int, float]:
    """The move's code, and the lead in strength that the mover then expects."""
    ledger, lead = ledgers[0], 0.0
    move = best_turn(network[0], ledger, states, 1.0, 0.0, seed)
    for piece in range(PIECES):
        if ledger.squares[piece] != GONE:
            lead -= ledger.stakes[piece] * (1 - ledger.risks[piece])
    return move, lead
