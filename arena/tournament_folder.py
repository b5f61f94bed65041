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

from quintaquark.arena.formats import csv_text
from quintaquark.arena.match import Clock
from quintaquark.arena.results import FORMAT, Setting
from quintaquark.arena.tournament_results import (
    TournamentResult,
    diagnosis_rows,
    match_rows,
    rating_rows,
)
from quintaquark.baselines.entrant import Entrant
from quintaquark.common.errors import FileInUseError
from quintaquark.common.files import PathLike, discard_leftovers, expanded, lock_folder, write_text
from quintaquark.common.validation import read_json
from quintaquark.games import UsageError
from quintaquark.games.records import Record
from quintaquark.games.records.files import TOURNAMENT_GAMES, appending, read_games
from quintaquark.games.records.record import ParsedGame

CONFIG, GAMES, CLOCKS = "tournament.json", TOURNAMENT_GAMES, "clocks.json"
RESULTS, REPORT = "results.json", "report.html"
_SPREADSHEETS = {
    "ratings.csv": rating_rows,
    "matches.csv": match_rows,
    "diagnosis.csv": diagnosis_rows,
}
_FILES = CONFIG, GAMES, CLOCKS, RESULTS, REPORT, *_SPREADSHEETS
_log = logging.getLogger("quintaquark")


class TournamentConfig(Setting):
    players: list[str]
    weights_hashes: list[str | None]
    #: Of the modules of the players that are given as `module:attribute`.
    source_hashes: list[str | None] | None = None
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
            name: csv_text(row | {"conditions": result.conditions} for row in rows(result))
            for name, rows in _SPREADSHEETS.items()
        }
        derived[REPORT] = page.report_page(result, wins, GAMES)
        for name, text in derived.items():
            try:
                write_text(self.path / name, text)
            except FileInUseError as error:
                _log.warning("warning: %s", error)


@contextlib.contextmanager
def open_folder(
    out: PathLike, config: TournamentConfig, entrants: Sequence[Entrant]
) -> Iterator[TournamentFolder]:
    """The folder of `config`, new or begun, closed to other processes."""
    path = expanded(out)
    with lock_folder(path):
        if saved := saved_config(path):
            _require_same(path, saved, config, entrants)
        elif taken := [name for name in _FILES if (path / name).exists()]:
            raise UsageError(f"{out} has a {taken[0]} but no {CONFIG}: choose another folder")
        else:
            write_text(path / CONFIG, config.to_json())
        discard_leftovers(path / name for name in _FILES)
        yield TournamentFolder(path)


def saved_config(out: PathLike | None) -> TournamentConfig | None:
    """The settings of the tournament that was begun in `out`, if one was."""
    if out is None or not (expanded(out) / CONFIG).exists():
        return None
    return read_json(expanded(out) / CONFIG, TournamentConfig, FORMAT, "choose another folder")


def _require_same(
    path: Path, saved: TournamentConfig, asked: TournamentConfig, entrants: Sequence[Entrant]
) -> None:
    ignored = {"version"}
    if all(map(Entrant.has_weights, entrants, saved.weights_hashes)):
        ignored.add("weights_hashes")
    for (key, found), (_, value) in zip(saved, asked, strict=True):
        # None is what an earlier release did not store. The saved games show the start too.
        if key in ignored or found in (None, value):
            continue
        if key == "source_hashes":
            raise UsageError(
                f"a player's code has changed since the tournament in {path} began: "
                "choose another folder"
            )
        raise UsageError(
            f"{path} holds another tournament ({key}: {found!r:.200}, not {value!r:.200}): "
            "repeat its settings to resume it, or choose another folder"
        )
