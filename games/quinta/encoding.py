"""Quinta's observation and action."""

import functools

import numpy as np

from quintaquark.common.jit import inlined
from quintaquark.common.jit.intrinsics import copy_bytes, fill_bytes
from quintaquark.games.encoding import Arrays, Encoding
from quintaquark.games.quinta.rules import (
    EMPTY_PLANE,
    PAIRS_TO_WIN,
    QuintaState,
    cell_of,
    is_legal,
    is_restricted,
    points,
)
from quintaquark.games.rules import AS_PLAYED, COMPLETE, FORBIDDEN, PLAYING, Int64s

OWN_STONES, FOE_STONES, OWN_PAIRS, FOE_PAIRS = range(4)


@functools.cache
def encoding(size: int) -> Encoding:
    highs = np.ones((4, size, size), np.int8)
    highs[OWN_PAIRS:] = PAIRS_TO_WIN
    return Encoding("point", AS_PLAYED, (), size * size, {"planes": highs})


@inlined
def decode(state: QuintaState, encoding_id: int, action: Int64s) -> tuple[int, int]:
    point = action[0]
    return (COMPLETE if is_legal(state, cell_of(state, point)) else FORBIDDEN), point


@inlined
def encode(state: QuintaState, encoding_id: int, point: int, action: Int64s) -> None:
    action[0] = point


@inlined
def observe(state: QuintaState, encoding_id: int, side: int, arrays: Arrays, index: int) -> None:
    planes, mask, area = arrays[0][index], arrays[1][index], points(state)
    copy_bytes(planes[OWN_STONES], state.planes[side], area)
    copy_bytes(planes[FOE_STONES], state.planes[1 - side], area)
    fill_bytes(planes[OWN_PAIRS], min(state.pairs[side], PAIRS_TO_WIN), area)
    fill_bytes(planes[FOE_PAIRS], min(state.pairs[1 - side], PAIRS_TO_WIN), area)
    if state.ending != PLAYING:
        fill_bytes(mask, 0, area)
    elif is_restricted(state):
        for point in range(area):
            mask[point] = is_legal(state, cell_of(state, point))
    else:
        copy_bytes(mask, state.planes[EMPTY_PLANE], area)
