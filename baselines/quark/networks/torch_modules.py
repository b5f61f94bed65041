"""Quark's networks in torch, for training."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from quintaquark.baselines.layers import transposed
from quintaquark.baselines.layers_torch import (
    Network,
    Output,
    checked_int8,
    mlp,
    pool,
    rectify,
    sum_bags,
    unreadable,
)
from quintaquark.baselines.quark.networks.pieces import FEATURES, piece_features
from quintaquark.baselines.quark.networks.risks import TABLE_ROWS, bags_of
from quintaquark.common.errors import one_of
from quintaquark.games.quark.encoding import FACING, FOE_STRENGTH, OWN_STRENGTH, PROGRESS, encoding
from quintaquark.games.quark.rules import FACINGS, SLOTS, SQUARES, STRENGTHS
from quintaquark.games.rules import Int8s

_SIDES = 2
#: Two plain layers see the fight around a piece; the dilated one sees where to go.
_DILATIONS = (1, 1, 3)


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
    """One small MLP rates every facing of every living piece, from the features of `pieces.py`."""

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
        features, places, offsets = piece_features(*checked_arrays(observation))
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


class GridNetwork(Network):
    """A convolutional network for the grid encoding. It sees the strengths and nothing else."""

    def __init__(self, width: int = 32) -> None:
        super().__init__(width)
        # A plane for each side and strength, each side's strength as a number, and one of ones.
        inputs = _SIDES * (len(STRENGTHS) + 1) + 1
        self.layers = nn.ModuleList(
            nn.Conv2d(width if depth else inputs, width, 3, padding=dilation, dilation=dilation)
            for depth, dilation in enumerate(_DILATIONS)
        )
        self.logit = mlp(width, 2 * width, FACINGS)
        self.summary_size = width
        self.value = mlp(width, width, 1)

    def forward(self, observation: dict[str, Tensor]) -> Output:
        checked_arrays(observation)
        strengths = observation["planes"][:, [OWN_STRENGTH, FOE_STRENGTH]].float()
        kinds = [(strengths == strength).float() for strength in STRENGTHS]
        planes = torch.cat([*kinds, strengths / 4, torch.ones_like(strengths[:, :1])], 1)
        features = rectify(self.layers[0](planes.contiguous(memory_format=torch.channels_last)))
        for layer in self.layers[1:]:
            features = features + rectify(layer(features))
        squares = features.permute(0, 2, 3, 1).reshape(-1, SQUARES, self.width)
        # The head runs only where there is a piece to turn.
        own = strengths[:, 0].flatten().nonzero()[:, 0]
        logits = squares.new_zeros(len(squares) * SQUARES, FACINGS)
        logits = logits.index_copy(0, own, self.logit(squares.flatten(0, 1).index_select(0, own)))
        summary = squares.mean(1)
        return Output(logits.view(-1, SQUARES, FACINGS), self.value(summary)[:, 0], summary)


class RiskNetwork(Network):
    """For each piece, the probability that it is soon captured. `risks.py` describes it."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.table = nn.Parameter(torch.randn(TABLE_ROWS, width) / 20)
        self.risk = mlp(width, width // 2, 1)
        nn.init.constant_(self.risk.get_parameter("2.bias"), -3)

    def forward(self, squares: Any, kinds: Any) -> Tensor:
        """The logits of the living pieces, in order, from arrays of (positions, PIECES)."""
        rows, starts = bags_of(squares, kinds)
        users, user_starts = map(self.tensor, transposed(rows, starts, TABLE_ROWS))
        summed = sum_bags(
            self.table, (self.tensor(rows), self.tensor(starts)), (users, user_starts)
        )
        logits: Tensor = self.risk(rectify(summed))
        return logits[:, 0]
