"""The original AI of Quinta: the first of fourteen ranked tactics that has a candidate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from quintaquark.common.jit import entry, inlined, kernel
from quintaquark.common.jit.intrinsics import int64, lowest_bit, pop_bit, scratch, uint64
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import counter_hash, randint
from quintaquark.games.quinta.lines import (
    CELL_AT,
    CELLS,
    CENTRE,
    DIRECTION_OF,
    DIRECTIONS,
    FOE_RUN,
    LOW_BITS,
    MAX_SIZE,
    RAYS,
    STEPS,
    rays,
    rays_at,
)
from quintaquark.games.quinta.rules import QuintaState, is_legal, point_of, points
from quintaquark.games.rules import Int64s

# What Advanced adds to a tactic.
BREAK, PREFER_SAFE, ONLY_SAFE, ADVANCED_ALONE = 1, 2, 4, 8


class Tactic(NamedTuple):
    name: str
    #: `*` is the candidate, `X` the mover, `O` the foe. Longer runs match a higher tactic first.
    patterns: str
    advanced: int = 0


TACTICS = (
    Tactic("MAKE 5", "*XXXX X*XXX XX*XX"),
    Tactic("BLOCK 4", "*OOOO", BREAK | PREFER_SAFE),
    Tactic("EXTEND SPLIT 3", ".XX*X XX*X."),
    Tactic("BLOCK SPLIT 4", "O*OOO OO*OO", BREAK | PREFER_SAFE),
    Tactic("BLOCK SPLIT 3", ".OO*O OO*O.", BREAK | PREFER_SAFE),
    Tactic("EXTEND OPEN 3", "*XXX.", PREFER_SAFE),
    Tactic("BLOCK OPEN 3", "*OOO.", BREAK | PREFER_SAFE),
    Tactic("TAKE 2", "*OOX"),
    Tactic("EXTEND CLOSED 2", "*XXO"),
    Tactic("EXTEND OPEN 2", "*XX.", ONLY_SAFE),
    Tactic("BLOCK OPEN 2", "*OO.", ADVANCED_ALONE | ONLY_SAFE),
    Tactic("BLOCK CLOSED 3", "*OOOX", ADVANCED_ALONE | ONLY_SAFE),
    Tactic("EXTEND CLOSED 3", "*XXXO", ADVANCED_ALONE | ONLY_SAFE),
    Tactic("RANDOM", ""),
)
NAMES = tuple(tactic.name for tactic in TACTICS)
RANDOM = NAMES.index("RANDOM")
RANDOM_CANDIDATES = 8
#: Until this many stones have been played, the choice among candidates is random.
RANDOM_PLIES = 8


#: A spread that reaches every point of any board.
WHOLE_BOARD = CELLS
_SPREAD_SHIFT = 16


def handicap(tactics: str, spread: int = RANDOM_CANDIDATES) -> int:
    """Describe a weaker form of the AI to `choose`. The full AI has a handicap of 0.

    Args:
        tactics: The names of the tactics that it knows, with commas between them.
        spread: How many points of the spiral it chooses from when no tactic applies.
    """
    known = {NAMES.index(name) for name in tactics.split(", ") if name}
    unknown = sum(1 << rank for rank in range(RANDOM) if rank not in known)
    return unknown | (spread - RANDOM_CANDIDATES) << _SPREAD_SHIFT


def _spiral() -> Iterator[int]:
    cell = CENTRE
    for leg in range(2 * MAX_SIZE):
        for _ in range(leg // 2 + 1):
            yield cell
            cell += (1, MAX_SIZE, -1, -MAX_SIZE)[leg % 4]


SPIRAL = np.fromiter(_spiral(), np.int16, CELLS)
_SPIRAL_RANK = np.argsort(SPIRAL).astype(np.int16)


def _matches(behind: str, ahead: str) -> int:
    text = f"{behind[::-1]}*{ahead}"
    return sum(
        1 << rank
        for rank, tactic in enumerate(TACTICS)
        if any(pattern in text for pattern in tactic.patterns.split())
    )


def _threat(behind: str, ahead: str) -> int:
    """How many steps ahead the foe would capture a stone and the one ahead of it, or 0."""
    if ahead == "XO" and behind == ".":
        return -1
    return 2 if ahead == "X." and behind.startswith("O") else 0


# These are indexed by the ray behind a point and the ray ahead of it.
_MATCHES = np.array([[_matches(behind, ahead) for ahead in RAYS] for behind in RAYS], np.int16)
_EITHER_WAY = _MATCHES | _MATCHES.T
_THREAT = np.array([[_threat(behind, ahead) for ahead in RAYS] for behind in RAYS], np.int8)
_AFTER_CAPTURE = [RAYS.index("." if ray == "OOX" else ray) for ray in RAYS]
_UNSAFE = ((_THREAT | _THREAT.T) != 0)[np.ix_(_AFTER_CAPTURE, _AFTER_CAPTURE)].copy()

_SKILL = np.array([tactic.advanced for tactic in TACTICS], np.int8)
_IS_SPLIT = np.array(["SPLIT" in name for name in NAMES])
_NOVICE_TACTICS = sum(1 << rank for rank, skill in enumerate(_SKILL) if not skill & ADVANCED_ALONE)

# A hit is a point on a line where some patterns match, packed as: tactics, cell, direction.
_MAX_HITS = CELLS * DIRECTIONS


@inlined
def _ends_of_runs(line: int) -> int:
    """The empty squares next to two like stones. Every pattern has its candidate on one."""
    low, high = line & LOW_BITS, (line >> 1) & LOW_BITS
    first, second = low & ~high, high & ~low
    twos = (first & (first >> 2)) | (second & (second >> 2))
    return ((twos >> 2) | (twos << 4)) & ~(low | high)


@inlined
def _scan(state: QuintaState, hits: Int64s) -> tuple[int, int]:
    """Collect the hits. Returns their number, and a bit for each tactic among them."""
    ends_count = 0
    for word in range(len(state.busy_lines)):
        busy = state.busy_lines[word]
        while busy:
            place, busy = pop_bit(busy)
            line = 64 * word + place
            ends = _ends_of_runs(state.lines[line])
            # Few lines have more than two, so taking two at a time makes this loop predictable.
            while True:
                for _ in range(2):
                    hits[uint64(ends_count)] = line << 6 | lowest_bit(ends)
                    ends_count += ends != 0
                    ends &= ends - 1
                if not ends:
                    break
    count = seen = 0
    for index in range(ends_count):
        line, bit = (hits[index] >> 6) & 255, hits[index] & 63
        behind, ahead = rays_at(state.lines[line], bit, state.mover)
        tactics = _EITHER_WAY[behind, ahead]
        hits[uint64(count)] = tactics << 16 | CELL_AT[line, bit >> 1] << 2 | DIRECTION_OF[line]
        count += tactics != 0
        seen |= tactics
    return count, seen


@inlined
def _pick_hits(hits: Int64s, tactic: int, picked: Int64s) -> int:
    """Copy the hits of one tactic. Returns their number."""
    count = 0
    for hit in hits:
        picked[uint64(count)] = hit
        count += (hit >> (16 + tactic)) & 1
    return count


@inlined
def _unpack(hit: int) -> tuple[int, int]:
    """A hit's cell and direction."""
    return (hit & 0xFFFF) >> 2, hit & 3


