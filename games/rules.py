"""What the kernels of every game have in common.

A position is one NumPy record, a `State`. A move is one int64, its `code`, whose meaning is the
game's own. An action is a row of integers that stands for a move in one of several `form`s.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quintaquark.common.jit import inlined

State = Any
Int8s = NDArray[np.int8]
Int64s = NDArray[np.int64]
Bools = NDArray[np.bool_]
#: The codes of a game's moves, in the smallest integers that hold them.
Log = NDArray[Any]

ENDINGS = (None, "five", "pairs", "full", "elimination", "deadlock", "limit", "illegal")
PLAYING, FIVE, PAIRS, FULL, ELIMINATION, DEADLOCK, LIMIT, ILLEGAL = range(len(ENDINGS))
NOBODY = -1

# The form that `Game.play` takes. Each game numbers its other forms from 1.
AS_PLAYED = 0
# What `decode` makes of an action: a whole move, a part of one, or one against the rules.
COMPLETE, PARTIAL, FORBIDDEN = range(3)

HEADER = [
    ("plies", np.int32),
    ("mover", np.int8),
    ("winner", np.int8),
    ("ending", np.int8),
    ("truncated", np.bool_),
]


class Rules(NamedTuple):
    """One game's kernels. Everything outside the game's own package is written against these."""

    name: str
    restart: Callable[[State], None]
    play: Callable[[State, int], None]
    #: (state) -> whether the mover has no choice, and that move
    forced_move: Callable[[State], tuple[bool, int]]
    #: (state, seed) -> a uniformly random move, and one that suits an opening
    random_move: Callable[[State, int], int]
    opening_move: Callable[[State, int], int]
    #: (state) -> side 0's net captures, where 1 is all that a win needs
    material: Callable[[State], float]
    #: (state, form, action) -> COMPLETE, PARTIAL or FORBIDDEN, and the move
    decode: Callable[[State, int, Int64s], tuple[int, int]]
    #: (state, form, move, action): the inverse, written into `action`
    encode: Callable[[State, int, int, Int64s], None]
    #: (state, form, side, arrays, index): write row `index` of each observation array and the mask
    observe: Callable[[State, int, int, Any, int], None]


@inlined
def begin(state: State, mover: int) -> None:
    state.plies = 0
    state.mover = mover
    state.winner = NOBODY
    state.ending = PLAYING
    state.truncated = False


@inlined
def finish(state: State, ending: int, winner: int) -> None:
    state.ending = ending
    state.winner = winner


@inlined
def outcome(state: State, side: int) -> float:
    if state.winner == NOBODY:
        return 0.0
    return 1.0 if state.winner == side else -1.0
