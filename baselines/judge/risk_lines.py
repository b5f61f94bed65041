"""What a risk network, such as Quark's champion, offers the judge beside its move and value."""

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.layers import Weights
from quintaquark.baselines.quark.lookahead import STRENGTH_ONLY, improve_turn, memory_for
from quintaquark.baselines.quark.networks.risks import Accumulator
from quintaquark.baselines.quark.risk_player import RiskPlayer, expected_lead
from quintaquark.baselines.quark.risk_search import ALL_SLOTS, best_turn, load_turn
from quintaquark.baselines.quark.search import value_of_lead
from quintaquark.common.jit import entry
from quintaquark.common.jit.intrinsics import int64
from quintaquark.common.jit.structs import Structs
from quintaquark.games import Batch, Quark
from quintaquark.games.quark.rules import (
    FACED,
    FACINGS,
    SLOTS,
    VACANT,
    QuarkState,
    foe_slot_at,
    play,
)
from quintaquark.games.rules import PLAYING, Int64s

#: The strength that an amendment must gain. Smaller gains add up to false mistakes.
_CHANGE_COST = 0.7


@entry
def _amend(
    network: Structs[Weights],
    accumulators: Structs[Accumulator],
    states: Structs[QuarkState],
    position: Structs[QuarkState],
    code: int,
    plies: int,
) -> int:
    states[0] = position[0]
    load_turn(network[0], accumulators[0], states, code, 1.0)
    return improve_turn(
        network[0], accumulators, states, code, plies, STRENGTH_ONLY, _CHANGE_COST, 0.0, int64(0)
    )


@entry
def _play_on(
    network: Structs[Weights],
    accumulators: Structs[Accumulator],
    states: Structs[QuarkState],
    position: Structs[QuarkState],
    codes: Int64s,
    leads: NDArray[np.float64],
) -> int:
    """Fill in the line that begins with `codes[0]`, and return its plies.

    `accumulators[0]` keeps the position after the first.
    """
    states[0] = position[0]
    load_turn(network[0], accumulators[0], states, codes[0], 1.0)
    leads[0] = expected_lead(accumulators[0])
    for ply in range(1, len(codes)):
        play(states[0], codes[ply - 1])
        if states[0].ending != PLAYING:
            return ply
        later, seed = accumulators[1], int64(states[0].plies)
        codes[ply] = best_turn(network[0], later, states, 1.0, 0.0, seed, int64(ALL_SLOTS))
        leads[ply] = -expected_lead(later) if ply % 2 else expected_lead(later)
    return len(codes)


@entry
def _lead_after_captures(states: Structs[QuarkState]) -> int:
    """The lead in `states[1]` of the side that moved, without its pieces that can be taken."""
    state = states[1]
    side, lead = 1 - state.mover, -int64(state.total[state.mover])
    for slot in range(SLOTS):
        attack = 0
        for way in range(FACINGS):
            foe = foe_slot_at(state, side, FACED[state.square[side, slot], way])
            if foe != VACANT:
                attack += state.strength[1 - side, foe]
        if attack <= state.strength[side, slot]:
            lead += state.strength[side, slot]
    return lead


class RiskLines:
    """A risk player's kernels, with the memory for one thread."""

    def __init__(self, player: RiskPlayer, game: Quark) -> None:
        self._player, self._memory = player, memory_for(player.network, game.states)

    def turn(self, position: Quark, seed: int) -> int:
        """The player's own turn."""
        return int(self._player.decide(Batch(position, 1), np.array([seed])).codes[0])

    def amend(self, position: Quark, code: int) -> int:
        """A turn with each piece near the enemy given its best facing, one after another."""
        return _amend(*self._memory, position.states, code, self._player.plies or 1)

    def line(self, position: Quark, code: int, plies: int) -> tuple[list[int], list[float]]:
        """A turn and the play after it, without look-ahead, and the mover's value after each."""
        codes, leads = np.full(plies, code), np.empty(plies)
        plies = _play_on(*self._memory, position.states, codes, leads)
        return codes[:plies].tolist(), list(map(value_of_lead, leads[:plies]))

    def estimate(self, position: Quark, code: int) -> float:
        """A turn's price without a reply, as if the foe took every piece that it can."""
        (value,) = self.line(position, code, 1)[1]
        return (2 * value + value_of_lead(_lead_after_captures(self._memory[2]))) / 3

    def risks(self, position: Quark, code: int) -> NDArray[np.float32]:
        """By side and slot, how likely each piece is to be captured soon after a turn."""
        self.line(position, code, 1)
        risks: NDArray[np.float32] = self._memory[1]["risks"][0].reshape(2, -1).copy()
        return risks
