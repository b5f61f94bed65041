"""Comparing methods, each by the ratings of its training seeds."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from quintaquark.arena.formats import TextTable, elo_range
from quintaquark.arena.results import EloEstimate, Frozen
from quintaquark.arena.stats.intervals import Interval, difference_interval, student_interval

#: With two seeds, an interval across them reaches 12.7 standard errors, and says nothing.
FEWEST_SEEDS = 3
#: Of more pairs than this, a table shows only those of the first method.
_MOST_PAIRS_SHOWN = 10


class SeedRating(Frozen):
    """What a comparison needs of one seed's rating."""

    elo: float
    interval: Interval
    #: The standard error that the luck of its games alone leaves.
    error: float


class MethodComparison(Frozen):
    a: str
    b: str
    #: The mean Elo of a's seeds less that of b's.
    difference: float
    #: Its 95% interval over seeds and games. None if a method has fewer than three seeds.
    interval: Interval | None
    #: The share of the pairs of seeds in which a's has the higher Elo. A tie counts a half.
    probability: float
    verdict: str


def mean_rating(seeds: Sequence[SeedRating]) -> EloEstimate:
    """Student's interval, but never a narrower one than the seeds' own. One seed keeps its own."""
    elos = np.array([one.elo for one in seeds])
    elo = round(float(elos.mean()), 1)
    if len(seeds) < FEWEST_SEEDS:
        return EloEstimate(elo=elo, interval=seeds[0].interval if len(seeds) == 1 else None)
    low, high = np.array([one.interval for one in seeds]).mean(0).tolist()
    least, most = student_interval(elos)
    return EloEstimate(elo=elo, interval=(round(min(low, least), 1), round(max(high, most), 1)))


def seed_warnings(counts: Mapping[str, int]) -> Iterator[str]:
    """What the number of each method's rated seeds leaves out."""
    if few := [name for name, count in counts.items() if count == FEWEST_SEEDS - 1]:
        yield f"Two seeds are too few for an interval of the Elo: {', '.join(few)}."


def compare_methods(methods: Mapping[str, Sequence[SeedRating]]) -> list[MethodComparison]:
    """Each pair, in the order given."""
    return [_compared(a, b, methods[a], methods[b]) for a, b in itertools.combinations(methods, 2)]


def _compared(a: str, b: str, *methods: Sequence[SeedRating]) -> MethodComparison:
    first, second = elos = [np.array([one.elo for one in seeds]) for seeds in methods]
    difference, interval = round(float(first.mean() - second.mean()), 1), None
    if min(map(len, methods)) < FEWEST_SEEDS:
        verdict = (
            f"Too few seeds to tell {a} from {b}: they have {len(first)} and {len(second)}, "
            f"and each needs {FEWEST_SEEDS}."
        )
    else:
        errors = [np.array([one.error for one in seeds]) for seeds in methods]
        low, high = (round(end, 1) for end in difference_interval(elos, errors))
        interval = low, high
        if low > 0 or high < 0:
            better, worse = (a, b) if low > 0 else (b, a)
            least, most = sorted((abs(low), abs(high)))
            verdict = f"{better} is stronger than {worse}, by {least:.0f} to {most:.0f} Elo."
        else:
            verdict = (
                f"These seeds do not tell {a} from {b}: the first may be up to {high:.0f} Elo "
                f"stronger, or up to {abs(low):.0f} weaker."
            )
    probability = float(np.sign(first[:, None] - second).mean() + 1) / 2
    return MethodComparison(
        a=a, b=b, difference=difference, interval=interval, probability=probability, verdict=verdict
    )


def comparison_tables(comparisons: Sequence[MethodComparison]) -> list[TextTable]:
    """One table, or none if nothing was compared."""
    shown, notes = comparisons, []
    if len(comparisons) > _MOST_PAIRS_SHOWN:
        shown = [one for one in comparisons if one.a == comparisons[0].a]
        notes = [
            f"The JSON has all {len(comparisons):,} pairs. Among so many, some equal methods "
            "will seem to differ."
        ]
    rows = []
    for one in shown:
        cells = f"{one.difference:+z.0f}", elo_range(one.interval), f"{one.probability:.0%}"
        rows.append([f"{one.a} against {one.b}", *cells])
    header = ["Pair", "Elo difference", "95% interval", "A seed beats a seed"]
    notes = [*(one.verdict for one in shown), *notes]
    return [TextTable("Comparisons", header, rows, notes)] if rows else []
