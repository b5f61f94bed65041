"""Adapters for other libraries, which are imported only when asked for."""

from typing import TYPE_CHECKING, Any

from quintaquark.envs.engine import KINDS
from quintaquark.games.errors import one_of, require_extra

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv


def make_sb3_env(id: str, n_envs: int = 1, seed: int | None = None, **options: Any) -> "VecEnv":
    """A Stable-Baselines3 `VecEnv` over the native batch. It takes `make_vec`'s options."""
    require_extra("train", "make_sb3_env")
    from quintaquark.envs.sb3 import Sb3Env

    name = id.removeprefix("quintaquark:")
    one_of("the environment id", name, KINDS)
    env = Sb3Env(KINDS[name], n_envs, **options)
    if seed is not None:
        env.seed(seed)
    return env
