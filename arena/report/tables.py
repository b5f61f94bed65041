"""Results as tables, which the terminal and the HTML report both show."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from quintaquark.arena.results import (
    BenchmarkResult,
    Comparison,
    Counts,
    Diagnosis,
    MatchResult,
    Rating,
    SuiteResult,
    TournamentResult,
)
from quintaquark.arena.stats.intervals import Interval
from quintaquark.common.text import printable
from quintaquark.games import GAMES

# Numbers and names as people read them, in the terminal and in the report.


_MAX_FORFEIT_LINES = 20


def percent(share: float) -> str:
    return f"{share:.1%}"


def percent_range(interval: Interval) -> str:
    return f"{100 * interval[0]:.1f}–{percent(interval[1])}"


def won_drawn_lost(counts: Counts) -> str:
    return f"{counts.wins}–{counts.draws}–{counts.losses}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1e6:.1f} µs"


def short_name(player: str) -> str:
    """A checkpoint as `run@steps`; any other player as it is."""
    return re.sub(r"[/\\]checkpoints[/\\]0*([0-9]+)(?=,|$)", r"@\1", player)


def forfeit_lines(matches: Iterable[MatchResult]) -> list[str]:
    """A line for each player and reason, with the first game that it cost."""
    lines: dict[tuple[str, str], str] = {}
    for match in matches:
        for one in match.forfeits:
            other = match.against if one.player == match.player else match.player
            lines.setdefault(
                (one.player, one.reason),
                f"{short_name(one.player)} forfeited round {one.round} "
                f"against {short_name(other)}: {one.reason}",
            )
    return list(lines.values())[:_MAX_FORFEIT_LINES]


_MARKS = {
    "won all": ("↑", "won every game: the true rating may be far higher"),
    "lost all": ("↓", "lost every game: the true rating may be far lower"),
    "unlinked": ("?", "only clean sweeps link it to the anchor: the true gap may be far wider"),
}


class TextTable(NamedTuple):
    """The first column names the rows."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


def benchmark_sheet(results: Sequence[BenchmarkResult]) -> TextTable:
    """One player's results, with a column for each opponent."""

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
        row(f"Mean margin of {GAMES[game].capture_unit}", lambda r: f"{r.margin:+z.1f}"),
        row("Distinct games", lambda r: f"{r.distinct_games} of {r.games}"),
        row("Time per move", lambda r: duration(r.seconds_per_move)),
    ]
    return TextTable(f"{game.title()}: {player}", row("against", lambda r: r.against), rows)


def suite_sheet(result: SuiteResult) -> TextTable:
    several = len(result.runs) > 1
    rows = [[run.player, *(percent(one.score) for one in run.benchmarks)] for run in result.runs]
    if several:
        rows.append(["Mean", *(percent(one.score) for one in result.scores.values())])
    label = "95% across seeds" if several else "95% interval"
    rows.append([label, *(percent_range(one.interval) for one in result.scores.values())])
    hashes = [
        f"{run.player}: weights {run.weights_hash}" for run in result.runs if run.weights_hash
    ]
    title = f"Suite {result.suite}, quintaquark {result.version}"
    return TextTable(title, ["against", *result.scores], rows, hashes)


def marked_elo(rating: Rating) -> str:
    return f"{rating.elo:z.0f}" + (_MARKS[rating.mark][0] if rating.mark else "")


