"""Player specs: the one way to name a player, in arguments and on the command line."""

import functools
import inspect
import json
import os
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quintaquark.baselines import ladder
from quintaquark.baselines.builtin import (
    RANDOM,
    SKILLS,
    BuiltinPlayer,
    ClassicPlayer,
)
from quintaquark.baselines.epsilon import EpsilonObject, EpsilonPlayer
from quintaquark.baselines.imports import IMPORT_PATH, import_named
from quintaquark.baselines.player import FAULTS, BatchPlayer, Player, failure
from quintaquark.common.errors import UsageError, one_of, require_extra, whole_number
from quintaquark.common.files import expanded
from quintaquark.games import GAMES, Game

if TYPE_CHECKING:
    from quintaquark.baselines.checkpoints import Checkpoint
    from quintaquark.distributed.payload import Payload

Spec = str | os.PathLike[str] | Player

_OPTION = re.compile(r"\s*(\w+)\s*=\s*(.*?)\s*")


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
    # `Path` drops the "./" that tells a file from a name.
    if not isinstance(spec, str) and (_is_shipped(target) or IMPORT_PATH.fullmatch(target)):
        return f"./{text}"
    return text.replace(target, _ALIASES.get(target.lower(), target), 1)


def _is_shipped(target: str) -> bool:
    return target.lower() in SHIPPED or target.lower() in _ALIASES


def _value(text: str) -> Any:
    try:
        return json.loads(
            text.lower() if text.lower() in ("true", "false") else re.sub(r"^\.", "0.", text)
        )
    except (ValueError, RecursionError):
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
        random = _random(game, seed)
        random.name = spec
        wrapper = EpsilonPlayer if hasattr(player, "act_batch") else EpsilonObject
        return wrapper(player, random, epsilon, seed)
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
    if IMPORT_PATH.fullmatch(target):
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
    from quintaquark.baselines.search_player import SearchPlayer  # its kernels are slow to define

    return SearchPlayer(game, seed, nodes, seconds)


def _champion(version: str) -> Callable[..., BatchPlayer]:
    def factory(game: str, seed: int | None, nodes: int | None = None) -> BatchPlayer:

        return champion(version, game, seed, nodes)

    return factory


SHIPPED: dict[str, Callable[..., BatchPlayer]] = {
    "random": _random,
    "novice": _classic("novice"),
    "advanced": _classic("advanced"),
    "search-v0": _search,
    "champion-v0": _champion("v0"),
    "champion-v1": _champion("v1"),
    ladder.NAME: ladder.rung,
}
#: Names that mean the newest version of a player.
_ALIASES = {"search": "search-v0", "champion": "champion-v1", "ladder": ladder.NAME}


def _stored(path: Path) -> Callable[..., BatchPlayer]:
    return stored_player_factory(path)


def _imported(target: str) -> Callable[..., Any]:
    found = import_named(target, "player")
    if not callable(found):
        raise UsageError(f"{target} must be a factory, called as factory(game=..., seed=...)")
    return found  # type: ignore[no-any-return]


# Which kind of stored player a path is. torch is imported only once it is clearly needed.


def stored_player_factory(path: Path) -> Callable[..., BatchPlayer]:
    from quintaquark.baselines.checkpoints import MODEL_FILE, WEIGHTS_FILE

    folder = path.parent if path.name in (MODEL_FILE, WEIGHTS_FILE) else path
    if folder.is_dir():
        if not (folder / MODEL_FILE).is_file():
            raise UsageError(
                f"{folder} is not a run folder or a checkpoint: it has no {MODEL_FILE}"
            )
        return functools.partial(_trained_player, folder)
    if path.suffix.lower() != ".zip":
        raise UsageError(f"{path} is not a player: give a run folder or a Stable-Baselines3 .zip")
    if not zipfile.is_zipfile(path):
        raise UsageError(f"{path} is damaged (not a whole zip file): save or copy the model again")
    require_extra("train", "a Stable-Baselines3 player")
    from quintaquark.baselines.sb3 import Sb3Player

    return functools.partial(Sb3Player, path)


