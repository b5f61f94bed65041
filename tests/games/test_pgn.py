import gzip
import re
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quintaquark.games import Quinta, UsageError
from quintaquark.games.records import Record, read_records, write_records
from tests.reference.positions import examples

SHARED = Path(__file__).parents[3] / "shared" / "data" / "pente-games.pgn.gz"

CLEAN = """\
[Game "Pente"]
[Player 1 Name "Zoë"]
[Player 2 Name "Bo"]
[Result "1-0"]

1. K10 A1 2. L10 A3 3. M10 A5 4.
N10 A7 5. O10 1-0

[Game "Pente"]
[Player 1 Name "Bo"]
[Player 2 Name "Zoë"]
[Result "0-1"]

1. K10 L9 2. N10 J10 0-1
"""
FIVE = "K10 A1 L10 A3 M10 A5 N10 A7 O10"
RESIGNED = "K10 L9 N10 J10"
GAMES = [(("Zoë", "Bo"), FIVE, 0, "five"), (("Bo", "Zoë"), RESIGNED, 1, None)]


@pytest.fixture
def read(tmp_path):
    def read(content, on_bad=None):
        path = tmp_path / "games.pgn"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_records(path, on_bad))

    return read


def facts(records):
    return [(one.players, " ".join(one.moves), one.winner, one.ending) for one in records]


def changed(pattern, replacement):
    return re.sub(pattern, replacement, CLEAN)


SAME_GAMES = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "double spacing": CLEAN.replace("\n", " \n\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "Latin-1": CLEAN.encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode()),
    "lower case": changed(r"\b[A-T]\d+", lambda move: move[0].lower()),
    "lower-case tag names": changed(r"\[[^\"]+", lambda name: name[0].lower()),
    "no space after numbers": changed(r"(\d\.) ", r"\1"),
    "no numbers": changed(r"\d\.", ""),
    "numbers with brackets": changed(r"(\d)\.", r"\1)"),
    "numbers for Black": CLEAN.replace("K10 ", "K10 {only move} 1... "),
    "numbers with both marks": changed(r"(\d)\. ", r"\1.)"),
    "numbers with no mark": changed(r"(\d)\.", r"\1"),
    "numbers with colons": changed(r"(\d)\.", r"\1:"),
    "a number repeated for Black": CLEAN.replace("K10 ", "K10 1. "),
    "spaced dots for Black": CLEAN.replace("K10 ", "K10 1. ... "),
    "a number for each stone": CLEAN.replace("L9 2. N10 J10", "2. L9 3. N10 4. J10"),
    "semicolons between rounds": changed(r" (\d\.)", r"; \1"),
    "semicolons between moves": changed(r"(\b[A-T]\d+) ", r"\1; "),
    "dashes between moves": changed(r"(\d) ([A-T]\d)", r"\1-\2"),
    "a move in a comment": CLEAN.replace("L9 ", "L9 ; M9\n").replace("K10 ", "K10 ; L9 or M9\n"),
    "Resign": CLEAN.replace("J10", "J10 3. Resign"),
    "Forfeit": CLEAN.replace("J10", "J10 Forfeit"),
    "Resign alone names the loser": changed(r'.Result "0-1".|(?<=J10) 0-1', "") + "Resign",
    "GameType": CLEAN.replace("[Game", "[GameType"),
    "a GameType beside the Game": CLEAN.replace("[Result", '[GameType "Blitz"]\n[Result'),
    "a last game with no result or newline": CLEAN.removesuffix(" 0-1\n"),
    "comments": CLEAN.replace("K10", 'K10 {not L9 1-0;\n\n[Event "x"] (} ; nor { M9\n%escape\n'),
    "comment first": "{My games,\nK10 and all}\n" + CLEAN,
    "variations": CLEAN.replace("K10", "K10!? $1 (1. K10 B2 (1... B3) 2. C3)"),
    "White and Black": CLEAN.replace("Player 1 Name", "White").replace("Player 2 Name", "Black"),
    "typographic marks": changed(r'"(.*)"', r"“\1”").replace("-", "–"),
    "spaced results": changed(r"(\d)-(\d)", r"\1 - \2"),
    "no blank lines": CLEAN.replace("\n\n", "\n"),
    "one line": CLEAN.replace("\n", " "),
    "no last newline": CLEAN.rstrip(),
    "no result after the moves": changed(r" \d-\d\n", "\n").rstrip(),
    "no Result tag": changed(r"\[Result.*\n", ""),
    "a tag twice": changed(r"\[Result.*\n", r"\g<0>\g<0>"),
    "title": "Club night: K10 openings (2024\n=====\n[draft]\n\n" + CLEAN,
    "titles between": CLEAN.replace("[Game", 'Board 1, "the final"\n[Game'),
}


