"""Iterative deepening with a principal variation search. A node is a position visited.

At depth 0 the search turns quiescent: the mover may rest on the evaluation or try a sharp move,
and a threat must still be answered. That is where rows of fours and captures are followed up.
"""

from typing import Annotated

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
    Shapes,
    advance,
    balance,
    count,
    derive,
    key_of,
    new_line,
    pairs_needed,
    shape_table,
    survey,
    wins,
)
from quintaquark.baselines.search import Meter, SearchingPlayer, SearchResult, is_spent
from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import int32, int64, lowest_bit, scratch, uint32, uint64
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash
from quintaquark.games import Batch
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.quinta.rules import cell_of, is_legal, is_restricted, point_of, random_move
from quintaquark.games.rules import NOBODY, PLAYING, State

# What one search remembers: a transposition table, and which moves have been good elsewhere.


MAX_PLY = 64
#: A win scores this less the plies from the root to it.
WIN = 30_000
DECIDED = WIN - 2 * MAX_PLY


class AlphaBetaWork(Meter):
    #: The root's best move so far, and its score.
    best: Annotated[int, np.int64]
    score: Annotated[int, np.int64]
    #: By ply, the last move that caused a beta cutoff.
    killers: Annotated[NDArray[np.int16], np.int16, MAX_PLY]
    #: By side and cell, how often a move has caused a cutoff lately.
    history: Annotated[NDArray[np.int16], np.int16, 2, CELLS]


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
_MAX_HISTORY, _MAX_CREDIT = 256, 64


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


# Which moves the search tries, and in what order.


#: Each is a priority above a cell, so that the greatest is the most promising.
Moves = NDArray[np.int32]
_CELL_BITS = 10
_WORD = 64
NO_CELL = -1

#: What the foe threatens: nothing, to make an open four, or to win with its next stone.
CALM, PRESSED, CHECKED = range(3)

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
_LIVELY = 26


@inlined
def danger_of(position: State, foe: int) -> int:
    """From what the foe could do with a move."""
    if wins(position, 1 - position.mover, foe):
        return CHECKED
    return PRESSED if foe & OPEN_FOURS else CALM


@inlined
def wanted_traits(position: State, own: int, foe: int, quiescent: bool) -> tuple[int, int]:
    """A move is tried if it has one of the first traits, or denies the foe one of the second."""
    danger = danger_of(position, foe)
    if danger == CHECKED:
        # A capture may break the four, or lift the stone that brackets a fifth pair.
        return CAPTURES, FIVES if foe & FIVES else CAPTURES
    if danger == PRESSED and (quiescent or not own & CAPTURES):
        # An attack on a keystone answers a three too: the open four could then be broken.
        return _ANY_FOUR | CAPTURES | ATTACKS, _ANY_FOUR
    if quiescent:
        last_pair = pairs_needed(position, position.mover) == 1
        return _ANY_FOUR | THREES | CAPTURES | ATTACKS * last_pair, 0
    return POTENTIAL, POTENTIAL


@inlined
def is_sharp(position: State, cell: int) -> bool:
    """Whether a move takes a pair, or threatens in a way that may lead to more."""
    traits = position.traits[position.mover, cell]
    if traits & ATTACKS and pairs_needed(position, position.mover) == 1:
        return True
    return bool(traits & CAPTURES or traits & POTENTIAL >= _LIVELY)


@inlined
def is_forcing(position: State, cell: int) -> bool:
    return bool(position.traits[position.mover, cell] & (THREES | _ANY_FOUR))


@inlined
def _priority(position: State, cell: int) -> int:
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
def _matches(position: State, wanted: tuple[int, int], start: int) -> int:
    """A bit for each wanted cell of a word's worth from `start`. The loop vectorises."""
    own, foe = position.traits[position.mover], position.traits[1 - position.mover]
    found = 0
    for cell in range(uint32(start), uint32(min(start + _WORD, position.stop))):
        traits = int32(own[cell] & wanted[0] | foe[cell] & wanted[1])
        found |= int64((traits != 0) & (position.occupant[cell] == 0)) << (cell - start)
    return found


@kernel
def list_moves(
    position: State, wanted: tuple[int, int], hints: tuple[int, int], work: State, moves: Moves
) -> int:
    """Fill `moves` and count them. The hints are a cell to try first and one to try early."""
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


