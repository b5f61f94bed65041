"""Imitation and then MaskablePPO, a little at a time. It knows nothing of files."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule, update_learning_rate
from stable_baselines3.common.vec_env import VecNormalize

from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.networks.checkpoint import FORMAT, Card
from quintaquark.envs.kinds import KINDS
from quintaquark.envs.sb3 import Sb3Env
from quintaquark.games import UsageError
from quintaquark.games.validation import validated
from quintaquark.train import imitation
from quintaquark.train.config import Config
from quintaquark.train.policies import NetworkPolicy, QuarkGridPolicy, QuarkPolicy, QuintaPolicy
from quintaquark.train.scoring import Scoring

_POLICIES = {"lines": QuintaPolicy, "pieces": QuarkPolicy, "grid": QuarkGridPolicy}
#: Benchmarks draw their seeds from above this, so training never meets them.
_SEED_LIMIT = 2**61


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.ones(1, device=name).cpu().to(name).device
    except Exception as error:  # torch raises all sorts here
        reason = str(error).splitlines()[0][:80]
        raise UsageError(f"device {name!r} cannot be used ({reason}): try auto or cpu") from None


class Learner:
    def __init__(self, config: Config) -> None:
        self.config = config
        kind, options = KINDS[config.env.id], config.env.model_extra or {}
        self._games = Sb3Env(kind, config.env.n_envs, **{"threads": 1, **options})
        card = {
            "game": kind.game,
            "size": len(self._games.games[0].board),
            "encoding": options.get("actions", kind.encodings[0]),
            "network": config.network.kind,
            "width": config.network.width,
        }
        self.card = validated(Card, card, "network.kind", FORMAT)
        self.scoring = Scoring(self._games)
        self.scaler: VecNormalize | None = None
        ppo = config.ppo.model_dump()
        if clip_reward := ppo.pop("clip_reward"):
            self.scaler = VecNormalize(
                self.scoring, norm_obs=False, clip_reward=clip_reward, gamma=config.ppo.gamma
            )
        self.model = MaskablePPO(
            _POLICIES[config.network.kind],
            self.scaler or self.scoring,
            policy_kwargs=self.card.network_options,
            seed=config.seed,
            device=_device(config.device),
            **ppo,
        )
        self.model.set_logger(Logger(None, []))
        self._teacher = Entrant(config.imitation.teacher, self._games.games[0])
        self._lessons: Iterator[imitation.Examples] = iter(())

    @property
    def policy(self) -> NetworkPolicy:
        assert isinstance(self.model.policy, NetworkPolicy)
        return self.model.policy

    def begin(self, steps_so_far: int) -> None:
        """Seed the games. A resumed run must not replay those that it has seen."""
        chance = np.random.default_rng([self.config.seed, steps_so_far])
        self._games.seed(int(chance.integers(_SEED_LIMIT)))
        settings = self.config.imitation
        if settings.records is None:
            source = imitation.from_teacher(self._games, self._teacher, chance)
        else:
            source = imitation.from_records(self._games, settings.records)
        source = itertools.chain([next(source)], source)  # a bad teacher or file shows at once
        self._lessons = imitation.minibatches(source, settings.batch_size, chance)

    def imitate(self) -> tuple[int, dict[str, Any]]:
        """One minibatch. Returns its steps and figures."""
        settings = self.config.imitation
        update_learning_rate(self.policy.optimizer, settings.learning_rate)
        figures = imitation.imitate(self.policy, next(self._lessons))
        return settings.batch_size, {**figures, "learning_rate": settings.learning_rate}

    def reinforce(self, progress: float) -> tuple[int, dict[str, Any]]:
        """One rollout and update, at a rate that falls to 0 as `progress` goes to 1."""
        self.model.lr_schedule = ConstantSchedule(self.config.ppo.learning_rate * (1 - progress))
        steps = self.config.env.n_envs * self.config.ppo.n_steps
        self.model.learn(steps, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        logged = self.model.logger.name_to_value.items()
        figures = {name.removeprefix("train/"): value for name, value in logged}
        return steps, {**figures, **self.scoring.summary()}
