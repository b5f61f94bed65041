"""Importing what a user names as `module:attribute`."""

import importlib.util
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

from quintaquark.baselines.faults import refusing
from quintaquark.games import UsageError

IMPORT_PATH = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*")


def search_current_folder() -> None:
    """A console script, unlike `python`, does not look for modules in the current folder."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)


def import_named(target: str, noun: str, not_from: Path | None = None) -> Any:
    """The object that `target` names.

    Args:
        target: `module:attribute`.
        noun: What it is to the user, for the refusal.
        not_from: A folder that came with the name, and none of whose files may run.
    """
    search_current_folder()
    with refusing(f"cannot load the {noun} {target}"):
        if not_from is not None:
            _require_outside(target.partition(":")[0], not_from.resolve())
        return pkgutil.resolve_name(target)


def _require_outside(module: str, folder: Path) -> None:
    # Finding a module imports its parent, so the parents are looked at first.
    parts = module.split(".")
    for name in (".".join(parts[: end + 1]) for end in range(len(parts))):
        if name in sys.modules:
            continue
        if name.endswith(".__main__"):
            raise UsageError(f"{name} is a program, and importing it would start it")
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and folder in _folders_of(Path(spec.origin)):
            raise UsageError(
                f"{spec.origin} lies in the run folder, whose files are never run: "
                "if you trust it, move it to your current folder, outside the run"
            )


def _folders_of(file: Path) -> set[Path]:
    """The folders that hold a file or, if it is a link, the link or its target."""
    place = file.parent.resolve() / file.name
    return {*place.parents, *place.resolve().parents}
