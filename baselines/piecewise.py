"""What the players share that improve a Quark turn one piece at a time."""

import math

import numpy as np

from quintaquark.baselines.classic import quark as classic
from quintaquark.games.jit import inlined
from quintaquark.games.jit.machine import scratch
from quintaquark.games.quark.rules import FACED, FACINGS, SLOTS, VACANT, facing_in, opposite
from quintaquark.games.rules import Int8s, Int64s, State

#: The lead that `assess` shows as about three quarters of a win.
_CLEAR_LEAD = 30


def prospects(lead: float) -> float:
    return math.tanh(lead / _CLEAR_LEAD)


@inlined
def list_engaged(state: State, slots: Int8s, contact: int) -> int:
    """List and count the mover's pieces that are in contact, those nearest to an enemy first."""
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
def _holds(state: State, slot: int, facing: int) -> bool:
    """Whether a piece would face a friend or the wall. All such facings come to the same."""
    side = state.mover
    return bool(state.slot_at[side, FACED[state.square[side, slot], facing]] != VACANT)


@inlined
def list_other_facings(state: State, move: int, slot: int, facings: Int64s) -> int:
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
