"""Quinta's Monte Carlo tree search: PUCT on a network's priors and values, as in AlphaZero.

A simulation selects a path, expands a node at its end, and backs the value up. Three things are
added. Equal positions share a node, so the tree is really a graph. Wins and losses are proven and
passed up, as in MCTS-Solver. And wins and forced replies are found without the network.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from quintaquark.baselines.checkpoints import Checkpoint
from quintaquark.baselines.layers import Activations, Float32s, Int32s, Weights
from quintaquark.baselines.quinta.networks import activations_for, bake, evaluate
from quintaquark.baselines.quinta.networks.patterns import (
    NEIGHBOURS,
    LineBoard,
    cell_at,
    empty_board,
    list_points,
    point_at,
    toggle,
)
from quintaquark.baselines.search import (
    Found,
    Meter,
    SearchBudget,
    SearchingPlayer,
)
from quintaquark.common.errors import whole_number
from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import copy_bytes, lowest_bit, scratch
from quintaquark.common.jit.structs import Struct, Structs
from quintaquark.common.rng import counter_hash, uniform
from quintaquark.games import Batch
from quintaquark.games.quinta.lines import (
    AHEAD,
    BEHIND,
    CAPTURE_RAY,
    CELLS,
    DIRECTIONS,
    EMPTY_LINES,
    MAX_SIZE,
    OWN_RUN,
    REACH,
)
from quintaquark.games.quinta.rules import (
    PAIRS_TO_WIN,
    ROW_TO_WIN,
    QuintaState,
    cell_of,
    is_legal,
    is_restricted,
    max_plies,
    play,
)
from quintaquark.games.rules import NOBODY, PLAYING, Int64s

ROOT, NO_NODE, ANY_EDGE = 0, -1, -1
MAX_DEPTH = max_plies(MAX_SIZE) + 1
MAX_NODES = 2_000_000
#: Values of `Node.proof` for the positions that are decided at a glance.
LOST, WINS_NOW, LOSES_NEXT = -1, 2, -3
#: What a proof is worth when moves are ranked, before its length is taken off.
PROVEN = 1e9
#: From this value on, for either side, a position counts as decided.
_DECIDED = 0.65
#: Room is made for this many, on average, for each simulation. Untouched memory costs nothing.
_NODES_EACH, _EDGES_EACH = 3, 160
#: A player caches the evaluations of so many searches for each game, up to a limit.
_SEARCHES_CACHED, _MOST_CACHED = 4, 1 << 17
#: A cast that keeps arithmetic in single precision.
_float32: Callable[[float], Any] = np.float32

# What a stone would do on a line, a byte for each side: pairs captured, and above them rows made.
_ROW_MADE = 16
_codes = np.arange(4**NEIGHBOURS)
_behind, _ahead = BEHIND[:, _codes & 255], AHEAD[:, _codes >> 8]
_effects = (1 + OWN_RUN[_behind] + OWN_RUN[_ahead] >= ROW_TO_WIN) * _ROW_MADE
_effects += (_behind == CAPTURE_RAY).astype(int) + (_ahead == CAPTURE_RAY)
_EFFECTS = (_effects[0] | _effects[1] << 8).astype(np.int16)


class Node(Struct):
    #: A hash of the position.
    key: Annotated[int, np.int64]
    #: For the mover, from -1 to 1.
    value: Annotated[float, np.float32]
    #: The network's own value, and how many visits it counts for: none where the move is forced.
    network_value: Annotated[float, np.float32]
    network_weight: Annotated[float, np.float32]
    visits: Annotated[int, np.int32]
    first_edge: Annotated[int, np.int32]
    edges: Annotated[int, np.int16]
    #: So many edges have been tried. They come first, and then the likeliest of the others.
    tried: Annotated[int, np.int16]
    #: 0 if unknown. Otherwise the plies to the end plus one, negative if the mover loses.
    proof: Annotated[int, np.int16]


class Edge(Struct):
    prior: Annotated[float, np.float32]
    child: Annotated[int, np.int32]
    visits: Annotated[int, np.int32]
    point: Annotated[int, np.int16]


class CachedEvaluation(Struct):
    """The network's output for a position, if its logits fit. It outlasts a search."""

    key: Annotated[int, np.int64]
    value: Annotated[float, np.float32]
    logits: Annotated[Float32s, np.float32, 157]


