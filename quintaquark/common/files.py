"""Reading text as people save it, writing files whole or not at all, and locking folders."""

import codecs
import errno
import glob
import gzip
import io
import itertools
import json
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from quintaquark.common.errors import FileInUseError, UsageError

PathLike = str | os.PathLike[str]

MAX_LINE = 1 << 20
LOCK = ".lock"
_GZIP_MAGIC = b"\x1f\x8b"
_SCRATCH_DIGITS = 12


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a name cannot steer a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def encodable(text: str) -> str:
    """`text` without the lone surrogates that stand for a file name's bytes that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def expanded(path: PathLike) -> Path:
    """`path` with its `~` expanded. One that names no user stays as it is."""
    with suppress(ValueError):
        return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on odd names
    return Path(path)


def _openable(path: PathLike) -> Path:
    """Python raises ValueError on a name that the system cannot take; callers expect OSError."""
    with suppress(UnicodeError):
        if b"\0" not in os.fsencode(path):
            return expanded(path)
    raise OSError(errno.EINVAL, "no file can have that name")


def _as_cp1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# No sample tells UTF-8 from cp1252, since a long file's first accent may come at any place.
codecs.register_error("quintaquark-cp1252", _as_cp1252)


def read_lines(path: PathLike, max_line: int = MAX_LINE) -> Iterator[str]:
    """Stream a file's lines, each ending in a plain newline unless the file stops short of one.

    The file may be UTF-8, UTF-16 or Latin-1 (cp1252), gzipped or not, with any line ending.
    """
    try:
        with _openable(path).open("rb") as raw:
            binary = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP_MAGIC) else raw
            encoding = json.detect_encoding(binary.peek(4))
            text = io.TextIOWrapper(binary, encoding, "quintaquark-cp1252")
            for number, line in enumerate(iter(lambda: text.readline(max_line + 1), ""), 1):
                if len(line) > max_line:
                    raise UsageError(f"{path}, line {number}: longer than {max_line:,} characters")
                yield line.lstrip("\ufeff")  # joined files have byte-order marks in the middle
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read {path}: {reason}") from error


def read_text(path: PathLike, max_size: int = MAX_LINE) -> str:
    """The whole of a small file, decoded as `read_lines` does."""
    text = io.StringIO()
    for line in read_lines(path, max_size):
        text.write(line)
        if text.tell() > max_size:
            raise UsageError(
                f"{path} is longer than {max_size:,} characters: is it the right file?"
            )
    return text.getvalue()


@contextmanager
def writing(path: PathLike) -> Iterator[Path]:
    """Yield the expanded path, in a folder that exists. The system's errors become one line."""
    try:
        target = _openable(path)
        with suppress(FileExistsError):  # a file in the way: using the path then says so
            target.parent.mkdir(parents=True, exist_ok=True)
        yield target
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; it replaces `path` only if the block succeeds."""
    with writing(path) as target:
        scratch = target.parent / f".{uuid.uuid4().hex[:_SCRATCH_DIGITS]}.{target.name}"
        scratch.touch()  # a place that cannot be written is refused before any work is done
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            try:
                scratch.replace(target)
            except PermissionError:  # Windows cannot replace a file that is open, as in Excel
                kept = scratch.replace(target.with_name(f"unsaved-{target.name}"))
                raise FileInUseError(
                    f"cannot replace {path}, which another program may have open: the new "
                    f"contents are in {kept.name} beside it; close the old file and rename this one"
                ) from None
        finally:
            scratch.unlink(missing_ok=True)


def leftovers(path: Path) -> list[Path]:
    """The scratch files of `path` that killed writers left, or that live ones are using."""
    return list(path.parent.glob(f".{'[0-9a-f]' * _SCRATCH_DIGITS}.{glob.escape(path.name)}"))


def discard_leftovers(paths: Iterable[Path]) -> None:
    """Remove the scratch files of `paths`. Hold the folder's lock, so that none is in use."""
    for path in paths:
        with writing(path):
            for scratch in leftovers(path):
                scratch.unlink()


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def fresh_name(stem: str) -> Path:
    """An unused folder under runs/, named by `stem` and the time."""
    name = f"{stem}-{datetime.now():%Y%m%d-%H%M%S}"
    candidates = (Path("runs", f"{name}-{copy}" if copy else name) for copy in itertools.count())
    return next(path for path in candidates if not path.exists())


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Make the folder and hold it against other runs. The lock dies with the process."""
    import filelock  # slow to import

    lock = filelock.FileLock(folder / LOCK, timeout=0)
    with writing(folder):
        try:
            folder.mkdir(exist_ok=True)
            lock.acquire()
        except FileExistsError:
            raise UsageError(f"{folder} is a file: give a folder as --out") from None
        except filelock.Timeout:
            raise UsageError(
                f"another run is writing {folder}: stop it or choose another --out"
            ) from None
    try:
        yield
    finally:
        lock.release()
