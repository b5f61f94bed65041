"""Minari datasets of any player's games."""

import contextlib
import dataclasses
import os
import shutil
import signal
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from quintaquark import __version__
from quintaquark.arena.conditions import ARENA_BIT, named_game
from quintaquark.baselines.builtin import tactic_names
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.player import NO_TACTIC
from quintaquark.baselines.spaces import map_arrays
from quintaquark.baselines.specs import Spec, is_text, split_spec
from quintaquark.common.errors import require_extra, whole_number
from quintaquark.common.files import PathLike, lock_folder
from quintaquark.common.rng import counter_hashes
from quintaquark.envs.opponents import require_no_fault
from quintaquark.envs.options import ENV_SPECS, MAIN_IDS, resolve_id
from quintaquark.envs.vector import GameVectorEnv
from quintaquark.games import Game, UsageError
from quintaquark.games.encoding import FLAT
from quintaquark.games.quark.rules import SLOTS
from quintaquark.games.rules import Int64s

if TYPE_CHECKING:
    from minari import MinariDataset

#: Episodes that are played, and held in memory, together. Some take far more of it.
_CHUNK, _SMALL_CHUNK = 128, 8
#: The seeds of the random player's episodes, whose mean return is the reference score for 0.
_REFERENCE_SEEDS = np.arange(100)
#: The hash counter of a player's seed for an episode. Those from 0 up belong to the plies.
_RESET_COUNTER = -2
_SCRATCH_PREFIX = ".quintaquark-"
#: Generous bounds on the bytes that HDF5 takes beyond the data: for an episode, and for a text.
_EPISODE_OVERHEAD, _TEXT_OVERHEAD = 1 << 17, 64


#: The arguments of Minari's `EpisodeBuffer`. Observations and infos have one row more than the
#: steps: the first is `reset`'s.
Episode = dict[str, Any]


def _play_episodes(env: GameVectorEnv, entrant: Entrant, seeds: Int64s) -> list[Episode]:
    """One episode for each seed, of which there is one for each environment."""
    seen, steps = [env.reset(seed=seeds.tolist())], []
    games, count, own_seeds = env.games, len(seeds), counter_hashes(seeds, -1)
    view, names = games.encoding, tactic_names(games[0].name)
    codes, tactics = np.zeros(count, np.int64), np.full(count, NO_TACTIC)
    playing, lengths = np.ones(count, np.bool_), np.zeros(count, np.int64)
    asked_at = np.full(count, -1)
    entrant.begin(np.arange(count), counter_hashes(own_seeds, _RESET_COUNTER))
    while playing.any():
        # One move may take several steps, so the player is asked only once the ply has changed.
        if len(slots := np.flatnonzero(playing & (games.plies != asked_at))):
            asked_at[slots] = games.plies[slots]
            replies = entrant.reply(games, slots, counter_hashes(own_seeds[slots], asked_at[slots]))
            require_no_fault(entrant, replies)
            codes[slots], tactics[slots] = replies.codes, replies.tactics
        actions = games.encode_actions(view.id, codes).reshape(count, *view.action_shape)
        observations, rewards, terminated, truncated, infos = env.step(actions)
        seen.append((observations, infos))
        steps.append((actions, rewards, terminated, truncated, names[tactics]))
        lengths += playing
        playing &= ~(terminated | truncated)
    return [
        _episode(int(seed), slot, seen[: length + 1], steps[:length])
        for slot, (seed, length) in enumerate(zip(seeds, lengths, strict=True))
    ]


def _episode(seed: int, slot: int, seen: list[Any], steps: list[Any]) -> Episode:
    observations, infos = zip(*seen, strict=True)
    names = "actions", "rewards", "terminations", "truncations", "tactics"
    columns = {
        name: _rows(one, slot) for name, one in zip(names, zip(*steps, strict=True), strict=True)
    }
    labels = {
        "action_mask": _rows([info["action_mask"] for info in infos], slot),
        "tactic": [info["tactic"][slot] or "" for info in infos],
        "player_tactic": [tactic or "" for tactic in [*columns.pop("tactics"), None]],
        "ending": [""] * len(steps) + [infos[-1]["ending"][slot]],
    }
    return columns | {"seed": seed, "observations": _rows(observations, slot), "infos": labels}


