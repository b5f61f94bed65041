"""The judge finds the moves that lost games, and `analyse` reports them."""

import json
import runpy
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from quintaquark.arena import analyse, benchmark, tournament
from quintaquark.baselines.judge import Judge
from quintaquark.games import Quark, Quinta, UsageError
from quintaquark.games.records import Record, read_records, write_records
from tests.arena.support import IGNORED_THREE, position, run_cli
from tests.viewer.helpers import Assessor

PLANTING = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "mistakes.py"))
QUICK = "champion,nodes=200"


@pytest.mark.parametrize(
    ("moves", "ply", "kind", "better"),
    [
        (IGNORED_THREE, 5, "ignored open three", {"J10", "N10"}),
        ("K10 J10 L10 J9 M10 J8 N10 A1 O10", 7, "ignored four", {"O10"}),
        ("K10 A1 L10 A3 M10 A5 N10 A7 T1 A9 O10", 8, "missed win", {"J10", "O10"}),
    ],
)
def test_a_blunder_is_named_with_the_better_move(moves, ply, kind, better):
    game = position(moves)
    [mistake] = [one for one in Judge(QUICK).analyse(game).mistakes if one.ply == ply]
    assert (mistake.kind, mistake.side, mistake.played) == (kind, ply % 2, game.notation[ply])
    assert mistake.best == mistake.line[0] and mistake.best in better
    line = game.at(ply)
    for move in mistake.line:
        line.play(line.parse_move(move))


def test_a_missed_win_in_three_plies_is_named_before_what_it_allows():
    game = position("K10 K5 L10 L5 M10 M5 A1 N5 A3 O5")
    mistake = Judge(QUICK).analyse(game, 6).deciding
    assert (mistake.ply, mistake.kind, len(mistake.line)) == (6, "missed forced win", 3)
    assert mistake.positions(game, better=True)[-1].winner == 0
    assert mistake.positions(game)[-1].winner == 1


def test_a_game_that_was_dealt_lost_is_marked_so():
    [found] = analyse(Record.of(position(IGNORED_THREE), opening_plies=6), QUICK)
    assert found.analysis.lost_from_opening and found.deciding is None
    assert "lost from the opening" in str(found)


def test_dealt_moves_are_nobodys_mistake():
    game = position(IGNORED_THREE)
    [whole], [dealt] = (analyse(Record.of(game, opening_plies=n), QUICK) for n in (4, 6))
    assert whole.deciding.ply == 5
    assert all(one.ply >= 6 for one in dealt.mistakes)
    assert dealt.analysis.value_lost[1] < 0.1 < whole.analysis.value_lost[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "spec", "plant"), [("quinta", QUICK, "any_point"), ("quark", "champion", "any_turn")]
)
def test_a_planted_move_is_its_sides_worst(game, spec, plant):
    judge, rng, found = Judge(spec, game), np.random.default_rng(1), 0
    for _ in range(5):
        played, opening, ply = PLANTING["planted_game"](game, spec, PLANTING[plant], rng)
        own = [m for m in judge.analyse(played, opening).mistakes if m.side == played.at(ply).mover]
        found += [one.ply for one in own[:1]] == [ply]
    assert found >= 4


def test_a_quark_mistake_names_the_piece_and_its_better_facing():
    board = np.zeros((16, 16), int)
    board[8, 8], board[15, 0], board[8, 9], board[0, 0] = 4, 1, -2, -8
    game = Quark(board)
    game.play(np.full((16, 16), 3))  # the 4 walks away from a 2 that it could take
    [mistake] = analyse(game)[0].mistakes
    assert (mistake.kind, mistake.piece) == ("missed capture", ((8, 8), 4, 3, 1))
    assert "the 4 on (8, 8) should have faced right" in mistake.text