def _trained_player(
    folder: Path, game: str, seed: int | None, temperature: float = 0, nodes: int = 0
) -> BatchPlayer:
    from quintaquark.baselines.checkpoints import load_checkpoint

    checkpoint = load_checkpoint(folder, game)
    kind = checkpoint.model_config.kind
    if nodes and (not kind or not kind.searches or temperature):
        raise UsageError("nodes is for our own Quinta networks, and does not go with temperature")
    if kind and not kind.has_policy and temperature:
        raise UsageError(f"{folder} rates positions and has no policy: leave temperature out")
    if nodes or (kind and not kind.has_policy):
        return torchless_player(str(folder), checkpoint, seed, nodes)
    require_extra("train", "a trained player")
    from quintaquark.baselines.network_player import NetworkPlayer, load_network

    network = load_network(checkpoint)
    player = NetworkPlayer(str(folder), checkpoint.model_config, network, seed, temperature)
    player.weights_hash = checkpoint.sha256
    return player


# The champions that come with the package, and any stored network that plays as they do.


WEIGHTS_FOLDER = Path(__file__).parent / "weights"
#: Quinta's. About 50 ms for a move that uses them all.
DEFAULT_NODES = {"v0": 6000, "v1": 5000}


def champion(version: str, game: str, seed: int | None, nodes: int | None) -> BatchPlayer:
    from quintaquark.baselines.checkpoints import load_checkpoint

    if nodes is None:
        nodes = DEFAULT_NODES[version] if game == "quinta" else 0
    elif game == "quark" and whole_number("nodes", nodes, 0):
        raise UsageError("Quark's champion is a bare policy: leave nodes out, or set it to 0")
    checkpoint = load_checkpoint(WEIGHTS_FOLDER / f"champion-{version}" / game, game)
    return torchless_player(f"champion-{version}", checkpoint, seed, nodes)


def torchless_player(
    name: str, checkpoint: "Checkpoint", seed: int | None, nodes: int
) -> BatchPlayer:
    from quintaquark.baselines.checkpoints import KINDS, resolve

    factory = resolve(str(KINDS[checkpoint.model_config.network].player))
    try:
        player: BatchPlayer = factory(name, checkpoint, seed, nodes)
    except UsageError:
        raise
    except (KeyError, ValueError):
        raise checkpoint.misfit() from None
    player.weights_hash = checkpoint.sha256
    return player


def folder_of(spec: Spec) -> Path | None:
    """The run folder or checkpoint that `spec` names, if it names one."""
    from quintaquark.baselines.checkpoints import MODEL_FILE

    if not isinstance(spec, str | os.PathLike):
        return None
    if _is_shipped(target := split_spec(pinned(spec))[0]):
        return None
    path = expanded(target)
    return path if os.path.isfile(path / MODEL_FILE) else None  # noqa: PTH113 - Path's raises on odd names


def player_payload(spec: str) -> "Payload":
    """A player spec with the files and modules that a worker needs to load it."""
    from quintaquark.baselines.checkpoints import MODEL_FILE, WEIGHTS_FILE
    from quintaquark.distributed.payload import Payload, contents, own_modules

    spec = pinned(spec).strip()
    target = split_spec(spec)[0]
    path, options = expanded(target), spec.removeprefix(target)
    if target.lower() in SHIPPED:
        return Payload(spec, {}, {})
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on odd names
        return Payload(spec, {}, own_modules())
    if path.is_file() and path.name not in (MODEL_FILE, WEIGHTS_FILE):
        # A zip may refer to its maker's classes.
        return Payload(path.name + options, {path.name: contents(path)}, own_modules())
    folder = path if path.is_dir() else path.parent
    files = {f"weights/{name}": contents(folder / name) for name in (MODEL_FILE, WEIGHTS_FILE)}
    return Payload(f"weights{options}", files, own_modules())
