"""What some games of one match add to a tournament. Workers sum this up, to spare the driver."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from quintaquark.arena.diagnosis import Diagnostics
from quintaquark.arena.match import Outcome, Played, slowness
from quintaquark.games.analysis import find_events
from quintaquark.games.records import Record, jsonl

#: By the names of winner and loser.
QuickestWins = dict[tuple[str, str], Record]


class Totals(NamedTuple):
    outcomes: list[Outcome]
    #: Of the match's first and second player.
    diagnostics: tuple[Diagnostics, Diagnostics]
    quickest_wins: QuickestWins

    @classmethod
    def of(cls, games: Sequence[Played], records: Sequence[Record]) -> Self:
        totals = cls([played.outcome for played in games], (Diagnostics(), Diagnostics()), {})
        for played, record in zip(games, records, strict=True):
            events = find_events(played.game)
            totals.diagnostics[0].add(played, played.side, events)
            totals.diagnostics[1].add(played, 1 - played.side, events)
            keep_if_quickest(totals.quickest_wins, record)
        return totals


def keep_if_quickest(wins: QuickestWins, record: Record) -> None:
    if record.winner is not None:
        key = record.players[record.winner], record.players[1 - record.winner]
        wins[key] = min(wins.get(key, record), record, key=slowness)


def record_and_sum(
    names: tuple[str, str], first: int, games: Sequence[Played]
) -> tuple[bytes, Totals]:
    """The lines of a records file and the totals, of the games from number `first` on."""
    fresh = [played for played in games if played.number >= first]
    records = [played.record(names) for played in fresh]
    return "".join(map(jsonl.format_record, records)).encode(), Totals.of(fresh, records)
