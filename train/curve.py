"""A run's learning curve."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from quintaquark.arena.report.plots import styled
from quintaquark.games.files import atomic_path
from quintaquark.train.metrics import Row


@styled()
def draw_curve(path: Path, rows: list[Row], title: str, scored_by: str) -> None:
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
