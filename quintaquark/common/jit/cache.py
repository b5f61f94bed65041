"""A disk cache for kernels that is never stale.

Numba's own cache misses a change in a kernel that is called from another file, and fails where no
folder is writable. This one keys on the source and the constants that a kernel can reach. All
installations share the user's cache folder, since a file's name says what it was compiled from.
"""

import contextlib
import functools
import hashlib
import itertools
import os
import pickle
import re
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import bytecode, caching, compiler, serialize

from quintaquark.common.errors import UsageError
from quintaquark.common.files import atomic_path

#: A kernel of other source is kept this long, since another installation may be using it.
_OUTDATED_SECONDS = 7 * 24 * 3600
#: Not a number, which would count as a constant of every kernel.
_STARTED = datetime.now(UTC)


def _randomise_symbol_names() -> None:
    """Start Numba's function ids at a random number, so that no two processes share one.

    A compiled function's linker symbol is made of its id and of its record types' codes. Both count
    up from the same start in each process, so two processes could cache different code, such as
    networks of two widths, under one symbol. Whichever was loaded first would then run for both.
    """
    bytecode.FunctionIdentity._unique_ids = itertools.count(secrets.randbits(62))


_randomise_symbol_names()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_randomise_symbol_names)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@functools.cache
def _source(path: str) -> str:
    """A file's text. If it was edited after its import, a text that no other process has."""
    edited = _STARTED.timestamp() < Path(path).stat().st_mtime <= time.time()
    return Path(path).read_text("utf-8") + (secrets.token_hex() if edited else "")


def _inputs(value: Any, seen: set[int]) -> Iterator[object]:
    """All that code compiled from `value` can depend on.

    A constant counts by its value. A function brings its closure and its module, and a module its
    source and its globals. Kernels use no class but for the fields of a named tuple.
    """
    if isinstance(value, int | float | str | np.generic | np.dtype):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _inputs(item, seen)
    elif id(value) in seen:
        return
    elif isinstance(value, np.ndarray):
        seen.add(id(value))
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, type):
        yield value.__name__, getattr(value, "_fields", ()), getattr(value, "_field_defaults", ())
    elif isinstance(value, ModuleType) and value.__name__.startswith("quintaquark"):
        seen.add(id(value))
        source = _source(value.__file__) if value.__file__ else ""
        yield source
        # A package's globals also hold whichever of its modules happen to have been imported.
        for name in sorted(vars(value).keys() & set(re.findall(r"\b(?!__)\w+", source))):
            yield from _inputs(vars(value)[name], seen)
    elif callable(value):
        seen.add(id(value))
        function = getattr(value, "py_func", value)
        cells = tuple(cell.cell_contents for cell in getattr(function, "__closure__", None) or ())
        yield from _inputs((sys.modules.get(getattr(value, "__module__", "")), cells), seen)


@functools.cache
def _announce() -> None:
    print("quintaquark: compiling kernels for this machine; they are then cached.", file=sys.stderr)


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One file per kernel, signature and machine, so that parallel processes cannot clash."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        cache = numba.config.CACHE_DIR or platformdirs.user_cache_dir("quintaquark", False)
        self._folder = Path(cache, "kernels")

    @functools.cached_property
    def _sources(self) -> str:
        """Worked out at the first call, when every module that the kernel reaches is whole."""
        return _digest(*_inputs(self._function, set()))

    def _stem(self, signature: Any, codegen: Any) -> str:
        versions = sys.version, numba.__version__, np.__version__
        build = _digest(str(signature), codegen.magic_tuple(), versions, numba.config.BOUNDSCHECK)
        return f"{self._function.__module__}.{self._function.__qualname__}-{build}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = f"{self._stem(signature, context.codegen())}-{self._sources}.kernel"
        with contextlib.suppress(OSError):
            checksum, _, payload = (self._folder / name).read_bytes().partition(b"\n")
            if checksum.decode("latin-1") == hashlib.sha256(payload).hexdigest():
                return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        _announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        stem = self._stem(signature, result.codegen)
        payload = serialize.dumps(result._reduce())
        with contextlib.suppress(UsageError, OSError):
            with atomic_path(self._folder / f"{stem}-{self._sources}.kernel") as scratch:
                scratch.write_bytes(hashlib.sha256(payload).hexdigest().encode() + b"\n" + payload)
            for other in self._folder.glob(f"{stem}-*.kernel"):
                if time.time() - other.stat().st_mtime > _OUTDATED_SECONDS:
                    other.unlink()
