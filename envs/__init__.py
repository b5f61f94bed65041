"""The games as environments."""

from quintaquark.envs.factories import make_aec_env, make_parallel_env, make_sb3_env
from quintaquark.envs.recording import RecordGames
from quintaquark.envs.single import (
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
    QuarkGridVectorEnv,
    QuarkSequentialVectorEnv,
    QuarkTeamVectorEnv,
    QuarkVectorEnv,
    QuintaVectorEnv,
)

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
