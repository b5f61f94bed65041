"""From a config and a grid to one comparison."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from quintaquark.arena.conditions import even_games
from quintaquark.arena.report.tables import percent
from quintaquark.arena.results import Stamped
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.player import describe
from quintaquark.baselines.registry import is_text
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
from quintaquark.train.config import Recipe
from quintaquark.train.recipe import learner_for, memory_explained
from quintaquark.train.run_folder import require_unused, stored_fields
from quintaquark.train.sweeps import remote, report
from quintaquark.train.sweeps.evaluation import (
    Evaluation,
    Scores,
    complete,
    game_of,
    saved_scores,
)
from quintaquark.train.sweeps.grid import Trial, trials_of
from quintaquark.train.sweeps.results import Failure, SweepResult, Unit, variant_of

MARKER = "sweep.json"
#: A run that has ended, and why it failed if it did.
Ended = tuple[Trial, str | None]


def sweep(
    config: PathLike,
    out: PathLike | None = None,
    *,
    seeds: int = 3,
    grid: Mapping[str, Sequence[Any]] | None = None,
    settings: Mapping[str, Any] | None = None,
    against: PathLike = "advanced",
    games: int = 1000,
    workers: int | None = None,
    ray_address: str | None = None,
    quiet: bool = False,
) -> SweepResult:
    """Train `config` with each combination of `grid`'s values and each seed, and compare them.

    `grid` and `settings` name settings as `train` does: `{"ppo.gamma": [0.9, 0.99]}`. The seeds
    count up from the config's. Every checkpoint plays `games` games against `against`. Runs that
    `out` already holds are kept or resumed. `workers` and `ray_address` are as in `tournament`.
    """
    folder = fresh_name(f"sweep-{Path(config).stem}") if out is None else expanded(out)
    trials = trials_of(config, settings or {}, grid or {}, seeds, folder)
    variants = [trial.config for trial in trials[: len(trials) // seeds]]
    evaluation = _evaluation(variants, against, games)
    for variant in variants:
        # What is wrong with any shows now, and the modules of its players are there to be sent.
        with memory_explained(variant):
            learner_for(variant.model_copy(update={"device": "cpu"})).begin(0)
    console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True)
    _require_ours(folder, trials)
    with connected(workers, ray_address) as cluster, lock_folder(folder):
        write_text(folder / MARKER, Stamped().to_json())
        discard_leftovers(folder / name for name in (MARKER, *report.FILES))
        scores = {
            str(one): saved for one in trials if (saved := saved_scores(one.folder, evaluation))
        }
        if scores:
            console.print(f"{len(scores)} of {len(trials)} runs are already finished.")
        due, failures = [trial for trial in trials if str(trial) not in scores], []
        ends = (
            _spread(cluster, due, evaluation, console)
            if cluster
            else _in_turn(due, evaluation, console)
        )
        for trial, reason in ends:
            if reason is None and (saved := saved_scores(trial.folder, evaluation)):
                scores[str(trial)] = saved
                outcome = percent(saved.marks[-1].by_opening.mean())
            else:
                seed = trial.config.seed
                failures.append(Failure(variant=trial.variant, seed=seed, reason=str(reason)))
                outcome = f"failed: {reason}"
            count = f"{len(scores) + len(failures)} of {len(trials)}"
            console.print(printable(f"{count}, {trial}: {outcome}"))
        result = _compared(str(config), trials, evaluation, scores, failures)
        report.publish(folder, result)
    return result


def _evaluation(variants: Sequence[Recipe], against: PathLike, games: int) -> Evaluation:
    if not is_text(against):
        raise UsageError("a sweep's opponent must be a spec: give an object as module:attribute")
    starts = {repr(game.options): game for game in map(game_of, variants)}
    if len({start.name for start in starts.values()}) > 1:
        raise UsageError("the grid mixes games, whose scores do not compare: sweep each by itself")
    opponent, *_ = [Entrant(against, start) for start in starts.values()]
    return Evaluation(
        against=opponent.name, against_weights_hash=opponent.weights_hash, games=even_games(games)
    )


def _require_ours(folder: Path, trials: Sequence[Trial]) -> None:
    if (folder / MARKER).exists():
        stored_fields(folder / MARKER)  # refuses a newer format
    elif not leftovers(folder / MARKER):  # or it was killed at its very start
        require_unused(folder)
    for trial in trials:
        trial.require_own_folder()


def _in_turn(trials: Sequence[Trial], evaluation: Evaluation, console: Console) -> Iterator[Ended]:
    for trial in trials:
        console.print(printable(f"Training {trial}"))
        trial.begin()
        try:
            complete(trial.folder, evaluation, evaluation.against, console.quiet)
        except Exception as error:  # a setting that diverges must not stop the others
            yield trial, describe(error)
        else:
            yield trial, None


def _spread(
    cluster: Cluster, trials: Sequence[Trial], evaluation: Evaluation, console: Console
) -> Iterator[Ended]:
    jobs = (functools.partial(remote.call_for, trial, evaluation) for trial in trials)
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
    evaluation: Evaluation,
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
    variants = [variant_of(group, scores, budget) for group in whole]
    return SweepResult(
        config=config,
        game=game_of(trials[0].config).name,
        against=evaluation.against,
        games=evaluation.games,
        seeds=[trial.config.seed for trial in whole[0]],
        budget=budget,
        variants=sorted(variants, key=lambda variant: -variant.score),
        failures=failures,
    )
