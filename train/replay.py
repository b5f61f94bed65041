"""The latest examples of self-play."""

import numpy as np

from quintaquark.baselines.networks.checkpoint import Tensors


class Replay:
    def __init__(self, example: Tensors, capacity: int) -> None:
        self._capacity, self._added = capacity, np.zeros((), np.int64)
        self._fields = {
            name: np.zeros((capacity, *array.shape[1:]), array.dtype)
            for name, array in example.items()
        }

    @property
    def arrays(self) -> Tensors:
        """All that it holds, to be saved or filled."""
        return {**self._fields, "added": self._added}

    def add(self, examples: Tensors) -> int:
        """Returns how many they were."""
        count = len(next(iter(examples.values())))
        rows = (self._added + np.arange(count)) % self._capacity
        for name, array in self._fields.items():
            array[rows] = examples[name]
        self._added += count
        return count

    def sample(self, count: int, chance: np.random.Generator) -> Tensors:
        """From the newer half of all that was played, as far as the capacity goes."""
        added = int(self._added)
        ages = chance.integers(min(self._capacity, (added + 1) // 2), size=count)
        rows = (added - 1 - ages) % self._capacity
        return {name: array[rows] for name, array in self._fields.items()}
