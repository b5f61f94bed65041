"""A sweep's comparison. The fields are the keys of `--json`."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import numpy as np
from matplotlib.ticker import EngFormatter
from pydantic import Field

from quintaquark.arena.formats import TextTable, elo_range, elo_text, percent, percent_range
from quintaquark.arena.ladder import scale_conditions
from quintaquark.arena.methods import (
    FEWEST_SEEDS,
    MethodComparison,
    compare_methods,
    comparison_tables,
    mean_rating,
    seed_warnings,
)
from quintaquark.arena.results import Estimate, Frozen, Result, Setting
from quintaquark.arena.stats.intervals import Interval, seeds_interval, student_interval
from quintaquark.games import UsageError
from quintaquark.games.rules import Int64s
from quintaquark.train.sweeps.evaluation import THE_RUN, CheckpointScore, Scorer, Scores, renamed
from quintaquark.train.sweeps.grid import Trial, Unit

Run = TypeVar("Run", "SweepRun", Scores)
#: Random openings coincide now and then. A note tells when fewer than this share are distinct.
_MOSTLY_DISTINCT = 0.9


class Point(Estimate):
    """Means over the seeds, and intervals across them."""

    steps: float
    seconds: float
    #: Runs of earlier releases stored only their wall time, on one thread, which stands for it.
    cpu_seconds: float | None = None
    elo: float | None = None
    elo_interval: Interval | None = None

    @property
    def cpu_minutes(self) -> float:
        return (self.cpu_seconds or self.seconds) / 60


class SweepRun(Frozen):
    seed: int
    #: Inside the sweep's folder.
    folder: str
    weights_hash: str
    score: float
    elo: float | None = None
    elo_interval: Interval | None = None
    #: Whether its results fit no single rating, or lie beyond the ladder.
    odd: bool = False
    steps: int
    seconds: float
    #: This run alone, at each of its checkpoints.
    curve: list[Point] = Field(default_factory=list)


class Variant(Point):
    name: str
    method: str | None = None
    settings: dict[str, Any]
    #: Those of its benchmark, in words.
    conditions: str | None = None
    #: Whether it trained on another board or layout than it is scored on.
    trained_elsewhere: bool = False
    runs: list[SweepRun]
    #: A point for each checkpoint; the last is the variant's own.
    curve: list[Point]
    #: How many different openings its benchmark had. Repeats do not narrow an interval.
    distinct_openings: int | None = None

    @property
    def distinct_runs(self) -> list[SweepRun]:
        return _distinct(self.runs)


class Failure(Frozen):
    variant: str
    seed: int
    reason: str

    def __str__(self) -> str:
        return f"Failed: {self.variant}, seed {self.seed}: {self.reason}"


class SweepResult(Result):
    """The variants of a sweep, ranked and compared.

    Attributes:
        config: The recipes or files that were swept.
        game: "quinta" or "quark".
        scale: The ladder's scale that ranks the variants. If it is None, their scores do.
        against: The opponent that scored the runs.
        games: The games that each checkpoint played against it.
        seeds: The training seeds of the first method.
        budget: What that method's budget is in, "steps" or "seconds".
        variants: Best first, each with its `name`, `method`, `settings`, `elo`, `elo_interval`,
            `score`, `interval`, `runs` and `curve`. One with a failed run is left out, since its
            other seeds would flatter it.
        comparisons: For each two variants `a` and `b`, the `difference` in Elo with its `interval`,
            the `probability` that a seed of `a` beats one of `b`, and a `verdict`.
        failures: The `variant`, `seed` and `reason` of each run that failed in training, or whose
            benchmark held a forfeit.
        openings: "random", or the name of the openings that the games began from.
        warnings: Lines that tell of failures, of equal weights and of repeated openings.
    """

    config: str
    game: str
    scale: str | None = None
    #: False for a sweep that a release without ratings began.
    rated: bool = False
    against: str
    games: int
    seeds: list[int]
    budget: Unit
    variants: list[Variant]
    comparisons: list[MethodComparison] = Field(default_factory=list)
    failures: list[Failure]
    openings: str = "random"

    @property
    def conditions(self) -> str:
        """The board or the pieces, the openings and the turn limit, in words."""
        own = {one.name: one.conditions or f"{self.openings} openings" for one in self.variants}
        if len(set(own.values())) == 1:
            return own[self.variants[0].name]
        return ". ".join(f"for {name}, {words}" for name, words in own.items())

    @property
    def _notes(self) -> list[str]:
        """How the numbers were made."""
        if self.scale:
            words = scale_in_words(self.scale)
            own = "" if words == self.conditions else f": {words}"
            ranking = f"Elo is on the scale {self.scale}, with Advanced at 1000{own}."
        elif self.rated:
            ranking = "No one scale of the ladder fits the game's options, so the score ranks them."
        else:
            ranking = "The score ranks them, as it did when the sweep began. For Elo, use suite."
        if len(self.seeds) == 1:
            seeds = "One seed: the 95% intervals leave out the luck of training."
        else:
            seeds = f"Means of {len(self.seeds)} seeds, with 95% intervals across them."
        return [ranking, f"{seeds} Scores are of {self.games:,} games against {self.against}."]

    def _tables(self) -> list[TextTable]:
        def row(one: Variant) -> list[str]:
            if self.scale:
                elos = [run.elo or 0.0 for run in one.runs]
                cells = [elo_text(one.elo), elo_range(one.elo_interval)]
                cells += [elo_text(min(elos)), elo_text(max(elos)), percent(one.score)]
            else:
                scores = [run.score for run in one.runs]
                cells = [percent(one.score), percent_range(one.interval)]
                cells += [percent(min(scores)), percent(max(scores))]
            steps = EngFormatter(places=1, sep="")(one.steps)
            return [one.name, *cells, steps, f"{one.cpu_minutes:.2f}"]

        header = ["Variant", "Elo" if self.scale else "Score", "95% interval", "Worst", "Best"]
        header += [*([f"Against {self.against:.20}"] if self.scale else []), "Steps", "CPU minutes"]
        methods = dict.fromkeys(one.method or Path(self.config).stem for one in self.variants)
        title = f"{', '.join(methods)}: by {'Elo' if self.scale else 'score'}"
        table = TextTable(title, header, list(map(row, self.variants)), self._notes)
        return [table, *comparison_tables(self.comparisons)]

    def _warnings(self) -> Iterator[str]:
        yield from map(str, self.failures)
        for one in self.variants:
            if (distinct := len(one.distinct_runs)) < len(one.runs):
                yield (
                    f"{one.name}: runs with equal weights count once, which leaves {distinct} of "
                    f"{len(one.runs)} seeds."
                )
            if one.trained_elsewhere:
                yield f"{one.name} is scored at the first method's game, not at its own."
            if odd := sum(run.odd for run in one.runs):
                yield (
                    f"{one.name}: {odd} of {len(one.runs)} runs fit no single rating or lie "
                    "beyond the ladder. quintaquark rate shows a run's score against each rung."
                )
        if self.scale:
            yield from seed_warnings({one.name: len(one.distinct_runs) for one in self.variants})
        fewest = min((one.distinct_openings or self.games for one in self.variants), default=0)
        if fewest < _MOSTLY_DISTINCT * self.games / 2:
            yield f"The openings repeat, so the intervals rest on the {fewest:,} distinct ones."


def scale_in_words(scale: str) -> str:
    return Setting(**scale_conditions(scale).setting).conditions


def result_of(
    config: str,
    trials: list[Trial],
    scorers: dict[str, Scorer],
    failures: list[Failure],
    rated: bool,
) -> SweepResult:
    """From the scores that the runs have saved."""
    failed = {failure.variant for failure in failures}
    variants, stated, ratings = [], {}, {}
    for name, scorer in scorers.items():
        if name not in failed:
            own = [trial for trial in trials if name in trial.variants]
            scores = [found for trial in own if (found := scorer.saved_scores(trial.folder))]
            variants.append(_variant(name, own, scores, scorer))
            stated[name] = renamed(scores[0].statement, THE_RUN, name)
            ratings[name] = [run.rating for run in _distinct(scores) if run.rating]
    if not variants:
        raise UsageError("{variant}, seed {seed} failed: {reason}".format(**dict(failures[0])))
    variants.sort(key=lambda one: -(one.score if one.elo is None else one.elo))
    ranked, best = {one.name: ratings[one.name] for one in variants}, scorers[variants[0].name]
    evaluation = best.evaluation
    return SweepResult(
        config=config,
        game=trials[0].config.game,
        statements={evaluation.against: best.opponent_statement} | stated,
        scale=evaluation.scale,
        rated=rated,
        against=evaluation.against,
        games=evaluation.games,
        seeds=[trial.config.seed for trial in trials if trial.name() == trials[0].name()],
        budget=trials[0].unit,
        variants=variants,
        comparisons=compare_methods(ranked) if evaluation.scale else [],
        failures=failures,
        openings=evaluation.openings,
    )


def _distinct(runs: Iterable[Run]) -> list[Run]:
    """The runs that count: the first with each set of final weights."""
    firsts: dict[str, Run] = {}
    for run in runs:
        firsts.setdefault(run.weights_hash, run)
    return list(firsts.values())


def _variant(name: str, trials: list[Trial], runs: list[Scores], scorer: Scorer) -> Variant:
    """The `trials` differ only in their seeds, and `runs` are their scores."""
    ids = scorer.conditions.opening_ids(np.arange(scorer.evaluation.games // 2))
    distinct, openings = np.unique(ids, return_inverse=True)
    first = trials[0]

    def curve_of(seeds: Sequence[Scores]) -> list[Point]:
        aligned = _aligned([scores.marks for scores in seeds], first.unit)
        *early, last = (_point(marks, openings) for marks in aligned)
        if rated := [scores.rating for scores in seeds if scores.rating]:
            last = last.model_copy(update={"elo_interval": mean_rating(rated).interval})
        return [*early, last]

    def run_of(trial: Trial, scores: Scores) -> SweepRun:
        curve = curve_of([scores])
        return SweepRun(
            **curve[-1].model_dump(exclude={"interval", "cpu_seconds"}),
            seed=trial.config.seed,
            folder=trial.place,
            weights_hash=scores.weights_hash,
            odd=scores.odd,
            curve=curve,
        )

    curve = curve_of(_distinct(runs))
    return Variant(
        **dict(curve[-1]),
        name=name,
        method=first.method.name + scorer.options,
        settings=first.settings,
        conditions=Setting(**scorer.conditions.setting).conditions,
        trained_elsewhere=scorer.evaluation.game is not None,
        runs=[run_of(*run) for run in zip(trials, runs, strict=True)],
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
    elos = np.array([mark.elo for mark in marks if mark.elo is not None])
    scores = np.stack([mark.by_pair for mark in marks])
    return Point(
        score=float(scores.mean()),
        interval=seeds_interval(scores, openings),
        steps=fmean(mark.steps for mark in marks),
        seconds=fmean(mark.seconds for mark in marks),
        cpu_seconds=fmean(mark.cpu_seconds or mark.seconds for mark in marks),
        elo=round(float(elos.mean()), 1) if len(elos) else None,
        elo_interval=student_interval(elos) if len(elos) >= FEWEST_SEEDS else None,
    )
