"""Quinta's `search`: alpha-beta with iterative deepening and principal variation search.

It has a chess engine's usual parts: a transposition table, killer moves, the history heuristic,
null-move and futility pruning, and late move reductions. At depth 0 a quiescence search takes over,
in which the mover may stand pat or try a tactical move, and a threat must still be answered. A node
is a position visited.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.quinta.evaluation import (
    ATTACKS,
    CAPTURES,
    FIVES,
    FOURS,
    OPEN_FOURS,
    POTENTIAL,
    RISK,
    THREES,
    SearchPosition,
    Shapes,
    clamped_lead,
    count,
    evaluate_side,
    init_traits,
    key_of,
    make_move,
    new_stack,
    pairs_needed,
    shape_table,
    wins,
)
from quintaquark.baselines.search import Found, Meter, SearchingPlayer, is_spent
from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import int32, int64, lowest_bit, scratch, uint32, uint64
from quintaquark.common.jit.structs import Struct, Structs
from quintaquark.common.rng import counter_hash
from quintaquark.games import Batch
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.quinta.rules import cell_of, is_legal, is_restricted, point_of, random_move
from quintaquark.games.rules import NOBODY, PLAYING

MAX_PLY = 64
#: A win scores this less the plies from the root to it.
WIN = 30_000
DECIDED = WIN - 2 * MAX_PLY
#: Bits of `bound`: the true score is at least, or at most, the stored one. Both make it exact.
LOWER_BOUND, UPPER_BOUND = 1, 2
_TABLE_BITS = range(8, 23)
_MAX_HISTORY, _MAX_HISTORY_BONUS = 256, 64

#: Each is a priority above a cell, so that the greatest is the most promising.
Moves = NDArray[np.int32]
_CELL_BITS = 10
_WORD = 64
NO_CELL = -1

#: What the foe threatens: nothing, to make an open four, or to win with its next stone.
NO_THREAT, OPEN_THREE, WIN_THREAT = range(3)

_ANY_FOUR = FOURS | OPEN_FOURS

# The parts of a move's priority.
_OWN_WEIGHT = 38
_FOE_WEIGHT = 14
_CAPTURE_BONUS = 700
_RISK_COST = 130
_BLOCK_BONUS = 400
_KILLER_BONUS = 300
_FIRST = 1 << 18
#: The potential of a threat that also builds on another line. A bare four has just less.
_TACTICAL_POTENTIAL = 26

#: Depth is counted in eighths of a ply.
PLY = 8
#: How far below depth 0 the quiescence search goes. A forced answer gives some of that back.
QUIESCENT_DEPTH = 16
_THREAT_EXTENSION = 3
_QUIESCENT_TRIES = 3
_QUIESCENT_ANSWERS = 3
#: For each ply of depth, how far the evaluation may fall, and how far a quiet move may raise it.
_REVERSE_FUTILITY_MARGIN = 240
_FUTILITY_MARGIN = 100
_NULL_MOVE_REDUCTION = 3 * PLY
#: The quiet moves that are tried at the least, and in 16ths how that grows with the depth squared.
_MOVE_COUNT = 4
_MOVE_COUNT_GROWTH = 10
#: In 256ths, the weight of the logarithms of a move's rank and of the depth.
_REDUCTION = 22
_TACTICAL_RELIEF = PLY
_LOG = np.round(PLY * np.log(np.arange(CELLS + 1).clip(1))).astype(np.int8)

#: The lead that `assess` shows as about three quarters of a win.
_CLEAR_LEAD = 1200
#: Where the move is forced, the search goes only this deep, to put a value on it.
_FORCED_DEPTH = 4 * PLY


class AlphaBetaWork(Meter):
    #: The root's best move so far, and its score.
    best: Annotated[int, np.int64]
    score: Annotated[int, np.int64]
    #: By ply, the last move that caused a beta cutoff.
    killers: Annotated[NDArray[np.int16], np.int16, MAX_PLY]
    #: By side and cell, how often a move has caused a cutoff lately.
    history: Annotated[NDArray[np.int16], np.int16, 2, CELLS]


class TableEntry(Struct):
    """A position in the transposition table, with its best move."""

    key: Annotated[int, np.int64]
    score: Annotated[int, np.int16]
    cell: Annotated[int, np.int16]
    depth: Annotated[int, np.int16]
    bound: Annotated[int, np.int16]


# The transposition table and the history heuristic.


@inlined
def entry_for(table: Structs[TableEntry], key: int) -> TableEntry:
    return table[key & (len(table) - 1)]


@inlined
def _win_adjusted(score: int, plies: int) -> int:
    """A score as it is seen `plies` further on. The table counts a win from its own position."""
    return score + plies * (int(score >= DECIDED) - int(score <= -DECIDED))


@inlined
def probe(entry: TableEntry, ply: int, depth: int, beta: int) -> tuple[bool, int]:
    """Whether the entry settles on which side of `beta` the score lies, and with what score."""
    score = _win_adjusted(int64(entry.score), -ply)
    decided = score >= DECIDED if score >= beta else score <= -DECIDED
    fits = entry.bound & (LOWER_BOUND if score >= beta else UPPER_BOUND)
    return bool(fits) and (decided or entry.depth >= depth), score


@inlined
def store(
    entry: TableEntry, key: int, ply: int, depth: int, score: int, bound: int, cell: int
) -> None:
    if entry.key != key or depth >= entry.depth or abs(score) >= DECIDED:
        entry.key, entry.depth, entry.bound = key, depth, bound
        entry.score, entry.cell = _win_adjusted(score, ply), cell


@inlined
def update_history(work: AlphaBetaWork, side: int, cell: int, depth: int, cutoff: bool) -> None:
    """History heuristic. The update shrinks near the limit, so recent results outweigh old ones."""
    amount = min(depth, _MAX_HISTORY_BONUS) if cutoff else -min(depth, _MAX_HISTORY_BONUS) // 8
    old = work.history[side, cell]
    work.history[side, cell] = old + amount - old * abs(amount) // _MAX_HISTORY


# Move generation and ordering.


@inlined
def threat_of(position: SearchPosition, foe: int) -> int:
    """From what the foe could do with a move."""
    if wins(position, 1 - position.mover, foe):
        return WIN_THREAT
    return OPEN_THREE if foe & OPEN_FOURS else NO_THREAT


@inlined
def wanted_traits(position: SearchPosition, own: int, foe: int, quiescent: bool) -> tuple[int, int]:
    """A move is tried if it has one of the first traits, or denies the foe one of the second."""
    threat = threat_of(position, foe)
    if threat == WIN_THREAT:
        # A capture may break the four, or lift the stone that brackets a fifth pair.
        return CAPTURES, FIVES if foe & FIVES else CAPTURES
    if threat == OPEN_THREE and (quiescent or not own & CAPTURES):
        # An attack on a keystone answers a three too: the open four could then be broken.
        return _ANY_FOUR | CAPTURES | ATTACKS, _ANY_FOUR
    if quiescent:
        last_pair = pairs_needed(position, position.mover) == 1
        return _ANY_FOUR | THREES | CAPTURES | ATTACKS * last_pair, 0
    return POTENTIAL, POTENTIAL


@inlined
def is_tactical(position: SearchPosition, cell: int) -> bool:
    """Whether a move takes a pair, or threatens in a way that may lead to more."""
    traits = position.traits[position.mover, cell]
    if traits & ATTACKS and pairs_needed(position, position.mover) == 1:
        return True
    return bool(traits & CAPTURES or traits & POTENTIAL >= _TACTICAL_POTENTIAL)


@inlined
def is_forcing(position: SearchPosition, cell: int) -> bool:
    return bool(position.traits[position.mover, cell] & (THREES | _ANY_FOUR))


@inlined
def _priority(position: SearchPosition, cell: int) -> int:
    own, foe = position.traits[position.mover, cell], position.traits[1 - position.mover, cell]
    return (  # type: ignore[no-any-return]
        _OWN_WEIGHT * (own & POTENTIAL)
        + _FOE_WEIGHT * (foe & POTENTIAL)
        + _CAPTURE_BONUS * count(own, CAPTURES)
        - _RISK_COST * count(own, RISK)
        + _BLOCK_BONUS * (foe & (OPEN_FOURS | FIVES) != 0)
        + _FIRST * wins(position, position.mover, own)
    )


@inlined
def _matches(position: SearchPosition, wanted: tuple[int, int], start: int) -> int:
    """A bit for each wanted cell of a word's worth from `start`. The loop vectorises."""
    own, foe = position.traits[position.mover], position.traits[1 - position.mover]
    found = 0
    for cell in range(uint32(start), uint32(min(start + _WORD, position.stop))):
        traits = int32(own[cell] & wanted[0] | foe[cell] & wanted[1])
        found |= int64((traits != 0) & (position.occupant[cell] == 0)) << (cell - start)
    return found


