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


class QuintaCnn(nn.Module):
    """A residual CNN for `Quinta-v0`, on a board of any size.

    The first layer applies each filter in four orientations and pools over them, as a
    group-equivariant CNN does. What it learns of a row then holds for a column.

    Args:
        observation_space: Not used.
        action_space: Not used.
        filters: In the first layer, for each orientation.
        kernel: That layer's side.
        width: The channels of the other layers.
        blocks: How many residual blocks follow.
    """

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        filters: int = 16,
        kernel: int = 9,
        width: int = 24,
        blocks: int = 1,
    ) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, filters, kernel)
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
        # The stones, and a third plane that marks the margin around the board.
        margin = [self.stem.kernel_size[0] // 2] * 4
        outside = functional.pad(torch.zeros_like(planes[:, :1]), margin, value=1)
        board = torch.cat([functional.pad(planes[:, :2], margin), outside], 1)
        board = board.contiguous(memory_format=torch.channels_last)
        weight, bias = rotations(self.stem.weight).flatten(0, 1), self.stem.bias
        oriented = functional.conv2d(board, weight, bias.repeat(4)).relu_()  # type: ignore[union-attr]
        # The same weights for each orientation, so the next layer sums over them.
        pooled = functional.conv2d(oriented, self.mix.weight.repeat(1, 4, 1, 1))
        features = (pooled + self.pairs(planes[:, 2:, :1, :1] / 4)).relu_()
        for block in self.blocks:
            features = (features + block(features)).relu_()
        summary = torch.cat([features.mean((2, 3)), features.amax((2, 3))], 1)
        return self.policy(features).flatten(1), self.value(summary)[:, 0]


class QuarkWindow(nn.Module):
    """One MLP for `QuarkTeam-v0`, shared by all pieces and by their four facings.

    It rates a facing from the piece's view, turned so that this facing points up. The view is
    one-hot and mostly empty, so the first layer adds up embeddings of the other squares.

    Args:
        observation_space: Gives the size of a view.
        action_space: Not used.
        width: Of the hidden layers.
    """

    #: What a square may hold: a friend or a foe of each of the four strengths, or the wall.
    CONTENTS = 9

    def __init__(self, observation_space: Any, action_space: Any, width: int = 32) -> None:
        super().__init__()
        span = observation_space["views"].shape[-1]
        # By the piece's own strength and the square's content.
        self.embeddings = nn.Parameter(0.05 * torch.randn(width, 4, self.CONTENTS, span, span))
        self.hidden = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.policy = nn.Linear(width, 1)
        self.value = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, observation: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        alive = observation["alive"] > 0
        views, strengths = observation["views"][alive].flatten(2), observation["pieces"][alive, 0]
        piece, plane, square = views.nonzero(as_tuple=True)
        content = 4 * plane + views[piece, plane, square].log2().long()
        codes = (strengths.log2().long()[piece] * self.CONTENTS + content) * views.shape[2] + square
        # Turning the embeddings has the same effect as turning every view, and is cheaper.
        table = rotations(self.embeddings).flatten(0, 1).flatten(1).T.contiguous()
        offsets = torch.searchsorted(piece.contiguous(), torch.arange(len(views)).to(piece))
        summed = functional.embedding_bag(codes, table, offsets, mode="sum")
        features = self.hidden(summed.unflatten(1, (4, -1)))
        logits, values = views.new_zeros(*alive.shape, 4), views.new_zeros(alive.shape)
        logits[alive] = self.policy(features)[..., 0]
        values[alive] = self.value(features.mean(1))[:, 0]
        return logits, values


class Blind(nn.Module):
    """A control that sees only the clock. Masking then tells it the legal moves.

    If it scores well, a task can be solved without looking at the board. It fits `Quinta-v0`,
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