class TreeCursor(Struct):
    #: How many of each are in use.
    nodes: Annotated[int, np.int64]
    edges: Annotated[int, np.int64]
    #: The rows of the position that the line board shows, and a hash of its stones.
    rows: Annotated[Int64s, np.int64, MAX_SIZE]
    stones_key: Annotated[int, np.int64]


class SearchConfig(NamedTuple):
    """The constants of a search. The defaults are plain PUCT, which `champion-v0` is bound to."""

    #: PUCT's constant c.
    exploration: float = 1.3
    #: First-play urgency: how much worse than its parent an untried move is taken to be.
    fpu_reduction: float = 0.25
    #: The policy's logits are divided by this.
    temperature: float = 1.0
    #: A move that is worse than the mean by `d` has `exp(-d * this)` of its weight in the mean.
    value_weighting: float = 0.0
    #: When the move is chosen, a unit of value is worth this much in the logarithm of its visits.
    q_weight: float = 0.0
    #: The search stops once this share of the simulations that are left could not change its move.
    patience: float = 1.0
    #: Time management: the share of the simulations that a decided position gets.
    decided_share: float = 1.0


#: By the kind of network. The graph's were tuned by self-play.
_CONFIGS = {
    "lines": SearchConfig(),
    "graph": SearchConfig(
        exploration=1.4,
        fpu_reduction=0.05,
        temperature=1.65,
        value_weighting=4.0,
        q_weight=5.0,
        patience=0.4,
    ),
}


class Tree(NamedTuple):
    """One thread's memory. The arrays from `cursor` on hold one record each."""

    config: SearchConfig
    nodes: Structs[Node]
    edges: Structs[Edge]
    #: The transposition table: nodes by the low bits of their keys.
    table: Int32s
    #: Likewise by key. It holds for one network and size of board.
    cache: Structs[CachedEvaluation]
    cursor: Structs[TreeCursor]
    board: Structs[LineBoard]
    activations: Structs[Activations]
    #: The position that a simulation has reached.
    leaf: Structs[QuintaState]


