"""Games of a risk network against itself, with each piece's λ-return as its target."""

from typing import NamedTuple

from quintaquark.baselines.layers import Float32s, Weights
from quintaquark.baselines.quark import classic
from quintaquark.baselines.quark.networks.risks import GONE, PIECES, Accumulator, Int16s
from quintaquark.baselines.quark.risk_search import ALL_SLOTS, best_turn, load_turn
from quintaquark.common.jit import entry, kernel
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash, randint, uniform
from quintaquark.games.quark.rules import SLOTS, QuarkState, play, random_move, restart
from quintaquark.games.rules import NOBODY, PLAYING, Int8s, Int64s

#: The counters of a game's random numbers. Its plies use those from 0 up.
_OPENING, _THINNING, _CLASSIC, _SIDE, _NOISE, _GREED = range(-1, -7, -1)


class RiskSettings(NamedTuple):
    """The settings of `[risk]` that kernels need."""

    opening_plies: int
    classic_share: float
    discount: float
    td_lambda: float
    noise: float
    greed: float


class RiskExamples(NamedTuple):
    """Each is (examples, PIECES)."""

    squares: Int16s
    kinds: Int8s
    risks: Float32s


@kernel
def _open(state: QuarkState, settings: RiskSettings, seed: int) -> None:
    """Half of the games start with some pieces gone, or endgames would be rare."""
    thinning = counter_hash(seed, _THINNING)
    gone = max(0.0, 2 * uniform(thinning) - 1)
    for slot in range(1, SLOTS):
        for side in range(2):
            if uniform(counter_hash(thinning, 2 * slot + side)) < gone:
                state.start_strength[side, slot] = 0
    restart(state)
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
def _play_game(
    network: Weights,
    accumulator: Accumulator,
    states: Structs[QuarkState],
    settings: RiskSettings,
    seed: int,
    examples: RiskExamples,
    count: int,
) -> int:
    state, first, classic_side = states[0], count, NOBODY
    _open(state, settings, seed)
    if uniform(counter_hash(seed, _CLASSIC)) < settings.classic_share:
        classic_side = counter_hash(seed, _SIDE) & 1
    noise = settings.noise * uniform(counter_hash(seed, _NOISE))
    while state.ending == PLAYING:
        ply_seed = counter_hash(seed, state.plies)
        if state.mover == classic_side:
            move = classic.choose(state, True, True, ply_seed)[0]
            load_turn(network, accumulator, states, move, 1.0)
        else:
            # Two careful players would seldom meet, so each side samples its own greed.
            greed = settings.greed ** uniform(counter_hash(counter_hash(seed, _GREED), state.mover))
            move = best_turn(network, accumulator, states, greed, noise, ply_seed, ALL_SLOTS)
        play(state, move)
        for piece in range(PIECES):
            examples.squares[count, piece] = accumulator.squares[piece]
            examples.kinds[count, piece] = accumulator.kinds[piece]
            examples.risks[count, piece] = accumulator.risks[piece]
        count += 1
    if count > first:
        _lambda_returns(examples, first, count, settings)
    return count


@entry
def play_games(
    network: Structs[Weights],
    accumulators: Structs[Accumulator],
    start: Structs[QuarkState],
    states: Structs[QuarkState],
    settings: RiskSettings,
    seeds: Int64s,
    examples: RiskExamples,
) -> int:
    """A game from `start[0]` for each seed. Returns the examples made, one for each ply."""
    count = 0
    for seed in seeds:
        states[0] = start[0]
        count = _play_game(network[0], accumulators[0], states, settings, seed, examples, count)
    return count
