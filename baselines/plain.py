"""Ordinary networks that see only the observation, written as a user's own would be.

Copy one to start your own. Each is built as `Class(observation_space, action_space, **options)`
and returns `(logits, values)`. Run folders name these classes, so they cannot move.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

__all__ = ["Blind", "QuarkWindow", "QuintaCnn"]


def rotations(kernels: Tensor) -> Tensor:
    """The last two axes after 0 to 3 quarter turns clockwise, along a new first axis."""
    return torch.stack([kernels.rot90(-turns, (-2, -1)) for turns in range(4)])


def along_lines(rows: Tensor) -> Tensor:
    """Kernels of one row as square ones, along a row, a column and both diagonals."""
    margin = rows.shape[-1] // 2
    across, diagonal = functional.pad(rows, (0, 0, margin, margin)), rows[..., 0, :].diag_embed()
    return torch.stack([across, across.mT, diagonal, diagonal.flip(-1)])


class QuintaCnn(nn.Module):
    """A residual CNN for `Quinta-v1`, on a board of any size.

    The first layer applies each filter in four orientations and pools over them, as a
    group-equivariant CNN does. What it learns of a row then holds for a column. The edge is padded
    as if it were empty: a network that sees it on a small board plays badly on a large one.

    Args:
        observation_space: Not used.
        action_space: Not used.
        filters: In the first layer, for each orientation.
        kernel: That layer's side.
        width: The channels of the other layers.
        blocks: How many residual blocks follow.
        lines: Whether a filter of the first layer is a single row, which is also applied along the
            diagonals. It then has a ninth of the weights to learn.
    """

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        filters: int = 16,
        kernel: int = 9,
        width: int = 24,
        blocks: int = 1,
        lines: bool = False,
    ) -> None:
        super().__init__()
        self.stem = nn.Conv2d(2, filters, (1, kernel) if lines else kernel)
        self.orientations = along_lines if lines else rotations
        self.mix = nn.Conv2d(filters, width, 1, bias=False)
        self.pairs = nn.Conv2d(2, width, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, width, 3, padding=1), nn.ReLU(True), nn.Conv2d(width, width, 1)
            )
            for _ in range(blocks)
        )
        self.policy = nn.Conv2d(width, 1, 1)
        self.value = nn.Sequential(nn.Linear(2 * width, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        stones = planes[:, :2].contiguous(memory_format=torch.channels_last)
        weight, bias = self.orientations(self.stem.weight).flatten(0, 1), self.stem.bias.repeat(4)  # type: ignore[union-attr]
        oriented = functional.conv2d(stones, weight, bias, padding="same").relu_()
        # The same weights for each orientation, so the next layer sums over them.
        pooled = functional.conv2d(oriented, self.mix.weight.repeat(1, 4, 1, 1))
        features = (pooled + self.pairs(planes[:, 2:, :1, :1] / 4)).relu_()
        for block in self.blocks:
            features = (features + block(features)).relu_()
        summary = torch.cat([features.mean((2, 3)), features.amax((2, 3))], 1)
        return self.policy(features).flatten(1), self.value(summary)[:, 0]


class QuarkWindow(nn.Module):
    """One MLP for `QuarkTeam-v1`, shared by all pieces and by their four facings.

    It rates a facing from the piece's view and square, turned so that this facing points up. The
    view is one-hot and mostly empty, so the first layer adds up embeddings of the pieces in it.

    Args:
        observation_space: Gives the size of a view.
        action_space: Not used.
        width: Of the first layer.
        hidden: The width of the others.
    """

    #: What a square may hold: a friend or a foe of each of the four strengths.
    CONTENTS = 8

    def __init__(
        self, observation_space: Any, action_space: Any, width: int = 64, hidden: int = 32
    ) -> None:
        super().__init__()
        span = observation_space["views"].shape[-1]
        # A content's embedding has a part for each strength of the viewer, and one that all share.
        self.contents = nn.Parameter(0.05 * torch.randn(width, 4, self.CONTENTS, span, span))
        self.shared = nn.Parameter(0.05 * torch.randn(width, 1, self.CONTENTS, span, span))
        # The piece's own square tells it where the walls are.
        self.squares = nn.Parameter(0.05 * torch.randn(width, 16, 16))
        self.hidden = nn.Sequential(nn.ReLU(), nn.Linear(width, hidden), nn.ReLU())
        self.policy = nn.Linear(hidden, 1)
        self.value = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, 1))

    @staticmethod
    def table(embeddings: Tensor) -> Tensor:
        """A row for each code, with its embeddings for the four facings side by side.

        Turning the embeddings has the same effect as turning every view, and is cheaper.
        """
        return rotations(embeddings).flatten(0, 1).flatten(1).T.contiguous()

    def forward(self, observation: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        alive = observation["alive"] > 0
        views = observation["views"][:, :, :2][alive].flatten(2)
        strengths, rows, cols = observation["pieces"][alive].T
        piece, plane, square = views.nonzero(as_tuple=True)
        content = 4 * plane + views[piece, plane, square].log2().long()
        codes = (strengths.log2().long()[piece] * self.CONTENTS + content) * views.shape[2] + square
        offsets = torch.searchsorted(piece.contiguous(), torch.arange(len(views)).to(piece))
        table = self.table(self.contents + self.shared)
        summed = functional.embedding_bag(codes, table, offsets, mode="sum")
        summed = summed + functional.embedding((16 * rows + cols).long(), self.table(self.squares))
        features = self.hidden(summed.unflatten(1, (4, -1)))
        logits, values = views.new_zeros(*alive.shape, 4), views.new_zeros(alive.shape)
        logits[alive] = self.policy(features)[..., 0]
        values[alive] = self.value(features.mean(1))[:, 0]
        return logits, values


class Blind(nn.Module):
    """A control that sees only the clock. Masking then tells it the legal moves.

    If it scores well, a task can be solved without looking at the board. It fits `Quinta-v1`,
    whose clock is the number of stones played, and Quark's ids with an action for each piece.

    Args:
        observation_space: Gives the length of a game.
        action_space: Gives the number of logits.
        width: Of the clock's embedding.
    """

    def __init__(self, observation_space: Any, action_space: Any, width: int = 32) -> None:
        super().__init__()
        self.shape = (*action_space.shape, 4) if action_space.shape else (int(action_space.n),)
        # Later times share the last embedding.
        self.clock = nn.Embedding(256, width)
        self.heads = nn.Linear(width, torch.Size(self.shape).numel() + 1)

    def forward(self, observation: Any) -> tuple[Tensor, Tensor]:
        if isinstance(observation, dict):
            time = observation["turns_left"][:, 0]
        else:
            time = observation[:, :2].sum((1, 2, 3)) + 2 * observation[:, 2:, 0, 0].sum(1)
        output = self.heads(self.clock(time.long().clamp(max=255)))
        return output[:, 1:].unflatten(1, self.shape), output[:, 0]
