"""TD(λ) self-play for Quark: a risk network plays itself, and is fitted to its pieces' returns."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.nn import functional

from quintaquark.baselines.checkpoints import FORMAT, Checkpoint, ModelConfig, Tensors
from quintaquark.baselines.layers import Float32s, Weights
from quintaquark.baselines.quark import classic
from quintaquark.baselines.quark.lookahead import (
    DISTANCE_COST,
    STRENGTH_ONLY,
    Objective,
    best_line,
    match_objective,
    memory_for,
)
from quintaquark.baselines.quark.networks.risks import (
    CLASSES,
    GONE,
    PIECES,
    SYMMETRIES,
    Accumulator,
    Int16s,
    bake,
)
from quintaquark.baselines.quark.risk_player import RiskPlayer
from quintaquark.baselines.quark.risk_search import ALL_SLOTS, best_turn, load_turn
from quintaquark.common.jit import entry, kernel
from quintaquark.common.jit.intrinsics import int64
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash, counter_hashes, randint, uniform
from quintaquark.common.validation import validated
from quintaquark.games import Quark, UsageError
from quintaquark.games.quark.layouts import deal
from quintaquark.games.quark.rules import SIZE, SLOTS, QuarkState, play, random_move, restart
from quintaquark.games.rules import NOBODY, PLAYING, Int8s
from quintaquark.train.selfplay.learner import Maker, Part, SelfPlayLearner
from quintaquark.train.settings import RiskConfig

#: The counters of a game's random numbers. Its plies use those from 0 up.
_OPENING, _THINNING, _CLASSIC, _SIDE, _NOISE, _GREED, _RANDOM, _PIECES = range(-1, -9, -1)
#: The fewest pieces a side of a random start.
_FEWEST_PIECES = 4
NO_OPPONENT = -1
#: The games in a part.
PART = 8


class RiskSettings(NamedTuple):
    """The settings of `[risk]` that kernels need."""

    opening_plies: int
    classic_share: float
    discount: float
    td_lambda: float
    noise: float
    greed: float
    random_share: float = 0.0
    #: The plies of the lines that the learner weighs, or 0 for none.
    plies: int = 0


class Seat(NamedTuple):
    """A network, and the accumulators that it searches with."""

    network: Structs[Weights]
    accumulators: Structs[Accumulator]


class RiskExamples(NamedTuple):
    """Each is (examples, PIECES)."""

    squares: Int16s
    kinds: Int8s
    risks: Float32s


@kernel
def _thin(state: QuarkState, seed: int) -> None:
    thinning = counter_hash(seed, _THINNING)
    gone = max(0.0, 2 * uniform(thinning) - 1)
    for slot in range(1, SLOTS):
        for side in range(2):
            if uniform(counter_hash(thinning, 2 * slot + side)) < gone:
                state.start_strength[side, slot] = 0
    restart(state)


@kernel
def _open(state: QuarkState, settings: RiskSettings, seed: int) -> None:
    """Half of the games start with fewer than all pieces, or endgames would be rare."""
    if uniform(counter_hash(seed, _RANDOM)) < settings.random_share:
        pieces_seed = counter_hash(seed, _PIECES)
        extra = randint(pieces_seed, 2 * (SLOTS - _FEWEST_PIECES))
        state.pieces_to_deal = min(_FEWEST_PIECES + extra, SLOTS)
        deal(state, counter_hash(pieces_seed, 0), False)
    else:
        _thin(state, seed)
    for _ in range(randint(counter_hash(seed, _OPENING), settings.opening_plies + 1)):
        if state.ending == PLAYING:
            play(state, random_move(state, counter_hash(seed, state.plies)))


@kernel
def _lambda_returns(examples: RiskExamples, first: int, stop: int, settings: RiskSettings) -> None:
    """Turn a game's estimates into TD(λ) targets. The last stay as they are."""
    for piece in range(PIECES):
        estimate = target = examples.risks[stop - 1, piece]
        for ply in range(stop - 2, first - 1, -1):
            if examples.squares[ply + 1, piece] != GONE:
                target = settings.discount * (estimate + settings.td_lambda * (target - estimate))
            estimate, examples.risks[ply, piece] = examples.risks[ply, piece], target


@kernel
def _turn_of(
    seat: Seat,
    states: Structs[QuarkState],
    plies: int,
    objective: Objective,
    noise: float,
    seed: int,
) -> int:
    network, accumulators = seat.network[0], seat.accumulators
    if plies:
        return best_line(network, accumulators, states, plies, objective, noise, seed)
    return best_turn(
        network, accumulators[0], states, objective.foe_weight, noise, seed, int64(ALL_SLOTS)
    )


