"""The player of a risk network, such as Quark's champion, and what it offers the judge."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.checkpoints import Checkpoint
from quintaquark.baselines.layers import Weights
from quintaquark.baselines.player import BatchPlayer, Decision, Memories
from quintaquark.baselines.quark.lookahead import best_line, improve_turn, memory_for
from quintaquark.baselines.quark.networks.risks import GONE, PIECES, Accumulator, bake
from quintaquark.baselines.quark.objective import STRENGTH_ONLY, match_objective
from quintaquark.baselines.quark.risk_search import (
    ALL_SLOTS,
    CONTACT,
    best_turn,
    load_turn,
    turn_piece,
)
from quintaquark.baselines.quark.search import list_engaged, value_of_lead
from quintaquark.common.jit import entry, inlined
from quintaquark.common.jit.intrinsics import int64, scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.common.threads import share_out
from quintaquark.games import Batch, Game
from quintaquark.games.quark.rules import SLOTS, QuarkState
from quintaquark.games.rules import PLAYING, Int64s

#: A thread takes so many games of a batch at a time.
_GAMES_A_CALL = 32
#: The strength that an amendment by lines must gain. Smaller gains add up to false mistakes.
_CHANGE_COST = 0.7


@inlined
def expected_lead(accumulator: Accumulator) -> float:
    lead = 0.0
    for piece in range(PIECES):
        if accumulator.squares[piece] != GONE:
            lead -= accumulator.stakes[piece] * (1 - accumulator.risks[piece])
    return lead


@entry
def _choose_turns(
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
            leads[i] = expected_lead(accumulators[0])


@entry
def _choose_lines(
    network: Structs[Weights],
    accumulators: Structs[Accumulator],
    states: Structs[QuarkState],
    games: Structs[QuarkState],
    seeds: Int64s,
    plies: int,
    moves: Int64s,
    leads: NDArray[np.float64],
) -> None:
    for i in range(len(games)):
        if games[i].ending == PLAYING:
            states[0] = games[i]
            objective = match_objective(states[0])
            moves[i] = best_line(network[0], accumulators, states, plies, objective, 0.0, seeds[i])
            load_turn(
                network[0], accumulators[0], states, moves[i], 1.0
            )  # both sides' pieces count alike
            leads[i] = expected_lead(accumulators[0])


@entry
def _amend_turn(
    network: Structs[Weights],
    accumulators: Structs[Accumulator],
    states: Structs[QuarkState],
    move: int,
    turn_pieces: bool,
) -> tuple[int, float]:
    load_turn(network[0], accumulators[0], states, move, 1.0)
    if turn_pieces:
        slots = scratch(SLOTS, np.int8)
        for slot in slots[: list_engaged(states[0], slots, CONTACT)]:
            move = turn_piece(network[0], accumulators[0], states, move, int64(slot), 0.0, int64(0))
    return move, expected_lead(accumulators[0])


@entry
def _amend_line(
    network: Structs[Weights],
    accumulators: Structs[Accumulator],
    states: Structs[QuarkState],
    move: int,
    plies: int,
) -> int:
    load_turn(network[0], accumulators[0], states, move, 1.0)
    return improve_turn(
        network[0], accumulators, states, move, plies, STRENGTH_ONLY, _CHANGE_COST, 0.0, int64(0)
    )


class RiskPlayer(BatchPlayer):
    """Plays a `risks` network. It looks ahead if its `model.json` gives `plies`."""

    value_scale = "outcome"
    #: A bit for each slot that it chooses for, unless it looks ahead. With fewer it is weaker.
    movable = ALL_SLOTS

    def __init__(self, name: str, checkpoint: Checkpoint, seed: int | None) -> None:
        super().__init__(name, "quark", seed)
        self.network = bake(checkpoint.tensors, **checkpoint.model_config.network_options)
        self.plies = checkpoint.model_config.plies

    def _decide(self, games: Batch, seeds: Int64s, full: bool, memories: Memories) -> Decision:
        decision = Decision.blank(len(games))
        moves, leads = decision.codes, decision.values
        choose = _choose_lines if self.plies else _choose_turns

        def serve(firsts: Iterator[int]) -> None:
            memory = memory_for(self.network, games.states[:1])
            for first in firsts:
                rows = slice(first, first + _GAMES_A_CALL)
                positions = games.states[rows], seeds[rows]
                choose(*memory, *positions, self.plies or self.movable, moves[rows], leads[rows])

        share_out(list(range(0, len(games), _GAMES_A_CALL)), serve, len(games))
        decision.values[:] = list(map(value_of_lead, leads))
        return decision

    def rate(self, game: Game, code: int) -> float:
        """The mover's value after a turn, from -1 to 1."""
        return value_of_lead(_amend_turn(*memory_for(self.network, game.states), code, False)[1])

    def amend(self, game: Game, code: int) -> int:
        """A turn with each piece near the enemy given its best facing, one after another."""
        memory = memory_for(self.network, game.states)
        if self.plies:
            return _amend_line(*memory, code, self.plies)
        return _amend_turn(*memory, code, True)[0]
