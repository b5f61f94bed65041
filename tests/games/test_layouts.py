import re

import numpy as np
import pytest

from quintaquark.configs import LAYOUTS
from quintaquark.games import Quark, Quinta, UsageError
from quintaquark.games.records import Record, write_records

EMPTY_ROW = " ".join("." * 16)
ROWS = ["B2L B1" + " ." * 14, *[EMPTY_ROW] * 14, ". " * 14 + "R8 R4D"]
TEXT = "# A café's corner game\n" + "\n".join(ROWS) + "\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "layout.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Quark(layout=path)

    return load


def test_squares_give_side_strength_and_facing(load):
    game = load(TEXT)
    squares = np.nonzero(game.board)
    assert np.transpose(squares).tolist() == [[0, 0], [0, 1], [15, 14], [15, 15]]
    assert game.board[squares].tolist() == [-2, -1, 8, 4]
    assert game.facings[squares].tolist() == [3, 2, 0, 2]


SAVED_AS = {
    "lower case": TEXT.lower(),
    "tabs": TEXT.replace(" ", "\t"),
    "blank lines": TEXT.replace("\n", "\n \n\n"),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "UTF-16": TEXT.encode("utf-16"),
    "Latin-1": TEXT.encode("latin-1"),
    "no last newline": TEXT.rstrip(),
    "comments and indents": TEXT.replace("\n", " # R1 B1\n   "),
    "a spreadsheet": TEXT.replace(" ", ";"),
    "its format": "format 1\n" + TEXT,
    "its format as a setting": "# Mine\n\nFormat = 1  # the first\n" + TEXT,
    "its format in a spreadsheet": '"format:";1.0;;;\n' + TEXT,
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_how_a_file_was_saved_makes_no_difference(load, form):
    assert load(SAVED_AS[form]).options == Quark(layout=ROWS).options


def changed(**rows):
    return "\n".join(rows.get(f"line{number}", row) for number, row in enumerate(ROWS, 1))


FULL_ROW = " ".join(["R1"] * 16)
BAD = {
    "line 3, column 30: the row has 15 squares": changed(line3=EMPTY_ROW[2:]),
    "line 3, column 33: the row has 17 squares": changed(line3=EMPTY_ROW + " ."),
    "line 2, column 5: unknown square 'R3'": changed(line2=". . R3" + " ." * 13),
    "line 4, column 1: Red has more than 32": changed(
        line2=FULL_ROW, line3=FULL_ROW, line4=FULL_ROW
    ),
    "line 16, column 1: Blue has no pieces": changed(line1=EMPTY_ROW),
    "line 17, column 1: more than 16 rows": changed() + "\n" + EMPTY_ROW,
    "line 16, column 1: the layout ends after 15 rows": "\n".join(ROWS[1:]),
    "line 1, column 1: the layout ends after 0 rows": "",
    "line 1, column 1: state the format as 'format 1'": "format one\n" + changed(),
    "line 17, column 2: state the format as 'format 1', above": changed() + "\n format 1",
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_layout_is_refused_with_its_line_and_column(load, message):
    with pytest.raises(UsageError, match=re.escape(f"layout.txt, {message}")):
        load(BAD[message])


def test_an_unknown_name_lists_the_shipped_layouts():
    with pytest.raises(UsageError, match="hunt, skirmish, standard"):
        Quark(layout="skirmsh")


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_shipped_layout_loads_by_name_or_by_path(name):
    assert Quark(layout=name).options == Quark(layout=LAYOUTS[name]).options


def test_a_saved_game_serves_as_a_layout(tmp_path):
    saved = Quark(layout="skirmish")
    saved.play(np.ones((16, 16), int))
    write_records(tmp_path / "saved.jsonl", [Record.of(saved)])
    game = Quark(layout=tmp_path / "saved.jsonl")
    np.testing.assert_equal([game.board, game.facings], [saved.board, saved.facings])
    assert (game.mover, game.plies) == (1, 0)


def test_a_saved_game_of_quinta_does_not(tmp_path):
    write_records(tmp_path / "saved.jsonl", [Record.of(Quinta())])
    with pytest.raises(UsageError, match="quinta, not of quark"):
        Quark(layout=tmp_path / "saved.jsonl")


@pytest.mark.parametrize("name", ["~nobody-at-all/start.txt", "x" * 5000, "a\0b"])
def test_a_name_that_cannot_be_a_file_is_refused(name):
    with pytest.raises(ValueError, match="no layout"):
        Quark(layout=name)
