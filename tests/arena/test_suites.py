import hashlib
import shutil
import tomllib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from sb3_contrib import MaskablePPO

import quintaquark
from quintaquark.arena import benchmark, puzzles, rate, run_suite
from quintaquark.arena.conditions import Conditions
from quintaquark.arena.entries import by_method, shows_all_settings
from quintaquark.arena.ladder import scale_of
from quintaquark.arena.puzzles import KINDS, solve_puzzles
from quintaquark.arena.suites import SUITES
from quintaquark.baselines import load_player
from quintaquark.baselines.entrant import Entrant
from quintaquark.envs import make_sb3_env
from quintaquark.games import Batch, Quinta, make_game
from tests.arena.support import Faulty, OneAtATime, run_cli, untimed
from tests.robustness.support import KEPT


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


def named(spec, name=None):
    """A player as an object, which shows no settings."""
    player = load_player(spec)
    player.name = name or "agent"
    return player


def test_several_seeds_are_summarised_across_them(monkeypatch, capsys):
    monkeypatch.setitem(SUITES, "quinta-v0", SUITES["quinta-v0"]._replace(games=60))
    result = run_suite("quinta-v0", [named("novice"), named("advanced")])
    assert (result.suite, result.version) == ("quinta-v0", quintaquark.__version__)
    scores = [run.benchmarks[2].score for run in result.runs]
    assert scores[0] == benchmark("quinta", "novice", games=60, seed=1989, openings="random").score
    assert result.scores["advanced"].score == pytest.approx(np.mean(scores))
    assert result.scores["advanced"].interval == (0, 1)
    assert result.runs[1].diagnosis.puzzles["win in one"].score == 1
    assert "count as seeds of one method" in str(result)
    _, out, _ = run_cli(capsys, "suite", "quinta-v0", "novice")
    assert f"{scores[0]:.1%}" in out
    assert "19×19 board; 3 random opening plies" in out


@pytest.fixture
def small_suite(monkeypatch):
    monkeypatch.setitem(SUITES, "quinta-small-v1", SUITES["quinta-small-v1"]._replace(games=20))
    return "quinta-small"


def test_named_methods_are_rated_across_their_seeds_and_compared(small_suite):
    weak = [f"novice,epsilon={epsilon}" for epsilon in (0.1, 0.15, 0.2)]
    strong = [named(f"advanced,epsilon={epsilon}") for epsilon in (0, 0.01, 0.02)]
    result = run_suite(small_suite, {"слабый": weak, "強い": strong})
    assert (result.suite, result.scores, result.rating) == ("quinta-small-v1", {}, None)
    assert untimed(result.runs[0].rating) == untimed(rate("quinta-small", weak[0], seed=1989))
    elos = np.reshape([run.rating.elo for run in result.runs], (2, 3))
    assert [one.rating.elo for one in result.methods] == pytest.approx(elos.mean(1), abs=0.06)
    low, high = result.methods[0].rating.interval
    assert high - low == pytest.approx(2 * 4.303 * elos[0].std(ddof=1) / 3**0.5, abs=0.2)
    (one,) = result.comparisons
    assert (one.a, one.b, one.probability) == ("слабый", "強い", 0)
    assert one.interval[0] < one.difference < one.interval[1] < 0
    assert one.difference == pytest.approx(elos[0].mean() - elos[1].mean(), abs=0.06)
    for text in (str(result), result.to_markdown(), result.to_latex()):
        assert "強い is stronger than слабый" in text
    assert type(result).model_validate_json(result.to_json()) == result


def test_like_named_objects_of_two_methods_keep_their_own_rows(monkeypatch):
    monkeypatch.setitem(SUITES, "quark-v0", SUITES["quark-v0"]._replace(games=2))
    methods = {name: OneAtATime("quark") for name in ("mine", "theirs")}
    result = run_suite("quark-v0", methods)
    assert list(result.statements) == ["mine 1", "theirs 1"]
    assert [row[0] for row in result.tables()[-1].rows] == ["mine 1", "theirs 1"]


def test_runs_and_zips_are_grouped_by_their_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed, rate_ in [("a0", 0, 1), ("a1", 1, 1), ("b0", 0, 2)]:
        run = shutil.copytree(KEPT / "zero-run", Path(name))
        config = tomllib.loads((run / "config.toml").read_text()) | {"seed": seed}
        config["zero"]["learning_rate"] = rate_
        (run / "config.toml").write_text(tomli_w.dumps(config))
        env = make_sb3_env("Quinta-v0", 1, size=7)
        MaskablePPO("MlpPolicy", env, rate_, seed=seed).save(f"zip-{name}.zip")
    MaskablePPO("MlpPolicy", env, 1, target_kl=0.1).save("kl.zip")
    early = str(next(Path("a0/checkpoints").iterdir()))
    alone = ["b0", "a0,nodes=9", early, "zip-b0.zip", "kl.zip", "novice", "advanced"]
    assert by_method(["a0", "a1", "zip-a0.zip", "zip-a1.zip", *alone]) == {
        "a0 + a1": ["a0", "a1"],
        "zip-a*": ["zip-a0.zip", "zip-a1.zip"],
    } | {name: [name] for name in alone}
    copied = shutil.copytree(early, "weights")
    shown = [shows_all_settings(one) for one in ("a0", early, "novice", "kl.zip", copied)]
    assert shown == [True, True, True, False, False]


def test_equal_weights_and_equal_games_are_one_training_seed(monkeypatch):
    monkeypatch.setitem(SUITES, "quark-v0", SUITES["quark-v0"]._replace(games=10))
    copies = [load_player(spec, "quark") for spec in ("advanced", "advanced,epsilon=0.5")]
    for copy, name in zip(copies, "ab", strict=True):
        copy.name, copy.weights_hash = name, "the same"
    result = run_suite("quark-v0", {"all": [*copies, "advanced"]})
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


class Lapsing:
    """Advanced, but for one game in 25, in which it plays at random."""

    def reset(self, seed=None):
        lapses = np.random.default_rng(seed).random() < 1 / 25
        self._player = load_player("random" if lapses else "advanced", "quinta", seed)

    def act(self, game):
        return self._player.act(game)


@pytest.mark.slow
def test_a_misfit_that_only_the_long_matches_show_is_rated_across_the_ladder():
    (run,) = run_suite("quinta-small-v1", Lapsing()).runs
    assert run.benchmarks[0].score < 0.99
    assert [match.level for match in run.rating.matches][:12] == list(range(12))
