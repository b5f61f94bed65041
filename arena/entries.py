"""Who takes part: a command's players, their checkpoints, their code, and their methods."""

import ast
import contextlib
import hashlib
import importlib.util
import json
import os
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from quintaquark.arena.match import name_of
from quintaquark.baselines.checkpoints import MODEL_FILE
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.imports import IMPORT_PATH
from quintaquark.baselines.specs import (
    Spec,
    canonical_spec,
    existing_path,
    folder_of,
    is_shipped,
    is_text,
    split_spec,
)
from quintaquark.common.files import read_text
from quintaquark.common.validation import parse_json, parse_toml
from quintaquark.distributed.payload import own_modules
from quintaquark.games import Game, UsageError

#: What may differ between the seeds of one method: in a run's config, and in a player's options.
_PER_SEED = "seed", "device", "threads", "checkpoints", "recipe", "release", "normalize"
#: The entries of a Stable-Baselines3 zip that tell methods apart.
_ZIP_SETTINGS = re.compile(
    r"policy_(class|kwargs)|learning_(rate|starts)|gamma|gae_lambda|clip_range(_vf)?|(ent|vf)_coef"
    r"|n_(envs|steps|epochs)|(batch|buffer)_size|_total_timesteps|max_grad_norm|opponent_share"
    r"|normalize_advantage|target_(kl|update_interval)|gradient_steps|tau|exploration_\w+_eps"
)
#: In those entries, pickles and addresses in memory differ between equal settings.
_INCIDENTAL = re.compile(r'":serialized:": "[^"]*"|0x[0-9a-fA-F]+')


def listed(players: Spec | Sequence[Spec]) -> list[Spec]:
    if isinstance(players, str) or not isinstance(players, Sequence):
        return [players]
    if not players:
        raise UsageError("there are no players: name at least one")
    return list(players)


def require_distinct(entrants: Sequence[Entrant]) -> None:
    name, count = Counter(map(name_of, entrants)).most_common(1)[0]
    if count > 1:
        raise UsageError(
            f"{count} players are called {name!r}: enter each once, and give each object a `name`"
        )


def with_checkpoints(spec: Spec, start: Game) -> list[Entrant]:
    """A run's checkpoints in order, then the run itself if its weights are not the last of them."""
    final, folder = Entrant(spec, start), folder_of(spec)
    if folder is None:
        return [final]
    options = final.name.strip().removeprefix(split_spec(final.name)[0])
    models = sorted(folder.glob(f"checkpoints/[0-9]*/{MODEL_FILE}"))
    saved = [Entrant(f"{model.parent}{options}", start) for model in models]
    return saved if saved and saved[-1].weights_hash == final.weights_hash else [*saved, final]


def as_begun(spec: Any, names: Iterable[str]) -> Any:
    """`spec`, with the version that a bare `champion` or `search` has among the stored `names`."""
    shipped = sorted(name for name in names if is_shipped(split_spec(name)[0]))
    versions = {re.sub(r"-v[0-9]+", "", name, count=1): name for name in shipped}
    return versions.get(spec.lower(), spec) if isinstance(spec, str) else spec


def by_method(specs: Sequence[Spec]) -> dict[str, list[Spec]]:
    """The players in groups of equal settings, each under a name made from its players' own."""
    groups: dict[str, list[Spec]] = {}
    for spec in specs:
        groups.setdefault(repr(settings_of(spec)), []).append(spec)
    names = [
        [canonical_spec(spec) if is_text(spec) else "objects" for spec in group]
        for group in groups.values()
    ]

    def label(own: list[str]) -> str:
        prefix = os.path.commonprefix(own)  # noqa: RUF071 - of names, which need be no paths
        others = (name for group in names if group is not own for name in group)
        if len(set(own)) == 1 or not prefix or any(name.startswith(prefix) for name in others):
            return " + ".join(dict.fromkeys(own))
        return f"{prefix}*"

    return dict(zip(map(label, names), groups.values(), strict=True))


def settings_of(spec: Spec) -> object:
    """What tells a player's method from others, or None if the player does not show it."""
    if not is_text(spec):
        return None
    target, options = split_spec(canonical_spec(spec))
    if is_shipped(target):
        return target.lower(), _shared(options)
    if path := existing_path(target):
        # A damaged file shows none. If it cannot play either, loading it says why.
        with contextlib.suppress(ValueError, LookupError, TypeError, OSError, zipfile.BadZipFile):
            return _run_settings(path) if path.is_dir() else _zip_settings(path), _shared(options)
    return None


def shows_all_settings(spec: Spec) -> bool:
    """A zip lacks its opponent and its schedules, and weights without a run all but the network."""
    folder = folder_of(spec)
    if folder and settings_of(spec):
        return any((one / "run.json").exists() for one in (folder, folder.parent.parent))
    return is_text(spec) and is_shipped(split_spec(canonical_spec(spec))[0])


def _shared(settings: dict[str, Any]) -> list[tuple[str, Any]]:
    return sorted(item for item in settings.items() if item[0] not in _PER_SEED)


def _run_settings(folder: Path) -> object:
    """The config, and how far the run had come. Weights without a run show only their network."""
    run, stage = folder, None
    if folder.parent.name == "checkpoints":
        run, stage = folder.parents[1], sorted(folder.parent.iterdir()).index(folder)
    if not (run / "run.json").exists():
        return read_text(folder / MODEL_FILE)
    finished = parse_json(read_text(run / "run.json"))["finished"]
    return _shared(parse_toml(read_text(run / "config.toml"))), stage, finished


def _zip_settings(path: Path) -> object:
    with zipfile.ZipFile(path) as archive:
        stored = json.loads(archive.read("data"))
    settings = {key: stored[key] for key in stored if _ZIP_SETTINGS.fullmatch(key)}
    return _INCIDENTAL.sub("", json.dumps(settings, sort_keys=True))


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