def ratings_sheet(result: TournamentResult) -> TextTable:
    rows = [
        [
            short_name(rating.player),
            marked_elo(rating),
            "anchor"
            if rating.player == result.anchor
            else "{:z.0f} to {:z.0f}".format(*rating.interval),
            percent(rating.score),
            won_drawn_lost(rating),
            duration(rating.seconds_per_move),
        ]
        for rating in result.ratings
    ]
    marks = {rating.mark for rating in result.ratings}
    notes = [f"{sign} {meaning}." for mark, (sign, meaning) in _MARKS.items() if mark in marks]
    if not next(rating.elo for rating in result.ratings if rating.player == result.anchor):
        notes.append("Enter advanced for ratings on the common scale, where it has 1000.")
    first = result.first_move
    notes += [
        f"The first seat scored {percent(first.score)} ({percent_range(first.interval)}).",
        f"{result.distinct_games} of {result.games} games were distinct.",
        *(f"{r.player} forfeited {r.forfeits} of its games." for r in result.ratings if r.forfeits),
    ]
    header = ["Player", "Elo", "95% interval", "Score", "W–D–L", "Per move"]
    return TextTable("Ratings", header, rows, notes)


def cross_sheet(result: TournamentResult) -> TextTable:
    names = [rating.player for rating in result.ratings]

    def cell(name: str, other: str) -> str:
        return (
            percent(result.cross_table[name][other]) if other in result.cross_table[name] else "·"
        )

    rows = [
        [f"{rank}. {short_name(name)}", *(cell(name, other) for other in names)]
        for rank, name in enumerate(names, 1)
    ]
    return TextTable("Cross table", ["Score against", *map(str, range(1, len(names) + 1))], rows)


def matches_sheet(result: TournamentResult) -> TextTable:
    rows = [
        [
            f"{short_name(match.player)} against {short_name(match.against)}",
            percent(match.score),
            percent_range(match.interval),
            won_drawn_lost(match),
            f"{match.margin:+z.1f}",
            str(match.distinct_games),
        ]
        for match in result.matches
    ]
    margin = f"Margin of {GAMES[result.game].capture_unit}"
    header = ["Match", "Score", "95% interval", "W–D–L", margin, "Distinct games"]
    return TextTable("Every match", header, rows)


def diagnosis_sheets(players: Mapping[str, Diagnosis]) -> list[TextTable]:
    some = next(iter(players.values()))
    events = [
        [short_name(name), *(f"{count / one.games:.2f}" for count in one.events.values())]
        for name, one in players.items()
    ]
    puzzles = [
        [short_name(name), *(f"{kind.solved} of {kind.puzzles}" for kind in one.puzzles.values())]
        for name, one in players.items()
    ]
    sheets = [TextTable("Events per game", ["Player", *some.events], events)]
    if some.puzzles:
        sheets.append(TextTable("Puzzles solved", ["Player", *some.puzzles], puzzles))
    return sheets


def tactics_sheet(players: Mapping[str, Diagnosis], order: Iterable[str]) -> TextTable:
    met = {name: one.opponent_tactics for name, one in players.items() if one.opponent_tactics}
    used = [tactic for tactic in order if any(tactic in counts for counts in met.values())]
    rows = [
        [
            short_name(name),
            *(percent(counts.get(tactic, 0) / sum(counts.values())) for tactic in used),
        ]
        for name, counts in met.items()
    ]
    return TextTable("Tactics of the classic opponents", ["Against", *used], rows)


# Results for the terminal.


#: The cross table of a larger field is left to the report.
_WIDEST_CROSS_TABLE = 8


def _plain(text: str, style: str = "") -> Text:
    """Rich reads markup in strings, but not in `Text`."""
    return Text(printable(text), style)


def drawn(sheet: TextTable) -> Group:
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
    tables = [drawn(benchmark_sheet(group)) for group in groups.values()]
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
    diagnoses = diagnosis_sheets({run.player: run.diagnosis for run in result.runs})
    matches = [match for run in result.runs for match in run.benchmarks]
    return Group(*map(drawn, [suite_sheet(result), *diagnoses]), *_forfeits(matches))


def tournament_table(result: TournamentResult) -> RenderableType:
    shown = [ratings_sheet(result)]
    if len(result.ratings) <= _WIDEST_CROSS_TABLE:
        shown.append(cross_sheet(result))
    return Group(*map(drawn, shown), *_forfeits(result.matches))
