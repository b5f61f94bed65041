"""The shipped book of even Quinta openings."""

from pathlib import Path

import numpy as np
import pytest

from quintaquark.configs import BOOKS
from quintaquark.games import Batch, Quark, Quinta, UsageError
from quintaquark.games.openings import PARTS, is_book, load_book
from tests.reference.positions import quinta_after

SIZES = sorted({int(path.name.split("-")[0]) for path in BOOKS["even-v0"].glob("*.txt")})


def under_symmetry(board):
    turns = [np.rot90(board, quarter) for quarter in range(4)]
    return min(image.tobytes() for turn in turns for image in (turn, turn.T))


@pytest.mark.parametrize("size", SIZES)
def test_all_openings_are_legal_and_distinct_under_symmetry(size):
    lines = np.concatenate([load_book("even", Quinta(size), part).lines for part in PARTS])
    games = Batch(Quinta(size), len(lines))
    for points in lines.T:
        games.play(points)
    assert not games.over.any()
    assert len({under_symmetry(game.board) for game in games}) == len(lines)


def test_a_book_is_named_by_its_edition_and_keeps_the_order_of_its_file():
    book, game = load_book("even", Quinta(9), "match"), Quinta(9)
    game.play_codes(book.lines[0])
    assert book.name == "even-v0"
    assert (BOOKS[book.name] / "9-match.txt").read_text().startswith(" ".join(game.notation))
    assert [is_book(name) for name in ("even-v0", "./even", Path("even"))] == [True, False, False]


@pytest.mark.parametrize(
    ("name", "start", "part", "cause"),
    [
        ("odd", Quinta, "match", "'even', 'even-v0', not 'odd'"),
        ("even", Quinta, "test", "'match', 'training'"),
        ("even", Quark, "match", "layout=random"),
        ("even", lambda: Quinta(13), "match", "covers sizes 9.*not 13"),
        ("even", lambda: Quinta(9, tournament_rule=True), "match", "tournament rule"),
        ("even", lambda: quinta_after([(4, 4)], 9), "match", "no move has been made"),
    ],
)
def test_what_the_book_does_not_cover_is_refused(name, start, part, cause):
    with pytest.raises(UsageError, match=cause):
        load_book(name, start(), part)