def test_a_piece_that_blocks_another_is_not_said_to_hang():
    board, facings = np.zeros((2, 16, 16), int)
    board[15, 0], board[14, 1], board[14, 0], board[0, 15] = 2, 4, -8, -1
    facings[15, 0], facings[14, 1] = 1, 2  # both face (15, 1), and the stronger gets it
    game = Quark(board)
    game.play(facings)
    [mistake] = analyse(game)[0].mistakes
    assert (mistake.kind, mistake.piece.square) == ("blocked retreat", (14, 1))
    assert mistake.victims == ((15, 0),) and "the 2 on (15, 0)" in mistake.text


def test_a_judge_whose_values_are_returns_says_so():
    [found] = analyse(position(IGNORED_THREE), Assessor())
    assert "training returns" in str(found) and "training returns" in found._repr_html_()
    assert not Judge(QUICK).analyse(position("K10")).caveats


@pytest.mark.parametrize(
    ("game", "strong", "judge"),
    [(Quinta(9), QUICK, QUICK), (Quark(max_turns=40), "champion", "champion")],
)
def test_the_weaker_player_loses_far_more_value(game, strong, judge, tmp_path):
    openings = "even" if game.name == "quinta" else None
    benchmark(game, "novice", strong, 4, record=tmp_path / "games.jsonl", openings=openings)
    result = analyse(tmp_path / "games.jsonl", judge)
    lost = np.zeros(2)
    for one in result:
        weak = one.record.players.index("novice")
        lost += one.analysis.value_lost[weak], one.analysis.value_lost[1 - weak]
        assert [m.loss for m in one.mistakes] == sorted(m.loss for m in one.mistakes)[::-1]
    assert lost[0] > 3 * lost[1]
    by_kind, by_phase = (result.costs("novice", by).values() for by in ("kind", "phase"))
    assert sum(c.loss for c in by_kind) == pytest.approx(sum(c.loss for c in by_phase))
    assert sum(cost.deciding for cost in by_kind) == 4
    if game.name == "quark":
        assert sum(cost.loss for cost in by_kind) == pytest.approx(lost[0])
    assert "Mistakes of novice in 4 games" in str(result)


@pytest.fixture
def games(tmp_path):
    seats = [("mine", "other"), ("other", "mine"), ("<b>", "mine")]
    game = position(IGNORED_THREE)
    write_records(tmp_path / "games.pgn", [Record.of(game, one, opening_plies=4) for one in seats])
    return tmp_path / "games.pgn"


def test_the_command_gives_the_losses_under_their_indices_in_the_file(games, capsys):
    code, out, _ = run_cli(
        capsys, "analyse", games, "--lost-by", "mine", "--judge", QUICK, "--json"
    )
    found = json.loads(out)
    assert (code, [game["index"] for game in found]) == (0, [1, 2])
    worst = found[0]["mistakes"][0]
    assert (worst["ply"], worst["side"], worst["played"]) == (5, 1, "A1")
    assert found[0]["deciding"] == worst and worst["loss"] > 0.1
    assert len(found[0]["values"]) == 10 and found[0]["values"][-1] == 1


