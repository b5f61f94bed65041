"""Quark's search: improve the joint turn piece by piece, against simulated replies.

A turn is judged by playing on from it for a few plies, with Advanced on both sides. A node is one
simulated turn. Every candidate meets the same futures, so luck cancels when two are compared.
"""

import numpy as np

from quintaquark.baselines.classic import quark as classic
from quintaquark.baselines.piecewise import list_engaged, list_other_facings, prospects, with_facing
from quintaquark.baselines.search.budget import METER, Budget, is_spent
from quintaquark.games.chance import draw
from quintaquark.games.jit import entry, inlined, kernel
from quintaquark.games.jit.casts import int64
from quintaquark.games.jit.machine import scratch
from quintaquark.games.quark.rules import (
    FACINGS,
    SLOTS,
    play,
)
from quintaquark.games.rules import PLAYING, State, outcome

DEFAULT_NODES = 4000

_WORK = np.dtype([*METER, ("lead", np.float64)])
#: A future's turns for each side. It takes several to close a trap, or to fall into one.
_ROUNDS = 4
#: A piece further than this from every enemy just does as Advanced would.
_CONTACT = 3
#: The futures of the first pass over the pieces. Each further pass has twice as many.
_FIRST_FUTURES = 3
#: What a win is worth, in strength.
_VICTORY = 16


@kernel
def _advanced(state: State, seed: int) -> int:
    return classic.choose(state, True, True, seed)[0]


@kernel
def _lead_after(states: State, work: State, move: int, futures: int, seed: int) -> float:
    """The mover's lead in strength, averaged over futures and over the replies in each.

    `states` are the position and room for a copy.
    """
    trial, side, lead = states[1], states[0].mover, 0.0
    for future in range(futures):
        if is_spent(work):
            return -np.inf
        states[1] = states[0]
        for ply in range(2 * _ROUNDS):
            if trial.ending == PLAYING:
                chance = draw(seed, 2 * _ROUNDS * future + ply)
                play(trial, _advanced(trial, chance) if ply else move)
            if ply % 2:
                lead += trial.total[side] - trial.total[1 - side] + _VICTORY * outcome(trial, side)
        work.nodes += 2 * _ROUNDS
    return lead / (futures * _ROUNDS)


@inlined
def _turn_piece(states: State, work: State, move: int, slot: int, futures: int, seed: int) -> int:
    """`move`, whose lead is `work.lead`, with the best facing for one piece."""
    facings = scratch(FACINGS, np.int64)
    for facing in facings[: list_other_facings(states[0], move, slot, facings)]:
        rival = with_facing(move, slot, facing)
        lead = _lead_after(states, work, rival, futures, seed)
        if lead > work.lead:
            move, work.lead = rival, lead
    return move


@entry
def _improve(states: State, works: State, seed: int) -> int:
    work, move = works[0], _advanced(states[0], seed)
    slots = scratch(SLOTS, np.int8)
    engaged = list_engaged(states[0], slots, _CONTACT)
    futures = int64(_FIRST_FUTURES)
    while True:
        # New futures undo the choices that only the old ones favoured.
        seed = draw(seed, SLOTS)
        lead = _lead_after(states, work, move, futures, seed)
        if is_spent(work):
            return move
        work.lead = lead
        if engaged == 0:
            return move
        for slot in slots[:engaged]:
            move = _turn_piece(states, work, move, slot, futures, seed)
        futures *= 2


def choose(state: State, seed: int, budget: Budget) -> tuple[int, float]:
    """The move's code, and the mover's prospects from -1 to 1."""
    works = np.zeros(1, _WORK)
    with budget.metering(works):
        move = _improve(np.repeat(state, 2), works, seed)
    return move, prospects(works["lead"][0])
