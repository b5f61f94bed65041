"""Monte Carlo tree search on the network's priors and values, with proven wins and losses."""

import math

import numpy as np

from quintaquark.baselines.champion.expansion import WINS_NOW, node_for, promote
from quintaquark.baselines.champion.tree import MAX_DEPTH, NO_NODE, Tree, clear, has_room
from quintaquark.games.chance import draw, fraction
from quintaquark.games.jit import entry, inlined, kernel
from quintaquark.games.jit.machine import scratch
from quintaquark.games.quinta.rules import play
from quintaquark.games.rules import State

ROOT = 0
ANY_EDGE = -1
#: PUCT's constant, and how much worse than its parent an untried move is taken to be.
EXPLORATION, UNTRIED_PENALTY = 1.3, 0.25
#: What a proof is worth when moves are ranked, before its length is taken off.
_PROVEN = 1e9


@inlined
def _select(tree: Tree, node: State) -> int:
    bonus = np.float32(EXPLORATION) * math.sqrt(np.float32(node.visits + 1))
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
        hope = node.value - UNTRIED_PENALTY * math.sqrt(covered)
        if hope + bonus * tree.edges[untried].prior > best_score:
            node.tried += 1
            promote(tree, node)
            return untried  # type: ignore[no-any-return]
    return best  # type: ignore[no-any-return]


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
    return proof - np.sign(proof) * _PROVEN  # type: ignore[no-any-return]


@inlined
def _is_settled(tree: Tree, root: State, remaining: int) -> bool:
    """Whether the most visited move can no longer be caught."""
    most = second = 0
    for edge in tree.edges[: root.tried]:
        visits = edge.visits * (proof_rank(tree, edge) == 0)
        most, second = max(most, visits), max(second, min(most, visits))
    return most - second > remaining


@inlined
def _seek_double_threat(tree: Tree, network: State, root: State) -> None:
    """The first win that is proven may be a slow one. Try every move for a win in two."""
    node = tree.nodes[ROOT]
    node.tried = node.edges
    for index in range(node.edges):
        # Go on with a move for as long as each reply that is tried loses at once.
        while node.proof > WINS_NOW + 2 and has_room(tree):
            simulate(tree, network, root, index)
            child = tree.nodes[tree.edges[index].child]
            if child.proof or child.edges == 0:
                break
            if child.tried:
                reply = tree.edges[child.first_edge + child.tried - 1]
                if tree.nodes[reply.child].proof != WINS_NOW:
                    break


@entry
def search(
    tree: Tree, network: State, root: State, simulations: int, seed: int, shares: State
) -> tuple[int, float]:
    """The best move and the position's value. Each point's share of the search goes to `shares`.

    With no simulations it is the bare policy, and the shares are its priors.
    """
    node = plant(tree, network[0], root[0], simulations > 0)
    for done in range(simulations):
        if node.proof or not has_room(tree) or (done and node.edges == 1):
            break
        if done % 64 == 63 and _is_settled(tree, node, simulations - done):
            break
        simulate(tree, network[0], root, ANY_EDGE)
    if node.proof > 0:
        _seek_double_threat(tree, network[0], root)
    shares[:] = 0
    best, best_rank = 0, -2 * _PROVEN
    for edge in tree.edges[: node.edges]:
        shares[edge.point] = (edge.visits + edge.prior) / (node.visits + 1)
        # The seed breaks the ties of a symmetric position.
        prior = edge.prior * (1 + fraction(draw(seed, edge.point)) / 1000)
        rank = proof_rank(tree, edge) or edge.visits + prior
        if rank > best_rank:
            best, best_rank = edge.point, rank
    return best, node.value
