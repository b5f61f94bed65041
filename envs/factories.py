"""Adapters for other libraries, which are imported only when asked for."""

from typing import TYPE_CHECKING, Any

from quintaquark.common.errors import require_extra
from quintaquark.envs.options import ENV_SPECS, resolve_id

if TYPE_CHECKING:
    from pettingzoo import AECEnv
    from stable_baselines3.common.vec_env import VecEnv


def make_sb3_env(id: str, n_envs: int = 1, seed: int | None = None, **options: Any) -> "VecEnv":
    """A Stable-Baselines3 `VecEnv` over the native batch. It takes `make_vec`'s options."""
    require_extra("train", "make_sb3_env")
    from quintaquark.envs.sb3 import Sb3Env

    env = Sb3Env(ENV_SPECS[resolve_id(id)], n_envs, **options)
    if seed is not None:
        env.seed(seed)
    return env


def make_aec_env(game: str, **options: Any) -> "AECEnv":
    """A PettingZoo environment for a game's name or an id. It has no `opponent` and no `seat`."""
    require_extra("pettingzoo", "make_aec_env")
    from pettingzoo.utils import OrderEnforcingWrapper

    from quintaquark.envs.aec import GameAecEnv

    return OrderEnforcingWrapper(GameAecEnv(resolve_id(game), **options))
