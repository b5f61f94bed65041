"""The latest examples of self-play, packed small enough to be saved with every checkpoint."""

from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.networks.checkpoint import Tensors
from quintaquark.games.quinta.encoding import OWN_PAIRS
from quintaquark.train.zero.selfplay import Targets

#: A policy target keeps its likeliest points.
KEPT_POINTS = 24


class Sample(NamedTuple):
    planes: Any
    points: Any
    chances: Any
    values: Any


class Replay:
    def __init__(self, size: int, capacity: int) -> None:
        self._size = size
        self.arrays: Tensors = {
            "stones": np.zeros((capacity, (2 * size * size + 7) // 8), np.uint8),
            "pairs": np.zeros((capacity, 2), np.int8),
            "points": np.zeros((capacity, KEPT_POINTS), np.int16),
            "chances": np.zeros((capacity, KEPT_POINTS), np.float16),
            "values": np.zeros(capacity, np.float32),
            "added": np.zeros((), np.int64),
        }

    def add(self, targets: Targets) -> None:
        planes, count = targets.arrays[0], len(targets.values)
        points = np.argpartition(-targets.policies, KEPT_POINTS, axis=1)[:, :KEPT_POINTS]
        chances = np.take_along_axis(targets.policies, points, 1)
        fresh = {
            "stones": np.packbits(planes[:, :OWN_PAIRS].reshape(count, -1), axis=1),
            "pairs": planes[:, OWN_PAIRS:, 0, 0],
            "points": points,
            "chances": chances / chances.sum(1, keepdims=True),
            "values": targets.values,
        }
        rows = (self.arrays["added"] + np.arange(count)) % len(self.arrays["values"])
        for name, array in fresh.items():
            self.arrays[name][rows] = array
        self.arrays["added"] += count

    def sample(self, count: int, chance: np.random.Generator) -> Sample:
        """From the newer half of all that was played, as far as the capacity goes."""
        added, capacity, size = int(self.arrays["added"]), len(self.arrays["values"]), self._size
        rows = (added - 1 - chance.integers(min(capacity, (added + 1) // 2), size=count)) % capacity
        stones = np.unpackbits(self.arrays["stones"][rows], axis=1, count=2 * size * size)
        planes = np.empty((count, 4, size, size), np.int8)
        planes[:, :OWN_PAIRS] = stones.reshape(count, 2, size, size)
        planes[:, OWN_PAIRS:] = self.arrays["pairs"][rows, :, None, None]
        points, chances = self.arrays["points"][rows], self.arrays["chances"][rows]
        return Sample(
            planes, points.astype(np.int64), chances.astype(np.float32), self.arrays["values"][rows]
        )
