"""A tournament's folder: its plan, its games so far and its clocks.

It can be resumed after a kill at any moment. Games are only appended, in a fixed order, and every
other file is replaced whole.
"""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from quintaquark.arena.match import Clock
from quintaquark.arena.results import FORMAT, Setting
from quintaquark.common.files import PathLike, discard_leftovers, expanded, read_text, write_text
from quintaquark.common.locks import lock_folder
from quintaquark.common.parsing import parse_json
from quintaquark.common.validation import validated
from quintaquark.games import UsageError
from quintaquark.games.records import Record, jsonl
from quintaquark.games.records.files import appending, read_games
from quintaquark.games.records.record import ParsedGame

CONFIG, GAMES, CLOCKS = "tournament.json", "games.jsonl", "clocks.json"
RESULTS, REPORT = "results.json", "report.html"
RATINGS, MATCHES, DIAGNOSIS = "ratings.csv", "matches.csv", "diagnosis.csv"
_FILES = CONFIG, GAMES, CLOCKS, RESULTS, REPORT, RATINGS, MATCHES, DIAGNOSIS


class TournamentConfig(Setting):
    players: list[str]
    weights_hashes: list[str | None]
    #: In a gauntlet, so many players at the front meet the others; in a round robin, 0.
    challengers: int
    #: In each match.
    games: int


class TournamentFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def saved_games(self) -> Iterator[ParsedGame]:
        self.save_games([])  # drops a last line that a crash cut off
        return read_games(self.path / GAMES)

    def save_games(self, records: Sequence[Record]) -> None:
        with appending(self.path / GAMES) as file:
            file.write("".join(map(jsonl.format_record, records)).encode())

    def saved_clocks(self, players: int) -> list[Clock]:
        """Timings differ from run to run, so they stay out of the games, and may be lost."""
        with contextlib.suppress(ValueError, TypeError, KeyError, OverflowError):
            saved = parse_json(read_text(self.path / CLOCKS))
            clocks = [Clock(float(one["seconds"]), int(one["moves"])) for one in saved]
            if len(clocks) == players and all(0 <= one.seconds < 1e12 for one in clocks):
                return clocks
        return [Clock() for _ in range(players)]

    def save_clocks(self, clocks: Sequence[Clock]) -> None:
        write_text(self.path / CLOCKS, json.dumps([asdict(clock) for clock in clocks]))


@contextlib.contextmanager
def open_folder(out: PathLike, plan: TournamentConfig) -> Iterator[TournamentFolder]:
    """The folder of `plan`, new or begun, closed to other processes."""
    path = expanded(out)
    with lock_folder(path):
        if (path / CONFIG).exists():
            _require_same(path, plan)
        elif taken := [name for name in _FILES if (path / name).exists()]:
            raise UsageError(f"{out} has a {taken[0]} but no {CONFIG}: choose another folder")
        else:
            write_text(path / CONFIG, plan.to_json())
        discard_leftovers(path / name for name in _FILES)
        yield TournamentFolder(path)


def _require_same(path: Path, plan: TournamentConfig) -> None:
    text = read_text(path / CONFIG)
    try:
        fields = parse_json(text)
    except ValueError:
        raise UsageError(f"{path / CONFIG} is damaged: choose another folder") from None
    saved = dict(validated(TournamentConfig, fields, str(path / CONFIG), FORMAT))
    for key, value in plan:
        if saved[key] != value:
            raise UsageError(
                f"{path} holds another tournament ({key}: {saved[key]!r:.200}, not "
                f"{value!r:.200}): repeat its settings to resume it, or choose another folder"
            )
