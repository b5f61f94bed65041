"""The player of a `pieces` network without torch, such as Quark's `champion-v0`."""

from typing import Any

import numpy as np

from quintaquark.baselines.checkpoints import Checkpoint
from quintaquark.baselines.layers import LEAK
from quintaquark.baselines.player import BatchPlayer, Decision, Memories
from quintaquark.baselines.quark.networks.pieces import FEATURES, piece_features
from quintaquark.baselines.spaces import TIE_BREAKING, masked, policy_of, sample
from quintaquark.common.rng import counter_hashes
from quintaquark.games import Batch
from quintaquark.games.encoding import Observation
from quintaquark.games.quark.rules import FACINGS, SLOTS
from quintaquark.games.rules import Int64s


class PiecePlayer(BatchPlayer):
    value_scale = "return"

    def __init__(self, name: str, checkpoint: Checkpoint, seed: int | None) -> None:
        super().__init__(name, "quark", seed)
        self._tensors = checkpoint.tensors

    def _decide(self, games: Batch, seeds: Int64s, full: bool, memories: Memories) -> Decision:
        decision = Decision.blank(len(games), games[0] if full else None)
        if len(rows := np.flatnonzero(~games.over)):
            # The network rates facings, whichever encoding it was trained in.
            pending = games.select(rows, encoding="face")
            observation, masks = pending.observe()
            logits, decision.values[rows] = self._evaluate(observation)
            logits = masked(logits, masks, FACINGS)
            actions = sample(logits, TIE_BREAKING, counter_hashes(seeds[rows], 0))
            decision.codes[rows] = pending.decode_actions(pending.encoding.id, actions)[1]
            if decision.policy is not None:
                for row, own in zip(rows.tolist(), logits, strict=True):
                    decision.policy[row] = policy_of(games[row], "face", own)
        return decision

    def _layer(self, name: str, inputs: Any) -> Any:
        return inputs @ self._tensors[f"{name}.weight"].T + self._tensors[f"{name}.bias"]

    def _hidden_layer(self, name: str, inputs: Any) -> Any:
        outputs = self._layer(name, inputs)
        return np.maximum(outputs, LEAK * outputs)

    def _evaluate(self, observation: Observation) -> tuple[Any, Any]:
        features, places, offsets = piece_features(observation["planes"], observation["pieces"])
        hidden = self._hidden_layer("facing.0", features.reshape(-1, FEATURES))
        by_facing = self._hidden_layer("facing.2", hidden)
        logits = np.zeros((len(offsets) * SLOTS, FACINGS), np.float32)
        logits[places] = self._layer("logit", by_facing).reshape(-1, FACINGS)
        pieces = self._hidden_layer("piece", by_facing.reshape(len(places), FACINGS, -1).sum(1))
        summary = np.add.reduceat(pieces, offsets) / SLOTS
        return logits, self._layer("value.2", self._hidden_layer("value.0", summary))[:, 0]
