"""The search at the root in self-play: Gumbel sampling of moves, then sequential halving.

See Danihelka et al., "Policy improvement by planning with Gumbel" (2022).
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.layers import Float32s
from quintaquark.baselines.quinta.mcts import (
    NO_NODE,
    ROOT,
    Edge,
    Network,
    Node,
    Tree,
    can_go_on,
    has_room,
    proof_rank,
    simulate,
    swap_untried,
    tree_for,
)
from quintaquark.common.jit import entry, inlined
from quintaquark.common.jit.intrinsics import scratch
from quintaquark.common.jit.structs import Struct, Structs
from quintaquark.common.rng import counter_hash, uniform
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.quinta.rules import QuintaState
from quintaquark.games.rules import Int64s

#: The moves sampled at the root: one for every so many simulations, within these bounds.
_SIMULATIONS_PER_MOVE, _FEWEST_MOVES, _MOST_MOVES = 8, 4, 32
#: The paper's c_visit and c_scale, which turn a value into logits.
_VISIT_OFFSET, _VALUE_SCALE = 50, 0.15


class Halving(Struct):
    """One search. With a budget of no simulations, it gives only the position's value."""

    budget: Annotated[int, np.int64]
    seed: Annotated[int, np.int64]
    #: As in `[zero]`.
    discount: Annotated[float, np.float64]
    stretch: Annotated[float, np.float64]
    #: The edges that are still in the running come first, and the best of them at the front.
    contenders: Annotated[Int64s, np.int64, _MOST_MOVES]
    count: Annotated[int, np.int64]
    gumbel_logits: Annotated[NDArray[np.float64], np.float64, _MOST_MOVES]
    #: How far it has come: the rounds that are done, and the simulations of this one.
    rounds: Annotated[int, np.int64]
    turn: Annotated[int, np.int64]
    #: The logits that a unit of value is now worth.
    scale: Annotated[float, np.float64]
    #: The result: a move, its value, and the improved policy by point, which is not normalised.
    move: Annotated[int, np.int64]
    value: Annotated[float, np.float64]
    policy: Annotated[Float32s, np.float32, CELLS]


@inlined
def _completed_q(tree: Tree, edge: Edge, unvisited: float, job: Halving) -> float:
    if edge.child == NO_NODE:
        return unvisited
    child = tree.nodes[edge.child]
    return -child.value * job.discount ** abs(child.proof)


@inlined
def _stretched(value: float, job: Halving) -> float:
    """Near a win or a loss, a small difference in value is a large one in odds."""
    return math.atanh(job.stretch * value) / job.stretch if job.stretch else value


@inlined
def _sample_moves(tree: Tree, root: Node, job: Halving) -> None:
    """Gumbel top-k: bring some moves, sampled without replacement, to the front."""
    wanted = max(_FEWEST_MOVES, min(_MOST_MOVES, job.budget // _SIMULATIONS_PER_MOVE))
    job.count = root.tried = min(root.edges, wanted)
    scores = scratch(CELLS, np.float64)
    for index in range(root.edges):
        noise = -math.log(1e-30 - math.log(1 - uniform(counter_hash(job.seed, index))))
        scores[index] = math.log(tree.edges[index].prior) + noise
    for place in range(job.count):
        best = place
        for index in range(place, root.edges):
            if scores[index] > scores[best]:
                best = index
        swap_untried(tree.edges[place], tree.edges[best])
        scores[place], scores[best] = scores[best], scores[place]
        job.contenders[place], job.gumbel_logits[place] = place, scores[place]


@inlined
def _halve(tree: Tree, job: Halving) -> None:
    """End a round: sort the contenders, and keep the better half."""
    most, contenders = 0, job.contenders[: job.count]
    for index in contenders:
        most = max(most, tree.edges[index].visits)
    job.scale, scores = (_VISIT_OFFSET + most) * _VALUE_SCALE, scratch(_MOST_MOVES, np.float64)
    for count, index in enumerate(contenders):
        edge, place = tree.edges[index], count
        q = _stretched(_completed_q(tree, edge, -1.0, job), job)
        q = proof_rank(tree, edge) or job.gumbel_logits[index] + job.scale * q
        while place and scores[place - 1] < q:
            scores[place], contenders[place] = scores[place - 1], contenders[place - 1]
            place -= 1
        scores[place], contenders[place] = q, index
    job.count, job.rounds, job.turn = (job.count + 1) // 2, job.rounds + 1, 0


@inlined
def _write_result(tree: Tree, root: Node, job: Halving) -> None:
    chosen = tree.edges[job.contenders[0]]
    job.move, job.value = chosen.point, _completed_q(tree, chosen, root.value, job)
    if root.proof:
        job.value = root.value * job.discount ** (abs(root.proof) - 1)
    if proof_rank(tree, chosen) > 0:
        job.policy[chosen.point] = 1
        return
    # Untried moves are taken to be as good as the network thought the position was.
    untried = min(root.network_value, job.value) if root.network_weight else job.value
    logits, highest = scratch(CELLS, np.float64), -math.inf
    for index, edge in enumerate(tree.edges[: root.edges]):
        q = _stretched(_completed_q(tree, edge, untried, job), job)
        logits[index] = math.log(edge.prior + 1e-30) + job.scale * q
        highest = max(highest, logits[index])
    # Measured from the highest logit, since a long search scales the values beyond `exp`'s range.
    for index, edge in enumerate(tree.edges[: root.edges]):
        job.policy[edge.point] = math.exp(logits[index] - highest)


@entry
def sequential_halving(
    trees: Tree, network: Network, roots: Structs[QuintaState], jobs: Structs[Halving], begin: bool
) -> None:
    """For `Searcher.run`."""
    for k in range(len(roots)):
        tree, state, job = tree_for(trees, k), roots[k : k + 1], jobs[k]
        if not can_go_on(tree, network, state, True, begin):
            continue
        root, cursor = tree.nodes[ROOT], tree.cursor[0]
        if job.budget == 0:
            job.value = root.value
            continue
        if job.count == 0:
            _sample_moves(tree, root, job)
        rounds = max(1, math.ceil(math.log2(root.tried)))
        while job.rounds < rounds and not cursor.is_waiting:
            each = max(1, job.budget // (rounds * max(job.count, 2)))
            if job.turn == each * job.count:
                _halve(tree, job)
                continue
            index = job.contenders[job.turn // each]
            job.turn += 1
            if root.proof == 0 and proof_rank(tree, tree.edges[index]) == 0 and has_room(tree):
                simulate(tree, network, state, index)
        if not cursor.is_waiting:
            _write_result(tree, root, job)
