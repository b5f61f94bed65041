"""A training run: starting or resuming it, its progress and checkpoints, and stopping safely."""

import os
import shlex
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from quintaquark.baselines.checkpoints import save_checkpoint
from quintaquark.baselines.faults import NanLogitsError
from quintaquark.common.errors import is_out_of_memory
from quintaquark.common.files import (
    PathLike,
    expanded,
    fresh_name,
    lock_folder,
    printable,
    write_text,
    writing,
)
from quintaquark.common.threads import usable_cores
from quintaquark.distributed import connected
from quintaquark.games import UsageError
from quintaquark.train import run_folder
from quintaquark.train.config import load_config
from quintaquark.train.evaluation import Evaluator
from quintaquark.train.learner import Learner, Metrics, TrainingBudget, torch_threads
from quintaquark.train.metrics import MetricsWriter, draw_curve
from quintaquark.train.ppo.learner import PpoLearner
from quintaquark.train.resuming import resumed_config
from quintaquark.train.run_folder import CONFIG, TrainState
from quintaquark.train.selfplay.learner import SelfPlayLearner
from quintaquark.train.selfplay.risk import RiskLearner
from quintaquark.train.selfplay.zero import ZeroLearner
from quintaquark.train.settings import PpoConfig, Recipe, ZeroConfig

#: The networks are too small to gain from more threads.
MAX_THREADS = 4
#: A row of metrics for each hundredth of the budget, and a save at least this often.
ROWS, SAVE_SECONDS = 100, 30
#: Held by a run, since torch's seed and number of threads belong to the whole process.
_one_run = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: globals().update(_one_run=threading.RLock()))


def train(
    config: PathLike,
    out: PathLike | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    quiet: bool = False,
    workers: int | None = None,
    ray_address: str | None = None,
    callback: Callable[[Metrics], object] | None = None,
) -> Path:
    """Train an agent. Ctrl-C and SIGTERM save the run and then raise KeyboardInterrupt.

    Calls from several threads take turns. To train side by side, use processes or `sweep`.

    Args:
        config: A shipped recipe's name, such as "quinta", or a TOML file.
        out: The run folder, by default a new one in `runs/`. One with files in it is refused.
        settings: Values that override the config's, by dotted name:
            `{"minutes": 3, "ppo.gamma": 0.9}`.
        resume: Go on with the run in `out`. Only its budget, device and threads may change.
        quiet: Show no progress.
        workers: Spread self-play over this many cores, through Ray. The run is the same.
        ray_address: The `HOST:PORT` of a Ray cluster to take those workers from.
        callback: Called with each row of `metrics.csv`, as a dict of the values that it has.

    Returns:
        The run folder, which is also a player spec.
    """
    if resume and out is None:
        raise UsageError("--resume needs the run's folder: add --out DIR")
    folder = fresh_name(Path(config).stem) if out is None else expanded(out)
    if resume and (folder / CONFIG).exists():
        resolved = resumed_config(folder, config, settings or {})
    else:
        resolved = load_config(config, settings)
        if resume and not run_folder.is_empty(folder):
            raise UsageError(
                f"there is no run to resume in {folder}: check --out, or drop --resume"
            )
        run_folder.require_unused(folder, can_resume=True)
    if isinstance(resolved, PpoConfig) and (workers, ray_address) != (None, None):
        raise UsageError(
            f"only self-play by [zero] or [risk] spreads over workers, and {resolved.title} learns "
            "by PPO: drop --workers and --ray-address, or train several runs at once with sweep"
        )
    threads = resolved.threads or min(usable_cores(), MAX_THREADS)
    with _one_run, torch_threads(threads), memory_explained(resolved):
        learner = learner_for(resolved)
        learner.begin(0)
        with connected(workers, ray_address) as cluster, lock_folder(folder):
            if isinstance(learner, SelfPlayLearner):
                learner.cluster = cluster
            if not resume:
                run_folder.require_unused(folder, can_resume=True)
            state = run_folder.load_train_state(folder, learner)
            write_text(folder / CONFIG, resolved.to_toml())
            console = Console(
                stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True
            )
            Run(folder, resolved, learner, state).complete(console, callback)
    return folder


def learner_for(config: Recipe) -> Learner:
    if isinstance(config, PpoConfig):
        return PpoLearner(config)
    return ZeroLearner(config) if isinstance(config, ZeroConfig) else RiskLearner(config)


