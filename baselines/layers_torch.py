"""What our networks share in torch: their interface, input checks and a few layers."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from quintaquark.baselines.layers import LEAK
from quintaquark.common.errors import UsageError
from quintaquark.games.rules import Int8s

#: `torch.embedding_bag`'s number for the mode that also returns which rows were the largest.
_MAX_MODE = 2


class Output(NamedTuple):
    #: (batch, numbers in an action, choices for each), not yet masked
    logits: Tensor
    values: Tensor
    #: What the values are read from.
    summary: Tensor


class Network(nn.Module):
    """Maps a batch of observations, as tensors of any type, to an `Output`."""

    summary_size: int
    #: Whether its work is done by kernels on threads of their own, and how many those may use.
    has_threads, threads = False, 1

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """`torch.compile` cannot trace kernels, so it compiles around our networks."""
        call = super().__call__
        if torch.compiler.is_compiling():
            call = torch.compiler.disable(call)
        return call(*arguments, **options)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def unreadable(problem: str) -> UsageError:
    return UsageError(
        f"this network cannot read the observation, since {problem}: give it the environment's "
        "own observations, without frame stacking, normalisation or another wrapper of them"
    )


def checked_int8(observation: Any, highs: Int8s) -> Int8s:
    """A batch of observations as kernels take it: whole numbers from 0 to `highs`, in its shape.

    Kernels check no bounds, so anything else is refused here.
    """
    if not isinstance(observation, Tensor):
        raise unreadable(f"it is a {type(observation).__name__} where a tensor belongs")
    if observation.shape[1:] != highs.shape:
        raise unreadable(f"its shape is {tuple(observation.shape[1:])}, not {highs.shape}")
    small = observation.detach().to(torch.int8)
    array = np.ascontiguousarray(small.numpy(force=True))
    exact = observation.dtype == torch.int8 or torch.equal(small.to(observation.dtype), observation)
    # Seen as unsigned, negative numbers are too large as well.
    if not exact or (array.view(np.uint8).max(0, initial=0) > highs.view(np.uint8)).any():
        raise unreadable("its values are not whole numbers within the observation space")
    return array


def rectify(tensor: Tensor) -> Tensor:
    return functional.leaky_relu(tensor, LEAK, inplace=True)


def mlp(*sizes: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.LeakyReLU(LEAK, inplace=True)]
    return nn.Sequential(*layers[:-1])


def pool(rows: Tensor, offsets: Tensor, mode: str) -> Tensor:
    """The sum, mean or max of each run of rows. An empty run gives zeros.

    Unlike `embedding_bag` it has a second derivative, which TRPO needs.
    """
    every = torch.arange(len(rows), device=rows.device)
    if not rows.requires_grad:
        return functional.embedding_bag(every, rows, offsets, mode=mode)
    counts = offsets.diff(append=offsets.new_tensor([len(rows)]))
    if mode == "max":
        if not len(rows):
            return rows.new_zeros(len(offsets), rows.shape[1])
        largest = torch.embedding_bag(rows.detach(), every, offsets.long(), False, _MAX_MODE)[3]
        return rows.gather(0, largest.clamp(min=0)) * (counts > 0)[:, None]
    sums = sum_bags(rows, (every, offsets), (torch.repeat_interleave(counts)[:, None], None))
    return sums if mode == "sum" else sums / counts.clamp(min=1)[:, None]


Bags = tuple[Tensor, Tensor | None]


class _SumBags(torch.autograd.Function):
    """`embedding_bag`, given its transpose: its own backward pass sorts, and takes far longer."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, bags: Bags, transposed: Bags) -> Tensor:
        ctx.bags, ctx.transposed = bags, transposed
        return functional.embedding_bag(bags[0], rows.detach(), bags[1], mode="sum")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return sum_bags(gradient.contiguous(), ctx.transposed, ctx.bags), None, None


def sum_bags(rows: Tensor, bags: Bags, transposed: Bags) -> Tensor:
    return _SumBags.apply(rows, bags, transposed)  # type: ignore[no-any-return, no-untyped-call]
