"""MaskablePPO as the recipes run it: Stable-Baselines3's update, with less time spent around it.

A rollout can be collected while the one before it is learned from, and the update can pass over
the samples that would teach little.
"""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import obs_as_tensor

from quintaquark.train.learner import at_once
from quintaquark.train.policies import NetworkPolicy


class SubsampledBuffer:
    """Gives the update a share of a full rollout buffer, chosen by the size of the advantages.

    Most moves of a good agent go as it expected, and their gradients are near 0. This is priority
    sampling (Duffield et al., 2007): a small advantage is seldom chosen, and is then scaled up so
    that the expected gradient keeps its direction.
    """

    def __init__(self, buffer: Any, share: float) -> None:
        self._buffer, self._share = buffer, share

    def __getattr__(self, name: str) -> Any:
        return getattr(self._buffer, name)

    def get(self, batch_size: int) -> Iterator[Any]:
        buffer = self._buffer
        next(buffer.get(1))  # which flattens its arrays
        sizes = abs(buffer.advantages.ravel())
        count = batch_size * max(1, round(self._share * len(sizes) / batch_size))
        priorities = sizes / (1 - np.random.random(len(sizes)))  # noqa: NPY002 - as SB3 seeds it
        ranked = np.argsort(-priorities)
        least = float(priorities[ranked[count]]) if count < len(sizes) else 0.0
        for rows in np.random.permutation(ranked[:count]).reshape(-1, batch_size):  # noqa: NPY002
            samples = buffer._get_samples(rows)
            advantages = samples.advantages.sign() * samples.advantages.abs().clamp(min=least)
            yield samples._replace(advantages=advantages, returns=samples.old_values + advantages)


class RecipePpo(MaskablePPO):
    """With `overlap`, a rollout is played by weights that are one update old.

    PPO's ratio is taken against the weights that played, so it allows for that.
    """

    policy: NetworkPolicy

    def __init__(self, *args: Any, overlap: bool, update_share: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._update_share, self._actor = update_share, self.policy
        #: The latest rollout, and the buffer for the next.
        self._full: Any = None
        self._spare: Any = self.rollout_buffer
        if overlap:
            with torch.random.fork_rng(devices=[]):
                self._actor = type(self.policy)(
                    self.observation_space,
                    self.action_space,
                    self.lr_schedule,
                    **self.policy_kwargs,
                ).to(self.device)
            # Its own, since the update may draw from torch's meanwhile.
            self._actor.generator = torch.Generator(self.device).manual_seed(self.seed or 0)

    def learn_once(self, callback: BaseCallback | None) -> None:
        """One rollout and one update. The results do not depend on which of them ends first."""
        callback = self._setup_learn(self.n_envs * self.n_steps, callback, False)[1]
        callback.on_training_start(locals(), globals())
        buffer, earlier, networks = (
            self._spare,
            self._full,
            [self._actor.network, self.policy.network],
        )
        if self._actor is not self.policy:
            self._actor.load_state_dict(self.policy.state_dict())
        if earlier is None:
            at_once([lambda: self._collect(buffer, callback)], networks)
            at_once([lambda: self._update(buffer)], networks)
        else:
            at_once(
                [lambda: self._collect(buffer, callback), lambda: self._update(earlier)], networks
            )
        if self._actor is not self.policy:
            # `reset` gives a buffer new arrays, so a shallow copy will do.
            self._full, self._spare = buffer, earlier or copy.copy(buffer)

    def _update(self, buffer: Any) -> None:
        whole = self._update_share == 1
        self.rollout_buffer = buffer if whole else SubsampledBuffer(buffer, self._update_share)  # type: ignore[assignment]
        self.train()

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
            following, rewards, dones, infos = env.step(actions)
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
