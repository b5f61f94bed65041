"""A run's folder: who may write it, and what it needs in order to resume."""

import contextlib
import functools
import importlib.metadata
import json
import platform
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import BaseModel, Field, RootModel, field_validator

import quintaquark
from quintaquark.baselines.checkpoints import (
    MODEL_FILE,
    WEIGHTS_FILE,
    Tensors,
    load_tensors,
    save_tensors,
)
from quintaquark.common.errors import require_format
from quintaquark.common.files import LOCK, discard_leftovers, leftovers, write_text
from quintaquark.common.validation import parse_json, read_json, validated
from quintaquark.games import UsageError
from quintaquark.train.learner import Learner, Metrics
from quintaquark.train.metrics import COLUMNS, METRICS
from quintaquark.train.settings import Config

FORMAT = 1
CONFIG, RESUME, FACTS = "config.toml", "resume.safetensors", "run.json"
CHECKPOINTS, CURVE = "checkpoints", "curve.png"
_FILES = CONFIG, RESUME, FACTS, CURVE, MODEL_FILE, WEIGHTS_FILE, METRICS
_PACKAGES = ("gymnasium", "numba", "numpy", "sb3-contrib", "stable-baselines3", "torch")

_Count = Annotated[int, Field(ge=0, lt=2**62, strict=True)]
_Seconds = Annotated[float, Field(ge=0, lt=1e12, strict=True)]
_Rating = Annotated[float, Field(gt=-1e9, lt=1e9, strict=True)]


class _Row(BaseModel):
    """The metrics of a row that the curve is drawn from."""

    steps: _Count
    seconds: _Seconds
    phase: str
    score: float | None = Field(default=None, ge=0, le=1, strict=True)
    level: _Count | None = None
    elo: _Rating | None = None
    league_rating: _Rating | None = None


class TrainState(BaseModel):
    """Where a run stood when it was last saved."""

    format: Literal[1] = 1
    steps: _Count = 0
    seconds: _Seconds = 0.0
    cpu_seconds: _Seconds = 0.0
    checkpoints: int = 0
    rows: list[dict[str, Any]] = []

    @field_validator("rows")
    @classmethod
    def _are_metrics(cls, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for row in rows:
            _Row.model_validate(row)
            if not row.keys() <= set(COLUMNS) or not all(map(_is_metric, row.values())):
                raise ValueError("a row holds something other than metrics")
        return list(map(_migrated, rows))


def _migrated(row: Metrics) -> Metrics:
    """Release 0.1.0 played no test games: `score` and `elo` were those of its training games."""
    if "cpu_seconds" in row:
        return row
    names = {}
    if "policy_loss" not in row:  # AlphaZero's score was against Advanced already
        names["score"] = "training_score"
    if "level" not in row:  # a curriculum's Elo was on the ladder's scale already
        names["elo"] = "league_rating"
    return {names.get(name, name): value for name, value in row.items()}


def _is_metric(value: object) -> bool:
    return value.isprintable() if isinstance(value, str) else isinstance(value, int | float | None)


def is_empty(folder: Path) -> bool:
    """Whether it is a folder with no more in it than a run leaves that is killed as it starts."""
    return folder.is_dir() and {*folder.iterdir()} <= {folder / LOCK, *leftovers(folder / CONFIG)}


def require_unused(folder: Path, can_resume: bool = False) -> None:
    """`can_resume` says whether the command has a --resume to advise."""
    if folder.exists() and not is_empty(folder):
        cure = "choose another --out"
        if can_resume and (folder / CONFIG).exists():
            cure += ", or go on with --resume"
        raise UsageError(f"{folder} already exists and is never overwritten: {cure}")


def tidy(folder: Path) -> None:
    """Remove the scratch files of saves that were killed."""
    discard_leftovers(folder / name for name in _FILES)
    for checkpoint in folder.glob(f"{CHECKPOINTS}/[0-9]*"):
        discard_leftovers([checkpoint / MODEL_FILE, checkpoint / WEIGHTS_FILE])


@functools.cache
def _versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _PACKAGES}


def write_facts(
    folder: Path, config: Config, state: TrainState, device: str, finished: bool
) -> None:
    facts = {
        "format": FORMAT,
        "seed": config.seed,
        "finished": finished,
        "steps": state.steps,
        "seconds": round(state.seconds, 1),
        "device": device,
        "threads": torch.get_num_threads(),
        "platform": platform.platform(),
        "versions": {
            "quintaquark": quintaquark.__version__,
            "python": platform.python_version(),
            **_versions(),
        },
    }
    write_text(folder / FACTS, json.dumps(facts, indent=2) + "\n")


def save_train_state(folder: Path, learner: Learner, state: TrainState) -> None:
    """One file, so that weights, optimiser and counters can never be out of step."""
    save_tensors(folder / RESUME, learner.state(), standing=state.model_dump_json())


def load_train_state(folder: Path, learner: Learner) -> TrainState:
    """Restore `learner` from the folder's last save, if it has one."""
    stored_fields(folder / FACTS)  # refuses a newer format
    if not (folder / RESUME).exists():
        if (folder / WEIGHTS_FILE).exists():
            raise UsageError(f"{folder} cannot be resumed: its {RESUME} is missing")
        return TrainState()  # it was stopped before its first save
    tensors, metadata = load_tensors(folder / RESUME)
    try:
        state = validated(
            TrainState, parse_json(metadata["standing"]), str(folder / RESUME), FORMAT
        )
        learner.restore(tensors)
        _require_fit(learner, tensors)
    except UsageError:
        raise
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError):
        raise UsageError(f"{folder / RESUME} is damaged or does not fit {CONFIG}") from None
    return state


def stored_fields(path: Path) -> dict[str, Any]:
    """A JSON file that can be made again: missing or damaged, it is empty. A newer is refused."""
    fields: dict[str, Any] = {}
    with contextlib.suppress(UsageError):
        fields = read_json(path, RootModel[dict[str, Any]], sys.maxsize, cure="").root
    require_format(path, fields.get("format"), FORMAT)
    return fields


def _require_fit(learner: Learner, stored: Tensors) -> None:
    """NumPy would broadcast a tensor of the wrong shape, and a fused optimiser write past it."""
    for name, restored in learner.state().items():
        tensor: Any = stored.get(name, restored)
        if (tensor.shape, tensor.dtype) != (restored.shape, restored.dtype):
            raise ValueError(name)
        if name.startswith(("network.", "optimizer.")) and not np.isfinite(tensor).all():
            raise ValueError(name)
    if isinstance(learner.optimizer, torch.optim.AdamW):
        for parameter, moments in learner.optimizer.state.items():
            if not moments["exp_avg"].shape == moments["exp_avg_sq"].shape == parameter.shape:
                raise ValueError("optimizer")