@inlined
def _add(found: Int64s, count: int, cell: int) -> int:
    """Insert a cell in spiral order, unless it is there. Returns the new count."""
    place = count
    while place and _SPIRAL_RANK[found[place - 1]] > _SPIRAL_RANK[cell]:
        place -= 1
    if place and found[place - 1] == cell:
        return count
    for index in range(place, count + 1):
        found[index], cell = cell, found[index]
    return count + 1


@inlined
def _is_safe(state: QuintaState, cell: int) -> bool:
    unsafe = False
    for direction in range(DIRECTIONS):
        behind, ahead = rays(state.lines, cell, direction, state.mover)
        unsafe |= _UNSAFE[behind, ahead]
    return not unsafe


@inlined
def _keep_safe(state: QuintaState, found: Int64s, count: int) -> int:
    """Move the safe candidates to the front. With none, `found` is unchanged."""
    safe = 0
    for index in range(count):
        if _is_safe(state, found[index]):
            found[safe] = found[index]
            safe += 1
    return safe


@kernel
def _add_captures_of(state: QuintaState, stone: int, found: Int64s, count: int) -> int:
    for direction in range(DIRECTIONS):
        behind, ahead = rays(state.lines, stone, direction, 1 - state.mover)
        if _THREAT[behind, ahead]:
            count = _add(found, count, stone + _THREAT[behind, ahead] * STEPS[direction])
        if _THREAT[ahead, behind]:
            count = _add(found, count, stone - _THREAT[ahead, behind] * STEPS[direction])
    return count


