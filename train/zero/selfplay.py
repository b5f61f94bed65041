"""Games of the network against itself, with the training targets that its search gives.

The root follows Danihelka et al., "Policy improvement by planning with Gumbel" (2022). As in
KataGo, most moves get a cheap search, and only the others become examples.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.champion.expansion import swap_untried
from quintaquark.baselines.champion.mcts import plant, proof_rank, simulate
from quintaquark.baselines.champion.tree import MAX_DEPTH, NO_NODE, Tree, has_room
from quintaquark.games.chance import below, draw, fraction
from quintaquark.games.encoding import Arrays
from quintaquark.games.jit import entry, inlined, kernel
from quintaquark.games.jit.machine import scratch
from quintaquark.games.quinta.encoding import observe
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.quinta.rules import forced_move, opening_move, play
from quintaquark.games.rules import AS_PLAYED, PLAYING, Int64s, State, outcome

#: The moves sampled at the root: one for every so many simulations, within these bounds.
_SIMULATIONS_PER_MOVE, _FEWEST_MOVES, _MOST_MOVES = 8, 4, 32
#: The paper's c_visit and c_scale, which turn a value into logits.
_VISIT_OFFSET, _VALUE_SCALE = 50, 0.15


class Search(NamedTuple):
    nodes: int
    cheap_nodes: int
    full_share: float
    #: The most random plies that a game opens with.
    opening_plies: int
    #: A value target is this much the next one, and otherwise the search's own value.
    td_lambda: float


class Targets(NamedTuple):
    #: The observations and masks.
    arrays: Arrays
    #: (examples, points)
    policies: Any
    values: Any


@inlined
def _worth(tree: Tree, edge: State, unvisited: float) -> float:
    return unvisited if edge.child == NO_NODE else -tree.nodes[edge.child].value


@inlined
def _sample_moves(tree: Tree, root: State, count: int, seed: int, lots: Any) -> None:
    """Draw `count` moves without replacement to the front. `lots` are their noisy logits."""
    for index in range(root.edges):
        noise = -math.log(1e-30 - math.log(1 - fraction(draw(seed, index))))
        lots[index] = math.log(tree.edges[index].prior) + noise
    for place in range(count):
        best = place
        for index in range(place, root.edges):
            if lots[index] > lots[best]:
                best = index
        swap_untried(tree.edges[place], tree.edges[best])
        lots[place], lots[best] = lots[best], lots[place]
    root.tried = count


@inlined
def _sort_by_promise(tree: Tree, contenders: Int64s, lots: Any) -> float:
    """Best first. Returns the logits that a unit of value is now worth."""
    most = 0
    for index in contenders:
        most = max(most, tree.edges[index].visits)
    scale, promise = (_VISIT_OFFSET + most) * _VALUE_SCALE, scratch(_MOST_MOVES, np.float64)
    for count, index in enumerate(contenders):
        edge, place = tree.edges[index], count
        worth = proof_rank(tree, edge) or lots[index] + scale * _worth(tree, edge, -1.0)
        while place and promise[place - 1] < worth:
            promise[place], contenders[place] = promise[place - 1], contenders[place - 1]
            place -= 1
        promise[place], contenders[place] = worth, index
    return scale


@kernel
def _halve(
    tree: Tree, network: State, states: State, budget: int, seed: int, policy: Any
) -> tuple[int, float]:
    """Sequential halving. Returns a move and its value, and writes the improved policy."""
    root = plant(tree, network, states[0], True)
    count = min(root.edges, max(_FEWEST_MOVES, min(_MOST_MOVES, budget // _SIMULATIONS_PER_MOVE)))
    lots, contenders = scratch(CELLS, np.float64), scratch(_MOST_MOVES, np.int64)
    _sample_moves(tree, root, count, seed, lots)
    for index in range(count):
        contenders[index] = index
    rounds, scale = max(1, math.ceil(math.log2(count))), 0.0
    for _ in range(rounds):
        for index in contenders[:count]:
            for _ in range(max(1, budget // (rounds * max(count, 2)))):
                if root.proof == 0 and proof_rank(tree, tree.edges[index]) == 0 and has_room(tree):
                    simulate(tree, network, states, index)
        scale = _sort_by_promise(tree, contenders[:count], lots)
        count = (count + 1) // 2

    chosen = tree.edges[contenders[0]]
    value = root.value if root.proof else _worth(tree, chosen, root.value)
    policy[:] = 0
    for edge in tree.edges[: root.edges]:
        # Untried moves are taken to be as good as the network thought the position was.
        worth = _worth(tree, edge, min(root.guess, value) if root.guess_weight else value)
        policy[edge.point] = edge.prior * math.exp(scale * (worth - 1))
    if proof_rank(tree, chosen) > 0:
        policy[:] = 0
        policy[chosen.point] = 1
    return chosen.point, value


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
    play(state, forced_move(state)[1])
    for ply in range(below(draw(seed, 0), search.opening_plies + 1)):
        if state.ending == PLAYING:
            play(state, opening_move(state, draw(seed, -1 - ply)))
    opened = state.plies
    while state.ending == PLAYING:
        lot = draw(seed, state.plies)
        full = fraction(lot) < search.full_share and count < len(targets.values)
        budget = search.nodes if full else search.cheap_nodes
        move, values[state.plies] = _halve(tree, network, states, budget, lot, policy)
        if full:
            observe(state, AS_PLAYED, state.mover, targets.arrays, count)
            total = policy.sum()
            for point in range(targets.policies.shape[1]):
                targets.policies[count, point] = policy[point] / total
            plies[count - first] = state.plies
            count += 1
        play(state, move)

    values[state.plies] = outcome(state, state.mover)
    for ply in range(state.plies - 1, opened - 1, -1):
        values[ply] += search.td_lambda * (-values[ply + 1] - values[ply])
    for example in range(first, count):
        targets.values[example] = values[plies[example - first]]
    return count


@entry
def play_games(
    tree: Tree,
    network: State,
    start: State,
    states: State,
    search: Search,
    seed: int,
    targets: Targets,
) -> tuple[int, int]:
    """Fill `targets` from games of the empty board `start`. Returns the games and their plies."""
    count = games = plies = 0
    while count < len(targets.values):
        states[0] = start[0]
        count = _play_game(tree, network[0], states, search, draw(seed, games), targets, count)
        games, plies = games + 1, plies + states[0].plies
    return games, plies
