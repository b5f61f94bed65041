"""`VecNormalize`'s statistics, which no `.zip` holds: who needs them, and where they are."""

import contextlib
import os
import pickle
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.vec_env import VecNormalize

from quintaquark.baselines.agents.player import Options
from quintaquark.baselines.agents.sb3.loading import Model
from quintaquark.baselines.agents.wrappers import Statistics, layers_of
from quintaquark.baselines.faults import refusing
from quintaquark.baselines.imports import search_current_folder
from quintaquark.baselines.spaces import by_key
from quintaquark.common.files import expanded
from quintaquark.games import UsageError


def was_normalised(model: Model) -> bool:
    """Whether the model saw observations through `VecNormalize`, or at least may have."""
    last, original = model.data.get("_last_obs"), model.data.get("_last_original_obs")
    if original is None or last is None:
        # Off-policy algorithms keep an "original" observation even without `VecNormalize`.
        return original is not None and model.data["buffer_size"] is None
    boxes, original = by_key(model.policy.observation_space), by_key(original)
    return any(
        part.dtype != original[key].dtype
        or (
            isinstance(box := boxes[key], Box)
            and (part < box.low - 1e-4).any()
            and original[key].min() >= box.low.min()
        )
        or len(np.unique(part)) > 2 * len(np.unique(original[key])) + 16
        for key, part in by_key(last).items()
        if key in original
    )


def statistics_for(model: Model, options: Options) -> Statistics | None:
    """The statistics that were given, or else the model's own if it needs any."""
    given, shows_training = options.statistics, model.data.get("_last_obs") is not None
    if isinstance(given, Statistics):
        if shows_training and not was_normalised(model):
            raise UsageError("its observations were not normalised: leave normalize out")
        return given
    if given is False and not shows_training:
        return None
    files = _statistics_beside(model.path) if model.path else []
    if not was_normalised(model) and (shows_training or not files):
        return None
    if given is False:
        raise UsageError("its observations were normalised: leave normalize=False out")
    if file := statistics_file(model):
        return statistics_of(file)
    line = options.line("normalize", str(files[0]) if files else "vecnormalize.pkl")
    if not shows_training:
        raise UsageError(
            f"nothing shows whether VecNormalize changed its observations: use {line} if it did, "
            f"and {options.line('normalize', False)} if not"
        )
    missing = "no file beside it is shown to be its own" if files else "a model does not hold them"
    raise UsageError(
        f"it was trained behind VecNormalize and needs its statistics, but {missing}: "
        f"name the file that VecNormalize.save wrote, as in {line}"
    )


def statistics_file(model: Model) -> Path | None:
    """The file beside its `.zip` whose statistics give the last observations that it saw."""
    if not model.path or model.data["_last_obs"] is None or not was_normalised(model):
        return None
    found: dict[int | None, Path] = {}
    for file in _statistics_beside(model.path):
        with contextlib.suppress(UsageError):
            lag = _lag(_read_normalizer(file), by_key(model.data["_last_obs"]))
            found.setdefault(lag, file)
    return found.get(0) or found.get(1)


def named_file(file: str | os.PathLike[str], model: Path | None) -> Path:
    """The file of `normalize=` is looked for in the current folder, and then beside the model."""
    is_beside = model and not expanded(file).exists() and (model.parent / file).exists()
    return model.parent / file if model and is_beside else expanded(file)


def statistics_of(source: Any, model: Path | None = None) -> Statistics | None:
    """From a `VecNormalize` or its file. None if it leaves observations alone."""
    if isinstance(source, str | os.PathLike):
        source = _read_normalizer(named_file(source, model))
    normalizer = next((one for one in layers_of(source) if isinstance(one, VecNormalize)), None)
    if normalizer is None:
        raise UsageError(f"normalize must be a VecNormalize or its file, not {source!r:.80}")
    return Statistics.of(normalizer)


def _read_normalizer(path: Path) -> VecNormalize:
    search_current_folder()
    with refusing(f"cannot read {path} as the file of VecNormalize.save"), path.open("rb") as file:
        normalizer = pickle.load(file)
        if not isinstance(normalizer, VecNormalize):
            raise UsageError(f"it holds a {type(normalizer).__name__}")
    return normalizer


def _statistics_beside(model: Path) -> list[Path]:
    """The pickles of a `VecNormalize` in a model's folder, or one below as RL Zoo keeps them."""
    files = []
    for file in sorted(model.parent.glob("*.pkl")) + sorted(model.parent.glob("*/*normalize*.pkl")):
        # A pickle begins with the name of its class, so no other is ever run.
        with contextlib.suppress(OSError), file.open("rb") as stream:
            if b"vec_env.vec_normalize\x94\x8c\x0cVecNormalize" in stream.read(100):
                files.append(file)
    return files


def _lag(normalizer: VecNormalize, last: Mapping[str, Any]) -> int | None:
    """The steps, 0 or 1, that statistics have taken since they gave a model its last observations.

    None if they did not give them. A callback saves them one step after the model has stored those.
    """
    statistics, newest = Statistics.of(normalizer), vars(normalizer).get("old_obs")
    if statistics is None or newest is None:
        return None
    newest = by_key(newest)
    if any(key not in last or last[key].shape[1:] != newest[key].shape[1:] for key in newest):
        return None
    shown = by_key(statistics(newest.get("", newest)))
    if all(np.array_equal(shown[key], last[key]) for key in shown):
        return 0
    earlier = {key: _before(one, newest[key]) for key, one in statistics.moments.items()}
    for lag, moments in enumerate([statistics.moments, earlier]):
        # The environments' observations are whole numbers, which only the right statistics restore.
        errors = []
        for key, one in moments.items():
            raw = last[key] * np.sqrt(one.var + statistics.epsilon) + one.mean
            error = np.abs(raw - raw.round()) / (1 + np.abs(raw))
            errors.append(error[np.abs(last[key]) < statistics.clip].max(initial=0))
        if max(errors) < 1e-5:
            return lag
    return None


def _before(moments: Any, batch: Any) -> SimpleNamespace:
    """A `RunningMeanStd` as it was before it took in `batch`."""
    count = max(moments.count - len(batch), 1e-9)
    batch = batch.astype(np.float64)
    mean = (moments.mean * moments.count - batch.sum(0)) / count
    squares = (moments.var + moments.mean**2) * moments.count - (batch**2).sum(0)
    return SimpleNamespace(mean=mean, var=np.maximum(squares / count - mean**2, 0))
