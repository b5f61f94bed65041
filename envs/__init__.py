"""The games as environments."""

from quintaquark.envs.factories import make_sb3_env
from quintaquark.envs.single import QuarkEnv, QuarkGridEnv, QuarkSequentialEnv, QuintaEnv
from quintaquark.envs.vector import (
    QuarkGridVectorEnv,
    QuarkSequentialVectorEnv,
    QuarkVectorEnv,
    QuintaVectorEnv,
)

__all__ = [
    "QuarkEnv",
    "QuarkGridEnv",
    "QuarkGridVectorEnv",
    "QuarkSequentialEnv",
    "QuarkSequentialVectorEnv",
    "QuarkVectorEnv",
    "QuintaEnv",
    "QuintaVectorEnv",
    "make_sb3_env",
]
