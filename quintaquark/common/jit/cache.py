"""A disk cache for kernels that is never stale.

Numba's own cache misses a change in a kernel that is called from another file, and fails where no
folder is writable. This one keys on every project file that the kernel's module imports. All
installations share the user's cache folder, since a file's name says what it was compiled from.
"""

import contextlib
import dis
import functools
import hashlib
import itertools
import modulefinder
import os
import pickle
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import bytecode, caching, compiler, serialize

from quintaquark.common.errors import UsageError
from quintaquark.common.files import atomic_path

#: A kernel of other source is kept this long, since another installation may be using it.
_OUTDATED_SECONDS = 7 * 24 * 3600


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
def _spec(module: str) -> ModuleSpec | None:
    """Find a module without importing it, so that a key does not depend on the order of imports."""
    if module in sys.modules:
        return sys.modules[module].__spec__
    parent = _spec(module.rpartition(".")[0]) if "." in module else None
    if not (parent and (folders := parent.submodule_search_locations)):
        return None
    return next(filter(None, (finder.find_spec(module, folders) for finder in sys.meta_path)), None)


def _imports(code: CodeType, package: str, nested: bool) -> Iterator[str]:
    """What the imports of `code`, and if `nested` those of its functions, may name as modules."""
    # Scanning takes start-up time, so it stops at the last import.
    end = 2 * (code.co_code[::2].rfind(dis.opmap["IMPORT_NAME"]) + 1)
    head = code.replace(co_code=code.co_code[:end])
    for kind, operands in modulefinder.ModuleFinder().scan_opcodes(head):
        if kind != "store":
            *level, members, module = operands
            if level:
                module = f"{package.rsplit('.', level[0] - 1)[0]}.{module}".rstrip(".")
            yield from [module, *(f"{module}.{member}" for member in members or ())]
    for constant in code.co_consts if nested else ():
        if isinstance(constant, CodeType):
            yield from _imports(constant, package, nested)


@functools.cache
def _source(module: str, path: str, package: str, nested: bool) -> tuple[str, list[ModuleSpec]]:
    """A file's digest, and the project's modules that it imports."""
    code = SourceFileLoader(module, path).get_code(module)
    assert code is not None
    ours = (name for name in _imports(code, package, nested) if name.startswith("quintaquark"))
    digest = hashlib.sha256(Path(path).read_bytes()).hexdigest()
    return digest, [spec for spec in map(_spec, ours) if spec and spec.origin]


def _sources_digest(function: Callable[..., Any]) -> str:
    """Of the files that define a kernel, of all that they import, and of this file."""
    digests, queue = {}, []
    for name in _enclosed_modules(function):
        module = sys.modules[name]
        digests[name], imported = _source(name, module.__file__, module.__package__, True)
        queue += imported
    digests[__name__] = _source(__name__, __file__, __package__, False)[0]
    for spec in queue:
        if spec.name not in digests:
            digests[spec.name], imported = _source(spec.name, spec.origin, spec.parent, False)
            queue += imported
    return _digest(sorted(digests.items()))


def _enclosed_modules(function: Callable[..., Any]) -> Iterator[str]:
    yield function.__module__
    for cell in function.__closure__ or ():
        if hasattr(cell.cell_contents, "py_func"):
            yield from _enclosed_modules(cell.cell_contents.py_func)


@functools.cache
def _announce() -> None:
    print("quintaquark: compiling kernels for this machine; they are then cached.", file=sys.stderr)


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One file per kernel, signature and machine, so that parallel processes cannot clash."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        cache = numba.config.CACHE_DIR or platformdirs.user_cache_dir("quintaquark", False)
        self._folder = Path(cache, "kernels")
        # Read the sources now: they may be edited between this import and the first call.
        self._sources = _sources_digest(function)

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
