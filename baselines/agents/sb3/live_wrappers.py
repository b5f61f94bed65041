"""Copies of the wrappers that lie around a live model's environment."""

import io
import pickle
from dataclasses import dataclass
from typing import Any, Self

import cloudpickle
import gymnasium
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
)

from quintaquark.baselines import spaces
from quintaquark.baselines.agents.wrappers import Statistics, inner_env, is_bystander, layers_of
from quintaquark.baselines.spaces import by_key


@dataclass
class CopiedWrappers:
    """The wrappers of a model's first environment, as a `wrap` that puts copies around another.

    They are kept as a pickle with a gap for the environment, so closures over it are copied too.
    """

    pickled: bytes
    with_mask: bool

    @classmethod
    def of(cls, envs: VecEnv | None) -> Self | None:
        layers = list(layers_of(envs))
        kept = [
            layer
            for layer in layers
            if isinstance(layer, gymnasium.Wrapper | VecEnvWrapper) and not is_bystander(layer)
        ]
        # Outermost, it is applied to whole batches, and with its statistics as they are then.
        if kept and isinstance(kept[0], VecNormalize):
            kept.pop(0)
        if not kept:
            return None
        file = io.BytesIO()
        _WrapperPickler(file).dump(kept[0])
        return cls(file.getvalue(), spaces.MASK_KEY in by_key(layers[-1].observation_space))

    def __call__(self, env: gymnasium.Env[Any, Any]) -> Any:
        unpickler = _WrapperUnpickler(io.BytesIO(self.pickled))
        unpickler.env = env
        return unpickler.load()


class _WrapperPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Turns vector wrappers for many environments into the same for one."""

    def persistent_id(self, value: Any) -> str | None:
        is_bare = isinstance(value, gymnasium.Env) and not isinstance(value, gymnasium.Wrapper)
        return "env" if is_bare else None

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, gymnasium.Wrapper | VecEnv):
            return super().reducer_override(value)
        inner = inner_env(value)
        if is_bystander(value):
            return next, (iter([inner]),)
        if isinstance(value, VecNormalize):
            return Statistics.around, (Statistics.of(value), inner)
        if isinstance(value, VecFrameStack):
            stack = value.stacked_obs
            parts = getattr(stack, "sub_stacked_observations", {"": stack})
            orders = {key: "first" if one.channels_first else "last" for key, one in parts.items()}
            return VecFrameStack, (inner, stack.n_stack, orders.get("", orders))
        if isinstance(value, VecEnvWrapper):
            own = {key: item for key, item in vars(value).items() if key != "class_attributes"}
            return _rewrap, (type(value), inner, value.observation_space, value.action_space, own)
        if isinstance(value, VecEnv):
            return _alone, (inner or gymnasium.Env(),)
        return NotImplemented


class _WrapperUnpickler(pickle.Unpickler):
    env: gymnasium.Env[Any, Any]

    def persistent_load(self, _: Any) -> Any:
        return self.env


def _alone(env: gymnasium.Env[Any, Any]) -> VecEnv:
    return DummyVecEnv([lambda: env])


def _rewrap(kind: Any, envs: VecEnv, observations: Any, actions: Any, own: dict[str, Any]) -> Any:
    wrapper = object.__new__(kind)
    VecEnvWrapper.__init__(wrapper, envs, observations, actions)
    vars(wrapper).update(own | vars(wrapper))
    return wrapper
