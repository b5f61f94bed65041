"""Quinta's examples, packed small enough to travel and to be saved with every checkpoint."""

from typing import Any, NamedTuple, Self

import numpy as np

from quintaquark.baselines.networks.checkpoint import Tensors
from quintaquark.games import Quinta
from quintaquark.games.encoding import Arrays
from quintaquark.games.quinta.encoding import OWN_PAIRS

#: A policy target keeps its likeliest points.
KEPT_POINTS = 24


class Targets(NamedTuple):
    #: The observations and masks.
    arrays: Arrays
    #: (examples, points)
    policies: Any
    values: Any

    @classmethod
    def room_for(cls, count: int, game: Quinta) -> Self:
        view = game._encoding()
        policies = np.ones((count, view.choices), np.float32)
        return cls(view.allocate(count), policies, np.zeros(count, np.float32))


def packed(targets: Targets) -> Tensors:
    planes, count = targets.arrays[0], len(targets.values)
    points = np.argpartition(-targets.policies, KEPT_POINTS, axis=1)[:, :KEPT_POINTS]
    chances = np.take_along_axis(targets.policies, points, 1)
    return {
        "stones": np.packbits(planes[:, :OWN_PAIRS].reshape(count, -1), axis=1),
        "pairs": planes[:, OWN_PAIRS:, 0, 0].copy(),
        "points": points.astype(np.int16),
        "chances": (chances / chances.sum(1, keepdims=True)).astype(np.float16),
        "values": targets.values,
    }


def planes_of(examples: Tensors, size: int) -> Any:
    stones = np.unpackbits(examples["stones"], axis=1, count=2 * size * size)
    planes = np.empty((len(stones), 4, size, size), np.int8)
    planes[:, :OWN_PAIRS] = stones.reshape(-1, 2, size, size)
    planes[:, OWN_PAIRS:] = examples["pairs"][:, :, None, None]
    return planes
