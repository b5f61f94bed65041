import hashlib
from collections import Counter

import numpy as np
import pytest

import quintaquark
from quintaquark.arena import benchmark, puzzles, run_suite
from quintaquark.arena.conditions import Conditions
from quintaquark.arena.puzzles import KINDS, solve_puzzles
from quintaquark.arena.suites import SUITES
from quintaquark.baselines.entrant import Entrant
from quintaquark.games import Batch, Quinta, make_game
from tests.arena.support import OneAtATime, run_cli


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
    assert {kind: one.solved for kind, one in scores.items() if one.solved} == {"forced block": 50}
