"""What a file of records holds."""

import json
import os
import shutil
import sys
import tempfile
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from quintaquark.common.files import expanded, printable
from quintaquark.games import UsageError
from quintaquark.games.records import Record
from quintaquark.games.records.files import (
    JSON_LINES,
    PGN,
    formatter_for,
    suffix_of,
    write_with_backup,
)
from quintaquark.games.records.selection import select_games

_MOST_INDICES = 50


def print_inventory(
    source: Path, target: Path | None, *, skip_bad: bool, as_json: bool, lost_by: str | None = None
) -> None:
    """Print the totals, or an entry for each game as JSON, converting to `target` on the way.

    With `lost_by`, only that player's losses are counted, listed and converted.
    """
    if target and suffix_of(target) not in (JSON_LINES, PGN):
        raise UsageError(f"cannot tell a format from {target}: end its name in .jsonl or .pgn")
    if target and os.path.realpath(expanded(source)) == os.path.realpath(expanded(target)):
        raise UsageError(f"{target} is the file being read: convert to another name")
    totals, endings, winners = Counter[str](), Counter[str](), Counter[int | None]()
    indices: list[str] = []

    def skip(error: UsageError) -> None:
        totals["skipped"] += 1
        print(printable(f"skipped: {error}"), file=sys.stderr)

    def counted(listing: IO[str]) -> Iterator[Record]:
        for record, _, index in select_games(source, lost_by, skip if skip_bad else None):
            entry = {"index": index, "game": record.game, "players": record.players}
            entry |= {"plies": len(record.moves), "winner": record.winner, "ending": record.ending}
            listing.write(f"{',' if totals['games'] else ''}\n  {json.dumps(entry)}")
            totals.update(games=1, plies=len(record.moves))
            endings[record.ending or "stopped early"] += 1
            winners[record.winner] += 1
            if len(indices) < _MOST_INDICES:
                indices.append(str(index))
            yield record

    # The list waits on disk: memory stays flat, and a bad game leaves no half of a JSON value.
    with tempfile.TemporaryFile("w+", encoding="ascii") as listing:
        if target:
            write_with_backup(target, map(formatter_for(target), counted(listing)))
        else:
            deque(counted(listing), maxlen=0)
        if as_json:
            listing.seek(0)
            print("[", end="")
            shutil.copyfileobj(listing, sys.stdout)
            print("\n]")
    if not as_json:
        print(f"Games: {totals['games']}\nPlies: {totals['plies']}")
        print("Endings:", ", ".join(f"{name} {n}" for name, n in endings.most_common()) or "none")
        first, second, nobody = (winners[side] for side in (0, 1, None))
        print(f"Winners: first player {first}, second player {second}, none {nobody}")
        if lost_by is not None:
            more = ["... (--json lists them all)"] if totals["games"] > _MOST_INDICES else []
            print("Indices:", ", ".join(indices + more) or "none")
    notes = sys.stderr if as_json else sys.stdout
    if skip_bad:
        print(f"Bad games skipped: {totals['skipped']}", file=notes)
    if target:
        print(printable(f"Written to {target}"), file=notes)
