"""The report's plots, as SVG."""

import csv
import io
import itertools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import EngFormatter, PercentFormatter

from quintaquark.arena.report.tables import marked_elo, short_name
from quintaquark.arena.results import Diagnosis, Rating, TournamentResult
from quintaquark.baselines.registry import folder_of
from quintaquark.common.files import read_lines
from quintaquark.common.text import printable
from quintaquark.games import UsageError

#: Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_STYLE: Any = {
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "legend.loc": "lower right",
    "svg.fonttype": "none",
    "svg.hashsalt": "quintaquark",
    "text.parse_math": False,
    "text.usetex": False,
}
_WIDTH, _LONGEST_LABEL = 9, 36
_MATERIAL = {"quinta": "pairs captured", "quark": "strength"}


class Plots(NamedTuple):
    ratings: str
    learning: list[str]
    material: str


def plots_of(result: TournamentResult, featured: Sequence[str]) -> Plots:
    with styled():
        learning = [_checkpoint_ratings(result.ratings), _training_scores(result.ratings)]
        return Plots(
            _ratings(result),
            [plot for plot in learning if plot],
            _material({name: result.diagnosis[name] for name in featured}, _MATERIAL[result.game]),
        )


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        yield


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return "<svg" + text.getvalue().partition("<svg")[2]


def as_label(name: object) -> str:
    text = printable(short_name(str(name)))
    return text if len(text) <= _LONGEST_LABEL else "…" + text[1 - _LONGEST_LABEL :]


def _reach(ratings: Sequence[Rating]) -> list[list[float]]:
    return [[abs(rating.interval[end] - rating.elo) for rating in ratings] for end in (0, 1)]


def _ratings(result: TournamentResult) -> str:
    ratings = result.ratings[::-1]
    figure = Figure((_WIDTH, 0.9 + 0.38 * len(ratings)))
    axes, rows = figure.subplots(), range(len(ratings))
    axes.errorbar([rating.elo for rating in ratings], rows, xerr=_reach(ratings), fmt="o", ms=5)
    for row, rating in enumerate(ratings):
        end = rating.interval[1], row
        axes.annotate(marked_elo(rating), end, (7, 0), textcoords="offset points", va="center")
        if rating.player == result.anchor:
            axes.axvline(rating.elo, color="grey", linestyle=":")
    axes.set_yticks(rows, [as_label(rating.player) for rating in ratings])
    axes.set(xlabel="Elo, with its 95% interval", ylim=(-0.6, len(ratings) - 0.4), xmargin=0.1)
    axes.grid(False, axis="y")
    return _svg(figure)


def _run_and_steps(player: str) -> tuple[Path | None, int | None]:
    """The run that a player comes from, and its steps if it is a checkpoint."""
    folder = folder_of(player)
    if folder and folder.parent.name == "checkpoints" and folder.name.isdecimal():
        return folder.parent.parent, int(folder.name)
    return folder, None


def _by_steps(ylabel: str) -> tuple[Figure, Any]:
    figure = Figure((_WIDTH, 3.2))
    axes = figure.subplots()
    axes.set(xlabel="training steps", ylabel=ylabel)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure, axes


def _checkpoint_ratings(ratings: Sequence[Rating]) -> str | None:
    runs: dict[Path, dict[int, Rating]] = {}
    for rating in ratings:
        run, steps = _run_and_steps(rating.player)
        if run and steps is not None:
            runs.setdefault(run, {})[steps] = rating
    if not runs:
        return None
    figure, axes = _by_steps("Elo of the checkpoint")
    lines = []
    for run in sorted(runs):
        steps_of, rated = zip(*sorted(runs[run].items()), strict=True)
        elos = [rating.elo for rating in rated]
        lines.append(axes.errorbar(steps_of, elos, _reach(rated), fmt=".-", elinewidth=0.7))
    axes.legend(lines, map(as_label, sorted(runs)))
    return _svg(figure)


def _training_scores(ratings: Sequence[Rating]) -> str | None:
    runs = sorted({run for rating in ratings if (run := _run_and_steps(rating.player)[0])})
    curves = {run: curve for run in runs if (curve := _curve(run))}
    if not curves:
        return None
    figure, axes = _by_steps("score in the training games")
    lines = [axes.plot(*zip(*curve, strict=True))[0] for curve in curves.values()]
    axes.set_ylim(0, 1.02)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(lines, map(as_label, curves))
    return _svg(figure)


def _curve(run: Path) -> list[tuple[float, float]]:
    """A run's steps and scores. Weights that were copied without their metrics have none."""
    with suppress(UsageError, csv.Error, KeyError, ValueError, TypeError):
        rows = csv.DictReader(read_lines(run / "metrics.csv"))
        return [(float(row["steps"]), float(row["score"])) for row in rows if row["score"]]
    return []


def _material(players: Mapping[str, Diagnosis], unit: str) -> str:
    figure = Figure((_WIDTH, 3.4))
    axes, lines = figure.subplots(), []
    for one, colour in zip(players.values(), itertools.cycle(COLOURS)):
        lines += axes.plot(one.material, color=colour)
        axes.plot(one.opponent_material, color=colour, linestyle=":")
    axes.set(xlabel="ply", ylabel=f"mean {unit}", xmargin=0)
    axes.set_ylim(bottom=0)
    figure.legend(lines, map(as_label, players), loc="outside right upper")
    return _svg(figure)
