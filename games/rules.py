"""What the kernels of every game have in common.

A position is one NumPy record, a `GameState`. A move is one int64, its *code*, whose meaning is the
game's own. An *action* is a row of integers that stands for a move in one of the game's encodings.
"""

from collections.abc import Callable
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from quintaquark.common.jit import inlined
from quintaquark.common.jit.structs import Struct

Int8s = NDArray[np.int8]
Int64s = NDArray[np.int64]
Bools = NDArray[np.bool_]
#: The codes of a game's moves, in the smallest integers that hold them.
Log = NDArray[Any]

ENDINGS = (None, "five", "pairs", "full", "elimination", "deadlock", "limit", "illegal")
PLAYING, FIVE, PAIRS, FULL, ELIMINATION, DEADLOCK, LIMIT, ILLEGAL = range(len(ENDINGS))
NOBODY = -1

#: The id of the encoding that `Game.play` takes. Each game numbers its other encodings from 1.
AS_PLAYED = 0
#: What `decode` makes of an action: a whole move, a part of one, or one against the rules.
COMPLETE, PARTIAL, FORBIDDEN = range(3)


class GameState(Struct):
    """The fields with which every game's state begins."""

    #: The moves made so far, by both sides together.
    plies: Annotated[int, np.int32]
    #: The side to move, 0 or 1.
    mover: Annotated[int, np.int8]
    #: A side, or `NOBODY`.
    winner: Annotated[int, np.int8]
    #: An index into `ENDINGS`: `PLAYING` until the game is over.
    ending: Annotated[int, np.int8]
    #: Whether a limit stopped the game without a result.
    truncated: Annotated[bool, np.bool_]


AnyState = TypeVar("AnyState", bound=GameState)


class Rules(NamedTuple, Generic[AnyState]):
    """One game's kernels. Code that serves every game is written against these."""

    name: str
    #: (state): go back to the start
    restart: Callable[[AnyState], None]
    #: (state, seed, held_out): replace a random start by the seed's, and leave any other as it is
    deal: Callable[[AnyState, int, bool], None]
    #: (state, move): make a legal move
    play: Callable[[AnyState, int], None]
    #: (state, move) -> whether any int64 is a legal move in a game that is not over
    allows: Callable[[AnyState, int], bool]
    #: (state, move) -> the one code under which this move is logged
    canonical: Callable[[AnyState, int], int]
    #: (state) -> whether the mover has no choice, and that move
    forced_move: Callable[[AnyState], tuple[bool, int]]
    #: (state, seed) -> a uniformly random move
    random_move: Callable[[AnyState, int], int]
    #: (state, seed) -> a random move that suits an opening
    opening_move: Callable[[AnyState, int], int]
    #: (state) -> side 0's net captures, where 1 is all that a win needs
    material: Callable[[AnyState], float]
    #: (state, encoding_id, action) -> COMPLETE, PARTIAL or FORBIDDEN, and the move
    decode: Callable[[AnyState, int, Int64s], tuple[int, int]]
    #: (state, encoding_id, move, action): the inverse, written into `action`
    encode: Callable[[AnyState, int, int, Int64s], None]
    #: (state, encoding_id, side, arrays, index): write row `index` of the observation and the mask
    observe: Callable[[AnyState, int, int, Any, int], None]


@inlined
def begin(state: GameState, mover: int) -> None:
    state.plies = 0
    state.mover = mover
    state.winner = NOBODY
    state.ending = PLAYING
    state.truncated = False


@inlined
def finish(state: GameState, ending: int, winner: int) -> None:
    state.ending = ending
    state.winner = winner


@inlined
def outcome(state: GameState, side: int) -> float:
    """1 if `side` has won, -1 if it has lost, and otherwise 0."""
    if state.winner == NOBODY:
        return 0.0
    return 1.0 if state.winner == side else -1.0