@pytest.mark.parametrize("form", SAME_GAMES)
def test_files_as_people_have_them_read_like_clean_ones(form, read):
    assert facts(read(SAME_GAMES[form])) == GAMES


@pytest.mark.parametrize("between", [", ", ",", " ", "\t", "\n", ",\n", "; ", ";", '","'])
def test_a_bare_list_is_a_game(between, read):
    assert facts(read(FIVE.replace(" ", between))) == [(("?", "?"), FIVE, 0, "five")]


@pytest.mark.parametrize(("number", "gap"), [("", "\n"), ("", "\n\n"), ("1. ", " ")])
def test_bare_lists_follow_each_other(number, gap, read):
    games = [RESIGNED, FIVE, RESIGNED]
    records = read("My games\n" + gap.join(number + game for game in games))
    assert [" ".join(record.moves) for record in records] == games


CAPTURE = "K10 J10 L10 M10"


@pytest.mark.parametrize(
    ("text", "plies", "doubt"),
    [
        ("K10 L9; N10 J10; L8 M9\n", [6], None),
        ("1;K10;L9\n2;N10;J10\n", [4], None),
        ("K10 L9 // N10 J10\n", [2], "line 1: what looks like moves is taken for a comment"),
        (f"# {FIVE}\n{RESIGNED} 1. 1-0\n", [4], None),
        ("K10 L9 ; N10 looks best\n", [2], None),
        (f"{RESIGNED} 1-0\nK10-L8-N10-J10 0-1\nK10/L8/N10 1-0\n", [4, 4, 3], None),
        (f"Ada against Bo in the last round: K10 L9 N10\n{RESIGNED}\n", [4], "line 1: moves among"),
        # Once the centre stone is captured, a K10 may go on with the game or begin the next.
        (f"{CAPTURE}\n{RESIGNED}\n{RESIGNED}\n", [4, 4, 4], None),
        (f"{RESIGNED}\n{CAPTURE}\nK10 A1\n", [4, 4, 2], None),
        (f"{CAPTURE}\n\nK10 A1\n", [4, 2], None),
        ("K10 J10\nL10 M10\nK10 A1\n", [6], None),
        ("K10 J10\n\nL10 M10\n\nK10 A1\n", [6], None),
        ("1. K10 J10 2. L10 M10 3.\nK10 A1\n", [6], None),
        (f"{CAPTURE}\nK10 A1\n", [6], "line 2: K10 is read as the same game's"),
        ("1. K10 L9; N10 M8\n", [2], "taken for a comment"),
    ],
)
def test_text_that_looks_like_moves_is_played_or_named(text, plies, doubt, read, caplog):
    assert [len(record.moves) for record in read(text)] == plies
    assert doubt in caplog.text if doubt else not caplog.text


