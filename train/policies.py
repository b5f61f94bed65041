"""Our networks as Stable-Baselines3 policies and feature extractors.

Users' saved models name these classes, so they must not move.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from quintaquark.baselines.layers_torch import Network, Output
from quintaquark.baselines.quark.networks.grid_torch import GridNetwork
from quintaquark.baselines.quark.networks.pieces_torch import PieceNetwork
from quintaquark.baselines.quinta.networks.lines_torch import LineNetwork
from quintaquark.common.errors import UsageError
from quintaquark.games.quark.rules import FACINGS, SLOTS, SQUARES

# Finite, so that a masked choice adds 0 to the entropy and not NaN.
_MASKED = -1e9


class FactoredDistribution(MaskableDistribution):
    """Independent choices, held as one (batch, factors, choices) tensor."""

    def __init__(self, logits: Tensor, action_masks: Any = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._unmasked = logits
        self.apply_masking(action_masks)

    def apply_masking(self, masks: Any) -> None:
        logits = self._unmasked
        if masks is not None:
            allowed = torch.as_tensor(masks, device=logits.device).reshape(logits.shape)
            logits = logits.masked_fill(allowed == 0, _MASKED)
        # torch's softmax is slow along a short last axis, so many factors go last instead.
        axis = 1 if logits.shape[1] > logits.shape[2] else 2
        self.logits = logits.transpose(axis, 2).log_softmax(axis).transpose(axis, 2)

    @property
    def distribution(self) -> Any:
        return torch.distributions.Categorical(logits=self.logits, validate_args=False)

    @distribution.setter
    def distribution(self, _: Any) -> None:
        """The base class clears this attribute."""

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.logits.gather(2, actions.long().view(len(actions), -1, 1)).sum((1, 2))

    def entropy(self) -> Tensor:
        return -(self.logits.exp() * self.logits).sum((1, 2))

    def sample(self) -> Tensor:
        cumulative = self.logits.exp().cumsum(2)
        lots = torch.rand_like(cumulative[..., :1]) * cumulative[..., -1:]
        return (cumulative <= lots).sum(2).clamp(max=cumulative.shape[2] - 1)

    def mode(self) -> Tensor:
        return self.logits.argmax(2)

    def proba_distribution_net(self, *args: Any, **kwargs: Any) -> nn.Module:
        return nn.Identity()

    def proba_distribution(self, action_logits: Tensor) -> Self:
        self._unmasked = action_logits
        self.apply_masking(None)
        return self

    def actions_from_params(self, action_logits: Tensor, deterministic: bool = False) -> Tensor:
        return self.proba_distribution(action_logits).get_actions(deterministic)

    def log_prob_from_params(self, action_logits: Tensor) -> tuple[Tensor, Tensor]:
        actions = self.actions_from_params(action_logits)
        return actions, self.log_prob(actions)


class NetworkPolicy(MaskableActorCriticPolicy):
    """A policy for MaskablePPO or PPO whose network gives logits and values in one pass."""

    _make_network: ClassVar[Callable[..., Network]]
    _env_id: ClassVar[str]
    #: The shape of an action, and the dimensions of an observation (none for a dict).
    _shapes: ClassVar[tuple[tuple[int, ...], int]]

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        use_sde: bool = False,
        weight_decay: float = 0.0,
        **network_options: Any,
    ) -> None:
        # The parent's constructor would build an MLP that is never used.
        BasePolicy.__init__(self, observation_space, action_space)
        self._network_options = network_options
        self.network = type(self)._make_network(**network_options)
        if (action_space.shape, len(observation_space.shape or ())) != self._shapes:
            raise UsageError(f"{type(self).__name__} is for {self._env_id}, with its own spaces")
        self.optimizer = torch.optim.AdamW(
            self.parameters(), lr_schedule(1), eps=1e-5, weight_decay=weight_decay, fused=True
        )

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "lr_schedule": self._dummy_schedule,
            "weight_decay": self.optimizer.defaults["weight_decay"],
            **self._network_options,
        }

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        output = self.network(obs)
        distribution = FactoredDistribution(output.logits, action_masks)
        actions = distribution.get_actions(deterministic)
        shaped = actions.reshape(-1, *self.action_space.shape or ())
        return shaped, output.values[:, None], distribution.log_prob(actions)

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        output = self.network(obs)
        distribution = FactoredDistribution(output.logits, action_masks)
        return output.values[:, None], distribution.log_prob(actions), distribution.entropy()

    def get_distribution(self, obs: Any, action_masks: Any = None) -> FactoredDistribution:
        return FactoredDistribution(self.network(obs).logits, action_masks)

    def predict_values(self, obs: Any) -> Tensor:
        output: Output = self.network(obs)
        return output.values[:, None]


class QuintaPolicy(NetworkPolicy):
    """Line patterns. `policy_kwargs` may set `width`."""

    _make_network, _env_id, _shapes = LineNetwork, "Quinta-v0", ((), 3)


class QuarkPolicy(NetworkPolicy):
    """One MLP for all pieces. `policy_kwargs` may set `width`, and the environment's `actions`."""

    _make_network, _env_id, _shapes = PieceNetwork, "Quark-v0", ((SLOTS,), 0)


class QuarkGridPolicy(NetworkPolicy):
    """Convolutions. `policy_kwargs` may set `width`."""

    _make_network, _env_id, _shapes = GridNetwork, "QuarkGrid-v0", ((SQUARES,), 0)


class _NetworkFeatures(BaseFeaturesExtractor):
    """A rating of each choice and a summary of the position, for a stock policy's own heads."""

    def __init__(
        self, observation_space: spaces.Space[Any], network: Network, choices: int
    ) -> None:
        super().__init__(observation_space, choices + network.summary_size)
        self.network = network

    def forward(self, observations: Any) -> Tensor:
        output = self.network(observations)
        return torch.cat([output.logits.flatten(1).tanh(), output.summary], 1)


class QuintaFeatures(_NetworkFeatures):
    def __init__(self, observation_space: spaces.Box, width: int = 32) -> None:
        super().__init__(observation_space, LineNetwork(width), observation_space.shape[-1] ** 2)


class QuarkFeatures(_NetworkFeatures):
    def __init__(
        self, observation_space: spaces.Dict, width: int = 32, actions: str = "rotate"
    ) -> None:
        super().__init__(observation_space, PieceNetwork(width, actions), SLOTS * FACINGS)
