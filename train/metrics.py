"""A run's metrics: `metrics.csv`, TensorBoard and the learning curve."""

import csv
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter
from torch.utils.tensorboard import SummaryWriter

from quintaquark.arena.report.plots import as_label, styled
from quintaquark.common.errors import FileInUseError
from quintaquark.common.files import atomic_path, write_text
from quintaquark.train.learner import Metrics

METRICS = "metrics.csv"
COLUMNS = (
    "seconds",
    "cpu_seconds",
    "steps",
    "phase",
    "score",
    "elo",
    "test_games",
    "training_score",
    "league_rating",
    "episodes",
    "episode_length",
    "imitation_loss",
    "imitation_accuracy",
    "policy_gradient_loss",
    "policy_loss",
    "value_loss",
    "entropy_loss",
    "approx_kl",
    "explained_variance",
    "learning_rate",
    "env_share",
    "level",
)


class MetricsWriter:
    def __init__(self, folder: Path, rows: list[Metrics]) -> None:
        self.rows = rows
        self._folder = folder
        # A resumed run hides what was logged after its checkpoint.
        purge_step = rows[-1]["steps"] + 1 if rows else None
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=purge_step)

    def add(self, row: Metrics) -> Metrics:
        """Write a row. Returns a copy of it as it was written."""
        row = {name: _rounded(row[name]) for name in COLUMNS if row.get(name) is not None}
        self.rows.append(row)
        for name in row.keys() - {"steps", "phase"}:
            self._board.add_scalar(name, row[name], row["steps"])
        table = io.StringIO()
        writer = csv.DictWriter(table, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.rows)
        with unless_in_use():
            write_text(self._folder / METRICS, table.getvalue())
        return dict(row)

    def close(self) -> None:
        self._board.close()


@contextmanager
def unless_in_use() -> Iterator[None]:
    """On Windows a table that is open in Excel cannot be replaced. That must not end a run."""
    try:
        yield
    except FileInUseError as error:
        warnings.warn(str(error), stacklevel=1)  # Python shows each text once


def _rounded(value: Any) -> Any:
    return value if isinstance(value, int | str) else float(f"{value:.6g}")


@styled()
def draw_curve(path: Path, rows: list[Metrics], title: str, scale: str | None) -> None:
    """A panel each for the Elo, the score, and a curriculum's level or a league's rating."""
    labels = {
        "elo": f"Elo on the {scale} scale",
        "score": "Score against Advanced",
        "level": "Rung of the curriculum",
        "league_rating": "Rating within the league",
    }
    shown = [name for name in labels if name == "score" or any(name in row for row in rows)]
    figure = Figure(figsize=(7, 1.2 + 2.2 * len(shown)), dpi=130)
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    imitated = max((row["seconds"] for row in rows if row["phase"] == "imitation"), default=0)
    for axes, name in zip(panels, shown, strict=True):
        points = [(row["seconds"] / 60, row[name]) for row in rows if name in row]
        axes.plot(*np.reshape(points, (-1, 2)).T, marker=".", clip_on=False)
        if imitated:
            axes.axvspan(0, imitated / 60, color="#e69f00", alpha=0.25, lw=0, label="Imitation")
        if name == "elo":
            axes.axhline(1000, color="#777777", ls="--", lw=1, label="Advanced")
            axes.legend(loc="lower right", frameon=True)
        elif name == "score":
            axes.set_ylim(0, 1.02)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        elif name == "level":
            axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(ylabel=labels[name], xlim=(0, None))
    steps = EngFormatter(places=1, sep="")(rows[-1]["steps"] if rows else 0)
    panels[-1].set_xlabel(f"Minutes ({steps} steps in all)")
    panels[0].set_title(as_label(title))
    with unless_in_use(), atomic_path(path) as scratch:
        figure.savefig(scratch)
