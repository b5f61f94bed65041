"""The runs of a sweep: each method, with each combination of the grid's values and each seed."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from quintaquark.baselines.specs import split_spec
from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike, write_text
from quintaquark.games import Game, UsageError, make_game
from quintaquark.train.config import load_config, parse_setting
from quintaquark.train.run_folder import CONFIG, require_unused
from quintaquark.train.settings import Recipe

MAX_RUNS = 10_000
_LONGEST_FOLDER = 80
#: A comma before `key=` belongs to a player's options.
_BETWEEN_VALUES = re.compile(r",(?!\s*\w+\s*=)")
Unit = Literal["steps", "seconds"]


class Method(NamedTuple):
    name: str
    #: A recipe's name or a TOML file.
    source: str
    #: Each way in which its runs play: the options of a player spec, as in ",nodes=100", or "".
    options: list[str]


class Trial(NamedTuple):
    """One run. It serves a variant for each of its method's `options`."""

    method: Method
    #: Whether its variants' names need the method's.
    named: bool
    #: Its values of the grid.
    settings: dict[str, Any]
    #: All that the command lays over the recipe for this run.
    overrides: dict[str, Any]
    config: Recipe
    folder: Path
    #: What it is scored at: the game of the first method, so that the methods compare.
    game: Game

    def name(self, options: str = "") -> str:
        label = [self.method.name + options] if self.named else []
        return " ".join([*label, *_assignments(self.settings)]) or "base"

    @property
    def variants(self) -> dict[str, str]:
        """The player's options, by the variant's name."""
        return {self.name(options): options for options in self.method.options}

    @property
    def unit(self) -> Unit:
        """What its budget is in."""
        return "steps" if self.config.steps else "seconds"

    @property
    def place(self) -> str:
        """Its folder within the sweep's."""
        return "/".join(self.folder.parts[-2:])

    def begin(self) -> None:
        """A folder with only a config is a run that can be resumed."""
        if not (self.folder / CONFIG).exists():
            require_unused(self.folder)
            write_text(self.folder / CONFIG, self.config.to_toml())


def methods_of(specs: Sequence[PathLike]) -> list[Method]:
    """Each spec is a recipe or a file, with any options of a player: `quinta-zero,nodes=100`."""
    options: dict[str, list[str]] = {}
    for spec in map(str, specs):
        source = split_spec(spec)[0]
        options.setdefault(source, []).append(spec.strip().removeprefix(source))
    if not specs or sum(len(set(ways)) for ways in options.values()) < len(specs):
        raise UsageError("a sweep needs one or more recipes or TOML files: give each once")
    stems = [Path(source).stem for source in options]
    return [
        Method(stem if stems.count(stem) == 1 else source, source, options[source])
        for source, stem in zip(options, stems, strict=True)
    ]


def trials_of(
    methods: Sequence[Method],
    settings: Mapping[str, Any],
    grid: Mapping[str, Sequence[Any]],
    seeds: int,
    folder: Path,
    unlabelled: str | None,
) -> list[Trial]:
    """Seed by seed, so that a setting that fails in training shows early.

    The folders of the method named `unlabelled` do not bear its name.
    """
    _require_sound(grid, settings)
    runs = whole_number("seeds", seeds, 1) * len(methods) * math.prod(map(len, grid.values()))
    if runs > MAX_RUNS:
        raise UsageError(f"that makes {runs:,} runs: a sweep takes up to {MAX_RUNS:,}")
    named = len(methods) > 1 or methods[0].options != [""]
    known = _known_names(methods, settings, [*settings, *grid])
    trials: dict[Path, Trial] = {}
    for count, *values in itertools.product(range(seeds), *grid.values()):
        game = None
        for method, names in zip(methods, known, strict=True):
            varied = {key: one for key, one in zip(grid, values, strict=True) if key in names}
            given = {names[key]: one for key, one in {**settings, **varied}.items() if key in names}
            first = load_config(method.source, given)
            # `auto` would put every worker on one GPU, where runs also stop repeating.
            device = "cpu" if first.device == "auto" else first.device
            given |= {"seed": first.seed + count, "threads": 1, "device": device}
            config, game = load_config(method.source, given), game or game_of(first)
            label = {} if method.name == unlabelled else {"method": method.name}
            place = folder / file_name(label | varied) / f"seed-{config.seed}"
            trials.setdefault(place, Trial(method, named, varied, given, config, place, game))
    if len({trial.config.game for trial in trials.values()}) > 1:
        raise UsageError("the sweep mixes games, whose scores do not compare: sweep each by itself")
    return list(trials.values())


def _known_names(
    methods: Sequence[Method], settings: Mapping[str, Any], names: Sequence[str]
) -> list[dict[str, str]]:
    """For each method, the settings that apply to it, with its own name for each.

    A setting is for the methods that have its section. If none has, it is for those that could.
    """
    if len(methods) == 1:
        return [{name: name for name in names}]
    budget = {key: settings[key] for key in ("minutes", "steps") if key in settings}
    configs = [dict(load_config(method.source, budget)) for method in methods]
    known: list[dict[str, str]] = [{} for _ in methods]
    for name in names:
        section, dotted, _ = name.partition(".")
        takers = [bool(dotted and config.get(section)) for config in configs]
        takers = takers if any(takers) else [section in config for config in configs]
        for own, config, takes in zip(known, configs, takers, strict=True):
            if name == "env.size" and "zero" in config:
                own[name] = "zero.size"
            elif takes or not any(takers):  # an unknown setting is refused on loading
                own[name] = name
    return known


def game_of(config: Recipe) -> Game:
    return make_game(config.game, **config.game_options)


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


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _assignments(settings: Mapping[str, Any]) -> list[str]:
    return [f"{name}={_shown(value)}" for name, value in settings.items()]


def file_name(settings: Mapping[str, Any]) -> str:
    """It depends on the values alone, so a grid can grow or shrink and keep its runs."""
    exact = "+".join(_assignments(dict(sorted(settings.items())))) or "base"
    safe = re.sub(r"[^a-z0-9_.=+-]+", "_", exact.lower())[:_LONGEST_FOLDER]
    digest = hashlib.sha256(ascii(exact).encode()).hexdigest()[:8]
    return safe if safe == exact else f"{safe}-{digest}"
