"""Saved games: files of one record."""

import contextlib
import itertools
import os
from pathlib import Path

from quintaquark.common.files import PathLike, expanded
from quintaquark.games import UsageError
from quintaquark.games.records import Record, read_records, write_records


class Saves:
    """Knows which file holds the game on the board, so that no other is replaced unasked."""

    def __init__(self, game: str) -> None:
        self.game = game
        #: The name to offer.
        self.path = f"{game}-save.jsonl"
        #: What was last written or read of the game on the board.
        self.stored: Record | None = None

    def would_lose(self, path: str, record: Record) -> bool:
        """Whether `path` holds anything but an earlier save of this very game."""
        if not os.path.lexists(expanded(path)):
            return False
        with contextlib.suppress(UsageError):
            found = self.read(path)
            return found != self.stored or found.moves != record.moves[: len(found.moves)]
        return True

    def write(self, path: str, record: Record) -> None:
        if not Path(path).name:
            raise UsageError(f"{path!r} is not a file's name: try {self.game}-save.jsonl")
        write_records(path, [record])
        # As read back, since PGN keeps less than a record does.
        self.remember(path, self.read(path))

    def remember(self, path: PathLike, record: Record) -> None:
        self.path, self.stored = os.fspath(path), record

    def read(self, path: PathLike) -> Record:
        records = list(itertools.islice(read_records(path), 2))
        if not records:
            raise UsageError(f"{path} holds no game")
        if len(records) > 1:
            raise UsageError(f"{path} holds several games: choose one with quintaquark review")
        if records[0].game != self.game:
            raise UsageError(f"{path} holds a game of {records[0].game}, not of {self.game}")
        return records[0]
