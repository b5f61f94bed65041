"""What each kind of result shows: its tables for people, and its rows for spreadsheets."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from rich.console import Group, RenderableType

from quintaquark.arena.report.formats import TextTable, drawn, percent, percent_range
from quintaquark.arena.results import (
    BenchmarkResult,
    Comparison,
    Counts,
    Diagnosis,
    EloEstimate,
    LadderRating,
    PuzzleScore,
    Rating,
    Result,
    SuiteResult,
    TournamentResult,
    short_name,
)
from quintaquark.games import GAMES

Row = dict[str, object]

#: The cross table of a larger field is left to the report.
_WIDEST_CROSS_TABLE = 8
_MARKS = {
    "won all": ("↑", "won every game: the true rating may be far higher"),
    "lost all": ("↓", "lost every game: the true rating may be far lower"),
    "unlinked": ("?", "only clean sweeps link it to the anchor: the true gap may be far wider"),
    "forfeits": ("!", "has no rating: it forfeited too often, or met only players that did"),
}


def tables_of(result: Result) -> list[TextTable]:
    """The tables that a result's command prints, with its warnings below the last."""
    *tables, last = _tables(result)
    return [*tables, last._replace(warnings=result.warnings)]


def benchmark_table(results: Sequence[BenchmarkResult]) -> RenderableType:
    """Show several benchmarks together.

    Args:
        results: Results of `benchmark`.

    Returns:
        For a Rich console: a table for each game and player, with a column for each opponent.
    """
    groups: dict[tuple[str, str], list[BenchmarkResult]] = {}
    for result in results:
        groups.setdefault((result.game, result.player), []).append(result)
    return Group(
        *(
            drawn(scores_table(group)._replace(warnings=[w for one in group for w in one.warnings]))
            for group in groups.values()
        )
    )


@functools.singledispatch
def _tables(result: Result) -> list[TextTable]:
    raise NotImplementedError(type(result))


@_tables.register
def _benchmark_tables(result: BenchmarkResult) -> list[TextTable]:
    return [scores_table([result])]


@_tables.register
def _comparison_tables(result: Comparison) -> list[TextTable]:
    if result.verdict != "undecided":
        verdict = f"{result.player} is {result.verdict} than {result.against}."
    elif result.forfeited:
        verdict = f"Undecided after {result.games} games: no verdict may rest on forfeits."
    elif result.out_of_openings:
        verdict = f"Undecided after {result.games} games: there are no more distinct openings."
    else:
        verdict = f"Undecided after {result.games} games: allow more with --games."
    test = (
        f"SPRT of {result.elo1:+g} against {result.elo0:+g} Elo: log-likelihood ratio "
        f"{result.llr:+.2f}, deciding at ±{result.llr_bounds[1]:.2f}."
    )
    return [scores_table([result])._replace(notes=[verdict, test])]


@_tables.register
def _rating_tables(result: LadderRating) -> list[TextTable]:
    rows = [
        [
            match.against,
            str(match.level),
            f"{match.against_elo:z.0f}",
            _won_drawn_lost(match),
            percent(match.score),
            "·" if match.expected_score is None else percent(match.expected_score),
        ]
        for match in result.matches
    ]
    rating = f"Elo {_elo(result)}, 95% interval {_elo_range(result)}"
    title = f"{result.player}: {'no rating' if result.elo is None else rating}"
    method = (
        f"Scale {result.scale} of {result.ladder}, with Advanced at 1000; {result.games} games "
        f"from {result.distinct_openings} distinct openings."
    )
    header = ["Against", "Level", "Elo", "W–D–L", "Score", "Expected"]
    return [TextTable(title, header, rows, [method])]


