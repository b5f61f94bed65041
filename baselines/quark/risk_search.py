"""The Quark turn that a risk network likes best. No reply is simulated.

It starts from Advanced's turn, and turns one piece at a time while that raises the strength that
the foe is expected to lose, less its own.
"""

import math

import numpy as np

from quintaquark.baselines.checkpoints import ModelConfig, Tensors
from quintaquark.baselines.quark import classic
from quintaquark.baselines.quark.networks.risks import (
    GONE,
    OFFSET,
    PIECES,
    SIGHT,
    accept,
    bake,
    clear,
    evaluate_delta,
    list_kinds,
    list_squares,
    new_accumulator,
)
from quintaquark.baselines.quark.search import (
    list_engaged,
    list_other_facings,
    prospects,
    with_facing,
)
from quintaquark.baselines.search import Meter, SearchBudget, SearchingPlayer, SearchResult
from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import int64, scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash, uniform
from quintaquark.games import Batch, Game
from quintaquark.games.quark.rules import FACINGS, SLOTS, facing_in, play
from quintaquark.games.rules import State

#: Further from every enemy, a piece's step changes nothing that the network sees of them.
_CONTACT = SIGHT + 1
_MOST_PASSES = 3
#: A smaller gain is rounding.
_LEAST_GAIN = 1e-4


@kernel
def _gain(network: State, accumulator: State, states: State, move: int) -> float:
    states[1] = states[0]
    play(states[1], move)
    list_squares(states[1], states[0].mover, accumulator.trial_squares)
    return evaluate_delta(network, accumulator)


@kernel
def enter(network: State, accumulator: State, states: State, move: int, greed: float) -> None:
    """Fill the accumulator with the position that `move` makes of `states[0]`. `states[1]` is room.

    The foe's pieces count `greed` times their strength.
    """
    state = states[0]
    list_kinds(state, state.mover, accumulator.kinds)
    for piece in range(PIECES):
        side = piece // SLOTS
        stake = -1.0 if side == state.mover else greed
        accumulator.stakes[piece] = stake * state.strength[side, piece % SLOTS]
    clear(accumulator)
    _gain(network, accumulator, states, move)
    accept(accumulator)


@inlined
def _gumbel_noise(noise: float, seed: int, slot: int, facing: int) -> float:
    lot = uniform(counter_hash(seed, FACINGS * slot + facing))
    return -noise * math.log(1e-30 - math.log(1 - lot)) if noise else 0.0


@kernel
def _turn_piece(
    network: State, accumulator: State, states: State, move: int, slot: int, noise: float, seed: int
) -> int:
    facings = scratch(FACINGS, np.int64)
    for facing in facings[: list_other_facings(states[0], move, slot, facings)]:
        rival = with_facing(move, slot, facing)
        whim = _gumbel_noise(noise, seed, slot, facing) - _gumbel_noise(
            noise, seed, slot, facing_in(move, slot)
        )
        if _gain(network, accumulator, states, rival) + whim > _LEAST_GAIN:
            accept(accumulator)
            move = rival
    return move


@kernel
def best_turn(
    network: State, accumulator: State, states: State, greed: float, noise: float, seed: int
) -> int:
    """The best move, whose position stays in the accumulator. `noise` is a temperature."""
    state = states[0]
    move = classic.choose(state, True, True, seed)[0]
    enter(network, accumulator, states, move, greed)
    slots, stale = scratch(SLOTS, np.int8), scratch(SLOTS, np.bool_)
    engaged, squares = list_engaged(state, slots, _CONTACT), state.square[state.mover]
    stale[:] = True
    for _ in range(_MOST_PASSES):
        for slot in slots[:engaged]:
            if stale[slot]:
                before, stale[slot] = move, False
                move = _turn_piece(
                    network, accumulator, states, move, slot, noise, counter_hash(seed, SLOTS)
                )
                if move != before:
                    for other in range(SLOTS):
                        stale[other] |= OFFSET[squares[slot], squares[other]] >= 0
    return move


@inlined
def _expected_lead(accumulator: State) -> float:
    lead = 0.0
    for piece in range(PIECES):
        if accumulator.squares[piece] != GONE:
            lead -= accumulator.stakes[piece] * (1 - accumulator.risks[piece])
    return lead


@entry
def _choose(network: State, accumulators: State, states: State, seed: int) -> tuple[int, float]:
    move = best_turn(network[0], accumulators[0], states, 1.0, 0.0, seed)
    return move, _expected_lead(accumulators[0])


@entry
def _amend(
    network: State, accumulators: State, states: State, move: int, turn_pieces: bool
) -> tuple[int, float]:
    enter(network[0], accumulators[0], states, move, 1.0)
    if turn_pieces:
        slots = scratch(SLOTS, np.int8)
        for slot in slots[: list_engaged(states[0], slots, _CONTACT)]:
            move = _turn_piece(network[0], accumulators[0], states, move, slot, 0.0, int64(0))
    return move, _expected_lead(accumulators[0])


class RiskPlayer(SearchingPlayer):
    """Its search always runs to its end, so a whole move counts as one node."""

    games_at_once = 64
    nodes_a_second = 2500

    def __init__(
        self, name: str, model_config: ModelConfig, tensors: Tensors, seed: int | None
    ) -> None:
        super().__init__(name, "quark", seed, SearchBudget(1))
        self._network = bake(tensors, model_config.width)

    def _search(self, games: Batch, row: int, works: Structs[Meter], seed: int) -> SearchResult:
        move, lead = _choose(*self._memory_for(games.states[row]), seed)
        return SearchResult(move, prospects(lead))

    def rate(self, game: Game, code: int) -> float:
        """The mover's value after a turn, from -1 to 1."""
        return prospects(_amend(*self._memory_for(game.states[0]), code, False)[1])

    def amend(self, game: Game, code: int) -> int:
        """A turn with each piece near the enemy given its best facing, one after another."""
        return _amend(*self._memory_for(game.states[0]), code, True)[0]

    def _memory_for(self, state: State) -> tuple[State, State, State]:
        return self._network, new_accumulator(self._network), np.repeat(state, 2)
