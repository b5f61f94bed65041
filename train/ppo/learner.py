"""Imitation and then MaskablePPO, a little at a time."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule, update_learning_rate
from stable_baselines3.common.vec_env import VecNormalize

from quintaquark.baselines.checkpoints import FORMAT, ModelConfig, Tensors
from quintaquark.baselines.entrant import Entrant
from quintaquark.common.validation import validated
from quintaquark.envs.options import ENV_SPECS
from quintaquark.train.config import PpoConfig
from quintaquark.train.learner import (
    SEED_LIMIT,
    Learner,
    Metrics,
    TrainingBudget,
    choose_device,
    prefixed,
    under,
)
from quintaquark.train.policies import NetworkPolicy, QuarkGridPolicy, QuarkPolicy, QuintaPolicy
from quintaquark.train.ppo import imitation
from quintaquark.train.ppo.envs import RetryingEnv, Scoring
from quintaquark.train.ppo.league import League

_POLICIES = {"lines": QuintaPolicy, "pieces": QuarkPolicy, "grid": QuarkGridPolicy}


class PpoLearner(Learner):
    def __init__(self, config: PpoConfig) -> None:
        self._config = config
        kind, options = ENV_SPECS[config.env.id], config.env.model_extra or {}
        settings = config.ppo.model_dump()
        retry = settings.pop("retry")
        self._games = RetryingEnv(kind, config.env.n_envs, retry, **{"threads": 1, **options})
        model_config = {
            "game": kind.game,
            "size": len(self._games.games[0].board),
            "encoding": options.get("actions", kind.encodings[0]),
            "network": config.network.kind,
            "width": config.network.width,
        }
        self.model_config = validated(ModelConfig, model_config, "network.kind", FORMAT)
        opponent = options.get("opponent", "advanced")
        self.scored_by = (
            f"training games against {opponent if isinstance(opponent, str) else 'a pool'}"
        )
        self._scoring = Scoring(self._games)
        clip_reward, weight_decay = settings.pop("clip_reward"), settings.pop("weight_decay")
        self._scaler = VecNormalize(
            self._scoring,
            training=bool(clip_reward),
            norm_obs=False,
            norm_reward=bool(clip_reward),
            clip_reward=clip_reward,
            gamma=config.ppo.gamma,
        )
        self._model = MaskablePPO(
            _POLICIES[config.network.kind],
            self._scaler,
            policy_kwargs={**self.model_config.network_options, "weight_decay": weight_decay},
            seed=config.seed,
            device=choose_device(config.device),
            **settings,
        )
        self._model.set_logger(Logger(None, []))
        assert isinstance(self._model.policy, NetworkPolicy)
        self._policy = self._model.policy
        self.network, self.optimizer = self._policy.network, self._policy.optimizer
        self._league = config.league and League(
            config.league, self.model_config, self.network, opponent
        )
        self._teacher = Entrant(config.imitation.teacher, self._games.games[0])
        self._lessons: Iterator[imitation.Demonstrations] = iter(())
        #: The share of the budget at which PPO took over.
        self._ppo_began = math.nan
        self._metrics: Metrics = {}

    def begin(self, steps_so_far: int) -> None:
        rng = np.random.default_rng([self._config.seed, steps_so_far])
        self._games.seed(int(rng.integers(SEED_LIMIT)))
        settings = self._config.imitation
        if settings.records is None:
            source = imitation.from_teacher(self._games, self._teacher, rng)
        else:
            source = imitation.from_records(self._games, settings.records)
        source = itertools.chain([next(source)], source)  # a bad teacher or file shows at once
        self._lessons = imitation.minibatches(source, settings.batch_size, rng)

    def phase(self, budget: TrainingBudget) -> str:
        settings = self._config.imitation
        unspent = budget.steps < settings.steps and budget.spent < settings.max_share
        return "imitation" if unspent and math.isnan(self._ppo_began) else "ppo"

    def advance(self, budget: TrainingBudget) -> None:
        if self.phase(budget) == "imitation":
            self._imitate(budget)
        else:
            self._reinforce(budget)

    def _imitate(self, budget: TrainingBudget) -> None:
        settings = self._config.imitation
        update_learning_rate(self.optimizer, settings.learning_rate)
        metrics = imitation.imitate(self._policy, next(self._lessons))
        self._metrics = {**metrics, "phase": "imitation", "learning_rate": settings.learning_rate}
        budget.steps += settings.batch_size

    def _reinforce(self, budget: TrainingBudget) -> None:
        """One rollout and update. The rate and the entropy bonus fall to 0 with the budget."""
        spent, settings = budget.spent, self._config.ppo
        self._ppo_began = float(np.fmin(self._ppo_began, spent))
        remaining = (1 - spent) / max(1 - self._ppo_began, 1e-9)
        self._model.lr_schedule = ConstantSchedule(settings.learning_rate * remaining)
        self._model.ent_coef = settings.ent_coef * remaining
        if self._league:
            self._league.prepare(self._games, self._scoring, budget.steps)
        steps = self._config.env.n_envs * settings.n_steps
        self._model.learn(steps, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        logged = self._model.logger.name_to_value.items()
        self._metrics = {name.removeprefix("train/"): value for name, value in logged}
        self._metrics["phase"] = "ppo"
        budget.steps += steps

    def metrics(self) -> Metrics:
        metrics = self._metrics | self._scoring.metrics()
        return metrics | self._league.metrics(self._scoring) if self._league else metrics

    def state(self) -> Tensors:
        returns = self._scaler.ret_rms
        counters = [
            self._ppo_began,
            self._scoring.episodes,
            returns.mean,
            returns.var,
            returns.count,
        ]
        league = prefixed("league", self._league.state()) if self._league else {}
        return {**super().state(), **league, "counters": np.array(counters)}

    def restore(self, tensors: Tensors) -> None:
        super().restore(tensors)
        returns = self._scaler.ret_rms
        self._ppo_began, episodes, returns.mean, returns.var, returns.count = tensors["counters"]
        self._scoring.episodes = int(episodes)
        if self._league:
            self._league.restore(under("league", tensors))
