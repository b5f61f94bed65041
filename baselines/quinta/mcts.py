"""The search tree's memory. Equal positions share a node, so it is really a graph."""

import math
from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.checkpoints import Checkpoint
from quintaquark.baselines.quinta.networks import activations_for, bake, evaluate
from quintaquark.baselines.quinta.networks.lines import WIDTH
from quintaquark.baselines.quinta.networks.patterns import (
    NEIGHBOURS,
    cell_at,
    empty_board,
    list_points,
    point_at,
    toggle,
)
from quintaquark.baselines.search import (
    Meter,
    SearchBudget,
    SearchingPlayer,
    SearchResult,
    is_spent,
)
from quintaquark.common.errors import UsageError, whole_number
from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import copy_bytes, lowest_bit, scratch
from quintaquark.common.jit.structs import Structs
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
    STATE,
    cell_of,
    is_legal,
    is_restricted,
    max_plies,
    play,
)
from quintaquark.games.rules import NOBODY, PLAYING, Int64s, State

NO_NODE = -1
MAX_DEPTH = max_plies(MAX_SIZE) + 1
#: Room is made for this many, on average, for each simulation. Untouched memory costs nothing.
_NODES_EACH, _EDGES_EACH = 3, 160
_MOST_RATINGS = 1 << 17

#: Values are the mover's, from -1 to 1.
NODE = np.dtype(
    [
        ("key", np.int64),
        ("value", np.float32),
        # The network's own value, and how many visits it counts for: none after a forced move.
        ("network_value", np.float32),
        ("network_weight", np.float32),
        ("visits", np.int32),
        ("first_edge", np.int32),
        ("edges", np.int16),
        # The edges in use come first, and then the likeliest of the others.
        ("tried", np.int16),
        # 0 if unknown. Otherwise the plies to the end plus one, negative if the mover loses.
        ("proof", np.int16),
    ],
    align=True,
)
EDGE = np.dtype(
    [("prior", np.float32), ("child", np.int32), ("visits", np.int32), ("point", np.int16)],
    align=True,
)
#: What the network made of a position, unless it had more points to rate. It outlasts a search.
RATING = np.dtype(
    [("key", np.int64), ("network_value", np.float32), ("logits", np.float32, 157)], align=True
)
_CURSOR = np.dtype(
    [
        ("nodes", np.int64),
        ("edges", np.int64),
        # The rows of the position that the line board shows, and a hash of its stones.
        ("rows", np.int64, MAX_SIZE),
        ("stones_key", np.int64),
    ],
    align=True,
)


class SearchConfig(NamedTuple):
    """The constants of a search. The defaults are plain PUCT, which `champion-v0` is bound to."""

    exploration: float = 1.3
    #: How much worse than its parent an untried move is taken to be.
    fpu_reduction: float = 0.25
    #: The policy's logits are divided by this.
    temperature: float = 1.0
    #: A move that is worse than the mean by `d` has `exp(-d * this)` of its weight in the mean.
    value_weighting: float = 0.0
    #: When the move is chosen, a unit of value is worth this much in the logarithm of its visits.
    q_weight: float = 0.0
    #: The search stops once this share of the simulations that are left could not change its move.
    patience: float = 1.0


class Tree(NamedTuple):
    """One thread's memory. The arrays from `cursor` on hold one record each."""

    config: SearchConfig
    nodes: State
    edges: State
    #: Nodes by the low bits of their keys.
    index: State
    #: The same for ratings, which hold for one network and size of board.
    ratings: State
    cursor: State
    board: State
    activations: State
    leaf: State


