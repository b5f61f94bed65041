import hashlib
from collections import Counter

import numpy as np
import pytest

import quintaquark
from quintaquark.arena import benchmark, puzzles, rate, run_suite
from quintaquark.arena.conditions import Conditions
from quintaquark.arena.ladder import scale_of
from quintaquark.arena.puzzles import KINDS, solve_puzzles
from quintaquark.arena.suites import SUITES
from quintaquark.baselines import load_player
from quintaquark.baselines.entrant import Entrant
from quintaquark.games import Batch, Quinta, make_game
from tests.arena.support import Faulty, OneAtATime, run_cli, untimed


def digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


@pytest.mark.parametrize(
    ("name", "openings", "pairs"),
    [
        ("quinta-v0", "445a45bca791", [27, 0, 56, 0, 17]),
        ("quark-v0", "cbcbb5fe8168", [21, 6, 51, 2, 20]),
    ],
)
def test_a_suite_never_changes(name, openings, pairs):
    suite = SUITES[name]
    game = make_game(suite.game, **suite.options)
    dealt = Conditions.of(game, suite.seed, suite.opening_plies).open(np.arange(suite.games))
    assert (suite.opponents, suite.games) == (("random", "novice", "advanced"), 1000)
    assert digest([one.notation for one in dealt]) == openings
    result = benchmark(
        game, "advanced", games=200, seed=suite.seed, opening_plies=suite.opening_plies
    )
    assert result.pairs == pairs


@pytest.mark.parametrize(
    ("name", "openings"),
    [
        ("quinta-v1", "4e021cb0f680"),
        ("quinta-small-v1", "1759c6917b78"),
        ("quark-v1", "67dffad6cf7c"),
        ("quark-small-v1", "a1c1d30069ca"),
    ],
)
def test_a_rated_suite_never_changes(name, openings):
    suite = SUITES[name]
    conditions = suite.conditions()
    assert (suite.opponents, suite.games) == (("random", "novice", "advanced"), 1000)
    assert scale_of(conditions) == name.removesuffix("-v1")
    ids = conditions.opening_ids(np.arange(suite.games // 2))
    assert (len(set(ids)), digest(ids.tolist())) == (500, openings)


def test_the_puzzles_never_change():
    posed = puzzles()
    assert Counter(puzzle.kind for puzzle in posed) == dict.fromkeys(KINDS, 50)
    assert (
        digest([(kind, game.moves, sorted(answers)) for kind, game, answers in posed])
        == "c81ca15651cd"
    )


def test_several_seeds_are_summarised_across_them(monkeypatch, capsys):
    monkeypatch.setitem(SUITES, "quinta-v0", SUITES["quinta-v0"]._replace(games=60))
    result = run_suite("quinta-v0", ["novice", "advanced"])
    assert (result.suite, result.version) == ("quinta-v0", quintaquark.__version__)
    scores = [run.benchmarks[2].score for run in result.runs]
    assert scores[0] == benchmark("quinta", "novice", games=60, seed=1989).score
    assert result.scores["advanced"].score == pytest.approx(np.mean(scores))
    assert result.scores["advanced"].interval == (0, 1)
    assert result.runs[1].diagnosis.puzzles["win in one"].score == 1
    _, out, _ = run_cli(capsys, "suite", "quinta-v0", "novice")
    assert f"{scores[0]:.1%}" in out


@pytest.fixture
def small_suite(monkeypatch):
    monkeypatch.setitem(SUITES, "quinta-small-v1", SUITES["quinta-small-v1"]._replace(games=20))
    return "quinta-small"


def test_the_newest_suite_gives_the_rating_beside_the_scores(small_suite):
    result = run_suite(small_suite, ["novice", "novice,epsilon=0.1"])
    assert (result.suite, list(result.scores)) == (
        "quinta-small-v1",
        ["random", "novice", "advanced"],
    )
    first, second = (run.rating for run in result.runs)
    assert untimed(first) == untimed(rate("quinta-small", "novice", seed=1989))
    assert result.rating.elo == pytest.approx((first.elo + second.elo) / 2, abs=0.06)
    reach = 12.706 * abs(first.elo - second.elo) / 2  # Student's, for two seeds
    assert result.rating.interval[1] - result.rating.elo == pytest.approx(reach, abs=0.2)
    assert "95% across 2 seeds" in str(result)
    assert type(result).model_validate_json(result.to_json()) == result


def test_equal_weights_and_equal_games_are_one_training_seed(monkeypatch):
    monkeypatch.setitem(SUITES, "quark-v0", SUITES["quark-v0"]._replace(games=10))
    copies = [load_player(spec, "quark") for spec in ("advanced", "advanced,epsilon=0.5")]
    for copy, name in zip(copies, "ab", strict=True):
        copy.name, copy.weights_hash = name, "the same"
    result = run_suite("quark-v0", [*copies, "advanced"])
    assert [run.same_as for run in result.runs] == [None, "a", "a"]
    assert result.scores == run_suite("quark-v0", "advanced").scores
    assert "across" not in str(result)
    assert "b has the weights or the games of a" in result.warnings[0]


def test_a_suite_claims_nothing_from_forfeits(small_suite):
    result = run_suite(small_suite, Faulty())
    assert (result.rating.elo, result.rating.interval) == (None, None)
    assert (result.scores["random"].score, result.scores["random"].interval[1]) == (0.5, 1)
    assert "30 of 60 games were forfeited" in result.warnings[0]


def children(game):
    moves = np.flatnonzero(game.legal_mask())
    batch = Batch(game, len(moves))
    batch.play(moves)
    return dict(zip(moves.tolist(), batch, strict=True))


def can_win(game):
    moves = np.flatnonzero(game.legal_mask())
    batch = Batch(game, len(moves))
    return batch.play(moves)[0].max() > 0


@pytest.mark.parametrize("kind", KINDS)
def test_the_answers_are_those_that_playing_every_line_finds(kind):
    posed = [puzzle for puzzle in puzzles(9) if puzzle.kind == kind]
    for _, game, answers in posed[:4] if kind == "double threat" else posed[:12]:
        after = children(game)
        right = {move for move, child in after.items() if child.winner == game.mover}
        if kind in ("forced block", "double threat"):
            assert not right
            right = {move for move, child in after.items() if not can_win(child)}
        if kind == "double threat":
            right = {move for move in right if all(map(can_win, children(after[move]).values()))}
        assert answers == right
        assert 0 < len(answers) < len(after) / 2
        assert ({after[move].ending for move in right} == {"pairs"}) == (kind == "win by capture")


def test_a_player_scores_the_puzzles_that_it_solves():
    class Prepared(OneAtATime):
        def act(self, game):
            return known[tuple(game.moves)]

    known = {tuple(p.game.moves): min(p.answers) for p in puzzles() if p.kind == "forced block"}
    scores = solve_puzzles(Entrant(Prepared(), Quinta()), Quinta())
    assert [one.forfeits for one in scores.values()] == [50, 0, 50, 50]
    assert {kind: one.solved for kind, one in scores.items() if one.solved} == {"forced block": 50}
