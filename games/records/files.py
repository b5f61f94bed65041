"""Files of records, in either format."""

import contextlib
import filecmp
import gzip
import itertools
import logging
import os
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from quintaquark.common.files import MAX_LINE, PathLike, atomic_path, expanded, read_lines, writing
from quintaquark.games import UsageError
from quintaquark.games.records import jsonl, pgn_reader
from quintaquark.games.records.pgn import format_record, match_tag
from quintaquark.games.records.record import ParsedGame, ParseResult, Record

OnBad = Callable[[UsageError], None]
#: Gives a game's text in one format.
Formatter = Callable[[Record], str]

PGN, JSON_LINES = ".pgn", ".jsonl"
#: A folder that holds this file, as a tournament's does, is read as that file.
TOURNAMENT_GAMES = "games.jsonl"
_MAX_LINE_BYTES = 4 * MAX_LINE
_log = logging.getLogger("quintaquark")


def suffix_of(path: PathLike) -> str:
    """The suffix that names the format: that of `games.pgn.gz` is `.pgn`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _is_gzip(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


def read_records(path: PathLike, on_bad: OnBad | None = None) -> Iterator[Record]:
    """Stream the games of a JSON Lines or PGN file, each checked against the rules.

    A last game that was cut off is left out with a warning.

    Args:
        path: The file, gzipped or not.
        on_bad: Gets the error of each bad game, after which reading goes on.

    Returns:
        An iterator over the records.

    Raises:
        UsageError: If the file cannot be read, or has a bad game and there is no `on_bad`.
    """
    return (one.record for one in read_games(path, on_bad))


def read_games(path: PathLike, on_bad: OnBad | None = None) -> Iterator[ParsedGame]:
    """Like `read_records`, with each game's index and its last position."""
    if os.path.isfile(inside := expanded(path) / TOURNAMENT_GAMES):  # noqa: PTH113 - odd names raise
        path = inside
    for index, found in enumerate(_parse(path)):
        if isinstance(found, ParsedGame):
            yield found._replace(index=index)
            continue
        where = f"{path}, game {index + 1}, line {found.line}"
        if found.cut_off:
            _log.warning("warning: %s: the file is cut off here, so this game is left out", where)
        elif on_bad:
            on_bad(UsageError(f"{where}: {found.problem}"))
        else:
            raise UsageError(f"{where}: {found.problem}")


def _parse(path: PathLike) -> Iterator[ParseResult]:
    """The games of a file in either format. One that goes on and on with no game is refused."""
    if os.path.isfile(expanded(path)) and zipfile.is_zipfile(expanded(path)):  # noqa: PTH113
        raise UsageError(
            f"{path} is a zip archive, which is not read: join its games into one file, "
            "as with unzip -p games.zip > games.pgn"
        )
    since_last_game = 0

    def read() -> Iterator[str]:
        nonlocal since_last_game
        try:
            for number, line in enumerate(read_lines(path), 1):
                if since_last_game > MAX_LINE:
                    raise UsageError(
                        f"{path}, line {number}: no game ends within {MAX_LINE:,} characters: "
                        "expected Pente PGN or JSON Lines records"
                    )
                since_last_game += len(line)
                yield line
        except UsageError as error:
            if not isinstance(error.__cause__, EOFError):
                raise
            yield ""  # a gzip stream that stops short ends like a line with no newline

    lines, ahead = itertools.tee(read())
    first = next(itertools.filterfalse(str.isspace, ahead), "")
    del ahead  # or `tee` would keep every line for it
    named_json = suffix_of(path) in (JSON_LINES, ".json", ".ndjson") and not match_tag(first)
    is_json = named_json or jsonl.OPENING.match(first)
    for found in jsonl.parse(lines) if is_json else pgn_reader.parse(lines, str(path)):
        since_last_game = 0
        yield found


def formatter_for(path: PathLike) -> Formatter:
    return format_record if suffix_of(path) == PGN else jsonl.format_record


def write_records(path: PathLike, records: Iterable[Record]) -> None:
    """Write a file of games, whole or not at all.

    Args:
        path: Gets PGN if it ends in `.pgn`, else JSON Lines. A further `.gz` compresses it.
        records: The games. PGN holds Quinta alone.
    """
    _require_plain_file(path)
    with atomic_path(path) as scratch:
        _write(scratch, map(formatter_for(path), records))


def write_with_backup(path: PathLike, games: Iterable[str]) -> None:
    """Write the text of games. Other contents of `path` are kept as `path.~1~`, and so on."""
    _require_plain_file(path)
    with atomic_path(path) as scratch:
        _write(scratch, games)
        old = expanded(path)
        if old.is_file() and old.stat().st_size and not filecmp.cmp(old, scratch, shallow=False):
            names = (Path(f"{old}.~{number}~") for number in itertools.count(1))
            backup = next(name for name in names if not os.path.lexists(name))
            shutil.copy2(old, backup)
            _log.warning("The earlier %r is kept as %r.", old.name, backup.name)


def _write(path: Path, games: Iterable[str]) -> None:
    with path.open("wb") as raw:
        # With no name or time in its header, equal games give equal bytes.
        stream = gzip.GzipFile("", "wb", 6, raw, mtime=0) if _is_gzip(path) else raw
        with stream:
            stream.writelines(text.encode() for text in games)


def append_record(path: PathLike, record: Record) -> None:
    """Add a game to a JSON Lines file, which is made if need be. Processes may share the file.

    A last line that a crash left unfinished is dropped first.

    Args:
        path: A plain file, neither PGN nor gzipped.
        record: The game.
    """
    line = jsonl.format_record(record).encode()
    with appending(path) as file:
        file.write(line)


@contextlib.contextmanager
def appending(path: PathLike) -> Iterator[BinaryIO]:
    """The file, locked, and ending in a whole line."""
    if suffix_of(path) == PGN or _is_gzip(path):
        raise UsageError(f"cannot append to {path}: use a plain .jsonl file, and convert it later")
    _require_plain_file(path)
    with writing(path) as target, target.open("ab+") as file:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        _end_with_whole_line(file, path)
        yield file


def _end_with_whole_line(file: BinaryIO, path: PathLike) -> None:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(64).decode("utf-8-sig", "replace").strip()
    if head and not (jsonl.OPENING.match(head) or '{"format":'.startswith(head)):
        raise UsageError(f"cannot append to {path}: it is not a UTF-8 file of JSON Lines records")
    file.seek(max(size - 1, 0))
    if file.read(1) in (b"", b"\n"):
        return
    file.seek(max(size - _MAX_LINE_BYTES, 0))
    tail = file.read().rpartition(b"\n")[2]
    if jsonl.is_torn(tail.decode("utf-8-sig", "replace")):
        file.truncate(size - len(tail))
    else:
        file.write(b"\n")


def _require_plain_file(path: PathLike) -> None:
    target = expanded(path)
    if os.path.exists(target) and not os.path.isfile(target):  # noqa: PTH110, PTH113 - Path's raise on odd names
        raise UsageError(f"cannot write {path}: it is a folder or a device; name a file")
