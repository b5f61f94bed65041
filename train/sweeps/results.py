"""A sweep's comparison. The fields are the keys of `--json`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import numpy as np
from matplotlib.ticker import EngFormatter
from pydantic import Field

from quintaquark.arena.formats import TextTable, percent, percent_range
from quintaquark.arena.results import Estimate, Frozen, Result
from quintaquark.games.rules import Int64s
from quintaquark.train.sweeps.evaluation import CheckpointScore, Scorer, Scores
from quintaquark.train.sweeps.grid import Trial

Unit = Literal["steps", "seconds"]
#: Random openings coincide now and then. A note tells when fewer than this share are distinct.
_MOSTLY_DISTINCT = 0.9


class Point(Estimate):
    """Means over the seeds, and the score's interval across them."""

    steps: float
    seconds: float


class SweepRun(Frozen):
    seed: int
    #: Inside the sweep's folder.
    folder: str
    weights_hash: str
    score: float
    steps: int
    seconds: float
    #: This run alone, at each of its checkpoints.
    curve: list[Point] = Field(default_factory=list)


class Variant(Point):
    name: str
    settings: dict[str, Any]
    runs: list[SweepRun]
    #: A point for each checkpoint; the last is the variant's own.
    curve: list[Point]
    #: How many different openings its benchmark had. Repeats do not narrow an interval.
    distinct_openings: int | None = None

    @property
    def distinct_runs(self) -> list[SweepRun]:
        """The runs that count: one for each set of final weights."""
        return list({run.weights_hash: run for run in reversed(self.runs)}.values())[::-1]


class Failure(Frozen):
    variant: str
    seed: int
    reason: str


class SweepResult(Result):
    """The variants of a sweep, compared by their scores against one opponent.

    Attributes:
        config: The recipe or file that was swept.
        game: "quinta" or "quark".
        against: The opponent that scored the runs.
        games: The games that each checkpoint played.
        seeds: The training seeds of each variant.
        budget: What the runs' budgets are in, "steps" or "seconds".
        variants: Best first, each with its `name`, `settings`, `score`, `interval`, `runs` and
            `curve`. One with a failed run is left out, since its other seeds would flatter it.
        failures: The `variant`, `seed` and `reason` of each run that failed in training, or whose
            benchmark held a forfeit.
        openings: "random", or the book that the games began from.
        warnings: Lines that tell of failures, of equal weights and of repeated openings.
    """

    config: str
    game: str
    against: str
    games: int
    seeds: list[int]
    budget: Unit
    variants: list[Variant]
    failures: list[Failure]
    openings: str = "random"

    @property
    def conditions(self) -> str:
        return self.openings

    def _tables(self) -> list[TextTable]:
        """The comparison as text, which `print`, `to_markdown` and `to_latex` lay out.

        Returns:
            One table, with a row for each variant.
        """
        rows = [
            [
                variant.name,
                percent(variant.score),
                percent_range(variant.interval),
                percent(min(run.score for run in variant.runs)),
                percent(max(run.score for run in variant.runs)),
                EngFormatter(places=1, sep="")(variant.steps),
                f"{variant.seconds / 60:.1f}",
            ]
            for variant in self.variants
        ]
        header = ["Variant", "Score", "95% interval", "Worst", "Best", "Steps", "Minutes"]
        title = f"{Path(self.config).stem} against {self.against}"
        return [TextTable(title, header, rows, [method_of(self)], self.warnings)]

    def _warnings(self) -> Iterator[str]:
        for failure in self.failures:
            yield f"Failed: {failure.variant}, seed {failure.seed}: {failure.reason}"
        for one in self.variants:
            if (distinct := len(one.distinct_runs)) < len(one.runs):
                yield (
                    f"{one.name}: runs with equal weights count once, which leaves {distinct} of "
                    f"{len(one.runs)} seeds."
                )
        fewest = min((one.distinct_openings or self.games for one in self.variants), default=0)
        if fewest < _MOSTLY_DISTINCT * self.games / 2:
            yield f"The openings repeat, so the intervals rest on the {fewest:,} distinct ones."


def method_of(result: SweepResult) -> str:
    book = "" if result.openings == "random" else f", from the openings {result.openings:.15}"
    games = f"{result.games:,} games for each checkpoint{book}."
    if len(result.seeds) == 1:
        return f"One seed: the 95% intervals leave out the luck of training. {games}"
    return f"Means of {len(result.seeds)} seeds, with 95% intervals across them. {games}"


def variant_of(
    trials: Sequence[Trial], scores: Mapping[str, Scores], scorer: Scorer, budget: Unit
) -> Variant:
    """`trials` differ only in their seeds, and `scores` are by their names."""
    ids = scorer.conditions.opening_ids(np.arange(scorer.evaluation.games // 2))
    distinct, openings = np.unique(ids, return_inverse=True)
    runs = []
    by_weights: dict[str, list[CheckpointScore]] = {}
    for trial in trials:
        saved = scores[str(trial)]
        by_weights.setdefault(saved.weights_hash, saved.marks)
        curve = [_point([mark], openings) for mark in saved.marks]
        run = SweepRun(
            seed=trial.config.seed,
            folder="/".join(trial.folder.parts[-2:]),
            weights_hash=saved.weights_hash,
            score=curve[-1].score,
            steps=saved.marks[-1].steps,
            seconds=saved.marks[-1].seconds,
            curve=curve,
        )
        runs.append(run)
    curve = [_point(alike, openings) for alike in _aligned(list(by_weights.values()), budget)]
    return Variant(
        **dict(curve[-1]),
        name=trials[0].variant,
        settings=trials[0].settings,
        runs=runs,
        curve=curve,
        distinct_openings=len(distinct),
    )


def _aligned(runs: Sequence[Sequence[CheckpointScore]], unit: Unit) -> list[list[CheckpointScore]]:
    """Checkpoints fall a little differently in each run, so each gives its nearest."""

    def shares(marks: Sequence[CheckpointScore]) -> Any:
        return np.array([getattr(mark, unit) for mark in marks]) / getattr(marks[-1], unit)

    return [
        [marks[np.abs(shares(marks) - share).argmin()] for marks in runs]
        for share in shares(min(runs, key=len))
    ]


def _point(marks: Sequence[CheckpointScore], openings: Int64s) -> Point:
    return Point(
        **dict(Estimate.of(np.stack([mark.by_pair for mark in marks]), openings)),
        steps=fmean(mark.steps for mark in marks),
        seconds=fmean(mark.seconds for mark in marks),
    )
