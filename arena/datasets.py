"""Minari datasets of any player's games."""

import contextlib
import dataclasses
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from quintaquark import __version__
from quintaquark.arena.conditions import ARENA_BIT, Conditions
from quintaquark.arena.episodes import Episode, play_episodes
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.specs import Spec, is_text, split_spec
from quintaquark.envs.kinds import KINDS, resolve_id
from quintaquark.envs.vector import GameVectorEnv
from quintaquark.games import Game, UsageError, make_game
from quintaquark.games.chance import draws
from quintaquark.games.errors import require_extra, whole_number
from quintaquark.games.files import PathLike

if TYPE_CHECKING:
    from minari import MinariDataset

#: Episodes that are played, and held in memory, together.
_CHUNK, _SEQUENTIAL_CHUNK = 128, 8
_STORE_VARIABLE = "MINARI_DATASETS_PATH"


def collect(
    game: str | Game,
    player: Spec,
    games: int,
    dataset: str,
    *,
    against: PathLike = "advanced",
    seed: int = 0,
    env: str | None = None,
    reward: str = "outcome",
    opening_plies: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> "MinariDataset":
    """Write `games` episodes of `player` as a new local Minari dataset, whole or not at all.

    `game` is a name, or a new game whose options are used. `env` is one of that game's ids. The
    recovered environment, reset with an episode's seed, repeats it under the same actions.
    """
    require_extra("minari", "collect")
    start = game if isinstance(game, Game) else make_game(game)
    spec = _env_spec(start, env, against, reward, opening_plies)
    entrant, games = Entrant(player, start), whole_number("games", games, 1)
    seeds = draws(whole_number("seed", seed, 0, ARENA_BIT - 1), np.arange(games)) % ARENA_BIT

    def episodes() -> Iterator[Episode]:
        usual = _SEQUENTIAL_CHUNK if "sequential" in KINDS[spec.id].encodings else _CHUNK
        size = min(games, 1 if entrant.shared else usual)
        envs = cast(GameVectorEnv, gymnasium.make_vec(spec, size))
        for first in range(0, games, size):
            chunk = seeds[first : first + size]
            yield from play_episodes(envs, entrant, np.resize(chunk, size))[: len(chunk)]
            if progress:
                progress(first + len(chunk), games)

    description = f"{entrant.name} against {spec.kwargs['opponent']} in {spec.id}, seed {seed}"
    return _write(dataset, episodes(), spec, algorithm_name=entrant.name, description=description)


def _env_spec(
    start: Game, env: str | None, against: PathLike, reward: str, opening_plies: int | None
) -> EnvSpec:
    id = resolve_id(env or start.name)
    if KINDS[id].game != start.name:
        raise UsageError(f"{id} is not an environment of {start.name}")
    if start.plies:
        raise UsageError("episodes begin at a game's start: give a new game, or its name")
    if not is_text(against):
        raise UsageError("a dataset stores its opponent by name: give a player spec, not an object")
    if opening_plies is None:
        opening_plies = Conditions.of(start.name).opening_plies
    entrant = Entrant(against, start)
    opponent, target = entrant.name, split_spec(entrant.name)[0]
    if entrant.weights_hash and Path(target).exists():
        # The environment may be recovered from another folder.
        opponent = opponent.replace(target, str(Path(target).absolute()), 1)
    arguments = {"opponent": opponent, "reward": reward, "opening_plies": opening_plies}
    return dataclasses.replace(gymnasium.spec(id), kwargs=arguments | start.options)


def _write(
    dataset: str, episodes: Iterator[Episode], spec: EnvSpec, **metadata: Any
) -> "MinariDataset":
    import minari
    from minari.data_collector import EpisodeBuffer

    buffers = (EpisodeBuffer(**episode._asdict()) for episode in episodes)
    requirements = [f"quintaquark>={__version__}"]
    with _atomic_dataset(dataset), warnings.catch_warnings():
        # Minari asks for an author and a link, which we cannot know.
        warnings.filterwarnings("ignore", r"`\w+` is set to None")
        minari.create_dataset_from_buffers(
            dataset, buffers, spec, requirements=requirements, **metadata
        )
    return minari.load_dataset(dataset)


@contextlib.contextmanager
def _atomic_dataset(dataset: str) -> Iterator[None]:
    """The block writes to a hidden store, from which the dataset is moved only if it succeeds."""
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

    try:
        namespace = parse_dataset_id(dataset)[0]
    except (TypeError, ValueError):
        raise UsageError(
            f"{dataset!r} is not a Minari id: write name-v0 or namespace/name-v0"
        ) from None
    try:
        target = get_dataset_path(dataset)
        if target.exists():
            raise UsageError(f"{target} already exists: give the dataset a new name or version")
        with tempfile.TemporaryDirectory(prefix=".", dir=get_dataset_path()) as scratch:
            with _store_at(scratch):
                yield
            if namespace and namespace not in list_local_namespaces():
                create_namespace(namespace)
            Path(scratch, dataset).rename(target)
    except OSError as error:
        raise UsageError(f"cannot write the dataset {dataset}: {error}") from error


@contextlib.contextmanager
def _store_at(folder: str) -> Iterator[None]:
    """Minari has no other way to be told where to write."""
    usual = os.environ.get(_STORE_VARIABLE)
    os.environ[_STORE_VARIABLE] = folder
    try:
        yield
    finally:
        del os.environ[_STORE_VARIABLE]
        if usual is not None:
            os.environ[_STORE_VARIABLE] = usual
