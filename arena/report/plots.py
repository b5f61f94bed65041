"""The report's plots as SVG, and the style that all our plots share."""

import csv
import io
import itertools
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import EngFormatter, PercentFormatter

from quintaquark.arena.results import Diagnosis, short_name
from quintaquark.arena.tournament_results import Rating, TournamentResult, marked_elo
from quintaquark.baselines.specs import folder_of
from quintaquark.common.files import printable, read_lines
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
#: In inches. At this width the text of a plot can still be read on a phone.
_WIDTH = 5.2
_LONGEST_LABEL, _LONGEST_TICK = 36, 20
#: By game: what material is, and the plies in a step of the time axis with that step's name.
_MATERIAL = {"quinta": ("pairs captured", 1, "moves"), "quark": ("strength", 2, "turns")}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        yield


def _svg(figure: Figure) -> str:
    text, nothing = io.StringIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(text, format="svg", metadata=nothing)
    return "<svg" + text.getvalue().partition("<svg")[2]


def as_label(name: object, longest: int = _LONGEST_LABEL) -> str:
    """A player's or a run's name, cut short at its start."""
    text = printable(short_name(str(name)))
    return text if len(text) <= longest else "…" + text[1 - longest :]


def _with_legend(figure: Figure, lines: Sequence[Any], names: Iterable[object]) -> str:
    """The figure as SVG, with a legend below the axes, where long names hide nothing."""
    figure.set_figheight(figure.get_figheight() + 0.22 * len(lines))
    figure.legend(lines, map(as_label, names), loc="outside lower left")
    return _svg(figure)


def _error_bars(ratings: Sequence[Rating]) -> tuple[Any, Any]:
    """The Elos, and the distances to the two ends of their intervals."""
    elos = np.array([rating.elo for rating in ratings])
    return elos, abs(np.array([rating.interval for rating in ratings]).T - elos)


@styled()
def elo_ranking(result: TournamentResult) -> str | None:
    """Each rated player's Elo with its interval, if any has one."""
    if not (rated := [one for one in reversed(result.ratings) if one.elo is not None]):
        return None
    figure = Figure((_WIDTH, 0.8 + 0.3 * len(rated)))
    axes, rows, (elos, reach) = figure.subplots(), range(len(rated)), _error_bars(rated)
    axes.errorbar(elos, rows, xerr=reach, fmt="o", ms=5)
    for row, rating in enumerate(rated):
        end = elos[row] + reach[1, row], row
        axes.annotate(marked_elo(rating), end, (7, 0), textcoords="offset points", va="center")
        if rating.player == result.anchor:
            axes.axvline(elos[row], color="grey", linestyle=":")
    axes.set_yticks(rows, [as_label(rating.player, _LONGEST_TICK) for rating in rated])
    axes.set(xlabel="Elo, with its 95% interval", ylim=(-0.6, len(rated) - 0.4), xmargin=0.1)
    axes.locator_params("x", nbins=5)
    axes.grid(False, axis="y")
    return _svg(figure)


@styled()
def learning_curves(players: Sequence[str], ratings: Sequence[Rating]) -> list[str]:
    """The Elo of checkpoints and the score in training, for the players that come from runs."""
    return list(filter(None, [_checkpoint_ratings(ratings), _training_scores(players)]))


def _run_and_steps(player: str) -> tuple[Path | None, int | None]:
    """The run that a player comes from, and its steps if it is a checkpoint."""
    folder = folder_of(player)
    if folder and folder.parent.name == "checkpoints" and folder.name.isdecimal():
        return folder.parent.parent, int(folder.name)
    return folder, None


def _by_steps(ylabel: str) -> tuple[Figure, Any]:
    figure = Figure((_WIDTH, 2.9))
    axes = figure.subplots()
    axes.set(xlabel="training steps", ylabel=ylabel)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure, axes


def _checkpoint_ratings(ratings: Sequence[Rating]) -> str | None:
    runs: dict[Path, dict[int, Rating]] = {}
    for rating in ratings:
        run, steps = _run_and_steps(rating.player)
        if run and steps is not None and rating.elo is not None:
            runs.setdefault(run, {})[steps] = rating
    if not runs:
        return None
    figure, axes = _by_steps("Elo of the checkpoint")
    lines = []
    for run in sorted(runs):
        steps_of, rated = zip(*sorted(runs[run].items()), strict=True)
        lines.append(axes.errorbar(steps_of, *_error_bars(rated), fmt=".-", elinewidth=0.7))
    return _with_legend(figure, lines, sorted(runs))


def _training_scores(players: Sequence[str]) -> str | None:
    runs = sorted({run for player in players if (run := _run_and_steps(player)[0])})
    curves = {run: curve for run in runs if (curve := _curve(run))}
    if not curves:
        return None
    figure, axes = _by_steps("score during training")
    lines = [axes.plot(*zip(*curve, strict=True))[0] for curve in curves.values()]
    axes.set_ylim(0, 1.02)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _with_legend(figure, lines, curves)


def _curve(run: Path) -> list[tuple[float, float]]:
    """A run's steps and scores. Weights that were copied without their metrics have none."""
    with suppress(UsageError, csv.Error, KeyError, ValueError, TypeError):
        rows = csv.DictReader(read_lines(run / "metrics.csv"))
        return [(float(row["steps"]), float(row["score"])) for row in rows if row["score"]]
    return []


@styled()
def material(players: Mapping[str, Diagnosis], game: str) -> str:
    """The mean material of each player and of its opponents, over the course of a game."""
    unit, plies_per_step, steps = _MATERIAL[game]
    figure = Figure((_WIDTH, 2.9))
    axes, lines = figure.subplots(), []
    for one, colour in zip(players.values(), itertools.cycle(COLOURS)):
        time = np.arange(len(one.material)) / plies_per_step
        lines += axes.plot(time, one.material, color=colour)
        axes.plot(time, one.opponent_material, color=colour, linestyle=":")
    axes.set(xlabel=f"{steps} played", ylabel=f"mean {unit}", xmargin=0)
    axes.set_ylim(bottom=0)
    return _with_legend(figure, lines, players)
