import json
import tracemalloc

import numpy as np
import pytest

from quintaquark.arena import benchmark, compare, match
from quintaquark.arena.conditions import ARENA_BIT, Conditions
from quintaquark.baselines import load_player
from quintaquark.games import Quark, Quinta, UsageError
from quintaquark.games.records import read_records
from tests.arena.support import HERE, BatchFaulty, Faulty, OneAtATime, run_cli, untimed

BOTH = pytest.mark.parametrize("game", ["quinta", Quark(max_turns=25)], ids=["quinta", "quark"])


@BOTH
def test_the_result_is_that_of_the_recorded_games(game, tmp_path):
    result = benchmark(game, "novice", games=40, record=tmp_path / "games.jsonl")
    records = list(read_records(tmp_path / "games.jsonl"))
    seats = [record.players.index("novice") for record in records]
    wins = [record.winner == seat for record, seat in zip(records, seats, strict=True)]
    draws = sum(record.winner is None for record in records)
    assert seats == [0, 1] * 20
    assert (result.wins, result.draws, result.losses) == (sum(wins), draws, 40 - sum(wins) - draws)
    assert result.score == (sum(wins) + draws / 2) / 40
    assert result.by_seat["second"].wins == sum(wins[1::2])
    assert result.distinct_games == len({tuple(record.moves) for record in records})
    for ending, count in result.endings.items():
        assert count == sum(record.ending == ending for record in records)
    for one, other in zip(records[::2], records[1::2], strict=True):
        assert one.opening_plies == 4
        assert one.moves[:4] == other.moves[:4]
        assert one.tactics[:4] == [None] * 4
        assert all(one.tactics[4:])


def test_quark_is_adjudicated_and_its_margin_is_one_of_strength(tmp_path):
    start = Quark(layout="hunt", max_turns=5)
    result = benchmark(start, "advanced", "random", 20, record=tmp_path / "games.jsonl")
    ends = [record.replay() for record in read_records(tmp_path / "games.jsonl")]
    leads = [end.strengths[k % 2] - end.strengths[1 - k % 2] for k, end in enumerate(ends)]
    assert result.margin == pytest.approx(np.mean(leads))
    assert result.wins == sum(lead > 0 for lead in leads) > 0


def test_quinta_opens_in_the_central_square_from_seeds_that_training_never_uses():
    conditions = Conditions.of("quinta")
    for game in conditions.open(np.arange(100)):
        assert (game.plies, game.moves[0]) == (4, 180)
        assert np.abs(np.array(np.divmod(game.moves, 19)) - 9).max() <= 3
    assert (conditions.move_seeds(np.arange(100)) >= ARENA_BIT).all()


@BOTH
def test_the_seed_alone_decides_the_games(game, monkeypatch):
    def played(seed):
        return untimed(benchmark(game, "advanced,epsilon=0.1", games=30, seed=seed))

    expected = played(5)
    monkeypatch.setattr(match, "FIRST_CHUNK", 3)
    monkeypatch.setattr(match, "LARGEST_CHUNK", 7)
    assert played(5) == expected
    assert played(6)["margin"] != expected["margin"]


def test_a_chunk_needs_none_of_the_games_before_it():
    def moves(chunk):
        fresh = match.Match.of(Conditions.of("quinta", 3), f"{HERE}:OneAtATime", "advanced")
        return [
            played.game.moves
            for number in chunk
            for played in fresh.play(range(number, number + 1))
        ]

    assert moves(range(5, 8)) == moves(range(8))[5:]


def test_a_slow_batched_player_can_ask_for_small_chunks():
    slow = load_player("novice")
    slow.games_at_once = 4
    chunks = match.Match.of(Conditions.of("quinta"), slow, "advanced").chunks(10)
    assert list(chunks) == [range(4), range(4, 8), range(8, 10)]


def test_a_player_object_sees_one_game_at_a_time():
    result = benchmark("quinta", OneAtATime(), games=10)
    assert result.forfeits == []
    assert result.player == "OneAtATime"


def test_repeated_games_are_not_called_distinct():
    game = Quinta()
    for point in (180, 181, 160, 200, 142, 218, 100, 260):
        game.play(point)
    result = benchmark(game, "advanced", games=20, opening_plies=0)
    assert (result.distinct_games, result.score) == (1, 0.5)