@contextmanager
def memory_explained(config: Recipe) -> Iterator[None]:
    """Turn running out of memory into one line that names the settings to lower."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise UsageError(f"training ran out of memory: lower {config.memory_settings}") from error


@contextmanager
def _deferred_stop() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into an event, so that the run stops where it can be saved."""
    stop = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if in_main else ()

    def request(*_: Any) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    before = {number: signal.signal(number, request) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Run:
    def __init__(self, folder: Path, config: Recipe, learner: Learner, state: TrainState) -> None:
        self.folder, self.config, self.learner, self.state = folder, config, learner, state
        run_folder.tidy(folder)
        if state.steps:
            learner.begin(state.steps)
        with writing(folder):  # TensorBoard raises the system's errors as they are
            self.metrics = MetricsWriter(folder, state.rows)
        self.budget = TrainingBudget(config, state.steps, state.seconds, state.cpu_seconds)
        self.evaluator = Evaluator(config, learner, state.rows)

    def complete(self, console: Console, callback: Callable[[Metrics], object] | None) -> None:
        columns = BarColumn(24), TaskProgressColumn(), TimeElapsedColumn()
        bar = Progress(
            *columns,
            TextColumn("{task.description}"),
            console=console,
            disable=not console.is_terminal,
        )
        with _deferred_stop() as stop, writing(self.folder), closing(self.metrics), bar:
            task = bar.add_task("starting", total=1)
            self._save()
            if self.state.steps:
                self._checkpoint()  # a kill may have cut one short
            for row in self._rows(stop):
                written, headline = self.metrics.add(row), _headline(row, self.evaluator.latest)
                bar.update(task, completed=self.budget.spent, description=headline)
                if self._checkpoint() and not console.is_terminal:
                    console.print(f"{self.budget.spent:4.0%} {headline}")
                if callback:
                    callback(written)
            self._save()
            curve = self.folder / run_folder.CURVE
            draw_curve(curve, self.metrics.rows, self.config.title, self.evaluator.scale)
        if stop.is_set():
            console.print(printable(f"Saved {self.folder}"))
            raise KeyboardInterrupt
        for line in self._closing_lines():
            console.print(printable(line))

    def _closing_lines(self) -> list[str]:
        """The last test's result, and the command that measures the agent properly."""
        latest, scale, options = (
            self.evaluator.latest,
            self.evaluator.scale,
            self.config.game_options,
        )
        # AlphaZero's network is made for search, but the test games go without, to be quick.
        searches = isinstance(self.config, ZeroConfig)
        player = f"{self.folder},nodes=100" if searches else str(self.folder)
        if scale:
            command = ["rate", scale, player]
        else:
            settings = [f"--set={name}={value}" for name, value in options.items()]
            command = ["benchmark", self.config.game, player, *settings]
        lines = [f"Next: {shlex.join(['quintaquark', *command])}"]
        if "test_games" in latest:
            rating = f"Elo about {latest['elo']:.0f} on the {scale} scale, and " if scale else ""
            score = f"{latest['score']:.0%} against Advanced"
            games = "test games without search" if searches else "test games"
            lines.insert(0, f"{rating}{score}, from {latest['test_games']} {games}.")
        return lines

    def _rows(self, stop: threading.Event) -> Iterator[Metrics]:
        """Learn until the budget is spent, with a row of metrics now and then."""
        budget, learner = self.budget, self.learner
        logged, done = budget.spent, budget.spent >= 1
        while not done:
            phase = learner.phase(budget)
            try:
                with budget.without_compiling():
                    learner.advance(budget)
                done = budget.spent >= 1 or stop.is_set()
                if done or phase != learner.phase(budget) or budget.spent - logged >= 1 / ROWS:
                    logged = budget.spent
                    row = learner.metrics() | {"steps": budget.steps}
                    if not stop.is_set():
                        with budget.without_compiling():
                            row |= self.evaluator.metrics(budget, final=done)
                    yield row | {"seconds": budget.seconds, "cpu_seconds": budget.cpu_seconds}
            except UsageError as error:
                if isinstance(error.__cause__, NanLogitsError):
                    raise self._diverged() from error
                raise
            if budget.seconds - self.state.seconds > SAVE_SECONDS:
                self._save()

    def _checkpoint(self) -> bool:
        """Keep the weights, if another equal part of the budget has passed."""
        due = int(self.budget.spent * self.config.checkpoints)
        if due == self.state.checkpoints:
            return False
        self._save()
        folder = self.folder / run_folder.CHECKPOINTS / f"{self.budget.steps:012d}"
        save_checkpoint(folder, self.learner.model_config, self.learner.weights())
        # Counted only now, so that a run that resumes from that save still owes it.
        self.state.checkpoints = due
        return True

    def _diverged(self) -> UsageError:
        return UsageError(
            f"training diverged, so {self.folder} keeps its weights of step "
            f"{self.state.steps:,}: start a new run with a lower learning_rate"
        )

    def _save(self) -> None:
        learner, state = self.learner, self.state
        weights = learner.weights()
        if not all(np.isfinite(tensor).all() for tensor in weights.values()):
            raise self._diverged()
        state.steps, state.seconds = self.budget.steps, self.budget.seconds
        state.cpu_seconds = self.budget.cpu_seconds
        run_folder.save_train_state(self.folder, learner, state)
        save_checkpoint(self.folder, learner.model_config, weights)
        device, finished = str(learner.network.device), self.budget.spent >= 1
        run_folder.write_facts(self.folder, self.config, state, device, finished)


def _headline(row: Metrics, test: Metrics) -> str:
    phase = row["phase"] + (f" at level {row['level']}" if "level" in row else "")
    news = [f"Elo {test['elo']:.0f}"] if "elo" in test else []
    if "score" in test:
        news.append(f"{test['score']:.0%} against Advanced")
    elif row["phase"] == "imitation":
        news.append(f"agrees {row['imitation_accuracy']:.0%}")
    return f"{phase}: " + ", ".join([*news, f"{row['steps']:,} steps"])
