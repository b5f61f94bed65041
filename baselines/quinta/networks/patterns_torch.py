"""What Quinta's networks share: a vector for each line pattern at the start, and their heads."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from quintaquark.baselines.layers import compact, transposed
from quintaquark.baselines.layers_torch import (
    Network,
    Output,
    checked_int8,
    mlp,
    sum_bags,
    unreadable,
)
from quintaquark.baselines.quinta.networks.patterns import (
    BAG,
    FIRST_SCORE,
    SCORES,
    TABLE_ROWS,
    pattern_inputs,
)
from quintaquark.games.quinta.encoding import encoding
from quintaquark.games.quinta.lines import MAX_SIZE, MIN_SIZE
from quintaquark.games.rules import Int8s


def checked_planes(observation: Any) -> Int8s:
    """A batch of Quinta's observations, of any board size, as kernels take it."""
    size = observation.shape[-1] if isinstance(observation, Tensor) and observation.ndim else 0
    if size and not MIN_SIZE <= size <= MAX_SIZE:
        raise unreadable(f"its shape is {tuple(observation.shape[1:])}, not (4, size, size)")
    return checked_int8(observation, encoding(size or MIN_SIZE).highs["planes"])


class PatternNetwork(Network):
    """A small MLP gives the vectors, the same for a line and its reverse."""

    inputs: Tensor

    def __init__(self, width: int, centres: int = 0) -> None:
        super().__init__(width)
        self.register_buffer("inputs", torch.from_numpy(pattern_inputs(centres)), persistent=False)
        self.pattern = mlp(self.inputs.shape[-1], 2 * width, 2 * width, width)
        self.score = nn.Parameter(torch.zeros(SCORES, width))
        self._baked: tuple[Tensor, Tensor] | None = None

    def add_heads(self) -> None:
        """Last, since a saved optimiser knows the parameters by their order."""
        self.logit = nn.Linear(self.width, 1)
        self.far_logit = nn.Parameter(torch.tensor(-8.0))
        self.summary_size = 2 * self.width
        self.value = mlp(self.summary_size, 2 * self.width, 1)

    def output(self, observation: Tensor, features: Tensor, places: Any, summary: Tensor) -> Output:
        """Points that are not among the `places` share one logit."""
        positions, points = len(observation), observation.shape[-1] ** 2
        logits = self.far_logit.expand(positions * points).index_copy(
            0, self.tensor(places), self.logit(features)[:, 0]
        )
        return Output(logits.view(positions, 1, points), self.value(summary)[:, 0], summary)

    def _table(self, rows: Any) -> Tensor:
        first, stop = np.searchsorted(rows, (FIRST_SCORE, TABLE_ROWS)).tolist()
        patterns = self.tensor(np.concatenate([rows[:first], rows[stop:] - SCORES]))
        both_ways = self.pattern(self.inputs.index_select(1, patterns)).sum(0)
        scores = self.score[self.tensor(rows[first:stop] - FIRST_SCORE)]
        return torch.cat([both_ways[:first], scores, both_ways[first:]])

    @torch.no_grad()
    def _baked_table(self) -> Tensor:
        """The whole table, kept for as long as the weights stay the same."""
        weights = nn.utils.parameters_to_vector([self.score, *self.pattern.parameters()])
        baked = self._baked
        if baked is None or baked[0].device != weights.device or not torch.equal(baked[0], weights):
            baked = self._baked = weights, self._table(np.arange(self.inputs.shape[1] + SCORES))
        return baked[1]

    def summed_patterns(self, bags: Any) -> Tensor:
        if not torch.is_grad_enabled():
            return nn.functional.embedding_bag(self.tensor(bags), self._baked_table(), mode="sum")
        rows, bags = compact(bags)
        users, starts = transposed(bags.ravel(), np.arange(0, bags.size, BAG), len(rows))
        forth, back = (self.tensor(bags), None), (self.tensor(users), self.tensor(starts))
        return sum_bags(self._table(rows), forth, back)
