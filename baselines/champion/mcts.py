"""Monte Carlo tree search on the network's priors and values, with proven wins and losses."""

import math

import numpy as np

from quintaquark.baselines.champion.expansion import node_for, promote
from quintaquark.baselines.champion.tree import MAX_DEPTH, NO_NODE, Tree, clear
from quintaquark.games.jit import inlined, kernel
from quintaquark.games.jit.machine import scratch
from quintaquark.games.quinta.rules import play
from quintaquark.games.rules import State

ROOT = 0
ANY_EDGE = -1
#: What a proof is worth when moves are ranked, before its length is taken off.
PROVEN = 1e9


@inlined
def _select(tree: Tree, node: State) -> int:
    bonus = np.float32(tree.temper.exploration) * math.sqrt(np.float32(node.visits + 1))
    best, best_score, covered = node.first_edge, np.float32(-2), np.float32(0)
    untried = node.first_edge + node.tried
    for index in range(node.first_edge, untried):
        edge = tree.edges[index]
        child = tree.nodes[edge.child]
        if child.proof < 0:
            return index
        if child.proof == 0:
            covered += edge.prior
            score = bonus * edge.prior / np.float32(1 + edge.visits) - child.value
            if score > best_score:
                best, best_score = index, score
    if node.tried < node.edges:
        hope = node.value - tree.temper.untried_penalty * math.sqrt(covered)
        if hope + bonus * tree.edges[untried].prior > best_score:
            node.tried += 1
            promote(tree, node)
            return untried  # type: ignore[no-any-return]
    return best  # type: ignore[no-any-return]


@inlined
def _mean_of_the_better(tree: Tree, node: State) -> float:
    """A plain mean would long remember the visits that it took to refute a move."""
    total, weight = node.guess * node.guess_weight, node.guess_weight
    for edge in tree.edges[node.first_edge : node.first_edge + node.tried]:
        if edge.child != NO_NODE and tree.nodes[edge.child].proof == 0:
            worth, share = -tree.nodes[edge.child].value, np.float32(edge.visits)
            if worth < node.value:
                share *= math.exp(np.float32(tree.temper.disdain) * (worth - node.value))
            total, weight = total + share * worth, weight + share
    return total / weight  # type: ignore[no-any-return]


@inlined
def _update(tree: Tree, node: State) -> None:
    """Recompute a node from its children, so that a move proven lost stops weighing on it."""
    total, weight = node.guess * node.guess_weight, node.guess_weight
    lost = longest_loss = quickest_win = 0
    for edge in tree.edges[node.first_edge : node.first_edge + node.tried]:
        if edge.child != NO_NODE:
            child = tree.nodes[edge.child]
            if child.proof == 0:
                total -= np.float32(edge.visits) * child.value
                weight += np.float32(edge.visits)
            elif child.proof > 0:
                lost, longest_loss = lost + 1, max(longest_loss, child.proof + 1)
            elif quickest_win == 0 or 1 - child.proof < quickest_win:
                quickest_win = 1 - child.proof
    node.visits += 1
    node.proof = quickest_win if quickest_win else -longest_loss * (lost == node.edges)
    if node.proof:
        node.value = np.sign(node.proof)
    elif weight == node.guess_weight:  # all that was tried loses
        node.value = (total - 1) / (weight + 1)
    else:
        node.value = total / weight
        if tree.temper.disdain and node.tried > 1:
            node.value = _mean_of_the_better(tree, node)


@kernel
def simulate(tree: Tree, network: State, root: State, first_edge: int) -> None:
    """Walk down from the root, whose position is `root[0]`, to a new node, and back up."""
    tree.leaf[0] = root[0]
    state, path = tree.leaf[0], scratch(MAX_DEPTH, np.int32)
    number, depth = ROOT, 0
    while True:
        path[depth] = number
        steered = depth == 0 and first_edge != ANY_EDGE
        edge = tree.edges[first_edge if steered else _select(tree, tree.nodes[number])]
        edge.visits += 1
        depth += 1
        play(state, edge.point)
        is_new = edge.child == NO_NODE
        if is_new:
            edge.child = node_for(tree, network, state, True)
        number, node = edge.child, tree.nodes[edge.child]
        # After a forced move there is no value yet, so the walk goes on.
        if node.proof or node.edges == 0 or (is_new and node.guess_weight > 0):
            break
    for above in range(depth - 1, -1, -1):
        _update(tree, tree.nodes[path[above]])


@inlined
def plant(tree: Tree, network: State, state: State, tactical: bool) -> State:
    """Start a new tree, and return its root."""
    clear(tree)
    return tree.nodes[node_for(tree, network, state, tactical)]


@inlined
def proof_rank(tree: Tree, edge: State) -> float:
    """Far above 0 for a quick win, far below for a quick loss, and 0 without a proof."""
    proof = 0 if edge.child == NO_NODE else tree.nodes[edge.child].proof
    return proof - np.sign(proof) * PROVEN  # type: ignore[no-any-return]
