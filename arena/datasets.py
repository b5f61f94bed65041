"""Minari datasets of any player's games."""

import contextlib
import dataclasses
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from quintaquark import __version__
from quintaquark.arena.conditions import ARENA_BIT, Conditions
from quintaquark.baselines.builtin import NO_TACTIC, tactic_names
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.registry import Spec, is_text, split_spec
from quintaquark.common.errors import require_extra, whole_number
from quintaquark.common.files import PathLike
from quintaquark.common.rng import counter_hashes
from quintaquark.envs.opponents import require_no_fault
from quintaquark.envs.options import ENV_SPECS, resolve_id
from quintaquark.envs.vector import GameVectorEnv
from quintaquark.games import Game, UsageError, make_game
from quintaquark.games.rules import Bools, Int64s

if TYPE_CHECKING:
    from minari import MinariDataset


# A player's episodes in an environment, as arrays for offline learning.


_RESET_DRAW = -2  # the counters from 0 up belong to the plies


class Episode(NamedTuple):
    """Observations and infos have one row more than the steps: the first is `reset`'s."""

    seed: int
    observations: Any
    actions: Any
    rewards: Any
    terminations: Any
    truncations: Any
    infos: dict[str, Any]


class _Actor:
    """A player's moves as an environment's actions. One move may take several steps."""

    def __init__(self, entrant: Entrant, env: GameVectorEnv, seeds: Int64s) -> None:
        self._entrant, self._games, self._seeds = entrant, env.games, seeds
        self._codes, self._asked_at = np.zeros(len(seeds), np.int64), np.full(len(seeds), -1)
        self._tactics = np.full(len(seeds), NO_TACTIC)
        entrant.begin(np.arange(len(seeds)), counter_hashes(seeds, _RESET_DRAW))

    def act(self, playing: Bools) -> tuple[Int64s, Any]:
        """The actions, and the tactics behind them."""
        games, plies = self._games, self._games.plies
        slots = np.flatnonzero(playing & (plies != self._asked_at))
        if len(slots):
            replies = self._entrant.reply(
                games, slots, counter_hashes(self._seeds[slots], plies[slots])
            )
            require_no_fault(self._entrant, replies)
            self._codes[slots], self._tactics[slots] = replies.codes, replies.tactics
            self._asked_at[slots] = plies[slots]
        view = games.encoding
        actions = games.encode_actions(view.form, self._codes).reshape(
            len(games), *view.action_shape
        )
        return actions, tactic_names(games[0].name)[self._tactics]


def play_episodes(env: GameVectorEnv, entrant: Entrant, seeds: Int64s) -> list[Episode]:
    """One episode for each seed, of which there is one for each environment."""
    observations, infos = env.reset(seed=seeds.tolist())
    actor, playing = _Actor(entrant, env, counter_hashes(seeds, -1)), np.ones(len(seeds), np.bool_)
    lengths = np.zeros(len(seeds), np.int64)
    seen, steps = [(observations, infos)], []
    while playing.any():
        actions, tactics = actor.act(playing)
        observations, rewards, terminated, truncated, infos = env.step(actions)
        seen.append((observations, infos))
        steps.append((actions, rewards, terminated, truncated, tactics))
        lengths += playing
        playing &= ~(terminated | truncated)
    return [
        _episode(int(seed), slot, seen[: length + 1], steps[:length])
        for slot, (seed, length) in enumerate(zip(seeds, lengths, strict=True))
    ]


def _episode(seed: int, slot: int, seen: list[Any], steps: list[Any]) -> Episode:
    observations, infos = zip(*seen, strict=True)
    actions, rewards, terminations, truncations, tactics = (
        _rows(column, slot) for column in zip(*steps, strict=True)
    )
    labels = {
        "action_mask": _rows([info["action_mask"] for info in infos], slot),
        "tactic": [info["tactic"][slot] or "" for info in infos],
        "player_tactic": [tactic or "" for tactic in [*tactics, None]],
        "ending": [""] * len(steps) + [infos[-1]["ending"][slot]],
    }
    observed = _rows(observations, slot)
    return Episode(seed, observed, actions, rewards, terminations, truncations, labels)


def _rows(batches: Any, slot: int) -> Any:
    if isinstance(batches[0], dict):
        return {key: _rows([batch[key] for batch in batches], slot) for key in batches[0]}
    return np.array([batch[slot] for batch in batches], batches[0].dtype)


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
    seeds = (
        counter_hashes(whole_number("seed", seed, 0, ARENA_BIT - 1), np.arange(games)) % ARENA_BIT
    )

    def episodes() -> Iterator[Episode]:
        usual = _SEQUENTIAL_CHUNK if "sequential" in ENV_SPECS[spec.id].encodings else _CHUNK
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
    if ENV_SPECS[id].game != start.name:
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
