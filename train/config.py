"""Reading a run's settings from a shipped recipe, a TOML file and the command line."""

import math
import os
from collections.abc import Mapping
from typing import Any, cast

import quintaquark
from quintaquark.baselines.checkpoints import KINDS
from quintaquark.baselines.specs import canonical_spec, is_shipped, split_spec
from quintaquark.common.files import PathLike, expanded, read_text
from quintaquark.common.validation import parse_toml, validated
from quintaquark.configs import OWN_NETWORK, RECIPES
from quintaquark.games import UsageError
from quintaquark.train.settings import (
    FORMAT,
    SWITCHES,
    OwnNetworkConfig,
    OwnZeroConfig,
    PpoConfig,
    Recipe,
    RiskConfig,
    ZeroConfig,
)

_ROLLOUT_SIZES = ("env", "n_envs"), ("ppo", "n_steps"), ("ppo", "batch_size")
#: With these, a recipe's book of openings does not apply.
_OTHER_OPENINGS = "opening_plies", "tournament_rule"
#: A run trains no teacher if the user gives one of these keys, or a budget below these.
_IMITATION_PLAN = "teacher", "records", "steps", "max_share"
_LEAST_FOR_A_TEACHER = {"minutes": 0.5, "steps": 100_000}
#: The settings that hold player specs.
_PLAYERS = "opponent", "teacher", "initial_weights"
#: Settings by the names under which configs before release 0.3.0 have them.
_MOVED = {
    "zero.network": "network.kind",
    "zero.width": "network.width",
    "zero.depth": "network.depth",
}


def load_config(
    source: PathLike, settings: Mapping[str, Any] | None = None, champion: str = "champion"
) -> Recipe:
    """The settings of a recipe or a file, in which each shipped player is named with its version.

    Args:
        source: A shipped recipe's name or a TOML file.
        settings: They override the file's, by dotted name: `{"ppo.gamma": 0.9}`.
        champion: What the name `champion` stands for, by default the newest.
    """
    fields, from_file = read_config(source)
    shipped_kind = str(_key(fields, "network", "kind"))
    layers = [migrated(from_file), migrated(settings or {})]
    given: dict[str, Any] = {}
    for layer in layers:
        _override(given, layer)
    kind = str(_key(given, "network", "kind") or shipped_kind)
    for layer in (_for_own_network(fields.get("recipe"), given) if ":" in kind else {}, *layers):
        _override(fields, layer)
    if kind != shipped_kind and ":" in kind + shipped_kind:
        # A shipped recipe's options are for its own network, and not for a user's class.
        fields["network"] = given["network"]
    _drop_what_is_replaced(fields, given)
    fields = _with_versions(fields, champion)
    if "zero" in fields and "ppo" not in fields:
        return validated(OwnZeroConfig if ":" in kind else ZeroConfig, fields, str(source), FORMAT)
    if "risk" in fields and "ppo" not in fields:
        return validated(RiskConfig, fields, str(source), FORMAT)
    return validated(OwnNetworkConfig if ":" in kind else PpoConfig, fields, str(source), FORMAT)


def _for_own_network(recipe: str | None, given: dict[str, Any]) -> dict[str, Any]:
    """What a shipped recipe sets otherwise for a user's class."""
    overrides = parse_toml(read_text(OWN_NETWORK))["override"]
    found: dict[str, Any] = next((one for one in overrides if recipe in one.pop("recipes")), {})
    return {} if "imitation" in found and _rules_out_a_teacher(given) else found


def _rules_out_a_teacher(given: dict[str, Any]) -> bool:
    """Whether the user has chosen what to learn from, or leaves no time to train a teacher."""
    if (share := _key(given, "imitation", "recipe_share")) is not None:
        return not share
    if any(_key(given, "imitation", key) is not None for key in _IMITATION_PLAN):
        return True
    if _picks_opponents(given) or _key(given, "env", "opponent") not in (None, "self"):
        return True
    return bool(given.get("initial_weights")) or any(
        isinstance(budget := given.get(name), int | float) and budget < least
        for name, least in _LEAST_FOR_A_TEACHER.items()
    )


def _picks_opponents(given: dict[str, Any]) -> bool:
    return any(given.get(name, False) is not False for name in ("league", "curriculum"))


