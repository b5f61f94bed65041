"""The tree search as a player: when it stops, and which move it chooses."""

import math
from typing import Annotated, Any

import numpy as np

from quintaquark.baselines.checkpoints import Checkpoint
from quintaquark.baselines.layers import Float32s
from quintaquark.baselines.quinta.mcts import (
    ANY_EDGE,
    NO_NODE,
    PROVEN,
    ROOT,
    WINS_NOW,
    Edge,
    Network,
    Node,
    SearchConfig,
    Searcher,
    Tree,
    can_go_on,
    has_room,
    proof_rank,
    simulate,
    tree_for,
)
from quintaquark.baselines.quinta.networks import bake
from quintaquark.baselines.search import Found, Meter, SearchBudget, SearchingPlayer
from quintaquark.common.errors import whole_number
from quintaquark.common.jit import entry, inlined
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash, uniform
from quintaquark.games import Batch
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.quinta.rules import QuintaState

_MAX_NODES = 2_000_000
#: For every network but `lines`. They were tuned by self-play of a graph network.
TUNED = SearchConfig(
    exploration=1.4,
    fpu_reduction=0.05,
    temperature=1.65,
    value_weighting=4.0,
    q_weight=5.0,
    patience=0.4,
)
#: From this value on, for either side, a position counts as decided.
_DECIDED = 0.65
#: A player caches the evaluations of so many searches for each game. That changes no move.
_SEARCHES_CACHED = 4


class SearchJob(Meter):
    """One search, whose nodes are simulations. With none it is the bare policy."""

    seed: Annotated[int, np.int64]
    #: The result: the best move, the position's value, and each point's weight.
    move: Annotated[int, np.int64]
    value: Annotated[float, np.float32]
    shares: Annotated[Float32s, np.float32, CELLS]


@inlined
def _visit_weight(tree: Tree, edge: Edge) -> float:
    """What a visit of this move counts for when the move is chosen."""
    q = -1.0 if edge.child == NO_NODE else -tree.nodes[edge.child].value
    return math.exp(tree.config.q_weight * q)


@inlined
def _share_to_spend(tree: Tree, root: Node) -> float:
    """Of the simulations. An even position gets them all, as a better move counts most there."""
    return max(1 - (root.value / _DECIDED) ** 2, tree.config.decided_share)


@inlined
def _can_stop_early(tree: Tree, root: Node, remaining: float) -> bool:
    """Whether the leading move can no longer be caught, as long as the values stay."""
    leader, lead = 0, -1.0
    for index in range(root.tried):
        edge = tree.edges[index]
        score = edge.visits * _visit_weight(tree, edge) * (proof_rank(tree, edge) == 0)
        if score > lead:
            leader, lead = index, score
    for index in range(root.tried):
        edge = tree.edges[index]
        could_reach = (edge.visits + remaining) * max(
            _visit_weight(tree, edge), _visit_weight(tree, tree.edges[leader])
        )
        if index != leader and proof_rank(tree, edge) == 0 and could_reach >= lead:
            return False
    return bool(lead > 0 and tree.edges[leader].visits > remaining)


@inlined
def _is_finished(tree: Tree, root: Node, job: SearchJob) -> bool:
    done = job.nodes
    if done >= job.limit or root.proof or not has_room(tree) or (done and root.edges == 1):
        return True
    if done % 64 != 63:
        return False
    remaining = job.limit * _share_to_spend(tree, root) - done
    return remaining <= 0 or _can_stop_early(tree, root, tree.config.patience * remaining)


@inlined
def _find_quicker_win(tree: Tree, network: Network, root: Structs[QuintaState]) -> None:
    """The first win that is proven may be a slow one. Try every move for a win in two."""
    node = tree.nodes[ROOT]
    node.tried = node.edges
    for index in range(node.edges):
        # Go on with a move for as long as each reply that is tried loses at once.
        for _ in range(len(tree.nodes)):
            if node.proof <= WINS_NOW + 2 or not has_room(tree):
                return
            simulate(tree, network, root, index)
            child = tree.nodes[tree.edges[index].child]
            if child.proof or child.edges == 0:
                break
            if child.tried:
                reply = tree.edges[child.first_edge + child.tried - 1]
                if tree.nodes[reply.child].proof != WINS_NOW:
                    break


