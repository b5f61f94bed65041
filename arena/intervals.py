"""95% intervals for scores."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

Interval = tuple[float, float]

CONFIDENCE = 0.95
Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
#: What a player can score over the two games of an opening.
PAIR_SCORES = np.linspace(0, 1, 5)
#: The variance of two imagined pairs, one won and one lost. It keeps a sample that shows no
#: spread from claiming certainty.
_DOUBT = 0.5


def wilson(share: float, trials: float) -> Interval:
    pull = Z * Z / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    return max(0.0, min(share, centre - reach)), min(1.0, max(share, centre + reach))


def paired_interval(pairs: Sequence[int]) -> Interval:
    """Wilson's interval on the number of independent trials that the pairs are worth.

    `pairs` counts the openings by their entry in `PAIR_SCORES`.
    """
    counts = np.asarray(pairs, np.float64)
    total = float(counts.sum())
    score = float(counts @ PAIR_SCORES) / total
    spread = float(counts @ (PAIR_SCORES - score) ** 2)
    dispersion = (spread + _DOUBT) / ((total - 1) * score * (1 - score) + _DOUBT)
    return wilson(score, total / min(dispersion, 1.0))
