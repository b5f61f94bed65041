"""Results for the terminal."""

from collections.abc import Callable, Iterable, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from quintaquark.arena.results import BenchmarkResult, Counts, Forfeit
from quintaquark.arena.wording import (
    duration,
    forfeit_line,
    percent,
    percent_range,
    printable,
    won_drawn_lost,
)
from quintaquark.games import GAMES

__all__ = ["benchmark_table"]


def plain(text: str, style: str = "") -> Text:
    """Rich reads markup in strings, but not in `Text`."""
    return Text(printable(text), style)


def text_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Group:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(plain(name), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return Group(plain(title, "bold"), table)


def forfeit_lines(forfeits: Iterable[Forfeit]) -> list[Text]:
    return [plain(forfeit_line(forfeit), "red") for forfeit in forfeits]


def benchmark_table(results: Sequence[BenchmarkResult]) -> RenderableType:
    """A table for each game and player, with a column for each opponent."""
    groups: dict[tuple[str, str], list[BenchmarkResult]] = {}
    for result in results:
        groups.setdefault((result.game, result.player), []).append(result)
    tables = [_player_table(group) for group in groups.values()]
    return Group(*tables, *forfeit_lines(one for result in results for one in result.forfeits))


def _player_table(results: Sequence[BenchmarkResult]) -> Group:
    def row(label: str, cell: Callable[[BenchmarkResult], str]) -> list[str]:
        return [label, *map(cell, results)]

    def ending_row(ending: str) -> list[str]:
        none = Counts.of(0, 0, 0)
        label = "forfeit" if ending == "illegal" else ending
        return row(f"  by {label}", lambda r: won_drawn_lost(r.by_ending.get(ending, none)))

    game, player = results[0].game, results[0].player
    rows = [
        row("Score", lambda r: percent(r.score)),
        row("95% interval", lambda r: percent_range(r.interval)),
        row("  moving first", lambda r: percent(r.by_seat["first"].score)),
        row("  moving second", lambda r: percent(r.by_seat["second"].score)),
        row("Won–drawn–lost", won_drawn_lost),
        *map(ending_row, sorted({ending for result in results for ending in result.endings})),
        row(f"Mean margin of {GAMES[game].capture_unit}", lambda r: f"{r.margin:+.1f}"),
        row("Distinct games", lambda r: f"{r.distinct_games} of {r.games}"),
        row("Time per move", lambda r: duration(r.seconds_per_move)),
    ]
    return text_table(f"{game.title()}: {player}", row("against", lambda r: r.against), rows)