def _rows(batches: Any, slot: int) -> Any:
    return map_arrays(
        lambda *arrays: np.array([one[slot] for one in arrays], arrays[0].dtype), *batches
    )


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
    observation: str = "planes",
    opening_plies: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> "MinariDataset":
    """Write a player's episodes as a new local Minari dataset, whole or not at all.

    The recovered environment, reset with an episode's seed, repeats it under the same actions.
    Minari's normalised score is 0 for the mean return of random legal moves there, and 1 for that
    of a win, which with `reward="material"` also takes all material and loses none. The metadata
    hold the player's `weights_hash`, or None.

    Args:
        game: A game's name, or a new game whose options are used.
        player: Whose actions are stored: a player spec or object.
        games: The number of episodes.
        dataset: A Minari id that is not yet in use, such as "quinta/advanced-v0".
        against: The opponent, as a spec, since the dataset stores it by name.
        seed: The same seed gives the same episodes.
        env: One of the game's ids. By default "Quinta-v1" or "Quark-v1". The `-v1` ids
            always adjudicate at Quark's turn limit, and `-v0` does as the game says.
        reward: The environment's `reward`, "outcome" or "material".
        observation: The environment's. d3rlpy needs "flat".
        opening_plies: The random moves that open an episode. By default the environment's.
        progress: Called with the episodes done and their total.

    Returns:
        The dataset, as `minari.load_dataset` gives it.
    """
    require_extra("minari", "collect")
    import minari
    from minari.data_collector import EpisodeBuffer

    start = game if isinstance(game, Game) else named_game(game)
    options = {"reward": reward, "observation": observation, "opening_plies": opening_plies}
    spec = _env_spec(start, env, against, options)
    entrant, games = Entrant(player, start), whole_number("games", games, 1)
    seeds = (
        counter_hashes(whole_number("seed", seed, 0, ARENA_BIT - 1), np.arange(games)) % ARENA_BIT
    )

    description = f"{entrant.name} against {spec.kwargs['opponent']} in {spec.id}, seed {seed}"
    with _atomic_dataset(dataset) as scratch:
        at_random = _chunks(spec, Entrant("random", start), _REFERENCE_SEEDS)
        returns = [episode["rewards"].sum() for chunk in at_random for episode in chunk]
        _require_room(scratch, _EPISODE_OVERHEAD)
        with _signals_deferred(), warnings.catch_warnings():
            # Minari asks for an author and a link, which we cannot know.
            warnings.filterwarnings("ignore", r"`\w+` is set to None")
            storage = minari.create_dataset_from_buffers(
                dataset,
                [],
                spec,
                algorithm_name=entrant.name,
                description=description,
                requirements=[f"quintaquark>={__version__}"],
                ref_min_score=float(np.mean(returns)),
                ref_max_score=2.0 if reward == "material" else 1.0,
                num_episodes_average_score=len(returns),
            ).storage
            storage.update_metadata({"weights_hash": entrant.weights_hash})
        for chunk in _chunks(spec, entrant, seeds, progress):
            _require_room(scratch, sum(_EPISODE_OVERHEAD + _stored_bytes(one) for one in chunk))
            with _signals_deferred():
                storage.update_episodes(EpisodeBuffer(**one) for one in chunk)
    return minari.load_dataset(dataset)


def _chunks(
    spec: EnvSpec,
    entrant: Entrant,
    seeds: Int64s,
    progress: Callable[[int, int], None] | None = None,
) -> Iterator[list[Episode]]:
    row = ENV_SPECS[spec.id]
    is_large = "sequential" in row.encodings or (row.is_team and spec.kwargs["observation"] == FLAT)
    size = min(len(seeds), 1 if entrant.shared else _SMALL_CHUNK if is_large else _CHUNK)
    envs = cast(GameVectorEnv, gymnasium.make_vec(spec, size))
    for first in range(0, len(seeds), size):
        chunk = seeds[first : first + size]
        yield _play_episodes(envs, entrant, np.resize(chunk, size))[: len(chunk)]
        if progress:
            progress(first + len(chunk), len(seeds))


