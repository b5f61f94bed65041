"""A run under way: its progress bar, metrics and checkpoints, and stopping safely."""

import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from quintaquark.baselines.checkpoints import save_checkpoint
from quintaquark.baselines.policy_player import NanLogitsError
from quintaquark.common.files import printable, writing
from quintaquark.games import UsageError
from quintaquark.train import run_folder
from quintaquark.train.config import Recipe
from quintaquark.train.learner import Learner, Metrics, TrainingBudget
from quintaquark.train.metrics import MetricsWriter, draw_curve
from quintaquark.train.run_folder import TrainState

#: A row of metrics for each hundredth of the budget, and a save at least this often.
ROWS, SAVE_SECONDS = 100, 30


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
        self.budget = TrainingBudget(config, state.steps, state.seconds)

    def complete(self, console: Console) -> None:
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
                self.metrics.add(row)
                bar.update(task, completed=self.budget.spent, description=_headline(row))
                if self._checkpoint() and not console.is_terminal:
                    console.print(f"{self.budget.spent:4.0%} {_headline(row)}", highlight=False)
            self._save()
            draw_curve(
                self.folder / run_folder.CURVE,
                self.metrics.rows,
                self.config.task,
                self.learner.scored_by,
                self.learner.rated_by,
            )
        if stop.is_set():
            console.print(printable(f"Saved {self.folder}"), markup=False, soft_wrap=True)
            raise KeyboardInterrupt

    def _rows(self, stop: threading.Event) -> Iterator[Metrics]:
        """Learn until the budget is spent, with a row of metrics now and then."""
        budget, learner = self.budget, self.learner
        logged, done = budget.spent, budget.spent >= 1
        while not done:
            phase = learner.phase(budget)
            try:
                learner.advance(budget)
                done = budget.spent >= 1 or stop.is_set()
                if done or phase != learner.phase(budget) or budget.spent - logged >= 1 / ROWS:
                    logged = budget.spent
                    yield {**learner.metrics(), "seconds": budget.seconds, "steps": budget.steps}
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
        run_folder.save_train_state(self.folder, learner, state)
        save_checkpoint(self.folder, learner.model_config, weights)
        device, finished = str(learner.network.device), self.budget.spent >= 1
        run_folder.write_facts(self.folder, self.config, state, device, finished)


def _headline(row: Metrics) -> str:
    if row["phase"] == "imitation":
        news = f"agrees {row['imitation_accuracy']:.0%}"
    elif row.get("score") is None:
        news = "no game over yet"
    else:
        news = f"score {row['score']:.1%}" + (f", Elo {row['elo']:.0f}" if "elo" in row else "")
    level = f" at level {row['level']}" if "level" in row else ""
    return f"{row['phase']}{level}: {news}, {row['steps']:,} steps"
