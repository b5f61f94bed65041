"""Quark's networks in torch, for training."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from quintaquark.baselines.checkpoints import MAX_KERNEL_WIDTH
from quintaquark.baselines.layers import aligned_empty, aligned_record, transposed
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
from quintaquark.baselines.quark.networks import pieces_training
from quintaquark.baselines.quark.networks.pieces import (
    CONTENTS,
    FEATURES,
    bags_in_sight,
    offsets_within,
    piece_features,
)
from quintaquark.baselines.quark.networks.pieces_training import Layers, Rows
from quintaquark.baselines.quark.networks.risks import TABLE_ROWS, bags_of
from quintaquark.common.errors import UsageError, one_of, whole_number
from quintaquark.common.jit.vectors import as_rows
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


def _rows_of(matrix: Tensor) -> Any:
    return as_rows(matrix.detach().contiguous().numpy())


class _PieceLayers(torch.autograd.Function):
    """The kernels of `pieces_training.py`. The tensors are those of its `Layers`."""

    @staticmethod
    def forward(ctx: Any, inputs: tuple[Any, ...], *tensors: Tensor) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(*tensors)
        weights, (features, bags, starts) = Layers(*map(_rows_of, tensors)), inputs
        first, second, pieces = (
            aligned_empty(weights.table.dtype, len(features) * rows)
            for rows in (FACINGS, FACINGS, 1)
        )
        ctx.rows = Rows(as_rows(features), bags, starts, first, second)
        logits = np.empty(len(first), np.float32)
        pieces_training.forward(weights, ctx.rows, logits, pieces)
        return torch.from_numpy(logits).view(-1, FACINGS), torch.from_numpy(pieces["row"])

    @staticmethod
    def backward(ctx: Any, grad_logits: Tensor, grad_pieces: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise UsageError("with a sight there is no second derivative, which TRPO needs")
        tensors = Layers(*ctx.saved_tensors)
        weights = Layers(*map(_rows_of, tensors._replace(second=tensors.second.T)))
        grads = Layers(*(aligned_record(one.dtype, len(one)) for one in weights))
        work = aligned_empty(weights.table.dtype, pieces_training.WORK_ROWS)
        outputs = grad_logits.contiguous().numpy().ravel(), _rows_of(grad_pieces)
        pieces_training.backward(weights, ctx.rows, *outputs, work, grads)
        return None, *(torch.from_numpy(one["row"]) for one in grads)


class PieceNetwork(Network):
    """One small MLP rates every facing of every living piece, from the inputs of `pieces.py`."""

    mirrored: Tensor

    def __init__(self, width: int = 32, actions: str = "rotate", sight: int | None = None) -> None:
        super().__init__(width)
        one_of("actions", actions, ("rotate", "face"))
        self.rotates = actions == "rotate"
        self.sight = 0 if sight is None else whole_number("sight", sight, 1, 6)
        self.has_threads = self.sight > 0 and width <= MAX_KERNEL_WIDTH
        self.facing = mlp(FEATURES, width, width)
        self.logit = nn.Linear(width, 1)
        self.piece = nn.Linear(width, width)
        self.summary_size = width
        self.value = mlp(width, width, 1)
        if self.sight:
            # An embedding has a part for each class of the viewer, and one that all share.
            offsets = offsets_within(self.sight)
            self.seen = nn.Parameter(torch.zeros(len(STRENGTHS) * CONTENTS * len(offsets), width))
            self.seen_by_all = nn.Parameter(torch.randn(CONTENTS * len(offsets), width) / 40)
            mirrored = [offsets.index((ahead, -right)) for ahead, right in offsets]
            rows = torch.arange(len(self.seen)).view(-1, len(offsets))
            self.register_buffer("mirrored", rows[:, mirrored].flatten(), persistent=False)

    def _table(self) -> Tensor:
        """The first layer's bias, and then the embeddings, alike for left and right."""
        bias = self.facing.get_parameter("0.bias")[None]
        if not self.sight:
            return bias
        seen = (self.seen.view(-1, *self.seen_by_all.shape) + self.seen_by_all).flatten(0, 1)
        return torch.cat([bias, seen.lerp(seen.index_select(0, self.mirrored), 0.5)])

    def _layers(self, features: Any, bags: Any, starts: Any) -> tuple[Tensor, Tensor]:
        """The facings' logits, and for each piece the sum of its facings' last features."""
        layers: Any = self.facing
        table, (first, _, second) = self._table(), layers
        if self.has_threads and table.is_cpu and table.dtype == torch.float32:
            weights = table, first.weight.T, second.weight.T, second.bias[None], self.logit.weight
            logits, summed = _PieceLayers.apply((features, bags, starts), *weights)  # type: ignore[no-untyped-call]
            return logits + self.logit.bias, summed
        inputs = first(self.tensor(features).to(table.dtype))
        if self.sight:
            bags, starts = self.tensor(bags), self.tensor(starts[:-1])
            # Row 0 is the bias, which `first` has added.
            seen = functional.embedding_bag(bags, table, starts, mode="sum", padding_idx=0)
            inputs = inputs + seen.view_as(inputs)
        rated = rectify(second(rectify(inputs)))
        return self.logit(rated)[..., 0], rated.sum(1)

    def forward(self, observation: dict[str, Tensor]) -> Output:
        return self.by_piece(observation)[0]

    def by_piece(self, observation: dict[str, Tensor]) -> tuple[Output, Tensor]:
        """The output, and for each living piece a row of what its value can be read from."""
        arrays, pieces = checked_arrays(observation), observation["pieces"]
        features, places, offsets = piece_features(*arrays)
        rated, summed = self._layers(features, *bags_in_sight(*arrays, self.sight))
        logits = rated.new_zeros(len(pieces) * SLOTS, FACINGS)
        logits = logits.index_copy(0, self.tensor(places), rated).view(len(pieces), SLOTS, FACINGS)
        if self.rotates:
            turns = torch.arange(FACINGS, device=logits.device)
            logits = logits.gather(2, (pieces[..., FACING, None].long() + turns) % FACINGS)
        # A sum, since the prospects of a side are those of its pieces added up.
        prospects = rectify(self.piece(summed))
        summary = pool(prospects, self.tensor(offsets), "sum") / SLOTS
        return Output(logits, self.value(summary)[:, 0], summary), prospects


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
