"""The games of a file, read in the background so that a large one opens at once."""

import itertools
import threading
from collections.abc import Iterator

from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike
from quintaquark.games import UsageError
from quintaquark.games.records import Record, read_records
from quintaquark.viewer.source import no_such_game


class Library:
    def __init__(self, path: PathLike, index: int = 0) -> None:
        """The games up to `index` are there on return."""
        rest = iter(read_records(path))
        self.records = list(itertools.islice(rest, whole_number("the index", index, 0) + 1))
        if len(self.records) <= index:
            raise no_such_game(path, index, len(self.records))
        #: Why the file could not be read to its end.
        self.damage: str | None = None
        self.reader = threading.Thread(target=self._read, args=(rest,), daemon=True)
        self.reader.start()

    def _read(self, rest: Iterator[Record]) -> None:
        try:
            for record in rest:
                self.records.append(record)
        except UsageError as error:
            self.damage = str(error)
