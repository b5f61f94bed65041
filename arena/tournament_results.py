"""A tournament's result, its tables for people and its rows for spreadsheets."""

from collections.abc import Iterable, Iterator, Mapping

from pydantic import Field

from quintaquark.arena.formats import (
    TextTable,
    duration,
    elo_range,
    elo_text,
    percent,
    percent_range,
)
from quintaquark.arena.results import (
    IN_A_RATING,
    Counts,
    Diagnosis,
    EloEstimate,
    Estimate,
    MatchResult,
    Result,
    Setting,
    forfeit_lines,
    opening_lines,
    puzzle_lines,
    short_name,
)
from quintaquark.arena.stats.elo import Mark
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


class Rating(Counts, EloEstimate):
    player: str
    weights_hash: str | None
    #: Set where the games alone give no finite rating, or where forfeits leave none.
    mark: Mark | None
    forfeits: int
    seconds_per_move: float


class TournamentResult(Setting, Result):
    """The `ratings` of a tournament's players, with its `matches` and a `diagnosis` of each."""

    games: int
    distinct_games: int
    distinct_openings: int | None = None
    #: The ladder's scale, if the published ratings of its rungs served as anchors.
    scale: str | None = None
    anchor: str
    #: Every player whose rating was given and not fitted.
    anchors: list[str] = Field(default_factory=list)
    #: Best first, and the unrated last.
    ratings: list[Rating]
    #: `cross_table[a][b]` is a's score against b.
    cross_table: dict[str, dict[str, float]]
    #: The score of the side that moves first from the start position.
    first_move: Estimate
    matches: list[MatchResult]
    diagnosis: dict[str, Diagnosis]

    @property
    def rated(self) -> list[Rating]:
        """The ratings that have an Elo."""
        return [rating for rating in self.ratings if rating.elo is not None]

    def _warnings(self) -> Iterator[str]:
        yield from forfeit_lines(self.matches, IN_A_RATING)
        yield from puzzle_lines(self.diagnosis)
        yield from opening_lines(self, self.matches)

    def _tables(self) -> list[TextTable]:
        small = len(self.ratings) <= _WIDEST_CROSS_TABLE
        return [ratings_table(self), *([cross_table(self)] if small else [])]


def ratings_table(result: TournamentResult) -> TextTable:
    anchors = {result.anchor, *result.anchors} & {rating.player for rating in result.rated}
    rows = [
        [
            short_name(rating.player),
            marked_elo(rating),
            "anchor" if rating.player in anchors else elo_range(rating.interval),
            percent(rating.score),
            rating.won_drawn_lost,
            duration(rating.seconds_per_move),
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
            match.won_drawn_lost,
            f"{match.margin:+z.1f}",
            str(match.distinct_games),
        ]
        for match in result.matches
    ]
    margin = f"Margin of {GAMES[result.game].capture_unit}"
    header = ["Match", "Score", "95% interval", "W–D–L", margin, "Distinct games"]
    return TextTable("Every match", header, rows)


def marked_elo(rating: Rating) -> str:
    return elo_text(rating.elo) + (_MARKS[rating.mark][0] if rating.mark else "")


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
