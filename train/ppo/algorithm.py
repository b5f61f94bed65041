"""MaskablePPO as the recipes run it: Stable-Baselines3's own update, after a leaner rollout."""

import copy
import functools
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import obs_as_tensor

from quintaquark.train.learner import at_once
from quintaquark.train.policies import NetworkPolicy


class RecipePpo(MaskablePPO):
    """With `overlap`, the next rollout is played during each update, by a copy of the policy.

    Its weights are then one update old. PPO's ratio is taken against the weights that played, so it
    allows for that.
    """

    policy: NetworkPolicy

    def __init__(self, *args: Any, overlap: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._actor, self._next_buffer = self.policy, self.rollout_buffer
        if overlap:
            spaces = self.observation_space, self.action_space
            with torch.random.fork_rng(devices=[]):
                self._actor = type(self.policy)(*spaces, self.lr_schedule, **self.policy_kwargs)
            # Its own, since the update may draw from torch's meanwhile.
            generator = torch.Generator(self.device).manual_seed(self.seed or 0)
            self._actor.to(self.device).generator = generator
            # `reset` gives a buffer new arrays, so a shallow copy will do.
            self._next_buffer = copy.copy(self.rollout_buffer)

    def learn_once(self, callback: BaseCallback | None) -> None:
        """One rollout and one update. The results do not depend on which of them ends first."""
        callback = self._setup_learn(self.n_envs * self.n_steps, callback, False)[1]
        callback.on_training_start(locals(), globals())
        collect = functools.partial(self._collect, self._next_buffer, callback)
        networks = self._actor.network, self.policy.network
        if overlaps := self._actor is not self.policy:
            self._actor.load_state_dict(self.policy.state_dict())
        is_due = overlaps and self.rollout_buffer.full
        at_once([collect, self.train] if is_due else [collect], networks)
        self.rollout_buffer, self._next_buffer = self._next_buffer, self.rollout_buffer
        if not is_due:
            at_once([self.train], networks)

    @torch.no_grad()
    def _collect(self, buffer: Any, callback: BaseCallback) -> None:
        """`collect_rollouts`, but without its loops over the environments."""
        actor, env, observations = self._actor, self.env, self._last_obs
        assert env is not None and observations is not None
        actor.set_training_mode(False)
        buffer.reset()
        for _ in range(self.n_steps):
            masks = np.array(env.env_method("action_masks"))
            chosen, values, log_probs = actor(self._tensors(observations), action_masks=masks)
            actions = chosen.numpy(force=True)
            step: Any = env.step(actions)
            following, rewards, dones, infos = step
            self.num_timesteps += self.n_envs
            callback.update_locals({"dones": dones, "infos": infos})
            callback.on_step()
            # A game that was cut off would have gone on, so its last position still has a value.
            if cut := [k for k in np.flatnonzero(dones) if infos[k]["TimeLimit.truncated"]]:
                last = _stacked([infos[k]["terminal_observation"] for k in cut])
                worth = actor.predict_values(self._tensors(last)).numpy(force=True)
                rewards[cut] += self.gamma * worth.reshape(rewards[cut].shape)
            starts = self._last_episode_starts
            buffer.add(
                observations, actions, rewards, starts, values, log_probs, action_masks=masks
            )
            self._last_obs = observations = following
            self._last_episode_starts = dones
        buffer.compute_returns_and_advantage(actor.predict_values(self._tensors(following)), dones)
        callback.on_rollout_end()

    def _tensors(self, observations: Any) -> Any:
        return obs_as_tensor(observations, self.device)


def _stacked(observations: list[Any]) -> Any:
    if isinstance(observations[0], dict):
        return {name: np.stack([one[name] for one in observations]) for name in observations[0]}
    return np.stack(observations)
