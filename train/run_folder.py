"""A run's folder: who may write it, and what it needs in order to resume."""

import importlib.metadata
import json
import platform
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel

import quintaquark
from quintaquark.arena.claims import LOCK
from quintaquark.baselines.networks.checkpoint import WEIGHTS, load_tensors, save_tensors
from quintaquark.games import UsageError
from quintaquark.games.files import write_text
from quintaquark.games.validation import validated
from quintaquark.train.config import Config
from quintaquark.train.learner import Learner

FORMAT = 1
CONFIG, RESUME = "config.toml", "resume.safetensors"
_PACKAGES = ("gymnasium", "numba", "numpy", "sb3-contrib", "stable-baselines3", "torch")


class Standing(BaseModel):
    """Where a run stood when it was last saved."""

    format: Literal[1] = 1
    steps: int = 0
    seconds: float = 0.0
    checkpoints: int = 0
    rows: list[dict[str, Any]] = []


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(p.name != LOCK for p in folder.iterdir())):
        cure = "choose another --out" + ", or go on with --resume" * (folder / CONFIG).exists()
        raise UsageError(f"{folder} already exists and is never overwritten: {cure}")


def describe(folder: Path, config: Config, standing: Standing, device: str, finished: bool) -> None:
    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    facts = {
        "format": FORMAT,
        "seed": config.seed,
        "finished": finished,
        "steps": standing.steps,
        "seconds": round(standing.seconds, 1),
        "device": device,
        "threads": torch.get_num_threads(),
        "platform": platform.platform(),
        "versions": {
            "quintaquark": quintaquark.__version__,
            "python": platform.python_version(),
            **versions,
        },
    }
    write_text(folder / "run.json", json.dumps(facts, indent=2) + "\n")


def save_standing(folder: Path, learner: Learner, standing: Standing) -> None:
    """One file, so that weights, optimiser and counters can never be out of step."""
    save_tensors(folder / RESUME, learner.state(), standing=standing.model_dump_json())


def load_standing(folder: Path, learner: Learner) -> Standing:
    if not (folder / RESUME).exists():
        if (folder / WEIGHTS).exists():
            raise UsageError(f"{folder} cannot be resumed: its {RESUME} is missing")
        return Standing()  # it was stopped before its first save
    tensors, metadata = load_tensors(folder / RESUME)
    try:
        standing = validated(
            Standing, json.loads(metadata["standing"]), str(folder / RESUME), FORMAT
        )
        learner.restore(tensors)
    except UsageError:
        raise
    except (KeyError, ValueError, RuntimeError):
        raise UsageError(f"{folder / RESUME} is damaged or does not fit {CONFIG}") from None
    return standing