@inlined
def _choose(tree: Tree, root: Node, job: SearchJob) -> None:
    job.value, best_rank = root.value, -2 * PROVEN
    for edge in tree.edges[: root.edges]:
        weight = _visit_weight(tree, edge)
        job.shares[edge.point] = (edge.visits + edge.prior) * weight / (root.visits + 1)
        # The seed breaks the ties of a symmetric position.
        prior = edge.prior * (1 + uniform(counter_hash(job.seed, edge.point)) / 1000)
        rank = proof_rank(tree, edge) or (edge.visits + prior) * weight
        if rank > best_rank:
            job.move, best_rank = edge.point, rank


@entry
def _search(
    trees: Tree,
    network: Network,
    roots: Structs[QuintaState],
    jobs: Structs[SearchJob],
    begin: bool,
) -> None:
    """For `Searcher.run`."""
    for k in range(len(roots)):
        tree, root, job = tree_for(trees, k), roots[k : k + 1], jobs[k]
        if not can_go_on(tree, network, root, job.limit > 0, begin):
            continue
        node, cursor = tree.nodes[ROOT], tree.cursor[0]
        while not (cursor.is_waiting or _is_finished(tree, node, job)):
            simulate(tree, network, root, ANY_EDGE)
            job.nodes += 1
        if not cursor.is_waiting:
            if node.proof > 0:
                _find_quicker_win(tree, network, root)
            _choose(tree, node, job)


class TreeSearchPlayer(SearchingPlayer):
    """It keeps its `Searcher`s from move to move, since fresh memory is slow."""

    def __init__(self, name: str, seed: int | None, nodes: int) -> None:
        super().__init__(
            name, "quinta", seed, SearchBudget(whole_number("nodes", nodes, 0, _MAX_NODES))
        )
        self._idle: dict[tuple[int, ...], list[Searcher]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": {}}

    def _run(
        self,
        roots: Structs[QuintaState],
        jobs: Structs[SearchJob],
        network: Any,
        config: SearchConfig,
        games: int,
        cached: int,
    ) -> None:
        size, nodes = int(roots["size"][0]), self.budget.nodes
        idle = self._idle.setdefault((size, nodes, games, cached), [])
        try:
            searcher = idle.pop()
        except IndexError:
            searcher = Searcher(network, size, nodes, config, games, cached)
        searcher.run(_search, roots, jobs)
        idle.append(searcher)


class TreePlayer(TreeSearchPlayer):
    """One of our networks with the tree search, all in kernels."""

    nodes_a_second = 30_000
    work_type = SearchJob

    def __init__(
        self,
        name: str,
        checkpoint: Checkpoint,
        seed: int | None,
        nodes: int,
        decided_share: float = 1.0,
    ) -> None:
        super().__init__(name, seed, nodes)
        model_config = checkpoint.model_config
        if nodes <= 500:
            self.games_at_once = 256
        self._network = bake(model_config, checkpoint.tensors)
        self.value_scale = "outcome" if model_config.values else "return"
        # The bare policy is shown as it is.
        config = TUNED if nodes and model_config.network != "lines" else SearchConfig()
        squashes = model_config.values != "outcome"
        self._config = config._replace(decided_share=decided_share, squashes=squashes)

    def _search(self, games: Batch, row: int, works: Structs[SearchJob], seed: int) -> Found:
        root = games.states[row : row + 1]
        size = int(root["size"][0])
        shares = works["shares"][0, : size * size]
        if root["plies"][0] == 0:  # the first stone is forced, and has no neighbours to be rated by
            shares[size * size // 2] = 1
            return size * size // 2, 0.0, shares
        cached = _SEARCHES_CACHED * (self.games_at_once if len(games) > 1 else 1)
        works["seed"] = seed
        self._run(root, works, self._network, self._config, 1, cached)
        return works["move"][0], works["value"][0], shares
