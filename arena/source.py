"""A hash of a user's code, by which a folder that is resumed notices an edit."""

import ast
import hashlib
import importlib.util
import re
import sys
from collections.abc import Iterator

from quintaquark.baselines.imports import IMPORT_PATH
from quintaquark.baselines.specs import split_spec
from quintaquark.distributed.payload import own_modules


def source_hash(spec: str) -> str | None:
    """A hash of the code behind a `module:attribute` that has been loaded.

    It covers the module and the user's modules that it imports, but not comments, nor the module's
    classes and functions that the attribute never names. Other specs and installed code have none.
    """
    module, _, attribute = (target := split_spec(spec)[0]).partition(":")
    if not IMPORT_PATH.fullmatch(target) or module not in (sources := own_modules()):
        return None
    digest, names = hashlib.sha256(), [module]
    for name in names:
        tree = ast.parse(sources[name].text)
        if name == module:
            tree.body = _used(tree.body, set(attribute.split(".")))
        digest.update(ast.unparse(tree).encode())
        names += sorted((set(_imports(tree, name)) & sources.keys()) - set(names))
    return digest.hexdigest()


def _used(body: list[ast.stmt], words: set[str]) -> list[ast.stmt]:
    """The statements, less the classes and functions that neither `words` nor the rest name."""
    kept = [one for one in body if not hasattr(one, "name") or one.name in words]
    named = words.union(*(re.findall(r"\w+", ast.unparse(one)) for one in kept))
    return kept if named == words else _used(body, named)


def _imports(tree: ast.Module, module: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (node.module or "")
            base = importlib.util.resolve_name(base, sys.modules[module].__package__ or module)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
