"""A new node: its moves, their priors and its value. Wins and forced replies need no network."""

import math

import numpy as np

from quintaquark.baselines.champion.evaluator import evaluate
from quintaquark.baselines.champion.tree import NO_NODE, Tree, show
from quintaquark.baselines.networks.line_codes import NEIGHBOURS, list_points, point_at
from quintaquark.games.jit import inlined, kernel
from quintaquark.games.jit.machine import copy_bytes, scratch
from quintaquark.games.quinta.lines import AHEAD, BEHIND, CAPTURE_RAY, CELLS, DIRECTIONS, OWN_RUN
from quintaquark.games.quinta.rules import (
    PAIRS_TO_WIN,
    ROW_TO_WIN,
    cell_of,
    is_legal,
    is_restricted,
)
from quintaquark.games.rules import NOBODY, PLAYING, Int64s, State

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
        logit = (logits[number] - top) / np.float32(tree.temper.temperature)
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
        return kept.guess  # type: ignore[no-any-return]
    guess = math.tanh(evaluate(network, state, tree.board[0], points, work))
    if points <= len(kept.logits):
        kept.key, kept.guess = key, guess
        copy_bytes(kept.logits, work.logits, 4 * points)
    return guess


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
    node.guess, node.guess_weight = 0, 1
    if state.ending != PLAYING:
        node.proof = 0 if state.winner == NOBODY else LOST
    else:
        points, chosen, count = list_points(board, 0), scratch(CELLS, np.int64), 0
        if tactical:
            node.proof, count = _urgent(state, board, points, chosen)
        rated = node.proof == 0 and count != 1
        if rated:
            node.guess = _rate(tree, network, state, points, key)
        else:
            node.guess_weight = 0
        _add_edges(tree, node, chosen[: count or _every_legal(state, board, points, chosen)], rated)
    node.value = np.sign(node.proof) if node.proof else node.guess
    return number  # type: ignore[no-any-return]
