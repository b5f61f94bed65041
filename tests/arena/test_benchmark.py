import gc
import html
import json
import re
import shlex
import tracemalloc

import numpy as np
import pytest

from quintaquark.arena import benchmark, compare, match
from quintaquark.arena.conditions import ARENA_BIT, Conditions
from quintaquark.arena.stats.intervals import wilson
from quintaquark.baselines import load_player
from quintaquark.games import Quark, Quinta, UsageError
from quintaquark.games.openings import load_book
from quintaquark.games.records import read_records
from quintaquark.games.records.selection import select_games
from tests.arena.support import (
    HERE,
    BatchFaulty,
    Broken,
    Faulty,
    OneAtATime,
    Unlucky,
    position,
    run_cli,
    untimed,
)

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
        assert one.opening_plies == (plies := 6 if game == "quinta" else 4)
        assert one.moves[:plies] == other.moves[:plies]
        assert one.tactics[:plies] == [None] * plies
        assert all(one.tactics[plies:])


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


def test_a_training_match_keeps_off_the_seeds_and_openings_of_benchmarks():
    numbers = np.arange(200)
    for game, openings in ((Quinta(9), "even"), (Quark(layout="random", pieces=4), None)):
        ours, theirs = (Conditions.of(game, 0, None, openings, training=on) for on in (True, False))
        assert (ours.move_seeds(numbers) < ARENA_BIT).all()
        assert not set(ours.opening_ids(numbers)) & set(theirs.opening_ids(numbers))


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


def test_one_position_is_one_trial_for_players_that_never_vary():
    game = position("K10 L10 J11 M9 K12 K8 F14 O6")
    result = benchmark(game, "advanced", games=20, opening_plies=0)
    assert (result.distinct_games, result.distinct_openings, result.score) == (1, 1, 0.5)
    assert result.interval == pytest.approx(wilson(0.5, 1))
    assert result.start_moves == game.notation
    assert "that position alone" in result.warnings[0]
    verdict = compare(game, "advanced", "advanced", opening_plies=0)
    assert (verdict.verdict, verdict.out_of_openings, verdict.games) == ("undecided", True, 102)


def test_one_position_is_many_trials_for_players_that_vary():
    result = benchmark(Quinta(9), "advanced,epsilon=0.3", "novice", 400, opening_plies=0)
    assert result.distinct_openings == 1
    assert result.interval == pytest.approx(wilson(result.score, 400), abs=0.01)


def test_random_openings_that_coincide_count_once(tmp_path):
    result = benchmark(Quinta(7), "novice", games=600, opening_plies=1, record=tmp_path / "g.jsonl")
    dealt = {tuple(record.moves[:2]) for record in read_records(tmp_path / "g.jsonl")}
    assert result.distinct_openings == len(dealt) == 48
    assert "300 pairs of games had only 48 distinct openings" in result.warnings[0]


def test_a_small_book_gives_the_evidence_of_its_positions(tmp_path):
    book = tmp_path / "book.pgn"
    book.write_text("K10 L9 N10 J10 *\nK10 J10 N10 L9 *\nK10 K9 N10 M9 *\nK10 L11 G10 J9 *\n")
    result = benchmark("quinta", "advanced", "random", 400, openings=book)
    assert (result.score, result.distinct_openings) == (1, 3)  # two lines transpose
    assert result.interval == pytest.approx(wilson(1, 200**2 / (100**2 + 50**2 + 50**2)))
    verdict = compare("quinta", "advanced", "random", openings=book)
    assert (verdict.verdict, verdict.games) == ("undecided", 8)
    assert "no more distinct openings" in str(verdict)


def test_equal_quark_games_are_not_distinct(tmp_path):
    start, file = Quark(layout="hunt", max_turns=2), tmp_path / "games.jsonl"
    result = benchmark(start, "novice", games=400, opening_plies=2, record=file)
    assert result.distinct_games == len({tuple(one.moves) for one in read_records(file)}) < 400


