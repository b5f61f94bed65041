"""Quinta's eight symmetries.

Symmetry `k` mirrors the board left to right if `k >= 4`, then gives it `k % 4` quarter turns
anticlockwise, as `np.rot90` does. Each function takes one item or a batch, and one symmetry or one
for each item.
"""

import functools
import math
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from quintaquark.common.errors import whole_number
from quintaquark.games import Quinta, UsageError
from quintaquark.games.rules import Bools, Int64s

SYMMETRIES = 8
#: A mirror image undoes itself.
_INVERSES = np.array([0, 3, 2, 1, 4, 5, 6, 7])


@functools.cache
def _sources(size: int) -> Int64s:
    """For each symmetry and point, the point whose content lands there."""
    points = np.arange(size * size).reshape(size, size)
    images = [np.rot90(board, turns) for board in (points, points[:, ::-1]) for turns in range(4)]
    return np.reshape(images, (SYMMETRIES, -1))


def _below(name: str, values: ArrayLike, bound: int) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in "iu" or ((array < 0) | (array >= bound)).any():
        raise UsageError(f"{name} must be a whole number from 0 to {bound - 1}, not {values!r}")
    return array


def inverse_symmetry(symmetry: ArrayLike) -> Any:
    """The symmetry that undoes this one."""
    return _INVERSES[_below("a symmetry", symmetry, SYMMETRIES)]


def transform_action(action: ArrayLike, symmetry: ArrayLike, size: int = 19) -> Any:
    """The point on which a stone at `action` lands."""
    return _sources(size)[inverse_symmetry(symmetry), _below("an action", action, size * size)]


def transform_mask(mask: ArrayLike, symmetry: ArrayLike) -> NDArray[Any]:
    """A mask, or anything else whose last axis runs over the points, such as probabilities."""
    values, symmetries = np.asarray(mask), _below("a symmetry", symmetry, SYMMETRIES)
    size = math.isqrt(values.shape[-1]) if values.ndim else 0
    if values.shape[-1:] != (size * size,):
        raise UsageError(f"expected a last axis of size² points, got shape {values.shape}")
    if symmetries.shape != values.shape[:-1][: symmetries.ndim]:
        raise UsageError(f"expected one symmetry or one an item, got shape {symmetries.shape}")
    spare_axes = (1,) * (values.ndim - 1 - symmetries.ndim)
    sources = _sources(size)[symmetries].reshape(*symmetries.shape, *spare_axes, size * size)
    return np.take_along_axis(values, sources, axis=-1)


def transform_observation(observation: ArrayLike, symmetry: ArrayLike) -> NDArray[Any]:
    """An observation, or anything else whose last two axes are the board."""
    planes = np.asarray(observation)
    if planes.ndim < 2 or planes.shape[-1] != planes.shape[-2]:
        raise UsageError(f"expected a square board on the last two axes, got shape {planes.shape}")
    flat = planes.reshape(*planes.shape[:-2], planes.shape[-1] ** 2)
    return transform_mask(flat, symmetry).reshape(planes.shape)


class RandomSymmetry(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """The agent plays each episode of Quinta through one symmetry, drawn at `reset` or fixed.

    The game itself, its pictures and its records stay as the board lies.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], symmetry: int | None = None) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, symmetry=symmetry)
        gymnasium.Wrapper.__init__(self, env)
        game = getattr(env.unwrapped, "game", None)
        if not isinstance(game, Quinta):
            raise UsageError(f"RandomSymmetry wraps a Quinta environment, not {env.unwrapped}")
        self._size, self._fixed = game.size, symmetry is not None
        #: This episode's.
        self.symmetry = whole_number("symmetry", symmetry or 0, 0, SYMMETRIES - 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if not self._fixed:
            self.symmetry = int(self.np_random.integers(SYMMETRIES))
        return transform_observation(observation, self.symmetry), self._info(info)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        point = transform_action(action, inverse_symmetry(self.symmetry), self._size)
        observation, reward, terminated, truncated, info = self.env.step(point)
        observation = transform_observation(observation, self.symmetry)
        return observation, reward, terminated, truncated, self._info(info)

    def action_masks(self) -> Bools:
        return transform_mask(self.env.get_wrapper_attr("action_masks")(), self.symmetry)

    def _info(self, info: dict[str, Any]) -> dict[str, Any]:
        mask = transform_mask(info["action_mask"], self.symmetry)
        return {**info, "action_mask": mask, "symmetry": self.symmetry}
