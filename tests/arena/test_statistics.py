"""Seeded simulations with known strengths. Run with -s to see the figures."""

import functools
import itertools

import numpy as np
import pytest
import scipy.stats

from quintaquark.arena.methods import SeedRating, compare_methods, mean_rating
from quintaquark.arena.stats import elo, performance
from quintaquark.arena.stats.elo import expected_score
from quintaquark.arena.stats.intervals import games_interval, paired_interval, seeds_interval
from quintaquark.arena.stats.performance import Schedule
from quintaquark.arena.stats.sprt import Sprt


def simulate(rng, scores, openings, bias=0.8, draws=0.1):
    """Points by match and opening. An opening helps one seat, the same in every match."""
    scores = np.array(scores)[:, None, None]
    room = np.minimum(scores, 1 - scores)
    tilted = scores + bias * room * rng.uniform(-1, 1, (openings, 1)) * (1, -1)
    drawn = 2 * draws * np.minimum(tilted, 1 - tilted)
    luck = rng.random(tilted.shape)
    return ((luck < tilted - drawn / 2) / 2 + (luck < tilted + drawn / 2) / 2).sum(2)


def simulate_book(rng, scores, openings, pairs):
    """Points by match and pair, and each pair's opening. An opening all but settles each game."""
    scores, units = np.array(scores)[:, None, None], np.arange(pairs) % openings
    chances = rng.beta(scores / 2, (1 - scores) / 2, (len(scores), openings, 2))[:, units]
    return (rng.random(chances.shape) < chances).sum(2).astype(float), units


def assert_covers(what, hits, most=0.98):
    print(f"\n{what}: {np.mean(hits):.1%} of {len(hits)}")
    assert 0.93 <= np.mean(hits) <= most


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


@pytest.mark.parametrize(("openings", "most"), [(5, 1), (20, 0.99), (150, 0.98)])
@pytest.mark.parametrize("score", [0.5, 0.8])
def test_score_intervals_cover_the_truth_on_small_books(score, openings, most):
    rng, hits = np.random.default_rng(0), []
    for _ in range(1000):
        points, units = simulate_book(rng, [score], openings, 200)
        low, high = paired_interval(points[0] / 2, units)
        hits.append(low <= score <= high)
    assert_covers(f"score {score}, 400 games from {openings} openings", hits, most)


def test_repeating_the_same_games_narrows_no_interval():
    points = simulate(np.random.default_rng(0), [0.7], 10)
    repeated, units = np.tile(points, 50), np.arange(500) % 10
    assert paired_interval(repeated[0] / 2, units) == pytest.approx(paired_interval(points[0] / 2))
    runs = np.vstack([points, points[:, ::-1]]) / 2
    assert seeds_interval(np.tile(runs, 50), units) == pytest.approx(seeds_interval(runs))
    again = elo.fit_ratings([(0, 1)], repeated, {0: 0}, 0, [units])[1]
    assert again.interval == pytest.approx(elo.fit_ratings([(0, 1)], points, {0: 0}, 0)[1].interval)
    test = Sprt(0, 20, 0.05)
    assert test.llr([50, 0, 200, 0, 250], 10) == pytest.approx(test.llr([1, 0, 4, 0, 5], 10))


