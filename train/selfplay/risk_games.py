"""Games of a risk network against itself, with each piece's λ-return as its target."""

from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.quark import classic
from quintaquark.baselines.quark.networks.risks import GONE, PIECES
from quintaquark.baselines.quark.risk_search import best_turn, enter
from quintaquark.common.jit import entry, kernel
from quintaquark.common.rng import counter_hash, randint, uniform
from quintaquark.games.quark.rules import SLOTS, play, random_move, restart
from quintaquark.games.rules import NOBODY, PLAYING, State

# A game's draws. Its plies use the counters from 0 up.
_OPENING, _THINNING, _CLASSIC, _SIDE, _NOISE, _GREED = range(-1, -7, -1)


class Style(NamedTuple):
    """The settings of `[risk]` that kernels need."""

    opening_plies: int
    classic_share: float
    discount: float
    td_lambda: float
    noise: float
    greed: float


class Examples(NamedTuple):
    """Each is (examples, PIECES)."""

    squares: Any
    kinds: Any
    risks: Any


@kernel
def _open(state: State, style: Style, seed: int) -> None:
    """Half of the games start with some pieces gone, or endgames would be rare."""
    thinning = counter_hash(seed, _THINNING)
    gone = max(0.0, 2 * uniform(thinning) - 1)
    for slot in range(1, SLOTS):
        for side in range(2):
            if uniform(counter_hash(thinning, 2 * slot + side)) < gone:
                state.start_strength[side, slot] = 0
    restart(state)
    for _ in range(randint(counter_hash(seed, _OPENING), style.opening_plies + 1)):
        if state.ending == PLAYING:
            play(state, random_move(state, counter_hash(seed, state.plies)))


@kernel
def _look_back(examples: Examples, first: int, stop: int, style: Style) -> None:
    """Turn a game's estimates into targets. The last stay as they are."""
    for piece in range(PIECES):
        estimate = target = examples.risks[stop - 1, piece]
        for ply in range(stop - 2, first - 1, -1):
            if examples.squares[ply + 1, piece] != GONE:
                target = style.discount * (estimate + style.td_lambda * (target - estimate))
            estimate, examples.risks[ply, piece] = examples.risks[ply, piece], target


@kernel
def _play_game(
    network: State,
    accumulator: State,
    states: State,
    style: Style,
    seed: int,
    examples: Examples,
    count: int,
) -> int:
    state, first, classic_side = states[0], count, NOBODY
    _open(state, style, seed)
    if uniform(counter_hash(seed, _CLASSIC)) < style.classic_share:
        classic_side = counter_hash(seed, _SIDE) & 1
    noise = style.noise * uniform(counter_hash(seed, _NOISE))
    while state.ending == PLAYING:
        lot = counter_hash(seed, state.plies)
        if state.mover == classic_side:
            move = classic.choose(state, True, True, lot)[0]
            enter(network, accumulator, states, move, 1.0)
        else:
            # Two careful players would seldom meet, so each side has a temper of its own.
            greed = style.greed ** uniform(counter_hash(counter_hash(seed, _GREED), state.mover))
            move = best_turn(network, accumulator, states, greed, noise, lot)
        play(state, move)
        for piece in range(PIECES):
            examples.squares[count, piece] = accumulator.squares[piece]
            examples.kinds[count, piece] = accumulator.kinds[piece]
            examples.risks[count, piece] = accumulator.risks[piece]
        count += 1
    if count > first:
        _look_back(examples, first, count, style)
    return count


@entry
def play_games(
    network: State,
    accumulators: State,
    start: State,
    states: State,
    style: Style,
    seeds: np.ndarray,
    examples: Examples,
) -> int:
    """A game from `start[0]` for each seed. Returns the examples made, one for each ply."""
    count = 0
    for seed in seeds:
        states[0] = start[0]
        count = _play_game(network[0], accumulators[0], states, style, seed, examples, count)
    return count