def _env_spec(start: Game, env: str | None, against: PathLike, options: dict[str, Any]) -> EnvSpec:
    row = resolve_id(env or MAIN_IDS[start.name], ())
    if row.game != start.name:
        raise UsageError(f"{row.id} is not an environment of {start.name}")
    if getattr(start, "keeps_truncating", False) and "at_limit" in row.defaults:
        raise UsageError(f"{row.id} adjudicates at the turn limit: to truncate, use --env Quark-v0")
    if start.plies:
        raise UsageError("episodes begin at a game's start: give a new game, or its name")
    if not is_text(against):
        raise UsageError("a dataset stores its opponent by name: give a player spec, not an object")
    entrant = Entrant(against, start)
    opponent, target = entrant.name, split_spec(entrant.name)[0]
    if entrant.weights_hash and Path(target).exists():
        # The environment may be recovered from another folder.
        opponent = opponent.replace(target, str(Path(target).absolute()), 1)
    kwargs = start.options | row.defaults | options | {"opponent": opponent}
    # d3rlpy insists on a limit. No episode reaches this one.
    steps = start.max_plies * (SLOTS if "sequential" in row.encodings else 1)
    return dataclasses.replace(gymnasium.spec(row.id), kwargs=kwargs, max_episode_steps=steps)


def _stored_bytes(value: Any) -> int:
    """At most what HDF5 takes for it, padding included."""
    if isinstance(value, np.ndarray):
        return 2 * value.nbytes
    if isinstance(value, dict):
        value = list(value.values())
    return sum(map(_stored_bytes, value)) if isinstance(value, tuple | list) else _TEXT_OVERHEAD


def _require_room(scratch: Path, size: int) -> None:
    """Raise OSError unless the dataset can grow by `size` bytes. HDF5 would crash the process.

    Only writing them tests quotas and limits on a file's size as well as the free space.
    """
    with tempfile.TemporaryFile(dir=scratch) as trial:
        trial.seek(sum(path.stat().st_size for path in scratch.rglob("*.hdf5")))
        trial.write(bytes(size))


@contextlib.contextmanager
def _signals_deferred() -> Iterator[None]:
    """Hold Ctrl-C and SIGTERM until the block ends. h5py's finalizers would swallow them."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    usual = {
        number: signal.signal(number, lambda number, _: held.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        for caught in held:
            signal.raise_signal(caught)


@contextlib.contextmanager
def _atomic_dataset(dataset: str) -> Iterator[Path]:
    """The block writes to a hidden store, from which the dataset is moved only if it succeeds."""
    from unittest.mock import patch

    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

    try:
        namespace = parse_dataset_id(dataset)[0]
    except (TypeError, ValueError):
        raise UsageError(
            f"{dataset!r} is not a Minari id: write name-v0 or namespace/name-v0, with at least "
            "two letters in the namespace"
        ) from None
    try:
        target = get_dataset_path(dataset)
        if target.exists():
            raise UsageError(f"{target} already exists: give the dataset a new name or version")
        _discard_abandoned(get_dataset_path())
        with (
            tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=get_dataset_path()) as scratch,
            lock_folder(Path(scratch)),
        ):
            # Minari has no other way to be told where to write.
            with patch.dict(os.environ, MINARI_DATASETS_PATH=scratch):
                yield Path(scratch)
            if namespace and namespace not in list_local_namespaces():
                create_namespace(namespace)
            Path(scratch, dataset).rename(target)
    except OSError as error:
        raise UsageError(f"cannot write the dataset {dataset}: {error}") from error


def _discard_abandoned(store: Path) -> None:
    """Remove the hidden stores of killed runs. A live run holds the lock of its own."""
    for scratch in store.glob(f"{_SCRATCH_PREFIX}*"):
        with contextlib.suppress(UsageError):
            with lock_folder(scratch):
                pass
            shutil.rmtree(scratch, ignore_errors=True)