@kernel
def list_moves(
    position: SearchPosition,
    wanted: tuple[int, int],
    hints: tuple[int, int],
    work: AlphaBetaWork,
    moves: Moves,
) -> int:
    """Fill `moves` and count them. The hints are the table's best move and the killer move."""
    listed = 0
    for start in range(int64(position.first), int64(position.stop), _WORD):
        found = _matches(position, wanted, start)
        while found:
            cell = uint32(start + lowest_bit(found))
            found &= found - 1
            if not is_restricted(position) or is_legal(position, cell):
                priority = _priority(position, cell) + work.history[position.mover, cell]
                priority += _FIRST * (cell == hints[0]) + _KILLER_BONUS * (cell == hints[1])
                moves[listed] = priority << _CELL_BITS | cell
                listed += 1
    return listed


@inlined
def take_best(moves: Moves, left: int) -> int:
    """Remove the most promising of the first `left` moves, and give its cell."""
    best = moves[0]
    for index in range(uint64(left)):
        best = max(best, moves[index])
    last = moves[left - 1]
    for index in range(uint64(left)):
        moves[index] = last if moves[index] == best else moves[index]
    return best & ((1 << _CELL_BITS) - 1)  # type: ignore[no-any-return]


# Pruning and reductions.


@inlined
def depth_after(depth: int, threat: int) -> int:
    """The answer to a threat to win costs no depth, as there is little to choose from."""
    if threat == WIN_THREAT:
        return depth if depth > 0 else min(0, depth + _THREAT_EXTENSION)
    return depth - PLY


