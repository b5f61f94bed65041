"""Player specs: the one way to name a player, in arguments and on the command line."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from quintaquark.baselines.blunder import BatchBlundering, Blundering
from quintaquark.baselines.builtin import RANDOM, SKILLS, BuiltinPlayer, ClassicPlayer
from quintaquark.baselines.faults import FAULTS, describe, failure
from quintaquark.baselines.player import BatchPlayer, Player
from quintaquark.games import GAMES, Game, UsageError
from quintaquark.games.errors import one_of
from quintaquark.games.files import expanded
from quintaquark.games.parsing import parse_json

Spec = str | os.PathLike[str] | Player

_OPTION = re.compile(r"\s*(\w+)\s*=\s*(.*?)\s*")
_IMPORT_PATH = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*")


def load_player(spec: Spec, game: str | Game = "quinta", seed: int | None = 0) -> Any:
    """The player that `spec` names, for a game's name or for a game object with its options.

    A spec is a shipped player's name, a run folder, an SB3 `.zip` or `module:attribute`, with
    options after commas: `advanced,epsilon=0.2`. A player object is returned as it is.
    """
    name = game.name if isinstance(game, Game) else game
    one_of("the game", name, GAMES)
    player = _build(pinned(spec), name, seed) if is_text(spec) else spec  # type: ignore[arg-type]
    if not isinstance(player, Player) or isinstance(player, type):
        raise UsageError(
            f"{spec!r} gives no player: one needs the methods act(game) and reset(seed)"
        )
    if isinstance(player, BatchPlayer) and isinstance(game, Game):
        player.check(game)
    return player


def is_text(spec: object) -> bool:
    return isinstance(spec, str | os.PathLike)


def split_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """The player and its options. They are taken from the right, since a path may hold commas."""
    options: dict[str, Any] = {}
    while "," in spec and not os.path.exists(spec):  # noqa: PTH110 - Path.exists raises on odd names
        rest, _, last = spec.rpartition(",")
        if not (option := _OPTION.fullmatch(last)):
            break
        if option[1] in options:
            raise UsageError(f"the option {option[1]} is given twice: keep one")
        spec, options[option[1]] = rest, _value(option[2])
    return spec.strip(), options


def pinned(spec: str | os.PathLike[str]) -> str:
    """The spec as results name it: `search,nodes=9` is `search-v0,nodes=9`."""
    text = os.fspath(spec)
    target = split_spec(text)[0]
    return text.replace(target, _ALIASES.get(target.lower(), target), 1)


def _value(text: str) -> Any:
    try:
        return parse_json(
            text.lower() if text.lower() in ("true", "false") else re.sub(r"^\.", "0.", text)
        )
    except ValueError:
        return text


def _build(spec: str, game: str, seed: int | None) -> Any:
    target, options = split_spec(spec)
    epsilon = options.pop("epsilon", 0.0)
    if (
        isinstance(epsilon, bool | str)
        or not isinstance(epsilon, int | float)
        or not 0 <= epsilon <= 1
    ):
        raise UsageError(f"epsilon must be a probability from 0 to 1, not {epsilon!r}")
    factory = _factory(target)
    _require_options(target, factory, options)
    try:
        player = factory(game=game, seed=seed, **options)
    except UsageError:
        raise
    except FAULTS as fault:
        raise failure(target, fault) from fault
    if isinstance(player, BatchPlayer):
        player.name = spec
    if isinstance(player, BuiltinPlayer) and epsilon:
        player.style["epsilon"] = epsilon
    elif epsilon and isinstance(player, Player):
        wrapper = BatchBlundering if hasattr(player, "act_batch") else Blundering
        return wrapper(spec, game, seed, player, epsilon)
    return player


def _require_options(target: str, factory: Callable[..., Any], options: dict[str, Any]) -> None:
    for name in options.keys() & {"game", "seed"}:
        raise UsageError(f"{name} is no option of the player {target}: the caller sets it")
    try:
        inspect.signature(factory).bind(game=None, seed=None, **options)
    except TypeError as error:
        raise UsageError(f"bad options for the player {target}: {error}") from None
    except ValueError:
        pass  # a compiled factory shows no signature


def _factory(target: str) -> Callable[..., Any]:
    if target.lower() in SHIPPED:
        return SHIPPED[target.lower()]
    path = expanded(target)
    if target and os.path.exists(path):  # noqa: PTH110
        return _stored(path)
    if _IMPORT_PATH.fullmatch(target):
        return _imported(target)
    raise UsageError(
        f"unknown player {target!r}: use {', '.join([*SHIPPED, *_ALIASES])}, "
        "an existing run folder or .zip, or module:attribute; options follow as ,key=value"
    )


def _random(game: str, seed: int | None) -> BatchPlayer:
    return BuiltinPlayer("random", game, seed, RANDOM, 0.0)


def _classic(skill: str) -> Callable[..., BatchPlayer]:
    def factory(game: str, seed: int | None, tie_break: str = "first") -> BatchPlayer:
        player = ClassicPlayer(skill, game, seed, SKILLS.index(skill), 0.0)
        player.break_ties(tie_break)
        return player

    return factory


def _search(
    game: str, seed: int | None, nodes: int | None = None, seconds: float | None = None
) -> BatchPlayer:
    from quintaquark.baselines.search.player import SearchPlayer  # its kernels are slow to define

    return SearchPlayer(game, seed, nodes, seconds)


def _champion(version: str) -> Callable[..., BatchPlayer]:
    def factory(game: str, seed: int | None, nodes: int | None = None) -> BatchPlayer:
        from quintaquark.baselines.champion.shipped import champion

        return champion(version, game, seed, nodes)

    return factory


SHIPPED: dict[str, Callable[..., BatchPlayer]] = {
    "random": _random,
    "novice": _classic("novice"),
    "advanced": _classic("advanced"),
    "search-v0": _search,
    "champion-v0": _champion("v0"),
    "champion-v1": _champion("v1"),
}
#: Names that mean the newest version of a player.
_ALIASES = {"search": "search-v0", "champion": "champion-v1"}


def _stored(path: Path) -> Callable[..., BatchPlayer]:
    from quintaquark.baselines.networks.stored import stored_player_factory  # pydantic is slow

    return stored_player_factory(path)


def _imported(target: str) -> Callable[..., Any]:
    module, _, attribute = target.partition(":")
    # A console script, unlike `python`, does not look for modules in the current folder.
    here = str(Path.cwd())
    if here not in sys.path:
        sys.path.append(here)
    try:
        found: Any = importlib.import_module(module)
        for part in attribute.split("."):
            found = getattr(found, part)
    except FAULTS as fault:
        raise UsageError(f"cannot load the player {target}: {describe(fault)}") from fault
    if not callable(found):
        raise UsageError(f"{target} must be a factory, called as factory(game=..., seed=...)")
    return found  # type: ignore[no-any-return]
