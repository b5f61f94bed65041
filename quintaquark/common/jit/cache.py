"""A disk cache for kernels that is never stale.

Numba's own cache misses a change in a kernel that is called from another file, and fails where no
folder is writable. This one keys on every project file that the kernel's module imports.
"""

import contextlib
import functools
import hashlib
import inspect
import itertools
import os
import pickle
import re
import secrets
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import bytecode, caching, compiler, serialize

from quintaquark.common.errors import UsageError
from quintaquark.common.files import atomic_path

_PROJECT_IMPORT = re.compile(rb"^from (quintaquark[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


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
def _source(module: str) -> tuple[str, list[str]]:
    """A module's digest, and the project modules that it imports."""
    text = Path(inspect.getfile(sys.modules[module])).read_bytes()
    imported = []
    for package, names in _PROJECT_IMPORT.findall(text):
        members = [package + b"." + name for name in re.findall(rb"\w+", names)]
        imported += [name.decode() for name in [package, *members]]
    return _digest(text), imported


def _dependencies(module: str, found: dict[str, str]) -> dict[str, str]:
    if module not in found and module in sys.modules:
        found[module], imported = _source(module)
        for name in imported:
            _dependencies(name, found)
    return found


def _enclosed_modules(function: Callable[..., Any]) -> Iterator[str]:
    yield function.__module__
    for cell in function.__closure__ or ():
        if hasattr(cell.cell_contents, "py_func"):
            yield from _enclosed_modules(cell.cell_contents.py_func)


def _folders(source: Path) -> list[Path]:
    install = _digest(str(source.parent))
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "quintaquark", install)]
    # pip would leave our files behind on uninstalling, and Python take them for the package.
    installed = {"site-packages", "dist-packages"} & set(source.parts)
    folders = [] if installed else [source.parent / "__pycache__"]
    with contextlib.suppress(RuntimeError):  # no home folder
        user = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folders.append(Path(user, "quintaquark", install))
    return folders


@functools.cache
def _announce() -> None:
    print("quintaquark: compiling kernels for this machine; they are then cached.", file=sys.stderr)


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One file per kernel, signature and machine, so that parallel processes cannot clash."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._folders = _folders(Path(inspect.getfile(function)))
        # Read the sources now: they may be edited between this import and the first call.
        sources: dict[str, str] = {}
        for module in _enclosed_modules(function):
            _dependencies(module, sources)
        self._sources = _digest(sorted(sources.items()))

    def _stem(self, signature: Any, codegen: Any) -> str:
        versions = sys.version, numba.__version__, np.__version__
        build = _digest(str(signature), codegen.magic_tuple(), versions, numba.config.BOUNDSCHECK)
        return f"{self._function.__module__}.{self._function.__qualname__}-{build}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = f"{self._stem(signature, context.codegen())}-{self._sources}.kernel"
        for folder in self._folders:
            with contextlib.suppress(OSError):
                checksum, _, payload = (folder / name).read_bytes().partition(b"\n")
                if checksum.decode("latin-1") == hashlib.sha256(payload).hexdigest():
                    return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        _announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        stem = self._stem(signature, result.codegen)
        payload = serialize.dumps(result._reduce())
        for folder in self._folders:
            with contextlib.suppress(UsageError, OSError):
                target = folder / f"{stem}-{self._sources}.kernel"
                with atomic_path(target) as scratch:
                    scratch.write_bytes(
                        hashlib.sha256(payload).hexdigest().encode() + b"\n" + payload
                    )
                for outdated in set(folder.glob(f"{stem}-*.kernel")) - {target}:
                    outdated.unlink(missing_ok=True)
                return
