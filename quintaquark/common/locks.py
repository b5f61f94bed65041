"""Naming a folder for results, and keeping other processes out of it."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import filelock

from quintaquark.common.errors import UsageError
from quintaquark.common.files import writing

LOCK = ".lock"


def fresh_name(stem: str) -> Path:
    name = f"{stem}-{datetime.now():%Y%m%d-%H%M%S}"
    candidates = (Path("runs", f"{name}-{copy}" if copy else name) for copy in itertools.count())
    return next(path for path in candidates if not path.exists())


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Make the folder and hold it against other runs. The lock dies with the process."""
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
