"""Player specs: the one way to name a player, in arguments and on the command line.

Making an environment comes through here, so pydantic and torch are imported only when a spec
needs them.
"""

import functools
import hashlib
import inspect
import json
import os
import re
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeGuard

from quintaquark.baselines import ladder
from quintaquark.baselines.builtin import RANDOM, SKILLS, BuiltinPlayer, ClassicPlayer
from quintaquark.baselines.faults import FAULTS, failure
from quintaquark.baselines.imports import IMPORT_PATH, import_named
from quintaquark.baselines.player import BatchPlayer, EpsilonPlayer, ObjectPlayer, Player
from quintaquark.baselines.search import search_player
from quintaquark.common.errors import UsageError, one_of, require_extra, whole_number
from quintaquark.common.files import expanded
from quintaquark.games import GAMES, Game

if TYPE_CHECKING:
    from quintaquark.baselines.checkpoints import Checkpoint


class Predictor(Protocol):
    """A live Stable-Baselines3 model, to a type checker."""

    def predict(self, observation: Any) -> Any: ...


#: A name or a path with its options, a player object, or an agent that `as_player` takes.
Spec: TypeAlias = str | os.PathLike[str] | Player | Callable[..., Any] | Predictor
Factory = Callable[..., Any]

#: How Quinta's champions search unless `nodes` is given. All take about as long for a game.
_CHAMPION_SEARCH: dict[str, dict[str, Any]] = {
    "v0": {"nodes": 6000},
    "v1": {"nodes": 5000},
    "v2": {"nodes": 16_000, "decided_share": 0.08},
}
_OPTION = re.compile(r"\s*(\w+)\s*=\s*(.*?)\s*")


def load_player(spec: Spec, game: str | Game = "quinta", seed: int | None = 0) -> Any:
    """Make the player that a spec names.

    Args:
        spec: A shipped player's name, a run folder, a Stable-Baselines3 `.zip` or
            `module:attribute`, with options after commas: `advanced,epsilon=0.2`. A `Path` is
            always a file or a folder. A player object is returned as it is, and a torch module, a
            live model or a function goes through `as_player`.
        game: "quinta" or "quark", or a game object, whose options the player must then fit.
        seed: Fixes the player's random choices until its next `reset`.

    Returns:
        A `Player`.

    Raises:
        UsageError: If the spec names no player, or one that cannot play this game.
    """
    one_of("the game", game.name if isinstance(game, Game) else game, GAMES)
    if is_text(spec):
        return load_text(spec, game, seed, {})
    if not _is_player(spec):
        player = as_player(spec, game)
        player.reset(seed)
        return player
    return _checked(spec, game)


def as_player(
    agent: Any,
    game: str | Game,
    *,
    actions: str | None = None,
    wrap: Callable[[Any], Any] | None = None,
    normalize: Any = None,
    temperature: float = 0,
    radius: int | None = None,
) -> Any:
    """Make a player of an agent that was trained in one of the environments.

    The agent sees what its environment would show it, from either seat, and answers in that
    environment's actions. It is tried on a few moves at once, so one that cannot play is refused
    before any game is scored. A module or a live model is not copied: it plays with the weights
    that it has at each move, in evaluation mode, and is left as it was found.

    Args:
        agent: One of these.

            - A function `agent(observations, masks) -> actions` on NumPy arrays with a leading
              batch axis. The masks are flat and boolean.
            - A `torch.nn.Module` that maps float32 observations, a dict of them in Quark, to
              `logits` or `(logits, values)`. Logits are `(batch, choices)` or
              `(batch, factors, choices)`. Illegal moves are masked out.
            - A Stable-Baselines3 or sb3-contrib model, or the path of its `.zip`. Illegal moves
              are masked out. Loading a `.zip` runs the code in it.
            - The path of a run folder.
        game: "quinta", "quark", or a game object.
        actions: Quark's action encoding: "rotate", "face", "grid", "sequential" or "team". By
            default it is the one that the model states, or the first of these that the agent
            fits. "parallel" is for a function from the observations of `make_parallel_env` to
            its actions, both dicts by agent.
        wrap: A function that puts a single environment inside the observation wrappers of
            training: Gymnasium's, Stable-Baselines3's or your own. It is called anew for each
            game, so they may keep state. By default a live model's own wrappers are used.
        normalize: A `VecNormalize`, or the file that it saved. By default a live model's own is
            used, or the file beside a `.zip` that is found to belong to it. False says that
            observations were not normalised.
        temperature: 0 takes the best action, and 1 samples from the policy.
        radius: That of a team's views, unless it is the default or the model states it.

    Returns:
        A `Player` that also has `act_batch`, `assess` and a `name` that you may change.

    Raises:
        UsageError: If the agent cannot be shown what it was trained on, or cannot make a move.
    """
    from quintaquark.baselines.agents.player import agent_player

    options = {"actions": actions, "wrap": wrap, "normalize": normalize, "radius": radius}
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    given |= {"temperature": temperature} if temperature else {}
    return (
        load_text(agent, game, 0, given) if is_text(agent) else agent_player(agent, game, **given)
    )


