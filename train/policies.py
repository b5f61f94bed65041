"""Our networks as Stable-Baselines3 policies and feature extractors.

Users' saved models name these classes, so they must not move.
"""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, create_mlp
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from quintaquark.baselines import spaces as env_spaces
from quintaquark.baselines.layers_torch import Network
from quintaquark.baselines.networks import OwnNetwork, stated_encoding
from quintaquark.baselines.quark.networks.torch_modules import GridNetwork, PieceNetwork
from quintaquark.baselines.quinta.networks.torch_modules import GraphNetwork, LineNetwork
from quintaquark.common.errors import UsageError
from quintaquark.envs.options import ENV_SPECS
from quintaquark.games import make_game
from quintaquark.games.encoding import Encoding
from quintaquark.games.quark.rules import FACINGS, SLOTS
from quintaquark.games.quinta.lines import MAX_SIZE, MIN_SIZE

# Finite, so that a masked choice adds 0 to the entropy and not NaN.
_MASKED = -1e9


class FactoredDistribution(MaskableDistribution):
    """Independent choices, held as one (batch, factors, choices) tensor."""

    def __init__(
        self, logits: Tensor, action_masks: Any = None, generator: torch.Generator | None = None
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._unmasked, self._generator = logits, generator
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
        """As one torch distribution. TRPO's divergence is then the sum over the factors."""
        choices = torch.distributions.Categorical(
            logits=self.logits.squeeze(1), validate_args=False
        )
        return choices if self.logits.shape[1] == 1 else torch.distributions.Independent(choices, 1)

    @distribution.setter
    def distribution(self, _: Any) -> None:
        """The base class clears this attribute."""

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.log_probs(actions).sum(1)

    def log_probs(self, actions: Tensor) -> Tensor:
        """By factor, like `entropies`."""
        return self.logits.gather(2, actions.long().view(len(actions), -1, 1))[..., 0]

    def entropy(self) -> Tensor:
        return self.entropies().sum(1)

    def entropies(self) -> Tensor:
        return -(self.logits.exp() * self.logits).sum(2)

    def sample(self) -> Tensor:
        cumulative = self.logits.exp().cumsum(2)
        totals = cumulative[..., -1:]
        samples = torch.empty_like(cumulative[..., :1]).uniform_(generator=self._generator) * totals
        return (cumulative <= samples).sum(2).clamp(max=cumulative.shape[2] - 1)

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


def _shape(space: spaces.Space[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {name: _shape(part) for name, part in space.items()}
    return space.shape


def _require_readable(
    reader: object,
    env_id: str,
    observation_space: spaces.Space[Any],
    action_space: spaces.Space[Any] | None = None,
) -> None:
    """Refuse spaces other than those of `env_id`. The networks' kernels check no index."""
    spec, found = ENV_SPECS[env_id], _shape(observation_space)
    # A feature extractor has no say in the actions, so it reads every encoding of its game.
    specs = [spec] if action_space else [one for one in ENV_SPECS.values() if one.game == spec.game]
    size = found[-1] if isinstance(found, tuple) and found else 0
    sized = spec.game == "quinta" and MIN_SIZE <= size <= MAX_SIZE
    game = make_game(spec.game, **({"size": size} if sized else {}))
    encodings = [game.get_encoding(one.encodings[0]) for one in specs]
    shapes = [_shape(env_spaces.observation_space(encoding)) for encoding in encodings]
    if isinstance(found, dict) and isinstance(shapes[0], dict):
        found = {name: found[name] for name in found if name in shapes[0]}  # others go unread
    if found not in shapes:
        problem = f"observations of shape {shapes[0]}, not {_shape(observation_space)}"
    elif action_space and not _same_actions(action_space, encodings[0]):
        problem = f"actions {env_spaces.action_space(encodings[0])}, not {action_space}"
    else:
        return
    raise UsageError(
        f"{type(reader).__name__} is for {env_id}, with {problem}: remove the wrappers that "
        'change them and any observation="flat", or use a network of your own'
    )


def _same_actions(space: spaces.Space[Any], encoding: Encoding) -> bool:
    choices = getattr(space, "nvec", getattr(space, "n", None))
    return space.shape == encoding.action_shape and bool(np.all(choices == encoding.choices))


def _piece_actions(reader: object, stated: str | None, given: str | None) -> str:
    """How the `pieces` network orders a piece's logits: as the environment's actions do."""
    # Older saved spaces state no encoding, and their networks were built for "rotate".
    own = "rotate" if stated in (None, "rotate") else "face"
    if stated in ("rotate", "face") and given not in (None, own):
        raise UsageError(
            f"{type(reader).__name__} is given actions={given!r}, but the environment has "
            f"{stated!r}: leave it out of policy_kwargs"
        )
    return given or own


class NetworkPolicy(MaskableActorCriticPolicy):
    """A policy for MaskablePPO or PPO whose network gives logits and values in one pass."""

    _network_class: ClassVar[Callable[..., Network]]
    _env_id: ClassVar[str]
    #: Set beside a network that gives logits alone.
    critic: nn.Module | None
    #: What actions are sampled with, if not torch's own generator.
    generator: torch.Generator | None = None
    #: The most entropy, in nats, that a choice is credited with in training.
    max_entropy = torch.inf

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        use_sde: bool = False,
        weight_decay: float = 0.0,
        optimizer_class: type[torch.optim.Optimizer] = torch.optim.AdamW,
        optimizer_kwargs: dict[str, Any] | None = None,
        **network_options: Any,
    ) -> None:
        # The parent's constructor would build an MLP that is never used.
        BasePolicy.__init__(
            self,
            observation_space,
            action_space,
            optimizer_class=optimizer_class,
            optimizer_kwargs=optimizer_kwargs,
        )
        if use_sde:
            raise UsageError(f"{type(self).__name__} has discrete actions: leave use_sde out")
        if weight_decay and self.optimizer_kwargs.get("weight_decay"):
            raise UsageError(f"{type(self).__name__} is given weight_decay twice: keep one")
        self._network_options, self._weight_decay = network_options, weight_decay
        self.network, self.critic = self._build_networks(**network_options)
        options: dict[str, Any] = {"lr": lr_schedule(1), "weight_decay": 0.0}
        if optimizer_class is torch.optim.AdamW:
            # The fused kernel trusts the layout of each weight, which a user's module may change.
            fusable = not isinstance(self.network, OwnNetwork)
            options |= {"eps": 1e-5, "fused": fusable and "foreach" not in self.optimizer_kwargs}
        options |= self.optimizer_kwargs | ({"weight_decay": weight_decay} if weight_decay else {})
        self.optimizer = optimizer_class(self.parameters(), **options)

    def _build_networks(self, **options: Any) -> tuple[Network, nn.Module | None]:
        _require_readable(self, self._env_id, self.observation_space, self.action_space)
        network_class = type(self)._network_class
        known = inspect.signature(network_class).parameters
        if unknown := options.keys() - known.keys():
            raise UsageError(
                f"{type(self).__name__} builds its own network, and takes no "
                f"{', '.join(sorted(unknown))}: its policy_kwargs are {', '.join(known)}, "
                "optimizer_class, optimizer_kwargs and weight_decay"
            )
        return network_class(**options), None

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "lr_schedule": self._dummy_schedule,
            "weight_decay": self._weight_decay,
            "optimizer_class": self.optimizer_class,
            "optimizer_kwargs": self.optimizer_kwargs,
            **self._network_options,
        }

    def logits_and_values(self, obs: Any) -> tuple[Tensor, Tensor]:
        output = self.network(obs)
        return output.logits, output.values[:, None] if self.critic is None else self.critic(obs)

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logits, values = self.logits_and_values(obs)
        distribution = FactoredDistribution(logits, action_masks, self.generator)
        actions = distribution.get_actions(deterministic)
        shaped = actions.reshape(-1, *self.action_space.shape or ())
        return shaped, values, distribution.log_prob(actions)

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logits, values = self.logits_and_values(obs)
        distribution = FactoredDistribution(logits, action_masks)
        entropies = distribution.entropies().clamp(max=self.max_entropy)
        return values, distribution.log_prob(actions), entropies.sum(1)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> FactoredDistribution:
        return FactoredDistribution(self.network(obs).logits, action_masks)

    def predict_values(self, obs: Any) -> Tensor:
        return self.logits_and_values(obs)[1]


class QuintaPolicy(NetworkPolicy):
    """The `lines` network, as a policy for MaskablePPO or PPO on `Quinta-v1` of any size.

    It reads the environment's own observations, and refuses stacked or normalised ones.

    Args:
        observation_space: Given by the algorithm, like `action_space`, `lr_schedule` and `use_sde`.
        weight_decay: The optimiser's, from `policy_kwargs`.
        optimizer_class: Likewise, such as `Soap`. The default is AdamW.
        optimizer_kwargs: Likewise.
        **network_options: From `policy_kwargs`: `width`, 32 by default.
    """

    _network_class, _env_id = LineNetwork, "Quinta-v1"


class QuintaGraphPolicy(NetworkPolicy):
    """The `graph` network, as a policy for MaskablePPO or PPO on `Quinta-v1` of any size.

    It reads the environment's own observations, and refuses stacked or normalised ones.

    Args:
        observation_space: Given by the algorithm, like `action_space`, `lr_schedule` and `use_sde`.
        weight_decay: The optimiser's, from `policy_kwargs`.
        optimizer_class: Likewise, such as `Soap`. The default is AdamW.
        optimizer_kwargs: Likewise.
        **network_options: From `policy_kwargs`: `width` and `depth`, by default 32 and 3.
    """

    _network_class, _env_id = GraphNetwork, "Quinta-v1"


class QuarkPolicy(NetworkPolicy):
    """The `pieces` network, as a policy for MaskablePPO or PPO on `Quark-v1`.

    It reads the environment's own observations, and refuses stacked or normalised ones.

    Args:
        observation_space: Given by the algorithm, like `action_space`, `lr_schedule` and `use_sde`.
        weight_decay: The optimiser's, from `policy_kwargs`.
        optimizer_class: Likewise, such as `Soap`. The default is AdamW.
        optimizer_kwargs: Likewise.
        **network_options: From `policy_kwargs`: `width`, 32 by default; `sight`, none by default;
            and `actions`, by default the environment's.
    """

    _network_class, _env_id = PieceNetwork, "Quark-v1"

    def _build_networks(self, **options: Any) -> tuple[Network, nn.Module | None]:
        options["actions"] = _piece_actions(self, stated_encoding(self), options.get("actions"))
        return super()._build_networks(**options)


class QuarkGridPolicy(NetworkPolicy):
    """The `grid` network, as a policy for MaskablePPO or PPO on `QuarkGrid-v1`.

    It reads the environment's own observations, and refuses stacked or normalised ones.

    Args:
        observation_space: Given by the algorithm, like `action_space`, `lr_schedule` and `use_sde`.
        weight_decay: The optimiser's, from `policy_kwargs`.
        optimizer_class: Likewise, such as `Soap`. The default is AdamW.
        optimizer_kwargs: Likewise.
        **network_options: From `policy_kwargs`: `width`, 32 by default.
    """

    _network_class, _env_id = GridNetwork, "QuarkGrid-v1"


class OwnNetworkPolicy(NetworkPolicy):
    """A user's `module:Class` in our recipes. Its one option is the run's `model_config`."""

    def _build_networks(self, **options: Any) -> tuple[Network, nn.Module | None]:
        network = OwnNetwork(options["model_config"])
        return network, _Critic(self.observation_space) if network.value_shape is None else None


class _Critic(nn.Module):
    """Stable-Baselines3's default value network: two layers of 64 over the flat observation."""

    highs: Tensor

    def __init__(self, space: spaces.Space[Any]) -> None:
        super().__init__()
        flat: Any = spaces.flatten_space(space)
        self.register_buffer("highs", torch.tensor(flat.high, dtype=torch.float32), False)
        self.layers = nn.Sequential(*create_mlp(len(flat.high), 1, [64, 64], nn.Tanh))

    def forward(self, obs: Any) -> Tensor:
        parts = [obs[name] for name in sorted(obs)] if isinstance(obs, dict) else [obs]
        values: Tensor = self.layers(torch.cat([one.flatten(1) for one in parts], 1) / self.highs)
        return values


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
    """The `lines` network, as the `features_extractor_class` of a stock policy on `Quinta-v1`.

    Args:
        observation_space: The environment's own, which the policy passes.
        width: The network's, from `features_extractor_kwargs`.
    """

    def __init__(self, observation_space: spaces.Box, width: int = 32) -> None:
        _require_readable(self, "Quinta-v1", observation_space)
        super().__init__(observation_space, LineNetwork(width), observation_space.shape[-1] ** 2)


class QuarkFeatures(_NetworkFeatures):
    """The `pieces` network, as the `features_extractor_class` of a stock policy on Quark.

    Args:
        observation_space: The environment's own, which the policy passes.
        width: The network's, from `features_extractor_kwargs`.
        actions: "face" or "rotate", likewise. By default it is the environment's.
    """

    def __init__(
        self, observation_space: spaces.Dict, width: int = 32, actions: str | None = None
    ) -> None:
        _require_readable(self, "Quark-v1", observation_space)
        stated = getattr(observation_space["pieces"], "encoding", None)
        actions = _piece_actions(self, stated, actions)
        super().__init__(observation_space, PieceNetwork(width, actions), SLOTS * FACINGS)
