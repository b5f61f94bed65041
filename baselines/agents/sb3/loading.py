"""Loading a Stable-Baselines3 model from its `.zip`, which runs the code in it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import gymnasium
import torch
from sb3_contrib.ars.policies import ARSPolicy
from stable_baselines3.common.save_util import load_from_zip_file

from quintaquark.baselines.faults import refusing
from quintaquark.baselines.imports import search_current_folder
from quintaquark.games import UsageError

_Space = gymnasium.Space[Any]


@dataclass(frozen=True)
class Model:
    """A model's policy, which is all that playing needs, and the traces of its training."""

    name: str
    policy: Any
    #: The model's attributes. A zip stores them under the names that a live model has.
    data: Mapping[str, Any]
    #: The `.zip`, if it came from one.
    path: Path | None = None

    @classmethod
    def of(cls, name: str, policy: Any, data: Mapping[str, Any], path: Path | None = None) -> Self:
        """Keeps only what is read later, so that a player can be pickled without its buffers."""
        kept = ("policy_class", "policy_kwargs", "_last_obs", "_last_original_obs", "buffer_size")
        return cls(name, policy, {field: data.get(field) for field in kept}, path)

    def resized(self, observation_space: _Space, action_space: _Space) -> Self:
        """The same tensors, shared and not copied, in a policy for other spaces."""
        policy = _new_policy(self.data, observation_space, action_space)
        policy.load_state_dict(self.policy.state_dict(), assign=True)
        return replace(self, policy=policy)

    def usage(self, option: str, value: str) -> str:
        """How the user would give an option of `as_player`, for a refusal to show."""
        if option == "wrap":
            agent = repr(str(self.path)) if self.path else "model"
            spec = f" (as a spec: {self.path},wrap=module:function)" if self.path else ""
            return f"as_player({agent}, game, wrap=lambda env: {value}){spec}"
        if self.path:
            return f"{self.path},{option}={value}"
        return f"as_player(model, game, {option}={value!r})"


def load_model(path: Path) -> Model:
    """The model in a `.zip`, whatever algorithm trained it."""
    search_current_folder()  # the zip may name its maker's classes
    with refusing(f"cannot load {path} as a Stable-Baselines3 model"), path.open("rb") as file:
        # A schedule is often a lambda, which another version of Python cannot read.
        unused = dict.fromkeys(["learning_rate", "lr_schedule", "clip_range", "clip_range_vf"])
        data, parameters, _ = load_from_zip_file(file, device="cpu", custom_objects=unused)
        if data is None:
            raise UsageError("it holds no data")
        policy = _new_policy(data, data["observation_space"], data["action_space"])
        policy.load_state_dict(parameters["policy"])
    return Model.of(str(path), policy, data, path)


def _new_policy(data: Mapping[str, Any], *own_spaces: _Space) -> Any:
    policy_class = data["policy_class"]
    schedule = [] if issubclass(policy_class, ARSPolicy) else [lambda _: 0.0]
    with torch.random.fork_rng(devices=[]):  # loading an opponent must not disturb a seeded run
        return policy_class(*own_spaces, *schedule, **data["policy_kwargs"])
