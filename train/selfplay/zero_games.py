"""Quinta's self-play games, and the training examples that their searches give.

As in KataGo's playout cap randomisation, many moves get a cheap search, and only the others become
examples. Those are packed small, to travel between workers and to be saved with every checkpoint.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from quintaquark.baselines.checkpoints import Tensors
from quintaquark.baselines.layers import Float32s, Weights
from quintaquark.baselines.quinta import classic
from quintaquark.baselines.quinta.mcts import MAX_DEPTH, Tree, init_root
from quintaquark.common.jit import entry, kernel
from quintaquark.common.jit.intrinsics import scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash, counter_hashes, randint, uniform
from quintaquark.games import Quinta
from quintaquark.games.encoding import Arrays
from quintaquark.games.quinta.encoding import OWN_PAIRS, observe
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.quinta.rules import (
    QuintaState,
    cell_of,
    forced_move,
    is_legal,
    opening_move,
    play,
    restart,
)
from quintaquark.games.rules import AS_PLAYED, NOBODY, PLAYING, outcome
from quintaquark.train.selfplay.gumbel import ZeroSettings, sequential_halving

#: A policy target keeps its likeliest points.
KEPT_POINTS = 24
#: The counters of a game's random numbers, beyond those that its plies use.
_SCATTER, _BALANCE, _CLASSIC, _SIDE, _FIRST_TRY = range(MAX_DEPTH - 1, MAX_DEPTH + 4)


class Searcher(NamedTuple):
    tree: Tree
    network: Structs[Weights]


class Targets(NamedTuple):
    #: The observations and masks.
    arrays: Arrays
    #: (examples, points)
    policies: Float32s
    values: Float32s

    @classmethod
    def room_for(cls, count: int, game: Quinta) -> Self:
        view = game.get_encoding()
        policies = np.ones((count, view.choices), np.float32)
        return cls(view.allocate(count), policies, np.zeros(count, np.float32))


def packed(targets: Targets) -> Tensors:
    planes, count = targets.arrays[0], len(targets.values)
    points = np.argpartition(-targets.policies, KEPT_POINTS, axis=1)[:, :KEPT_POINTS]
    probabilities = np.take_along_axis(targets.policies, points, 1)
    return {
        "stones": np.packbits(planes[:, :OWN_PAIRS].reshape(count, -1), axis=1),
        "pairs": planes[:, OWN_PAIRS:, 0, 0].copy(),
        "points": points.astype(np.int16),
        "chances": (probabilities / probabilities.sum(1, keepdims=True)).astype(np.float16),
        "values": targets.values,
    }


def planes_of(examples: Tensors, size: int) -> Any:
    stones = np.unpackbits(examples["stones"], axis=1, count=2 * size * size)
    planes = np.empty((len(stones), 4, size, size), np.int8)
    planes[:, :OWN_PAIRS] = stones.reshape(-1, 2, size, size)
    planes[:, OWN_PAIRS:] = examples["pairs"][:, :, None, None]
    return planes


@kernel
def _open(state: QuintaState, plies: int, reach: int, seed: int) -> None:
    """With a `reach`, stones fall anywhere in that square around the centre, if they may."""
    restart(state)
    play(state, forced_move(state)[1])
    centre, side = state.size // 2, 2 * min(reach, state.size // 2) + 1
    for ply in range(plies):
        if state.ending == PLAYING:
            ply_seed = counter_hash(seed, -1 - ply)
            down, right = divmod(randint(ply_seed, side * side), side)
            point = (centre + down - side // 2) * state.size + centre + right - side // 2
            is_free = is_legal(state, cell_of(state, point))
            play(state, point if is_free else opening_move(state, ply_seed))


@kernel
def _open_evenly(searcher: Searcher, state: QuintaState, settings: ZeroSettings, seed: int) -> None:
    """Most random openings favour one side so much that its mistakes cost nothing."""
    plies, best, least = randint(counter_hash(seed, 0), settings.opening_plies + 1), seed, np.inf
    reach = settings.opening_reach * (counter_hash(seed, _SCATTER) & 1)
    if settings.opening_tries > 1 and counter_hash(seed, _BALANCE) & 1:
        for attempt in range(settings.opening_tries):
            _open(state, plies, reach, counter_hash(seed, _FIRST_TRY + attempt))
            lead = abs(init_root(searcher.tree, searcher.network[0], state, True).value)
            if lead < least:
                best, least = counter_hash(seed, _FIRST_TRY + attempt), lead
    _open(state, plies, reach, best)


@entry
def _play_game(
    learner: Searcher,
    opponent: Searcher,
    is_frozen: bool,
    states: Structs[QuintaState],
    settings: ZeroSettings,
    seed: int,
    targets: Targets,
    count: int,
) -> int:
    tree, network, state, first = learner.tree, learner.network[0], states[0], count
    values, plies = scratch(MAX_DEPTH, np.float64), scratch(MAX_DEPTH, np.int64)
    policy = scratch(CELLS, np.float64)
    _open_evenly(learner, state, settings, seed)
    opened, value, classic_side = state.plies, 0.0, NOBODY
    if uniform(counter_hash(seed, _CLASSIC)) < settings.classic_share:
        classic_side = counter_hash(seed, _SIDE) & 1
    frozen_side = counter_hash(seed, _SIDE) & 1 if is_frozen else NOBODY
    while state.ending == PLAYING:
        ply_seed = counter_hash(seed, state.plies)
        if state.mover == classic_side:
            play(state, classic.choose(state, True, True, ply_seed)[0])
            continue
        if state.mover == frozen_side:
            move = sequential_halving(
                opponent.tree,
                opponent.network[0],
                states,
                settings,
                settings.nodes,
                ply_seed,
                policy,
            )[0]
            values[state.plies] = np.nan  # it knows nothing of its own weaknesses
            play(state, move)
            continue
        share = settings.full_share * (1 - settings.focus * value**2)
        full = uniform(ply_seed) < share and count < len(targets.values)
        budget = settings.nodes if full else settings.cheap_nodes
        move, value = sequential_halving(tree, network, states, settings, budget, ply_seed, policy)
        values[state.plies] = value
        if full:
            observe(state, AS_PLAYED, state.mover, targets.arrays, count)
            total = policy.sum()
            for point in range(targets.policies.shape[1]):
                targets.policies[count, point] = policy[point] / total
            plies[count - first] = state.plies
            count += 1
        play(state, move)

    # What happens later says nothing about a position if Advanced played a part in it.
    if classic_side == NOBODY:
        values[state.plies] = outcome(state, state.mover)
        for ply in range(state.plies - 1, opened - 1, -1):
            later = -settings.discount * values[ply + 1]
            own = later if np.isnan(values[ply]) else values[ply]
            values[ply] = own + settings.td_lambda * (later - own)
    for example in range(first, count):
        targets.values[example] = values[plies[example - first]]
    return count


def play_games(
    learner: Searcher,
    opponent: Searcher | None,
    states: Structs[QuintaState],
    settings: ZeroSettings,
    seed: int,
    targets: Targets,
) -> tuple[int, int]:
    """Fill `targets` from games on the board `states[0]`. Returns the games and their plies.

    An `opponent` has one side of each game, and its moves are no examples. This is no kernel, so
    that Ctrl-C is noticed after each game.
    """
    count = games = plies = 0
    while count < len(targets.values):
        game_seed = int(counter_hashes([seed], games)[0])
        sides = learner, opponent or learner, opponent is not None
        count = _play_game(*sides, states, settings, game_seed, targets, count)
        games, plies = games + 1, plies + int(states["plies"][0])
    return games, plies
