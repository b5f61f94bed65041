"""A run's figures: `metrics.csv`, TensorBoard and the learning curve."""

import csv
import io
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from torch.utils.tensorboard import SummaryWriter

from quintaquark.games.files import atomic_path, write_text

COLUMNS = (
    "seconds",
    "steps",
    "phase",
    "score",
    "episodes",
    "episode_length",
    "imitation_loss",
    "imitation_accuracy",
    "policy_gradient_loss",
    "value_loss",
    "entropy_loss",
    "approx_kl",
    "explained_variance",
    "learning_rate",
    "env_share",
)
Row = dict[str, Any]


class Metrics:
    def __init__(self, folder: Path, rows: list[Row]) -> None:
        self.rows = rows
        self._folder = folder
        # A resumed run hides what was logged after its checkpoint.
        purge_step = rows[-1]["steps"] + 1 if rows else None
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=purge_step)  # type: ignore[no-untyped-call]

    def add(self, row: Row) -> None:
        row = {name: _rounded(row[name]) for name in COLUMNS if row.get(name) is not None}
        self.rows.append(row)
        for name in row.keys() - {"steps", "phase"}:
            self._board.add_scalar(name, row[name], row["steps"])  # type: ignore[no-untyped-call]
        table = io.StringIO()
        writer = csv.DictWriter(table, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.rows)
        write_text(self._folder / "metrics.csv", table.getvalue())

    def close(self) -> None:
        self._board.close()  # type: ignore[no-untyped-call]


def _rounded(value: Any) -> Any:
    return value if isinstance(value, int | str) else float(f"{value:.6g}")


def draw_curve(path: Path, rows: list[Row], title: str) -> None:
    figure = Figure(figsize=(7, 4), dpi=130, layout="constrained")
    axes = figure.subplots()
    scored = [row for row in rows if "score" in row]
    minutes = [row["seconds"] / 60 for row in scored]
    axes.plot(minutes, [row["score"] for row in scored], color="#0072b2", marker=".", label="PPO")
    imitated = [row["seconds"] / 60 for row in rows if row["phase"] == "imitation"]
    if imitated:
        axes.axvspan(0, imitated[-1], color="#e69f00", alpha=0.25, linewidth=0, label="imitation")
    steps = EngFormatter(places=1, sep="")(rows[-1]["steps"] if rows else 0)
    axes.set(title=title, xlabel=f"minutes ({steps} steps in all)", ylim=(0, 1.02), xlim=(0, None))
    axes.set_ylabel("score in the training games")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    with atomic_path(path) as scratch:
        figure.savefig(scratch)
