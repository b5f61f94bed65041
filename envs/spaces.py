"""An encoding as Gymnasium spaces."""

from typing import Any

import numpy as np
from gymnasium import spaces

from quintaquark.games.encoding import Encoding


class Choices(spaces.MultiDiscrete):
    """A `MultiDiscrete` whose `sample` also takes the flat mask of `info["action_mask"]`.

    Models that Stable-Baselines3 saves name this class, so it cannot move.
    """

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        if not isinstance(mask, np.ndarray) or probability is not None:
            return super().sample(mask, probability)
        allowed = mask.reshape(len(self.nvec), self.nvec[0])
        return (self.np_random.random(allowed.shape) * allowed).argmax(axis=1)


def observation_space(encoding: Encoding) -> spaces.Space[Any]:
    boxes: dict[str, spaces.Space[Any]] = {
        name: spaces.Box(np.zeros_like(high), high, dtype=high.dtype)
        for name, high in encoding.highs.items()
    }
    return spaces.Dict(boxes) if len(boxes) > 1 else next(iter(boxes.values()))


def action_space(encoding: Encoding) -> spaces.Space[Any]:
    if encoding.action_shape:
        return Choices([encoding.choices] * encoding.width)
    return spaces.Discrete(encoding.choices)


def mask_space(encoding: Encoding) -> spaces.Space[Any]:
    return spaces.Box(0, 1, (encoding.width * encoding.choices,), np.int8)
