"""The runs of a sweep: each combination of the grid's values, with each seed."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike, write_text
from quintaquark.games import UsageError
from quintaquark.train.config import Recipe, load_config, parse_setting
from quintaquark.train.run_folder import CONFIG, require_unused

MAX_RUNS = 10_000
_LONGEST_FOLDER = 80
#: A comma before `key=` belongs to a player's options.
_BETWEEN_VALUES = re.compile(r",(?!\s*\w+\s*=)")


class Trial(NamedTuple):
    """One run."""

    #: Its values of the grid.
    settings: dict[str, Any]
    config: Recipe
    folder: Path

    @property
    def variant(self) -> str:
        return variant_name(self.settings)

    def __str__(self) -> str:
        return f"{self.variant}, seed {self.config.seed}"

    def require_own_folder(self) -> None:
        if not (self.folder / CONFIG).exists():
            return
        ours, found = _flat(self.config), _flat(load_config(self.folder / CONFIG))
        for key in ours | found:
            if ours.get(key) != found.get(key):
                raise UsageError(
                    f"{self.folder} holds another run ({key}: {found.get(key)!r:.80}, not "
                    f"{ours.get(key)!r:.80}): repeat its settings, or choose another --out"
                )

    def begin(self) -> None:
        """A folder with only a config is a run that can be resumed."""
        if not (self.folder / CONFIG).exists():
            require_unused(self.folder)
            write_text(self.folder / CONFIG, self.config.to_toml())


def trials_of(
    source: PathLike,
    settings: Mapping[str, Any],
    grid: Mapping[str, Sequence[Any]],
    seeds: int,
    folder: Path,
) -> list[Trial]:
    """Seed by seed, so that a setting that fails in training shows early."""
    _require_sound(grid, settings)
    if (runs := whole_number("seeds", seeds, 1) * math.prod(map(len, grid.values()))) > MAX_RUNS:
        raise UsageError(f"that makes {runs:,} runs: a sweep takes up to {MAX_RUNS:,}")
    first_seed, trials = load_config(source, {**settings, **_first(grid)}).seed, []
    for seed, *values in itertools.product(range(first_seed, first_seed + seeds), *grid.values()):
        varied = dict(zip(grid, values, strict=True))
        config = load_config(source, {**settings, **varied, "seed": seed, "threads": 1})
        trials.append(Trial(varied, config, folder / _folder_name(varied) / f"seed-{seed}"))
    return trials


def parse_grid(axes: Sequence[str]) -> dict[str, list[Any]]:
    """Each is `key=value,value`, where the values are TOML, or else plain text."""
    grid: dict[str, list[Any]] = {}
    for axis in axes:
        name, _, text = (part.strip() for part in axis.partition("="))
        if not name or not text:
            raise UsageError(f"--grid takes KEY=A,B, such as ppo.gamma=0.9,0.99, not {axis!r}")
        if name in grid:
            raise UsageError(f"--grid names {name} twice: list its values once, with commas")
        values = parse_setting(f"{name}=[{text}]")[1]
        if not isinstance(values, list):
            values = [parse_setting(f"{name}={one}")[1] for one in _BETWEEN_VALUES.split(text)]
        grid[name] = values
    return grid


def _require_sound(grid: Mapping[str, Sequence[Any]], settings: Mapping[str, Any]) -> None:
    if "seed" in grid:
        raise UsageError("seed is no axis of the grid: give --seeds, and the first as --seed")
    if "threads" in grid or settings.get("threads", 1) != 1:
        raise UsageError("each run of a sweep uses one thread: use more cores with --workers")
    for name, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise UsageError(f"the grid needs a list of values for {name}, not {values!r}")
        if name in settings:
            raise UsageError(f"{name} is both set and in the grid: keep one")
        if len(set(map(_shown, values))) < len(values):
            raise UsageError(f"the grid repeats a value of {name}: give each once")


def _first(grid: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    return {name: values[0] for name, values in grid.items()}


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def variant_name(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={_shown(value)}" for name, value in settings.items()) or "base"


def _folder_name(settings: Mapping[str, Any]) -> str:
    """It depends on the values alone, so a grid can grow or shrink and keep its runs."""
    exact = "+".join(variant_name({name: settings[name]}) for name in sorted(settings)) or "base"
    safe = re.sub(r"[^a-z0-9_.=+-]+", "_", exact.lower())[:_LONGEST_FOLDER]
    digest = hashlib.sha256(ascii(exact).encode()).hexdigest()[:8]
    return safe if safe == exact else f"{safe}-{digest}"


def _flat(config: Recipe) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in config.model_dump().items():
        section = {f"{name}.{key}": value[key] for key in value} if isinstance(value, dict) else {}
        flat |= section or {name: value}
    return flat
