"""Quinta's Monte Carlo tree search: PUCT on a network's priors and values, as in AlphaZero.

A simulation selects a path, expands a node at its end, and backs the value up. Three things are
added. Equal positions share a node, so the tree is really a graph. Wins and losses are proven and
passed up, as in MCTS-Solver. And wins and forced replies are found without the network.

Our own networks run inside the kernels. For any other, `network` is None: a simulation then waits
at its new node, while `Searcher` asks the network about the waiting positions of all games at once.
What happens at the root is in `tree_player.py` for play, and in `gumbel.py` for training.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from quintaquark.baselines.layers import Activations, Float32s, Int32s, Weights
from quintaquark.baselines.quinta.networks import activations_for, evaluate
from quintaquark.baselines.quinta.networks.patterns import (
    NEIGHBOURS,
    LineBoard,
    cell_at,
    empty_board,
    list_points,
    point_at,
    toggle,
)
from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import copy_bytes, lowest_bit, scratch
from quintaquark.common.jit.structs import Struct, Structs
from quintaquark.common.rng import counter_hash
from quintaquark.games import Batch, Quinta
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
#: Values of `Node.proof` for the positions that are decided at a glance.
LOST, WINS_NOW, LOSES_NEXT = -1, 2, -3
#: What a proof is worth when moves are ranked, before its length is taken off.
PROVEN = 1e9
_SUREST = 0.999
#: Room is made for this many, on average, for each simulation. Untouched memory costs nothing.
_NODES_EACH, _EDGES_EACH = 3, 160
#: The cache holds at most so many positions, and of our networks only those with so few points.
_MOST_CACHED, _POINTS_CACHED = 1 << 17, 159
#: The trees that wait side by side take at most about so many bytes.
_MOST_MEMORY = 1 << 30
#: A cast that keeps arithmetic in single precision.
_float32: Callable[[float], Any] = np.float32

# What a stone would do on a line, a byte for each side: pairs captured, and above them rows made.
_ROW_MADE = 16
_codes = np.arange(4**NEIGHBOURS)
_behind, _ahead = BEHIND[:, _codes & 255], AHEAD[:, _codes >> 8]
_effects = (1 + OWN_RUN[_behind] + OWN_RUN[_ahead] >= ROW_TO_WIN) * _ROW_MADE
_effects += (_behind == CAPTURE_RAY).astype(int) + (_ahead == CAPTURE_RAY)
_EFFECTS = (_effects[0] | _effects[1] << 8).astype(np.int16)

#: Our network's weights as kernels take them, or None for a network that runs outside.
Network = Structs[Weights] | None
#: Such a network: from games to logits by point, and to the movers' expected results.
Evaluate = Callable[[Batch], tuple[Any, Any]]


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


class TreeCursor(Struct):
    #: How many of each are in use.
    nodes: Annotated[int, np.int64]
    edges: Annotated[int, np.int64]
    #: The rows of the position that the line board shows, and a hash of its stones.
    rows: Annotated[Int64s, np.int64, MAX_SIZE]
    stones_key: Annotated[int, np.int64]
    #: The nodes that the simulation has passed, and whether it waits at the newest one.
    path: Annotated[Int32s, np.int32, MAX_DEPTH]
    depth: Annotated[int, np.int64]
    is_waiting: Annotated[bool, np.bool_]
    #: The answer that it waits for. The logits are put into the activations.
    answered_value: Annotated[float, np.float32]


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
    #: Whether the tanh of a network's output is the value. Otherwise the output itself is.
    squashes: bool = True


class Tree(NamedTuple):
    """One search's memory. The arrays from `cursor` on hold one record each.

    A `Searcher` holds several trees in one such tuple, with a leading axis on all but the cache.
    """

    config: SearchConfig
    #: Positions by the low bits of their keys, and for each its value and then its logits. The
    #: cache outlasts a search, and holds for one network and size of board.
    cached_keys: Int64s
    cached_outputs: Float32s
    nodes: Structs[Node]
    edges: Structs[Edge]
    #: The transposition table: nodes by the low bits of their keys.
    table: Int32s
    cursor: Structs[TreeCursor]
    board: Structs[LineBoard]
    activations: Structs[Activations]
    #: The position that a simulation has reached.
    leaf: Structs[QuintaState]


class Searcher:
    """A network with the memory for its searches. It serves one thread at a time.

    Args:
        network: Weights from `bake`, or a function of many positions.
        size: The side of the board.
        simulations: The most that a search makes.
        config: The search's constants.
        games: How many searches may wait for a function at once.
        cached: It caches the evaluations of about so many searches, which may be none.
    """

    def __init__(
        self,
        network: Structs[Weights] | Evaluate,
        size: int,
        simulations: int,
        config: SearchConfig,
        games: int,
        cached: int,
    ) -> None:
        self._evaluate: Evaluate | None = network if callable(network) else None
        self._network: Network = None if callable(network) else network
        points = size * size if self._evaluate else _POINTS_CACHED
        edges = (points if self._evaluate else _EDGES_EACH) * simulations + 4 * (CELLS + MAX_DEPTH)
        fitting = max(1, _MOST_MEMORY // (edges * Edge.dtype.itemsize))
        count = min(games, fitting) if self._evaluate else 1
        slots = 1 << min(simulations * cached, _MOST_CACHED - 1).bit_length()
        self._leaves = Batch(Quinta(size), count)
        cursors, boards = TreeCursor.zeros(count), empty_board(size).repeat(count)
        cursors["rows"] = EMPTY_LINES[size // 2, :MAX_SIZE]
        if self._network is None:
            activations: Any = np.zeros(count, [("logits", np.float32, CELLS)])
            boards["cells"][:, :points] = cell_at.py_func(*np.divmod(np.arange(points), size))  # type: ignore[attr-defined]
        else:
            activations = activations_for(self._network)
        own: tuple[Any, ...] = (
            Node.empty(count * (_NODES_EACH * simulations + 2 * MAX_DEPTH)),
            Edge.empty(count * edges),
            np.empty(count * 4 << max(simulations, 1).bit_length(), np.int32),
            cursors,
            boards,
            activations,
            self._leaves.states,
        )
        cache = np.zeros(slots, np.int64), np.empty((slots, 1 + points if cached else 0), "f4")
        self._trees = Tree(config, *cache, *(array.reshape(count, -1) for array in own))

    def run(
        self, search: Callable[..., None], roots: Structs[QuintaState], jobs: Structs[Any]
    ) -> None:
        """Search each of the `roots`, with a record of `jobs` for its budget and its result.

        `search(trees, network, roots, jobs, begin)` takes each on until it ends or waits.
        """
        trees = self._trees
        if self._evaluate is None:
            return search(trees, self._network, roots, jobs, True)
        for first in range(0, len(roots), len(self._leaves)):
            part = slice(first, first + len(self._leaves))
            waiting = trees.cursor["is_waiting"][: len(roots[part]), 0]
            search(trees, None, roots[part], jobs[part], True)
            while len(rows := np.flatnonzero(waiting)):
                logits, values = self._evaluate(self._leaves.select(rows))
                trees.activations["logits"][rows, 0, : logits.shape[1]] = logits
                trees.cursor["answered_value"][rows, 0] = values
                search(trees, None, roots[part], jobs[part], False)
        return None


@inlined
def tree_for(trees: Any, root: int) -> Tree:
    """Searches that never wait all use the same one."""
    k = root % len(trees.nodes)
    return Tree(
        trees.config,
        trees.cached_keys,
        trees.cached_outputs,
        trees.nodes[k],
        trees.edges[k],
        trees.table[k],
        trees.cursor[k],
        trees.board[k],
        trees.activations[k],
        trees.leaf[k],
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
        if effects and not board.colour[board.cells[number]]:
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
        if is_restricted(state):
            count += is_legal(state, cell_of(state, point_at(board, board.cells[number])))
        else:
            count += not board.colour[np.uint64(board.cells[number])]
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
    for index, number in enumerate(chosen):
        edge = tree.edges[node.first_edge + index]
        edge.point, edge.child, edge.visits = point_at(board, board.cells[number]), NO_NODE, 0
        edge.prior = logits[number] if evaluated else _float32(0)
    if not tree.cursor[0].is_waiting:
        _softmax(tree, node)


@inlined
def _softmax(tree: Tree, node: Node) -> None:
    """Turn the logits, which the edges hold as their priors so far, into probabilities."""
    edges = tree.edges[node.first_edge : node.first_edge + node.edges]
    top, total = _float32(-np.inf), _float32(0)
    for edge in edges:
        top = max(top, edge.prior)
    for edge in edges:
        logit = (edge.prior - top) / _float32(tree.config.temperature)
        edge.prior = math.exp(max(logit, _float32(-30)))
        total += edge.prior
    for edge in edges:
        edge.prior /= total
    _queue_next_edge(tree, node)


@inlined
def _unproven(value: float) -> float:
    """A network's value, kept short of the 1 and -1 by which the judge knows a proof."""
    return max(-_SUREST, min(value, _SUREST))