def load_text(
    text: str | os.PathLike[str], game: str | Game, seed: int | None, more: Mapping[str, Any]
) -> Any:
    """`load_player` for a name or a path, with `more` options than the text holds."""
    spec, name = canonical_spec(text), game.name if isinstance(game, Game) else game
    target, options = split_spec(spec)
    for option in options.keys() & more.keys():
        raise UsageError(f"the option {option} is given twice: keep one")
    options |= more
    epsilon = options.pop("epsilon", 0.0)
    if type(epsilon) not in (int, float) or not 0 <= epsilon <= 1:
        raise UsageError(f"epsilon must be a probability from 0 to 1, not {epsilon!r}")
    factory = _factory(target)
    _require_options(target, factory, options)
    try:
        player = factory(game=name, seed=seed, **options)
    except UsageError:
        raise
    except FAULTS as fault:
        raise failure(target, fault) from fault
    if not _is_player(player):
        from quintaquark.baselines.agents.player import is_model

        if not is_model(player) and not inspect.isfunction(player):
            raise UsageError(
                f"{spec!r} gives no player: one needs the methods act(game) and reset(seed)"
            )
        player = load_player(player, game, seed)
    if isinstance(player, BatchPlayer):
        player.name = spec
    if isinstance(player, BuiltinPlayer) and epsilon:
        player.style["epsilon"] = epsilon
    elif epsilon:
        if not isinstance(player, BatchPlayer):
            player = ObjectPlayer(
                player, name, functools.partial(factory, game=name, seed=0, **options)
            )
        player = EpsilonPlayer(player, BuiltinPlayer(spec, name, seed, RANDOM, 0.0), epsilon, seed)
    return _checked(player, game)


def _is_player(candidate: object) -> bool:
    return isinstance(candidate, Player) and not isinstance(candidate, type)


def _checked(player: Any, game: str | Game) -> Any:
    if isinstance(player, BatchPlayer) and isinstance(game, Game):
        player.check(game)
    return player


# Reading a spec.


