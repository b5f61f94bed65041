"""Quark's observation, and the encodings of its action."""

import functools
from typing import Any

import numpy as np

from quintaquark.common.errors import one_of, whole_number
from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import copy_bytes, fill_bytes, int64, pop_bit, uint64
from quintaquark.games.encoding import Arrays, Encoding
from quintaquark.games.quark import team
from quintaquark.games.quark.rules import (
    FACINGS,
    SIZE,
    SLOTS,
    SQUARES,
    STRENGTHS,
    QuarkState,
    facing_in,
    living_slots,
    opposite,
    turns_left,
)
from quintaquark.games.rules import AS_PLAYED, COMPLETE, PARTIAL, PLAYING, Int8s, Int64s

ROTATE, FACE, GRID, SEQUENTIAL = range(1, 5)
#: By name: the id, and the shape of an action.
ENCODINGS = {
    "rotate": (ROTATE, (SLOTS,)),
    "face": (FACE, (SLOTS,)),
    "grid": (GRID, (SQUARES,)),
    "sequential": (SEQUENTIAL, ()),
    "team": (FACE, (SLOTS,)),
    "move": (AS_PLAYED, (SIZE, SIZE)),
}
#: The team encodings' radii by name. The radius is in the name, and so in every saved model.
TEAM_RADII = {
    "team" if radius == team.DEFAULT_RADIUS else f"team-{radius}": radius
    for radius in range(1, team.MAX_RADIUS + 1)
}
#: How many arrays `observe` is given. A team's have the piece rewards among them.
_FLAT_ARRAYS, _FLAT_TEAM_ARRAYS, _BOARD_ARRAYS = 2, 3, 4
_FIRST_CHOICES = (np.arange(SQUARES * FACINGS) % FACINGS == 0).astype(np.int8)

# The planes, and the columns of a piece's row. Only `SEQUENTIAL` has the last of each.
OWN_STRENGTH, FOE_STRENGTH, OWN_FACING, FOE_FACING, PROGRESS = range(5)
STRENGTH, ROW, COL, FACING, PIECE_PROGRESS = range(5)
TURNED, TURNING = 1, 2
_PLANE_HIGHS = np.array([max(STRENGTHS), max(STRENGTHS), FACINGS, FACINGS, TURNING], np.int8)
_PIECE_HIGHS = np.array([max(STRENGTHS), SIZE - 1, SIZE - 1, FACINGS - 1, TURNING], np.int8)


def team_encoding(radius: int) -> str:
    """The name of the team encoding whose views have this radius."""
    return list(TEAM_RADII)[whole_number("radius", radius, 1, team.MAX_RADIUS) - 1]


def require_encoding(name: str) -> None:
    if not (isinstance(name, str) and name in TEAM_RADII):
        one_of("Quark's encoding", name, ENCODINGS)


@functools.cache
def encoding(name: str, max_turns: int) -> Encoding:
    clock = {"turns_left": np.array([max_turns], np.int16)}
    if name in TEAM_RADII:
        views = team.highs(TEAM_RADII[name])
        flat_size = sum(high.size for high in views.values()) + SLOTS
        return Encoding(name, *ENCODINGS["team"], FACINGS, views | clock, flat_size, is_team=True)
    count = PROGRESS + (name == "sequential")
    highs = {
        "planes": np.tile(_PLANE_HIGHS[:count, None, None], (SIZE, SIZE)),
        "pieces": np.tile(_PIECE_HIGHS[:count], (SLOTS, 1)),
    }
    return Encoding(name, *ENCODINGS[name], FACINGS, highs | clock, count * (SQUARES + SLOTS) + 3)


@inlined
def _next_living(state: QuarkState, slot: int) -> int:
    while slot < SLOTS and state.strength[state.mover, slot] == 0:
        slot += 1
    return slot


@inlined
def _place(state: QuarkState, encoding_id: int, slot: int) -> tuple[int, int]:
    """Where a piece's number stands in an action, and what to add to that to get its facing."""
    side = state.mover
    square = int64(state.square[side, slot])
    if encoding_id == AS_PLAYED:
        return (opposite(square) if side else square), 2 * side
    if encoding_id == GRID:
        return square, 0
    return slot, (state.facing[side, slot] if encoding_id == ROTATE else 0)


@kernel
def decode(state: QuarkState, encoding_id: int, action: Int64s) -> tuple[int, int]:
    side = state.mover
    if encoding_id == SEQUENTIAL:
        slot = _next_living(state, state.cursor)
        if slot < SLOTS:
            state.facing[side, slot] = action[0]
            state.cursor = slot + 1
        if _next_living(state, state.cursor) < SLOTS:
            return PARTIAL, 0
    move, slots = 0, living_slots(state, side)
    while slots:
        slot, slots = pop_bit(slots)
        if encoding_id == SEQUENTIAL:
            facing = state.facing[side, slot]
        else:
            index, turn = _place(state, encoding_id, slot)
            facing = (action[index] + turn) & 3
        move |= facing << (2 * slot)
    return COMPLETE, move