@inlined
def _cache(tree: Tree, node: Node, points: int) -> None:
    slot = node.key & (len(tree.cached_keys) - 1)
    if points < tree.cached_outputs.shape[1]:
        tree.cached_keys[slot], tree.cached_outputs[slot, 0] = node.key, node.network_value
        copy_bytes(tree.cached_outputs[slot, 1:], tree.activations[0].logits, 4 * points)


@inlined
def _evaluate(tree: Tree, network: Network, state: QuintaState, node: Node, points: int) -> None:
    """Set the network's value, with its logits in the activations, or else wait for them."""
    slot, work = node.key & (len(tree.cached_keys) - 1), tree.activations[0]
    if tree.cached_keys[slot] == node.key:
        node.network_value = tree.cached_outputs[slot, 0]
        copy_bytes(work.logits, tree.cached_outputs[slot, 1:], 4 * points)
    elif network is None:
        tree.cursor[0].is_waiting = True
    else:
        output = evaluate(network[0], state, tree.board[0], points, work)
        node.network_value = math.tanh(output) if tree.config.squashes else _unproven(output)
        _cache(tree, node, points)


@kernel
def _expand(tree: Tree, network: Network, state: QuintaState, tactical: bool) -> int:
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
        # Our networks rate the points near the stones. Any other rates the whole board.
        points = board.size**2 if network is None else list_points(board, 0)
        chosen, count = scratch(CELLS, np.int64), 0
        if tactical:
            node.proof, count = _forced_moves(state, board, points, chosen)
        evaluated = node.proof == 0 and count != 1
        if network is None and number != ROOT and tree.nodes[ROOT].proof > 0:
            evaluated = False  # a quicker win is made of forced moves, so it is not worth a wait
        elif count == 0:
            count = _every_legal(state, board, points, chosen)
        if evaluated:
            _evaluate(tree, network, state, node, points)
        else:
            node.network_weight = 0
        if count:
            _add_edges(tree, node, chosen[:count], evaluated)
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
def _back_up_path(tree: Tree) -> None:
    for above in range(tree.cursor[0].depth - 1, -1, -1):
        _back_up(tree, tree.nodes[tree.cursor[0].path[above]])


