"""Games of the network against itself, with the training targets that its search gives.

As in KataGo, many moves get a cheap search, and only the others become examples.
"""

import numpy as np

from quintaquark.baselines.champion.mcts import plant
from quintaquark.baselines.champion.tree import MAX_DEPTH, Tree
from quintaquark.baselines.classic import quinta as classic
from quintaquark.games.chance import below, draw, fraction
from quintaquark.games.jit import entry, kernel
from quintaquark.games.jit.machine import scratch
from quintaquark.games.quinta.encoding import observe
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.quinta.rules import forced_move, opening_move, play, restart
from quintaquark.games.rules import AS_PLAYED, NOBODY, PLAYING, State, outcome
from quintaquark.train.zero.examples import Targets
from quintaquark.train.zero.gumbel import Search, halve

# A game's draws, beyond the counters that its plies use.
_BALANCE_DRAW, _CLASSIC_DRAW, _SIDE_DRAW, _FIRST_TRY = range(MAX_DEPTH, MAX_DEPTH + 4)


@kernel
def _open(state: State, plies: int, seed: int) -> None:
    restart(state)
    play(state, forced_move(state)[1])
    for ply in range(plies):
        if state.ending == PLAYING:
            play(state, opening_move(state, draw(seed, -1 - ply)))


@kernel
def _open_evenly(tree: Tree, network: State, state: State, search: Search, seed: int) -> None:
    """Most random openings favour one side so much that its mistakes cost nothing."""
    plies, best, least = below(draw(seed, 0), search.opening_plies + 1), seed, np.inf
    if search.opening_tries > 1 and draw(seed, _BALANCE_DRAW) & 1:
        for attempt in range(search.opening_tries):
            _open(state, plies, draw(seed, _FIRST_TRY + attempt))
            lead = abs(plant(tree, network, state, True).value)
            if lead < least:
                best, least = draw(seed, _FIRST_TRY + attempt), lead
    _open(state, plies, best)


@kernel
def _play_game(
    tree: Tree,
    network: State,
    states: State,
    search: Search,
    seed: int,
    targets: Targets,
    count: int,
) -> int:
    state, first = states[0], count
    values, plies = scratch(MAX_DEPTH, np.float64), scratch(MAX_DEPTH, np.int64)
    policy = scratch(CELLS, np.float64)
    _open_evenly(tree, network, state, search, seed)
    opened, value, classic_side = state.plies, 0.0, NOBODY
    if fraction(draw(seed, _CLASSIC_DRAW)) < search.classic_share:
        classic_side = draw(seed, _SIDE_DRAW) & 1
    while state.ending == PLAYING:
        lot = draw(seed, state.plies)
        if state.mover == classic_side:
            play(state, classic.choose(state, True, True, lot)[0])
            continue
        share = search.full_share * (1 - search.focus * value**2)
        full = fraction(lot) < share and count < len(targets.values)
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


@entry
def play_games(
    tree: Tree, network: State, states: State, search: Search, seed: int, targets: Targets
) -> tuple[int, int]:
    """Fill `targets` from games on the board `states[0]`. Returns the games and their plies."""
    count = games = plies = 0
    while count < len(targets.values):
        count = _play_game(tree, network[0], states, search, draw(seed, games), targets, count)
        games, plies = games + 1, plies + states[0].plies
    return games, plies