# Where the search saves its effort. Margins are in the units of the evaluation.


#: Depth is counted in eighths of a ply.
PLY = 8
#: How far below depth 0 sharp moves are followed. A forced answer gives some of that back.
QUIESCENT_DEPTH = 16
_CHECKED_REFUND = 3
_QUIESCENT_TRIES = 3
_QUIESCENT_ANSWERS = 3
#: For each ply of depth, how far the evaluation may fall, and how far a quiet move may lift it.
_FALL_MARGIN = 240
_RISE_MARGIN = 100
_PASS_REDUCTION = 3 * PLY
#: The quiet moves that are tried at the least, and in 16ths how that grows with the depth squared.
_WIDTH = 4
_WIDENING = 10
#: In 256ths, the weight of the logarithms of a move's rank and of the depth.
_REDUCTION = 22
_SHARP_RELIEF = PLY
_LOG = np.round(PLY * np.log(np.arange(CELLS + 1).clip(1))).astype(np.int8)


@inlined
def depth_after(depth: int, danger: int) -> int:
    """The answer to a threat to win costs no depth, as there is little to choose from."""
    if danger == CHECKED:
        return depth if depth > 0 else min(0, depth + _CHECKED_REFUND)
    return depth - PLY


@inlined
def width(depth: int, danger: int) -> int:
    """How many moves are tried, once one of them avoids a loss."""
    if danger == CHECKED:
        return CELLS
    if depth <= 0:
        return _QUIESCENT_ANSWERS if danger == PRESSED else _QUIESCENT_TRIES
    return _WIDTH + _WIDENING * depth * (depth + PLY) // (16 * PLY * PLY)


@inlined
def is_futile(position: State, cell: int, depth: int, shortfall: int) -> bool:
    """Whether a move is too quiet to make up the mover's shortfall in the depth that is left."""
    if is_sharp(position, cell):
        return False
    if depth <= 0:
        return True
    return not is_forcing(position, cell) and shortfall * PLY > _RISE_MARGIN * (depth + PLY)


