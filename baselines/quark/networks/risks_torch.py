"""Quark's value network: for each piece, the chance that it is soon captured.

A position then gives up to 64 lessons, each about one neighbourhood, where a single value would
give one noisy sum. `champion/turns.py` finds the turn that the network likes best.
"""

from typing import Any

import torch
from torch import Tensor, nn

from quintaquark.baselines.layers import transposed
from quintaquark.baselines.layers_torch import Network, mlp, rectify, sum_bags
from quintaquark.baselines.quark.networks.risks import TABLE_ROWS, bags_of


class RiskNetwork(Network):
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
