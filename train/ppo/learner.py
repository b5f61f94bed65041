"""Imitation and then MaskablePPO, a little at a time. A run may first train its own teacher."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule, update_learning_rate
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from quintaquark.baselines.agents.modules import NetworkPlayer
from quintaquark.baselines.checkpoints import FORMAT, ModelConfig, Tensors
from quintaquark.baselines.layers_torch import Network
from quintaquark.baselines.networks import as_arrays, as_tensors
from quintaquark.common.validation import validated
from quintaquark.envs.options import ENV_SPECS
from quintaquark.games import Batch
from quintaquark.train import policies
from quintaquark.train.config import load_config
from quintaquark.train.learner import (
    SEED_LIMIT,
    Learner,
    Metrics,
    TrainingBudget,
    at_once,
    choose_device,
    prefixed,
    require_trainable,
    under,
)
from quintaquark.train.policies import OwnNetworkPolicy
from quintaquark.train.ppo import imitation
from quintaquark.train.ppo.algorithm import RecipePpo
from quintaquark.train.ppo.curriculum import LadderCurriculum
from quintaquark.train.ppo.envs import RetryingEnv, Scoring
from quintaquark.train.ppo.league import League
from quintaquark.train.ppo.team import PieceBuffer, PiecePolicy, PieceRewards
from quintaquark.train.settings import OwnNetworkConfig, PpoConfig
from quintaquark.train.soap import Soap

#: With `max_kl`, the rate starts at this share of its schedule, and never falls below that.
_LEAST_RATE_SHARE = 0.3
#: The share's factor after an update within `max_kl`, and after one beyond it.
_GROWTH, _CUT = 1.1, 0.8
#: The keys of `[ppo]` that are no arguments of the algorithm.
_OUR_SETTINGS = {
    "retry",
    "stagger",
    "max_kl",
    "clip_reward",
    "weight_decay",
    "optimizer",
    "max_side",
    "anneal_entropy",
    "max_entropy",
}
#: The rate of imitating a teacher that the run trained falls to 0 over this last share.
_ANNEALED_SHARE = 1 / 3
#: In Quark the sampled moves are also what is learned, so they stay near the teacher's best.
_TEACHER_TEMPERATURE = {"quinta": 1.0, "quark": 0.3}
_STEPS_PER_TEST_GAME = {"quinta": 60, "quark": 300}


class PpoLearner(Learner):
    def __init__(self, config: PpoConfig) -> None:
        self._config, settings = config, config.ppo
        self._teacher = _teacher_for(config)
        self._self_play, opponent = config.opponents
        # Only we read `info`, and the league needs the opponents' names in it.
        options = {"threads": 1, **config.env_options, "opponent": opponent, "info": "text"}
        self._games = RetryingEnv(
            ENV_SPECS[config.env.id], config.env.n_envs, settings.retry, settings.stagger, **options
        )
        self.model_config = _model_config(config, self._games.games)
        self.steps_per_test_game = _STEPS_PER_TEST_GAME[config.game]
        self._scoring = Scoring(self._games)
        self._scaler = VecNormalize(
            self._scoring, norm_obs=False, clip_reward=settings.clip_reward, gamma=settings.gamma
        )
        self._model = self._build_model()
        self._policy = self._model.policy
        self.network, self.optimizer = self._policy.network, self._policy.optimizer
        if self.model_config.kind:
            _zero_values(self.network)
        if config.initial_weights:
            self.load_initial(config.initial_weights)
        self._league = config.league and League(
            config.league, self.model_config, self.network, opponent
        )
        self._curriculum = None
        if config.curriculum:
            self._curriculum = LadderCurriculum(**config.curriculum.model_dump())
            self._curriculum.check(self._games)
        self._batches: Iterator[imitation.Demonstrations] = iter(())
        #: The share of the scheduled learning rate that `max_kl` allows.
        self._rate_share = _LEAST_RATE_SHARE if settings.max_kl else 1.0
        #: The share of the budget at which PPO took over.
        self._ppo_began = math.nan
        self._metrics: Metrics = {}

    def _build_model(self) -> RecipePpo:
        config, settings, kind = self._config, self._config.ppo, self.model_config.kind
        env: VecEnv = self._scaler if settings.clip_reward else self._scoring
        policy: Any = OwnNetworkPolicy
        options: dict[str, Any] = {"model_config": self.model_config}
        arguments = settings.model_dump(exclude=_OUR_SETTINGS)
        if not kind:
            require_trainable(self.model_config)
        if config.team:
            policy, env = PiecePolicy, PieceRewards(env, config.team)
            arguments["rollout_buffer_class"] = PieceBuffer
            arguments["rollout_buffer_kwargs"] = {
                "neighbour_weights": config.team.neighbour_weights
            }
        elif kind:
            policy, options = getattr(policies, str(kind.policy)), self.model_config.network_options
        soap = functools.partial(Soap, max_side=settings.max_side)
        optimizer = soap if settings.optimizer == "soap" else torch.optim.AdamW
        model = RecipePpo(
            policy,
            env,
            opponent_share=1 - self._self_play,
            policy_kwargs={
                **options,
                "weight_decay": settings.weight_decay,
                "optimizer_class": optimizer,
            },
            seed=config.seed,
            device=choose_device(config.device, self.model_config),
            **arguments,
        )
        model.policy.max_entropy = settings.max_entropy or math.inf
        model.set_logger(Logger(None, []))
        return model

    def begin(self, steps_so_far: int) -> None:
        rng = np.random.default_rng([self._config.seed, steps_so_far])
        self._games.seed(int(rng.integers(SEED_LIMIT)))
        settings = self._config.imitation
        if self._teacher:
            self._teacher.begin(steps_so_far)
            # For varied positions it samples its moves, and plays both sides of half the games.
            self._games.set_self_play(0.5)
            network = self._teacher.model_config, self._teacher.network
            player = NetworkPlayer("teacher", *network, 0, _TEACHER_TEMPERATURE[self._config.game])
            source = imitation.from_teacher(self._games, player, rng)
        elif settings.records is None:
            source = imitation.from_teacher(self._games, settings.teacher, rng)
        else:
            source = imitation.from_records(self._games, settings.records, **self.model_config.form)
        source = itertools.chain([next(source)], source)  # a bad teacher or file shows at once
        self._batches = imitation.minibatches(source, settings.batch_size, rng)

    def _imitated(self, steps: int, spent: float) -> float:
        """How far the imitation has come. From 1 on it is over."""
        settings = self._config.imitation
        if not (settings.steps and settings.max_share and math.isnan(self._ppo_began)):
            return 1
        return max(steps / settings.steps, spent / settings.max_share)

    def phase(self, budget: TrainingBudget) -> str:
        done = self._imitated(budget.steps, budget.spent)
        if done < self._config.imitation.recipe_share:
            return "teacher"
        return "imitation" if done < 1 else "ppo"

    def advance(self, budget: TrainingBudget) -> None:
        budget.steps += self._learn(budget.steps, budget.spent)

    def _learn(self, steps: int, spent: float) -> int:
        """Go on from so many steps and that share of the budget. Returns the steps added."""
        done, settings = self._imitated(steps, spent), self._config.imitation
        if self._teacher and done < settings.recipe_share:
            self._metrics = {"phase": "teacher"}
            return self._teacher._learn(steps, done / settings.recipe_share)
        if done < 1:
            at_once([lambda: self._imitate(done)], [self.network])
            return settings.batch_size
        self._reinforce(steps, spent)
        return self._config.env.n_envs * self._config.ppo.n_steps

    def _imitate(self, done: float) -> None:
        rate = self._config.imitation.learning_rate
        if self._teacher:
            rate *= min(1, (1 - done) / _ANNEALED_SHARE)
        update_learning_rate(self.optimizer, rate)
        with_values = self.model_config.values == "outcome"
        metrics = imitation.fit(
            self._policy, self.optimizer, next(self._batches), True, with_values
        )
        self._metrics = {**metrics, "phase": "imitation", "learning_rate": rate}

    def _reinforce(self, steps: int, spent: float) -> None:
        """One rollout and update. The learning rate falls to 0 with the budget."""
        settings = self._config.ppo
        self._ppo_began = float(np.fmin(self._ppo_began, spent))
        remaining = (1 - spent) / max(1 - self._ppo_began, 1e-9)
        rate = settings.learning_rate * remaining * self._rate_share
        self._model.lr_schedule = ConstantSchedule(rate)
        self._model.ent_coef = settings.ent_coef * (remaining if settings.anneal_entropy else 1)
        if self._league:
            self._league.prepare(self._games, self._scoring, steps)
        self._model.learn_once(self._curriculum)
        logged = self._model.logger.name_to_value.items()
        self._metrics = {name.removeprefix("train/"): value for name, value in logged}
        self._metrics["phase"] = "ppo"
        if settings.max_kl:
            factor = _CUT if self._metrics["approx_kl"] > settings.max_kl else _GROWTH
            self._rate_share = min(1.0, max(_LEAST_RATE_SHARE, self._rate_share * factor))

    def metrics(self) -> Metrics:
        metrics = self._metrics | self._scoring.metrics()
        if self._league:
            metrics |= self._league.metrics(self._scoring)
        if self._curriculum and metrics["phase"] == "ppo":
            standing = self._curriculum.metrics()
            metrics |= {"level": standing["level"], "training_score": standing.get("score")}
        return metrics

    def state(self) -> Tensors:
        returns = self._scaler.ret_rms
        counters = [
            self._ppo_began,
            self._scoring.episodes,
            returns.mean,
            returns.var,
            returns.count,
        ]
        tensors = {**super().state(), "counters": np.array(counters)}
        if self._policy.critic:
            tensors |= prefixed("critic", as_arrays(self._policy.critic.state_dict()))
        if self._teacher:
            tensors |= prefixed("teacher", self._teacher.state())
        if self._league:
            tensors |= prefixed("league", self._league.state())
        if self._curriculum:
            tensors["curriculum.level"] = np.array(self._curriculum.level)
        return tensors

    def restore(self, tensors: Tensors) -> None:
        super().restore(tensors)
        returns = self._scaler.ret_rms
        self._ppo_began, episodes, returns.mean, returns.var, returns.count = tensors["counters"]
        self._scoring.episodes = int(episodes)
        if self._policy.critic:
            self._policy.critic.load_state_dict(as_tensors(under("critic", tensors)))
        if self._teacher:
            self._teacher.restore(under("teacher", tensors))
        if self._league:
            self._league.restore(under("league", tensors))
        if self._curriculum:
            self._curriculum.level = int(tensors["curriculum.level"])
            self._curriculum.check(self._games)


def _teacher_for(config: PpoConfig) -> PpoLearner | None:
    """The game's own recipe, on the run's board and from its starts."""
    if not config.imitation.recipe_share:
        return None
    shared = config.env_options.keys() & {*config.game_options, "layouts"}
    settings = {f"env.{name}": config.env_options[name] for name in shared}
    settings |= {"seed": config.seed, "imitation.teacher": config.imitation.teacher}
    return PpoLearner(cast(PpoConfig, load_config(config.game, settings)))


def _model_config(config: PpoConfig, games: Batch) -> ModelConfig:
    fields = {
        **config.network.as_stored(),
        "game": config.game,
        "size": len(games[0].board),
        "encoding": games.encoding.name,
        **config.observed,
    }
    pays_outcome = config.env_options.get("reward", "outcome") == "outcome"
    if config.opponents[0] == 1 and pays_outcome and not (config.team or config.ppo.clip_reward):
        fields["values"] = "outcome"
    if isinstance(config, OwnNetworkConfig):
        fields["max_turns"] = games[0].options.get("max_turns")
    elif config.release is None and fields["network"] != "graph":
        del fields["depth"]  # release 0.1.0 stored its recipe's depth beside any kind
    return validated(ModelConfig, fields, "network.kind", FORMAT)


def _zero_values(network: Network) -> None:
    """Make one of our networks start with a value of 0 for every position.

    Imitation grows the features and does not train the value head. Random weights would then give
    values far beyond any return, and PPO's first advantages would undo what imitation taught.
    """
    for parameter in list(network.get_submodule("value").children())[-1].parameters():
        torch.nn.init.zeros_(parameter)
