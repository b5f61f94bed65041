"""A run's figures: `metrics.csv` and TensorBoard."""

import csv
import io
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from quintaquark.games.files import write_text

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
Row = dict[str, Any]


class Metrics:
    def __init__(self, folder: Path, rows: list[Row]) -> None:
        self.rows = rows
        self._folder = folder
        # A resumed run hides what was logged after its checkpoint.
        purge_step = rows[-1]["steps"] + 1 if rows else None
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=purge_step)

    def add(self, row: Row) -> None:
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
