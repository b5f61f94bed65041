"""Iterative deepening with a principal variation search. A node is a position visited.

At depth 0 the search turns quiescent: the mover may rest on the evaluation or try a sharp move,
and a threat must still be answered. That is where rows of fours and captures are followed up.
"""

import numpy as np

from quintaquark.baselines.search.budget import Budget, is_spent
from quintaquark.baselines.search.quinta.memory import (
    AT_LEAST,
    AT_MOST,
    DECIDED,
    MAX_PLY,
    WIN,
    WORK,
    credit,
    entry_for,
    new_table,
    recall,
    store,
)
from quintaquark.baselines.search.quinta.moves import (
    CALM,
    CHECKED,
    NO_CELL,
    danger_of,
    is_sharp,
    list_moves,
    take_best,
    wanted_traits,
)
from quintaquark.baselines.search.quinta.position import (
    advance,
    balance,
    derive,
    key_of,
    new_line,
    survey,
    wins,
)
from quintaquark.baselines.search.quinta.pruning import (
    PLY,
    QUIESCENT_DEPTH,
    depth_after,
    depth_after_pass,
    is_futile,
    is_safely_ahead,
    reduction,
    width,
)
from quintaquark.baselines.search.quinta.shapes import Shapes, shape_table
from quintaquark.games.chance import draw
from quintaquark.games.jit import entry, kernel
from quintaquark.games.jit.casts import int64
from quintaquark.games.jit.machine import scratch
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.quinta.rules import cell_of, point_of, random_move
from quintaquark.games.rules import NOBODY, PLAYING, State

DEFAULT_NODES = 80_000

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
            rest = depth_after_pass(depth)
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
        work.history[root.mover, cell] = draw(seed, cell) & 7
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


def choose(state: State, seed: int, budget: Budget) -> tuple[int, float]:
    """The move's code, and the mover's prospects from -1 to 1."""
    line, works = new_line(state, MAX_PLY), np.zeros(1, WORK)
    with budget.metering(works):
        point = _deepen(line, new_table(budget), shape_table(), works, seed)
    return point, float(np.tanh(works["score"][0] / _CLEAR_LEAD))
