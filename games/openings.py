"""The shipped books of Quinta openings.

A book is a folder of `configs/openings` with a file for each board size and part, such as
`19-match.txt`. Each line is an opening: its points in order of play, the centre first.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quintaquark.common.errors import UsageError, one_of
from quintaquark.configs import BOOKS
from quintaquark.games import Game, Quinta
from quintaquark.games.quinta.game import parse_point
from quintaquark.games.rules import Int64s

#: The parts share no opening, even under symmetry, so training never meets one of a match.
PARTS = ("match", "training")
EVEN = "even"
#: Names that mean the newest edition of a book.
_ALIASES = {EVEN: "even-v0"}
BOOK_NAMES = (*_ALIASES, *BOOKS)


class OpeningBook(NamedTuple):
    #: With its edition, as results name it: "even-v0".
    name: str
    #: A row of move codes for each opening, in the file's order. All are legal, and none ends.
    lines: Int64s


def is_book(name: object) -> bool:
    """Whether `name` is a shipped book's. A `Path`, or "./even", is a file and not a name."""
    return isinstance(name, str) and name.lower() in BOOK_NAMES


def load_book(name: str, start: Game, part: str) -> OpeningBook:
    """The "match" or "training" `part` of a book, such as "even" or its edition "even-v0".

    A book that does not cover the game `start`, its size or its rules is refused.
    """
    one_of("the book of openings", name.lower() if is_book(name) else name, BOOK_NAMES)
    one_of("the book's part", part, PARTS)
    name = _ALIASES.get(name.lower(), name.lower())
    if not isinstance(start, Quinta):
        raise UsageError(
            f"the book {name} holds Quinta openings: for varied {start.name} starts, "
            "use layout=random"
        )
    files = {int(path.name.partition("-")[0]): path for path in BOOKS[name].glob(f"*-{part}.txt")}
    if start.size not in files:
        sizes = " and ".join(map(str, sorted(files)))
        raise UsageError(
            f"the book {name} covers sizes {sizes}, not {start.size}: "
            "use one of those, or random openings"
        )
    if start.tournament_rule:
        raise UsageError(
            f"the openings of {name} do not obey the tournament rule, and are even without it: "
            "turn the rule off, or use random openings"
        )
    if start.plies:
        raise UsageError(f"the book {name} needs a game in which no move has been made")
    return OpeningBook(name, _read(files[start.size], start.size).copy())


@functools.cache
def _read(path: Path, size: int) -> Int64s:
    lines = path.read_text(encoding="ascii").splitlines()
    points = [[parse_point(text, size) for text in line.split()] for line in lines]
    return np.array(points, np.int64)
