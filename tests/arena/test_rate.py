"""Rating real players. The procedure's statistics are simulated in test_statistics.py."""

import json
from collections import Counter
from pathlib import Path

import pytest

from quintaquark.arena import LadderRating, ladder, rate
from quintaquark.baselines import load_player
from quintaquark.baselines.ladder import RUNGS, ratings
from quintaquark.games import Quark, Quinta, UsageError
from quintaquark.games.records import read_records
from tests.arena.support import Broken, position, run_cli, untimed

KEPT = Path(__file__).parents[1] / "data" / "rating.json"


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


def test_a_player_that_is_bound_to_a_size_is_rated_on_it():
    player = load_player("novice")
    player.size = 9
    assert rate("quinta", player, 64).scale == "quinta-small"
    player.size = 15
    with pytest.raises(UsageError, match=r"size=15.*only for size=19 and size=9"):
        rate("quinta", player)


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


@pytest.fixture
def short_ladder(monkeypatch):
    """Make the ladder end at Novice and Advanced, with the ratings given."""

    def publish(*elos):
        monkeypatch.setitem(RUNGS, "quinta", ("novice", "advanced"))
        monkeypatch.setattr(ladder, "ratings", lambda _: elos)

    return publish


def test_a_player_beyond_the_ladder_is_told_so(short_ladder):
    short_ladder(750, 1000)
    result = rate("quinta-small", "random")
    assert result.off_ladder == "below"
    assert "lies below the ladder" in result.warnings[0]


def test_results_that_fit_no_single_rating_are_told_so(short_ladder):
    short_ladder(1400, 1000)
    result = rate("quinta-small", "advanced")
    assert result.misfit in ("novice", "advanced")
    assert "fit no single rating" in result.warnings[0]
    assert result.interval[1] - result.interval[0] > 300


@pytest.mark.parametrize("scale", ladder.SCALES)
def test_every_scale_has_a_rating_for_each_rung(scale):
    rungs = RUNGS[ladder.SCALES[scale][0]]
    assert dict(zip(rungs, ratings(scale), strict=True))["advanced"] == 1000


def test_a_kept_rating_opens_whole():
    assert LadderRating.model_validate_json(KEPT.read_text()).model_dump(
        mode="json", exclude={"warnings"}
    ) == {key: value for key, value in json.loads(KEPT.read_text()).items() if key != "warnings"}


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
