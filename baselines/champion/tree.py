"""The search tree's memory. Equal positions share a node, so it is really a graph."""

from typing import NamedTuple

import numpy as np

from quintaquark.baselines.champion.evaluator import activations_for
from quintaquark.baselines.networks.line_codes import cell_at, empty_board, toggle
from quintaquark.games.chance import draw
from quintaquark.games.jit import inlined, kernel
from quintaquark.games.jit.machine import lowest_bit
from quintaquark.games.quinta.lines import CELLS, EMPTY_LINES, MAX_SIZE, REACH
from quintaquark.games.quinta.rules import STATE, max_plies
from quintaquark.games.rules import State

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
        ("guess", np.float32),
        ("guess_weight", np.float32),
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
    [("key", np.int64), ("guess", np.float32), ("logits", np.float32, 157)], align=True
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


class Temper(NamedTuple):
    """The constants of a search. The defaults are plain PUCT, which `champion-v0` is bound to."""

    exploration: float = 1.3
    #: How much worse than its parent an untried move is taken to be.
    untried_penalty: float = 0.25
    #: The policy's logits are divided by this.
    temperature: float = 1.0
    #: A move that is worse than the mean by `d` has `exp(-d * this)` of its weight in the mean.
    disdain: float = 0.0
    #: When the move is chosen, a unit of value is worth this much in the logarithm of its visits.
    trust: float = 0.0
    #: The search stops once this share of the simulations that are left could not change its move.
    patience: float = 1.0


class Tree(NamedTuple):
    """One thread's memory. The arrays from `cursor` on hold one record each."""

    temper: Temper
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


def new_tree(size: int, simulations: int, network: State, searches: int, temper: Temper) -> Tree:
    """It remembers the ratings of about so many `searches`."""
    cursor = np.zeros(1, _CURSOR)
    cursor["rows"] = EMPTY_LINES[size // 2, :MAX_SIZE]
    return Tree(
        temper,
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
                cursor.stones_key ^= draw(cell, bit & 1)
        cursor.rows[row] = state.lines[row]
    return cursor.stones_key ^ draw(-1, state.pairs[0] << 8 | state.pairs[1])  # type: ignore[no-any-return]