def test_a_seeded_sample_of_a_tournaments_folder(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("quintaquark.arena.report.page.MAX_JUDGED_PLIES", 0)
    tournament(Quinta(9), ["random", "advanced"], 8, out=tmp_path / "cup")

    def run(*options):
        return run_cli(capsys, "analyse", tmp_path / "cup", "--judge", "champion,nodes=0", *options)

    def indices(*options):
        return [game["index"] for game in json.loads(run(*options, "--json")[1])]

    assert indices("--games", 2) == indices("--games", 2, "--seed", 0) != [0, 1]
    assert indices("--games", 2) != indices("--games", 2, "--seed", 1)
    assert indices("--games", 9) == list(range(8))
    assert "sample of 2 of the 8 games that random" in run("--games", 2, "--lost-by", "random")[1]


def test_ctrl_c_does_not_wait_for_the_game_under_way(monkeypatch):
    steps = []

    def slowly(judge, record, progress):
        if record.players[0] == "first":
            signal.raise_signal(signal.SIGINT)
        for step in range(500):
            progress(step, 500)
            steps.append(step)
            time.sleep(0.01)

    monkeypatch.setattr(Judge, "analyse", slowly)
    monkeypatch.setattr("quintaquark.common.threads.usable_cores", lambda: 2)
    games = [Record.of(position("K10"), (name, "")) for name in ("first", "second")]
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            analyse(games, QUICK)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert len(steps) < 500


def test_names_stay_text_in_a_notebook(games):
    result = analyse(games, QUICK, index=2)
    assert result[0].record == list(read_records(games))[2]
    assert "<b>" in str(result)
    assert "<b> " not in result._repr_html_() and "&lt;b&gt;" in result._repr_html_()


def test_no_move_decides_a_forfeited_game():
    game = position(IGNORED_THREE).at(7)
    game.forfeit()
    [found] = analyse(game, QUICK)
    assert found.deciding is None
    assert "the loser forfeited" in str(found)


@pytest.mark.parametrize(("winner", "is_decided"), [(0, False), (1, True)])
def test_no_move_decides_a_game_that_its_loser_left_while_ahead(winner, is_decided):
    game = position("K10 L9 A1 M9 A19 N9 T1 O9 T19")
    [found] = analyse(Record.of(game).model_copy(update={"winner": winner}), QUICK)
    assert (found.deciding is not None) == is_decided
    assert ("the loser was not behind" in str(found)) != is_decided


def test_unnamed_players_have_costs():
    assert "ignored open three" in analyse(position(IGNORED_THREE), QUICK).costs("?")


def test_a_line_that_loses_is_not_praised_for_its_captures():
    moves = (
        "K10 L10 M7 L8 J7 L9 L7 K7 N7 J6 M9 H5 G4 L11 L12 K12 M10 M8 J13 M11 M9 N8 O8 J8 K8 H6 K8 "
        "H7 K9 J9 G6 M6 N12 P9 N7 K6 L6 K5"
    )
    game = Quinta(tournament_rule=True)
    for move in moves.split():
        game.play(game.parse_move(move))
    (mistake,) = (one for one in Judge().analyse(game).mistakes if one.ply == 16)
    assert mistake.positions(game, better=True)[-1].winner == 1 - mistake.side
    assert mistake.kind == "positional"


@pytest.mark.parametrize(
    ("pieces", "turns", "played", "ply"),
    [
        # The capture leaves Blue's 4 beside an 8, which has no turn left to take it.
        ({(8, 8): -4, (9, 8): 2, (8, 6): 8, (15, 0): 1, (0, 15): -4, (0, 0): -2}, 1, "RUD UUU", 1),
        ({(8, 8): -1, (9, 8): 2}, 200, "D U", 0),
    ],
)
def test_a_missed_win_in_quark_costs_the_whole_win(pieces, turns, played, ply):
    board = np.zeros((16, 16), int)
    board[*zip(*pieces, strict=True)] = list(pieces.values())
    game = Quark(board=board, max_turns=turns, at_limit="adjudicate")
    for turn in played.split():
        game.play(game.parse_move(turn.ljust(32, ".")))
    analysis = Judge(game="quark").analyse(game)
    assert (analysis.mistakes[0].ply, analysis.mistakes[0].kind) == (ply, "missed win")
    assert analysis.values[ply] == (-1 if ply else 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"judge": "advanced"}, "gives no values"),
        ({"lost_by": "nobody"}, "mine"),
        ({"sample": 0}, "number of games"),
        ({"seed": 1}, "give its size"),
        ({"index": 3}, "the last is 2"),
        ({"index": 0, "lost_by": "mine"}, "games that mine lost"),
    ],
)
def test_a_bad_request_names_its_cause(games, options, cause):
    with pytest.raises(UsageError, match=cause):
        analyse(games, **options)
