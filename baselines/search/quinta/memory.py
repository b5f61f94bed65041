"""What one search remembers: a transposition table, and which moves have been good elsewhere."""

import numpy as np

from quintaquark.baselines.search.budget import METER, Budget
from quintaquark.games.jit import inlined
from quintaquark.games.jit.casts import int64
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.rules import State

MAX_PLY = 64
#: A win scores this less the plies from the root to it.
WIN = 30_000
DECIDED = WIN - 2 * MAX_PLY

WORK = np.dtype(
    [
        *METER,
        # The root's best move so far, and its score.
        ("best", np.int64),
        ("score", np.int64),
        # By ply, the last move that refuted one of the foe's.
        ("killers", np.int16, MAX_PLY),
        ("history", np.int16, (2, CELLS)),
    ],
    align=True,
)

ENTRY = np.dtype(
    [
        ("key", np.int64),
        ("score", np.int16),
        ("cell", np.int16),
        ("depth", np.int16),
        ("bound", np.int16),
    ]
)
#: Bits of `bound`: the true score is at least, or at most, the stored one. Both make it exact.
AT_LEAST, AT_MOST = 1, 2
_TABLE_BITS = range(8, 23)
_NODES_A_SECOND = 2_000_000
_MAX_HISTORY, _MAX_CREDIT = 256, 64


def new_table(budget: Budget) -> State:
    """No larger than the search can fill, as fresh memory is slow."""
    nodes = budget.nodes
    if budget.seconds:
        nodes = min(nodes, int(budget.seconds * _NODES_A_SECOND))
    bits = np.clip(nodes.bit_length() - 1, _TABLE_BITS[0], _TABLE_BITS[-1])
    return np.zeros(1 << bits, ENTRY)


@inlined
def entry_for(table: State, key: int) -> State:
    return table[key & (len(table) - 1)]


@inlined
def _nearer(score: int, plies: int) -> int:
    """A score as it is seen `plies` further on. The table counts a win from its own position."""
    return score + plies * (int(score >= DECIDED) - int(score <= -DECIDED))


@inlined
def recall(entry: State, ply: int, depth: int, beta: int) -> tuple[bool, int]:
    """Whether the entry settles on which side of `beta` the score lies, and with what score."""
    score = _nearer(int64(entry.score), -ply)
    decided = score >= DECIDED if score >= beta else score <= -DECIDED
    fits = entry.bound & (AT_LEAST if score >= beta else AT_MOST)
    return bool(fits) and (decided or entry.depth >= depth), score


@inlined
def store(entry: State, key: int, ply: int, depth: int, score: int, bound: int, cell: int) -> None:
    if entry.key != key or depth >= entry.depth or abs(score) >= DECIDED:
        entry.key, entry.depth, entry.bound = key, depth, bound
        entry.score, entry.cell = _nearer(score, ply), cell


@inlined
def credit(work: State, side: int, cell: int, depth: int, refuted: bool) -> None:
    """Reward a move that refuted the foe's, or chide one that did not. Old news fades."""
    amount = min(depth, _MAX_CREDIT) if refuted else -min(depth, _MAX_CREDIT) // 8
    old = work.history[side, cell]
    work.history[side, cell] = old + amount - old * abs(amount) // _MAX_HISTORY
