"""95% intervals for scores."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Interval = tuple[float, float]
Floats = NDArray[np.float64]

#: The share of cases on either side of an interval.
TAIL = 0.025
_Z = NormalDist().inv_cdf(1 - TAIL)
#: The spread of two imagined openings, one won and one lost. It keeps a sample that shows no
#: spread from claiming certainty.
_DOUBT = 0.5


def wilson(share: float, trials: float) -> Interval:
    pull = _Z * _Z / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    return max(0.0, min(share, centre - reach)), min(1.0, max(share, centre + reach))


def paired_interval(scores: Floats) -> Interval:
    """Wilson's interval on the number of independent trials that the openings are worth.

    `scores` has the mean score of each opening's games.
    """
    count, score = len(scores), float(scores.mean())
    spread = count * float(scores.var())
    dispersion = (spread + _DOUBT) / ((count - 1) * score * (1 - score) + _DOUBT)
    return wilson(score, count / min(dispersion, 1.0))


def seeds_interval(scores: Floats) -> Interval:
    """Student's interval across two or more runs, from their scores by run and opening.

    The runs share their openings, whose luck their spread does not show, so the interval is
    never narrower than the paired one.
    """
    from scipy.special import stdtrit

    by_run = scores.mean(1)
    mean, error = float(by_run.mean()), float(by_run.std(ddof=1)) / math.sqrt(len(by_run))
    reach = float(stdtrit(len(by_run) - 1, 1 - TAIL)) * error
    low, high = paired_interval(scores.mean(0))
    return max(0.0, min(low, mean - reach)), min(1.0, max(high, mean + reach))