@inlined
def reduction(position: State, cell: int, rank: int, depth: int, principal: bool) -> int:
    """How much less deeply a late move is searched at first."""
    less = _REDUCTION * _LOG[rank + 1] * _LOG[max(0, depth) // PLY + 1] // 256
    less -= _SHARP_RELIEF * is_sharp(position, cell) + PLY // 2 * principal
    return max(0, min(less, depth - 1))


@inlined
def is_safely_ahead(surplus: int, depth: int) -> bool:
    return surplus * PLY >= _FALL_MARGIN * depth


@inlined
def null_move_depth(depth: int) -> int:
    return depth - _PASS_REDUCTION - depth // 4


#: The lead that `assess` shows as about three quarters of a win.
_CLEAR_LEAD = 1200
#: Where the move is forced, the search goes only this deep, to put a value on it.
_FORCED_DEPTH = 4 * PLY


@kernel
def _search(
    line: State,
    table: State,
    shapes: Shapes,
    work: State,
    ply: int,
    depth: int,
    low: int,
    high: int,
) -> int:
    """The mover's score at `line[ply]`: exact between `low` and `high`, and a bound outside."""
    position, side = line[ply], int64(line[ply].mover)
    work.nodes += 1
    if position.ending != PLAYING:
        return 0 if position.winner == NOBODY else ply - WIN
    principal, key = high - low > 1, key_of(position)
    known = entry_for(table, key)
    own, own_value = survey(position, side)
    if ply and (wins(position, side, own) or low >= WIN - ply - 1):
        return WIN - ply - 1
    best_cell = work.best if ply == 0 else int64(known.cell) if known.key == key else NO_CELL
    if known.key == key and not principal:
        settled, score = recall(known, ply, depth, high)
        if settled:
            return score

    foe, foe_value = survey(position, 1 - side)
    danger, standing = danger_of(position, foe), balance(own_value, foe_value)
    if ply == MAX_PLY - 1 or (depth <= -QUIESCENT_DEPTH and danger != CHECKED):
        return standing
    # Without a move that parries it, a threat wins.
    best = ply + (2 if danger == CHECKED else 4) - WIN
    if danger == CALM and depth <= 0:
        best = standing
    if best >= high:
        return best
    if danger == CALM and not principal and -DECIDED < high <= standing:
        if is_safely_ahead(standing - high, depth):
            return standing
        # A position that is good enough even after a pass needs no more thought.
        if depth >= 2 * PLY and position.plies > line[ply - 1].plies:
            line[ply + 1] = position
            line[ply + 1].mover = 1 - side
            rest = null_move_depth(depth)
            if -_search(line, table, shapes, work, ply + 1, rest, -high, 1 - high) >= high:
                return high

    moves = scratch(CELLS, np.int32)
    wanted = wanted_traits(position, own, foe, depth <= 0)
    listed = list_moves(position, wanted, (best_cell, int64(work.killers[ply])), work, moves)
    if listed == 0 and danger == CALM:
        return standing
    rest = depth_after(depth, danger)
    bound, low = AT_MOST, max(low, best) if ply else low
    for rank in range(listed):
        cell = take_best(moves, listed - rank)
        if ply and best > -DECIDED:
            if rank >= width(depth, danger) and (depth <= 0 or not is_sharp(position, cell)):
                break
            if danger == CALM and is_futile(position, cell, depth, low - standing):
                continue
        line[ply + 1] = position
        advance(position, line[ply + 1], cell, shapes)
        # A later move only has to be shown worse. If it resists, it gets the full depth, and
        # then the full window.
        less = 0 if danger == CHECKED else reduction(position, cell, rank, rest, principal)
        ceiling = low + 1 if rank else high
        while True:
            score = -_search(line, table, shapes, work, ply + 1, rest - less, -ceiling, -low)
            if score <= low or (less == 0 and ceiling == high):
                break
            ceiling = ceiling if less else high
            less = 0
        if is_spent(work):
            return 0  # every caller discards it
        best = max(best, score)
        if score > low:
            low, best_cell, bound = score, cell, AT_LEAST | AT_MOST
            if ply == 0:
                work.best, work.score = cell, score
        if depth > 0 and danger != CHECKED:
            credit(work, side, cell, depth, score >= high)
        if score >= high:
            bound = AT_LEAST
            if danger == CALM and depth > 0:
                work.killers[ply] = cell
            break
    store(known, key, ply, depth, best, bound, best_cell)
    return best


@entry
def _deepen(line: State, table: State, shapes: Shapes, works: State, seed: int) -> int:
    """The point to play. The casts here give each kernel one signature, and so one compilation."""
    root, work = line[0], works[0]
    derive(root, shapes)
    # A little noise in the order of moves chooses among equals.
    for cell in range(CELLS):
        work.history[root.mover, cell] = counter_hash(seed, cell) & 7
    own, foe = survey(root, int64(root.mover))[0], survey(root, 1 - root.mover)[0]
    moves = scratch(CELLS, np.int32)
    wanted = (own, own) if wins(root, root.mover, own) else wanted_traits(root, own, foe, False)
    listed = list_moves(root, wanted, (int64(NO_CELL), int64(NO_CELL)), work, moves)
    work.best = take_best(moves, listed) if listed else cell_of(root, random_move(root, seed))
    if wins(root, root.mover, root.traits[root.mover, work.best]):
        work.score = WIN - 1
        return point_of(root, work.best)
    for depth in range(PLY, MAX_PLY * PLY // 2, PLY):
        was_decided = abs(work.score) >= DECIDED
        _search(line, table, shapes, work, int64(0), depth, int64(-WIN), int64(WIN))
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

    def _search(self, games: Batch, row: int, works: Structs[Meter], seed: int) -> SearchResult:
        # The table is no larger than the search can fill, as fresh memory is slow.
        nodes = int(works["limit"][0])
        if self.budget.seconds:
            nodes = min(nodes, int(self.budget.seconds * self.nodes_a_second))
        bits = np.clip(nodes.bit_length() - 1, _TABLE_BITS[0], _TABLE_BITS[-1])
        line = new_line(games.states[row], MAX_PLY)
        point = _deepen(line, np.zeros(1 << bits, ENTRY), shape_table(), works, seed)
        return SearchResult(point, float(np.tanh(works["score"][0] / _CLEAR_LEAD)))
