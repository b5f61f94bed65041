"""A sweep's folder: what it was begun with, and which of its runs a command may keep."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from quintaquark import __version__
from quintaquark.arena.entries import source_hash
from quintaquark.arena.results import FORMAT, Stamped
from quintaquark.common.files import leftovers
from quintaquark.common.validation import validated
from quintaquark.games import UsageError
from quintaquark.train.config import flattened, load_config
from quintaquark.train.resuming import resumed_config, stored_config
from quintaquark.train.run_folder import CONFIG, require_unused, stored_fields
from quintaquark.train.settings import Recipe
from quintaquark.train.sweeps.grid import Method, Trial, game_of

PLAN = "sweep.json"


class Plan(Stamped):
    """`sweep.json`. The defaults are those of the releases that stored none of this."""

    #: Whether runs are rated, and are scored on even openings by default.
    rated: bool = False
    #: The method that it was begun with, if with only one. Its folders do not bear its name.
    unlabelled: str | None = None
    #: By run, the hashes of the user's code that its config names.
    sources: dict[str, dict[str, str]] = Field(default_factory=dict)


def plan_for(folder: Path, methods: Sequence[Method]) -> Plan:
    """The folder's plan, or a new one. A folder with other contents is refused."""
    first, alone = methods[0], len(methods) == 1
    if not ((folder / PLAN).exists() or leftovers(folder / PLAN)):  # a kill may leave just those
        require_unused(folder)
    if not (fields := stored_fields(folder / PLAN)):
        return Plan(rated=True, unlabelled=first.name if alone else None)
    plan = validated(Plan, fields, str(folder / PLAN), FORMAT)
    if not plan.rated or (alone and plan.unlabelled):
        rated = plan.rated or not alone or first.options != [""]
        return plan.model_copy(update={"rated": rated, "unlabelled": first.name})
    return plan


def continued(trials: Sequence[Trial]) -> list[Trial]:
    """The trials with the configs that the folder's runs began with. Other settings are refused.

    A recipe may have changed since an earlier release began the sweep. Then even the runs that
    are yet to begin get the recipe as it was.
    """
    kept = {one.folder: _kept_config(one) for one in trials if (one.folder / CONFIG).exists()}
    old_folders = {folder for folder, config in kept.items() if config.release != __version__}
    older = [one for one in trials if one.folder in old_folders]

    def as_begun(trial: Trial) -> Trial:
        config = kept.get(trial.folder, trial.config)
        if siblings := [one for one in older if one.method == trial.method]:
            nearest = max(siblings, key=lambda one: one.settings == trial.settings)
            config = kept.get(trial.folder) or load_config(nearest.folder / CONFIG, trial.overrides)
        return trial._replace(config=config)

    begun = list(map(as_begun, trials))
    # The first method's game is the one that all are scored at.
    games = {
        repr(new.game.options): game_of(old.config)
        for new, old in zip(trials, begun, strict=True)
        if new.method == trials[0].method
    }
    return [trial._replace(game=games[repr(trial.game.options)]) for trial in begun]


def _kept_config(trial: Trial) -> Recipe:
    stored, asked = stored_config(trial.folder), trial.config
    if stored.release != __version__:
        asked = resumed_config(trial.folder, trial.method.source, trial.overrides)
    found, ours = flattened(stored.model_dump()), flattened(asked.model_dump())
    for key in ours | found:
        if ours.get(key) != found.get(key) and key not in ("device", "recipe", "release"):
            raise UsageError(
                f"{trial.folder} holds another run ({key}: {found.get(key)!r:.80}, not "
                f"{ours.get(key)!r:.80}): repeat its settings, or choose another --out"
            )
    return asked


def with_sources(plan: Plan, trials: Sequence[Trial]) -> Plan:
    """The plan with the hashes of each run's code. A run that other code began is refused."""
    sources, hashed = dict(plan.sources), functools.cache(source_hash)
    for trial in trials:
        settings = flattened(trial.config.model_dump()).values()
        # A pool is a list or a table of players.
        values = (one if isinstance(one, dict | list) else [one] for one in settings)
        specs = (one for one in itertools.chain(*values) if isinstance(one, str) and ":" in one)
        hashes = {spec: found for spec in specs if (found := hashed(spec))}
        begun = sources.get(trial.place, {}) if (trial.folder / CONFIG).exists() else {}
        for spec in (spec for spec in hashes if begun.get(spec, hashes[spec]) != hashes[spec]):
            raise UsageError(
                f"the code of {spec} has changed since {trial.folder} began: choose another --out, "
                "or delete that variant's folder to train it again"
            )
        sources[trial.place] = hashes
    return plan.model_copy(update={"sources": sources})
