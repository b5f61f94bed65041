"""A sweep's comparison as a table, a spreadsheet and a figure."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from rich.console import RenderableType

from quintaquark.arena.report.plots import COLOURS, as_label, styled
from quintaquark.arena.report.spreadsheets import csv_text
from quintaquark.arena.report.tables import TextTable, drawn, percent, percent_range
from quintaquark.common.files import atomic_path, write_text
from quintaquark.train.sweeps.grid import variant_name
from quintaquark.train.sweeps.results import SweepResult, Variant

FILES = RESULTS, TABLE, FIGURE, VECTOR = "results.json", "curves.csv", "curves.png", "curves.pdf"
#: The curves of variants beyond the best few.
_GREY = "#999999"
_STEPS = EngFormatter(places=1, sep="")


def publish(folder: Path, result: SweepResult) -> None:
    write_text(folder / RESULTS, result.to_json())
    rows = [
        {"variant": variant.name, **point.model_dump(exclude={"interval"})}
        | dict(zip(("score_low", "score_high"), point.interval, strict=True))
        for variant in result.variants
        for point in variant.curve
    ]
    write_text(folder / TABLE, csv_text(rows))
    # Journals refuse matplotlib's default Type 3 fonts.
    with styled(), matplotlib.rc_context({"pdf.fonttype": 42}):
        figure = _figure(result)
        for name in (FIGURE, VECTOR):
            with atomic_path(folder / name) as scratch:
                figure.savefig(scratch, dpi=200)


def sweep_table(result: SweepResult) -> RenderableType:
    rows = [
        [
            variant.name,
            percent(variant.score),
            percent_range(variant.interval),
            percent(min(run.score for run in variant.runs)),
            percent(max(run.score for run in variant.runs)),
            _STEPS(variant.steps),
            f"{variant.seconds / 60:.1f}",
        ]
        for variant in result.variants
    ]
    header = ["Variant", "Score", "95% interval", "Worst", "Best", "Steps", "Minutes"]
    failed = [f"Failed: {one.variant}, seed {one.seed}: {one.reason}" for one in result.failures]
    return drawn(TextTable(_title(result), header, rows, [_method(result), *failed]))


def _title(result: SweepResult) -> str:
    return f"{Path(result.config).stem} against {result.against}"


def _method(result: SweepResult) -> str:
    games = f"{result.games:,} games for each checkpoint."
    if len(result.seeds) == 1:
        return f"One seed: the 95% intervals leave out the luck of training. {games}"
    return f"Means of {len(result.seeds)} seeds, with 95% intervals across them. {games}"


def _figure(result: SweepResult) -> Figure:
    """The final scores, which are also the legend, stand beside the curves."""
    variants = result.variants
    labels = ["\n".join(map(as_label, _lines(variant))) for variant in variants]
    lines = sum(label.count("\n") + 1.7 for label in labels)
    figure = Figure((10, min(max(3.8, 1.3 + 0.16 * lines), 100)))
    curves, finals = figure.subplots(1, 2, width_ratios=(2, 1))
    for rank, variant in enumerate(variants):
        colour = COLOURS[rank] if rank < len(COLOURS) else _GREY
        _draw_curve(curves, variant, result.budget == "steps", colour, len(variants) - rank)
        scores = [run.score for run in variant.runs]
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
    figure.supxlabel(_method(result), fontsize=9, color="#555555")
    return figure


def _lines(variant: Variant) -> list[str]:
    return [variant_name({key: value}) for key, value in variant.settings.items()] or [variant.name]


def _draw_curve(axes: Any, variant: Variant, by_steps: bool, colour: str, layer: int) -> None:
    along = [point.steps if by_steps else point.seconds / 60 for point in variant.curve]
    scores = [point.score for point in variant.curve]
    if colour == _GREY:
        axes.plot(along, scores, ".-", color=colour, lw=0.7, ms=2)
        return
    low, high = zip(*(point.interval for point in variant.curve), strict=True)
    axes.fill_between(along, low, high, color=colour, alpha=0.14, lw=0)
    axes.plot(along, scores, ".-", color=colour, zorder=2 + layer)
