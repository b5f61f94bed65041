"""The rungs play as described, never change, and have the ratings that their matches give."""

import itertools
import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from quintaquark.arena import benchmark
from quintaquark.arena.conditions import SCALES
from quintaquark.arena.ladder import scale_conditions
from quintaquark.arena.stats.elo import expected_score
from quintaquark.baselines import load_player
from quintaquark.baselines.ladder import RATINGS_FILE, RUNGS, ratings
from quintaquark.games import Batch, Quark, Quinta, UsageError
from tests.reference import quinta as reference
from tests.robustness.pins import moves_digest

ROOT = Path(__file__).parents[2]
PINS = json.loads((ROOT / "tests" / "data" / "ladder-v0-moves.json").read_text())
PUBLISHED = json.loads(RATINGS_FILE.read_text())
FOURS = ["MAKE 5", "BLOCK 4", "BLOCK SPLIT 4", "TAKE 2"]
THREES = ["EXTEND OPEN 3", "EXTEND SPLIT 3", "BLOCK SPLIT 3", "BLOCK OPEN 3"]


@pytest.mark.parametrize(
    ("level", "known", "spread"),
    [(2, FOURS[:1], 81), (4, FOURS, 81), (6, FOURS + THREES[:2], 81), (9, FOURS + THREES, 25)],
)
def test_a_weak_quinta_rung_is_the_classic_ai_with_some_tactics(level, known, spread):
    game, position = Quinta(9), reference.Position(size=9)
    rung, novice = load_player(f"ladder,level={level}", game), load_player("novice", game)
    while not game.over:
        tactic, candidates = reference.explain(position, "novice", known, spread)
        assert rung.explain(game) == (tactic, [9 * row + col for row, col in candidates])
        assert divmod(rung.act(game), 9) in candidates
        position.play(divmod(move := novice.act(game), 9))
        game.play(move)


@pytest.mark.parametrize(("level", "skilled", "most"), [(1, "CAPTURE", 6), (6, "HUNT", 4)])
def test_a_weak_quark_rung_has_its_skill_in_some_slots_only(level, skilled, most):
    game, slots = Quark(), set()
    rung, novice = load_player(f"ladder,level={level}", game), load_player("novice", game)
    while not game.over:
        tactics = rung.explain(game)[1]
        slots |= {game.slots[at] for at, tactic in tactics.items() if tactic == skilled}
        game.play(novice.act(game))
    assert 0 < len(slots) <= most


@pytest.mark.parametrize("game", RUNGS)
def test_every_rung_keeps_its_moves(game):
    levels = range(len(RUNGS[game]))
    assert [moves_digest(game, f"ladder,level={level}") for level in levels] == PINS[game]


def test_quarks_champion_plays_a_batch_as_it_plays_one_game():
    games, champion = Batch(Quark(layout="random"), 40), load_player("champion", "quark")
    games.reset(opening_plies=20, seed=0)
    together = champion.decide(games, np.arange(40)).codes
    alone = [champion.decide(games.select([k]), np.array([k])).codes[0] for k in range(40)]
    assert together.tolist() == alone


@pytest.mark.parametrize("scale", SCALES)
def test_the_ratings_are_the_fit_of_the_published_matches(scale, monkeypatch):
    monkeypatch.setattr("quintaquark.arena.stats.elo.REPLICATES", 1)  # they give only intervals
    game, entry = SCALES[scale][0], PUBLISHED[scale]
    script, fit = runpy.run_path(str(ROOT / "scripts" / "rate_ladder.py")), {}
    # Rungs that were added on top moved no rating below them.
    for top in RUNGS[game].index("champion-v1"), len(RUNGS[game]) - 1:
        matches = [match for match in entry["matches"] if max(match["levels"]) <= top]
        fit = script["extended"](fit, script["fitted"](game, matches))
    assert list(ratings(scale)) == pytest.approx(fit["elo"], abs=1)
    for below, above in itertools.pairwise(ratings(scale)):
        assert 0.53 < expected_score(above - below) < 0.92


@pytest.mark.parametrize("scale", SCALES)
def test_a_published_match_can_be_played_again(scale):
    conditions, match = scale_conditions(scale), PUBLISHED[scale]["matches"][3]
    players = [RUNGS[conditions.start.name][level] for level in match["levels"]]
    games, openings = 2 * sum(match["pairs"]), conditions.book and "even"
    result = benchmark(conditions.start, *players, games, match["seed"], openings=openings)
    assert result.pairs == match["pairs"]


@pytest.mark.parametrize("spec", ["ladder", "ladder,level=-1", "ladder,level=21", "ladder,level=x"])
def test_a_level_off_the_ladder_is_refused(spec):
    with pytest.raises(UsageError, match="0 to 20"):
        load_player(spec, "quinta")
