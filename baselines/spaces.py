"""An encoding as Gymnasium spaces, for the environments and for the agents that they trained."""

from typing import Any

import numpy as np
from gymnasium import spaces

from quintaquark.games import Batch
from quintaquark.games.encoding import Encoding, Observation
from quintaquark.games.rules import Int8s

#: The key of the mask in an observation made with `mask="observation"`.
MASK_KEY = "action_mask"


class Choices(spaces.MultiDiscrete):
    """A `MultiDiscrete` whose `sample` also takes a mask as one array, flat or not.

    Models that Stable-Baselines3 saves name this class, so it cannot move.
    """

    #: The action encoding. "rotate" and "face" have one shape, so saved models carry the name.
    encoding: str | None = None

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        if not isinstance(mask, np.ndarray) or probability is not None:
            return super().sample(mask, probability)
        allowed = mask.reshape(len(self.nvec), self.nvec[0])
        return (self.np_random.random(allowed.shape) * allowed).argmax(axis=1)


def observation_space(encoding: Encoding, with_mask: bool = False) -> spaces.Space[Any]:
    """A `Box` if the observation is one array, and otherwise a `Dict` of them."""
    boxes: dict[str, spaces.Space[Any]] = {
        name: spaces.Box(np.zeros_like(high), high, dtype=high.dtype)
        for name, high in encoding.highs.items()
    }
    if with_mask:
        boxes[MASK_KEY] = spaces.Box(0, 1, (*encoding.action_shape, encoding.choices), np.int8)
    return spaces.Dict(boxes) if len(boxes) > 1 else next(iter(boxes.values()))


def action_space(encoding: Encoding) -> spaces.Space[Any]:
    if not encoding.action_shape:
        return spaces.Discrete(encoding.choices)
    space = Choices([encoding.choices] * encoding.width)
    space.encoding = encoding.name
    return space


def mask_space(encoding: Encoding) -> spaces.Space[Any]:
    """The space of the flat mask in `info`."""
    return spaces.Box(0, 1, (encoding.width * encoding.choices,), np.int8)


def observe(games: Batch, with_mask: bool) -> tuple[Observation, Int8s]:
    """The movers' observations, as `observation_space` describes them, and their flat masks."""
    observation, masks = games.observe()
    if with_mask:
        encoding = games.encoding
        if not isinstance(observation, dict):
            observation = dict.fromkeys(encoding.highs, observation)
        shape = (len(games), *encoding.action_shape, encoding.choices)
        observation[MASK_KEY] = masks.reshape(shape).copy()
    return observation, masks