def test_an_interval_allows_for_any_result_of_a_forfeited_game():
    scores, units = np.tile([1.0, np.nan], (1, 50, 1)), np.arange(50)
    low, high = games_interval(scores, units)
    assert (low, high) == (paired_interval(np.full(50, 0.5))[0], 1)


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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("games", "book", "most"), [(40, None, 0.98), (200, None, 0.98), (200, 5, 1), (200, 20, 0.98)]
)
def test_elo_intervals_cover_the_truth(games, book, most):
    rng, truth = np.random.default_rng(0), [0, -300, -50, 150]
    pairings = list(itertools.combinations(range(4), 2))
    scores = [expected_score(truth[a] - truth[b]) for a, b in pairings]
    hits = []
    for trial in range(150 if book else 400):
        if book:
            points, units = simulate_book(rng, scores, book, games // 2)
        else:
            points, units = simulate(rng, scores, games // 2), np.arange(games // 2)
        rated = elo.fit_ratings(pairings, points, {0: 0}, trial, [units] * len(pairings))
        hits += [rated[k].interval[0] <= truth[k] <= rated[k].interval[1] for k in (1, 2, 3)]
    assert_covers(f"Elo, {games} games a match from {book or games // 2} openings", hits, most)


def test_several_anchors_keep_their_ratings_and_place_the_others():
    points = np.array([np.tile([1.0, 2.0], 500), np.tile([1.0, 0.0], 500), np.full(1000, 2.0)])
    gap = 400 * np.log10(3)
    rated = elo.fit_ratings([(1, 0), (1, 2), (0, 2)], points, {0: 500 - gap, 2: 500 + gap}, 0)
    assert [one.elo for one in rated] == pytest.approx([500 - gap, 500, 500 + gap])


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


@pytest.mark.slow
@pytest.mark.parametrize(("lead", "wrong"), [(0, "stronger"), (100, "not stronger")])
def test_the_sequential_test_errs_as_seldom_as_it_promises(lead, wrong):
    rng, verdicts = np.random.default_rng(0), []
    test = Sprt(0, 100, 0.05)
    verdict = functools.cache(lambda pairs: test.verdict(test.llr(pairs, sum(pairs))))
    for _ in range(4000):
        pairs = [0] * 5
        for points in (2 * simulate(rng, [expected_score(lead)], 500)[0]).astype(int).tolist():
            pairs[points] += 1
            if (reached := verdict(tuple(pairs))) != "undecided":
                break
        verdicts.append(reached)
    print(f"\nSPRT at {lead} Elo: {verdicts.count(wrong)} of 4000 wrong")
    assert "undecided" not in verdicts
    assert 0.03 <= verdicts.count(wrong) / 4000 <= 0.07


LADDER = (-1200, -950, -700, -520, -300, -100, 50, 280, 520, 710, 1000, 1200, 1450, 1620, 1900)
NOVICE, ADVANCED = LADDER.index(710), LADDER.index(1000)


def simulate_rating(rng, scores, precision=50):
    """The rating after `rate`'s own schedule, and its games. `scores` are the true ones."""
    schedule, pairs = Schedule(LADDER, (NOVICE, ADVANCED), 2000, precision), {}
    while due := schedule.next_round(pairs, 2 * sum(map(sum, pairs.values()))):
        for level, count in due.items():
            points = simulate(rng, [scores[level]], count // 2)[0]
            pairs[level] = pairs.get(level, 0) + np.bincount((2 * points).astype(int), minlength=5)
    return schedule.rating(pairs), 2 * sum(map(sum, pairs.values()))


def leads_of(rng, truth, unevenness=1.0):
    """Each is off by `unevenness` times the deviation that the fit assumes."""
    leads = truth - np.array(LADDER, float)
    deviations = np.hypot(performance.EFFECT, performance.PER_GAP * leads)
    return leads + unevenness * rng.normal(0, deviations)


# Real players are about as uneven as the fit assumes. For an ideal one it is cautious.
@pytest.mark.slow
@pytest.mark.parametrize(("unevenness", "most"), [(1, 0.98), (0, 0.995)])
def test_rate_covers_the_truth_within_fifty_points(unevenness, most):
    rng = np.random.default_rng(0)
    truths = rng.uniform(LADDER[0], LADDER[-1], 400)
    scores = (expected_score(leads_of(rng, truth, unevenness)) for truth in truths)
    fits, games = zip(*(simulate_rating(rng, one) for one in scores), strict=True)
    low, high = np.array([fit.interval for fit in fits]).T
    assert_covers(f"rate, {np.mean(games):.0f} games", (low <= truths) & (truths <= high), most)
    assert np.quantile(high - low, 0.95) <= 100
    assert np.mean([fit.misfit is not None for fit in fits]) <= 0.025


def test_rate_notices_a_player_that_has_learned_one_opponent():
    rng, noticed = np.random.default_rng(0), 0
    for _ in range(50):
        leads = leads_of(rng, rng.uniform(300, 900))
        leads[ADVANCED] += 600
        noticed += simulate_rating(rng, expected_score(leads))[0].misfit == ADVANCED
    print(f"\n600 Elo more against Advanced alone: noticed in {noticed} of 50")
    assert noticed >= 45


@pytest.mark.slow
def test_a_misfit_gets_the_rating_that_takes_as_many_points_from_the_whole_ladder():
    scores = np.array([1, 1, 0.99, 0.97, 0.93, 0.88, 0.8, 0.14, 0.12, 0.08, 0.04, 0.01, 0, 0, 0])
    tried = np.arange(-500, 500)
    totals = expected_score(tried[:, None] - np.array(LADDER)).sum(1)
    truth, rng = tried[abs(totals - scores.sum()).argmin()], np.random.default_rng(0)
    fits = [simulate_rating(rng, scores)[0] for _ in range(200)]
    assert_covers("a misfit", [low <= truth <= high for _, (low, high), _ in fits])
    assert np.ptp(np.reshape([fit.elo for fit in fits], (-1, 10)), axis=1).max() <= 100
    assert np.mean([fit.misfit is not None for fit in fits]) >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize(("thrown_away", "precision"), [(0.03, 50), (0.1, 50), (0.03, 25)])
def test_rate_counts_the_games_that_a_player_throws_away_against_any_rung(thrown_away, precision):
    scores = (1 - thrown_away) * expected_score(1000 - np.array(LADDER))
    tried = np.arange(500, 1000)
    totals = expected_score(tried[:, None] - np.array(LADDER)).sum(1)
    truth, rng = tried[abs(totals - scores.sum()).argmin()], np.random.default_rng(0)
    fits = [simulate_rating(rng, scores, precision=precision)[0] for _ in range(40)]
    assert np.mean([fit.elo for fit in fits]) == pytest.approx(truth, abs=25)


def seeds_of(rng, count, mean, spread):
    """Each seed's true Elo is off by `spread`, and its rating by the 18 of a default `rate`."""
    elos = rng.normal(mean, spread, count) + rng.normal(0, 18, count)
    return [SeedRating(elo=elo, interval=(elo - 50, elo + 50), error=18) for elo in elos]


@pytest.mark.parametrize("seeds", [3, 5, 10])
@pytest.mark.parametrize("spreads", [(0, 0), (30, 30), (200, 200), (20, 200)])
def test_the_interval_of_a_difference_covers_the_truth(seeds, spreads):
    rng, hits, called_different = np.random.default_rng(0), [], []
    for _ in range(2000):
        methods = {
            name: seeds_of(rng, seeds, 0, one) for name, one in zip("ab", spreads, strict=True)
        }
        (one,) = compare_methods(methods)
        hits.append(one.interval[0] <= 0 <= one.interval[1])
        called_different.append("is stronger" in one.verdict)
    assert_covers(f"a difference, {seeds} seeds that spread by {spreads}", hits)
    assert called_different == [not hit for hit in hits]
    if spreads[0] == spreads[1]:  # two standard errors of this simulation are 1%
        assert np.mean(called_different) <= 0.05 + 0.01


def test_a_comparison_has_welchs_interval_and_the_share_of_pairs_of_seeds():
    def rated(*elos):
        return [SeedRating(elo=elo, interval=(elo - 50, elo + 50), error=18) for elo in elos]

    a, b = [900, 1000, 1100], [1000, 1400, 1500, 1600, 1700]
    (one,) = compare_methods({"a": rated(*a), "b": rated(*b)})
    welch = scipy.stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert (one.difference, one.probability) == (-440, pytest.approx(1.5 / 15))
    assert one.interval == pytest.approx(welch, abs=0.06)
    assert one.verdict == f"b is stronger than a, by {-welch[1]:.0f} to {-welch[0]:.0f} Elo."
    (alike,) = compare_methods({"a": rated(10, 10, 10), "b": rated(0, 0, 0)})
    assert alike.interval[0] < 0
    (few,) = compare_methods({"a": rated(*a), "b": rated(0, 900)})
    assert (few.interval, few.verdict[:13]) == (None, "Too few seeds")
    assert mean_rating(rated(-121, 875)).interval is None
