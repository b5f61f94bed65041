"""Starting positions: typed as sixteen rows of `.`, `R8` or `B2L`, or dealt at random."""

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quintaquark.common.errors import UsageError, require_format
from quintaquark.common.files import PathLike, expanded, read_lines, read_text
from quintaquark.common.jit import inlined, kernel
from quintaquark.common.jit.intrinsics import fill_bytes, scratch
from quintaquark.common.rng import counter_hash, randint
from quintaquark.configs import LAYOUTS
from quintaquark.games.quark.rules import (
    DOWN,
    SIZE,
    SLOTS,
    SQUARES,
    STRENGTHS,
    UP,
    QuarkState,
    restart,
)
from quintaquark.games.rules import Int8s

FORMAT = 1
RANDOM = "random"
#: In a saved game, the tag for the rotations that the mover has made but not yet played.
PLAN_TAG = "Plan"
SIDE_NAMES = ("Red", "Blue")
FACING_LETTERS = "URDL"
#: Of the rows and of the columns alike.
LABELS = [str(number) for number in range(SIZE)]
_PIECE = re.compile(r"([RB])([1248])([URDL]?)")
# Commas and semicolons, so that a sheet saved as CSV reads too.
_SQUARE = re.compile(r"""[^\s,;"]+""")
_MARKER = re.compile(r"format[\s:=]*0*([1-9][0-9]{0,17})(?:\.0+)?", re.IGNORECASE | re.ASCII)

# Random starts. Results on them are compared across releases, so their recipe must not change.
#: An army stands in the rows nearest its own edge, so no piece can be attacked at once.
_HOME_ROWS = 7
_MOST_GROUPS = 3
#: Each strength's weight in an army is from 1 to this.
_MOST_WEIGHT = 4
#: One start in this many is held out for matches.
_HELD_OUT_EVERY = 4


class Layout(NamedTuple):
    board: Int8s
    facings: Int8s
    mover: int = 0


def forward_facings(board: Int8s) -> Int8s:
    return np.where(board < 0, DOWN, UP).astype(np.int8)


def load_layout(source: PathLike | Sequence[str]) -> Layout:
    """A shipped layout by name, a layout file, a saved game's last position, or a list of rows."""
    if isinstance(source, list | tuple) and all(isinstance(row, str) for row in source):
        return parse_layout(source, "layout")
    if not isinstance(source, str) and not hasattr(source, "__fspath__"):
        raise UsageError(f"layout must be a name, a path or a list of rows, not {source!r}")
    path = LAYOUTS.get(source) if isinstance(source, str) else None
    path = path or expanded(source)
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on odd names
        names = ", ".join([*LAYOUTS, RANDOM])
        raise UsageError(f"no layout {str(source)!r}: give a file, or one of {names}")
    if next((line for line in _head(path) if line.strip()), "").lstrip().startswith("{"):
        return _saved_position(path)
    return parse_layout(read_text(path).split("\n"), str(source))


def _head(path: Path) -> Iterable[str]:
    return itertools.islice(read_lines(path), SIZE)


def _saved_position(path: Path) -> Layout:
    from quintaquark.games.records import read_records  # pydantic is slow to import

    for record in read_records(path):
        game = record.replay()
        if game.name != "quark":
            raise UsageError(f"{path} holds a game of {game.name}, not of quark")
        board, facings = game.board, game.facings  # type: ignore[attr-defined]
        if PLAN_TAG in record.tags:
            own = board > 0 if game.mover == 0 else board < 0
            facings = np.where(own, game.parse_move(record.tags[PLAN_TAG]), facings)
        return Layout(board, facings, game.mover)
    raise UsageError(f"{path} holds no whole game")


def parse_layout(lines: Iterable[str], origin: str) -> Layout:
    """Read rows of squares, with or without the coordinates that a printed game has."""
    board, facings = np.zeros((2, SIZE, SIZE), np.int8)
    counts = [0, 0]
    row = last_line = 0

    def refusal(line: int, column: int, problem: str) -> UsageError:
        return UsageError(f"{origin}, line {line}, column {column}: {problem}")

    for number, line in enumerate(lines, 1):
        squares = list(_SQUARE.finditer(line.partition("#")[0]))
        if not squares or (not row and [square[0] for square in squares] == LABELS):
            continue
        last_line = number
        if squares[0][0].lower().startswith("format"):
            marker = _MARKER.fullmatch(" ".join(square[0] for square in squares))
            if not marker or row:
                problem = f"state the format as 'format {FORMAT}', above the rows"
                raise refusal(number, squares[0].start() + 1, problem)
            require_format(origin, int(marker[1]), FORMAT)
            continue
        if row == SIZE:
            raise refusal(number, 1, f"more than {SIZE} rows; start a comment with #")
        if len(squares) > 1 and squares[0][0] == LABELS[row]:
            del squares[0]
        for col, square in enumerate(squares):
            column, piece = square.start() + 1, _PIECE.fullmatch(square[0].upper())
            if not piece and square[0] != ".":
                hint = "write '.', or R or B with 1, 2, 4 or 8 and perhaps U, R, D or L"
                raise refusal(number, column, f"unknown square {square[0][:20]!r}: {hint}")
            if col == SIZE:
                raise refusal(number, column, f"the row has {len(squares)} squares, not {SIZE}")
            if piece:
                side = "RB".index(piece[1])
                counts[side] += 1
                if counts[side] > SLOTS:
                    raise refusal(
                        number, column, f"{SIDE_NAMES[side]} has more than {SLOTS} pieces"
                    )
                board[row, col] = int(piece[2]) * (1 - 2 * side)
                facings[row, col] = FACING_LETTERS.index(piece[3] or "UD"[side])
        if len(squares) < SIZE:
            problem = f"the row has {len(squares)} squares, not {SIZE}"
            raise refusal(number, squares[-1].end() + 1, problem)
        row += 1
    if row < SIZE:
        raise refusal(last_line + 1, 1, f"the layout ends after {row} rows, not {SIZE}")
    if 0 in counts:
        raise refusal(last_line, 1, f"{SIDE_NAMES[counts.index(0)]} has no pieces; give it one")
    return Layout(board, facings)


