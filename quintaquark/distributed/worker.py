"""What a worker does around each job."""

import functools
import hashlib
import importlib.util
import pickle
import signal
import socket
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from quintaquark import __version__
from quintaquark.common.files import writing
from quintaquark.common.threads import core_limit

#: The packages whose code decides a result.
_PACKAGES = "common", "distributed", "games", "baselines", "envs", "arena", "train"


@functools.cache
def release() -> str:
    """The version and a hash of the source, which tells two commits of one version apart."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        found = importlib.util.find_spec(f"quintaquark.{package}")
        assert found and found.origin
        for source in sorted(Path(found.origin).parent.rglob("[a-z_]*.py"), key=Path.as_posix):
            digest.update(source.read_text(encoding="utf-8").encode())
    return f"{__version__} (source {digest.hexdigest()[:8]})"


def job_function() -> Callable[..., Iterator[bytes]]:
    """The function that Ray runs for each job.

    A nested function is pickled by value, so it runs even where this package is missing or old, as
    long as it uses none of this module's globals.
    """

    def quintaquark(wanted: str, *job: Any) -> Iterator[bytes]:
        where = f"on the worker at {socket.gethostname()}"
        try:
            from quintaquark.common.errors import UsageError
            from quintaquark.distributed.worker import release, serve
        except ImportError as error:
            raise ImportError(f"{where}: {error}: install quintaquark {wanted} there") from None
        if (found := release()) != wanted:
            raise ImportError(f"{where}: quintaquark is {found}: install {wanted} there")
        try:
            yield from serve(*job)
        except (UsageError, ImportError) as error:
            raise UsageError(f"{where}: {error}") from error

    return quintaquark


def serve(scratch: str, packed: bytes, keys: dict[int, str], *shared: bytes) -> Iterator[bytes]:
    """`keys` name the shared values by their places in the call."""
    with writing(scratch_folder(scratch)) as folder:
        folder.mkdir(mode=0o700, exist_ok=True)
    # Only for the job: the process may go on to serve a user's own tasks. Ray turns SIGTERM into
    # SystemExit, for which the player to move would forfeit.
    handler = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    usual, tempfile.tempdir = tempfile.tempdir, str(folder)
    try:
        with core_limit(1):
            call = pickle.loads(packed)
            for (place, key), recipe in zip(keys.items(), shared, strict=True):
                call[place] = _value(key, recipe)
            function, *arguments = call
            for result in function(*arguments):
                yield pickle.dumps(result)
    finally:
        tempfile.tempdir = usual
        signal.signal(signal.SIGTERM, handler)


def scratch_folder(name: str) -> Path:
    """All temporary files of one connection's jobs, so that a killed worker's can be found."""
    return Path(tempfile.gettempdir(), name)


def once(function: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    yield function(*arguments)


@functools.lru_cache(8)
def _value(key: str, recipe: bytes) -> Any:
    """A worker keeps its latest shared values. `key` keeps those of equal recipes apart."""
    build, *arguments = pickle.loads(recipe)
    return build(*arguments)
