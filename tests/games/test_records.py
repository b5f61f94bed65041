import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from quintaquark.baselines import load_player
from quintaquark.games import Quark, Quinta, UsageError
from quintaquark.games.records import Record, append_record, read_records, write_records
from quintaquark.games.records.selection import find_player, select_games
from quintaquark.games.records.summary import print_inventory
from tests.arena.support import run_cli
from tests.reference.positions import state_of

FIVE = {"game": "quinta", "moves": ["K10", "A1", "L10", "A3", "M10", "A5", "N10", "A7", "O10"]}
WON = Record(**FIVE, players=("Zoë", "名"), winner=0, ending="five")


def played(game, plies):
    player = load_player("novice", game)
    while not game.over and game.plies < plies:
        game.play(player.act(game))
    return game


def saved(tmp_path, *lines):
    path = tmp_path / "games.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.mark.parametrize("name", ["games.jsonl", "games.JSONL.gz"])
def test_games_come_back_as_they_were(name, tmp_path):
    forfeited = played(Quinta(), 5)
    forfeited.forfeit()
    games = [
        Quinta(),
        forfeited,
        played(Quinta(9, tournament_rule=True), 200),
        played(Quark(), 30),
        played(Quark(layout="skirmish", mover=1, max_turns=3, at_limit="adjudicate"), 9),
    ]
    records = [Record.of(game, ("a\nb", "\udcff"), tags={"Event": "é"}) for game in games]
    write_records(tmp_path / name, records)
    assert list(read_records(tmp_path / name)) == records
    assert [state_of(record.replay()) for record in records] == list(map(state_of, games))


def test_a_typed_record_takes_its_result_from_its_moves(tmp_path):
    (record,) = read_records(saved(tmp_path, FIVE))
    assert (record.winner, record.ending, record.result) == (0, "five", "1-0")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2, "board": 1}, "format 2.*upgrade"),
        ({"game": "chess"}, "the game must be"),
        ({"options": {"size": 8}}, "odd"),
        ({"options": {"colour": 1}}, "no option"),
        ({"moves": ["K10", "L9", "L9"]}, r"move 2 of White, L9 \(ply 3\).*occupied"),
        ({"moves": [*FIVE["moves"], "B1"]}, "already ended"),
        ({"moves": [180]}, "moves"),
        ({"winner": 1}, "winner 1, but its moves give 0"),
        ({"moves": ["K10"], "ending": "five"}, "ending 'five', but"),
        ({"ending": "resigned"}, "the ending must be"),
        ({"tactics": ["MAKE 5"]}, "1 tactics for 9 moves"),
        ({"winer": 0}, "winer"),
        ({"game": "quark", "options": {"layout": "mine.txt"}}, "never a file"),
        ({"game": "quark", "options": {"layout": [1]}}, "list of rows"),
    ],
)
def test_a_bad_record_is_named_by_game_and_line_or_skipped(change, cause, tmp_path):
    path, skipped = saved(tmp_path, FIVE, FIVE | change, FIVE), []
    with pytest.raises(UsageError, match=f"game 2, line 2: .*{cause}"):
        list(read_records(path))
    assert (len(list(read_records(path, skipped.append))), len(skipped)) == (2, 1)


def test_reading_streams(tmp_path):
    assert next(read_records(saved(tmp_path, FIVE, "not a record"))).ending == "five"


def test_a_crash_at_any_byte_loses_the_last_game_alone(tmp_path, caplog):
    path = tmp_path / "games.jsonl"
    append_record(path, WON)
    line = path.read_bytes()
    for whole in (0, 1):
        for size in range(1, len(line) - 1):
            path.write_bytes(line * whole + line[:size])
            assert list(read_records(path)) == [WON] * whole
            append_record(path, WON)
            assert path.read_bytes() == line * (whole + 1)
    assert "game 2, line 2: the file is cut off" in caplog.text
    path.write_bytes(line[:-1])
    append_record(path, WON)
    assert path.read_bytes() == line * 2


def test_a_gzip_file_that_stops_short_gives_its_whole_games(tmp_path):
    path = tmp_path / "games.jsonl.gz"
    path.write_bytes(gzip.compress((WON.model_dump_json() + "\n").encode() * 3, 0)[:-50])
    assert list(read_records(path)) == [WON] * 2