def layout_rows(board: Int8s, facings: Int8s) -> list[str]:
    def square(piece: int, facing: int) -> str:
        return f"{'RB'[piece < 0]}{abs(piece)}{FACING_LETTERS[facing]}" if piece else "."

    return [
        " ".join(square(*cell).ljust(3) for cell in zip(*row, strict=True)).rstrip()
        for row in zip(board.tolist(), facings.tolist(), strict=True)
    ]


@kernel
def deal(state: QuarkState, seed: int, held_out: bool) -> None:
    """Replace a random start by the seed's. Blue's army is Red's, turned by 180°.

    A hash of the army itself decides whether it is held out, so no seed gives training a start
    that a match can have.
    """
    if state.pieces_to_deal == 0:
        return
    number = seed % state.layouts if state.layouts and not held_out else seed
    army = scratch(SQUARES, np.int8)
    attempt = 0
    while True:
        _draw_army(army, state.pieces_to_deal, counter_hash(number, attempt))
        if _is_held_out(army) == held_out:
            break
        attempt += 1
    fill_bytes(state.start_strength, 0, 2 * SLOTS)
    fill_bytes(state.start_square, 0, 2 * SLOTS)
    fill_bytes(state.start_facing, UP, 2 * SLOTS)
    slot = 0
    for square in range(SQUARES):
        if army[square]:
            for side in range(2):
                state.start_strength[side, slot] = army[square]
                state.start_square[side, slot] = square
            slot += 1
    restart(state)


@inlined
def _draw_army(army: Int8s, pieces: int, seed: int) -> None:
    """Write a strength on `pieces` squares: a random mix of strengths, in one to three groups."""
    fill_bytes(army, 0, SQUARES)
    urn, size = scratch(SLOTS, np.int8), 0
    for strength in STRENGTHS:
        for _ in range(1 + randint(counter_hash(seed, strength), _MOST_WEIGHT)):
            urn[size] = strength
            size += 1
    seed = counter_hash(seed, 0)
    groups = 1 + randint(seed, _MOST_GROUPS)
    for group in range(groups):
        seed = counter_hash(seed, 0)
        while not _place_group(army, (pieces + group) // groups, urn[:size], seed):
            seed = counter_hash(seed, 0)


@inlined
def _place_group(army: Int8s, count: int, urn: Int8s, seed: int) -> bool:
    """Scatter `count` pieces over a random rectangle of the home rows, if it has room for them.

    So a group may be a line, a column, a solid block or a loose cloud.
    """
    height = 1 + randint(counter_hash(seed, 1), _HOME_ROWS)
    width = 1 + randint(counter_hash(seed, 2), SIZE)
    top = SIZE - _HOME_ROWS + randint(counter_hash(seed, 3), _HOME_ROWS - height + 1)
    left = randint(counter_hash(seed, 4), SIZE - width + 1)
    free, room = scratch(SQUARES, np.int64), 0
    for row in range(top, top + height):
        for square in range(row * SIZE + left, row * SIZE + left + width):
            free[room] = square
            room += army[square] == 0
    if room < count:
        return False
    for piece in range(count):
        pick = randint(counter_hash(seed, 5 + 2 * piece), room)
        army[free[pick]] = urn[randint(counter_hash(seed, 6 + 2 * piece), len(urn))]
        room -= 1
        free[pick] = free[room]
    return True


@inlined
def _is_held_out(army: Int8s) -> bool:
    """The same for an army and its mirror image, which training may be shown as augmentation."""
    total = 0
    for square in range(SQUARES):
        if army[square]:
            row, col = divmod(square, SIZE)
            total += counter_hash(army[square], row * SIZE + min(col, SIZE - 1 - col))
    return randint(counter_hash(total, 0), _HELD_OUT_EVERY) == 0
