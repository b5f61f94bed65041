"""Independent PPO on `QuarkTeam-v0`: each piece has its own reward, value and probability ratio.

The three classes here let Stable-Baselines3's own MaskablePPO treat each living piece as a sample.
"""

from typing import Any

import numpy as np
from sb3_contrib.common.maskable.buffers import MaskableDictRolloutBuffer
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from torch import Tensor, nn

from quintaquark.baselines.layers_torch import Network
from quintaquark.common.errors import UsageError
from quintaquark.games.quark.rules import SLOTS
from quintaquark.train.config import TeamSettings
from quintaquark.train.policies import FactoredDistribution, OwnNetworkPolicy

#: Makes the strongest piece of a full army worth 1.
_SCALE = 15


class PieceRewards(VecEnvWrapper):
    """Gives a row of rewards for each environment, with 0 for the pieces that were dead."""

    def __init__(self, env: VecEnv, settings: TeamSettings) -> None:
        super().__init__(env)
        self._settings = settings

    def reset(self) -> Any:
        observation: Any = self.venv.reset()
        self._alive = observation["alive"]
        return observation

    def step_wait(self) -> Any:
        step: Any = self.venv.step_wait()
        observation, shared, dones, infos = step
        own = np.stack([info["piece_rewards"] for info in infos])
        own = np.where(own > 0, self._settings.capture_weight * own, own)
        rewards = _SCALE * (own + self._settings.shared_weight * shared[:, None]) * self._alive
        self._alive = observation["alive"]
        return observation, rewards, dones, infos


class PiecePolicy(OwnNetworkPolicy):
    """A dead piece's value is 0, so its own episode ends with its capture."""

    def _build_networks(self, **options: Any) -> tuple[Network, nn.Module | None]:
        network, critic = super()._build_networks(**options)
        if network.value_shape != (SLOTS,):
            raise UsageError(
                f"with a [team] section, the network must return values of shape (batch, {SLOTS}), "
                "one for each piece: add those, or set team=false"
            )
        return network, critic

    def _by_piece(self, obs: Any, masks: Any = None) -> tuple[FactoredDistribution, Tensor]:
        logits, values = self.network.by_factor(obs)  # type: ignore[operator]
        return FactoredDistribution(logits, masks, self.generator), values * obs["alive"]

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._by_piece(obs, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_probs(actions)

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        (distribution, values), alive = self._by_piece(obs, action_masks), obs["alive"] > 0
        return (
            values[alive],
            distribution.log_probs(actions)[alive],
            distribution.entropies()[alive],
        )

    def predict_values(self, obs: Any) -> Tensor:
        return self._by_piece(obs)[1]


class PieceBuffer(MaskableDictRolloutBuffer):
    """Estimates advantages as if each slot were an environment, and samples the living pieces."""

    _BY_PIECE = "rewards", "episode_starts", "values", "log_probs", "advantages", "returns"

    def reset(self) -> None:
        super().reset()
        for name in self._BY_PIECE:
            setattr(self, name, np.zeros((self.buffer_size, self.n_envs * SLOTS), np.float32))

    def add(  # type: ignore[override]
        self,
        obs: Any,
        action: Any,
        reward: Any,
        episode_start: Any,
        value: Tensor,
        log_prob: Tensor,
        action_masks: Any = None,
    ) -> None:
        flat = reward.ravel(), np.repeat(episode_start, SLOTS), value, log_prob.flatten()
        super().add(obs, action, *flat, action_masks=action_masks)

    def compute_returns_and_advantage(self, last_values: Tensor, dones: Any) -> None:
        super().compute_returns_and_advantage(last_values, np.repeat(dones, SLOTS))
        for name in self._BY_PIECE:
            setattr(self, name, getattr(self, name).reshape(self.buffer_size, self.n_envs, SLOTS))

    def _get_samples(self, batch_inds: Any, env: Any = None) -> Any:
        samples = super()._get_samples(batch_inds, env)
        alive = samples.observations["alive"].flatten() > 0
        names = "old_values", "old_log_prob", "advantages", "returns"
        return samples._replace(**{name: getattr(samples, name)[alive] for name in names})
