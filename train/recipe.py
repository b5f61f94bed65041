"""From a recipe's name and settings to a finished run folder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from rich.console import Console

from quintaquark.common.errors import is_out_of_memory
from quintaquark.common.files import PathLike, expanded, fresh_name, lock_folder, write_text
from quintaquark.common.threads import usable_cores
from quintaquark.distributed import connected
from quintaquark.games import UsageError
from quintaquark.train import run_folder
from quintaquark.train.config import PpoConfig, Recipe, ZeroConfig, load_config
from quintaquark.train.learner import Learner
from quintaquark.train.ppo.learner import PpoLearner
from quintaquark.train.run import Run
from quintaquark.train.run_folder import CONFIG
from quintaquark.train.selfplay.learner import SelfPlayLearner
from quintaquark.train.selfplay.risk import RiskLearner
from quintaquark.train.selfplay.zero import ZeroLearner

#: The networks are too small to gain from more threads.
MAX_THREADS = 4


def train(
    config: PathLike,
    out: PathLike | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    quiet: bool = False,
    workers: int | None = None,
    ray_address: str | None = None,
) -> Path:
    """Train an agent. Ctrl-C and SIGTERM save the run and then raise KeyboardInterrupt.

    Args:
        config: A shipped recipe's name, such as "quinta", or a TOML file.
        out: The run folder, by default a new one in `runs/`. One with files in it is refused.
        settings: Values that override the config's, by dotted name:
            `{"minutes": 3, "ppo.gamma": 0.9}`.
        resume: Go on with the run in `out`. Only its budget, device and threads may change.
        quiet: Show no progress.
        workers: Spread self-play over this many cores, through Ray. The run is the same.
        ray_address: The `HOST:PORT` of a Ray cluster to take those workers from.

    Returns:
        The run folder, which is also a player spec.
    """
    if resume and out is None:
        raise UsageError("--resume needs the run's folder: add --out DIR")
    folder = fresh_name(Path(config).stem) if out is None else expanded(out)
    resolved = load_config(config, settings)
    if resume and (folder / CONFIG).exists():
        resolved = _resumed_config(folder, resolved, settings or {})
    elif resume and not run_folder.is_empty(folder):
        raise UsageError(f"there is no run to resume in {folder}: check --out, or drop --resume")
    else:
        run_folder.require_unused(folder, can_resume=True)
    if isinstance(resolved, PpoConfig) and (workers, ray_address) != (None, None):
        raise UsageError(
            f"only self-play spreads over workers, and {resolved.task} learns by PPO: "
            "drop --workers and --ray-address, or train several runs at once with sweep"
        )
    threads = resolved.threads or min(usable_cores(), MAX_THREADS)
    with torch_threads(threads), memory_explained(resolved):
        learner = learner_for(resolved)
        learner.begin(0)
        with connected(workers, ray_address) as cluster, lock_folder(folder):
            if isinstance(learner, SelfPlayLearner):
                learner.cluster = cluster
            if not resume:
                run_folder.require_unused(folder, can_resume=True)
            state = run_folder.load_train_state(folder, learner)
            write_text(folder / CONFIG, resolved.to_toml())
            Run(folder, resolved, learner, state).complete(Console(stderr=True, quiet=quiet))
    return folder


def learner_for(config: Recipe) -> Learner:
    if isinstance(config, PpoConfig):
        return PpoLearner(config)
    return ZeroLearner(config) if isinstance(config, ZeroConfig) else RiskLearner(config)


def _resumed_config(folder: Path, asked: Recipe, settings: Mapping[str, Any]) -> Recipe:
    """The run's own config. Only its budget and its hardware may change."""
    stored, resumed = load_config(folder / CONFIG), load_config(folder / CONFIG, settings)
    if asked.task != stored.task:
        raise UsageError(f"{folder} is a run of {stored.task}, not of {asked.task}")
    free = {"minutes", "steps", "device", "threads"}
    for name, value in resumed.model_dump(exclude=free).items():
        if value != stored.model_dump()[name]:
            raise UsageError(f"--resume cannot change {name}: only {', '.join(sorted(free))}")
    return resumed


@contextmanager
def memory_explained(config: Recipe) -> Iterator[None]:
    """Turn running out of memory into one line that names the settings to lower."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise UsageError(f"training ran out of memory: lower {config.memory_settings}") from error


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
