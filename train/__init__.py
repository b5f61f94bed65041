"""Training on Stable-Baselines3. Needs the `train` extra."""

from quintaquark.common.errors import require_extra

require_extra("train", "training")

from quintaquark.train.policies import (  # noqa: E402
    QuarkFeatures,
    QuarkGridPolicy,
    QuarkPolicy,
    QuintaFeatures,
    QuintaGraphPolicy,
    QuintaPolicy,
)
from quintaquark.train.ppo.algorithm import SelfPlayPPO  # noqa: E402
from quintaquark.train.ppo.curriculum import LadderCurriculum  # noqa: E402
from quintaquark.train.ppo.imitation import imitate  # noqa: E402
from quintaquark.train.run import train  # noqa: E402
from quintaquark.train.soap import Soap  # noqa: E402
from quintaquark.train.sweeps.results import SweepResult  # noqa: E402
from quintaquark.train.sweeps.sweep import sweep  # noqa: E402

__all__ = [
    "LadderCurriculum",
    "QuarkFeatures",
    "QuarkGridPolicy",
    "QuarkPolicy",
    "QuintaFeatures",
    "QuintaGraphPolicy",
    "QuintaPolicy",
    "SelfPlayPPO",
    "Soap",
    "SweepResult",
    "imitate",
    "sweep",
    "train",
]
