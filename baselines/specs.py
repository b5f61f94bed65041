"""Player specs: the one way to name a player, in arguments and on the command line.

Making an environment comes through here, so pydantic and torch are imported only when a spec
needs them.
"""

import functools
import inspect
import json
import os
import re
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeGuard

from quintaquark.baselines import ladder
from quintaquark.baselines.agents import AGENT_OPTIONS, agent_player, is_model
from quintaquark.baselines.builtin import ADVANCED, NOVICE, BuiltinPlayer, ClassicPlayer
from quintaquark.baselines.faults import FAULTS, bad_options, failure, refusing
from quintaquark.baselines.imports import IMPORT_PATH, import_named
from quintaquark.baselines.player import BatchPlayer, EpsilonPlayer, ObjectPlayer, Player
from quintaquark.baselines.search import search_player
from quintaquark.common.errors import UsageError, one_of, require_extra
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

#: The arguments of a factory that are no options.
_GIVEN_BY_CALLER = {"game", "seed"}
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
        return _load_text(spec, game, seed, {})
    return _checked(spec, game) if _is_player(spec) else agent_player(spec, None, game, seed)


def as_player(
    agent: Any,
    game: str | Game,
    *,
    actions: str | None = None,
    wrap: Callable[[Any], Any] | None = None,
    normalize: Any = None,
    temperature: float = 0,
    radius: int | None = None,
    observation: str | None = None,
    nodes: int | None = None,
    value_scale: str | None = None,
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
            - A `torch.nn.Module`, which may be scripted, traced or compiled. It maps float32
              observations, a dict of them in Quark, to `logits` or `(logits, values)`. Logits are
              `(batch, choices)` or `(batch, factors, choices)`, and may be probabilities. Illegal
              moves are masked out.
            - Anything with Stable-Baselines3's `predict`, or the path of a model's `.zip`. Its
              move is that of `predict(deterministic=True)`, masked if it takes `action_masks`. An
              illegal one gives way to its best legal one. Loading a `.zip` runs the code in it.
            - The path of a run folder, or of a TorchScript file.
        game: "quinta", "quark", or a game object.
        actions: Quark's action encoding: "face", "rotate", "grid", "sequential" or "team". By
            default it is the one that the agent states or fits. "face" and "rotate" have the same
            shapes, so an agent that does not state which it has must be told. "parallel" is for a
            policy of `make_parallel_env`: a function of dicts by agent, or one piece's model.
        wrap: A function that puts a single environment inside the observation wrappers of
            training: Gymnasium's, Stable-Baselines3's or your own. It is called anew for each
            game, so they may keep state. By default a live model's own wrappers are used.
        normalize: A `VecNormalize`, or the file that it saved. By default a live model's own is
            used, or the file beside a `.zip` that is found to belong to it. False says that
            observations were not normalised.
        temperature: 0 takes the best action, and 1 samples from the policy.
        radius: That of a team's views, unless it is the default or the model states it.
        observation: "planes" or "flat", as in the environment. By default it is the one that the
            agent fits.
        nodes: In Quinta, each move is chosen by a tree search of so many simulations, for which
            the agent must give `(logits, values)`. The values are for the side to move.
        value_scale: "outcome" if its values are expected results from -1 to 1. By default it is
            the agent's attribute of that name, or else "return", of which a search takes the tanh.

    Returns:
        A `Player` that also has `act_batch`, `assess`, `encoding`, `value_scale` and a `name`
        that you may change.

    Raises:
        UsageError: If the agent cannot be shown what it was trained on, or cannot make a move.
    """
    sampling = None if temperature == 0 else temperature
    values = actions, wrap, normalize, sampling, radius, observation, nodes, value_scale
    options = zip(AGENT_OPTIONS, values, strict=True)
    given: dict[str, Any] = {key: value for key, value in options if value is not None}
    if is_text(agent):
        return _load_text(agent, game, 0, given)
    return agent_player(agent, None, game, 0, **given)


def _load_text(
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
    factory = _factory(target, spec)
    _require_options(target, factory, options)
    make = functools.partial(factory, game=name, seed=seed, **options)
    try:
        player = make()
    except UsageError:
        raise
    except FAULTS as fault:
        raise failure(target, fault) from fault
    if isinstance(player, BatchPlayer):
        player.name = spec
    if isinstance(player, BuiltinPlayer) and epsilon:
        player.style["epsilon"] = epsilon
    elif epsilon:
        inner = player if isinstance(player, BatchPlayer) else ObjectPlayer(player, name, make)
        player = EpsilonPlayer(spec, inner, BuiltinPlayer(name, seed), epsilon, seed)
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
    return text.replace(target, ALIASES.get(target.lower(), target), 1)


def is_shipped(target: str) -> bool:
    return target.lower() in SHIPPED or target.lower() in ALIASES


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


def path_of(spec: Spec) -> Path | None:
    """The file or folder that `spec` names, if it names one."""
    return existing_path(split_spec(canonical_spec(spec))[0]) if is_text(spec) else None


def folder_of(spec: Spec) -> Path | None:
    """The run folder or checkpoint that `spec` names, if it names one."""
    from quintaquark.baselines.checkpoints import MODEL_FILE

    return path if (path := path_of(spec)) and (path / MODEL_FILE).is_file() else None


def checkpoint_of(name: str, game: str) -> "Checkpoint":
    """The network of a champion or of a run folder."""
    from quintaquark.baselines.checkpoints import MODEL_FILE, WEIGHTS_FOLDER, load_checkpoint

    shipped = WEIGHTS_FOLDER / ALIASES.get(name.lower(), name.lower()) / game
    folder = shipped if is_shipped(name) else expanded(name)
    if not os.path.isfile(folder / MODEL_FILE):  # noqa: PTH113 - Path.is_file raises on odd names
        raise UsageError(f"{name!r} has no network: give a champion or a run folder")
    return load_checkpoint(folder, game)


def _require_options(target: str, factory: Factory, options: dict[str, Any]) -> None:
    for name in options.keys() & _GIVEN_BY_CALLER:
        raise UsageError(f"{name} is no option of the player {target}: the caller sets it")
    try:
        inspect.signature(factory).bind(game=None, seed=None, **options)
    except TypeError as error:
        known = [
            one for one in inspect.signature(factory).parameters if one not in _GIVEN_BY_CALLER
        ]
        raise bad_options(target, error, known) from None
    except ValueError:
        pass  # a compiled factory shows no signature


# The factories. Each is called as `factory(game=..., seed=..., **options)`.


def _factory(target: str, spec: str) -> Factory:
    if target.lower() in SHIPPED:
        return SHIPPED[target.lower()]
    if path := existing_path(target):
        return _stored(path, spec)
    if not IMPORT_PATH.fullmatch(target):
        raise UsageError(
            f"unknown player {target!r}: use {', '.join([*SHIPPED, *ALIASES])}, "
            "an existing run folder or .zip, or module:attribute; options follow as ,key=value"
        )
    found = import_named(target, "player")
    if is_model(found) or _is_agent_function(found):
        return functools.partial(agent_player, found, spec)
    try:
        inspect.signature(found).bind_partial(game=None, seed=None)
    except TypeError:
        raise UsageError(
            f"{target} must be a network's instance, a function(observations, masks), or a "
            "factory(game, seed) that returns one of those or a player"
        ) from None
    except ValueError:
        pass  # a compiled factory shows no signature
    return functools.partial(_imported, found, spec)


def _is_agent_function(function: Factory) -> bool:
    """Whether it is `agent(observations, masks)`, and not `factory(game, seed)`."""
    try:
        given = inspect.signature(function).bind(None, None)
    except (TypeError, ValueError):
        return False
    is_factory = isinstance(function, type) or _GIVEN_BY_CALLER & {*given.signature.parameters}
    first = next(iter(given.signature.parameters.values()))
    return not is_factory and len(given.arguments) == 2 and first.default is first.empty


def _imported(factory: Factory, spec: str, /, game: str, seed: int | None, **options: Any) -> Any:
    """A user's factory. If it gives an agent, the options that it lacks are `as_player`'s."""
    target, passed_on = split_spec(spec)[0], {}
    for name in options.keys() & AGENT_OPTIONS:
        try:
            # One that `**kwargs` takes may be a player's own option, so the factory gets it too.
            if name not in inspect.signature(factory).bind_partial(**{name: None}).arguments:
                passed_on[name] = options[name]
        except (TypeError, ValueError):
            passed_on[name] = options.pop(name)
    _require_options(target, factory, options)
    made = factory(game=game, seed=seed, **options)
    if _is_player(made):
        _require_options(target, factory, options | passed_on)
        return made
    return agent_player(made, spec, game, seed, **passed_on)


def _stored(path: Path, spec: str) -> Factory:
    from quintaquark.baselines.checkpoints import MODEL_FILE
    from quintaquark.baselines.trained import run_player

    if path.is_dir():
        if not (path / MODEL_FILE).is_file():
            raise UsageError(f"{path} is not a run folder or a checkpoint: it has no {MODEL_FILE}")
        return functools.partial(run_player, path)
    # Stable-Baselines3 adds no ".zip" to a name with a dot, so the content decides.
    members = zip_members(path)
    if "data" in members:
        return functools.partial(agent_player, path, spec)
    if "constants.pkl" in members:
        require_extra("train", "a TorchScript player")
        import torch

        with refusing(f"cannot load {path} as TorchScript"):
            return functools.partial(agent_player, torch.jit.load(path, "cpu"), spec)
    if "data.pkl" in members or path.suffix.lower() in (".pt", ".pth", ".safetensors"):
        raise UsageError(
            f"{path} is a torch file, which does not say how to build its network: load it into "
            "your module and pass that, or do so in a function(game, seed) named as module:function"
        )
    if path.suffix.lower() == ".zip" and not members:
        raise UsageError(f"{path} is damaged (not a whole zip file): save or copy the model again")
    raise UsageError(f"{path} is not a player: give a run folder or a Stable-Baselines3 .zip")


def zip_members(path: Path) -> set[str]:
    """The names of the files in a zip, without their folders. Any other file has none."""
    try:
        with zipfile.ZipFile(path) as archive:
            return {name.rpartition("/")[2] for name in archive.namelist()}
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return set()


def _champion(name: str, /, **arguments: Any) -> BatchPlayer:
    from quintaquark.baselines.trained import champion

    return champion(name, **arguments)


SHIPPED: dict[str, Factory] = {
    "random": BuiltinPlayer,
    "novice": functools.partial(ClassicPlayer, NOVICE, 0),
    "advanced": functools.partial(ClassicPlayer, ADVANCED, 0),
    "search-v0": search_player,
    **{f"champion-v{n}": functools.partial(_champion, f"champion-v{n}") for n in range(3)},
    ladder.NAME: functools.partial(ladder.rung, load_player),
}
#: Names that mean the newest version of a player.
ALIASES = {"search": "search-v0", "champion": "champion-v2", "ladder": ladder.NAME}
