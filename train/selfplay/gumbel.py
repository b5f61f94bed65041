"""The search at the root in self-play: Gumbel sampling of moves, then sequential halving.

See Danihelka et al., "Policy improvement by planning with Gumbel" (2022).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.layers import Weights
from quintaquark.baselines.quinta.mcts import (
    NO_NODE,
    Edge,
    Node,
    Tree,
    has_room,
    init_root,
    proof_rank,
    simulate,
    swap_untried,
)
from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import scratch
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash, uniform
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.quinta.rules import QuintaState
from quintaquark.games.rules import Int64s

#: The moves sampled at the root: one for every so many simulations, within these bounds.
_SIMULATIONS_PER_MOVE, _FEWEST_MOVES, _MOST_MOVES = 8, 4, 32
#: The paper's c_visit and c_scale, which turn a value into logits.
_VISIT_OFFSET, _VALUE_SCALE = 50, 0.15

Float64s = NDArray[np.float64]


class ZeroSettings(NamedTuple):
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
    #: From 0 to 1, how far values are turned into log odds before moves are compared.
    stretch: float
    #: How much rarer a full search is in a decided game.
    focus: float
    #: If above 0, half of the openings are scattered up to so many points from the centre.
    opening_reach: int = 0
    #: As in `SearchConfig`.
    value_weighting: float = 0.0


@inlined
def _completed_q(tree: Tree, edge: Edge, unvisited: float, settings: ZeroSettings) -> float:
    if edge.child == NO_NODE:
        return unvisited
    child = tree.nodes[edge.child]
    return -child.value * settings.discount ** abs(child.proof)


@inlined
def _stretched(value: float, settings: ZeroSettings) -> float:
    """Near a win or a loss, a small difference in value is a large one in odds."""
    return math.atanh(settings.stretch * value) / settings.stretch if settings.stretch else value


@inlined
def _sample_moves(tree: Tree, root: Node, count: int, seed: int, gumbel_logits: Float64s) -> None:
    """Gumbel top-k: bring `count` moves, sampled without replacement, to the front."""
    for index in range(root.edges):
        noise = -math.log(1e-30 - math.log(1 - uniform(counter_hash(seed, index))))
        gumbel_logits[index] = math.log(tree.edges[index].prior) + noise
    for place in range(count):
        best = place
        for index in range(place, root.edges):
            if gumbel_logits[index] > gumbel_logits[best]:
                best = index
        swap_untried(tree.edges[place], tree.edges[best])
        gumbel_logits[place], gumbel_logits[best] = gumbel_logits[best], gumbel_logits[place]
    root.tried = count


@inlined
def _sort_contenders(
    tree: Tree, contenders: Int64s, gumbel_logits: Float64s, settings: ZeroSettings
) -> float:
    """Best first. Returns the logits that a unit of value is now worth."""
    most = 0
    for index in contenders:
        most = max(most, tree.edges[index].visits)
    scale, scores = (_VISIT_OFFSET + most) * _VALUE_SCALE, scratch(_MOST_MOVES, np.float64)
    for count, index in enumerate(contenders):
        edge, place = tree.edges[index], count
        q = _stretched(_completed_q(tree, edge, -1.0, settings), settings)
        q = proof_rank(tree, edge) or gumbel_logits[index] + scale * q
        while place and scores[place - 1] < q:
            scores[place], contenders[place] = scores[place - 1], contenders[place - 1]
            place -= 1
        scores[place], contenders[place] = q, index
    return scale


@kernel
def sequential_halving(
    tree: Tree,
    network: Weights,
    states: Structs[QuintaState],
    settings: ZeroSettings,
    budget: int,
    seed: int,
    policy: Float64s,
) -> tuple[int, float]:
    """Search `states[0]`. Returns a move and its value, and writes the improved policy."""
    root = init_root(tree, network, states[0], True)
    count = min(root.edges, max(_FEWEST_MOVES, min(_MOST_MOVES, budget // _SIMULATIONS_PER_MOVE)))
    gumbel_logits, contenders = scratch(CELLS, np.float64), scratch(_MOST_MOVES, np.int64)
    _sample_moves(tree, root, count, seed, gumbel_logits)
    for index in range(count):
        contenders[index] = index
    rounds, scale = max(1, math.ceil(math.log2(count))), 0.0
    for _ in range(rounds):
        for index in contenders[:count]:
            for _ in range(max(1, budget // (rounds * max(count, 2)))):
                if root.proof == 0 and proof_rank(tree, tree.edges[index]) == 0 and has_room(tree):
                    simulate(tree, network, states, index)
        scale = _sort_contenders(tree, contenders[:count], gumbel_logits, settings)
        count = (count + 1) // 2

    chosen = tree.edges[contenders[0]]
    value = _completed_q(tree, chosen, root.value, settings)
    if root.proof:
        value = root.value * settings.discount ** (abs(root.proof) - 1)
    logits, highest = scratch(CELLS, np.float64), -math.inf
    for index in range(root.edges):
        edge = tree.edges[index]
        # Untried moves are taken to be as good as the network thought the position was.
        q = _completed_q(
            tree, edge, min(root.network_value, value) if root.network_weight else value, settings
        )
        logits[index] = math.log(edge.prior + 1e-30) + scale * _stretched(q, settings)
        highest = max(highest, logits[index])
    policy[:] = 0
    # Measured from the highest logit, since a long search scales the values beyond `exp`'s range.
    for index in range(root.edges):
        policy[tree.edges[index].point] = math.exp(logits[index] - highest)
    if proof_rank(tree, chosen) > 0:
        policy[:] = 0
        policy[chosen.point] = 1
    return chosen.point, value
