"""The player of a risk network, such as Quark's champion."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.checkpoints import Checkpoint
from quintaquark.baselines.layers import Weights
from quintaquark.baselines.player import BatchPlayer, Decision, Memories
from quintaquark.baselines.quark.lookahead import best_line, match_objective, memory_for
from quintaquark.baselines.quark.networks.risks import GONE, PIECES, Accumulator, bake
from quintaquark.baselines.quark.risk_search import ALL_SLOTS, best_turn, load_turn
from quintaquark.baselines.quark.search import value_of_lead
from quintaquark.common.jit import entry, inlined
from quintaquark.common.jit.structs import Structs
from quintaquark.common.threads import share_out
from quintaquark.games import Batch
from quintaquark.games.quark.rules import QuarkState
from quintaquark.games.rules import PLAYING, Int64s

#: A thread takes so many games of a batch at a time.
_GAMES_A_CALL = 32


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
    plies: int,
    movable: int,
    moves: Int64s,
    leads: NDArray[np.float64],
) -> None:
    weights, first = network[0], accumulators[0]
    for i in range(len(games)):
        if games[i].ending == PLAYING:
            states[0] = games[i]
            if plies:
                objective = match_objective(states[0])
                moves[i] = best_line(weights, accumulators, states, plies, objective, 0.0, seeds[i])
                # In the lead, both sides' pieces count alike.
                load_turn(weights, first, states, moves[i], 1.0)
            else:
                moves[i] = best_turn(weights, first, states, 1.0, 0.0, seeds[i], movable)
            leads[i] = expected_lead(first)


class RiskPlayer(BatchPlayer):
    """Plays a `risks` network. It looks ahead if its `model.json` gives `plies`."""

    value_scale = "outcome"
    #: A bit for each slot that it chooses for, unless it looks ahead. With fewer it is weaker.
    movable = ALL_SLOTS

    def __init__(self, name: str, checkpoint: Checkpoint, seed: int | None) -> None:
        super().__init__(name, "quark", seed)
        self.network = bake(checkpoint.tensors, **checkpoint.model_config.network_options)
        self.plies = checkpoint.model_config.plies or 0

    def _decide(self, games: Batch, seeds: Int64s, full: bool, memories: Memories) -> Decision:
        decision = Decision.blank(len(games))
        moves, leads = decision.codes, decision.values

        def serve(firsts: Iterator[int]) -> None:
            memory = memory_for(self.network, games.states[:1])
            for first in firsts:
                rows = slice(first, first + _GAMES_A_CALL)
                positions = games.states[rows], seeds[rows]
                _choose_turns(
                    *memory, *positions, self.plies, self.movable, moves[rows], leads[rows]
                )

        share_out(list(range(0, len(games), _GAMES_A_CALL)), serve, len(games))
        decision.values[:] = list(map(value_of_lead, leads))
        return decision
