"""Quark's `search`: coordinate ascent on the joint turn, judged by rollouts.

Pieces are turned one at a time. A turn is judged by playing on from it for a few plies, with
Advanced on both sides, and a node is one simulated turn. All candidates get the same rollout seeds
(common random numbers), so luck cancels when two are compared.
"""

import math
from typing import Annotated, Any

import numpy as np

from quintaquark.baselines.quark import classic
from quintaquark.baselines.search import Found, Meter, SearchingPlayer, is_spent
from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import int64, scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash
from quintaquark.games import Batch
from quintaquark.games.quark.rules import (
    FACED,
    FACINGS,
    SLOTS,
    VACANT,
    QuarkState,
    facing_in,
    opposite,
    play,
)
from quintaquark.games.rules import PLAYING, Int8s, Int64s, outcome

#: The lead that `assess` shows as about three quarters of a win.
_CLEAR_LEAD = 30
#: A rollout's turns for each side. It takes several to close a trap, or to fall into one.
_ROUNDS = 4
#: A piece further than this from every enemy just does as Advanced would.
_CONTACT = 3
#: The rollouts of the first pass over the pieces. Each further pass has twice as many.
_FIRST_ROLLOUTS = 3
#: What a win is worth, in strength.
_VICTORY = 16


def value_of_lead(lead: float) -> float:
    """A lead in strength as a value from -1 to 1."""
    return math.tanh(lead / _CLEAR_LEAD)


@inlined
def list_engaged(state: QuarkState, slots: Int8s, contact: int) -> int:
    """List and count the mover's pieces within `contact` steps of an enemy, nearest first."""
    side, found = state.mover, 0
    gaps = scratch(SLOTS, np.int8)
    for slot in range(SLOTS):
        gaps[slot] = classic.FAR
        for foe in range(SLOTS):
            if state.strength[side, slot] and state.strength[1 - side, foe]:
                there = opposite(state.square[1 - side, foe])
                gaps[slot] = min(gaps[slot], classic.DISTANCE[state.square[side, slot], there])
    for gap in range(1, contact + 1):
        for slot in range(SLOTS):
            if gaps[slot] == gap:
                slots[found] = slot
                found += 1
    return found


@inlined
def _holds(state: QuarkState, slot: int, facing: int) -> bool:
    """Whether a piece would face a friend or the wall. All such facings come to the same."""
    side = state.mover
    return bool(state.slot_at[side, FACED[state.square[side, slot], facing]] != VACANT)


@inlined
def list_other_facings(state: QuarkState, move: int, slot: int, facings: Int64s) -> int:
    """List and count the facings with which a piece would act otherwise than in `move`."""
    first, count = facing_in(move, slot), 0
    tried_holding = _holds(state, slot, first)
    for facing in range(FACINGS):
        holds = _holds(state, slot, facing)
        if facing != first and not (holds and tried_holding):
            tried_holding |= holds
            facings[count] = facing
            count += 1
    return count


@inlined
def with_facing(move: int, slot: int, facing: int) -> int:
    return move ^ (facing_in(move, slot) ^ facing) << (2 * slot)


class RolloutWork(Meter):
    #: The mean lead in strength after the best turn so far.
    lead: Annotated[float, np.float64]


@kernel
def _advanced(state: QuarkState, seed: int) -> int:
    return classic.choose(state, True, True, seed)[0]


@kernel
def _lead_after(
    states: Structs[QuarkState], work: RolloutWork, move: int, rollouts: int, seed: int
) -> float:
    """The mover's lead in strength, averaged over rollouts and over the replies in each.

    `states` are the position and room for a copy.
    """
    trial, side, lead = states[1], states[0].mover, 0.0
    for rollout in range(rollouts):
        if is_spent(work):
            return -np.inf
        states[1] = states[0]
        for ply in range(2 * _ROUNDS):
            if trial.ending == PLAYING:
                ply_seed = counter_hash(seed, 2 * _ROUNDS * rollout + ply)
                play(trial, _advanced(trial, ply_seed) if ply else move)
            if ply % 2:
                lead += trial.total[side] - trial.total[1 - side] + _VICTORY * outcome(trial, side)
        work.nodes += 2 * _ROUNDS
    return lead / (rollouts * _ROUNDS)


@inlined
def _turn_piece(
    states: Structs[QuarkState], work: RolloutWork, move: int, slot: int, rollouts: int, seed: int
) -> int:
    """`move`, whose lead is `work.lead`, with the best facing for one piece."""
    facings = scratch(FACINGS, np.int64)
    for facing in facings[: list_other_facings(states[0], move, slot, facings)]:
        candidate = with_facing(move, slot, facing)
        lead = _lead_after(states, work, candidate, rollouts, seed)
        if lead > work.lead:
            move, work.lead = candidate, lead
    return move


@entry
def _improve(states: Structs[QuarkState], works: Structs[RolloutWork], seed: int) -> int:
    work, move = works[0], _advanced(states[0], seed)
    slots = scratch(SLOTS, np.int8)
    engaged = list_engaged(states[0], slots, _CONTACT)
    rollouts = int64(_FIRST_ROLLOUTS)
    while True:
        # New rollouts undo the choices that only the old ones favoured.
        seed = counter_hash(seed, SLOTS)
        lead = _lead_after(states, work, move, rollouts, seed)
        if is_spent(work):
            return move
        work.lead = lead
        if engaged == 0:
            return move
        for slot in slots[:engaged]:
            move = _turn_piece(states, work, move, slot, rollouts, seed)
        rollouts *= 2


class RolloutPlayer(SearchingPlayer):
    default_nodes = 4000
    nodes_a_second = 600_000
    work_type = RolloutWork

    def _search(self, games: Batch, row: int, works: Structs[Any], seed: int) -> Found:
        # The value of a search that is too short for its first rollouts.
        totals, mover = games.states["total"][row], games.states["mover"][row]
        works["lead"] = int(totals[mover]) - int(totals[1 - mover])
        move = _improve(games.states[row : row + 1].repeat(2), works, seed)
        return move, value_of_lead(works["lead"][0]), None
