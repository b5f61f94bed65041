"""An encoding as Gymnasium spaces."""

from typing import Any

import numpy as np
from gymnasium import spaces

from quintaquark.games.encoding import Encoding


def observation_space(encoding: Encoding) -> spaces.Space[Any]:
    boxes: dict[str, spaces.Space[Any]] = {
        name: spaces.Box(np.zeros_like(high), high, dtype=high.dtype)
        for name, high in encoding.highs.items()
    }
    return spaces.Dict(boxes) if len(boxes) > 1 else next(iter(boxes.values()))


def action_space(encoding: Encoding) -> spaces.Space[Any]:
    if encoding.action_shape:
        return spaces.MultiDiscrete([encoding.choices] * encoding.width)
    return spaces.Discrete(encoding.choices)
