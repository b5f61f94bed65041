"""A run's metrics: `metrics.csv`, TensorBoard and the learning curve."""

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from torch.utils.tensorboard import SummaryWriter

from quintaquark.arena.report.plots import styled
from quintaquark.common.files import atomic_path, write_text
from quintaquark.train.learner import Metrics

COLUMNS = (
    "seconds",
    "steps",
    "phase",
    "score",
    "elo",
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
)


class MetricsWriter:
    def __init__(self, folder: Path, rows: list[Metrics]) -> None:
        self.rows = rows
        self._folder = folder
        # A resumed run hides what was logged after its checkpoint.
        purge_step = rows[-1]["steps"] + 1 if rows else None
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=purge_step)

    def add(self, row: Metrics) -> None:
        row = {name: _rounded(row[name]) for name in COLUMNS if row.get(name) is not None}
        self.rows.append(row)
        for name in row.keys() - {"steps", "phase"}:
            self._board.add_scalar(name, row[name], row["steps"])
        table = io.StringIO()
        writer = csv.DictWriter(table, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.rows)
        write_text(self._folder / "metrics.csv", table.getvalue())

    def close(self) -> None:
        self._board.close()


def _rounded(value: Any) -> Any:
    return value if isinstance(value, int | str) else float(f"{value:.6g}")


@styled()
def draw_curve(path: Path, rows: list[Metrics], title: str, scored_by: str) -> None:
    shown = ["score", *["elo"] * any("elo" in row for row in rows)]
    figure = Figure(figsize=(7, 1.6 + 2.2 * len(shown)), dpi=130)
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    imitated = max((row["seconds"] for row in rows if row["phase"] == "imitation"), default=0)
    for axes, name in zip(panels, shown, strict=True):
        points = [(row["seconds"] / 60, row[name]) for row in rows if name in row]
        axes.plot(*np.reshape(points, (-1, 2)).T, marker=".", label=scored_by)
        if imitated:
            axes.axvspan(0, imitated / 60, color="#e69f00", alpha=0.25, lw=0, label="imitation")
        axes.set(ylabel=name.capitalize(), xlim=(0, None))
    steps = EngFormatter(places=1, sep="")(rows[-1]["steps"] if rows else 0)
    panels[-1].set_xlabel(f"Minutes ({steps} steps in all)")
    panels[0].set(title=title, ylim=(0, 1.02))
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].legend()
    with atomic_path(path) as scratch:
        figure.savefig(scratch)
