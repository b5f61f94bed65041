"""A sweep's comparison. The fields are the keys of `--json`."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, Literal

import numpy as np

from quintaquark.arena.results import Estimate, Frozen, Stamped
from quintaquark.arena.suites import estimate_of
from quintaquark.train.sweeps.evaluation import CheckpointScore, Scores
from quintaquark.train.sweeps.grid import Trial

Unit = Literal["steps", "seconds"]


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


class Variant(Point):
    name: str
    settings: dict[str, Any]
    runs: list[SweepRun]
    #: A point for each checkpoint; the last is the variant's own.
    curve: list[Point]


class Failure(Frozen):
    variant: str
    seed: int
    reason: str


class SweepResult(Stamped):
    config: str
    game: str
    against: str
    #: For each checkpoint.
    games: int
    seeds: list[int]
    #: What the runs' budgets are in.
    budget: Unit
    #: Best first. One with a failed run is left out, since its other seeds would flatter it.
    variants: list[Variant]
    failures: list[Failure]


def variant_of(trials: Sequence[Trial], scores: Mapping[str, Scores], budget: Unit) -> Variant:
    """`trials` differ only in their seeds, and `scores` are by their names."""
    marks = [scores[str(trial)].marks for trial in trials]
    runs = [
        SweepRun(
            seed=trial.config.seed,
            folder="/".join(trial.folder.parts[-2:]),
            weights_hash=scores[str(trial)].weights_hash,
            score=float(last.by_opening.mean()),
            steps=last.steps,
            seconds=last.seconds,
        )
        for trial, (*_, last) in zip(trials, marks, strict=True)
    ]
    curve = [_point(alike) for alike in _aligned(marks, budget)]
    first = trials[0]
    return Variant(
        **dict(curve[-1]), name=first.variant, settings=first.settings, runs=runs, curve=curve
    )


def _aligned(runs: Sequence[Sequence[CheckpointScore]], unit: Unit) -> list[list[CheckpointScore]]:
    """Checkpoints fall a little differently in each run, so each gives its nearest."""

    def shares(marks: Sequence[CheckpointScore]) -> Any:
        return np.array([getattr(mark, unit) for mark in marks]) / getattr(marks[-1], unit)

    return [
        [marks[np.abs(shares(marks) - share).argmin()] for marks in runs]
        for share in shares(min(runs, key=len))
    ]


def _point(marks: Sequence[CheckpointScore]) -> Point:
    return Point(
        **dict(estimate_of(np.stack([mark.by_opening for mark in marks]))),
        steps=fmean(mark.steps for mark in marks),
        seconds=fmean(mark.seconds for mark in marks),
    )