@entry
def _play_game(
    learner: Seat,
    opponent: Seat,
    opponent_plies: int,
    states: Structs[QuarkState],
    settings: RiskSettings,
    seed: int,
    examples: RiskExamples,
    count: int,
) -> int:
    """Play a game from `states[0]`, adding an example for each ply. Returns the new `count`.

    The opponent plays one side as it would in a match, unless its plies are `NO_OPPONENT`.
    """
    state, first, accumulator = states[0], count, learner.accumulators[0]
    _open(state, settings, seed)
    is_classic = uniform(counter_hash(seed, _CLASSIC)) < settings.classic_share
    has_guest = is_classic or opponent_plies != NO_OPPONENT
    guest = counter_hash(seed, _SIDE) & 1 if has_guest else NOBODY
    noise = settings.noise * uniform(counter_hash(seed, _NOISE))
    while state.ending == PLAYING:
        ply_seed = counter_hash(seed, state.plies)
        if state.mover == guest:
            if is_classic:
                move = classic.choose(state, True, True, ply_seed)[0]
            else:
                objective = match_objective(state) if opponent_plies else STRENGTH_ONLY
                move = _turn_of(opponent, states, opponent_plies, objective, 0.0, ply_seed)
            load_turn(learner.network[0], accumulator, states, move, 1.0)
        else:
            # Two careful players would seldom meet, so each side samples its own greed. The
            # network does not see the clock, so self-play ignores it.
            greed = settings.greed ** uniform(counter_hash(counter_hash(seed, _GREED), state.mover))
            objective = Objective(greed, DISTANCE_COST, 0.0)
            move = _turn_of(learner, states, settings.plies, objective, noise, ply_seed)
        play(state, move)
        for piece in range(PIECES):
            examples.squares[count, piece] = accumulator.squares[piece]
            examples.kinds[count, piece] = accumulator.kinds[piece]
            examples.risks[count, piece] = accumulator.risks[piece]
        count += 1
    if count > first:
        _lambda_returns(examples, first, count, settings)
    return count


def _room_for(count: int) -> RiskExamples:
    return RiskExamples(
        *(np.zeros((count, PIECES), kind) for kind in (np.int16, np.int8, np.float32))
    )


def _packed(examples: RiskExamples, count: int) -> Tensors:
    halved = examples._replace(risks=examples.risks.astype(np.float16))
    return {name: array[:count] for name, array in halved._asdict().items()}


def part_maker(
    model_config: ModelConfig,
    weights: Tensors,
    settings: RiskSettings,
    max_turns: int,
    opponent: Checkpoint | None = None,
) -> Callable[[int, None], Part]:
    network = frozen = bake(weights, **model_config.network_options)
    start, opponent_plies = Quark(max_turns=max_turns).states, NO_OPPONENT
    if opponent:
        frozen = bake(opponent.tensors, **opponent.model_config.network_options)
        opponent_plies = opponent.model_config.plies or 0

    def make(seed: int, ongoing: None = None) -> Part:
        examples, count = _room_for(PART * 2 * max_turns), 0
        _, accumulators, states = memory_for(network, start)
        seats = Seat(network, accumulators), Seat(*memory_for(frozen, start)[:2])
        for one in counter_hashes(seed, np.arange(PART)).tolist():
            states[0] = start[0]
            count = _play_game(*seats, opponent_plies, states, settings, one, examples, count)
        return Part(_packed(examples, count), PART, count)

    return make


class RiskLearner(SelfPlayLearner):
    def __init__(self, config: RiskConfig) -> None:
        self._settings = config.risk
        # A turn that looks ahead takes several times as long as one of self-play.
        self.steps_per_test_game = 1500 if config.risk.plies else 150
        model_config = {"game": "quark", "size": SIZE, "encoding": "face", "network": "risks"}
        model_config |= config.risk.model_dump(include={"width", "plies"})
        shape = validated(ModelConfig, model_config, "risk", FORMAT)
        super().__init__(config, config.risk, shape, _packed(_room_for(1), 1))
        if self._opponent and (found := self._opponent.model_config.network) != "risks":
            raise UsageError(f"risk.opponent is a {found} network, and must be a risks network")

    def _maker(self, spent: float) -> tuple[Maker, tuple[Any, ...]]:
        given = self._settings
        plies = (given.plies or 0) if given.self_play_plies is None else given.self_play_plies
        kernel_settings = RiskSettings(**given.model_dump(include={*RiskSettings._fields}))
        kernel_settings = kernel_settings._replace(
            noise=given.noise * (1 - spent),
            plies=plies,
            opening_plies=min(given.opening_plies, 2 * given.max_turns - 1),  # or no game is left
        )
        return part_maker, (kernel_settings, given.max_turns, self._opponent)

    def _losses(self, examples: Tensors) -> tuple[Tensor, dict[str, Tensor]]:
        squares, kinds = examples["squares"], examples["kinds"]
        turned = SYMMETRIES[np.arange(len(squares))[:, None] % len(SYMMETRIES), squares]
        living = squares != GONE
        targets = self.network.tensor(examples["risks"][living].astype(np.float32))
        # An error costs as much as the piece is worth.
        strengths = self.network.tensor(np.exp2(kinds[living] % CLASSES, dtype=np.float32))
        loss = functional.binary_cross_entropy_with_logits(
            self.network(turned, kinds), targets, strengths
        )
        return loss, {"value_loss": loss}

    def player(self) -> RiskPlayer:
        return RiskPlayer("learner", Checkpoint(Path(), self.model_config, self.weights(), ""), 0)
