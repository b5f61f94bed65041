"""Starting positions as text that a person can type: sixteen rows of `.`, `R8` or `B2L`."""

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quintaquark.common.errors import UsageError, require_format
from quintaquark.common.files import PathLike, expanded, read_lines, read_text
from quintaquark.configs import LAYOUTS
from quintaquark.games.quark.rules import DOWN, SIZE, SLOTS, UP
from quintaquark.games.rules import Int8s

FORMAT = 1
SIDE_NAMES = ("Red", "Blue")
FACING_LETTERS = "URDL"
_PIECE = re.compile(r"([RB])([1248])([URDL]?)")
# Commas and semicolons, so that a sheet saved as CSV reads too.
_SQUARE = re.compile(r"""[^\s,;"]+""")
_MARKER = re.compile(r"format[\s:=]*0*([1-9][0-9]{0,17})(?:\.0+)?", re.IGNORECASE | re.ASCII)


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
        raise UsageError(f"no layout {str(source)!r}: give a file, or one of {', '.join(LAYOUTS)}")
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
        return Layout(game.board, game.facings, game.mover)  # type: ignore[attr-defined]
    raise UsageError(f"{path} holds no whole game")


def parse_layout(lines: Iterable[str], origin: str) -> Layout:
    board, facings = np.zeros((2, SIZE, SIZE), np.int8)
    counts = [0, 0]
    row = last_line = 0

    def refusal(line: int, column: int, problem: str) -> UsageError:
        return UsageError(f"{origin}, line {line}, column {column}: {problem}")

    for number, line in enumerate(lines, 1):
        squares = list(_SQUARE.finditer(line.partition("#")[0]))
        if not squares:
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
