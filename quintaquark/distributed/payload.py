"""Players and files by their contents, for a worker that cannot see our disk."""

import importlib.abc
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, NamedTuple, Self

from quintaquark.common.errors import UsageError
from quintaquark.common.files import expanded


class Source(NamedTuple):
    path: str
    text: bytes
    #: A package's `__path__`.
    folders: list[str] | None


class Payload(NamedTuple):
    """A path or a player spec, with what it needs from this machine."""

    #: With `files`, it begins with their place among them.
    text: str
    files: Mapping[str, bytes]
    modules: Mapping[str, Source]

    @classmethod
    def of_file(cls, path: str) -> Self:
        source = expanded(path)
        return cls(source.name, {source.name: contents(source)}, {})

    def unwrap(self, folder: Path) -> str:
        """Put the files in `folder`, and return the path or spec that now stands for them."""
        _FINDER.offer(self.modules)
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return f"{folder}{os.sep}{self.text}" if self.files else self.text


def contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error


def own_modules() -> dict[str, Source]:
    """The imported modules that are the user's own: not Python's, ours or installed ones."""
    python, modules = Path(sysconfig.get_path("stdlib")), {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(file, str) or name.startswith(("quintaquark.", "__")):
            continue
        path = Path(file)
        installed = python in path.parents or {"site-packages", "dist-packages"} & set(path.parts)
        if name != "quintaquark" and not installed and path.suffix == ".py" and path.is_file():
            modules[name] = Source(file, contents(path), _folders(name))
    for name in list(modules):
        while name := name.rpartition(".")[0]:
            if name not in modules and (folders := _folders(name)):  # it has no __init__.py
                modules[name] = Source(str(Path(folders[0], "__init__.py")), b"", folders)
    return modules


def _folders(name: str) -> list[str] | None:
    folders = getattr(sys.modules.get(name), "__dict__", {}).get("__path__")
    return None if folders is None else list(folders)


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """Imports the modules that came. They keep their paths, and with them any files beside them.

    Neither library's own means will do. cloudpickle's `register_pickle_by_value` sends a module's
    live globals, so it fails on the very players that cannot be pickled and are therefore named as
    `module:attribute`, such as one with a lock or an engine's process. Ray's `py_modules` uploads
    local code only in `ray.init`, which the user's program may have called already.
    """

    def __init__(self) -> None:
        self._modules: dict[str, Source] = {}

    def offer(self, modules: Mapping[str, Source]) -> None:
        for name, source in modules.items():
            if self._modules.get(name, source) != source:
                sys.modules.pop(name, None)
            self._modules[name] = source
        if modules and self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not (source := self._modules.get(name)):
            return None
        return importlib.util.spec_from_file_location(
            name, source.path, loader=self, submodule_search_locations=source.folders
        )

    def get_filename(self, name: str) -> str:
        return self._modules[name].path

    def get_data(self, path: str) -> bytes:
        sent = (source.text for source in self._modules.values() if source.path == path)
        return Path(path).read_bytes() if (text := next(sent, None)) is None else text


_FINDER = _Finder()
