"""The spaces of a batch of environments.

The spaces of one environment are in `baselines.spaces`. Models that Stable-Baselines3 saved name
`Choices` under this module's path, so it must stay importable from here.
"""

import copy
from typing import Any

import numpy as np
from gymnasium import spaces

from quintaquark.baselines.spaces import Choices


class ChoiceRows(spaces.Box):
    """A `Choices` for each environment. Gymnasium batches a `MultiDiscrete` as a `Box`."""

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        if mask is None or probability is not None:
            return super().sample(mask, probability)
        allowed = np.reshape(mask, (*self.shape, int(self.high.flat[0]) + 1))
        return (self.np_random.random(allowed.shape) * allowed).argmax(axis=-1)


def batched_action_space(single: spaces.Space[Any], count: int) -> spaces.Space[Any]:
    """Equal to Gymnasium's `batch_space`, but its `sample` takes the masks of the whole batch."""
    rng = copy.deepcopy(single.np_random)
    if isinstance(single, spaces.Discrete):
        return Choices(np.full(count, single.n), seed=rng)
    assert isinstance(single, Choices)
    return ChoiceRows(0, np.tile(single.nvec - 1, (count, 1)), dtype=np.int64, seed=rng)
