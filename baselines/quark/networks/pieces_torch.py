"""Quark's network: one small MLP rates every facing of every living piece."""

import torch
from torch import Tensor, nn

from quintaquark.baselines.layers_torch import Network, Output, as_int8, mlp, pool, rectify
from quintaquark.baselines.quark.networks.pieces import FEATURES, describe
from quintaquark.common.errors import one_of
from quintaquark.games.quark.encoding import FACING
from quintaquark.games.quark.rules import FACINGS, SLOTS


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
        pieces = observation["pieces"]
        features, places, offsets = describe(as_int8(observation["planes"]), as_int8(pieces))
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