def _drop_what_is_replaced(fields: dict[str, Any], given: dict[str, Any]) -> None:
    """A shipped recipe's setting gives way where the user has asked for something in its place."""

    def drop(section: str, key: str) -> None:
        if isinstance(fields.get(section), dict) and _key(given, section, key) is None:
            fields[section].pop(key, None)

    kind = KINDS.get(str(_key(fields, "network", "kind")))
    for option in {"depth", "sight"} - set(kind.options) if kind else ():
        drop("network", option)
    if _key(given, "env", "openings"):
        drop("env", "opening_plies")
    has_book = _key(given, "env", "size") in (None, 9, 19)
    if not has_book or any(_key(given, "env", key) is not None for key in _OTHER_OPENINGS):
        drop("env", "openings")
    if _key(given, "env", "layout") not in (None, "random"):
        drop("env", "pieces")
    if "curriculum" not in given and ("league" in given or _key(given, "env", "opponent")):
        fields.pop("curriculum", None)
    if _picks_opponents(given):
        drop("env", "opponent")
    sizes = [_key(fields, *name) for name in _ROLLOUT_SIZES]
    if _key(given, "ppo", "batch_size") is None and all(type(size) is int for size in sizes):
        n_envs, n_steps, batch_size = cast(list[int], sizes)
        fields["ppo"]["batch_size"] = math.gcd(n_envs * n_steps, batch_size)  # it must divide them
    has_imitation = isinstance(fields.get("imitation"), dict)
    if has_imitation and given.get("initial_weights") and "imitation" not in given:
        fields["imitation"]["steps"] = 0  # it would undo what those weights have learned


def _with_versions(value: Any, champion: str, is_spec: bool = False) -> Any:
    """A copy in which no player's name could come to mean another."""
    if isinstance(value, list):
        return [_with_versions(item, champion, is_spec) for item in value]
    if isinstance(value, dict):
        return {
            _with_versions(key, champion, is_spec): item
            if key == "network"  # a user's class has options of its own
            else _with_versions(item, champion, key in _PLAYERS)
            for key, item in value.items()
        }
    if is_spec and isinstance(value, str) and is_shipped(name := split_spec(value)[0]):
        return canonical_spec(
            value.replace(name, champion, 1) if name.lower() == "champion" else value
        )
    return value


def flattened(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The settings by dotted name."""
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        is_section = isinstance(value, dict) and value and "." not in name
        flat |= {f"{name}.{key}": value[key] for key in value} if is_section else {name: value}
    return flat


def migrated(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The settings by the dotted names that they have today."""
    flat = flattened(fields)
    if flat.get("zero.network") == "lines":
        flat.pop("zero.depth", None)  # it was stored beside any kind
    return {_MOVED.get(name, name): value for name, value in flat.items()}


def _key(fields: dict[str, Any], section: str, key: str) -> object:
    """The value of a setting, if any, in fields that are yet to be validated."""
    return fields[section].get(key) if isinstance(fields.get(section), dict) else None


def read_config(source: PathLike) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields that come from a shipped recipe, and those that the user's file lays over them."""
    path = RECIPES.get(str(source), expanded(source))
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on odd names
        raise UsageError(
            f"no config {str(source)!r}: give a TOML file or one of {', '.join(RECIPES)}"
        )
    text = read_text(path)
    try:
        fields = parse_toml(text)
    except ValueError as error:
        raise UsageError(f"{source} is not valid TOML: {error}") from None
    shipped: dict[str, Any] = {}
    if "extends" in fields:
        base = fields.pop("extends")
        if not isinstance(base, str) or base not in RECIPES:
            raise UsageError(f"{source}: extends must be one of {', '.join(RECIPES)}, not {base!r}")
        shipped = read_config(base)[0]
    if str(source) not in RECIPES:
        return shipped, fields
    if _key(fields, "network", "kind"):
        shipped.pop("network", None)  # the base's options are for its own kind
    _override(shipped, fields)
    return shipped | {"recipe": str(source), "release": quintaquark.__version__}, {}


def _override(fields: dict[str, Any], settings: Mapping[str, Any]) -> None:
    if settings.keys() & {"minutes", "steps"}:
        fields.pop("minutes", None)
        fields.pop("steps", None)
    for name, value in settings.items():
        section, dotted, key = name.partition(".")
        if not dotted and not isinstance(value, dict):
            fields[name] = value
        elif isinstance(fields.get(section, {}), dict) or section in SWITCHES:
            before = fields[section] if isinstance(fields.get(section), dict) else {}
            fields[section] = before | ({key: value} if dotted else value)
        else:
            raise UsageError(f"unknown setting {name}: {section} is not a section")


def parse_setting(text: str) -> tuple[str, Any]:
    """`key=value`, where the value is TOML, or else plain text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not name or not equals:
        raise UsageError(f"a setting is written key=value, such as ppo.gamma=0.9, not {text!r}")
    try:
        return name, parse_toml(f"value = {value}")["value"]
    except ValueError:
        return name, value
