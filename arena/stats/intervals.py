"""95% intervals for scores, and for differences between methods.

The two games of a pair share an opening, and so may several pairs. Games that share one are not
independent, so the unit of every interval is the distinct opening. `units` gives each pair the
number of its unit, from 0; without it, each pair is its own.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]
Floats = NDArray[np.float64]
Units = NDArray[np.int64]

#: The share of cases on either side of an interval.
TAIL = 0.025
Z = NormalDist().inv_cdf(1 - TAIL)
#: The sum of squares of two imagined openings, one won and one lost. It keeps a sample that shows
#: no variance from claiming certainty.
_PRIOR_SQUARES = 0.5


def wilson(share: float, trials: float) -> Interval:
    pull = Z * Z / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    return max(0.0, min(share, centre - reach)), min(1.0, max(share, centre + reach))


def effective_units(units: Units) -> float:
    """Kish's effective sample size: the number of units, or fewer if some hold more pairs."""
    return float(len(units) ** 2 / np.square(np.bincount(units)).sum())


def paired_interval(scores: Floats, units: Units | None = None) -> Interval:
    """Wilson's interval on the number of independent trials that the openings are worth.

    `scores` has each pair's mean score. The number of trials follows from the cluster-robust
    variance of their mean.
    """
    units = np.arange(len(scores)) if units is None else units
    count, score = effective_units(units), float(scores.mean())
    squares = float(np.square(np.bincount(units, scores - score) * count / len(scores)).sum())
    dispersion = (squares + _PRIOR_SQUARES) / ((count - 1) * score * (1 - score) + _PRIOR_SQUARES)
    return wilson(score, count / min(dispersion, 1.0))


def student_interval(values: Floats) -> Interval:
    """Student's interval for the mean of two or more values."""
    from scipy.special import stdtrit

    mean, error = float(values.mean()), float(values.std(ddof=1)) / math.sqrt(len(values))
    reach = float(stdtrit(len(values) - 1, 1 - TAIL)) * error
    return mean - reach, mean + reach


def difference_interval(values: Sequence[Floats], errors: Sequence[Floats]) -> Interval:
    """Welch's interval for the mean of `values[0]` less that of `values[1]`.

    Their spread holds the luck of seeds and of games alike. But a few may agree by chance, so it is
    never narrower than the 90% interval that their known `errors` give. A floor of 95% would make
    it cover more than it says.
    """
    from scipy.special import stdtrit

    counts = np.array([len(one) for one in values])
    variances = np.array([one.var(ddof=1) for one in values]) / counts + 1e-12
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    known = (np.array([np.square(one).mean() for one in errors]) / counts).sum()
    reach = max(
        float(stdtrit(freedom, 1 - TAIL)) * math.sqrt(variances.sum()),
        NormalDist().inv_cdf(1 - 2 * TAIL) * math.sqrt(known),
    )
    difference = float(values[0].mean() - values[1].mean())
    return difference - reach, difference + reach


def seeds_interval(scores: Floats, units: Units | None = None) -> Interval:
    """Student's interval across runs, from their scores by run and pair.

    The runs share their openings, whose luck their spread does not show, so the interval is
    never narrower than the paired one. A single run gets that one.
    """
    low, high = paired_interval(scores.mean(0), units)
    least, most = student_interval(scores.mean(1)) if len(scores) > 1 else (low, high)
    return max(0.0, min(low, least)), min(1.0, max(high, most))


def games_interval(scores: Floats, units: Units) -> Interval:
    """The interval of scores by run, pair and game, in which NaN marks a forfeit.

    Nobody knows how a forfeited game would have ended, so the interval allows for any result.
    """
    lost, won = (np.nan_to_num(scores, nan=result).mean(2) for result in (0.0, 1.0))
    return seeds_interval(lost, units)[0], seeds_interval(won, units)[1]