@pytest.mark.parametrize("player", [Faulty, BatchFaulty])
@pytest.mark.parametrize(
    ("how", "reason"), [("raise", "no idea"), ("exit", "giving up"), ("cheat", "occupied")]
)
def test_a_fault_forfeits_that_game_alone(player, how, reason, tmp_path):
    result = benchmark("quinta", player(how=how), "random", 14, record=tmp_path / "games.pgn")
    assert (result.by_ending["illegal"].losses, result.by_seat["first"].wins) == (7, 7)
    assert reason in result.forfeits[0].reason
    second = list(read_records(tmp_path / "games.pgn"))[1]
    assert (second.ending, second.winner) == ("illegal", 0)
    assert reason in second.tags["Forfeit"]


def test_recorded_games_serve_as_openings(tmp_path):
    book = tmp_path / "book.pgn"
    book.write_text("K10 L9 N10 A1 B2 *\nK10 L9 N10 A1 C3 *\nK10 J9 K11 T19 *\nK10 J9 *\n")

    def openings(game):
        result = benchmark(game, "novice", games=8, openings=book, record=tmp_path / "out.jsonl")
        assert result.openings.startswith("sha256:")
        return sorted(" ".join(one.moves[:4]) for one in read_records(tmp_path / "out.jsonl"))

    assert openings("quinta") == ["K10 J9 K11 T19"] * 4 + ["K10 L9 N10 A1"] * 4
    assert openings(Quinta(tournament_rule=True)) == ["K10 L9 N10 A1"] * 8
    with pytest.raises(UsageError, match="another board"):
        openings(Quinta(9))
    with pytest.raises(UsageError, match="lower opening_plies"):
        benchmark("quinta", "novice", openings=book, opening_plies=9)


def test_memory_grows_by_a_few_bytes_a_game():
    def peak(games):
        tracemalloc.start()
        benchmark("quinta", "novice", "random", games)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(2)
    assert peak(5000) - peak(1000) < 4000 * 32


def test_a_comparison_stops_at_the_first_opening_that_decides():
    result = compare("quinta", "advanced", "novice")
    assert result.verdict == "stronger"
    assert result.games < 400
    assert compare("quinta", "advanced", "novice", result.games - 2).verdict == "undecided"
    assert result.pairs == benchmark("quinta", "advanced", "novice", result.games).pairs
    assert compare("quinta", "novice", "advanced").verdict == "not stronger"


def test_json_is_one_value_even_if_a_player_prints(capsys):
    command = "benchmark", "quinta", f"{HERE}:Faulty", "--games", 4, "--set", "size=9", "--json"
    code, out, err = run_cli(capsys, *command)
    result = json.loads(out)
    assert (code, result["games"], result["options"]["size"]) == (0, 4, 9)
    assert {"interval", "distinct_games", "by_seat", "endings", "seconds_per_move"} <= set(result)
    assert "thinking" in err


def test_tables_show_forfeits_as_text(capsys):
    _, out, _ = run_cli(
        capsys, "compare", "quinta", f"{HERE}:Faulty,name=[red]", "novice", "--games", 2
    )
    assert "name=[red] forfeited round 2 against novice" in out
    assert "Undecided after 2 games" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("benchmark chess novice", "the game must be one of"),
        ("benchmark quinta nobody", "unknown player"),
        ("benchmark quinta novice --games 7", "even"),
        ("benchmark quinta novice --games 0", "at least 2"),
        ("benchmark quinta novice --seed -1", "seed"),
        ("benchmark quinta novice --set size", "KEY=VALUE"),
        ("benchmark quinta novice --set layout=hunt", "no option 'layout'"),
        ("benchmark quinta novice --record .", "folder"),
        ("benchmark quark novice --set at_limit=truncate", "adjudicated"),
        ("benchmark quark novice --games 2 --record games.pgn", "PGN holds Quinta alone"),
        ("compare quinta novice random --elo0 5 --elo1 5", "below elo1"),
        ("compare quinta novice random --error nan", "error must be"),
        ("suite quinta-v9 novice", "quinta-v0"),
        ("tournament quinta novice", "needs an opponent"),
        ("tournament quinta novice novice", "enter each once"),
        ("tournament quinta novice nobody", "unknown player"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_files(command, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, out, err = run_cli(capsys, *command.split())
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert list(tmp_path.iterdir()) == []
