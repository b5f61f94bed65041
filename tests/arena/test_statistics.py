"""Seeded simulations with known strengths. Run with -s to see the figures."""

import functools
import itertools

import numpy as np
import pytest

from quintaquark.arena.stats import elo
from quintaquark.arena.stats.elo import expected_score
from quintaquark.arena.stats.intervals import paired_interval, seeds_interval
from quintaquark.arena.stats.sprt import Sprt


def simulate(rng, scores, openings, bias=0.8, draws=0.1):
    """Points by match and opening. An opening helps one seat, the same in every match."""
    scores = np.array(scores)[:, None, None]
    room = np.minimum(scores, 1 - scores)
    tilted = scores + bias * room * rng.uniform(-1, 1, (openings, 1)) * (1, -1)
    drawn = 2 * draws * np.minimum(tilted, 1 - tilted)
    luck = rng.random(tilted.shape)
    return ((luck < tilted - drawn / 2) / 2 + (luck < tilted + drawn / 2) / 2).sum(2)


def assert_covers(what, hits):
    print(f"\n{what}: {np.mean(hits):.1%} of {len(hits)}")
    assert 0.93 <= np.mean(hits) <= 0.98


@pytest.mark.parametrize("bias", [0, 1])
@pytest.mark.parametrize(("score", "games"), [(0.5, 100), (0.5, 1000), (0.8, 200), (0.98, 1000)])
def test_score_intervals_cover_the_truth(score, games, bias):
    rng = np.random.default_rng(0)
    intervals = [
        paired_interval(simulate(rng, [score], games // 2, bias)[0] / 2) for _ in range(2000)
    ]
    assert_covers(
        f"score {score}, {games} games", [low <= score <= high for low, high in intervals]
    )


def test_the_interval_respects_the_pairing():
    swept, split = paired_interval(np.tile([0.0, 1.0], 50)), paired_interval(np.full(100, 0.5))
    assert swept == pytest.approx((0.404, 0.596), abs=0.001)  # Wilson's for 100 trials, not 200
    assert 0.48 < split[0] < 0.5 < split[1] < 0.52


def test_a_clean_sweep_keeps_some_doubt():
    assert paired_interval(np.ones(50)) == pytest.approx((0.929, 1), abs=0.001)
    assert paired_interval(np.zeros(50)) == pytest.approx((0, 0.071), abs=0.001)


def test_seeds_get_students_interval_unless_the_games_leave_more_doubt():
    runs = np.repeat([[0.6], [0.7], [0.8]], 500, axis=1)
    assert seeds_interval(runs) == pytest.approx((0.4516, 0.9484), abs=1e-4)
    assert seeds_interval(np.ones((3, 500))) == paired_interval(np.ones(500))


@pytest.mark.parametrize("games", [40, 200])
def test_elo_intervals_cover_the_truth(games):
    rng, truth = np.random.default_rng(0), [0, -300, -50, 150]
    pairings = list(itertools.combinations(range(4), 2))
    scores = [expected_score(truth[a] - truth[b]) for a, b in pairings]
    hits = []
    for trial in range(400):
        rated = elo.fit_ratings(pairings, simulate(rng, scores, games // 2), {0: 0}, trial)
        hits += [rated[k].interval[0] <= truth[k] <= rated[k].interval[1] for k in (1, 2, 3)]
    assert_covers(f"Elo, {games} games a match", hits)


def test_two_players_are_rated_by_their_score():
    anchor, other = elo.fit_ratings([(0, 1)], np.tile([1.0, 2.0], (1, 500)), {0: 0}, 0)
    assert anchor == (0, (0, 0), None)
    assert other.elo == pytest.approx(-400 * np.log10(3), abs=0.5)


@pytest.mark.parametrize("openings", [1, 5000])
def test_sweeps_are_finite_ordered_and_marked(openings):
    pairings = list(itertools.combinations(range(6), 2))
    points = np.full((len(pairings), openings), 2.0)
    points[pairings.index((1, 2))] = 1
    rated = elo.fit_ratings(pairings, points, {1: 0}, 0)
    assert [one.mark for one in rated] == [
        "won all",
        None,
        None,
        "unlinked",
        "unlinked",
        "lost all",
    ]
    assert rated[0].elo > 0 > rated[3].elo > rated[4].elo > rated[5].elo
    for one in (rated[0], *rated[2:]):
        assert -20_000 < one.interval[0] < one.elo < one.interval[1] < 20_000


@pytest.mark.parametrize(("lead", "wrong"), [(0, "stronger"), (100, "not stronger")])
def test_the_sequential_test_errs_as_seldom_as_it_promises(lead, wrong):
    rng, verdicts = np.random.default_rng(0), []
    test = Sprt(0, 100, 0.05)
    verdict = functools.cache(lambda pairs: test.verdict(test.llr(pairs, sum(pairs))))
    for _ in range(4000):
        pairs = [0] * 5
        for points in simulate(rng, [expected_score(lead)], 500)[0]:
            pairs[int(2 * points)] += 1
            if verdict(tuple(pairs)) != "undecided":
                break
        verdicts.append(verdict(tuple(pairs)))
    print(f"\nSPRT at {lead} Elo: {verdicts.count(wrong)} of 4000 wrong")
    assert "undecided" not in verdicts
    assert 0.03 <= verdicts.count(wrong) / 4000 <= 0.07
