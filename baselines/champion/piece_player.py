"""`PieceNetwork` in NumPy, as a player."""

from typing import Any

import numpy as np

from quintaquark.baselines.networks.activation import LEAK
from quintaquark.baselines.networks.checkpoint import Checkpoint
from quintaquark.baselines.networks.piece_features import FEATURES, describe
from quintaquark.baselines.networks.policy_player import PolicyPlayer
from quintaquark.games.encoding import Observation
from quintaquark.games.quark.rules import FACINGS, SLOTS


class PiecePlayer(PolicyPlayer):
    def __init__(
        self, name: str, checkpoint: Checkpoint, seed: int | None, temperature: float
    ) -> None:
        # The network rates facings, whichever encoding it was trained in.
        super().__init__(name, "quark", seed, "face", temperature)
        self._tensors = checkpoint.tensors

    def _layer(self, name: str, inputs: Any) -> Any:
        return inputs @ self._tensors[f"{name}.weight"].T + self._tensors[f"{name}.bias"]

    def _rectified(self, name: str, inputs: Any) -> Any:
        outputs = self._layer(name, inputs)
        return np.maximum(outputs, LEAK * outputs)

    def _evaluate(self, observation: Observation) -> tuple[Any, Any]:
        features, places, offsets = describe(observation["planes"], observation["pieces"])
        rated = self._rectified(
            "facing.2", self._rectified("facing.0", features.reshape(-1, FEATURES))
        )
        logits = np.zeros((len(offsets) * SLOTS, FACINGS), np.float32)
        logits[places] = self._layer("logit", rated).reshape(-1, FACINGS)
        pieces = self._rectified("piece", rated.reshape(len(places), FACINGS, -1).sum(1))
        summary = np.add.reduceat(pieces, offsets) / SLOTS
        return logits, self._layer("value.2", self._rectified("value.0", summary))
