"""A sweep's comparison as files: JSON, a spreadsheet and a figure."""

import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import EngFormatter, PercentFormatter

from quintaquark.arena.formats import csv_text, elo_text, percent
from quintaquark.arena.ladder import CLASSIC
from quintaquark.arena.report.plots import COLOURS, as_label, styled
from quintaquark.baselines.ladder import RUNGS, ratings
from quintaquark.common.files import atomic_path, printable, write_text
from quintaquark.train.metrics import unless_in_use
from quintaquark.train.sweeps.results import Point, SweepResult, Variant, scale_in_words

FILES = RESULTS, TABLE, FIGURE, VECTOR = "results.json", "curves.csv", "curves.png", "curves.pdf"
#: In inches, a column of a paper. The figure is drawn at that size, so its text is true to size.
_WIDTH = 3.3
#: Journals refuse matplotlib's default Type 3 fonts.
_STYLE: Any = {"pdf.fonttype": 42, "font.size": 7, "lines.markersize": 2.5, "axes.linewidth": 0.6}
#: They tell the curves apart in grey print. Variants beyond so many are drawn in grey.
_MARKERS, _GREY = "os^Dv<", "#999999"
#: Up to this many seeds are each drawn, since a band across so few is wide and says little.
_FEW_SEEDS = 4
#: An axis is logarithmic if one variant goes so many times as far as another.
_LOG_RATIO = 8
_LABEL_WIDTH, _NOTE_WIDTH, _MOST_FAILURES = 48, 72, 3


def publish(folder: Path, result: SweepResult) -> None:
    write_text(folder / RESULTS, result.to_json())
    rows = [
        {"variant": variant.name, **point.model_dump(exclude={"interval", "elo_interval"})}
        | dict(zip(("score_low", "score_high"), point.interval, strict=True))
        | dict(zip(("elo_low", "elo_high"), point.elo_interval or (None, None), strict=True))
        | {"conditions": variant.conditions}
        for variant in result.variants
        for point in variant.curve
    ]
    with unless_in_use():
        write_text(folder / TABLE, csv_text(rows))
    style = dict(_STYLE)
    if not all(variant.name.isascii() for variant in result.variants):
        # matplotlib takes each letter from the first font that has it.
        regular = (
            font for font in fontManager.ttflist if font.weight == 400 and "DejaVu" not in font.name
        )
        fonts = {one.name for one in regular if matplotlib.get_data_path() not in one.fname}
        style["font.family"] = ["DejaVu Sans", *sorted(fonts)]
    with styled(), matplotlib.rc_context(style):
        warnings.filterwarnings("default", "Glyph")  # a letter that no installed font has
        figure = _figure(result)
        for name in (FIGURE, VECTOR):
            with unless_in_use(), atomic_path(folder / name) as scratch:
                figure.savefig(scratch, dpi=400)


def _figure(result: SweepResult) -> Figure:
    """The curves against steps and against CPU time, above a legend with their final values."""
    variants, rated = result.variants, bool(result.scale)
    labels = [
        textwrap.fill(as_label(one.name, 2 * _LABEL_WIDTH), _LABEL_WIDTH, break_on_hyphens=False)
        + f": {elo_text(one.elo) if rated else percent(one.score)}"
        for one in variants[: len(_MARKERS)]
    ]
    if others := len(variants) - len(labels):
        labels.append(f"{others} more")
    notes = _footnote(result)
    heights = 2.3, 0.13 * sum(label.count("\n") + 1 for label in labels) + 0.1 * len(notes) + 0.1
    figure = Figure((_WIDTH, sum(heights)))
    above, below = figure.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]
    panels = above.subplots(1, 2, sharey=True)
    for axes, along in zip(panels, ("steps", "cpu_minutes"), strict=True):
        lines = [_draw(axes, one, rank, along, rated) for rank, one in enumerate(variants)]
        ends = [getattr(one, along) for one in variants]
        if max(ends) > _LOG_RATIO * min(ends):
            axes.set_xscale("log")
            axes.xaxis.set_minor_formatter("")
        else:
            axes.set_xlim(left=0)
            axes.locator_params("x", nbins=3)
        axes.xaxis.set_major_formatter(EngFormatter(sep="") if along == "steps" else "{x:g}")
        axes.set_xlabel("Training steps" if along == "steps" else "CPU minutes")
    if result.scale:
        panels[0].set_ylabel("Elo")
        _mark_players(panels, result.game, result.scale)
    else:
        panels[0].set(ylabel=f"Score against {as_label(result.against, 24)}", ylim=(0, 1.02))
        panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    below.legend(lines[: len(labels)], labels, loc="upper left", borderpad=0, labelspacing=0.3)
    below.supxlabel("\n".join(notes), x=0.015, ha="left", fontsize=6, color="#555555")
    return figure


def _mark_players(panels: Sequence[Any], game: str, scale: str) -> None:
    """A dotted line each for the classic AI and for the champion, which tops the ladder."""
    elos = dict(zip(RUNGS[game], ratings(scale), strict=True))
    marked = {name.title(): elos[name] for name in CLASSIC} | {"Champion": ratings(scale)[-1]}
    for axes in panels:
        axes.grid(False, axis="y")
        for elo in marked.values():
            axes.axhline(elo, color="#555555", linestyle=":", lw=0.7, zorder=1)
    names = panels[-1].secondary_yaxis("right")
    names.set_yticks(list(marked.values()), list(marked), fontsize=6)
    names.tick_params(length=0)
    names.spines["right"].set_visible(False)


def _footnote(result: SweepResult) -> list[str]:
    seeds = len(result.seeds)
    spread = "thin lines are single seeds" if seeds <= _FEW_SEEDS else "bands are 95% intervals"
    drawn = "One seed." if seeds == 1 else f"Means of {seeds} seeds; {spread}."
    conditions = f"{scale_in_words(result.scale) if result.scale else result.conditions}."
    failed = map(str, result.failures[:_MOST_FAILURES])
    notes = map(printable, [f"{drawn} {conditions}", *failed])
    return [line for note in notes for line in textwrap.wrap(note, _NOTE_WIDTH, max_lines=4)]


def _draw(axes: Any, variant: Variant, rank: int, along: str, rated: bool) -> Any:
    """Draw a variant's curve, and return the line of its mean."""

    def line(curve: Sequence[Point]) -> tuple[list[float], list[Any]]:
        heights = [point.elo if rated else point.score for point in curve]
        return [getattr(point, along) for point in curve], heights

    x, y = line(variant.curve)
    if rank >= len(_MARKERS):
        return axes.plot(x, y, ".-", color=_GREY, lw=0.5, ms=1)[0]
    colour, runs = COLOURS[rank], variant.distinct_runs
    if len(runs) > _FEW_SEEDS:
        bands = [point.elo_interval if rated else point.interval for point in variant.curve]
        axes.fill_between(x, *zip(*bands, strict=True), color=colour, alpha=0.18, lw=0)
    elif len(runs) > 1:
        for run in runs:
            axes.plot(*line(run.curve), ".-", color=colour, lw=0.4, ms=1, alpha=0.5)
    return axes.plot(x, y, marker=_MARKERS[rank], color=colour, lw=1.1, zorder=20 - rank)[0]
