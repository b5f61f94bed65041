"""Which rungs of the ladder a player meets next, and the rating that its results give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from quintaquark.arena.stats.performance import (
    PairsByLevel,
    Performance,
    fit_player,
    ladder_performance,
)

#: Games against a rung: in a first probe, and in each later round.
PROBE, ROUND = 16, 32
#: In Elo: the longest stride beyond the rungs met so far, and the farthest rung that is near.
STRIDE, _NEAR = 400, 320
#: Rungs get slower as they get stronger, so the near ones are sought this far below the player.
AIM_BELOW = 40
_RUNGS_A_ROUND = 3
#: A misfit meets ever stronger rungs, until it scores no more than this.
_OUTCLASSED = 0.05
#: A misfit's interval holds only the luck of its games, and no allowance for form. At this share
#: of the precision, its rating repeats as closely as any other player's.
_MISFIT_PRECISION = 3 / 4


@dataclass
class Schedule:
    """The rounds of one rating."""

    #: The rungs' ratings, by level.
    ladder: Sequence[float]
    #: The levels that the player meets first.
    classic: Sequence[int]
    #: The most games, and the half-width in Elo of an interval that is enough.
    games: int
    precision: int
    #: Whether the results have at some point fitted no single rating.
    uneven: bool = False

    def rating(self, pairs: PairsByLevel) -> Performance:
        fit = fit_player(self.ladder, pairs)
        self.uneven |= fit.misfit is not None
        if self.uneven:
            return Performance(*ladder_performance(self.ladder, pairs)[:2], fit.misfit)
        return fit

    def next_round(self, pairs: PairsByLevel) -> dict[int, int]:
        """By level, how many games to play. It is empty once the rating is known well enough."""
        left, due = self.games - 2 * sum(map(sum, pairs.values())), {}
        wanted = self._wanted(pairs) if pairs else dict.fromkeys(self.classic, ROUND)
        for level, count in wanted.items():
            if left > 0:
                due[level] = min(count, left)
                left -= count
        return due

    def _wanted(self, pairs: PairsByLevel) -> dict[int, int]:
        elo, (low, high), _ = self.rating(pairs)
        if self.uneven:
            return self._across_the_ladder(pairs)
        ladder = np.array(self.ladder)
        met = ladder[list(pairs)]
        nearest = int(abs(ladder - np.clip(elo, met.min() - STRIDE, met.max() + STRIDE)).argmin())
        if nearest not in pairs:
            return {nearest: PROBE}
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
