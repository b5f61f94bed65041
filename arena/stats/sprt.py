"""The generalised sequential probability ratio test (SPRT) on pairs of games, as in chess."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from quintaquark.arena.stats.elo import expected_score
from quintaquark.arena.stats.intervals import Interval
from quintaquark.games import UsageError

Verdict = Literal["stronger", "not stronger", "undecided"]

MAX_ELO = 1000
#: Gives every score some weight, so that the likelihood's maximum is inside its range.
_FLOOR = 1e-3


@dataclass(frozen=True)
class Sprt:
    elo0: float
    elo1: float
    #: The chance of calling a lead of `elo0` stronger, and of missing one of `elo1`.
    error: float

    def __post_init__(self) -> None:
        if not -MAX_ELO <= self.elo0 < self.elo1 <= MAX_ELO:
            raise UsageError(
                f"elo0 must be below elo1, both within ±{MAX_ELO}, not {self.elo0} and {self.elo1}"
            )
        if not 0 < self.error < 0.5:
            raise UsageError(f"error must be above 0 and below 0.5, not {self.error}")

    @property
    def bounds(self) -> Interval:
        bound = math.log((1 - self.error) / self.error)
        return -bound, bound

    def llr(self, pairs: Sequence[int], units: int) -> float:
        """The log-likelihood ratio of `elo1` against `elo0`.

        `pairs` counts the pairs by their score, from 0 to 1 in equal steps. Together they weigh as
        much as their distinct openings, of which there are `units`.
        """
        counts = [count * units / sum(pairs) for count in pairs]
        means = expected_score(self.elo0), expected_score(self.elo1)
        return _misfit(counts, means[0]) - _misfit(counts, means[1])

    def verdict(self, llr: float) -> Verdict:
        low, high = self.bounds
        return "stronger" if llr >= high else "not stronger" if llr <= low else "undecided"


def _misfit(counts: Sequence[float], mean: float) -> float:
    """The log-likelihood that is lost by holding the distribution of scores to this mean."""
    from scipy.optimize import brentq

    cells = [(count + _FLOOR, k / (len(counts) - 1) - mean) for k, count in enumerate(counts)]
    # The likeliest such distribution divides each frequency by 1 + tilt × (score − mean).
    inside = 1 - 1e-12
    tilt = brentq(
        lambda tilt: sum(count * gap / (1 + tilt * gap) for count, gap in cells),
        -inside / (1 - mean),
        inside / mean,
    )
    return sum(count * math.log1p(tilt * gap) for count, gap in cells)