@_tables.register
def _suite_tables(result: SuiteResult) -> list[TextTable]:
    def row(label: str, scores: Iterable[str], rating: EloEstimate | None) -> list[str]:
        return [label, *scores, *([_elo(rating)] if rating else [])]

    seeds, scores = sum(not run.same_as for run in result.runs), result.scores.values()
    rows = [
        row(run.player, (percent(one.score) for one in run.benchmarks), run.rating)
        for run in result.runs
    ]
    if seeds > 1:
        rows.append(row("Mean", (percent(one.score) for one in scores), result.rating))
    label = f"95% across {seeds} seeds" if seeds > 1 else "95% interval"
    ranges = [percent_range(one.interval) for one in scores]
    rows.append([label, *ranges, *([_elo_range(result.rating)] if result.rating else [])])
    notes = [f"{run.player}: weights {run.weights_hash}" for run in result.runs if run.weights_hash]
    if (match := result.runs[0].benchmarks[0]).distinct_openings:
        notes.insert(
            0,
            f"Each match has {match.games} games from {match.distinct_openings} distinct openings.",
        )
    title = f"Suite {result.suite}, quintaquark {result.version}"
    header = ["against", *result.scores, *(["Elo"] if result.rating else [])]
    diagnoses = diagnosis_tables({run.player: run.diagnosis for run in result.runs})
    return [TextTable(title, header, rows, notes), *diagnoses]


@_tables.register
def _tournament_tables(result: TournamentResult) -> list[TextTable]:
    small = len(result.ratings) <= _WIDEST_CROSS_TABLE
    return [ratings_table(result), *([cross_table(result)] if small else [])]


def scores_table(results: Sequence[BenchmarkResult]) -> TextTable:
    """One player's results, with a column for each opponent."""

    def row(label: str, cell: Callable[[BenchmarkResult], str]) -> list[str]:
        return [label, *map(cell, results)]

    def ending_row(ending: str) -> list[str]:
        none = Counts.of(0, 0, 0)
        label = "forfeit" if ending == "illegal" else ending
        return row(f"  by {label}", lambda r: _won_drawn_lost(r.by_ending.get(ending, none)))

    game, player = results[0].game, results[0].player
    rows = [
        row("Score", lambda r: percent(r.score)),
        row("95% interval", lambda r: percent_range(r.interval)),
        row("  moving first", lambda r: percent(r.by_seat["first"].score)),
        row("  moving second", lambda r: percent(r.by_seat["second"].score)),
        row("Won–drawn–lost", _won_drawn_lost),
        *map(ending_row, sorted({ending for result in results for ending in result.endings})),
        row(f"Mean margin of {GAMES[game].capture_unit}", lambda r: f"{r.margin:+z.1f}"),
        row("Distinct games", lambda r: f"{r.distinct_games} of {r.games}"),
        row("Distinct openings", lambda r: f"{r.distinct_openings or '?'} of {r.games // 2}"),
        row("Time per move", lambda r: _duration(r.seconds_per_move)),
    ]
    return TextTable(f"{game.title()}: {player}", row("against", lambda r: r.against), rows)


def ratings_table(result: TournamentResult) -> TextTable:
    anchors = {result.anchor, *result.anchors} & {rating.player for rating in result.rated}
    rows = [
        [
            short_name(rating.player),
            marked_elo(rating),
            "anchor" if rating.player in anchors else _elo_range(rating),
            percent(rating.score),
            _won_drawn_lost(rating),
            _duration(rating.seconds_per_move),
        ]
        for rating in result.ratings
    ]
    marks = {rating.mark for rating in result.ratings}
    notes = [f"{sign} {meaning}." for mark, (sign, meaning) in _MARKS.items() if mark in marks]
    if result.scale:
        notes.append(f"The anchors have their published ratings on the scale {result.scale}.")
    elif any(rating.elo == 0 for rating in result.ratings if rating.player == result.anchor):
        notes.append("Enter advanced for ratings on the common scale, where it has 1000.")
    first, openings = result.first_move, result.distinct_openings
    notes += [
        f"The first seat scored {percent(first.score)} ({percent_range(first.interval)}).",
        f"{result.distinct_games} of {result.games} games were distinct"
        + (f", from {openings} distinct openings." if openings else "."),
        *(f"{r.player} forfeited {r.forfeits} of its games." for r in result.ratings if r.forfeits),
    ]
    header = ["Player", "Elo", "95% interval", "Score", "W–D–L", "Per move"]
    return TextTable("Ratings", header, rows, notes)


