"""Quinta's observation and action."""

import functools
from typing import Any

import numpy as np

from quintaquark.common.jit import inlined
from quintaquark.common.jit.intrinsics import fill_bytes, int64, scratch, store_bits, uint64
from quintaquark.games.encoding import Arrays, Encoding
from quintaquark.games.quinta.lines import CELLS
from quintaquark.games.quinta.rules import (
    PAIRS_TO_WIN,
    QuintaState,
    cell_of,
    is_legal,
    is_restricted,
    points,
)
from quintaquark.games.rules import AS_PLAYED, COMPLETE, FORBIDDEN, PLAYING, Int8s, Int64s

OWN_STONES, FOE_STONES, OWN_PAIRS, FOE_PAIRS = range(4)
_FLAGS = CELLS + 63


@functools.cache
def encoding(size: int) -> Encoding:
    highs = np.ones((4, size, size), np.int8)
    highs[OWN_PAIRS:] = PAIRS_TO_WIN
    return Encoding("point", AS_PLAYED, (), size * size, {"planes": highs}, 2 * size * size + 2)


@inlined
def decode(state: QuintaState, encoding_id: int, action: Int64s) -> tuple[int, int]:
    point = action[0]
    return (COMPLETE if is_legal(state, cell_of(state, point)) else FORBIDDEN), point


@inlined
def encode(state: QuintaState, encoding_id: int, point: int, action: Int64s) -> None:
    action[0] = point


@inlined
def _unpack(stones: Int64s, area: int, flags: Int8s) -> None:
    """Write a flag for each point, and up to 63 zeros more."""
    for word in range((area + 63) >> 6):
        store_bits(flags, 64 * word, stones[word])


@inlined
def _write_board(state: QuintaState, side: int, out: Any) -> None:
    """The planes, or flat: the two planes of stones, and then each side's pairs in fifths."""
    area = points(state)
    # An array's `ndim` is a part of its type, so Numba compiles only one of the branches.
    if out.ndim == 1:
        flags = scratch(_FLAGS, np.int8)
        for plane in range(2):
            _unpack(state.stones[side ^ plane], area, flags)
            for point in range(area):
                out[uint64(plane * area + point)] = flags[point]
            out[2 * area + plane] = min(state.pairs[side ^ plane], PAIRS_TO_WIN) / PAIRS_TO_WIN
    else:
        # In this order, each plane overwrites what the one before wrote too much.
        _unpack(state.stones[side], area, out[OWN_STONES])
        _unpack(state.stones[1 - side], area, out[FOE_STONES])
        fill_bytes(out[OWN_PAIRS], min(state.pairs[side], PAIRS_TO_WIN), area)
        fill_bytes(out[FOE_PAIRS], min(state.pairs[1 - side], PAIRS_TO_WIN), area)


@inlined
def observe(state: QuintaState, encoding_id: int, side: int, arrays: Arrays, index: int) -> None:
    mask, area = arrays[1][index], points(state)
    _write_board(state, side, arrays[0][index])
    if state.ending != PLAYING:
        fill_bytes(mask, 0, area)
    elif is_restricted(state) or area < 64:
        for point in range(area):
            mask[point] = is_legal(state, cell_of(state, point))
    else:
        empty = 0
        for word in range(area >> 6):
            empty = ~(state.stones[0, word] | state.stones[1, word])
            store_bits(mask, 64 * word, empty)
        # Another game's mask comes next, so the last 64 flags overlap those before them.
        last, rest = ~(state.stones[0, area >> 6] | state.stones[1, area >> 6]), area & 63
        store_bits(mask, area - 64, last << (64 - rest) | int64(uint64(empty) >> uint64(rest)))
