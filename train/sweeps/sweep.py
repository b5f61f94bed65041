"""From some methods and a grid to one comparison."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from rich.console import Console
from rich.progress import Progress

from quintaquark.arena.entries import as_begun
from quintaquark.arena.formats import percent
from quintaquark.baselines.checkpoints import save_checkpoint
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.faults import describe
from quintaquark.common.files import (
    PathLike,
    discard_leftovers,
    expanded,
    fresh_name,
    lock_folder,
    printable,
    write_text,
)
from quintaquark.distributed import Cluster, connected
from quintaquark.games import UsageError
from quintaquark.train.run import learner_for, memory_explained
from quintaquark.train.run_folder import stored_fields
from quintaquark.train.sweeps import remote, report
from quintaquark.train.sweeps.evaluation import Scorer, Scores, complete, scorers_for
from quintaquark.train.sweeps.folder import PLAN, continued, plan_for, with_sources
from quintaquark.train.sweeps.grid import Trial, methods_of, trials_of
from quintaquark.train.sweeps.results import Failure, SweepResult, result_of

#: A run, with the scorers that it is yet to meet.
Job = tuple[Trial, list[Scorer]]
#: Called with a job's number and the share of its budget that is spent.
Advance = Callable[[int, float], None]
#: Each run as it ends, and why it failed if it did.
Ends = Iterator[tuple[Trial, str | None]]


def sweep(
    config: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    seeds: int = 3,
    grid: Mapping[str, Sequence[Any]] | None = None,
    settings: Mapping[str, Any] | None = None,
    against: PathLike = "advanced",
    games: int = 1000,
    openings: PathLike | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    quiet: bool = False,
) -> SweepResult:
    """Train each method with each combination of `grid`'s values and each seed, and compare them.

    Args:
        config: A method or a list of them. Each is a shipped recipe's name or a TOML file, as for
            `train`, with any options that its runs are to play with: `"quinta-zero,nodes=100"`.
        out: The sweep's folder, by default a new one in `runs/`. Runs that it already holds are
            kept or resumed.
        seeds: The runs of each variant. Their seeds count up from the config's.
        grid: The values to try, by dotted name: `{"ppo.gamma": [0.9, 0.99]}`. Like `settings`, each
            applies to the methods that have its section.
        settings: Values that the runs share, as for `train`.
        against: The spec of the opponent that scores the runs.
        games: The games that each checkpoint plays against it, an even number.
        openings: What those games open with, as in `benchmark`.
        workers: Train this many runs at once, through Ray. The result is the same.
        ray_address: The `HOST:PORT` of a Ray cluster to take those workers from.
        quiet: Show no progress.

    Returns:
        The variants by their Elo, and a comparison of each two. It is also written to `out`. A run
        that fails stops no other, and is named in `failures`.
    """
    specs = [config] if isinstance(config, str | os.PathLike) else list(config)
    methods = methods_of(specs)
    folder = fresh_name(f"sweep-{Path(methods[0].source).stem}") if out is None else expanded(out)
    plan = plan_for(folder, methods)
    trials = trials_of(methods, settings or {}, grid or {}, seeds, folder, plan.unlabelled)
    trials = continued(trials)
    exams = (stored_fields(path).get("exam") for path in folder.glob("*/seed-*/scores*.json"))
    against = as_begun(against, {str(one.get("against")) for one in exams if isinstance(one, dict)})
    scorers = scorers_for(trials, against, games, openings, plan.rated)
    for trial in {trial.name(): trial for trial in trials}.values():
        _try_out(trial)
    plan = with_sources(plan, trials)
    console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True)
    with connected(workers, ray_address) as cluster, lock_folder(folder):
        write_text(folder / PLAN, plan.to_json())
        discard_leftovers(folder / name for name in (PLAN, *report.FILES))
        failures = _train_and_score(trials, scorers, cluster, console)
        result = result_of(" ".join(map(str, specs)), trials, scorers, failures, plan.rated)
        report.publish(folder, result)
    return result


def _try_out(trial: Trial) -> None:
    """Show a bad setting or player's option now. It also imports the user's modules, to be sent."""
    with memory_explained(trial.config), tempfile.TemporaryDirectory() as scratch:
        learner = learner_for(trial.config.model_copy(update={"device": "cpu"}))
        learner.begin(0)
        save_checkpoint(Path(scratch), learner.model_config, learner.weights())
        for name, options in trial.variants.items():
            try:
                Entrant(scratch + options, trial.game)
            except UsageError as error:
                reason = str(error).replace(scratch, trial.method.name)
                raise UsageError(f"{name} could not be scored: {reason}") from error


def _train_and_score(
    trials: list[Trial], scorers: Mapping[str, Scorer], cluster: Cluster | None, console: Console
) -> list[Failure]:
    def saved(trial: Trial) -> dict[str, Scores | None]:
        return {name: scorers[name].saved_scores(trial.folder) for name in trial.variants}

    jobs = [(one, [scorers[k] for k, found in saved(one).items() if not found]) for one in trials]
    jobs = [(trial, due) for trial, due in jobs if due]
    if finished := len(trials) - len(jobs):
        console.print(f"{finished} of {len(trials)} runs are already finished.")
    failures, spent = [], [0.0] * len(jobs)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task(f"{len(jobs)} runs", total=len(jobs))

    def advance(number: int, share: float) -> None:
        before, spent[number] = fmean(spent), max(spent[number], share)
        bar.update(task, completed=sum(spent))
        if bar.disable and int(10 * fmean(spent)) > int(10 * before):
            console.print(f"{fmean(spent):.0%} trained")

    with bar:
        ends = _on_workers(cluster, jobs, advance) if cluster else _in_turn(jobs, advance)
        for count, (trial, reason) in enumerate(ends, finished + 1):
            seed = trial.config.seed
            for name, scores in saved(trial).items():
                if scores:
                    elo = f"Elo {scores.rating.elo:.0f}, " if scores.rating else ""
                    outcome = f"{elo}score {percent(scores.marks[-1].by_pair.mean())}"
                else:
                    failures.append(Failure(variant=name, seed=seed, reason=str(reason)))
                    outcome = f"failed: {reason}"
                run = f"{count} of {len(trials)}, {name}, seed {seed}"
                console.print(printable(f"{run}: {outcome}"))
    return sorted(failures, key=lambda one: (one.seed, one.variant))


def _in_turn(jobs: Sequence[Job], advance: Advance) -> Ends:
    for number, (trial, due) in enumerate(jobs):
        trial.begin()
        against, failure = due[0].evaluation.against, None
        try:
            complete(trial.folder, trial.config, due, against, functools.partial(advance, number))
        except Exception as error:  # a setting that diverges must not stop the others
            failure = describe(error)
        advance(number, 1)
        yield trial, failure


def _on_workers(cluster: Cluster, jobs: Sequence[Job], advance: Advance) -> Ends:
    calls, ended = (functools.partial(remote.call_for, *job) for job in jobs), set()
    with contextlib.closing(cluster.stream(calls)) as updates:
        for number, update in updates:
            trial = jobs[number][0]
            update.save(trial.folder)
            advance(number, update.spent)
            if update.ended and number not in ended:
                ended.add(number)
                yield trial, update.failure
