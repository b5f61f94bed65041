"""A sequential probability ratio test on the openings' scores, as computer chess uses it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from quintaquark.arena.results import Verdict
from quintaquark.arena.stats.intervals import Interval
from quintaquark.games import UsageError

MAX_ELO = 1000
#: Gives every score some weight, so that the likelihood's maximum is inside its range.
_FLOOR = 1e-3


def expected_score(elo: float) -> float:
    return 1 / (1 + math.pow(10, -elo / 400))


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

    def llr(self, pairs: Sequence[int]) -> float:
        """`pairs` counts the openings by their score, from 0 to 1 in equal steps."""
        return _misfit(pairs, expected_score(self.elo0)) - _misfit(pairs, expected_score(self.elo1))

    def verdict(self, pairs: Sequence[int]) -> Verdict:
        llr, (low, high) = self.llr(pairs), self.bounds
        return "stronger" if llr >= high else "not stronger" if llr <= low else "undecided"


def _misfit(pairs: Sequence[int], mean: float) -> float:
    """The log-likelihood that is lost by holding the distribution of scores to this mean."""
    from scipy.optimize import brentq

    cells = [(count + _FLOOR, index / (len(pairs) - 1) - mean) for index, count in enumerate(pairs)]
    # The likeliest such distribution divides each frequency by 1 + tilt × (score − mean).
    inside = 1 - 1e-12
    tilt = brentq(
        lambda tilt: sum(count * gap / (1 + tilt * gap) for count, gap in cells),
        -inside / (1 - mean),
        inside / mean,
    )
    return sum(count * math.log1p(tilt * gap) for count, gap in cells)