@pytest.mark.parametrize(
    ("tags", "third", "rule"),
    [
        ('[Rated "Y"]', "N10", True),
        ('[Rated "N"]', "N10", False),
        ('[TournamentRule "true"]', "N10", True),
        ('[Rated "Y"]', "L10", False),
        ('[Rated "Y"] [TournamentRule "N"]', "N10", False),
    ],
)
def test_a_rated_game_has_the_tournament_rule_if_it_obeys_it(tags, third, rule, read, tmp_path):
    (record,) = read(f"{tags}\n1. K10 L9 2. {third} A1 1-0\n")
    assert (record.options["tournament_rule"], record.moves[2:]) == (rule, [third, "A1"])
    write_records(tmp_path / "again.pgn", [record])
    assert next(read_records(tmp_path / "again.pgn")).options == record.options


def test_pente_orgs_unknown_result_is_no_sign_of_a_cut(read, caplog):
    assert [record.winner for record in read(CLEAN.replace("0-1", "?"))] == [0, None]
    assert not caplog.text


def test_any_one_move_left_out_or_put_in_is_noticed(read):
    rounds = ["1. K10 L9", "2. N10 J10", "3. L8 M9", "4. M10 L11"]
    for move in re.findall(r"[A-T]\d+", " ".join(rounds[:-1]))[1:]:
        for damage in ("", f"{move} A1"):
            with pytest.raises(UsageError, match="move number"):
                read(" ".join(rounds).replace(move, damage))
    with pytest.raises(UsageError, match="number 4 should follow 6 stones, but follows 4"):
        read("\n".join(rounds[:2] + rounds[3:]))


