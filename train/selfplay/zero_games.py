"""Quinta's examples, packed small enough to travel and to be saved with every checkpoint."""

from typing import Any, NamedTuple, Self

import numpy as np

from quintaquark.baselines.checkpoints import Tensors
from quintaquark.baselines.quinta import classic
from quintaquark.baselines.quinta.mcts import MAX_DEPTH, Tree, init_root
from quintaquark.common.jit import entry, kernel
from quintaquark.common.jit.intrinsics import scratch
from quintaquark.common.rng import counter_hash, counter_hashes, randint, uniform
from quintaquark.games import Quinta
from quintaquark.games.encoding import Arrays
from quintaquark.games.quinta.encoding import OWN_PAIRS, observe
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.quinta.rules import forced_move, opening_move, play, restart
from quintaquark.games.rules import AS_PLAYED, NOBODY, PLAYING, State, outcome
from quintaquark.train.selfplay.gumbel import Search, halve

#: A policy target keeps its likeliest points.
KEPT_POINTS = 24


class Targets(NamedTuple):
    #: The observations and masks.
    arrays: Arrays
    #: (examples, points)
    policies: Any
    values: Any

    @classmethod
    def room_for(cls, count: int, game: Quinta) -> Self:
        view = game.get_encoding()
        policies = np.ones((count, view.choices), np.float32)
        return cls(view.allocate(count), policies, np.zeros(count, np.float32))


def packed(targets: Targets) -> Tensors:
    planes, count = targets.arrays[0], len(targets.values)
    points = np.argpartition(-targets.policies, KEPT_POINTS, axis=1)[:, :KEPT_POINTS]
    chances = np.take_along_axis(targets.policies, points, 1)
    return {
        "stones": np.packbits(planes[:, :OWN_PAIRS].reshape(count, -1), axis=1),
        "pairs": planes[:, OWN_PAIRS:, 0, 0].copy(),
        "points": points.astype(np.int16),
        "chances": (chances / chances.sum(1, keepdims=True)).astype(np.float16),
        "values": targets.values,
    }


def planes_of(examples: Tensors, size: int) -> Any:
    stones = np.unpackbits(examples["stones"], axis=1, count=2 * size * size)
    planes = np.empty((len(stones), 4, size, size), np.int8)
    planes[:, :OWN_PAIRS] = stones.reshape(-1, 2, size, size)
    planes[:, OWN_PAIRS:] = examples["pairs"][:, :, None, None]
    return planes


# Games of the network against itself, with the training targets that its search gives.
#
# As in KataGo, many moves get a cheap search, and only the others become examples.


# A game's draws, beyond the counters that its plies use.
_BALANCE_DRAW, _CLASSIC_DRAW, _SIDE_DRAW, _FIRST_TRY = range(MAX_DEPTH, MAX_DEPTH + 4)


@kernel
def _open(state: State, plies: int, seed: int) -> None:
    restart(state)
    play(state, forced_move(state)[1])
    for ply in range(plies):
        if state.ending == PLAYING:
            play(state, opening_move(state, counter_hash(seed, -1 - ply)))


@kernel
def _open_evenly(tree: Tree, network: State, state: State, search: Search, seed: int) -> None:
    """Most random openings favour one side so much that its mistakes cost nothing."""
    plies, best, least = randint(counter_hash(seed, 0), search.opening_plies + 1), seed, np.inf
    if search.opening_tries > 1 and counter_hash(seed, _BALANCE_DRAW) & 1:
        for attempt in range(search.opening_tries):
            _open(state, plies, counter_hash(seed, _FIRST_TRY + attempt))
            lead = abs(init_root(tree, network, state, True).value)
            if lead < least:
                best, least = counter_hash(seed, _FIRST_TRY + attempt), lead
    _open(state, plies, best)


@entry
def _play_game(
    tree: Tree,
    networks: State,
    states: State,
    search: Search,
    seed: int,
    targets: Targets,
    count: int,
) -> int:
    network, state, first = networks[0], states[0], count
    values, plies = scratch(MAX_DEPTH, np.float64), scratch(MAX_DEPTH, np.int64)
    policy = scratch(CELLS, np.float64)
    _open_evenly(tree, network, state, search, seed)
    opened, value, classic_side = state.plies, 0.0, NOBODY
    if uniform(counter_hash(seed, _CLASSIC_DRAW)) < search.classic_share:
        classic_side = counter_hash(seed, _SIDE_DRAW) & 1
    while state.ending == PLAYING:
        lot = counter_hash(seed, state.plies)
        if state.mover == classic_side:
            play(state, classic.choose(state, True, True, lot)[0])
            continue
        share = search.full_share * (1 - search.focus * value**2)
        full = uniform(lot) < share and count < len(targets.values)
        budget = search.nodes if full else search.cheap_nodes
        move, value = halve(tree, network, states, search, budget, lot, policy)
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
            values[ply] += search.td_lambda * (-search.discount * values[ply + 1] - values[ply])
    for example in range(first, count):
        targets.values[example] = values[plies[example - first]]
    return count


def play_games(
    tree: Tree, network: State, states: State, search: Search, seed: int, targets: Targets
) -> tuple[int, int]:
    """Fill `targets` from games on the board `states[0]`. Returns the games and their plies.

    It is no kernel, so that Ctrl-C is noticed after each game.
    """
    count = games = plies = 0
    while count < len(targets.values):
        game_seed = int(counter_hashes([seed], games)[0])
        count = _play_game(tree, network, states, search, game_seed, targets, count)
        games, plies = games + 1, plies + int(states["plies"][0])
    return games, plies
