"""Where the search saves its effort. Margins are in the units of the evaluation."""

import numpy as np

from quintaquark.baselines.search.quinta.moves import CHECKED, PRESSED, is_forcing, is_sharp
from quintaquark.games.jit import inlined
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.rules import State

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
def depth_after_pass(depth: int) -> int:
    return depth - _PASS_REDUCTION - depth // 4
