"""A sweep's comparison as files: JSON, a spreadsheet and a figure."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from quintaquark.arena.formats import csv_text
from quintaquark.arena.report.plots import COLOURS, as_label, styled
from quintaquark.common.files import atomic_path, printable, write_text
from quintaquark.train.metrics import unless_in_use
from quintaquark.train.sweeps.grid import variant_name
from quintaquark.train.sweeps.results import Point, SweepResult, Variant, method_of

FILES = RESULTS, TABLE, FIGURE, VECTOR = "results.json", "curves.csv", "curves.png", "curves.pdf"
#: The curves of variants beyond the best few.
_GREY = "#999999"
#: Up to this many seeds are each drawn, since a band across so few is wide and says little.
_FEW_SEEDS = 4
_MAX_NOTES, _NOTE_WIDTH = 8, 150


def publish(folder: Path, result: SweepResult) -> None:
    write_text(folder / RESULTS, result.to_json())
    rows = [
        {"variant": variant.name, **point.model_dump(exclude={"interval"})}
        | dict(zip(("score_low", "score_high"), point.interval, strict=True))
        for variant in result.variants
        for point in variant.curve
    ]
    with unless_in_use():
        write_text(folder / TABLE, csv_text(rows))
    # Journals refuse matplotlib's default Type 3 fonts.
    with styled(), matplotlib.rc_context({"pdf.fonttype": 42}):
        figure = _figure(result)
        for name in (FIGURE, VECTOR):
            with unless_in_use(), atomic_path(folder / name) as scratch:
                figure.savefig(scratch, dpi=200)


def _figure(result: SweepResult) -> Figure:
    """The final scores, which are also the legend, stand beside the curves."""
    variants = result.variants
    labels = ["\n".join(map(as_label, _lines(variant))) for variant in variants]
    lines = sum(label.count("\n") + 1.7 for label in labels)
    notes = _footnotes(result)
    figure = Figure((10, min(max(3.6, 1.1 + 0.16 * lines), 100) + 0.17 * len(notes)))
    curves, finals = figure.subplots(1, 2, width_ratios=(2, 1))
    for rank, variant in enumerate(variants):
        colour = COLOURS[rank] if rank < len(COLOURS) else _GREY
        _draw_curve(curves, variant, result.budget == "steps", colour, len(variants) - rank)
        scores = [run.score for run in variant.distinct_runs]
        finals.plot(variant.interval, (rank, rank), color=colour, lw=2, solid_capstyle="butt")
        finals.plot(variant.score, rank, "o", color=colour, clip_on=False)
        finals.plot(scores, [rank + 0.2] * len(scores), "|", color=colour, ms=5, clip_on=False)
    curves.set(ylabel=f"Score against {as_label(result.against)}", xlim=(0, None), ylim=(0, 1.02))
    curves.set_xlabel("Training steps" if result.budget == "steps" else "Minutes of training")
    if result.budget == "steps":
        curves.xaxis.set_major_formatter(EngFormatter(sep=""))
    curves.yaxis.set_major_formatter(PercentFormatter(1))
    curves.set_title(as_label(Path(result.config).stem), loc="left")
    finals.set_yticks(range(len(variants)), labels, fontsize=9)
    finals.set(xlabel="Final score; a tick for each seed", ylim=(len(variants) - 0.4, -0.6))
    finals.locator_params("x", nbins=4, steps=[1, 2, 5, 10])
    finals.xaxis.set_major_formatter(PercentFormatter(1))
    finals.grid(False, axis="y")
    figure.supxlabel("\n".join(notes), fontsize=9, color="#555555")
    return figure


def _footnotes(result: SweepResult) -> list[str]:
    notes = [method_of(result), *result.warnings]
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"{len(notes) - _MAX_NOTES} more notes are in the table."]
    if any(map(_shows_seeds, result.variants[: len(COLOURS)])):
        notes[0] += " Thin lines are single seeds."
    return [
        line for note in notes for line in textwrap.wrap(printable(note), _NOTE_WIDTH, max_lines=2)
    ]


def _shows_seeds(variant: Variant) -> bool:
    return 1 < len(variant.distinct_runs) <= _FEW_SEEDS


def _lines(variant: Variant) -> list[str]:
    return [variant_name({key: value}) for key, value in variant.settings.items()] or [variant.name]


def _draw_curve(axes: Any, variant: Variant, by_steps: bool, colour: str, layer: int) -> None:
    def line(curve: Sequence[Point]) -> tuple[list[float], list[float]]:
        along = [point.steps if by_steps else point.seconds / 60 for point in curve]
        return along, [point.score for point in curve]

    along, scores = line(variant.curve)
    if colour == _GREY:
        axes.plot(along, scores, ".-", color=colour, lw=0.7, ms=2)
        return
    if _shows_seeds(variant):
        for run in variant.distinct_runs:
            axes.plot(*line(run.curve), ".-", color=colour, lw=0.6, ms=2, alpha=0.5)
    else:
        low, high = zip(*(point.interval for point in variant.curve), strict=True)
        axes.fill_between(along, low, high, color=colour, alpha=0.14, lw=0)
    axes.plot(along, scores, ".-", color=colour, lw=2, zorder=2 + layer)
