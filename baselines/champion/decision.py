"""From simulations to a move: when to stop, and which to trust."""

import math

from quintaquark.baselines.champion.expansion import WINS_NOW
from quintaquark.baselines.champion.mcts import ANY_EDGE, PROVEN, ROOT, plant, proof_rank, simulate
from quintaquark.baselines.champion.tree import NO_NODE, Tree, has_room
from quintaquark.games.chance import draw, fraction
from quintaquark.games.jit import entry, inlined
from quintaquark.games.rules import State


@inlined
def _merit(tree: Tree, edge: State) -> float:
    """What a visit of this move counts for when the move is chosen."""
    worth = -1.0 if edge.child == NO_NODE else -tree.nodes[edge.child].value
    return math.exp(tree.temper.trust * worth)


@inlined
def _is_settled(tree: Tree, root: State, remaining: float) -> bool:
    """Whether the leading move can no longer be caught, as long as the values stay."""
    leader, lead = 0, -1.0
    for index in range(root.tried):
        edge = tree.edges[index]
        standing = edge.visits * _merit(tree, edge) * (proof_rank(tree, edge) == 0)
        if standing > lead:
            leader, lead = index, standing
    for index in range(root.tried):
        edge = tree.edges[index]
        could_reach = (edge.visits + remaining) * max(
            _merit(tree, edge), _merit(tree, tree.edges[leader])
        )
        if index != leader and proof_rank(tree, edge) == 0 and could_reach >= lead:
            return False
    return bool(lead > 0 and tree.edges[leader].visits > remaining)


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
        if done % 64 == 63 and _is_settled(tree, node, tree.temper.patience * (simulations - done)):
            break
        simulate(tree, network[0], root, ANY_EDGE)
    if node.proof > 0:
        _seek_double_threat(tree, network[0], root)
    shares[:] = 0
    best, best_rank = 0, -2 * PROVEN
    for edge in tree.edges[: node.edges]:
        shares[edge.point] = (edge.visits + edge.prior) * _merit(tree, edge) / (node.visits + 1)
        # The seed breaks the ties of a symmetric position.
        prior = edge.prior * (1 + fraction(draw(seed, edge.point)) / 1000)
        rank = proof_rank(tree, edge) or (edge.visits + prior) * _merit(tree, edge)
        if rank > best_rank:
            best, best_rank = edge.point, rank
    return best, node.value
