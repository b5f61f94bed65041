"""A tournament's result: its ratings, its tables for people and its rows for spreadsheets."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from pydantic import Field

from quintaquark.arena.formats import (
    TextTable,
    duration,
    elo_range,
    elo_text,
    percent,
    percent_range,
)
from quintaquark.arena.ladder import level_of
from quintaquark.arena.match import Clock, Match, name_of
from quintaquark.arena.puzzles import diagnose
from quintaquark.arena.results import (
    FORFEIT_TOLERANCE,
    IN_A_RATING,
    Counts,
    Diagnosis,
    EloEstimate,
    Estimate,
    MatchResult,
    Result,
    Setting,
    counts_of,
    match_warnings,
    short_name,
    statements_of,
)
from quintaquark.arena.stats.elo import Mark, fit_ratings
from quintaquark.arena.tally import distinct_games, first_move
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.ladder import RUNGS, ratings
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
ANCHOR, ANCHOR_ELO = "advanced", 1000.0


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

    def _warnings(self) -> Iterator[str]:
        return match_warnings(self, self.matches, IN_A_RATING, self.diagnosis)

    def _tables(self) -> list[TextTable]:
        small = len(self.ratings) <= _WIDEST_CROSS_TABLE
        return [ratings_table(self), *([cross_table(self)] if small else [])]


def ratings_table(result: TournamentResult) -> TextTable:
    rated = {rating.player for rating in result.ratings if rating.elo is not None}
    anchors = {result.anchor, *result.anchors} & rated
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
    rows = []
    for rank, name in enumerate(names, 1):
        scores = {other: percent(score) for other, score in result.cross_table[name].items()}
        rows.append([f"{rank}. {short_name(name)}", *(scores.get(other, "·") for other in names)])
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


def _rating_rows(result: TournamentResult) -> Iterator[Row]:
    for rating in result.ratings:
        yield (
            _fields(rating, "player", "elo")
            | dict(zip(("elo_low", "elo_high"), rating.interval or (None, None), strict=True))
            | _fields(rating, "mark", *Counts.model_fields, "forfeits")
            | _fields(rating, "seconds_per_move", "weights_hash")
        )


def _match_rows(result: TournamentResult) -> Iterator[Row]:
    for match in result.matches:
        yield (
            _fields(match, "player", "against", *Counts.model_fields)
            | dict(zip(("score_low", "score_high"), match.interval, strict=True))
            | {f"score_{seat}": counts.score for seat, counts in match.by_seat.items()}
            | _fields(match, "distinct_games", "margin", "mean_plies")
            | _fields(match, "distinct_openings", "forfeited")
        )


def _diagnosis_rows(result: TournamentResult) -> Iterator[Row]:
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


#: By the file's name, what gives its rows.
SPREADSHEETS = {
    "ratings.csv": _rating_rows,
    "matches.csv": _match_rows,
    "diagnosis.csv": _diagnosis_rows,
}


def result_of(
    matches: Sequence[Match], clocks: Mapping[Entrant, Clock], scale: str | None
) -> TournamentResult:
    """`clocks` has every player. The published ratings on `scale`, if any, anchor the rungs."""
    conditions, entrants, names = matches[0].conditions, list(clocks), list(map(name_of, clocks))
    tallies = [match.tally for match in matches]
    results = [tally.result() for tally in tallies]
    # By player and opponent, the wins, draws and losses.
    counts: dict[str, dict[str, tuple[int, int, int]]] = {name: {} for name in names}
    forfeits: Counter[str] = Counter()
    for one, tally in zip(results, tallies, strict=True):
        counts[one.player][one.against] = one.wins, one.draws, one.losses
        counts[one.against][one.player] = one.losses, one.draws, one.wins
        forfeits.update(dict(zip(tally.names, tally.forfeits, strict=True)))
    totals = [counts_of(*np.sum(list(counts[name].values()), axis=0).tolist()) for name in names]

    reliable = {
        place: entrants[place]
        for place, name in enumerate(names)
        if forfeits[name] <= FORFEIT_TOLERANCE * totals[place].games
    }
    anchors, scale = _anchors(reliable, conditions.start.name, scale)
    pairings = [(names.index(one.player), names.index(one.against)) for one in results]
    points = np.stack([tally.earned.sum(1) for tally in tallies])
    points[~np.isin(pairings, list(reliable)).all(1)] = np.nan
    fit = fit_ratings(pairings, points, anchors, conditions.seed, [one.units for one in tallies])
    rated = [
        Rating(
            **dict(totals[place]),
            player=names[place],
            weights_hash=entrants[place].weights_hash,
            elo=elo and round(elo, 1),
            interval=interval and (round(interval[0], 1), round(interval[1], 1)),
            mark=None if scale and place in anchors else mark,  # a published rating needs no games
            forfeits=forfeits[names[place]],
            seconds_per_move=clocks[entrants[place]].per_move,
        )
        for place, (elo, interval, mark) in enumerate(fit)
    ]
    return TournamentResult(
        **conditions.setting,
        statements=statements_of(entrants),
        games=sum(map(len, tallies)),
        distinct_games=distinct_games(tallies),
        distinct_openings=results[0].distinct_openings,
        scale=scale,
        anchor=names[min(anchors, key=lambda k: abs(anchors[k] - ANCHOR_ELO), default=0)],
        anchors=[names[place] for place in anchors],
        ratings=sorted(rated, key=lambda one: math.inf if one.elo is None else -one.elo),
        cross_table={
            name: {other: counts_of(*one).score for other, one in own.items()}
            for name, own in counts.items()
        },
        first_move=first_move(tallies),
        matches=results,
        diagnosis={name_of(entrant): diagnose(entrant, matches) for entrant in entrants},
    )


def _anchors(
    players: Mapping[int, Entrant], game: str, scale: str | None
) -> tuple[dict[int, float], str | None]:
    """By the players' places, the ratings that are given. With `scale`, if they are its."""
    levels = {place: level_of(entrant, game) for place, entrant in players.items()}
    if scale and (rungs := {k: level for k, level in levels.items() if level is not None}):
        return {place: ratings(scale)[level] for place, level in rungs.items()}, scale
    advanced = [place for place in players if levels[place] == RUNGS[game].index(ANCHOR)]
    # Without Advanced the common scale is out of reach, and a zero says so.
    return dict.fromkeys((advanced or list(players))[:1], ANCHOR_ELO if advanced else 0.0), None