@kernel
def _breaks(state: QuintaState, tactic: int, hits: Int64s, found: Int64s) -> int:
    """The moves that capture a stone from a row of these hits."""
    count = 0
    for hit in hits:
        cell, direction = _unpack(hit)
        behind, ahead = rays(state.lines, cell, direction, state.mover)
        for back, front, sign in ((behind, ahead, 1), (ahead, behind, -1)):
            if _IS_SPLIT[tactic] or (_MATCHES[back, front] >> tactic) & 1:
                for distance in range(1, FOE_RUN[front] + 1):
                    stone = cell + sign * distance * STEPS[direction]
                    count = _add_captures_of(state, stone, found, count)
    return count


@inlined
def _candidates(state: QuintaState, tactic: int, skill: int, hits: Int64s, found: Int64s) -> int:
    """From the hits of `tactic`."""
    count = _breaks(state, tactic, hits, found) if skill & BREAK else 0
    if count == 0:
        for hit in hits:
            count = _add(found, count, _unpack(hit)[0])
    if skill & (PREFER_SAFE | ONLY_SAFE):
        safe = _keep_safe(state, found, count)
        if safe or skill & ONLY_SAFE:
            return safe
    return count


@kernel
def _first_of_spiral(state: QuintaState, only_safe: bool, wanted: int, found: Int64s) -> int:
    count = 0
    for rank in range(points(state) if state.plies else 1):
        cell = int64(SPIRAL[rank])
        if is_legal(state, cell) and (not only_safe or _is_safe(state, cell)):
            found[count] = cell
            count += 1
            if count == wanted:
                break
    return count


@inlined
def _consider(
    state: QuintaState, advanced: bool, handicap: int, at_random: bool, found: Int64s
) -> tuple[int, int]:
    """The tactic to play, and how many candidate cells it has put in `found`.

    Unless the choice is `at_random`, the last tactic gives only its first candidate.
    """
    hits, picked = scratch(_MAX_HITS, np.int64), scratch(_MAX_HITS, np.int64)
    hit_count, tactics = _scan(state, hits)
    tactics &= ~handicap
    if not advanced:
        tactics &= _NOVICE_TACTICS
    while tactics:
        tactic, tactics = pop_bit(tactics)
        picks = _pick_hits(hits[:hit_count], tactic, picked)
        count = _candidates(state, tactic, _SKILL[tactic] * advanced, picked[:picks], found)
        if count:
            return tactic, count
    wanted = RANDOM_CANDIDATES + (handicap >> _SPREAD_SHIFT) if at_random else 1
    count = _first_of_spiral(state, True, wanted, found)
    return RANDOM, count if count else _first_of_spiral(state, False, wanted, found)


@kernel
def choose(
    state: QuintaState, advanced: bool, random_ties: bool, seed: int, handicap: int = 0
) -> tuple[int, int]:
    """The move and its tactic."""
    found = scratch(CELLS, np.int64)
    at_random = random_ties or state.plies < RANDOM_PLIES
    tactic, count = _consider(state, advanced, handicap, at_random, found)
    return point_of(state, found[randint(counter_hash(seed, 0), count) if at_random else 0]), tactic


@entry
def _explain(
    states: Structs[QuintaState], advanced: bool, handicap: int, found: Int64s
) -> tuple[int, int]:
    tactic, count = _consider(states[0], advanced, handicap, True, found)
    for index in range(count):
        found[index] = point_of(states[0], found[index])
    return tactic, count


def explain(
    states: Structs[QuintaState], advanced: bool, handicap: int, seed: int
) -> tuple[str, list[int]]:
    """The tactic of `states[0]`, and its candidate points in spiral order."""
    found = np.empty(CELLS, np.int64)
    tactic, count = _explain(states, advanced, handicap, found)
    return NAMES[tactic], found[:count].tolist()
