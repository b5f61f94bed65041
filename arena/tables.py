"""Results for the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from quintaquark.arena import sheets
from quintaquark.arena.results import (
    BenchmarkResult,
    Comparison,
    MatchResult,
    SuiteResult,
    TournamentResult,
)
from quintaquark.arena.wording import forfeit_lines, printable

__all__ = ["benchmark_table"]

#: The cross table of a larger field is left to the report.
_WIDEST_CROSS_TABLE = 8


def _plain(text: str, style: str = "") -> Text:
    """Rich reads markup in strings, but not in `Text`."""
    return Text(printable(text), style)


def drawn(sheet: sheets.Sheet) -> Group:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.add_column(_plain(sheet.header[0]), overflow="fold")
    for index, name in enumerate(sheet.header[1:], 1):
        # Names may fold, but a number never does.
        width = max(len(row[index]) for row in sheet.rows)
        table.add_column(_plain(name), justify="right", overflow="fold", min_width=width)
    for row in sheet.rows:
        table.add_row(*map(_plain, row))
    return Group(_plain(sheet.title, "bold"), table, *map(_plain, sheet.notes), "")


def _forfeits(matches: Iterable[MatchResult]) -> list[Text]:
    return [_plain(line, "red") for line in forfeit_lines(matches)]


def benchmark_table(results: Sequence[BenchmarkResult]) -> RenderableType:
    """A table for each game and player, with a column for each opponent."""
    groups: dict[tuple[str, str], list[BenchmarkResult]] = {}
    for result in results:
        groups.setdefault((result.game, result.player), []).append(result)
    tables = [drawn(sheets.benchmark_sheet(group)) for group in groups.values()]
    return Group(*tables, *_forfeits(results))


def comparison_table(result: Comparison) -> RenderableType:
    if result.verdict == "undecided":
        verdict = f"Undecided after {result.games} games: allow more with --games."
    else:
        verdict = f"{result.player} is {result.verdict} than {result.against}."
    test = (
        f"SPRT of {result.elo1:+g} against {result.elo0:+g} Elo: log-likelihood ratio "
        f"{result.llr:+.2f}, deciding at ±{result.llr_bounds[1]:.2f}."
    )
    return Group(benchmark_table([result]), _plain(verdict, "bold"), _plain(test))


def suite_table(result: SuiteResult) -> RenderableType:
    diagnoses = sheets.diagnosis_sheets({run.player: run.diagnosis for run in result.runs})
    matches = [match for run in result.runs for match in run.benchmarks]
    return Group(*map(drawn, [sheets.suite_sheet(result), *diagnoses]), *_forfeits(matches))


def tournament_table(result: TournamentResult) -> RenderableType:
    shown = [sheets.ratings_sheet(result)]
    if len(result.ratings) <= _WIDEST_CROSS_TABLE:
        shown.append(sheets.cross_sheet(result))
    return Group(*map(drawn, shown), *_forfeits(result.matches))