def test_writers_can_share_a_file(tmp_path):
    path, long = tmp_path / "games.jsonl", WON.model_copy(update={"tags": {"Note": "x" * 30_000}})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append_record, [path] * 40, [long] * 40))
    assert list(read_records(path)) == [long] * 40


@pytest.mark.parametrize("name", ["notes.txt", "games.pgn"])
def test_appending_refuses_another_kind_of_file(name, tmp_path):
    (tmp_path / name).write_text("K10 L9")
    with pytest.raises(UsageError, match="cannot append"):
        append_record(tmp_path / name, WON)
    assert (tmp_path / name).read_text() == "K10 L9"


def test_the_command_lists_converts_and_counts_what_it_skips(tmp_path, capsys):
    source, target = saved(tmp_path, FIVE, [], FIVE), tmp_path / "games.pgn"
    target.write_text("kept")
    code, out, err = run_cli(capsys, "records", source, "--to", target, "--json")
    assert (code, out, target.read_text()) == (2, "", "kept")
    code, out, err = run_cli(capsys, "records", source, "--to", target, "--json", "--skip-bad")
    listed = [(one["plies"], one["winner"], one["ending"]) for one in json.loads(out)]
    assert (code, listed) == (0, [(9, 0, "five")] * 2)
    assert "Bad games skipped: 1" in err
    assert "Games: 2\nPlies: 18\nEndings: five 2" in run_cli(capsys, "records", target)[1]
    for other, cause in ((source, "being read"), (tmp_path / "games.csv", "cannot tell a format")):
        assert cause in run_cli(capsys, "records", source, "--to", other)[2]


NAMES = [
    "advanced",
    "advanced,epsilon=0.1",
    "./advanced",
    "champion-v1",
    "search-v0,depth=2,nodes=9",
    "runs/first",
    "mine",
    "models/ppo.zip",
    "Ada Lovelace",
]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((name, name) for name in NAMES),
        ("champion", "champion-v1"),
        ("Champion", "champion-v1"),
        ("search", "search-v0,depth=2,nodes=9"),
        ("search,nodes=9, depth=2", "search-v0,depth=2,nodes=9"),
        ("./runs/first/", "runs/first"),
        (str(Path("runs/first").absolute()), "runs/first"),
        ("first", "runs/first"),
        ("./mine/", "mine"),
        ("advanced/", "./advanced"),
        ("ppo", "models/ppo.zip"),
        ("ada lovelace", "Ada Lovelace"),
    ],
)
def test_a_player_is_found_as_people_type_its_name(typed, meant):
    assert find_player(typed, NAMES, "games.jsonl") == {meant}


@pytest.mark.parametrize(
    ("typed", "names", "cause"),
    [
        ("novice", NAMES, "no player 'novice': its players are 'advanced', "),
        ("champion-v0", NAMES, "no player"),
        ("./champion", NAMES, "no player"),
        ("search,nodes=10", NAMES, "no player"),
        ("champion", ["champion-v0", "champion-v1"], "could be 'champion-v0', 'champion-v1'"),
        ("best", ["a/best", "b/best"], "could be 'a/best', 'b/best'"),
        ("ada", [], "holds no games"),
    ],
)
def test_a_name_that_fits_no_player_or_several_is_refused(typed, names, cause):
    with pytest.raises(UsageError, match=cause):
        find_player(typed, names, "games.jsonl")


def test_a_players_losses_keep_their_place_in_the_file(tmp_path, capsys):
    pairs = [("a", "b,x=1"), ("b", "a"), None, ("a", "b"), ("c", "a"), ("a", "b")]
    lines = [FIVE | {"players": pair} for pair in pairs]
    path = saved(tmp_path, *lines, {"game": "quinta", "moves": ["K10"], "players": ["a", "b"]})

    def losses(name):
        return [one.index for one in select_games(path, name, lambda error: None)]

    assert [losses(name) for name in ("a", "b", "c")] == [[1, 4], [3, 5], []]
    assert losses(None) == [0, 1, 3, 4, 5, 6]
    print_inventory(path, tmp_path / "lost.jsonl", skip_bad=True, as_json=False, lost_by="b")
    assert "Games: 2\n" in (printed := capsys.readouterr().out)
    assert "Indices: 3, 5\n" in printed
    assert [one.loser for one in read_records(tmp_path / "lost.jsonl")] == ["b", "b"]