def test_the_first_seat_is_the_side_that_moves_first_from_the_start():
    black_wins_at_once = position("K10 A1 K12 A2 M10 A3 H10 A4 T19")
    result = benchmark(black_wins_at_once, "novice", games=4, opening_plies=0)
    assert (result.by_seat["first"].wins, result.first_move.score) == (2, 1)
    blue_begins_and_loses = Quark(layout="hunt", mover=1)
    result = benchmark(blue_begins_and_loses, "advanced", games=4, opening_plies=0)
    assert (result.by_seat["first"].losses, result.first_move.score) == (2, 0)


def test_a_match_that_the_seat_decided_says_so(tmp_path):
    book = tmp_path / "book.pgn"
    book.write_text("".join(f"K10 A{k} L10 C{k} M10 E{k} N10 G{k} *\n" for k in range(1, 9)))
    (warning,) = benchmark("quinta", "novice", games=16, openings=book, opening_plies=7).warnings
    assert "The seat decided" in warning
    assert "scored 100.0%" in warning
    assert warning.endswith("--openings even")
    assert benchmark("quinta", "advanced", games=100).warnings == []


def test_the_even_book_is_dealt_whole_and_named_by_its_edition(tmp_path):
    file = tmp_path / "games.jsonl"
    result = benchmark(Quinta(9), "novice", games=60, openings="even", record=file)
    assert (result.openings, result.opening_plies, result.distinct_openings) == ("even-v0", 5, 30)
    book = set(map(tuple, load_book("even", Quinta(9), "match").lines.tolist()))
    for record in read_records(file):
        assert tuple(record.replay().moves[: record.opening_plies]) in book
    again = benchmark(Quinta(9), "novice", games=60, openings=result.openings, opening_plies=5)
    assert untimed(again) == untimed(result)


def test_quinta_opens_evenly_unless_random_openings_or_a_position_are_asked_for():
    def opened(game="quinta", **options):
        result = benchmark(game, "novice", games=20, **options)
        return result.openings, result.opening_plies, result.mean_plies

    assert opened() == opened(openings="even")
    assert opened()[:2] == ("even-v0", 5)
    assert opened(openings="random") == opened(opening_plies=3)
    assert opened(position("K10 L10"))[:2] == ("random", 3)


@pytest.mark.parametrize("game", [Quinta(15), Quinta(7, tournament_rule=True)])
def test_without_a_book_even_openings_are_picked_from_the_seed(game):
    def dealt(seed, numbers, openings=None):
        return Conditions.of(game, seed, openings=openings).open(np.array(numbers))

    def unevenness(games):
        judge = load_player("champion-v1,nodes=200")
        return np.mean([abs(judge.assess(one).value) for one in games])

    games = dealt(0, range(0, 40, 2))
    assert unevenness(games) < 0.35 < unevenness(dealt(0, range(0, 40, 2), "random"))
    assert len({one.position_fingerprint for one in games}) == 20
    assert dealt(0, [7])[0].moves == games[3].moves != dealt(1, [7])[0].moves
    result = benchmark(game, "novice", games=4)
    assert untimed(benchmark(game, "novice", games=4, openings=result.openings)) == untimed(result)


def test_a_comparison_goes_on_past_the_end_of_the_book():
    result = compare(Quinta(9), "advanced,epsilon=0.01", "advanced", 1020, elo0=-20, elo1=-19)
    assert (result.games, result.distinct_openings, result.out_of_openings) == (1020, 510, False)
    assert "two players, not of two methods" in str(result)


def test_games_that_are_told_to_truncate_are_drawn_at_the_limit(capsys):
    result = benchmark(Quark(max_turns=15, at_limit="truncate"), "advanced", "random", 4)
    assert (result.draws, result.by_ending["limit"].games) == (4, 4)
    assert benchmark(Quark(max_turns=15), "advanced", "random", 4).wins == 4
    command = "benchmark quark novice --games 2 --set max_turns=30 --set at_limit=truncate"
    assert "drawn after 30 turns" in run_cli(capsys, *command.split())[1]


