"""The search at the root: Danihelka et al., "Policy improvement by planning with Gumbel" (2022)."""

import math
from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.quinta.mcts import (
    NO_NODE,
    Tree,
    has_room,
    init_root,
    proof_rank,
    simulate,
    swap_untried,
)
from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import scratch
from quintaquark.common.rng import counter_hash, uniform
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.rules import Int64s, State

#: The moves sampled at the root: one for every so many simulations, within these bounds.
_SIMULATIONS_PER_MOVE, _FEWEST_MOVES, _MOST_MOVES = 8, 4, 32
#: The paper's c_visit and c_scale, which turn a value into logits.
_VISIT_OFFSET, _VALUE_SCALE = 50, 0.15


class Search(NamedTuple):
    """The settings of `[zero]` that kernels need."""

    nodes: int
    cheap_nodes: int
    full_share: float
    #: The most random plies that a game opens with.
    opening_plies: int
    #: A value target is this much the next one, and otherwise the search's own value.
    td_lambda: float
    #: Half of the games take the most even of so many openings.
    opening_tries: int
    #: The share of games in which Advanced has one side.
    classic_share: float
    #: For each ply. Below 1, a winner hurries and a loser holds out.
    discount: float
    stretch: float
    #: How much rarer a full search is in a decided game.
    focus: float


@inlined
def _worth(tree: Tree, edge: State, unvisited: float, search: Search) -> float:
    if edge.child == NO_NODE:
        return unvisited
    child = tree.nodes[edge.child]
    return -child.value * search.discount ** abs(child.proof)  # type: ignore[no-any-return]


@inlined
def _stretched(value: float, search: Search) -> float:
    """Near a win or a loss, a small difference in value is a large one in odds."""
    return math.atanh(search.stretch * value) / search.stretch if search.stretch else value


@inlined
def _sample_moves(tree: Tree, root: State, count: int, seed: int, lots: Any) -> None:
    """Draw `count` moves without replacement to the front. `lots` are their noisy logits."""
    for index in range(root.edges):
        noise = -math.log(1e-30 - math.log(1 - uniform(counter_hash(seed, index))))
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
def _sort_by_promise(tree: Tree, contenders: Int64s, lots: Any, search: Search) -> float:
    """Best first. Returns the logits that a unit of value is now worth."""
    most = 0
    for index in contenders:
        most = max(most, tree.edges[index].visits)
    scale, promise = (_VISIT_OFFSET + most) * _VALUE_SCALE, scratch(_MOST_MOVES, np.float64)
    for count, index in enumerate(contenders):
        edge, place = tree.edges[index], count
        worth = _stretched(_worth(tree, edge, -1.0, search), search)
        worth = proof_rank(tree, edge) or lots[index] + scale * worth
        while place and promise[place - 1] < worth:
            promise[place], contenders[place] = promise[place - 1], contenders[place - 1]
            place -= 1
        promise[place], contenders[place] = worth, index
    return scale


@kernel
def halve(
    tree: Tree, network: State, states: State, search: Search, budget: int, seed: int, policy: Any
) -> tuple[int, float]:
    """Sequential halving. Returns a move and its value, and writes the improved policy."""
    root = init_root(tree, network, states[0], True)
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
        scale = _sort_by_promise(tree, contenders[:count], lots, search)
        count = (count + 1) // 2

    chosen = tree.edges[contenders[0]]
    value = _worth(tree, chosen, root.value, search)
    if root.proof:
        value = root.value * search.discount ** (abs(root.proof) - 1)
    policy[:] = 0
    for edge in tree.edges[: root.edges]:
        # Untried moves are taken to be as good as the network thought the position was.
        worth = _worth(
            tree, edge, min(root.network_value, value) if root.network_weight else value, search
        )
        policy[edge.point] = edge.prior * math.exp(scale * (_stretched(worth, search) - 1))
    if proof_rank(tree, chosen) > 0:
        policy[:] = 0
        policy[chosen.point] = 1
    return chosen.point, value