def new_tree(
    size: int, simulations: int, network: State, searches: int, config: SearchConfig
) -> Tree:
    """It remembers the ratings of about so many `searches`."""
    cursor = np.zeros(1, _CURSOR)
    cursor["rows"] = EMPTY_LINES[size // 2, :MAX_SIZE]
    return Tree(
        config,
        np.empty(_NODES_EACH * simulations + 2 * MAX_DEPTH, NODE),
        np.empty(_EDGES_EACH * simulations + 4 * (CELLS + MAX_DEPTH), EDGE),
        np.empty(4 << max(simulations, 1).bit_length(), np.int32),
        np.zeros(1 << min(simulations * searches, _MOST_RATINGS - 1).bit_length(), RATING),
        cursor,
        empty_board(size).copy(),
        activations_for(network),
        np.zeros(1, STATE),
    )


@inlined
def clear(tree: Tree) -> None:
    tree.cursor[0].nodes = tree.cursor[0].edges = 0
    tree.index[:] = NO_NODE


@inlined
def has_room(tree: Tree) -> bool:
    """For one more simulation, which may add a run of forced moves and then a full node."""
    cursor = tree.cursor[0]
    return bool(
        cursor.nodes + MAX_DEPTH <= len(tree.nodes)
        and cursor.edges + MAX_DEPTH + CELLS <= len(tree.edges)
    )


@kernel
def show(tree: Tree, state: State) -> int:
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
    return cursor.stones_key ^ counter_hash(-1, state.pairs[0] << 8 | state.pairs[1])  # type: ignore[no-any-return]


# A new node: its moves, their priors and its value. Wins and forced replies need no network.


# Proofs of the positions that are decided at a glance.
LOST, WINS_NOW, LOSES_NEXT = -1, 2, -3

# What a stone would do on a line, a byte for each side: pairs captured, and above them rows made.
_ROW_MADE = 16
_codes = np.arange(4**NEIGHBOURS)
_behind, _ahead = BEHIND[:, _codes & 255], AHEAD[:, _codes >> 8]
_deeds = (1 + OWN_RUN[_behind] + OWN_RUN[_ahead] >= ROW_TO_WIN) * _ROW_MADE
_deeds += (_behind == CAPTURE_RAY).astype(int) + (_ahead == CAPTURE_RAY)
_DEEDS = (_deeds[0] | _deeds[1] << 8).astype(np.int16)


@inlined
def _urgent(state: State, board: State, points: int, chosen: Int64s) -> tuple[int, int]:
    """A proof or 0, and how many points must be chosen from: the wins, or else the defences."""
    mover, foe = state.mover, 1 - state.mover
    count = wins = threats = captures = 0
    for number in range(points):
        deeds = 0
        for direction in range(DIRECTIONS):
            deeds += _DEEDS[board.codes[np.uint64(board.cells[number]), direction]]
        if deeds:
            own, theirs = (deeds >> 8 * mover) & 255, (deeds >> 8 * foe) & 255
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
def _every_legal(state: State, board: State, points: int, chosen: Int64s) -> int:
    count = 0
    for number in range(points):
        chosen[count] = number
        count += not is_restricted(state) or is_legal(
            state, cell_of(state, point_at(board, board.cells[number]))
        )
    return count


@inlined
def promote(tree: Tree, node: State) -> None:
    """Put the likeliest untried edge next in line."""
    place = best = node.first_edge + node.tried
    for index in range(place, node.first_edge + node.edges):
        if tree.edges[index].prior > tree.edges[best].prior:
            best = index
    if best != place:
        swap_untried(tree.edges[place], tree.edges[best])


@inlined
def swap_untried(first: State, second: State) -> None:
    first.prior, second.prior = second.prior, first.prior
    first.point, second.point = second.point, first.point


@inlined
def _add_edges(tree: Tree, node: State, chosen: Int64s, rated: bool) -> None:
    board, logits = tree.board[0], tree.activations[0].logits
    node.edges = len(chosen)
    tree.cursor[0].edges += len(chosen)
    top = total = np.float32(0)
    for index, number in enumerate(chosen):
        top = max(top, logits[number]) if index else logits[number]
    for index, number in enumerate(chosen):
        edge = tree.edges[node.first_edge + index]
        edge.point, edge.child, edge.visits = point_at(board, board.cells[number]), NO_NODE, 0
        logit = (logits[number] - top) / np.float32(tree.config.temperature)
        edge.prior = math.exp(max(logit, np.float32(-30))) if rated else 1
        total += edge.prior
    for index in range(len(chosen)):
        tree.edges[node.first_edge + index].prior /= total
    promote(tree, node)


@inlined
def _rate(tree: Tree, network: State, state: State, points: int, key: int) -> float:
    """The network's value and logits. Much of a search was seen in the one before it."""
    kept, work = tree.ratings[key & (len(tree.ratings) - 1)], tree.activations[0]
    if kept.key == key:
        copy_bytes(work.logits, kept.logits, 4 * points)
        return kept.network_value  # type: ignore[no-any-return]
    network_value = math.tanh(evaluate(network, state, tree.board[0], points, work))
    if points <= len(kept.logits):
        kept.key, kept.network_value = key, network_value
        copy_bytes(kept.logits, work.logits, 4 * points)
    return network_value


@kernel
def node_for(tree: Tree, network: State, state: State, tactical: bool) -> int:
    """The node of a position, made if it is new. Unless `tactical`, the network alone judges it."""
    cursor, key = tree.cursor[0], show(tree, state)
    slot = key & (len(tree.index) - 1)
    if tree.index[slot] != NO_NODE and tree.nodes[tree.index[slot]].key == key:
        return tree.index[slot]  # type: ignore[no-any-return]
    number = tree.index[slot] = cursor.nodes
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
            node.proof, count = _urgent(state, board, points, chosen)
        rated = node.proof == 0 and count != 1
        if rated:
            node.network_value = _rate(tree, network, state, points, key)
        else:
            node.network_weight = 0
        _add_edges(tree, node, chosen[: count or _every_legal(state, board, points, chosen)], rated)
    node.value = np.sign(node.proof) if node.proof else node.network_value
    return number  # type: ignore[no-any-return]


# Monte Carlo tree search on the network's priors and values, with proven wins and losses.


ROOT = 0
ANY_EDGE = -1
#: What a proof is worth when moves are ranked, before its length is taken off.
PROVEN = 1e9


@inlined
def _select(tree: Tree, node: State) -> int:
    bonus = np.float32(tree.config.exploration) * math.sqrt(np.float32(node.visits + 1))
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
        hope = node.value - tree.config.fpu_reduction * math.sqrt(covered)
        if hope + bonus * tree.edges[untried].prior > best_score:
            node.tried += 1
            promote(tree, node)
            return untried  # type: ignore[no-any-return]
    return best  # type: ignore[no-any-return]


@inlined
def _mean_of_the_better(tree: Tree, node: State) -> float:
    """A plain mean would long remember the visits that it took to refute a move."""
    total, weight = node.network_value * node.network_weight, node.network_weight
    for edge in tree.edges[node.first_edge : node.first_edge + node.tried]:
        if edge.child != NO_NODE and tree.nodes[edge.child].proof == 0:
            worth, share = -tree.nodes[edge.child].value, np.float32(edge.visits)
            if worth < node.value:
                share *= math.exp(np.float32(tree.config.value_weighting) * (worth - node.value))
            total, weight = total + share * worth, weight + share
    return total / weight  # type: ignore[no-any-return]


@inlined
def _update(tree: Tree, node: State) -> None:
    """Recompute a node from its children, so that a move proven lost stops weighing on it."""
    total, weight = node.network_value * node.network_weight, node.network_weight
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
    elif weight == node.network_weight:  # all that was tried loses
        node.value = (total - 1) / (weight + 1)
    else:
        node.value = total / weight
        if tree.config.value_weighting and node.tried > 1:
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
        if node.proof or node.edges == 0 or (is_new and node.network_weight > 0):
            break
    for above in range(depth - 1, -1, -1):
        _update(tree, tree.nodes[path[above]])


@inlined
def init_root(tree: Tree, network: State, state: State, tactical: bool) -> State:
    """Start a new tree, and return its root."""
    clear(tree)
    return tree.nodes[node_for(tree, network, state, tactical)]


@inlined
def proof_rank(tree: Tree, edge: State) -> float:
    """Far above 0 for a quick win, far below for a quick loss, and 0 without a proof."""
    proof = 0 if edge.child == NO_NODE else tree.nodes[edge.child].proof
    return proof - np.sign(proof) * PROVEN  # type: ignore[no-any-return]


# From simulations to a move: when to stop, and which to trust.


@inlined
def _merit(tree: Tree, edge: State) -> float:
    """What a visit of this move counts for when the move is chosen."""
    worth = -1.0 if edge.child == NO_NODE else -tree.nodes[edge.child].value
    return math.exp(tree.config.q_weight * worth)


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
    tree: Tree, network: State, root: State, meters: Structs[Meter], seed: int, shares: State
) -> tuple[int, float]:
    """The best move and the position's value. Each point's share of the search goes to `shares`.

    With no simulations it is the bare policy, and the shares are its priors.
    """
    simulations = meters[0].limit
    node = init_root(tree, network[0], root[0], simulations > 0)
    for done in range(simulations):
        if is_spent(meters[0]) or node.proof or not has_room(tree) or (done and node.edges == 1):
            break
        if done % 64 == 63 and _is_settled(tree, node, tree.config.patience * (simulations - done)):
            break
        simulate(tree, network[0], root, ANY_EDGE)
        meters[0].nodes += 1
    if node.proof > 0:
        _seek_double_threat(tree, network[0], root)
    shares[:] = 0
    best, best_rank = 0, -2 * PROVEN
    for edge in tree.edges[: node.edges]:
        shares[edge.point] = (edge.visits + edge.prior) * _merit(tree, edge) / (node.visits + 1)
        # The seed breaks the ties of a symmetric position.
        prior = edge.prior * (1 + uniform(counter_hash(seed, edge.point)) / 1000)
        rank = proof_rank(tree, edge) or (edge.visits + prior) * _merit(tree, edge)
        if rank > best_rank:
            best, best_rank = edge.point, rank
    return best, node.value


