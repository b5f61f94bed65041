"""What playing needs of a model, and loading that from a `.zip`, which runs the code in it."""

import copy
import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import gymnasium
import torch
from sb3_contrib.ars.policies import ARSPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file

from quintaquark.baselines.faults import refusing
from quintaquark.baselines.imports import search_current_folder
from quintaquark.baselines.networks import uncompiled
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
    #: The `.zip`, if it came from one.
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
