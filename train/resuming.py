"""Whether a command goes on with a stored run, and under which settings."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import quintaquark
from quintaquark.common.files import PathLike
from quintaquark.configs import RECIPES
from quintaquark.games import UsageError
from quintaquark.train.config import flattened, load_config, migrated, read_config
from quintaquark.train.run_folder import CONFIG
from quintaquark.train.settings import PpoConfig, Recipe, ZeroConfig

_BUDGETS = "minutes", "steps"
#: The settings that may change when a run resumes.
_FREE = *_BUDGETS, "device", "threads"
#: These only say where the other settings came from.
_LABELS = "recipe", "release"
_VERSION = re.compile(r"\b(champion|search|ladder)-v\d+")


def stored_config(folder: Path) -> Recipe:
    """A run's config, in which `champion` is the version that the run began with.

    Release 0.1.0 stored that name as it was given. It meant `champion-v1` until `ppo.overlap` was
    added, and `champion-v2` from then on.
    """
    ppo = read_config(folder / CONFIG)[1].get("ppo")
    is_earliest = isinstance(ppo, dict) and "overlap" not in ppo
    return load_config(folder / CONFIG, champion="champion-v1" if is_earliest else "champion-v2")


def resumed_config(folder: Path, source: PathLike, settings: Mapping[str, Any]) -> Recipe:
    """The run's own config, with the budget and the hardware that the command gives.

    What the user's file and `settings` say must be what the run has. What they leave to a shipped
    recipe stays as the run has it, since a later release may have changed that recipe.

    Raises:
        UsageError: If the command asks for another recipe or another setting.
    """
    stored, asked = stored_config(folder), load_config(source, settings)
    if not _same_recipe(stored, asked):
        raise UsageError(
            f"{folder} is a run of {stored.title}, not of {asked.title}: repeat its command, or "
            "choose another --out"
        )
    given = migrated(read_config(source)[1]) | migrated(settings)
    # The budget decides whether a recipe trains a teacher, so it is left as the run has it.
    kept = {key: settings[key] for key in settings if key not in _BUDGETS}
    as_begun = load_config(source, kept | stored.model_dump(include={*_BUDGETS}, exclude_none=True))
    old, new = flattened(stored.model_dump()), flattened(as_begun.model_dump())
    # A line that was taken out of a file changes a setting too.
    is_whole = asked.recipe is None or stored.release == quintaquark.__version__
    is_edited = is_whole and str(source) not in RECIPES and Path(source) != folder / CONFIG
    for name in old | new:
        counts = is_edited or name in given or name.partition(".")[0] in given
        was, now = old.get(name), new.get(name)
        if not _VERSION.search(str(given.get(name))):  # `champion` is whichever the run has
            was, now = (_VERSION.sub(r"\1", repr(one)) for one in (was, now))
        if counts and name not in _FREE + _LABELS and was != now:
            raise UsageError(
                f"{folder} has {name} = {old.get(name)!r:.80}, not {new.get(name)!r:.80}: a run "
                f"that resumes may change only its {', '.join(_FREE)}"
            )
    changed = {*given, *(_BUDGETS if given.keys() & _BUDGETS else ())}
    return stored.model_copy(update=asked.model_dump(include=changed & {*_FREE}))


def _same_recipe(stored: Recipe, asked: Recipe) -> bool:
    if stored.recipe and asked.recipe:
        return stored.recipe == asked.recipe
    return _outline(stored) == _outline(asked)


def _outline(config: Recipe) -> tuple[object, ...]:
    """What tells the shipped recipes apart in every release, for a run that names none."""
    if isinstance(config, PpoConfig):
        environment = config.env.id.partition("-")[0]
        return type(config), environment, bool(config.league), bool(config.imitation.steps)
    rounds = config.zero if isinstance(config, ZeroConfig) else config.risk
    return type(config), bool(rounds.initial_weights)