def new_tree(
    size: int, simulations: int, network: Structs[Weights], searches: int, config: SearchConfig
) -> Tree:
    """Room for so many `simulations`. It caches the evaluations of about so many `searches`."""
    cursor = TreeCursor.zeros()
    cursor["rows"] = EMPTY_LINES[size // 2, :MAX_SIZE]
    return Tree(
        config,
        Node.empty(_NODES_EACH * simulations + 2 * MAX_DEPTH),
        Edge.empty(_EDGES_EACH * simulations + 4 * (CELLS + MAX_DEPTH)),
        np.empty(4 << max(simulations, 1).bit_length(), np.int32),
        CachedEvaluation.zeros(1 << min(simulations * searches, _MOST_CACHED - 1).bit_length()),
        cursor,
        empty_board(size).copy(),
        activations_for(network),
        QuintaState.zeros(),
    )


@inlined
def has_room(tree: Tree) -> bool:
    """For one more simulation, which may add a run of forced moves and then a full node."""
    cursor = tree.cursor[0]
    return bool(
        cursor.nodes + MAX_DEPTH <= len(tree.nodes)
        and cursor.edges + MAX_DEPTH + CELLS <= len(tree.edges)
    )


@kernel
def _sync_board(tree: Tree, state: QuintaState) -> int:
    """Bring the line board to `state` by the stones that differ. Returns the position's key."""
    cursor, board, margin = tree.cursor[0], tree.board[0], (MAX_SIZE - state.size) // 2
    for row in range(margin, MAX_SIZE - margin):
        shown = cursor.rows[row]
        # Each bit of a row is one colour on one square. A stone is lifted before another lands.
        for changed in (shown & ~state.lines[row], state.lines[row] & ~shown):
            while changed:
                bit = lowest_bit(changed)
                changed &= changed - 1
                cell = cell_at(row - margin, bit // 2 - REACH - margin)
                toggle(board, cell, bit & 1)
                cursor.stones_key ^= counter_hash(cell, bit & 1)
        cursor.rows[row] = state.lines[row]
    return cursor.stones_key ^ counter_hash(-1, state.pairs[0] << 8 | state.pairs[1])


# Expansion: a new node's moves, their priors and its value.


@inlined
def _forced_moves(
    state: QuintaState, board: LineBoard, points: int, chosen: Int64s
) -> tuple[int, int]:
    """A proof or 0, and how many points must be chosen from: the wins, or else the defences."""
    mover, foe = state.mover, 1 - state.mover
    count = wins = threats = captures = 0
    for number in range(points):
        effects = 0
        for direction in range(DIRECTIONS):
            effects += _EFFECTS[board.codes[np.uint64(board.cells[number]), direction]]
        if effects:
            own, theirs = (effects >> 8 * mover) & 255, (effects >> 8 * foe) & 255
            if own + state.pairs[mover] >= PAIRS_TO_WIN:
                chosen[wins] = number
                wins += 1
            elif not wins:
                is_threat = theirs + state.pairs[foe] >= PAIRS_TO_WIN
                # Besides the block, any capture may break the row or lift the bracketing stone.
                chosen[count] = number
                count += is_threat or own > 0
                threats += is_threat
                captures += own > 0
    if wins:
        return WINS_NOW, wins
    return (LOSES_NEXT if threats > 1 and not captures else 0), (count if threats else 0)


@inlined
def _every_legal(state: QuintaState, board: LineBoard, points: int, chosen: Int64s) -> int:
    count = 0
    for number in range(points):
        chosen[count] = number
        count += not is_restricted(state) or is_legal(
            state, cell_of(state, point_at(board, board.cells[number]))
        )
    return count


@inlined
def _queue_next_edge(tree: Tree, node: Node) -> None:
    """Put the likeliest untried edge next in line."""
    place = best = node.first_edge + node.tried
    for index in range(place, node.first_edge + node.edges):
        if tree.edges[index].prior > tree.edges[best].prior:
            best = index
    if best != place:
        swap_untried(tree.edges[place], tree.edges[best])


@inlined
def swap_untried(first: Edge, second: Edge) -> None:
    first.prior, second.prior = second.prior, first.prior
    first.point, second.point = second.point, first.point


@inlined
def _add_edges(tree: Tree, node: Node, chosen: Int64s, evaluated: bool) -> None:
    board, logits = tree.board[0], tree.activations[0].logits
    node.edges = len(chosen)
    tree.cursor[0].edges += len(chosen)
    top = total = _float32(0)
    for index, number in enumerate(chosen):
        top = max(top, logits[number]) if index else logits[number]
    for index, number in enumerate(chosen):
        edge = tree.edges[node.first_edge + index]
        edge.point, edge.child, edge.visits = point_at(board, board.cells[number]), NO_NODE, 0
        logit = (logits[number] - top) / _float32(tree.config.temperature)
        edge.prior = math.exp(max(logit, _float32(-30))) if evaluated else 1
        total += edge.prior
    for index in range(len(chosen)):
        tree.edges[node.first_edge + index].prior /= total
    _queue_next_edge(tree, node)


@inlined
def _evaluate_cached(
    tree: Tree, network: Weights, state: QuintaState, points: int, key: int
) -> float:
    """The network's value, with its logits in the activations. Many come from the cache."""
    cached, work = tree.cache[key & (len(tree.cache) - 1)], tree.activations[0]
    if cached.key == key:
        copy_bytes(work.logits, cached.logits, 4 * points)
        return cached.value
    network_value = math.tanh(evaluate(network, state, tree.board[0], points, work))
    if points <= len(cached.logits):
        cached.key, cached.value = key, network_value
        copy_bytes(cached.logits, work.logits, 4 * points)
    return network_value


@kernel
def _expand(tree: Tree, network: Weights, state: QuintaState, tactical: bool) -> int:
    """The node of a position, made if it is new. Unless `tactical`, the network alone judges it."""
    cursor, key = tree.cursor[0], _sync_board(tree, state)
    slot = key & (len(tree.table) - 1)
    if tree.table[slot] != NO_NODE and tree.nodes[tree.table[slot]].key == key:
        return tree.table[slot]  # type: ignore[no-any-return]
    number = tree.table[slot] = cursor.nodes
    cursor.nodes += 1
    node, board = tree.nodes[number], tree.board[0]
    node.key, node.first_edge = key, cursor.edges
    node.visits = node.edges = node.tried = node.proof = 0
    node.network_value, node.network_weight = 0, 1
    if state.ending != PLAYING:
        node.proof = 0 if state.winner == NOBODY else LOST
    else:
        points, chosen, count = list_points(board, 0), scratch(CELLS, np.int64), 0
        if tactical:
            node.proof, count = _forced_moves(state, board, points, chosen)
        evaluated = node.proof == 0 and count != 1
        if evaluated:
            node.network_value = _evaluate_cached(tree, network, state, points, key)
        else:
            node.network_weight = 0
        _add_edges(
            tree, node, chosen[: count or _every_legal(state, board, points, chosen)], evaluated
        )
    node.value = np.sign(node.proof) if node.proof else node.network_value
    return number


# Selection and backup.


@inlined
def _select(tree: Tree, node: Node) -> int:
    """The edge with the highest PUCT score. Of the untried ones, only the likeliest competes."""
    exploration = _float32(tree.config.exploration) * math.sqrt(_float32(node.visits + 1))
    best, best_score, tried_prior = node.first_edge, _float32(-2), _float32(0)
    untried = node.first_edge + node.tried
    for index in range(node.first_edge, untried):
        edge = tree.edges[index]
        child = tree.nodes[edge.child]
        if child.proof < 0:
            return index
        if child.proof == 0:
            tried_prior += edge.prior
            score = exploration * edge.prior / _float32(1 + edge.visits) - child.value
            if score > best_score:
                best, best_score = index, score
    if node.tried < node.edges:
        first_play_urgency = node.value - tree.config.fpu_reduction * math.sqrt(tried_prior)
        if first_play_urgency + exploration * tree.edges[untried].prior > best_score:
            node.tried += 1
            _queue_next_edge(tree, node)
            return untried
    return best


@inlined
def _weighted_value(tree: Tree, node: Node) -> float:
    """Value weighting: the mean of the children, in which the worse ones count for less.

    A plain mean would long remember the visits that it took to refute a move.
    """
    total, weight = node.network_value * node.network_weight, node.network_weight
    for edge in tree.edges[node.first_edge : node.first_edge + node.tried]:
        if edge.child != NO_NODE and tree.nodes[edge.child].proof == 0:
            q, share = -tree.nodes[edge.child].value, _float32(edge.visits)
            if q < node.value:
                share *= math.exp(_float32(tree.config.value_weighting) * (q - node.value))
            total, weight = total + share * q, weight + share
    return total / weight


@inlined
def _back_up(tree: Tree, node: Node) -> None:
    """Recompute a node from its children, so that a move proven lost stops weighing on it."""
    total, weight = node.network_value * node.network_weight, node.network_weight
    lost = longest_loss = quickest_win = 0
    for edge in tree.edges[node.first_edge : node.first_edge + node.tried]:
        if edge.child != NO_NODE:
            child = tree.nodes[edge.child]
            if child.proof == 0:
                total -= _float32(edge.visits) * child.value
                weight += _float32(edge.visits)
            elif child.proof > 0:
                lost, longest_loss = lost + 1, max(longest_loss, child.proof + 1)
            elif quickest_win == 0 or 1 - child.proof < quickest_win:
                quickest_win = 1 - child.proof
    node.visits += 1
    node.proof = quickest_win if quickest_win else -longest_loss * (lost == node.edges)
    if node.proof:
        node.value = np.sign(node.proof)
    elif weight == node.network_weight:  # all that was tried loses
        node.value = (total - 1) / (weight + 1)
    else:
        node.value = total / weight
        if tree.config.value_weighting and node.tried > 1:
            node.value = _weighted_value(tree, node)


@kernel
def simulate(tree: Tree, network: Weights, root: Structs[QuintaState], first_edge: int) -> None:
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
            edge.child = _expand(tree, network, state, True)
        number, node = edge.child, tree.nodes[edge.child]
        # After a forced move there is no value yet, so the walk goes on.
        if node.proof or node.edges == 0 or (is_new and node.network_weight > 0):
            break
    for above in range(depth - 1, -1, -1):
        _back_up(tree, tree.nodes[path[above]])


@inlined
def init_root(tree: Tree, network: Weights, state: QuintaState, tactical: bool) -> Node:
    """Start a new tree, and return its root."""
    tree.cursor[0].nodes = tree.cursor[0].edges = 0
    tree.table[:] = NO_NODE
    return tree.nodes[_expand(tree, network, state, tactical)]


@inlined
def proof_rank(tree: Tree, edge: Edge) -> float:
    """Far above 0 for a quick win, far below for a quick loss, and 0 without a proof."""
    proof = 0 if edge.child == NO_NODE else tree.nodes[edge.child].proof
    return proof - np.sign(proof) * PROVEN  # type: ignore[no-any-return]


# The search: when to stop, and which move to choose.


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
def _find_quicker_win(tree: Tree, network: Weights, root: Structs[QuintaState]) -> None:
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
    tree: Tree,
    network: Structs[Weights],
    root: Structs[QuintaState],
    meters: Structs[Meter],
    seed: int,
    shares: Float32s,
) -> tuple[int, float]:
    """The best move and the position's value. Each point's weight goes to `shares`.

    With no simulations it is the bare policy, and the shares are its priors.
    """
    simulations = meters[0].limit
    node = init_root(tree, network[0], root[0], simulations > 0)
    for done in range(simulations):
        stopped = meters[0].limit < simulations  # by another thread
        if stopped or node.proof or not has_room(tree) or (done and node.edges == 1):
            break
        if done % 64 == 63:
            remaining = simulations * _share_to_spend(tree, node) - done
            if remaining <= 0 or _can_stop_early(tree, node, tree.config.patience * remaining):
                break
        simulate(tree, network[0], root, ANY_EDGE)
        meters[0].nodes += 1
    if node.proof > 0:
        _find_quicker_win(tree, network[0], root)
    shares[:] = 0
    best, best_rank = 0, -2 * PROVEN
    for edge in tree.edges[: node.edges]:
        shares[edge.point] = (
            (edge.visits + edge.prior) * _visit_weight(tree, edge) / (node.visits + 1)
        )
        # The seed breaks the ties of a symmetric position.
        prior = edge.prior * (1 + uniform(counter_hash(seed, edge.point)) / 1000)
        rank = proof_rank(tree, edge) or (edge.visits + prior) * _visit_weight(tree, edge)
        if rank > best_rank:
            best, best_rank = edge.point, rank
    return best, node.value


class TreePlayer(SearchingPlayer):
    """A Quinta network with tree search. A node of its budget is a simulation."""

    nodes_a_second = 30_000

    def __init__(
        self,
        name: str,
        checkpoint: Checkpoint,
        seed: int | None,
        nodes: int,
        decided_share: float = 1.0,
    ) -> None:
        nodes, model_config = whole_number("nodes", nodes, 0, MAX_NODES), checkpoint.model_config
        super().__init__(name, "quinta", seed, SearchBudget(nodes))
        if nodes <= 500:
            self.games_at_once = 256
        self._network = bake(model_config, checkpoint.tensors)
        # The bare policy is shown as it is.
        config = _CONFIGS[model_config.network] if nodes else SearchConfig()
        self._config = config._replace(decided_share=decided_share)
        #: By the board's size and the searches that they cache. The cache changes no move.
        self._idle_trees: dict[tuple[int, int], list[Tree]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle_trees": {}}

    def _search(self, games: Batch, row: int, works: Structs[Meter], seed: int) -> Found:
        root = games.states[row : row + 1]
        size = int(root["size"][0])
        shares = np.zeros(size * size, np.float32)
        if root["plies"][0] == 0:  # the first stone is forced, and has no neighbours to be rated by
            shares[size * size // 2] = 1
            return size * size // 2, 0.0, shares
        searches = _SEARCHES_CACHED * (self.games_at_once if len(games) > 1 else 1)
        idle = self._idle_trees.setdefault((size, searches), [])
        try:
            tree = idle.pop()
        except IndexError:
            tree = new_tree(size, self.budget.nodes, self._network, searches, self._config)
        move, value = search(tree, self._network, root, works, seed, shares)
        idle.append(tree)
        return move, value, shares
