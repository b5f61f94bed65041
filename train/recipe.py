"""A training run from start to finish: its budget, progress bar, checkpoints and resuming."""

import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from quintaquark.baselines.networks.checkpoint import save_checkpoint
from quintaquark.envs.workers import usable_cores
from quintaquark.games import UsageError
from quintaquark.games.files import PathLike, write_text
from quintaquark.train import run_folder
from quintaquark.train.budget import Budget
from quintaquark.train.config import Config, load_config
from quintaquark.train.learner import Learner
from quintaquark.train.metrics import Metrics, draw_curve
from quintaquark.train.run_folder import CONFIG, Standing

#: A row of metrics for each hundredth of the budget, and a save at least this often.
ROWS, SAVE_SECONDS = 100, 30
#: The networks are too small to gain from more threads.
MAX_THREADS = 4


def train(
    config: PathLike,
    out: PathLike | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    quiet: bool = False,
) -> Path:
    """Train by a shipped recipe or a TOML file, and return the run folder, which is a player spec.

    `settings` override the config's by dotted name: `{"minutes": 3, "ppo.gamma": 0.9}`.
    Ctrl-C and SIGTERM save the run and then raise KeyboardInterrupt.
    """
    if resume and out is None:
        raise UsageError("--resume needs the run's folder: add --out DIR")
    folder = run_folder.fresh_name(Path(config).stem) if out is None else Path(out).expanduser()
    resolved = load_config(config, settings)
    if resume and (folder / CONFIG).exists():
        resolved = _resumed_config(folder, resolved, settings or {})
    elif resume:
        raise UsageError(f"there is no run to resume in {folder}: check --out, or drop --resume")
    else:
        run_folder.require_unused(folder)
    with _torch_threads(resolved.threads or min(usable_cores(), MAX_THREADS)):
        learner = Learner(resolved)
        learner.begin(0)
        with run_folder.claim(folder):
            if not resume:
                run_folder.require_unused(folder)
            standing = run_folder.load_standing(folder, learner.policy)
            write_text(folder / CONFIG, resolved.to_toml())
            _Run(folder, learner, standing).complete(Console(stderr=True, quiet=quiet))
    return folder


def _resumed_config(folder: Path, asked: Config, settings: Mapping[str, Any]) -> Config:
    """The run's own config. Only its budget and its hardware may change."""
    stored, resumed = load_config(folder / CONFIG), load_config(folder / CONFIG, settings)
    if asked.env.id != stored.env.id:
        raise UsageError(f"{folder} is a run of {stored.env.id}, not of {asked.env.id}")
    free = {"minutes", "steps", "device", "threads"}
    for name, value in resumed.model_dump(exclude=free).items():
        if value != stored.model_dump()[name]:
            raise UsageError(f"--resume cannot change {name}: only {', '.join(sorted(free))}")
    return resumed


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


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


class _Run:
    def __init__(self, folder: Path, learner: Learner, standing: Standing) -> None:
        self.folder, self.learner, self.standing = folder, learner, standing
        self.config = learner.config
        if standing.steps:
            learner.begin(standing.steps)
        learner.scoring.episodes = standing.episodes
        if learner.scaler and standing.returns:
            moments = learner.scaler.ret_rms
            moments.mean, moments.var, moments.count = standing.returns  # type: ignore[assignment]
        self.metrics = Metrics(folder, standing.rows)
        self.budget = Budget(self.config, standing.steps, standing.seconds)

    def complete(self, console: Console) -> None:
        bar = Progress(
            BarColumn(24),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=console,
        )
        with _deferred_stop() as stop, closing(self.metrics), bar:
            task = bar.add_task("starting", total=1)
            self._save()
            for row in self._rows(stop):
                self.metrics.add(row)
                bar.update(task, completed=self.budget.spent, description=_headline(row))
                if self._checkpoint() and not console.is_terminal:
                    console.print(f"{self.budget.spent:4.0%} {_headline(row)}", highlight=False)
            self._save()
            opponent = (self.config.env.model_extra or {}).get("opponent", "advanced")
            name = opponent if isinstance(opponent, str) else "a pool"
            title = f"{self.config.env.id} against {name}".replace("$", r"\$")
            draw_curve(self.folder / "curve.png", self.metrics.rows, title)
        if stop.is_set():
            console.print(f"Saved. Go on with --resume --out {self.folder}", markup=False)
            raise KeyboardInterrupt

    def _rows(self, stop: threading.Event) -> Iterator[dict[str, Any]]:
        """Learn until the budget is spent, with a row of figures now and then."""
        budget, scoring = self.budget, self.learner.scoring
        logged, logged_seconds = budget.spent, budget.seconds
        done = budget.spent >= 1
        while not done:
            figures = self._learn()
            done = budget.spent >= 1 or stop.is_set()
            if budget.seconds - self.standing.seconds > SAVE_SECONDS:
                self._save()
            handing_over = self.standing.ppo_began is None and not self._imitating()
            if done or handing_over or budget.spent - logged >= 1 / ROWS:
                if figures["phase"] == "ppo":
                    figures["env_share"] = scoring.seconds / (budget.seconds - logged_seconds)
                logged, logged_seconds, scoring.seconds = budget.spent, budget.seconds, 0.0
                yield {**figures, "seconds": budget.seconds, "steps": budget.steps}

    def _imitating(self) -> bool:
        settings = self.config.imitation
        unspent = self.budget.steps < settings.steps and self.budget.spent < settings.max_share
        return unspent and self.standing.ppo_began is None

    def _learn(self) -> dict[str, Any]:
        if self._imitating():
            phase, (steps, figures) = "imitation", self.learner.imitate()
        else:
            if self.standing.ppo_began is None:
                self.standing.ppo_began = self.budget.spent
            began = min(self.standing.ppo_began, self.budget.spent)
            progress = (self.budget.spent - began) / max(1 - began, 1e-9)
            phase, (steps, figures) = "ppo", self.learner.reinforce(progress)
        self.budget.steps += steps
        return {**figures, "phase": phase}

    def _checkpoint(self) -> bool:
        """Keep the weights, if another equal part of the budget has passed."""
        due = int(self.budget.spent * self.config.checkpoints)
        if due == self.standing.checkpoints:
            return False
        self.standing.checkpoints = due
        folder = self.folder / "checkpoints" / f"{self.budget.steps:012d}"
        save_checkpoint(folder, self.learner.card, self.learner.policy.network)
        self._save()
        return True

    def _save(self) -> None:
        learner, standing = self.learner, self.standing
        standing.steps, standing.seconds = self.budget.steps, self.budget.seconds
        standing.episodes = learner.scoring.episodes
        if learner.scaler:
            moments = learner.scaler.ret_rms
            standing.returns = float(moments.mean), float(moments.var), float(moments.count)
        run_folder.save_standing(self.folder, learner.policy, standing)
        save_checkpoint(self.folder, learner.card, learner.policy.network)
        device, finished = str(learner.policy.device), self.budget.spent >= 1
        run_folder.describe(self.folder, self.config, standing, device, finished)


def _headline(row: dict[str, Any]) -> str:
    if row["phase"] == "imitation":
        figure = f"agrees {row['imitation_accuracy']:.0%}"
    else:
        figure = f"score {row['score']:.1%}" if "score" in row else "no game over yet"
    return f"{row['phase']}: {figure}, {row['steps']:,} steps"
