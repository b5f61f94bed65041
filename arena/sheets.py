"""Results as tables of text, which the terminal and the report both show."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from quintaquark.arena.results import (
    BenchmarkResult,
    Counts,
    Diagnosis,
    Rating,
    SuiteResult,
    TournamentResult,
)
from quintaquark.arena.wording import duration, percent, percent_range, short_name, won_drawn_lost
from quintaquark.games import GAMES

_MARKS = {
    "won all": ("↑", "won every game: the true rating may be far higher"),
    "lost all": ("↓", "lost every game: the true rating may be far lower"),
    "unlinked": ("?", "only clean sweeps link it to the anchor: the true gap may be far wider"),
}


class Sheet(NamedTuple):
    """The first column names the rows."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


def benchmark_sheet(results: Sequence[BenchmarkResult]) -> Sheet:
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
    return Sheet(f"{game.title()}: {player}", row("against", lambda r: r.against), rows)


def suite_sheet(result: SuiteResult) -> Sheet:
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
    return Sheet(title, ["against", *result.scores], rows, hashes)


def marked_elo(rating: Rating) -> str:
    return f"{rating.elo:z.0f}" + (_MARKS[rating.mark][0] if rating.mark else "")


def ratings_sheet(result: TournamentResult) -> Sheet:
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
    return Sheet("Ratings", header, rows, notes)


def cross_sheet(result: TournamentResult) -> Sheet:
    names = [rating.player for rating in result.ratings]

    def cell(name: str, other: str) -> str:
        return (
            percent(result.cross_table[name][other]) if other in result.cross_table[name] else "·"
        )

    rows = [
        [f"{rank}. {short_name(name)}", *(cell(name, other) for other in names)]
        for rank, name in enumerate(names, 1)
    ]
    return Sheet("Cross table", ["Score against", *map(str, range(1, len(names) + 1))], rows)


def matches_sheet(result: TournamentResult) -> Sheet:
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
    return Sheet("Every match", header, rows)


def diagnosis_sheets(players: Mapping[str, Diagnosis]) -> list[Sheet]:
    some = next(iter(players.values()))
    events = [
        [short_name(name), *(f"{count / one.games:.2f}" for count in one.events.values())]
        for name, one in players.items()
    ]
    puzzles = [
        [short_name(name), *(f"{kind.solved} of {kind.puzzles}" for kind in one.puzzles.values())]
        for name, one in players.items()
    ]
    sheets = [Sheet("Events per game", ["Player", *some.events], events)]
    if some.puzzles:
        sheets.append(Sheet("Puzzles solved", ["Player", *some.puzzles], puzzles))
    return sheets


def tactics_sheet(players: Mapping[str, Diagnosis], order: Iterable[str]) -> Sheet:
    met = {name: one.opponent_tactics for name, one in players.items() if one.opponent_tactics}
    used = [tactic for tactic in order if any(tactic in counts for counts in met.values())]
    rows = [
        [
            short_name(name),
            *(percent(counts.get(tactic, 0) / sum(counts.values())) for tactic in used),
        ]
        for name, counts in met.items()
    ]
    return Sheet("Tactics of the classic opponents", ["Against", *used], rows)
