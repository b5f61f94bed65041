"""The games as environments. Adapters for other libraries are imported only when asked for."""

from typing import TYPE_CHECKING, Any

from quintaquark.common.errors import require_extra
from quintaquark.envs.options import resolve_id, spell_out_options
from quintaquark.envs.recording import RecordGames
from quintaquark.envs.single import (
    GameEnv,
    QuarkEnv,
    QuarkGridEnv,
    QuarkSequentialEnv,
    QuarkTeamEnv,
    QuintaEnv,
)
from quintaquark.envs.symmetry import (
    RandomSymmetry,
    inverse_symmetry,
    transform_action,
    transform_mask,
    transform_observation,
)
from quintaquark.envs.vector import (
    GameVectorEnv,
    QuarkGridVectorEnv,
    QuarkSequentialVectorEnv,
    QuarkTeamVectorEnv,
    QuarkVectorEnv,
    QuintaVectorEnv,
)

if TYPE_CHECKING:
    from pettingzoo import AECEnv, ParallelEnv
    from stable_baselines3.common.vec_env import VecEnv

__all__ = [
    "QuarkEnv",
    "QuarkGridEnv",
    "QuarkGridVectorEnv",
    "QuarkSequentialEnv",
    "QuarkSequentialVectorEnv",
    "QuarkTeamEnv",
    "QuarkTeamVectorEnv",
    "QuarkVectorEnv",
    "QuintaEnv",
    "QuintaVectorEnv",
    "RandomSymmetry",
    "RecordGames",
    "inverse_symmetry",
    "make_aec_env",
    "make_parallel_env",
    "make_sb3_env",
    "transform_action",
    "transform_mask",
    "transform_observation",
]


def make_sb3_env(id: str, n_envs: int = 1, seed: int | None = None, **options: Any) -> "VecEnv":
    """Make a Stable-Baselines3 `VecEnv` that steps a native batch.

    Args:
        id: An environment's id, such as "Quinta-v1".
        n_envs: The number of environments.
        seed: At the first reset, environment `i` gets the seed `seed + i`.
        **options: The arguments of `gymnasium.make_vec` but for `autoreset_mode` and `copy`.

    Returns:
        An environment that behaves as a `DummyVecEnv` of monitored single environments does. The
        last info of an episode also has `is_success`, for a win.
    """
    require_extra("train", "make_sb3_env")
    from quintaquark.envs.sb3 import Sb3Env

    env = Sb3Env(resolve_id(id, options), n_envs, **options)
    if seed is not None:
        env.seed(seed)
    return env


def make_aec_env(game: str, **options: Any) -> "AECEnv":
    """Make a PettingZoo environment in which you play both sides, one ply a step.

    An observation is a dict of `observation`, which is what the Gymnasium environment would show
    that side, and `action_mask`. The mask is there whatever `mask` says, which only shapes it.
    An info has at most `ending`.

    Args:
        game: An environment's id, such as "Quinta-v1".
        **options: The arguments of `gymnasium.make` but for `opponent` and `seat`, and the game's.

    Returns:
        An `AECEnv` with the agents "player_0" and "player_1".
    """
    require_extra("pettingzoo", "make_aec_env")
    from pettingzoo.utils import OrderEnforcingWrapper

    from quintaquark.envs.aec import GameAecEnv

    return OrderEnforcingWrapper(GameAecEnv(resolve_id(game, options), **options))


def make_parallel_env(
    game: str = "QuarkTeam-v1", *, reward: str = "outcome", **options: Any
) -> "ParallelEnv":
    """Make Quark's team as a PettingZoo environment, with an agent for each of the team's pieces.

    An agent observes a dict of its own `view` and `piece` and of `turns_left`, and chooses one of
    four facings. It terminates when its piece falls. Its info has its own `action_mask` and
    `piece_reward` beside the team's keys. `state()` is int16 `(3, 16, 16)`: the team's strengths,
    the opponent's, and the turns left.

    Args:
        game: "QuarkTeam-v1" or "QuarkTeam-v0".
        reward: With "outcome" or "material" each living agent gets the team's reward. With "piece"
            it gets its share of the step's captures, less its own loss.
        **options: The arguments of that id.

    Returns:
        A `ParallelEnv` with the agents "piece_0", "piece_1" and so on, by slot.
    """
    require_extra("pettingzoo", "make_parallel_env")
    from quintaquark.envs.parallel import QuarkParallelEnv

    return QuarkParallelEnv(game, reward, **options)


spell_out_options(make_parallel_env, QuarkTeamEnv)
spell_out_options(
    make_sb3_env, GameVectorEnv, GameEnv, without=("num_envs", "autoreset_mode", "copy")
)
spell_out_options(make_aec_env, GameEnv, without=("opponent", "seat"))
