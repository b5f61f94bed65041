"""Picking games out of a file of records."""

from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike
from quintaquark.games import UsageError
from quintaquark.games.records import Record, read_records


def record_at(path: PathLike, index: int) -> Record:
    """The game at `index`, counted from 0. The file is read no further."""
    whole_number("the index", index, 0)
    count = 0
    for record in read_records(path):
        if count == index:
            return record
        count += 1
    raise no_such_game(path, index, count)


def no_such_game(path: PathLike, index: int, count: int) -> UsageError:
    if not count:
        return UsageError(f"{path} holds no games: give a file of records or PGN")
    return UsageError(f"{path} has no game {index}: give an index from 0 to {count - 1}")