def cross_table(result: TournamentResult) -> TextTable:
    names = [rating.player for rating in result.ratings]

    def cell(scores: Mapping[str, float], other: str) -> str:
        return percent(scores[other]) if other in scores else "·"

    rows = [
        [f"{rank}. {short_name(name)}", *(cell(result.cross_table[name], one) for one in names)]
        for rank, name in enumerate(names, 1)
    ]
    return TextTable("Cross table", ["Score against", *map(str, range(1, len(names) + 1))], rows)


def matches_table(result: TournamentResult) -> TextTable:
    rows = [
        [
            f"{short_name(match.player)} against {short_name(match.against)}",
            percent(match.score),
            percent_range(match.interval),
            _won_drawn_lost(match),
            f"{match.margin:+z.1f}",
            str(match.distinct_games),
        ]
        for match in result.matches
    ]
    margin = f"Margin of {GAMES[result.game].capture_unit}"
    header = ["Match", "Score", "95% interval", "W–D–L", margin, "Distinct games"]
    return TextTable("Every match", header, rows)


def diagnosis_tables(players: Mapping[str, Diagnosis]) -> list[TextTable]:
    def solved(kind: PuzzleScore) -> str:
        return f"{kind.solved} of {kind.puzzles}"

    some = next(iter(players.values()))
    events = [
        [short_name(name), *(f"{count / one.games:.2f}" for count in one.events.values())]
        for name, one in players.items()
    ]
    puzzles = [
        [short_name(name), *map(solved, one.puzzles.values())] for name, one in players.items()
    ]
    tables = [TextTable("Events per game", ["Player", *some.events], events)]
    if some.puzzles:
        tables.append(TextTable("Puzzles solved", ["Player", *some.puzzles], puzzles))
    return tables


def tactics_table(players: Mapping[str, Diagnosis], order: Iterable[str]) -> TextTable:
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


def marked_elo(rating: Rating) -> str:
    return _elo(rating) + (_MARKS[rating.mark][0] if rating.mark else "")


def _elo(rating: EloEstimate) -> str:
    return "none" if rating.elo is None else f"{rating.elo:z.0f}"


def _elo_range(rating: EloEstimate) -> str:
    return "{:z.0f} to {:z.0f}".format(*rating.interval) if rating.interval else "·"


def _won_drawn_lost(counts: Counts) -> str:
    return f"{counts.wins}–{counts.draws}–{counts.losses}"


def _duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1e6:.1f} µs"


def rating_rows(result: TournamentResult) -> Iterator[Row]:
    for rating in result.ratings:
        yield (
            _fields(rating, "player", "elo")
            | dict(zip(("elo_low", "elo_high"), rating.interval or (None, None), strict=True))
            | _fields(rating, "mark", *Counts.model_fields, "forfeits")
            | _fields(rating, "seconds_per_move", "weights_hash")
        )


def match_rows(result: TournamentResult) -> Iterator[Row]:
    for match in result.matches:
        yield (
            _fields(match, "player", "against", *Counts.model_fields)
            | dict(zip(("score_low", "score_high"), match.interval, strict=True))
            | {f"score_{seat}": counts.score for seat, counts in match.by_seat.items()}
            | _fields(match, "distinct_games", "margin", "mean_plies")
            | _fields(match, "distinct_openings", "forfeited")
        )


def diagnosis_rows(result: TournamentResult) -> Iterator[Row]:
    for player, one in result.diagnosis.items():
        measures: dict[str, Iterable[tuple[object, float]]] = {
            "total": [("games", one.games), ("moves", one.moves)],
            "events": one.events.items(),
            "opponent_tactics": one.opponent_tactics.items(),
            "puzzles": [(kind, found.score) for kind, found in one.puzzles.items()],
            "material": enumerate(one.material),
            "opponent_material": enumerate(one.opponent_material),
        }
        for measure, entries in measures.items():
            for name, value in entries:
                yield {"player": player, "measure": measure, "name": name, "value": value}


def _fields(source: Counts, *names: str) -> Row:
    return {name: getattr(source, name) for name in names}
