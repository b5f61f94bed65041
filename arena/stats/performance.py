"""One player's Elo from its matches against opponents of known rating.

No rating predicts every match exactly: a player's form against one opponent is taken to differ
from its rating by a normal random effect, which grows with the gap between the two.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from quintaquark.arena.stats.elo import ELO_PER_LOGIT
from quintaquark.arena.stats.intervals import TAIL, Floats, Interval

#: The random effect's standard deviation in Elo: between equals, and per point of gap.
EFFECT, PER_GAP = 20.0, 0.1
#: The test of fit allows for effects this many times as large, and has this significance level.
_ALLOWANCE, _SIGNIFICANCE = 2.0, 0.01
#: The leads in Elo at which likelihoods are computed, and their log-probabilities of a win.
_LEADS = np.arange(-1800.0, 1801.0, 10.0)
_LOG_WIN = -np.logaddexp(0, -_LEADS / ELO_PER_LOGIT)
#: Ratings are tried in these steps, up to so far beyond the scale.
_STEP, _BEYOND = 5.0, 1200.0
#: The variance of pairs is pooled with this much of that of independent games.
_PRIOR_SQUARES = 1.0
#: In Elo. A clean sweep of a million games implies less.
_WIDEST_LEAD = 3000


class Performance(NamedTuple):
    elo: float
    interval: Interval
    #: The index of the opponent that fits worst, if the results fit no single rating.
    misfit: int | None
    #: The factor by which results that do not fit call for a wider interval; otherwise 1.
    stretch: float

    @property
    def stretched(self) -> Interval:
        low, high = (self.elo + self.stretch * (end - self.elo) for end in self.interval)
        return low, high


def fit_player(
    opponents: Sequence[float], pairs: Sequence[Sequence[int]], scale: Interval
) -> Performance:
    """The rating's posterior median and central interval, and a likelihood-ratio test of fit.

    `pairs[j]` counts the pairs against the opponent rated `opponents[j]` that gave 0 to 4 half
    points. The prior is flat within `scale` and falls off beyond it.
    """
    from scipy.special import chdtri

    games, scores = _effective_games(np.array(pairs, np.float64))
    tried = np.arange(scale[0] - _BEYOND, scale[1] + _BEYOND, _STEP)
    # By opponent and lead, the binomial likelihood without the random effect.
    logs = games[:, None] * (np.outer(scores, _LOG_WIN) + np.outer(1 - scores, _LOG_WIN[::-1]))
    binomial = np.exp(logs - logs.max(1, keepdims=True))

    def log_likelihoods(allowance: float) -> Floats:
        """By opponent and tried rating."""
        by_lead = np.log(binomial @ _effects(allowance) + np.finfo(float).tiny)
        return np.array(
            [
                np.interp(tried - elo, _LEADS, row)
                for elo, row in zip(opponents, by_lead, strict=True)
            ]
        )

    # Half a win against the bottom of the scale and half a loss against its top.
    beyond = np.array([scale[0] - tried, tried - scale[1]]) / ELO_PER_LOGIT
    log_posterior = log_likelihoods(1.0).sum(0) - np.logaddexp(0, beyond).sum(0) / 2
    mass = np.exp(log_posterior - log_posterior.max())
    below = (mass.cumsum() - mass / 2) / mass.sum()
    low, elo, high = np.interp([TAIL, 0.5, 1 - TAIL], below, tried).tolist()

    lenient, freedom = log_likelihoods(_ALLOWANCE), len(opponents) - 1
    deviances = 2 * (lenient.max(1) - lenient[:, lenient.sum(0).argmax()])
    if not freedom or deviances.sum() <= chdtri(freedom, _SIGNIFICANCE):
        return Performance(elo, (low, high), None, 1.0)
    stretch = float(np.sqrt(deviances.sum() / freedom))
    return Performance(elo, (low, high), int(deviances.argmax()), stretch)


def performance_rating(games: Sequence[tuple[float, float]], prior: float) -> float:
    """The likeliest Elo, given each game's (opponent's rating, score).

    One imagined draw against a player rated `prior` keeps it finite after a clean sweep.
    """
    opponents, scores = np.array([(prior, 0.5), *games]).T
    return _rating_that_scores(scores.sum(), opponents)


def _rating_that_scores(points: float, opponents: Floats) -> float:
    """The Elo that is expected to take so many points from one game against each opponent."""
    from scipy.optimize import brentq
    from scipy.special import expit

    def surplus(elo: float) -> float:
        return float(expit((elo - opponents) / ELO_PER_LOGIT).sum() - points)

    return float(brentq(surplus, opponents.min() - _WIDEST_LEAD, opponents.max() + _WIDEST_LEAD))


def _effective_games(pairs: Floats) -> tuple[Floats, Floats]:
    """By opponent, how many independent games its pairs are worth, and the score."""
    outcomes, counts = np.linspace(0, 1, pairs.shape[1]), pairs.sum(1)
    scores = pairs @ outcomes / counts
    squares = (pairs * np.square(outcomes - scores[:, None])).sum()
    if_independent = (counts - 1) @ (scores * (1 - scores)) / 2
    return 2 * counts * (if_independent + _PRIOR_SQUARES) / (squares + _PRIOR_SQUARES), scores


@functools.cache
def _effects(allowance: float) -> Floats:
    """`[form, lead]`: the chance that a player with this lead in rating shows that one in play."""
    deviation = allowance * np.hypot(EFFECT, PER_GAP * _LEADS)
    density: Floats = np.exp(-np.square((_LEADS[:, None] - _LEADS) / deviation) / 2)
    density /= density.sum(0)
    return density