@pytest.mark.parametrize(
    ("game", "words"),
    [
        (Quinta(9), "9×9 board; even openings (even-v0); no turn limit"),
        (
            Quark(layout="skirmish", max_turns=9),
            "8 against 8 pieces, fixed layout; 4 random opening plies; adjudicated after 9 turns",
        ),
        (Quark(layout="random", pieces=4, max_turns=9), "4 pieces a side, random starts; no open"),
    ],
)
def test_a_result_names_its_conditions_and_its_players_caveats(game, words, tmp_path):
    player = OneAtATime(game.name)
    player.caveats = ("novice has a limp.",)
    result = benchmark(game, player, games=2, report=tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in (str(result), result.to_markdown(), result._repr_html_(), report):
        assert words in text
        assert "novice has a limp." in text
    assert words.replace("×", r"$\times$") in result.to_latex()
    assert json.loads(result.to_json())["warnings"] == ["novice has a limp."]


def test_pgn_names_the_players_by_colour_for_rating_tools(tmp_path):
    benchmark("quinta", "novice", games=2, record=tmp_path / "match.pgn")
    tags = re.findall(r'\[(White|Black) "(.*)"\]', (tmp_path / "match.pgn").read_text())
    assert [name for _, name in tags] == ["novice", "advanced", "advanced", "novice"]


def test_each_pair_gets_a_new_quark_start_that_training_never_deals(tmp_path):
    start, file = Quark(layout="random", pieces=4, layouts=3, max_turns=10), tmp_path / "g.jsonl"

    def layouts(**options):
        result = benchmark(start, "novice", games=40, record=file, **options)
        assert (result.options["layout"], result.opening_plies) == ("random", 0)
        rows = [str(record.options["layout"]) for record in read_records(file)]
        assert rows[::2] == rows[1::2]
        assert result.distinct_openings == len(set(rows))
        return set(rows)

    held_out, training = layouts(), layouts(openings="training")
    assert (len(held_out), len(training), held_out & training) == (20, 3, set())


@pytest.mark.parametrize("player", [Faulty, BatchFaulty])
@pytest.mark.parametrize(
    ("how", "reason"), [("raise", "out of memory"), ("exit", "giving up"), ("cheat", "occupied")]
)
def test_a_fault_forfeits_that_game_alone(player, how, reason, tmp_path):
    result = benchmark("quinta", player(how=how), "random", 14, record=tmp_path / "games.pgn")
    assert (result.by_ending["illegal"].losses, result.by_seat["first"].wins) == (7, 7)
    assert reason in result.forfeits[0].reason
    second = list(read_records(tmp_path / "games.pgn"))[1]
    assert (second.ending, second.winner) == ("illegal", 0)
    assert reason in second.tags["Forfeit"]


def test_wins_by_forfeit_are_flagged_and_prove_nothing():
    result = benchmark("quinta", "random", Broken(), 40)
    assert (result.score, result.interval, result.first_move.interval) == (1, (0, 1), (0, 1))
    total, reason = json.loads(result.to_json())["warnings"]
    assert total.startswith("40 of 40 games were forfeited")
    assert reason == "Broken forfeited round 1 against random: RuntimeError: no model"
    assert reason in str(result)


@pytest.mark.parametrize("players", [("random", Broken()), (Broken(), "random")])
def test_no_verdict_rests_on_forfeits(players):
    result = compare("quinta", *players)
    assert (result.verdict, result.llr) == ("undecided", 0)
    assert result.games < 200
    assert "no verdict may rest on forfeits" in str(result)


def test_a_verdict_that_holds_whoever_won_a_forfeited_game_is_given():
    result = compare("quinta", Unlucky(3), "random", elo1=200)
    assert (result.verdict, result.forfeited) == ("stronger", 1)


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
        gc.collect()  # so that earlier tests do not decide when garbage goes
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


def test_a_report_shows_the_quickest_losses_by_their_index_in_the_record(tmp_path):
    file, report = tmp_path / "games.jsonl", tmp_path / "report.html"
    result = benchmark("quinta", "novice", games=30, record=file, report=report)
    records, page = list(read_records(file)), report.read_text(encoding="utf-8")
    games = json.loads(html.unescape(re.search("data-games='([^']*)'", page)[1]))
    shown = [records[int(game["title"].split()[1])] for game in games]
    assert [len(game["boards"]) - 1 for game in games] == [len(one.moves) for one in shown]
    assert [one.loser for one in shown] == ["novice", "novice", "novice", "advanced"]
    quickest = sorted(len(one.moves) for one in records if one.loser == "novice")[:3]
    assert [len(one.moves) for one in shown[:3]] == quickest
    assert f"{result.score:.1%}" in page


def test_the_command_that_opens_the_losses_is_printed_ready_for_a_shell(
    capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    player, file = f"{HERE}:OneAtATime,name=it's $HOME", "-my games.jsonl"
    _, out, _ = run_cli(capsys, "benchmark", "quinta", player, "--games", 6, f"--record={file}")
    command = shlex.split(out.splitlines()[-1].removeprefix("Review the losses: "))
    assert command == ["quintaquark", "review", f"./{file}", "--lost-by", player]
    losses = [one for one in read_records(file) if one.players[1 - one.winner] == player]
    assert [one.record for one in select_games(command[2], command[4])] == losses != []


def test_a_scales_name_is_refused_with_the_game_that_it_stands_for():
    with pytest.raises(UsageError, match=r"Quark\(layout='random', pieces=8\)"):
        benchmark("quark-small", "novice")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("benchmark chess novice", "the game must be one of"),
        ("benchmark quinta-small novice", "give quinta --set size=9, or in Python Quinta(size=9)"),
        ("tournament quark-small novice random", "give quark --set layout=random --set pieces=8"),
        ("benchmark quinta nobody", "unknown player"),
        ("benchmark quinta novice --games 7", "even"),
        ("benchmark quinta novice --games 0", "at least 2"),
        ("benchmark quinta novice --seed -1", "seed"),
        ("benchmark quinta novice --set size", "KEY=VALUE"),
        ("benchmark quinta novice --set layout=hunt", "no option 'layout'"),
        ("benchmark quinta novice --record .", "folder"),
        ("benchmark quark novice --games 2 --record games.pgn", "PGN holds Quinta alone"),
        ("benchmark quark novice --openings even", "layout=random"),
        ("benchmark quinta novice --openings even-v0 --set size=15", "not 15"),
        ("benchmark quinta novice --openings even --opening-plies 3", "leave opening_plies out"),
        ("benchmark quinta novice --openings ./even", "even"),
        ("benchmark quark novice --set layout=random --openings a.jsonl", "a fixed start"),
        ("benchmark quinta novice --report .", "folder"),
        ("benchmark quinta novice --record a.jsonl --report ./a.jsonl", "overwrite one file"),
        ("benchmark quinta novice --export table.docx", ".md"),
        ("rate quinta novice --set size=15", "only for size=19 and size=9"),
        ("rate quark novice --set layout=hunt --set pieces=8", "random"),
        ("rate quark novice --set max_turns=50", "no ratings for this game"),
        ("rate quinta novice --games 10", "at least 64"),
        ("rate chess novice", "quinta-small"),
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


@pytest.mark.parametrize(
    ("players", "elo0", "elo1", "words"),
    [
        (("novice", "advanced"), -600, -500, "of novice over advanced is above -600 Elo"),
        (("advanced", "novice"), 600, 700, "of advanced over novice is below +700 Elo"),
        (("advanced", "novice"), 0, 20, "advanced is stronger than novice"),
    ],
)
def test_a_verdict_is_worded_by_the_leads_that_were_tested(players, elo0, elo1, words):
    assert words in str(compare("quinta", *players, elo0=elo0, elo1=elo1))