MAX_NODES = 2_000_000
#: For each game.
_SEARCHES_KEPT = 4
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


class TreePlayer(SearchingPlayer):
    """A Quinta network with tree search. A node of its budget is a simulation."""

    nodes_a_second = 30_000

    def __init__(self, name: str, checkpoint: Checkpoint, seed: int | None, nodes: int) -> None:
        nodes, model_config = whole_number("nodes", nodes, 0, MAX_NODES), checkpoint.model_config
        super().__init__(name, "quinta", seed, SearchBudget(nodes))
        if nodes <= 500:
            self.games_at_once = 256
        if model_config.network == "lines" and model_config.width > WIDTH:
            raise UsageError(f"nodes needs a network of width {WIDTH} or less: {name} is wider")
        self._network = bake(model_config, checkpoint.tensors)
        # The bare policy is shown as it is.
        self._config = _CONFIGS[model_config.network] if nodes else SearchConfig()
        #: By the board's size and the searches that they cache. The cache changes no move.
        self._idle_trees: dict[tuple[int, int], list[Tree]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle_trees": {}}

    def _search(self, games: Batch, row: int, works: Structs[Meter], seed: int) -> SearchResult:
        root = games.states[row : row + 1]
        size = int(root["size"][0])
        shares = np.zeros(size * size, np.float32)
        if root["plies"][0] == 0:  # the first stone is forced, and has no neighbours to be rated by
            shares[size * size // 2] = 1
            return SearchResult(size * size // 2, 0.0, shares)
        searches = _SEARCHES_KEPT * (self.games_at_once if len(games) > 1 else 1)
        idle = self._idle_trees.setdefault((size, searches), [])
        try:
            tree = idle.pop()
        except IndexError:
            tree = new_tree(size, self.budget.nodes, self._network, searches, self._config)
        move, value = search(tree, self._network, root, works, seed, shares)
        idle.append(tree)
        return SearchResult(move, value, shares)