@pytest.mark.parametrize("result", ["1/2-1/2", "*", "0-0"])
def test_a_result_with_no_winner_is_kept_and_leaves_the_board_its_say(result, read, tmp_path):
    records = read(changed(r"1-0|0-1", result))
    assert [(one.winner, one.result) for one in records] == [(0, result), (None, result)]
    write_records(tmp_path / "again.pgn", records)
    assert list(read_records(tmp_path / "again.pgn")) == records


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("N10 A7", "N10 A5", r"line 7: move 4 of Black, A5 \(ply 8\).*occupied"),
        ("N10 A7", "N10 I7", "line 7: move 4 of Black.*not a point"),
        ("N10 A7", "N10 pass", "line 7: move 4 of Black.*not a point"),
        ("1. K10", "1. K11", "line 6: move 1 of White.*centre"),
        ("O10", "O10 B1", "line 7: .*already ended"),
        ('"Pente"', '"Keryo-Pente"', "line 1: 'Keryo-Pente' is another variant"),
        ('Game "Pente"', 'GameType "Gomoku"', "line 6: 'Gomoku' is another variant"),
        ("2. L10 A3 ", "2. L10 ", "line 6: move number 3 .*a move is missing"),
        ("2. L10 A3 ", "2... A3 ", "line 6: move number 2 .*a move is missing"),
        ("A7 5.", "Resign", "line 7: 'O10' follows a resignation"),
        ("O10 1-0", "O10 1/2-1/2", "line 7: the Result tag says 1-0"),
        ('"Zoë"]', '"Zoë', "line 2: a tag is written"),
        ("O10 1-0", "O10 0-1", "line 7: the Result tag says 1-0"),
        ('1-0"]\n\n1. K10', '0-1"]\n\n1. K10 {', "line 9: the comment that opens on line 6"),
        ("A7 5.", "A7 (5.", "line 9: a variation has no closing"),
        ('[Result "1-0"]', '[Size "8"]', "line 6: size must be odd"),
    ],
)
def test_a_bad_game_is_named_or_skipped(old, new, cause, read):
    text, skipped = CLEAN.replace(old, new, 1), []
    with pytest.raises(UsageError, match=f"game 1, {cause}"):
        read(text)
    assert (facts(read(text, skipped.append)), len(skipped)) == (GAMES[1:], 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("K10, L9, L9", "occupied"),
        ("K10\nK10\n", "occupied"),
        ("K10, L9, oops, N10", "not a point"),
        (f"{FIVE} 0-1", "contradicts"),
        (CLEAN.replace("J10", "L9").rstrip(), "game 2, line 14"),
        ("Dear diary\n", "holds no games"),
        ("name,score\n; remark\n", "holds no games"),
        ('[Event "x"]\n1. K10 L9\n1. K10 L9 2. N10\n', "line 3: move number 1 should follow 0"),
        ("K10 L9; N10 oops; L8 M9\n", "oops"),
        ("K10 L9 1-0\nK10L9N10 1-0\n", "game 2.*not a point"),
        ("1. 0 R1\n2. L3 U2\n", "offset from the centre"),
        ("0, R1, L1D1\n", "offset from the centre"),
        ("(;FF[4]GM[101]SZ[19]\n;B[K10];W[K9])\n", "line 1: this is SGF"),
        ("My games\n(\n;B[jj]\n;W[jk])\n", "line 3: this is SGF"),
        ("K10; L9; oops", "not a point"),
        ('[Event "x"]\n' * 2, "neither moves nor a result"),
        ("K10 " * 300_000, "line 1: longer than"),
        ("K10 {\n" + ("word " * 200 + "\n") * 1100, "no game ends within 1,048,576 characters"),
        ((" " * 999 + "\n") * 1100, "no game ends within"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_no_game_is_refused(text, cause, read):
    with pytest.raises(UsageError, match=cause):
        read(text)


def test_a_zip_of_games_is_refused_by_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "games.zip", "w") as archive:
        archive.writestr("1.pgn", CLEAN)
    with pytest.raises(UsageError, match="is a zip archive"):
        list(read_records(tmp_path / "games.zip"))


def test_a_crash_at_any_byte_of_the_last_game_is_named_and_spares_the_rest(read, caplog):
    whole = CLEAN.encode()
    for size in range(whole.rindex(b"[Game") + 1, len(whole) - 1):
        caplog.clear()
        assert facts(read(whole[:size]))[0] == GAMES[0], whole[:size]
        assert "cut off" in caplog.text, whole[:size]


@given(st.text(max_size=12) | st.text('"\\]nu01a [{\n', max_size=12))
@examples(60)
def test_any_name_survives(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "names.pgn"
    write_records(path, [Record(game="quinta", moves=["K10"], players=(name, "b"))] * 2)
    assert [record.players for record in read_records(path)] == [(name, "b")] * 2


def test_pgn_keeps_options_tactics_and_forfeits(tmp_path):
    game = Quinta(9, tournament_rule=True)
    for point in (40, 41, 0):
        game.play(point)
    game.forfeit()
    record = Record.of(game, ("a", "b"), [None, "TAKE 2", None], {"Site": "here"}, opening_plies=1)
    write_records(tmp_path / "game.pgn", [record])
    (again,) = read_records(tmp_path / "game.pgn")
    assert again.model_dump(exclude={"tags"}) == record.model_dump(exclude={"tags"})
    assert again.tags["Site"] == "here"


@pytest.mark.skipif(not SHARED.exists(), reason="the human games are not part of the project")
def test_the_human_games_replay_to_their_totals_and_convert_without_loss(tmp_path):
    records = list(read_records(SHARED))
    assert Counter(record.ending for record in records) == {"five": 6314, "pairs": 944, None: 802}
    assert sum(len(record.moves) for record in records) == 243_732
    assert sum(record.options["tournament_rule"] for record in records) == 8008
    assert Counter(record.winner for record in records) == {0: 4514, 1: 8060 - 4514}
    write_records(tmp_path / "games.jsonl", records)
    write_records(tmp_path / "games.pgn", read_records(tmp_path / "games.jsonl"))
    assert (tmp_path / "games.pgn").read_bytes().split() == gzip.decompress(
        SHARED.read_bytes()
    ).split()


def test_a_tag_that_would_make_the_file_unreadable_is_refused_on_writing(tmp_path):
    with pytest.raises(UsageError, match="another variant"):
        write_records(tmp_path / "games.pgn", [Record.of(Quinta(), tags={"Game": "7"})])
    assert not list(tmp_path.iterdir())
