"""One player's Elo from its matches against the ladder's rungs, and which of them it meets next.

No rating predicts every match exactly: a player's form against one opponent is taken to differ
from its rating by a normal random effect, which grows with the gap between the two.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quintaquark.arena.stats.elo import ELO_PER_LOGIT, expected_score
from quintaquark.arena.stats.intervals import TAIL, Floats, Interval, Z

#: By level, how many pairs against that rung gave the player 0 to 4 half points.
PairsByLevel = Mapping[int, Sequence[int]]

#: The random effect's standard deviation in Elo: between equals, and per point of gap.
EFFECT, PER_GAP = 20.0, 0.1
#: The level of the test of fit.
_SIGNIFICANCE = 0.025
#: The leads in Elo at which likelihoods are computed, and their log-probabilities of a win.
_LEADS = np.arange(-1800.0, 1801.0, 10.0)
_LOG_WIN = -np.logaddexp(0, -_LEADS / ELO_PER_LOGIT)
#: Ratings are tried in these steps, up to so far beyond the scale.
_STEP, _BEYOND = 5.0, 1200.0
#: The variance of pairs is pooled with this much of that of independent games.
_PRIOR_SQUARES = 1.0
#: In Elo. A clean sweep of a million games implies less.
_WIDEST_LEAD = 3000
#: Scores are kept so far from 0 and 1, where no finite lead would explain them.
_LEAST_SCORE = 1e-3
#: A score's variance counts these too, at half the lead, so that a short clean sweep keeps some.
_IMAGINED_GAMES = 4
#: Rungs get their games by the results so far, which adds this much variance in simulation.
_ADAPTIVE = 1.3

#: Games against a rung: in a first probe, and in each later round.
PROBE, ROUND = 16, 32
#: In Elo: the longest stride beyond the rungs met so far, and the farthest rung that is near.
STRIDE, _NEAR = 400, 320
#: Rungs get slower as they get stronger, so the near ones are sought this far below the player.
AIM_BELOW = 40
_RUNGS_A_ROUND = 3
#: One match has so many games, against a rung this far below. A player that throws away a few
#: games in a hundred seems to fit the near rungs, but takes far fewer points from the whole ladder.
_CHECK_GAMES, _CHECK_LEAD = 320, 1200
#: It comes at this precision if a finer one is asked for, which might use up the games.
_CHECK_PRECISION = 50
#: A misfit meets ever stronger rungs, until it scores no more than this.
_OUTCLASSED = 0.05
#: A misfit's interval holds only the luck of its games, and no allowance for form. At this share
#: of the precision, its rating repeats as closely as any other player's.
_MISFIT_PRECISION = 3 / 4


class Performance(NamedTuple):
    elo: float
    interval: Interval
    #: The level of the rung that fits worst, if the results fit no single rating.
    misfit: int | None


def fit_player(ladder: Sequence[float], pairs: PairsByLevel) -> Performance:
    """The rating's posterior median and central interval, and a likelihood-ratio test of fit.

    `ladder` has the rungs' ratings by level. The prior is flat across it, and falls off beyond.
    """
    from scipy.special import chdtri

    games, scores = _effective_games(pairs)
    tried = np.arange(min(ladder) - _BEYOND, max(ladder) + _BEYOND, _STEP)
    # By rung and lead, the binomial likelihood: first without the random effect, then with it.
    logs = games[:, None] * (np.outer(scores, _LOG_WIN) + np.outer(1 - scores, _LOG_WIN[::-1]))
    by_lead = np.log(np.exp(logs - logs.max(1, keepdims=True)) @ _effects() + np.finfo(float).tiny)
    by_rating = np.array(
        [np.interp(tried - ladder[k], _LEADS, row) for k, row in zip(pairs, by_lead, strict=True)]
    )

    # Half a win against the bottom of the ladder and half a loss against its top.
    beyond = np.array([min(ladder) - tried, tried - max(ladder)]) / ELO_PER_LOGIT
    log_posterior = by_rating.sum(0) - np.logaddexp(0, beyond).sum(0) / 2
    mass = np.exp(log_posterior - log_posterior.max())
    below = (mass.cumsum() - mass / 2) / mass.sum()
    low, elo, high = np.interp([TAIL, 0.5, 1 - TAIL], below, tried).tolist()

    deviances = 2 * (by_rating.max(1) - by_rating[:, by_rating.sum(0).argmax()])
    fits = len(pairs) == 1 or deviances.sum() <= chdtri(len(pairs) - 1, _SIGNIFICANCE)
    return Performance(elo, (low, high), None if fits else list(pairs)[deviances.argmax()])


def ladder_performance(
    ladder: Sequence[float], pairs: PairsByLevel
) -> tuple[float, Interval, Floats]:
    """The Elo that would take as many points as the player does, from one game against each rung.

    Every rung weighs the same, however often it was played, so this is defined for a player that
    fits no rating too. The score against an unplayed rung follows from those of its neighbours.

    Returns:
        That Elo, its interval, and by level the variance of the score.
    """
    levels, rungs = sorted(pairs), np.array(ladder, np.float64)
    games, played = _effective_games({level: pairs[level] for level in levels})
    played = played.clip(_LEAST_SCORE, 1 - _LEAST_SCORE)
    implied = rungs[levels] + ELO_PER_LOGIT * np.log(played / (1 - played))
    scores = expected_score(np.interp(rungs, rungs[levels], implied) - rungs)
    elo = _rating_that_scores(scores.sum(), rungs)

    variances = np.square(scores * (1 - scores))  # an unplayed rung may be off by a logit
    imagined = _IMAGINED_GAMES * expected_score((elo - rungs[levels]) / 2)
    smoothed = (games * played + imagined) / (games + _IMAGINED_GAMES)
    variances[levels] = smoothed * (1 - smoothed) / games
    ends = scores.sum() + Z * np.sqrt(_ADAPTIVE * variances.sum()) * np.array([-1, 1])
    ends = ends.clip(_LEAST_SCORE**2, len(rungs) - _LEAST_SCORE**2)
    low, high = (_rating_that_scores(points, rungs) for points in ends)
    return elo, (low, high), variances


def performance_rating(games: Sequence[tuple[float, float]], prior: float) -> float:
    """The likeliest Elo, given each game's (opponent's rating, score).

    One imagined draw against a player rated `prior` keeps it finite after a clean sweep.
    """
    opponents, scores = np.array([(prior, 0.5), *games]).T
    return _rating_that_scores(scores.sum(), opponents)


def _rating_that_scores(points: float, opponents: Floats) -> float:
    """The Elo that is expected to take so many points from one game against each opponent."""
    from scipy.optimize import brentq

    bounds = opponents.min() - _WIDEST_LEAD, opponents.max() + _WIDEST_LEAD
    return float(brentq(lambda elo: expected_score(elo - opponents).sum() - points, *bounds))


def _effective_games(by_level: PairsByLevel) -> tuple[Floats, Floats]:
    """By rung, how many independent games its pairs are worth, and the score."""
    pairs = np.array(list(by_level.values()), np.float64)
    outcomes, counts = np.linspace(0, 1, pairs.shape[1]), pairs.sum(1)
    scores = pairs @ outcomes / counts
    squares = (pairs * np.square(outcomes - scores[:, None])).sum()
    if_independent = (counts - 1) @ (scores * (1 - scores)) / 2
    return 2 * counts * (if_independent + _PRIOR_SQUARES) / (squares + _PRIOR_SQUARES), scores


@functools.cache
def _effects() -> Floats:
    """`[form, lead]`: the chance that a player with this lead in rating shows that one in play."""
    deviation = np.hypot(EFFECT, PER_GAP * _LEADS)
    density: Floats = np.exp(-np.square((_LEADS[:, None] - _LEADS) / deviation) / 2)
    density /= density.sum(0)
    return density


@dataclass
class Schedule:
    """The rounds of one rating."""

    #: The rungs' ratings, by level.
    ladder: Sequence[float]
    #: The levels that the player meets first, the weaker one first.
    classic: Sequence[int]
    #: The most games, and the half-width in Elo of an interval that is enough.
    games: int
    precision: int
    #: Whether the results have at some point fitted no single rating.
    uneven: bool = False
    #: Whether the player has had a long match against a weak rung.
    checked: bool = False

    def rating(self, pairs: PairsByLevel) -> Performance:
        fit = fit_player(self.ladder, pairs)
        self.uneven |= fit.misfit is not None
        if self.uneven:
            return Performance(*ladder_performance(self.ladder, pairs)[:2], fit.misfit)
        return fit

    def next_round(self, pairs: PairsByLevel, played: int) -> dict[int, int]:
        """By level, how many games to play. It is empty once the rating is known well enough.

        `played` counts the games so far, with those that a forfeit keeps out of `pairs`.
        """
        left, due = self.games - played, {}
        wanted = self._wanted(pairs, left) if pairs else dict.fromkeys(self.classic, ROUND)
        for level, count in wanted.items():
            if left > 0:
                due[level] = min(count, left)
                left -= count
        return due

    def _wanted(self, pairs: PairsByLevel, left: int) -> dict[int, int]:
        elo, (low, high), _ = self.rating(pairs)
        if self.uneven:
            return self._across_the_ladder(pairs)
        ladder = np.array(self.ladder)
        met = ladder[list(pairs)]
        nearest = int(abs(ladder - np.clip(elo, met.min() - STRIDE, met.max() + STRIDE)).argmin())
        if nearest not in pairs:
            return {nearest: PROBE}
        if not self.checked and high - low <= 2 * max(self.precision, _CHECK_PRECISION):
            self.checked = left >= _CHECK_GAMES
            weak = int(abs(ladder - min(elo - _CHECK_LEAD, ladder[self.classic[0]])).argmin())
            return {weak: _CHECK_GAMES}
        if high - low <= 2 * self.precision:
            return {}
        by_distance = abs(ladder - elo + AIM_BELOW).argsort(kind="stable").tolist()
        near = [k for k in by_distance if k != nearest and abs(ladder[k] - elo) <= _NEAR]
        return dict.fromkeys([nearest, *near][:_RUNGS_A_ROUND], ROUND)

    def _across_the_ladder(self, pairs: PairsByLevel) -> dict[int, int]:
        """Every rung up to one that it hardly beats; then those that narrow the interval most."""
        top = max(pairs)
        score = np.average(np.linspace(0, 1, len(pairs[top])), weights=pairs[top])
        levels = range(min(top + 1 + int(score > _OUTCLASSED), len(self.ladder)))
        if unmet := [level for level in reversed(levels) if level not in pairs]:
            return dict.fromkeys(unmet, PROBE)
        _, (low, high), variances = ladder_performance(self.ladder, pairs)
        if high - low <= 2 * self.precision * _MISFIT_PRECISION:
            return {}
        by_gain = sorted(pairs, key=lambda level: -variances[level] / sum(pairs[level]))
        return dict.fromkeys(by_gain[:_RUNGS_A_ROUND], ROUND)
