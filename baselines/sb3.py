"""A model that a user's own script saved. The `.zip` holds pickles, so loading it runs code."""

import hashlib
import math
from pathlib import Path
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.save_util import load_from_zip_file
from torch import Tensor

from quintaquark.baselines.network_player import as_tensors
from quintaquark.baselines.policy_player import PolicyPlayer
from quintaquark.common.errors import one_of
from quintaquark.games import Game, UsageError
from quintaquark.games.quark.rules import FACINGS, SIZE, SLOTS, SQUARES

_QUARK_ENCODINGS = {(SLOTS,): ("rotate", "face"), (SQUARES,): ("grid",), (): ("sequential",)}


def _load_policy(path: Path) -> Any:
    """The policy alone, which is all that playing needs, whatever algorithm trained it."""
    try:
        data, parameters, _ = load_from_zip_file(path, device="cpu")
        assert data is not None, "it holds no data"
        with torch.random.fork_rng(devices=[]):
            policy = data["policy_class"](
                data["observation_space"],
                data["action_space"],
                lambda _: 0.0,
                **data["policy_kwargs"],
            )
        policy.load_state_dict(parameters["policy"])
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        raise UsageError(f"cannot load {path} as a Stable-Baselines3 model: {reason}") from error
    return policy.eval()


class Sb3Player(PolicyPlayer):
    """Illegal moves are masked out, even for a model that was trained without masks."""

    least_temperature = 0.0

    def __init__(
        self,
        path: Path,
        game: str,
        seed: int | None,
        temperature: float = 0,
        actions: str | None = None,
    ) -> None:
        self.policy = _load_policy(path)
        self.weights_hash = hashlib.sha256(path.read_bytes()).hexdigest()
        space = self.policy.action_space
        encodings: tuple[str, ...]
        if isinstance(space, spaces.Discrete) and space.n != FACINGS:
            trained_for, size, encodings = "quinta", math.isqrt(int(space.n)), ("point",)
        else:
            trained_for, size, encodings = "quark", SIZE, _QUARK_ENCODINGS.get(space.shape, ())
        if not encodings or (trained_for == "quinta" and size**2 != space.n):
            raise UsageError(f"{path} was not trained for {game}: its actions are {space}")
        if trained_for != game:
            raise UsageError(f"{path} was trained for {trained_for}, not for {game}")
        one_of("actions", actions or encodings[0], encodings)
        super().__init__(str(path), game, seed, actions or encodings[0], temperature)
        self.size = size

    def check(self, game: Game) -> None:
        super().check(game)
        ours = sum(high.size for high in game.get_encoding(self.encoding).highs.values())
        if spaces.flatdim(self.policy.observation_space) != ours:
            raise UsageError(
                f"{self.name} was trained on other observations than the environment's: "
                "give it as module:attribute, with your wrappers"
            )

    def _evaluate(self, observation: Any) -> tuple[Any, Any]:
        with torch.no_grad():
            logits, values = self._forward(as_tensors(observation))
        return logits.numpy(), values.numpy()

    def _forward(self, observation: Any) -> tuple[Tensor, Tensor]:
        space = self.policy.observation_space
        if isinstance(space, spaces.Box):  # perhaps behind FlattenObservation, which sorts keys
            if isinstance(observation, dict):
                observation = torch.cat(
                    [observation[key].flatten(1) for key in sorted(observation)], 1
                )
            observation = observation.reshape(-1, *space.shape)
        if hasattr(self.policy, "q_net"):
            q_values = self.policy.q_net(observation)
            return q_values, q_values.amax(1)
        distribution = self.policy.get_distribution(observation)
        parts = getattr(distribution, "distributions", None) or distribution.distribution
        logits = (
            torch.cat([part.logits for part in parts], 1)
            if isinstance(parts, list)
            else parts.logits
        )
        return logits, self.policy.predict_values(observation)
