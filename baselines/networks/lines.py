"""Quinta's network. It rates a point by the four lines through it, whatever the board's size.

A small MLP turns each line pattern into a vector, and a point's vectors are summed. Points that
share a promising row then pass each other a message, which shows a threat's follow-up. Points far
from every stone share one logit, which saves most of the work.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from quintaquark.baselines.networks.base import Network, Output, as_int8, mlp, pool, rectify
from quintaquark.baselines.networks.line_codes import (
    FIRST_SCORE,
    LINK_KINDS,
    MESSAGE,
    MESSAGE_SCALE,
    NEIGHBOURS,
    PATTERNS,
    SCORES,
    TABLE_ROWS,
)
from quintaquark.baselines.networks.line_inputs import compact, line_inputs

Bags = tuple[Tensor, Tensor | None]


class _SumBags(torch.autograd.Function):
    """`embedding_bag`, given its transpose: its own backward pass sorts, and takes far longer."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, bags: Bags, transposed: Bags) -> Tensor:
        ctx.transposed = transposed
        return functional.embedding_bag(bags[0], rows.detach(), bags[1], mode="sum")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        indices, offsets = ctx.transposed
        return (
            functional.embedding_bag(indices, gradient.contiguous(), offsets, mode="sum"),
            None,
            None,
        )


_sum_bags: Any = _SumBags.apply


class LineNetwork(Network):
    squares: Tensor

    def __init__(self, width: int = 32) -> None:
        super().__init__(width)
        self.pattern = mlp(NEIGHBOURS * 4, 2 * width, 2 * width, width)
        self.score = nn.Parameter(torch.zeros(SCORES, width))
        self.send = nn.Linear(width, LINK_KINDS * MESSAGE)
        self.receive = nn.Linear(LINK_KINDS * MESSAGE, width, bias=False)
        self.mix = nn.Linear(width, width)
        self.logit = nn.Linear(width, 1)
        self.far_logit = nn.Parameter(torch.tensor(-8.0))
        self.summary_size = 2 * width
        self.value = mlp(self.summary_size, 2 * width, 1)
        squares = functional.one_hot(torch.from_numpy(PATTERNS), 4).float()
        self.register_buffer("squares", squares, persistent=False)
        self._baked: tuple[Tensor, Tensor] | None = None

    def _table(self, rows: Any) -> Tensor:
        split = int(np.searchsorted(rows, FIRST_SCORE))
        squares = self.squares[self.tensor(rows[:split])]
        both_ways = self.pattern(torch.stack([squares, squares.flip(1)]).flatten(2)).sum(0)
        return torch.cat([both_ways, self.score[self.tensor(rows[split:] - FIRST_SCORE)]])

    @torch.no_grad()
    def baked_table(self) -> Tensor:
        """The whole table, kept for as long as the weights stay the same."""
        weights = nn.utils.parameters_to_vector([self.score, *self.pattern.parameters()])
        baked = self._baked
        if baked is None or baked[0].device != weights.device or not torch.equal(baked[0], weights):
            baked = self._baked = weights, self._table(np.arange(TABLE_ROWS))
        return baked[1]

    def _summed_patterns(self, bags: Any) -> Tensor:
        if not torch.is_grad_enabled():
            return functional.embedding_bag(self.tensor(bags), self.baked_table(), mode="sum")
        rows, *indices = compact(bags)
        renumbered, users, starts = map(self.tensor, indices)
        summed: Tensor = _sum_bags(self._table(rows), (renumbered, None), (users, starts))
        return summed

    def forward(self, observation: Tensor) -> Output:
        positions, points = len(observation), observation.shape[-1] ** 2
        inputs = line_inputs(as_int8(observation))
        alone = rectify(self._summed_patterns(inputs.bags))
        # Links go both ways, so they are their own transpose.
        links = self.tensor(inputs.links), self.tensor(inputs.link_offsets)
        heard = _sum_bags(rectify(self.send(alone)).view(-1, MESSAGE), links, links)
        heard = heard.view(-1, LINK_KINDS * MESSAGE)
        features = rectify(
            self.mix(alone).addmm_(heard, self.receive.weight.T, alpha=MESSAGE_SCALE)
        )
        logits = self.far_logit.expand(positions * points).index_copy(
            0, self.tensor(inputs.places), self.logit(features)[:, 0]
        )
        offsets = self.tensor(inputs.offsets)
        summary = torch.cat([pool(features, offsets, mode) for mode in ("max", "mean")], 1)
        return Output(logits.view(positions, 1, points), self.value(summary)[:, 0], summary)
