"""Adapters for other libraries, which are imported only when asked for."""

from typing import TYPE_CHECKING, Any

from quintaquark.common.errors import require_extra
from quintaquark.envs.options import ENV_SPECS, resolve_id, spell_out_options
from quintaquark.envs.single import GameEnv
from quintaquark.envs.vector import GameVectorEnv

if TYPE_CHECKING:
    from pettingzoo import AECEnv
    from stable_baselines3.common.vec_env import VecEnv


def make_sb3_env(id: str, n_envs: int = 1, seed: int | None = None, **options: Any) -> "VecEnv":
    """Make a Stable-Baselines3 `VecEnv` that steps a native batch.

    Args:
        id: An environment's id, or a game's name for its usual id.
        n_envs: The number of environments.
        seed: At the first reset, environment `i` gets the seed `seed + i`.
        **options: The arguments of `gymnasium.make_vec` but for `autoreset_mode`, and the game's.

    Returns:
        An environment that behaves as a `DummyVecEnv` of monitored single environments does. The
        last info of an episode also has `is_success`, for a win.
    """
    require_extra("train", "make_sb3_env")
    from quintaquark.envs.sb3 import Sb3Env

    env = Sb3Env(ENV_SPECS[resolve_id(id)], n_envs, **options)
    if seed is not None:
        env.seed(seed)
    return env


def make_aec_env(game: str, **options: Any) -> "AECEnv":
    """Make a PettingZoo environment in which you play both sides, one ply a step.

    An observation is a dict of `observation`, which is what the Gymnasium environment would show
    that side, and `action_mask`. The mask is there whatever `mask` says, which only shapes it.
    An info has at most `ending`.

    Args:
        game: An environment's id, or a game's name for its usual id.
        **options: The arguments of `gymnasium.make` but for `opponent` and `seat`, and the game's.

    Returns:
        An `AECEnv` with the agents "player_0" and "player_1".
    """
    require_extra("pettingzoo", "make_aec_env")
    from pettingzoo.utils import OrderEnforcingWrapper

    from quintaquark.envs.aec import GameAecEnv

    return OrderEnforcingWrapper(GameAecEnv(resolve_id(game), **options))


spell_out_options(make_sb3_env, GameVectorEnv, GameEnv, without=("num_envs", "autoreset_mode"))
spell_out_options(make_aec_env, GameEnv, without=("opponent", "seat"))