@kernel
def encode(state: QuarkState, encoding_id: int, move: int, action: Int64s) -> None:
    if encoding_id == SEQUENTIAL:
        action[0] = facing_in(move, min(_next_living(state, state.cursor), SLOTS - 1))
        return
    for slot in range(SLOTS):
        if state.strength[state.mover, slot]:
            index, turn = _place(state, encoding_id, slot)
            action[index] = (facing_in(move, slot) - turn) & 3


@inlined
def _write_mask(state: QuarkState, encoding_id: int, side: int, mask: Int8s) -> None:
    """All four choices for a living piece; the first alone for a dead slot or an empty square."""
    if encoding_id == SEQUENTIAL:
        fill_bytes(mask, 1, FACINGS)
        return
    copy_bytes(mask, _FIRST_CHOICES, len(mask))
    slots = living_slots(state, side)
    while slots:
        slot, slots = pop_bit(slots)
        index = int64(state.square[side, slot]) if encoding_id == GRID else slot
        for choice in range(FACINGS):
            mask[FACINGS * index + choice] = 1


@inlined
def _draw_board(state: QuarkState, encoding_id: int, side: int, planes: Any, pieces: Any) -> None:
    """Write the planes and the pieces, into arrays of any shape and type."""
    fill_bytes(planes, 0, planes.nbytes)
    fill_bytes(pieces, 0, pieces.nbytes)
    board, rows, columns = planes.flat, pieces.flat, pieces.size // SLOTS
    slots = living_slots(state, side)
    while slots:
        slot, slots = pop_bit(slots)
        square, row = int64(state.square[side, slot]), slot * columns
        board[OWN_STRENGTH * SQUARES + square] = rows[row + STRENGTH] = state.strength[side, slot]
        board[OWN_FACING * SQUARES + square] = 1 + state.facing[side, slot]
        rows[row + ROW], rows[row + COL] = divmod(square, SIZE)
        rows[row + FACING] = state.facing[side, slot]
    foe = 1 - side
    slots = living_slots(state, foe)
    while slots:
        slot, slots = pop_bit(slots)
        square = opposite(state.square[foe, slot])
        board[FOE_STRENGTH * SQUARES + square] = state.strength[foe, slot]
        board[FOE_FACING * SQUARES + square] = 1 + (state.facing[foe, slot] + 2) % FACINGS
    if encoding_id == SEQUENTIAL and state.mover == side and state.ending == PLAYING:
        turning = _next_living(state, state.cursor)
        for slot in range(min(turning + 1, SLOTS)):
            if state.strength[side, slot]:
                progress = TURNING if slot == turning else TURNED
                rows[slot * columns + PIECE_PROGRESS] = progress
                board[PROGRESS * SQUARES + state.square[side, slot]] = progress


@inlined
def _observe_flat(state: QuarkState, encoding_id: int, side: int, flat: Any) -> None:
    """The planes, the pieces and the turns left, each over its upper bound.

    Last come the shares of their strengths at the start that the side and its foe still have.
    """
    count = PROGRESS + (encoding_id == SEQUENTIAL)
    planes, pieces = flat[: count * SQUARES], flat[count * SQUARES : -3]
    _draw_board(state, encoding_id, side, planes, pieces)
    for part in range(count):
        for square in range(SQUARES):
            planes[uint64(part * SQUARES + square)] /= np.float32(_PLANE_HIGHS[part])
        for slot in range(SLOTS):
            pieces[uint64(slot * count + part)] /= np.float32(_PIECE_HIGHS[part])
    flat[-3] = turns_left(state, side) / state.max_turns
    flat[-2] = state.total[side] / state.start_total[side]
    flat[-1] = state.total[1 - side] / state.start_total[1 - side]


@kernel
def observe(state: QuarkState, encoding_id: int, side: int, arrays: Arrays, index: int) -> None:
    # A tuple's length is a part of its type, so Numba compiles only one of the branches.
    if len(arrays) == _BOARD_ARRAYS:
        _draw_board(state, encoding_id, side, arrays[0][index], arrays[1][index])
        arrays[2][index, 0] = turns_left(state, side)
    elif len(arrays) == _FLAT_ARRAYS:
        _observe_flat(state, encoding_id, side, arrays[0][index])
    elif len(arrays) == _FLAT_TEAM_ARRAYS:
        team.observe_flat(state, side, arrays[0][index])
    else:
        team.observe(state, side, arrays, index)
    _write_mask(state, encoding_id, side, arrays[-1][index])
