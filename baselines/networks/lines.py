"""Quinta's network. It rates a point by the four lines through it, whatever the board's size.

A small MLP turns each line pattern into a vector, a point's vectors are summed, and a head gives
its logit. Points far from every stone share one logit, which saves most of the work.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from quintaquark.baselines.networks.base import Network, Output, as_int8, mlp, pool
from quintaquark.baselines.networks.line_codes import (
    NEIGHBOURS,
    PATTERNS,
    SCORES,
    TABLE_ROWS,
    compact,
    sight,
)


class _SumBags(torch.autograd.Function):
    """`embedding_bag`, whose own backward pass sorts the indices and takes most of a minibatch."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, bags: Tensor, users: Tensor, starts: Tensor) -> Tensor:
        ctx.save_for_backward(users, starts)
        return functional.embedding_bag(bags, table.detach(), mode="sum")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        users, starts = ctx.saved_tensors
        summed = functional.embedding_bag(users, gradient.contiguous(), starts, mode="sum")
        return summed, None, None, None


class LineNetwork(Network):
    game = "quinta"
    encodings = ("point",)
    squares: Tensor

    def __init__(self, width: int = 32) -> None:
        super().__init__(width)
        self.pattern = mlp(NEIGHBOURS * 4, 2 * width, 2 * width, width)
        self.score = nn.Parameter(torch.zeros(SCORES, width))
        self.mix = nn.Linear(width, width)
        self.logit = nn.Linear(width, 1)
        self.far_logit = nn.Parameter(torch.tensor(-8.0))
        self.summary_size = 2 * width
        self.value = mlp(self.summary_size, 2 * width, 1)
        squares = functional.one_hot(torch.from_numpy(PATTERNS), 4).float()
        self.register_buffer("squares", squares, persistent=False)
        self._baked: tuple[Tensor, Tensor] | None = None

    def _table(self, rows: Any) -> Tensor:
        split = int(np.searchsorted(rows, len(PATTERNS)))
        squares = self.squares[self.tensor(rows[:split])]
        both_ways = self.pattern(torch.stack([squares, squares.flip(1)]).flatten(2)).sum(0)
        return torch.cat([both_ways, self.score[self.tensor(rows[split:] - len(PATTERNS))]])

    def _baked_table(self) -> Tensor:
        """The whole table, kept for as long as the weights stay the same."""
        weights = nn.utils.parameters_to_vector([self.score, *self.pattern.parameters()])
        baked = self._baked
        if baked is None or baked[0].device != weights.device or not torch.equal(baked[0], weights):
            baked = self._baked = weights, self._table(np.arange(TABLE_ROWS))
        return baked[1]

    def forward(self, observation: Tensor) -> Output:
        positions, points = len(observation), observation.shape[-1] ** 2
        bags, places, offsets = sight(as_int8(observation))
        if torch.is_grad_enabled():
            rows, *indices = compact(bags)
            summed = _SumBags.apply(self._table(rows), *map(self.tensor, indices))  # type: ignore[no-untyped-call]
        else:
            summed = functional.embedding_bag(self.tensor(bags), self._baked_table(), mode="sum")
        features = self.mix(summed.relu()).relu_()
        logits = self.far_logit.expand(positions * points).index_copy(
            0, self.tensor(places), self.logit(features)[:, 0]
        )
        summary = torch.cat(
            [pool(features, self.tensor(offsets), mode) for mode in ("max", "mean")], 1
        )
        return Output(logits.view(positions, 1, points), self.value(summary)[:, 0], summary)
