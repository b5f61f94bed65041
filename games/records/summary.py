"""What a file of records holds."""

import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from quintaquark.common.files import expanded, printable
from quintaquark.games import UsageError
from quintaquark.games.records import Record
from quintaquark.games.records.files import (
    JSON_LINES,
    PGN,
    IndexedGame,
    suffix_of,
    write_with_backup,
)
from quintaquark.games.records.selection import select_games

_MOST_INDICES = 50


class _Summary:
    def __init__(self, listing: IO[str]) -> None:
        self.games = self.plies = self.skipped = 0
        self._endings: Counter[str] = Counter()
        self._winners: Counter[int | None] = Counter()
        self._first_indices: list[int] = []
        self._listing = listing

    def add(self, one: IndexedGame) -> Record:
        record = one.record
        if self.games < _MOST_INDICES:
            self._first_indices.append(one.index)
        entry = {
            "index": one.index,
            "game": record.game,
            "players": record.players,
            "plies": len(record.moves),
            "winner": record.winner,
            "ending": record.ending,
        }
        self._listing.write(f"{',' if self.games else ''}\n  {json.dumps(entry)}")
        self.games += 1
        self.plies += len(record.moves)
        self._endings[record.ending or "stopped early"] += 1
        self._winners[record.winner] += 1
        return record

    def skip(self, error: UsageError) -> None:
        self.skipped += 1
        print(printable(f"skipped: {error}"), file=sys.stderr)

    def lines(self) -> Iterator[str]:
        endings = ", ".join(f"{name} {n}" for name, n in self._endings.most_common())
        yield f"Games: {self.games}"
        yield f"Plies: {self.plies}"
        yield f"Endings: {endings or 'none'}"
        first, second, nobody = (self._winners[side] for side in (0, 1, None))
        yield f"Winners: first player {first}, second player {second}, none {nobody}"

    def indices(self) -> str:
        more = ", ... (--json lists them all)" if self.games > _MOST_INDICES else ""
        return "Indices: " + (", ".join(map(str, self._first_indices)) or "none") + more


def print_inventory(
    source: Path, target: Path | None, *, skip_bad: bool, as_json: bool, lost_by: str | None = None
) -> None:
    """Print the totals, or an entry for each game as JSON, converting to `target` on the way.

    With `lost_by`, only that player's losses are counted, listed and converted.
    """
    if target:
        _check_target(source, target)
    # The list waits on disk: memory stays flat, and a bad game leaves no half of a JSON value.
    with tempfile.TemporaryFile("w+", encoding="ascii") as listing:
        summary = _Summary(listing)
        games = select_games(source, lost_by, summary.skip if skip_bad else None)
        records = map(summary.add, games)
        if target:
            write_with_backup(target, records)
        else:
            for _ in records:
                pass
        if as_json:
            listing.seek(0)
            print("[", end="")
            shutil.copyfileobj(listing, sys.stdout)
            print("\n]")
        else:
            print(*summary.lines(), sep="\n")
            if lost_by is not None:
                print(summary.indices())
    notes = sys.stderr if as_json else sys.stdout
    if skip_bad:
        print(f"Bad games skipped: {summary.skipped}", file=notes)
    if target:
        print(printable(f"Written to {target}"), file=notes)


def _check_target(source: Path, target: Path) -> None:
    if suffix_of(target) not in (JSON_LINES, PGN):
        raise UsageError(f"cannot tell a format from {target}: end its name in .jsonl or .pgn")
    if os.path.realpath(expanded(source)) == os.path.realpath(expanded(target)):
        raise UsageError(f"{target} is the file being read: convert to another name")