@inlined
def move_count_limit(depth: int, threat: int) -> int:
    """Late move pruning: how many moves are tried, once one of them avoids a loss."""
    if threat == WIN_THREAT:
        return CELLS
    if depth <= 0:
        return _QUIESCENT_ANSWERS if threat == OPEN_THREE else _QUIESCENT_TRIES
    return _MOVE_COUNT + _MOVE_COUNT_GROWTH * depth * (depth + PLY) // (16 * PLY * PLY)


@inlined
def is_futile(position: SearchPosition, cell: int, depth: int, shortfall: int) -> bool:
    """Whether a move is too quiet to make up the mover's shortfall in the depth that is left."""
    if is_tactical(position, cell):
        return False
    if depth <= 0:
        return True
    return not is_forcing(position, cell) and shortfall * PLY > _FUTILITY_MARGIN * (depth + PLY)


@inlined
def late_move_reduction(
    position: SearchPosition, cell: int, rank: int, depth: int, is_pv: bool
) -> int:
    """How much less deeply a late move is searched at first."""
    reduction = _REDUCTION * _LOG[rank + 1] * _LOG[max(0, depth) // PLY + 1] // 256
    reduction -= _TACTICAL_RELIEF * is_tactical(position, cell) + PLY // 2 * is_pv
    return max(0, min(reduction, depth - 1))


# The search.


@kernel
def _search(
    stack: Structs[SearchPosition],
    table: Structs[TableEntry],
    shapes: Shapes,
    work: AlphaBetaWork,
    ply: int,
    depth: int,
    alpha: int,
    beta: int,
) -> int:
    """The mover's score at `stack[ply]`: exact between `alpha` and `beta`, else a bound."""
    position, side = stack[ply], int64(stack[ply].mover)
    work.nodes += 1
    if position.ending != PLAYING:
        return 0 if position.winner == NOBODY else ply - WIN
    is_pv, key = beta - alpha > 1, key_of(position)
    stored = entry_for(table, key)
    own, own_value = evaluate_side(position, side)
    if ply and (wins(position, side, own) or alpha >= WIN - ply - 1):
        return WIN - ply - 1
    best_cell = work.best if ply == 0 else int64(stored.cell) if stored.key == key else NO_CELL
    if stored.key == key and not is_pv:
        is_cutoff, score = probe(stored, ply, depth, beta)
        if is_cutoff:
            return score

    foe, foe_value = evaluate_side(position, 1 - side)
    threat, static_eval = threat_of(position, foe), clamped_lead(own_value, foe_value)
    if ply == MAX_PLY - 1 or (depth <= -QUIESCENT_DEPTH and threat != WIN_THREAT):
        return static_eval
    # Without a move that parries it, a threat wins.
    best = ply + (2 if threat == WIN_THREAT else 4) - WIN
    if threat == NO_THREAT and depth <= 0:
        best = static_eval  # stand pat
    if best >= beta:
        return best
    if threat == NO_THREAT and not is_pv and -DECIDED < beta <= static_eval:
        if (static_eval - beta) * PLY >= _REVERSE_FUTILITY_MARGIN * depth:
            return static_eval
        # Null-move pruning: cut off if the position holds beta even after a pass.
        if depth >= 2 * PLY and position.plies > stack[ply - 1].plies:
            stack[ply + 1] = position
            stack[ply + 1].mover = 1 - side
            child_depth = depth - _NULL_MOVE_REDUCTION - depth // 4
            if -_search(stack, table, shapes, work, ply + 1, child_depth, -beta, 1 - beta) >= beta:
                return beta

    moves = scratch(CELLS, np.int32)
    wanted = wanted_traits(position, own, foe, depth <= 0)
    listed = list_moves(position, wanted, (best_cell, int64(work.killers[ply])), work, moves)
    if listed == 0 and threat == NO_THREAT:
        return static_eval
    child_depth = depth_after(depth, threat)
    bound, alpha = UPPER_BOUND, max(alpha, best) if ply else alpha
    for rank in range(listed):
        cell = take_best(moves, listed - rank)
        if ply and best > -DECIDED:
            if rank >= move_count_limit(depth, threat) and (
                depth <= 0 or not is_tactical(position, cell)
            ):
                break
            if threat == NO_THREAT and is_futile(position, cell, depth, alpha - static_eval):
                continue
        stack[ply + 1] = position
        make_move(position, stack[ply + 1], cell, shapes)
        # Later moves get a null window and less depth. One that beats alpha is searched again,
        # at full depth and then with the full window.
        reduction = (
            0
            if threat == WIN_THREAT
            else late_move_reduction(position, cell, rank, child_depth, is_pv)
        )
        window_top = alpha + 1 if rank else beta
        while True:
            score = -_search(
                stack, table, shapes, work, ply + 1, child_depth - reduction, -window_top, -alpha
            )
            if score <= alpha or (reduction == 0 and window_top == beta):
                break
            window_top = window_top if reduction else beta
            reduction = 0
        if is_spent(work):
            return 0  # every caller discards it
        best = max(best, score)
        if score > alpha:
            alpha, best_cell, bound = score, cell, LOWER_BOUND | UPPER_BOUND
            if ply == 0:
                work.best, work.score = cell, score
        if depth > 0 and threat != WIN_THREAT:
            update_history(work, side, cell, depth, score >= beta)
        if score >= beta:
            bound = LOWER_BOUND
            if threat == NO_THREAT and depth > 0:
                work.killers[ply] = cell
            break
    store(stored, key, ply, depth, best, bound, best_cell)
    return best


@entry
def _deepen(
    stack: Structs[SearchPosition],
    table: Structs[TableEntry],
    shapes: Shapes,
    works: Structs[AlphaBetaWork],
    seed: int,
) -> int:
    """Iterative deepening. The casts give each kernel one signature, and so one compilation."""
    root, work = stack[0], works[0]
    init_traits(root, shapes)
    # A little noise in the order of moves chooses among equals.
    for cell in range(CELLS):
        work.history[root.mover, cell] = counter_hash(seed, cell) & 7
    own, foe = evaluate_side(root, int64(root.mover))[0], evaluate_side(root, 1 - root.mover)[0]
    moves = scratch(CELLS, np.int32)
    wanted = (own, own) if wins(root, root.mover, own) else wanted_traits(root, own, foe, False)
    listed = list_moves(root, wanted, (int64(NO_CELL), int64(NO_CELL)), work, moves)
    work.best = take_best(moves, listed) if listed else cell_of(root, random_move(root, seed))
    if wins(root, root.mover, root.traits[root.mover, work.best]):
        work.score = WIN - 1
        return point_of(root, work.best)
    for depth in range(PLY, MAX_PLY * PLY // 2, PLY):
        was_decided = abs(work.score) >= DECIDED
        _search(stack, table, shapes, work, int64(0), depth, int64(-WIN), int64(WIN))
        # A selective search can be wrong about a win, so it looks once more.
        if is_spent(work) or (was_decided and abs(work.score) >= DECIDED):
            break
        if listed <= 1 and depth >= _FORCED_DEPTH:
            break
    return point_of(root, work.best)


class AlphaBetaPlayer(SearchingPlayer):
    default_nodes = 80_000
    nodes_a_second = 2_000_000
    work_type = AlphaBetaWork

    def _search(self, games: Batch, row: int, works: Structs[Any], seed: int) -> Found:
        # The table is no larger than the search can fill, as fresh memory is slow.
        nodes = int(works["limit"][0])
        if self.budget.seconds:
            nodes = min(nodes, int(self.budget.seconds * self.nodes_a_second))
        bits = min(max(nodes.bit_length() - 1, _TABLE_BITS[0]), _TABLE_BITS[-1])
        stack = new_stack(games.states[row : row + 1], MAX_PLY)
        point = _deepen(stack, TableEntry.zeros(1 << bits), shape_table(), works, seed)
        return point, float(np.tanh(works["score"][0] / _CLEAR_LEAD)), None