@kernel
def simulate(tree: Tree, network: Network, root: Structs[QuintaState], first_edge: int) -> None:
    """Walk down from the root, whose position is `root[0]`, to a new node, and back up or wait."""
    tree.leaf[0] = root[0]
    state, cursor = tree.leaf[0], tree.cursor[0]
    number, cursor.depth = ROOT, 0
    while True:
        cursor.path[cursor.depth] = number
        steered = cursor.depth == 0 and first_edge != ANY_EDGE
        edge = tree.edges[first_edge if steered else _select(tree, tree.nodes[number])]
        edge.visits += 1
        cursor.depth += 1
        play(state, edge.point)
        is_new = edge.child == NO_NODE
        if is_new:
            edge.child = _expand(tree, network, state, True)
        number, node = edge.child, tree.nodes[edge.child]
        # After a forced move there is no value yet, so the walk goes on.
        if node.proof or node.edges == 0 or (is_new and node.network_weight > 0):
            break
    if not cursor.is_waiting:
        _back_up_path(tree)


@inlined
def _take_answer(tree: Tree) -> None:
    """Complete the simulation that waits."""
    node, logits = tree.nodes[tree.cursor[0].nodes - 1], tree.activations[0].logits
    node.value = node.network_value = _unproven(tree.cursor[0].answered_value)
    for edge in tree.edges[node.first_edge : node.first_edge + node.edges]:
        edge.prior = logits[edge.point]
    _softmax(tree, node)
    _cache(tree, node, tree.board[0].size ** 2)
    _back_up_path(tree)
    tree.cursor[0].is_waiting = False


@inlined
def can_go_on(
    tree: Tree, network: Network, root: Structs[QuintaState], tactical: bool, begin: bool
) -> bool:
    """Begin a search, or give it the answer that it waits for. False if it waits or has ended."""
    cursor = tree.cursor[0]
    if begin:
        cursor.nodes = cursor.edges = cursor.depth = 0
        cursor.is_waiting, tree.leaf[0] = False, root[0]
        tree.table[:] = NO_NODE
        _expand(tree, network, root[0], tactical)
        return not cursor.is_waiting
    if not cursor.is_waiting:
        return False
    _take_answer(tree)
    return True


@inlined
def proof_rank(tree: Tree, edge: Edge) -> float:
    """Far above 0 for a quick win, far below for a quick loss, and 0 without a proof."""
    proof = 0 if edge.child == NO_NODE else tree.nodes[edge.child].proof
    return proof - np.sign(proof) * PROVEN  # type: ignore[no-any-return]
