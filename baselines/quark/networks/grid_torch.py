"""A convolutional network for Quark's grid form. It is given the strengths and nothing else."""

import torch
from torch import Tensor, nn

from quintaquark.baselines.layers_torch import Network, Output, mlp, rectify
from quintaquark.baselines.quark.networks.pieces_torch import checked_arrays
from quintaquark.games.quark.encoding import FOE_STRENGTH, OWN_STRENGTH
from quintaquark.games.quark.rules import FACINGS, SQUARES, STRENGTHS

_SIDES = 2
#: Two plain layers see the fight around a piece; the dilated one sees where to go.
_DILATIONS = (1, 1, 3)


class GridNetwork(Network):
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
