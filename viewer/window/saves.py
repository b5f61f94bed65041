"""What the window stores: saved games, which are files of one record, and a player's own start."""

import contextlib
import itertools
import os
from pathlib import Path

import platformdirs

from quintaquark.common.files import PathLike, expanded, writing
from quintaquark.games import Game, UsageError
from quintaquark.games.records import Record, read_records, write_records


def own_start_file() -> Path:
    """Holds the Quark start that the user last chose, as a saved game with no moves."""
    return platformdirs.user_config_path("quintaquark", appauthor=False) / "quark-start.jsonl"


def keep_start(start: Game | None) -> None:
    """Keep a start for later launches, or forget the one that is kept."""
    if start is None:
        with writing(own_start_file()) as path:
            path.unlink(missing_ok=True)
    else:
        write_records(own_start_file(), [Record.of(start)])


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
