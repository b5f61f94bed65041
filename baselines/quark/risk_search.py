"""How Quark's champion chooses: coordinate ascent on a risk network's value.

It starts from Advanced's turn, and turns one piece at a time while that raises the strength that
the foe is expected to lose, less its own. No reply is simulated. Throughout, `states[0]` is the
position and `states[1]` is room for a copy.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.checkpoints import Checkpoint
from quintaquark.baselines.layers import Weights
from quintaquark.baselines.player import AssessingPlayer, Decision
from quintaquark.baselines.quark import classic
from quintaquark.baselines.quark.networks.risks import (
    GONE,
    OFFSET,
    PIECES,
    SIGHT,
    Accumulator,
    bake,
    clear,
    commit_delta,
    evaluate_delta,
    list_kinds,
    list_squares,
    new_accumulator,
)
from quintaquark.baselines.quark.search import (
    list_engaged,
    list_other_facings,
    value_of_lead,
    with_facing,
)
from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import int64, scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash, uniform
from quintaquark.common.threads import share_out
from quintaquark.games import Batch, Game
from quintaquark.games.quark.rules import FACINGS, SLOTS, QuarkState, facing_in, play
from quintaquark.games.rules import PLAYING, Int64s

#: Further from every enemy, a piece's step changes nothing that the network sees of them.
_CONTACT = SIGHT + 1
_MOST_PASSES = 3
ALL_SLOTS = -1
#: A smaller gain is rounding.
_LEAST_GAIN = 1e-4
#: A thread takes so many games of a batch at a time.
_GAMES_A_CALL = 32


@kernel
def _evaluate_turn(
    network: Weights, accumulator: Accumulator, states: Structs[QuarkState], move: int
) -> float:
    states[1] = states[0]
    play(states[1], move)
    list_squares(states[1], states[0].mover, accumulator.trial_squares)
    return evaluate_delta(network, accumulator)


@kernel
def load_turn(
    network: Weights, accumulator: Accumulator, states: Structs[QuarkState], move: int, greed: float
) -> None:
    """Fill the accumulator with the position that `move` makes of `states[0]`.

    The foe's pieces count `greed` times their strength.
    """
    state = states[0]
    list_kinds(state, state.mover, accumulator.kinds)
    for piece in range(PIECES):
        side = piece // SLOTS
        stake = -1.0 if side == state.mover else greed
        accumulator.stakes[piece] = stake * state.strength[side, piece % SLOTS]
    clear(accumulator)
    _evaluate_turn(network, accumulator, states, move)
    commit_delta(accumulator)


@inlined
def _gumbel_noise(noise: float, seed: int, slot: int, facing: int) -> float:
    sample = uniform(counter_hash(seed, FACINGS * slot + facing))
    return -noise * math.log(1e-30 - math.log(1 - sample)) if noise else 0.0


@kernel
def _turn_piece(
    network: Weights,
    accumulator: Accumulator,
    states: Structs[QuarkState],
    move: int,
    slot: int,
    noise: float,
    seed: int,
) -> int:
    facings = scratch(FACINGS, np.int64)
    for facing in facings[: list_other_facings(states[0], move, slot, facings)]:
        candidate = with_facing(move, slot, facing)
        bonus = _gumbel_noise(noise, seed, slot, facing) - _gumbel_noise(
            noise, seed, slot, facing_in(move, slot)
        )
        if _evaluate_turn(network, accumulator, states, candidate) + bonus > _LEAST_GAIN:
            commit_delta(accumulator)
            move = candidate
    return move


@kernel
def best_turn(
    network: Weights,
    accumulator: Accumulator,
    states: Structs[QuarkState],
    greed: float,
    noise: float,
    seed: int,
    movable: int,
) -> int:
    """The best turn found, whose position stays in the accumulator.

    `noise` is the temperature of Gumbel noise on each facing, for exploration in self-play.
    `movable` has a bit for each slot that may be turned. The others keep Advanced's facing.
    """
    state = states[0]
    move = classic.choose(state, True, True, seed)[0]
    load_turn(network, accumulator, states, move, greed)
    slots, stale = scratch(SLOTS, np.int8), scratch(SLOTS, np.bool_)
    engaged, squares = list_engaged(state, slots, _CONTACT), state.square[state.mover]
    stale[:] = True  # a piece is tried again only once a piece in its sight has turned
    for _ in range(_MOST_PASSES):
        for slot in slots[:engaged]:
            if stale[slot] and (movable >> slot) & 1:
                before, stale[slot] = move, False
                move = _turn_piece(
                    network, accumulator, states, move, slot, noise, counter_hash(seed, SLOTS)
                )
                if move != before:
                    for other in range(SLOTS):
                        stale[other] |= OFFSET[squares[slot], squares[other]] >= 0
    return move


@inlined
def _expected_lead(accumulator: Accumulator) -> float:
    lead = 0.0
    for piece in range(PIECES):
        if accumulator.squares[piece] != GONE:
            lead -= accumulator.stakes[piece] * (1 - accumulator.risks[piece])
    return lead


@entry
def _choose_all(
    network: Structs[Weights],
    accumulators: Structs[Accumulator],
    states: Structs[QuarkState],
    games: Structs[QuarkState],
    seeds: Int64s,
    movable: int,
    moves: Int64s,
    leads: NDArray[np.float64],
) -> None:
    for i in range(len(games)):
        if games[i].ending == PLAYING:
            states[0] = games[i]
            moves[i] = best_turn(network[0], accumulators[0], states, 1.0, 0.0, seeds[i], movable)
            leads[i] = _expected_lead(accumulators[0])


@entry
def _amend(
    network: Structs[Weights],
    accumulators: Structs[Accumulator],
    states: Structs[QuarkState],
    move: int,
    turn_pieces: bool,
) -> tuple[int, float]:
    load_turn(network[0], accumulators[0], states, move, 1.0)
    if turn_pieces:
        slots = scratch(SLOTS, np.int8)
        for slot in slots[: list_engaged(states[0], slots, _CONTACT)]:
            move = _turn_piece(network[0], accumulators[0], states, move, slot, 0.0, int64(0))
    return move, _expected_lead(accumulators[0])


class RiskPlayer(AssessingPlayer):
    """Plays a `risks` network. Its search is short and always runs to its end."""

    #: A bit for each slot that it chooses for. With fewer than all, it is a weaker player.
    movable = ALL_SLOTS

    def __init__(self, name: str, checkpoint: Checkpoint, seed: int | None, nodes: int = 0) -> None:
        super().__init__(name, "quark", seed)
        self._network = bake(checkpoint.tensors, **checkpoint.model_config.network_options)

    def _decide(self, games: Batch, seeds: Int64s, full: bool) -> Decision:
        decision = Decision.blank(len(games))
        moves, leads = decision.codes, decision.values

        def serve(firsts: Iterator[int]) -> None:
            memory = self._memory_for(games.states[:1])
            for first in firsts:
                rows = slice(first, first + _GAMES_A_CALL)
                positions = games.states[rows], seeds[rows]
                _choose_all(*memory, *positions, self.movable, moves[rows], leads[rows])

        share_out(list(range(0, len(games), _GAMES_A_CALL)), serve, len(games))
        decision.values[:] = list(map(value_of_lead, leads))
        return decision

    def rate(self, game: Game, code: int) -> float:
        """The mover's value after a turn, from -1 to 1."""
        return value_of_lead(_amend(*self._memory_for(game.states), code, False)[1])

    def amend(self, game: Game, code: int) -> int:
        """A turn with each piece near the enemy given its best facing, one after another."""
        return _amend(*self._memory_for(game.states), code, True)[0]

    def _memory_for(
        self, states: Structs[QuarkState]
    ) -> tuple[Structs[Weights], Structs[Accumulator], Any]:
        return self._network, new_accumulator(self._network), states.repeat(2)
