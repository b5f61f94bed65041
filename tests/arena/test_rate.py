"""Rating real players. The procedure's statistics are simulated in test_statistics.py."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from torch import nn

from quintaquark.arena import LadderRating, ladder, rate
from quintaquark.baselines import load_player
from quintaquark.baselines.ladder import RUNGS, ratings
from quintaquark.games import Quark, Quinta, UsageError
from quintaquark.games.records import read_records
from tests.arena.support import Broken, position, run_cli, untimed

KEPT = Path(__file__).parents[1] / "data" / "rating.json"
#: For each line of five points on 9×9, which points it holds.
LINES = np.array(
    [
        np.isin(np.arange(81), (row + down * np.arange(5)) * 9 + col + right * np.arange(5))
        for row, col in np.ndindex(9, 9)
        for down, right in ((0, 1), (1, 0), (1, 1), (1, -1))
        if row + 4 * down < 9 and 0 <= col + 4 * right < 9
    ],
    np.float32,
)


def test_a_rating_comes_from_its_recorded_games_each_pair_from_a_new_opening(tmp_path):
    player = "advanced,epsilon=0.1"
    result = rate("quinta-small", player, record=tmp_path / "games.jsonl")
    records = list(read_records(tmp_path / "games.jsonl"))
    wins = Counter(one.loser for one in records if one.loser != player)
    assert {match.against: match.wins for match in result.matches} == {
        match.against: wins[match.against] for match in result.matches
    }
    assert {"novice", "advanced"} <= {match.against for match in result.matches}
    assert len({tuple(one.moves[:6]) for one in records}) == result.distinct_openings
    assert result.games == len(records) == 2 * result.distinct_openings
    low, high = result.interval
    assert low < result.elo < high <= low + 100
    most = max(result.matches, key=lambda match: match.games)
    assert most.interval[0] < most.expected_score < most.interval[1]
    assert (result.scale, result.openings, result.warnings) == ("quinta-small", "even-v0", [])
    assert untimed(rate(Quinta(9), player)) == untimed(result)


def test_the_command_takes_a_small_scale_by_its_option(capsys):
    _, out, _ = run_cli(
        capsys, *["rate", "quark", "advanced", "--set", "pieces=8", "--games", "70", "--json"]
    )
    result = json.loads(out)
    assert (result["scale"], result["games"], result["ladder"]) == ("quark-small", 70, "ladder-v0")
    assert result["interval"][0] < 1000 < result["interval"][1]


def test_a_network_that_fits_one_board_is_rated_on_it():
    def network(size):
        return nn.Sequential(nn.Flatten(), nn.Linear(4 * size * size, size * size))

    assert rate("quinta", network(9), 64).scale == "quinta-small"
    with pytest.raises(UsageError, match=r"size=15.*only for size=19 and size=9"):
        rate("quinta", network(15))


@pytest.mark.parametrize(
    "game",
    [Quark(), Quark(layout="random", pieces=9), Quinta(tournament_rule=True), position("K10")],
)
def test_a_game_without_published_ratings_is_refused(game):
    with pytest.raises(UsageError, match="no ratings for this game"):
        rate(game, "novice")


def test_a_player_that_forfeits_gets_no_rating():
    result = rate("quinta-small", Broken())
    assert (result.elo, result.interval, result.games) == (None, None, 64)
    assert "no rating" in str(result)
    assert "no model" in result.warnings[1]


class FailsLate:
    """Advanced, but for errors in 15 of the games of its match against a weak rung."""

    def __init__(self):
        self._advanced, self._games = load_player("advanced"), 0

    def reset(self, seed=None):
        self._advanced.reset(seed)
        self._games += 1

    def act(self, game):
        if 500 <= self._games < 530 and self._games % 2:
            raise RuntimeError("no model")
        return self._advanced.act(game)


def test_forfeits_are_not_taken_for_games_thrown_away():
    result = rate("quinta-small", FailsLate())
    (weakest,) = (match for match in result.matches if match.level < 9)
    assert (weakest.games, weakest.losses) == (320, 15)


@pytest.fixture
def short_ladder(monkeypatch):
    """Make the ladder end at Novice and Advanced, with the ratings given."""

    def publish(*elos):
        monkeypatch.setitem(RUNGS, "quinta", ("novice", "advanced"))
        monkeypatch.setattr(ladder, "ratings", lambda _: elos)

    return publish


def test_a_player_beyond_the_ladder_is_told_so(short_ladder):
    short_ladder(750, 1000)
    result = rate("quinta-small", "random", 200)
    assert result.off_ladder == "below"
    assert "lies below the ladder" in result.warnings[0]
    assert result.games == 200
    assert "ran out before random's interval was within ±50" in " ".join(result.warnings)


def test_a_rating_says_so_if_its_games_cut_off_the_match_against_a_weak_rung():
    whole = rate("quinta-small", "advanced,tie_break=random")
    assert not whole.unchecked
    assert not whole.warnings
    assert not rate("quinta-small", "advanced,tie_break=random", whole.games).unchecked
    cut = rate("quinta-small", "advanced,tie_break=random", whole.games - 300)
    assert cut.interval[1] - cut.interval[0] <= 101
    assert cut.unchecked
    assert "its Elo is too high" in cut.warnings[0]


def racer(observations, masks):
    """It extends its own fullest open line of five, and never defends."""
    own, other = (observations[:, side].reshape(len(masks), -1) @ LINES.T for side in (0, 1))
    return np.where(masks, ((other == 0) * 6.0**own) @ LINES, -1).argmax(1)


@pytest.mark.slow
def test_a_misfit_is_rated_across_the_ladder_to_the_precision_asked():
    results = [rate("quinta-small", racer, seed=seed) for seed in range(10)]
    assert np.ptp([one.elo for one in results]) <= 100
    for result in results:
        assert np.ptp(result.interval) <= 100
        assert [match.level for match in result.matches][:12] == list(range(12))
        (warning,) = result.warnings
        assert warning.startswith("The results fit no single rating")
        assert "blind spot" not in warning


def test_a_precision_that_needs_more_openings_than_the_book_has_gets_them():
    result = rate("quinta-small", racer, 4000, precision=35)
    assert np.ptp(result.interval) <= 70
    assert 2 * result.distinct_openings == result.games > 1000


@pytest.mark.parametrize("scale", ladder.SCALES)
def test_every_scale_has_a_rating_for_each_rung(scale):
    rungs = RUNGS[ladder.SCALES[scale][0]]
    assert dict(zip(rungs, ratings(scale), strict=True))["advanced"] == 1000


def test_a_kept_rating_opens_whole():
    kept, found = json.loads(KEPT.read_text()), LadderRating.model_validate_json(KEPT.read_text())
    del kept["warnings"]
    assert found.model_dump(mode="json", include=set(kept)) == kept


@pytest.mark.parametrize(("level", "near"), [(1, None), (12, None), (6, 200)])
def test_a_quick_estimate_finds_a_rungs_published_rating(level, near):
    elo = ladder.estimate_elo(f"ladder,level={level}", "quinta-small", 0, near=near)
    assert elo == pytest.approx(ratings("quinta-small")[level], abs=100)


@pytest.mark.parametrize(
    ("game", "scale"),
    [
        (Quinta(9), "quinta-small"),
        (Quinta(11), None),
        (Quinta(tournament_rule=True), None),
        (Quark(max_turns=80), "quark"),
        (Quark(layout="random", pieces=8).deal(1), "quark-small"),
        (Quark(layout="random", pieces=9), None),
    ],
)
def test_a_training_game_is_rated_on_the_scale_of_its_board_and_pieces(game, scale):
    assert ladder.scale_like(game) == scale
