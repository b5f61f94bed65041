"""MaskablePPO for self-play, and as the recipes run it. The update is Stable-Baselines3's own."""

import copy
import functools
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack, unwrap_vec_wrapper

from quintaquark.baselines.spaces import map_arrays
from quintaquark.common.errors import UsageError
from quintaquark.envs.sb3 import Sb3Env
from quintaquark.train.learner import at_once
from quintaquark.train.policies import NetworkPolicy

#: A rollout buffer multiplies the next step's value and advantage by `1 - episode_start`. This
#: `episode_start` makes that -1, as negamax needs where the next step is the other side's.
OTHER_SIDE = 2


class SelfPlayPPO(MaskablePPO):
    """MaskablePPO in which one policy plays both sides, and learns from the moves of each.

    During `learn` a step is one ply, seen by the side to move. What a position is worth to one
    side, it costs the other. At all other times the environment has its own opponent as usual, and
    the model is used, saved and benchmarked as any MaskablePPO is.

    Args:
        policy: As for MaskablePPO, such as "MlpPolicy" or `QuintaGraphPolicy`.
        env: From `make_sb3_env`. It may be wrapped, but not in `VecFrameStack`.
        *args: MaskablePPO's.
        opponent_share: The share of the environments in which their own opponent keeps its side.
            Only those games count in `rollout/ep_rew_mean` and `rollout/success_rate`.
        **kwargs: MaskablePPO's. `gamma` is the usual positive discount, for each step.
    """

    def __init__(
        self, policy: Any, env: Any, *args: Any, opponent_share: float = 0.0, **kwargs: Any
    ) -> None:
        if env is not None:  # `load` may give none
            _games_under(env)
        self.opponent_share = opponent_share
        super().__init__(policy, env, *args, **kwargs)

    def _setup_model(self) -> None:
        """`load` comes here too, with whatever it was told to change."""
        for name, value in ("gamma", self.gamma), ("opponent_share", self.opponent_share):
            if not isinstance(value, int | float) or not 0 <= value <= 1:
                raise UsageError(f"{name} must be a number from 0 to 1, not {value!r}")
        super()._setup_model()

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: Any,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        """Fill the buffer with both sides' moves. `learn` calls this.

        Args:
            env: The model's environment.
            callback: Called after each step.
            rollout_buffer: Where the steps go.
            n_rollout_steps: How many to take in each environment.
            use_masking: Whether to rule out illegal actions.

        Returns:
            False if the callback has stopped the training.
        """
        games = _games_under(env)
        games.set_self_play(1 - self.opponent_share)
        try:
            with torch.no_grad():
                return self._play(env, callback, rollout_buffer, n_rollout_steps, use_masking)
        finally:
            games.set_self_play(0)

    @property
    def _actor(self) -> Any:
        """The policy that plays the rollouts."""
        return self.policy

    def _play(
        self, env: VecEnv, callback: BaseCallback, buffer: Any, steps: int, use_masking: bool
    ) -> bool:
        """The local names are those that MaskablePPO's callbacks expect."""
        actor, games = self._actor, _games_under(env)
        opposed = ~games.plays_both_sides
        actor.set_training_mode(False)
        buffer.reset()
        callback.on_rollout_start()
        starts: Any = self._last_episode_starts
        for n_steps in range(steps):  # noqa: B007
            obs_tensor = self._tensors(self._last_obs)
            action_masks = np.array(env.env_method("action_masks")) if use_masking else None
            chosen, values, log_probs = actor(obs_tensor, action_masks=action_masks)
            actions = chosen.numpy(force=True)
            step: Any = env.step(actions)
            new_obs, rewards, dones, infos = step
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            ended = np.flatnonzero(dones & opposed)
            self._update_info_buffer([infos[slot] for slot in ended], dones[ended])
            # A game that was cut off would have gone on, so its last position still has a value.
            if cut := [k for k in np.flatnonzero(dones) if infos[k]["TimeLimit.truncated"]]:
                finals = (infos[k]["terminal_observation"] for k in cut)
                last = map_arrays(lambda *arrays: np.stack(arrays), *finals)
                worth = actor.predict_values(self._tensors(last)).numpy(force=True).ravel()
                rewards[cut] += self.gamma * np.where(games.changed_sides[cut], -worth, worth)
            step = self._last_obs, actions, rewards, starts, values, log_probs
            buffer.add(*step, action_masks=action_masks)
            self._last_obs, self._last_episode_starts = new_obs, dones
            starts = np.where(dones, 1, OTHER_SIDE * games.changed_sides)
        buffer.compute_returns_and_advantage(actor.predict_values(self._tensors(new_obs)), starts)
        callback.on_rollout_end()
        return True

    def _tensors(self, observations: Any) -> Any:
        return obs_as_tensor(observations, self.device)


class RecipePpo(SelfPlayPPO):
    """With `overlap`, the next rollout is played during each update, by a copy of the policy.

    Its weights are then one update old. PPO's ratio is taken against the weights that played, so it
    allows for that.
    """

    policy: Any

    def __init__(self, *args: Any, overlap: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._copy: NetworkPolicy | None = None
        self._next_buffer = self.rollout_buffer
        if overlap:
            spaces = self.observation_space, self.action_space
            with torch.random.fork_rng(devices=[]):
                self._copy = type(self.policy)(*spaces, self.lr_schedule, **self.policy_kwargs)
            # Its own, since the update may draw from torch's meanwhile.
            generator = torch.Generator(self.device).manual_seed(self.seed or 0)
            self._copy.to(self.device).generator = generator
            # `reset` gives a buffer new arrays, so a shallow copy will do.
            self._next_buffer = copy.copy(self.rollout_buffer)

    @property
    def _actor(self) -> Any:
        return self._copy or self.policy

    def learn_once(self, callback: BaseCallback | None) -> None:
        """One rollout and one update. The results do not depend on which of them ends first."""
        callback = self._setup_learn(self.n_envs * self.n_steps, callback, False)[1]
        callback.on_training_start(locals(), globals())
        arguments: Any = self.env, callback, self._next_buffer, self.n_steps
        collect = functools.partial(self.collect_rollouts, *arguments)
        networks = self._actor.network, self.policy.network
        if self._copy:
            self._copy.load_state_dict(self.policy.state_dict())
        is_due = self._copy and self.rollout_buffer.full
        at_once([collect, self.train] if is_due else [collect], networks)
        self.rollout_buffer, self._next_buffer = self._next_buffer, self.rollout_buffer
        if not is_due:
            at_once([self.train], networks)


def _games_under(env: Any) -> Sb3Env:
    if not isinstance(env, VecEnv) or not isinstance(env.unwrapped, Sb3Env):
        raise UsageError('SelfPlayPPO needs an environment from make_sb3_env("Quinta-v1", n_envs)')
    if unwrap_vec_wrapper(env, VecFrameStack):
        raise UsageError("self-play would stack the frames of both sides: remove VecFrameStack")
    return env.unwrapped
