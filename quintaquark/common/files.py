"""Reading text as people really save it, and writing files whole or not at all."""

import codecs
import errno
import glob
import gzip
import io
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from quintaquark.common.errors import UsageError

PathLike = str | os.PathLike[str]

MAX_LINE = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_LATIN_FALLBACK = "quintaquark.latin"
_SCRATCH_DIGITS = 12


def _decode_as_latin(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    stray = error.object[error.start : error.end]
    # What Windows calls Latin-1 is cp1252, which leaves five bytes undefined.
    text = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in stray)
    return text, error.end


codecs.register_error(_LATIN_FALLBACK, _decode_as_latin)


def _encoding(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if head[1:2] == b"\0" and head[:1] != b"\0":
        return "utf-16-le"
    if head[:1] == b"\0" and head[1:2] != b"\0":
        return "utf-16-be"
    return "utf-8"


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


def read_lines(path: PathLike, max_line: int = MAX_LINE) -> Iterator[str]:
    """Stream a file's lines, each ending in a plain newline unless the file stops short of one.

    The file may be UTF-8, UTF-16 or Latin-1, gzipped or not, with any line ending.
    """
    try:
        with _openable(path).open("rb") as raw:
            binary = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP_MAGIC) else raw
            text = io.TextIOWrapper(binary, _encoding(binary.peek(2)), errors=_LATIN_FALLBACK)
            for number, line in enumerate(iter(lambda: text.readline(max_line + 1), ""), 1):
                if len(line) > max_line:
                    raise UsageError(f"{path}, line {number}: longer than {max_line:,} characters")
                # Joined files carry a byte-order mark in the middle too.
                yield line.lstrip("\ufeff")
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
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def leftovers(path: Path) -> list[Path]:
    """The scratch files of `path` that killed writers left, or that live ones are using."""
    return list(path.parent.glob(f".{'[0-9a-f]' * _SCRATCH_DIGITS}.{glob.escape(path.name)}"))


def discard_leftovers(paths: Iterable[Path]) -> None:
    """Only for one who holds the folder's lock."""
    for path in paths:
        with writing(path):
            for scratch in leftovers(path):
                scratch.unlink()


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
