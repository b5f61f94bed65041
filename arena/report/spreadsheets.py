"""A tournament's numbers as CSV."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import Any

from quintaquark.arena.results import Counts, Diagnosis, MatchResult, Rating, TournamentResult
from quintaquark.common.text import printable

Row = dict[str, Any]


def ratings(result: TournamentResult) -> str:
    return csv_text([_rating_row(rating) for rating in result.ratings])


def matches(result: TournamentResult) -> str:
    return csv_text([_match_row(match) for match in result.matches])


def diagnosis(result: TournamentResult) -> str:
    return csv_text(
        [
            dict(zip(("player", "measure", "name", "value"), (player, *entry), strict=True))
            for player, one in result.diagnosis.items()
            for entry in _measures(one)
        ]
    )


def _fields(source: Counts, *names: str) -> Row:
    return {name: getattr(source, name) for name in names}


def _rating_row(rating: Rating) -> Row:
    return (
        _fields(rating, "player", "elo")
        | dict(zip(("elo_low", "elo_high"), rating.interval, strict=True))
        | _fields(rating, "mark", *Counts.model_fields, "forfeits")
        | _fields(rating, "seconds_per_move", "weights_hash")
    )


def _match_row(match: MatchResult) -> Row:
    return (
        _fields(match, "player", "against", *Counts.model_fields)
        | dict(zip(("score_low", "score_high"), match.interval, strict=True))
        | {f"score_{seat}": counts.score for seat, counts in match.by_seat.items()}
        | _fields(match, "distinct_games", "margin", "mean_plies")
    )


def _measures(one: Diagnosis) -> Iterator[tuple[str, object, float]]:
    yield "total", "games", one.games
    yield "total", "moves", one.moves
    yield from (("events", *entry) for entry in one.events.items())
    yield from (("opponent_tactics", *entry) for entry in one.opponent_tactics.items())
    yield from (("puzzles", kind, found.score) for kind, found in one.puzzles.items())
    yield from (("material", *entry) for entry in enumerate(one.material))
    yield from (("opponent_material", *entry) for entry in enumerate(one.opponent_material))


def csv_text(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(map(_inert, row.values()) for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet would run text that begins like a formula; an apostrophe keeps it text."""
    if not isinstance(cell, str):
        return cell
    return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + printable(cell)
