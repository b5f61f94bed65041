"""A tournament's folder: its settings, its games so far, its clocks and its results.

It can be resumed after a kill at any moment. Games are only appended, in a fixed order, and every
other file is replaced whole.
"""

import contextlib
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from pydantic import RootModel

from quintaquark.arena.match import Clock
from quintaquark.arena.report import tables
from quintaquark.arena.report.formats import csv_text
from quintaquark.arena.results import FORMAT, Setting, TournamentResult
from quintaquark.common.errors import FileInUseError
from quintaquark.common.files import PathLike, discard_leftovers, expanded, lock_folder, write_text
from quintaquark.common.validation import read_json
from quintaquark.games import UsageError
from quintaquark.games.records import Record
from quintaquark.games.records.files import appending, read_games
from quintaquark.games.records.record import ParsedGame

CONFIG, GAMES, CLOCKS = "tournament.json", "games.jsonl", "clocks.json"
RESULTS, REPORT = "results.json", "report.html"
RATINGS, MATCHES, DIAGNOSIS = "ratings.csv", "matches.csv", "diagnosis.csv"
_FILES = CONFIG, GAMES, CLOCKS, RESULTS, REPORT, RATINGS, MATCHES, DIAGNOSIS
_log = logging.getLogger("quintaquark")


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
        self.save_games(b"")  # drops a last line that a crash cut off
        return read_games(self.path / GAMES)

    def save_games(self, lines: bytes) -> None:
        with appending(self.path / GAMES) as file:
            file.write(lines)

    def saved_clocks(self, players: int) -> list[Clock]:
        """Timings differ from run to run, so they stay out of the games, and may be lost."""
        with contextlib.suppress(UsageError):
            clocks = read_json(self.path / CLOCKS, RootModel[list[Clock]], FORMAT, "").root
            if len(clocks) == players and all(0 <= one.seconds < 1e12 for one in clocks):
                return clocks
        return [Clock() for _ in range(players)]

    def save_clocks(self, clocks: Sequence[Clock]) -> None:
        write_text(self.path / CLOCKS, json.dumps([asdict(clock) for clock in clocks]))

    def publish(self, result: TournamentResult, wins: Mapping[tuple[str, str], Record]) -> None:
        """Write the result as JSON, as CSV and as a report that shows some of `wins`."""
        from quintaquark.arena.report import page  # matplotlib is slow to import

        write_text(self.path / RESULTS, result.to_json())
        derived = {
            RATINGS: csv_text(tables.rating_rows(result)),
            MATCHES: csv_text(tables.match_rows(result)),
            DIAGNOSIS: csv_text(tables.diagnosis_rows(result)),
            REPORT: page.report_page(result, wins),
        }
        for name, text in derived.items():
            try:
                write_text(self.path / name, text)
            except FileInUseError as error:
                _log.warning("warning: %s", error)


@contextlib.contextmanager
def open_folder(out: PathLike, config: TournamentConfig) -> Iterator[TournamentFolder]:
    """The folder of `config`, new or begun, closed to other processes."""
    path = expanded(out)
    with lock_folder(path):
        if (path / CONFIG).exists():
            _require_same(path, config)
        elif taken := [name for name in _FILES if (path / name).exists()]:
            raise UsageError(f"{out} has a {taken[0]} but no {CONFIG}: choose another folder")
        else:
            write_text(path / CONFIG, config.to_json())
        discard_leftovers(path / name for name in _FILES)
        yield TournamentFolder(path)


def _require_same(path: Path, config: TournamentConfig) -> None:
    saved = dict(read_json(path / CONFIG, TournamentConfig, FORMAT, "choose another folder"))
    # The first release did not store the start. Resuming checks it in the saved games too.
    if saved["start_moves"] is None:
        saved["start_moves"] = config.start_moves
    for key, value in config:
        if saved[key] != value:
            raise UsageError(
                f"{path} holds another tournament ({key}: {saved[key]!r:.200}, not "
                f"{value!r:.200}): repeat its settings to resume it, or choose another folder"
            )
