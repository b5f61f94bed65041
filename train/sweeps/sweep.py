"""From a config and a grid to one comparison."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from quintaquark.arena.formats import percent
from quintaquark.arena.results import Stamped
from quintaquark.baselines.faults import describe
from quintaquark.common.files import (
    PathLike,
    discard_leftovers,
    expanded,
    fresh_name,
    leftovers,
    lock_folder,
    printable,
    write_text,
)
from quintaquark.distributed import Cluster, connected
from quintaquark.games import UsageError
from quintaquark.train.run import learner_for, memory_explained
from quintaquark.train.run_folder import require_unused, stored_fields
from quintaquark.train.sweeps import remote, report
from quintaquark.train.sweeps.evaluation import Scorer, Scores, scorers_for
from quintaquark.train.sweeps.grid import Trial, trials_of
from quintaquark.train.sweeps.results import Failure, SweepResult, Unit, variant_of

MARKER = "sweep.json"
#: A run that has ended, and why it failed if it did.
Ended = tuple[Trial, str | None]
#: By the names of the variants.
Scorers = Mapping[str, Scorer]


def sweep(
    config: PathLike,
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
    """Train `config` with each combination of `grid`'s values and each seed, and compare them.

    Args:
        config: A shipped recipe's name or a TOML file, as for `train`.
        out: The sweep's folder, by default a new one in `runs/`. Runs that it already holds are
            kept or resumed.
        seeds: The runs of each combination. Their seeds count up from the config's.
        grid: The values to try, by dotted name: `{"ppo.gamma": [0.9, 0.99]}`.
        settings: Values that all runs share, as for `train`.
        against: The spec of the opponent that scores the runs.
        games: The games that each checkpoint plays against it, an even number.
        openings: What those games open with: "even", "random" or a records file. By default
            "even" if any variant trains on that book, and otherwise "random".
        workers: Train this many runs at once, through Ray. The result is the same.
        ray_address: The `HOST:PORT` of a Ray cluster to take those workers from.
        quiet: Show no progress.

    Returns:
        The comparison, which is also written to `out`. A run that fails stops no other, and is
        named in `failures`.
    """
    folder = fresh_name(f"sweep-{Path(config).stem}") if out is None else expanded(out)
    trials = trials_of(config, settings or {}, grid or {}, seeds, folder)
    variants = {trial.variant: trial.config for trial in trials}
    scorers = scorers_for(variants, against, games, openings)
    for variant in variants.values():
        # A bad setting shows now, and the user's modules are imported, so that they can be sent.
        with memory_explained(variant):
            learner_for(variant.model_copy(update={"device": "cpu"})).begin(0)
    console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True)
    _require_ours(folder, trials)
    with connected(workers, ray_address) as cluster, lock_folder(folder):
        write_text(folder / MARKER, Stamped().to_json())
        discard_leftovers(folder / name for name in (MARKER, *report.FILES))
        saved_by_run = {str(one): scorers[one.variant].saved_scores(one.folder) for one in trials}
        scores = {name: saved for name, saved in saved_by_run.items() if saved}
        if scores:
            console.print(f"{len(scores)} of {len(trials)} runs are already finished.")
        due, failures = [trial for trial in trials if str(trial) not in scores], []
        ends = (
            _spread(cluster, due, scorers, console) if cluster else _in_turn(due, scorers, console)
        )
        for trial, reason in ends:
            if reason is None and (saved := scorers[trial.variant].saved_scores(trial.folder)):
                scores[str(trial)] = saved
                outcome = percent(saved.marks[-1].by_pair.mean())
            else:
                seed = trial.config.seed
                failures.append(Failure(variant=trial.variant, seed=seed, reason=str(reason)))
                outcome = f"failed: {reason}"
            count = f"{len(scores) + len(failures)} of {len(trials)}"
            console.print(printable(f"{count}, {trial}: {outcome}"))
        result = _compared(str(config), trials, scorers, scores, failures)
        report.publish(folder, result)
    return result


def _require_ours(folder: Path, trials: Sequence[Trial]) -> None:
    if (folder / MARKER).exists():
        stored_fields(folder / MARKER)  # refuses a newer format
    elif not leftovers(folder / MARKER):  # or it was killed at its very start
        require_unused(folder)
    for trial in trials:
        trial.require_own_folder()


def _in_turn(trials: Sequence[Trial], scorers: Scorers, console: Console) -> Iterator[Ended]:
    for trial in trials:
        console.print(printable(f"Training {trial}"))
        trial.begin()
        scorer = scorers[trial.variant]
        try:
            scorer.complete(trial.folder, scorer.evaluation.against, console.quiet)
        except Exception as error:  # a setting that diverges must not stop the others
            yield trial, describe(error)
        else:
            yield trial, None


def _spread(
    cluster: Cluster, trials: Sequence[Trial], scorers: Scorers, console: Console
) -> Iterator[Ended]:
    jobs = (functools.partial(remote.call_for, trial, scorers[trial.variant]) for trial in trials)
    spent, ended, tenths = [0.0] * len(trials), set(), 0
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with bar, contextlib.closing(cluster.stream(jobs)) as updates:
        task = bar.add_task(f"{len(trials)} runs", total=len(trials))
        for number, update in updates:
            update.save(trials[number].folder)
            spent[number] = max(spent[number], update.spent)
            bar.update(task, completed=sum(spent))
            share = sum(spent) / len(trials)
            if int(10 * share) > tenths and not console.is_terminal:
                tenths = int(10 * share)
                console.print(f"{share:.0%} trained")
            if update.ended and number not in ended:
                ended.add(number)
                yield trials[number], update.failure


def _compared(
    config: str,
    trials: Sequence[Trial],
    scorers: Scorers,
    scores: Mapping[str, Scores],
    failures: Sequence[Failure],
) -> SweepResult:
    order = [(trial.variant, trial.config.seed) for trial in trials]
    failures = sorted(failures, key=lambda one: order.index((one.variant, one.seed)))
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(trial.variant, []).append(trial)
    whole = [group for group in groups.values() if all(str(one) in scores for one in group)]
    if not whole:
        first = failures[0]
        raise UsageError(f"{first.variant}, seed {first.seed} failed: {first.reason}")
    budget: Unit = "steps" if trials[0].config.steps else "seconds"
    variants = [variant_of(group, scores, scorers[group[0].variant], budget) for group in whole]
    evaluation = scorers[trials[0].variant].evaluation
    return SweepResult(
        config=config,
        game=trials[0].config.game,
        against=evaluation.against,
        games=evaluation.games,
        seeds=[trial.config.seed for trial in whole[0]],
        budget=budget,
        variants=sorted(variants, key=lambda variant: -variant.score),
        failures=failures,
        openings=evaluation.openings,
    )
