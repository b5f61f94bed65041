"""Quark's network: one small MLP rates every facing of every living piece."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from quintaquark.baselines.layers_torch import (
    Network,
    Output,
    checked_int8,
    mlp,
    pool,
    rectify,
    unreadable,
)
from quintaquark.baselines.quark.networks.pieces import FEATURES, describe
from quintaquark.common.errors import one_of
from quintaquark.games.quark.encoding import FACING, PROGRESS, encoding
from quintaquark.games.quark.rules import FACINGS, SLOTS
from quintaquark.games.rules import Int8s


def checked_arrays(observation: Any) -> tuple[Int8s, Int8s]:
    """The planes and pieces of a batch of Quark's observations, as kernels take them."""
    if not isinstance(observation, Mapping) or not {"planes", "pieces"} <= observation.keys():
        raise unreadable('it is not a dict with "planes" and "pieces"')
    # The sequential encoding adds a plane and a column, which the networks pass over.
    sequential = np.shape(observation["planes"])[1:2] == (PROGRESS + 1,)
    highs = encoding("sequential" if sequential else "face", 1).highs
    planes, pieces = (checked_int8(observation[name], highs[name]) for name in ("planes", "pieces"))
    if len(planes) != len(pieces):
        raise unreadable(f"it has {len(planes)} boards and {len(pieces)} lists of pieces")
    return planes, pieces


class PieceNetwork(Network):
    def __init__(self, width: int = 32, actions: str = "rotate") -> None:
        super().__init__(width)
        one_of("actions", actions, ("rotate", "face"))
        self.rotates = actions == "rotate"
        self.facing = mlp(FEATURES, width, width)
        self.logit = nn.Linear(width, 1)
        self.piece = nn.Linear(width, width)
        self.summary_size = width
        self.value = mlp(width, width, 1)

    def forward(self, observation: dict[str, Tensor]) -> Output:
        features, places, offsets = describe(*checked_arrays(observation))
        pieces = observation["pieces"]
        rated = rectify(self.facing(self.tensor(features)))
        logits = rated.new_zeros(len(pieces) * SLOTS, FACINGS)
        logits = logits.index_copy(0, self.tensor(places), self.logit(rated)[..., 0])
        logits = logits.view(len(pieces), SLOTS, FACINGS)
        if self.rotates:
            turns = torch.arange(FACINGS, device=logits.device)
            logits = logits.gather(2, (pieces[..., FACING, None].long() + turns) % FACINGS)
        # A sum, since the prospects of a side are those of its pieces added up.
        summary = pool(rectify(self.piece(rated.sum(1))), self.tensor(offsets), "sum") / SLOTS
        return Output(logits, self.value(summary)[:, 0], summary)
