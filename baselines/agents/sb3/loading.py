"""What playing needs of a model, and loading that from a `.zip`, which runs the code in it.

No `.zip` holds `VecNormalize`'s statistics, so they are looked for beside one that needs them.
"""

import contextlib
import copy
import hashlib
import io
import os
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box
from sb3_contrib.ars.policies import ARSPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize, unwrap_vec_normalize

from quintaquark.baselines.agents.player import Options
from quintaquark.baselines.agents.wrappers import Statistics
from quintaquark.baselines.faults import refusing
from quintaquark.baselines.imports import search_current_folder
from quintaquark.baselines.networks import uncompiled
from quintaquark.baselines.spaces import by_key
from quintaquark.common.files import expanded
from quintaquark.games import UsageError

_Space = gymnasium.Space[Any]
_READ_LATER = ("policy_class", "policy_kwargs", "_last_obs", "_last_original_obs", "buffer_size")
_FOR_TRAINING = ("env", "_vec_normalize_env", "rollout_buffer", "replay_buffer", "_logger")


@dataclass(frozen=True)
class Model:
    name: str
    #: Whatever has the `predict`: a live algorithm, or else a policy.
    predictor: Any
    #: The traces of its training. A zip stores them under the names that a live model has.
    data: Mapping[str, Any] = field(default_factory=dict)
    #: The `.zip`, if it came from one, and its SHA-256.
    path: Path | None = None
    file_hash: str | None = None

    @property
    def policy(self) -> Any:
        is_algorithm = isinstance(self.predictor, BaseAlgorithm)
        return self.predictor.policy if is_algorithm else self.predictor

    @property
    def module(self) -> torch.nn.Module:
        """The policy, or an empty module if it is not torch's."""
        return self.policy if isinstance(self.policy, torch.nn.Module) else torch.nn.Module()

    def with_data(self, attributes: Mapping[str, Any]) -> Self:
        return replace(self, data={name: attributes.get(name) for name in _READ_LATER})

    def resized(self, observation_space: _Space, action_space: _Space) -> Self:
        """The same tensors, shared and not copied, in a policy for other spaces."""
        policy = _new_policy(self.data, observation_space, action_space)
        policy.load_state_dict(uncompiled(self.policy.state_dict()), assign=True)
        if not isinstance(self.predictor, BaseAlgorithm):
            return replace(self, predictor=policy)
        algorithm = copy.copy(self.predictor)
        algorithm.policy = policy
        return replace(self, predictor=algorithm)

    def __getstate__(self) -> dict[str, Any]:
        """A player that is sent to another process leaves the environment and buffers behind."""
        predictor = self.predictor
        if isinstance(predictor, BaseAlgorithm):
            predictor = copy.copy(predictor)
            vars(predictor).update(dict.fromkeys(_FOR_TRAINING))
        return {**vars(self), "predictor": predictor}


def load_model(path: Path) -> Model:
    """The model in a `.zip`, whatever algorithm trained it."""
    search_current_folder()  # the zip may name its maker's classes
    with refusing(f"cannot load {path} as a Stable-Baselines3 model"):
        content = path.read_bytes()
        # A schedule is often a lambda, which another version of Python cannot read.
        unused = dict.fromkeys(["learning_rate", "lr_schedule", "clip_range", "clip_range_vf"])
        data, parameters, _ = load_from_zip_file(io.BytesIO(content), True, unused, "cpu")
        if data is None:
            raise UsageError("it holds no data")
        if (policy := data.get("policy")) is None:  # SBX stores its policy whole
            policy = _new_policy(data, data["observation_space"], data["action_space"])
            policy.load_state_dict(uncompiled(parameters["policy"]))  # type: ignore[arg-type]
        policy.set_training_mode(False)
    return Model(str(path), policy, {}, path, hashlib.sha256(content).hexdigest()).with_data(data)


def _new_policy(data: Mapping[str, Any], *own_spaces: _Space) -> Any:
    policy_class = data["policy_class"]
    schedule = [] if issubclass(policy_class, ARSPolicy) else [lambda _: 0.0]
    with torch.random.fork_rng(devices=[]):  # loading an opponent must not disturb a seeded run
        return policy_class(*own_spaces, *schedule, **data["policy_kwargs"])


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
    if (normalizer := unwrap_vec_normalize(source)) is None:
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