def is_text(spec: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(spec, str | os.PathLike)


def split_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """The player and its options. They are taken from the right, since a path may hold commas."""
    options: dict[str, Any] = {}
    while "," in spec and not existing_path(spec):
        rest, _, last = spec.rpartition(",")
        if not (option := _OPTION.fullmatch(last)):
            break
        if option[1] in options:
            raise UsageError(f"the option {option[1]} is given twice: keep one")
        spec, options[option[1]] = rest, _value(option[2])
    return spec.strip(), options


def _value(text: str) -> Any:
    try:
        return json.loads(
            text.lower() if text.lower() in ("true", "false") else re.sub(r"^\.", "0.", text)
        )
    except (ValueError, RecursionError):
        return text


def canonical_spec(spec: str | os.PathLike[str]) -> str:
    """The spec as results name it: `search,nodes=9` is `search-v0,nodes=9`."""
    text = os.fspath(spec)
    target = split_spec(text)[0]
    # `Path` drops the "./" that tells a file from a name.
    if not isinstance(spec, str) and (is_shipped(target) or IMPORT_PATH.fullmatch(target)):
        return f"./{text}"
    return text.replace(target, _ALIASES.get(target.lower(), target), 1)


def is_shipped(target: str) -> bool:
    return target.lower() in SHIPPED or target.lower() in _ALIASES


def existing_path(target: str) -> Path | None:
    """The file or folder that a target names. As in Stable-Baselines3, ".zip" may be left out."""
    if not target or is_shipped(target):
        return None
    from quintaquark.baselines.checkpoints import MODEL_FILE, WEIGHTS_FILE

    # os.path, since `Path` raises on odd names. A model often has a folder of logs of its name.
    path, zipped = expanded(target), expanded(f"{target}.zip")
    is_run = os.path.isfile(path) or os.path.isfile(path / MODEL_FILE)  # noqa: PTH113
    if not is_run and os.path.isfile(zipped):  # noqa: PTH113
        return zipped
    if not os.path.exists(path):  # noqa: PTH110
        return None
    return path.parent if path.name in (MODEL_FILE, WEIGHTS_FILE) else path


def folder_of(spec: Spec) -> Path | None:
    """The run folder or checkpoint that `spec` names, if it names one."""
    from quintaquark.baselines.checkpoints import MODEL_FILE

    path = existing_path(split_spec(canonical_spec(spec))[0]) if is_text(spec) else None
    return path if path and (path / MODEL_FILE).is_file() else None


def _require_options(target: str, factory: Factory, options: dict[str, Any]) -> None:
    for name in options.keys() & {"game", "seed"}:
        raise UsageError(f"{name} is no option of the player {target}: the caller sets it")
    try:
        inspect.signature(factory).bind(game=None, seed=None, **options)
    except TypeError as error:
        raise UsageError(f"bad options for the player {target}: {error}") from None
    except ValueError:
        pass  # a compiled factory shows no signature


# The factories. Each is called as `factory(game=..., seed=..., **options)`.


def _factory(target: str) -> Factory:
    if target.lower() in SHIPPED:
        return SHIPPED[target.lower()]
    if path := existing_path(target):
        return _stored(path)
    if not IMPORT_PATH.fullmatch(target):
        raise UsageError(
            f"unknown player {target!r}: use {', '.join([*SHIPPED, *_ALIASES])}, "
            "an existing run folder or .zip, or module:attribute; options follow as ,key=value"
        )
    from quintaquark.baselines.agents.player import is_model

    found = import_named(target, "player")
    if is_model(found):
        return functools.partial(_agent, found)
    if not callable(found):
        raise UsageError(f"{target} must be a factory, called as factory(game=..., seed=...)")
    return found  # type: ignore[no-any-return]


def _stored(path: Path) -> Factory:
    from quintaquark.baselines.checkpoints import MODEL_FILE

    if path.is_dir():
        if not (path / MODEL_FILE).is_file():
            raise UsageError(f"{path} is not a run folder or a checkpoint: it has no {MODEL_FILE}")
        return functools.partial(_trained, path)
    # Stable-Baselines3 adds no ".zip" to a name with a dot, so the content decides.
    if not zipfile.is_zipfile(path):
        raise UsageError(
            f"{path} is damaged (not a whole zip file): save or copy the model again"
            if path.suffix.lower() == ".zip"
            else f"{path} is not a player: give a run folder or a Stable-Baselines3 .zip"
        )
    require_extra("train", "a Stable-Baselines3 player")
    return functools.partial(_agent, path)


def _agent(
    agent: Any,
    /,
    game: str,
    seed: int | None,
    temperature: float = 0,
    actions: str | None = None,
    wrap: Any = None,
    normalize: Any = None,
    radius: int | None = None,
) -> BatchPlayer:
    """A live agent, or the Stable-Baselines3 model at a path."""
    if isinstance(wrap, str):
        if not IMPORT_PATH.fullmatch(wrap):
            raise UsageError(f"wrap must name a function as module:function, not {wrap!r}")
        wrap = import_named(wrap, "wrapper")
    path = agent if isinstance(agent, Path) else None
    if path:
        from quintaquark.baselines.agents.sb3.agent import Sb3Agent
        from quintaquark.baselines.agents.sb3.loading import load_model

        agent, normalize = Sb3Agent(load_model(path)), beside_model(path, normalize)
    player: BatchPlayer = as_player(
        agent,
        game,
        actions=actions,
        wrap=wrap,
        normalize=normalize,
        temperature=temperature,
        radius=radius,
    )
    player.reset(seed)
    if path:  # older stored results have this as a zip's `weights_hash`
        player.file_hash = hashlib.sha256(path.read_bytes()).hexdigest()
    return player


def beside_model(model: Path, file: Any) -> Any:
    """The file of `normalize=` is looked for in the current folder, and then beside the model."""
    if is_text(file) and not expanded(file).exists() and (model.parent / file).exists():
        return model.parent / file
    return file


def _load(folder: Path, game: str, plies: int | None) -> "Checkpoint":
    """A checkpoint, whose player looks so many plies ahead if they are given."""
    from quintaquark.baselines.checkpoints import MOST_PLIES, load_checkpoint

    checkpoint = load_checkpoint(folder, game)
    if plies is None:
        return checkpoint
    if checkpoint.model_config.network != "risks":
        raise UsageError("plies is for Quark's risks networks: leave it out")
    update = {"plies": whole_number("plies", plies, 0, MOST_PLIES) or None}
    return checkpoint._replace(model_config=checkpoint.model_config.model_copy(update=update))


def _trained(
    folder: Path,
    /,
    game: str,
    seed: int | None,
    temperature: float = 0,
    nodes: int = 0,
    plies: int | None = None,
) -> BatchPlayer:
    checkpoint = _load(folder, game, plies)
    kind = checkpoint.model_config.kind
    if nodes and (not kind or not kind.searches or temperature):
        raise UsageError("nodes is for our own Quinta networks, and does not go with temperature")
    if kind and not kind.has_policy and temperature:
        raise UsageError(f"{folder} rates positions and has no policy: leave temperature out")
    if nodes or (kind and not kind.has_policy):
        return _without_torch(str(folder), checkpoint, seed, nodes)
    require_extra("train", "a trained player")
    from quintaquark.baselines.agents.modules import NetworkPlayer
    from quintaquark.baselines.networks import load_network

    network = load_network(checkpoint)
    player = NetworkPlayer(str(folder), checkpoint.model_config, network, seed, temperature)
    player.weights_hash = checkpoint.sha256
    return player


def _champion(
    version: str, /, game: str, seed: int | None, nodes: int | None = None, plies: int | None = None
) -> BatchPlayer:
    from quintaquark.baselines.checkpoints import KINDS, WEIGHTS_FOLDER

    name = f"champion-{version}"
    checkpoint = _load(WEIGHTS_FOLDER / name / game, game, plies)
    searches = KINDS[checkpoint.model_config.network].searches
    if nodes is None:
        return _without_torch(
            name, checkpoint, seed, **_CHAMPION_SEARCH[version] if searches else {}
        )
    if not searches and whole_number("nodes", nodes, 0):
        raise UsageError(f"{game.title()}'s champion has no tree: leave nodes out, or set it to 0")
    return _without_torch(name, checkpoint, seed, nodes)


def checkpoint_of(name: str, game: str) -> "Checkpoint":
    """The network of a champion or of a run folder."""
    from quintaquark.baselines.checkpoints import MODEL_FILE, WEIGHTS_FOLDER, load_checkpoint

    shipped = WEIGHTS_FOLDER / _ALIASES.get(name.lower(), name.lower()) / game
    folder = shipped if is_shipped(name) else expanded(name)
    if not os.path.isfile(folder / MODEL_FILE):  # noqa: PTH113 - Path.is_file raises on odd names
        raise UsageError(f"{name!r} has no network: give a champion or a run folder")
    return load_checkpoint(folder, game)


def _without_torch(
    name: str, checkpoint: "Checkpoint", seed: int | None, nodes: int = 0, **search: float
) -> BatchPlayer:
    from quintaquark.baselines.checkpoints import KINDS, resolve

    factory = resolve(str(KINDS[checkpoint.model_config.network].player))
    try:
        player: BatchPlayer = factory(name, checkpoint, seed, nodes, **search)
    except UsageError:
        raise
    except (KeyError, ValueError):
        raise checkpoint.misfit() from None
    player.weights_hash = checkpoint.sha256
    return player


def _random(game: str, seed: int | None) -> BatchPlayer:
    return BuiltinPlayer("random", game, seed, RANDOM, 0.0)


def _classic(skill: str, /, game: str, seed: int | None, tie_break: str = "first") -> BatchPlayer:
    player = ClassicPlayer(skill, game, seed, SKILLS.index(skill), 0.0)
    player.break_ties(tie_break)
    return player


SHIPPED: dict[str, Factory] = {
    "random": _random,
    "novice": functools.partial(_classic, "novice"),
    "advanced": functools.partial(_classic, "advanced"),
    "search-v0": search_player,
    **{
        f"champion-{version}": functools.partial(_champion, version) for version in _CHAMPION_SEARCH
    },
    ladder.NAME: ladder.rung,
}
#: Names that mean the newest version of a player.
_ALIASES = {"search": "search-v0", "champion": "champion-v2", "ladder": ladder.NAME}
