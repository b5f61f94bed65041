"""Quinta's eight symmetries.

Symmetry `k` mirrors the board left to right if `k >= 4`, then gives it `k % 4` quarter turns
anticlockwise, as `np.rot90` does. Each function takes one item or a batch, and one symmetry or one
for each item.
"""

import functools
import math
from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from quintaquark.baselines.spaces import MASK_KEY
from quintaquark.common.errors import whole_number
from quintaquark.games import Quinta, UsageError
from quintaquark.games.encoding import Observation
from quintaquark.games.quinta.encoding import encoding
from quintaquark.games.quinta.lines import MAX_SIZE, MIN_SIZE
from quintaquark.games.rules import Bools, Int64s

SYMMETRIES = 8
#: A mirror image undoes itself.
_INVERSES = np.array([0, 3, 2, 1, 4, 5, 6, 7])
_FLAT_SIZES = {encoding(size).flat_size for size in range(MIN_SIZE, MAX_SIZE + 1, 2)}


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
    """Invert a symmetry.

    Args:
        symmetry: A number from 0 to 7, or an array of them.

    Returns:
        The symmetry that undoes each.
    """
    return _INVERSES[_below("a symmetry", symmetry, SYMMETRIES)]


def transform_action(action: ArrayLike, symmetry: ArrayLike, size: int) -> Any:
    """Map an action by a symmetry.

    Args:
        action: A point, `row * size + col`, or an array of them.
        symmetry: A number from 0 to 7, or one for each action.
        size: The side of the board, which a point alone does not tell.

    Returns:
        The point on which a stone at each action lands.
    """
    size = whole_number("size", size, 1, MAX_SIZE)
    return _sources(size)[inverse_symmetry(symmetry), _below("an action", action, size * size)]


def transform_mask(mask: ArrayLike, symmetry: ArrayLike) -> NDArray[Any]:
    """Map a mask by a symmetry.

    Args:
        mask: Any array whose last axis runs over the points, such as masks or probabilities.
        symmetry: A number from 0 to 7, or one for each item of a batch.

    Returns:
        A new array of the same shape.
    """
    values, symmetries = np.asarray(mask), _below("a symmetry", symmetry, SYMMETRIES)
    size = math.isqrt(values.shape[-1]) if values.ndim else 0
    if values.shape[-1:] != (size * size,):
        raise UsageError(f"expected a last axis of size² points, got shape {values.shape}")
    if symmetries.shape != values.shape[:-1][: symmetries.ndim]:
        raise UsageError(f"expected one symmetry or one an item, got shape {symmetries.shape}")
    spare_axes = (1,) * (values.ndim - 1 - symmetries.ndim)
    sources = _sources(size)[symmetries].reshape(*symmetries.shape, *spare_axes, size * size)
    return np.take_along_axis(values, sources, axis=-1)


def transform_observation(observation: Observation, symmetry: ArrayLike) -> Observation:
    """Map an observation by a symmetry.

    Args:
        observation: Any array whose last two axes are the board, a flat observation, or the dict
            that `mask="observation"` gives.
        symmetry: A number from 0 to 7, or one for each item of a batch.

    Returns:
        A new observation of the same shape.
    """
    if isinstance(observation, Mapping):
        return {
            key: (transform_mask if key == MASK_KEY else transform_observation)(array, symmetry)
            for key, array in observation.items()
        }
    planes = np.asarray(observation)
    if planes.ndim and planes.shape[-1] in _FLAT_SIZES:
        stones = transform_mask(planes[..., :-2].reshape(*planes.shape[:-1], 2, -1), symmetry)
        return np.concatenate([stones.reshape(*planes.shape[:-1], -1), planes[..., -2:]], -1)
    if planes.ndim < 2 or planes.shape[-1] != planes.shape[-2]:
        raise UsageError(f"expected a square board on the last two axes, got shape {planes.shape}")
    flat = planes.reshape(*planes.shape[:-2], planes.shape[-1] ** 2)
    return transform_mask(flat, symmetry).reshape(planes.shape)


class RandomSymmetry(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Show the agent each episode of Quinta through one symmetry, named in `info["symmetry"]`.

    The game itself, its pictures and its records stay as the board lies.

    Args:
        env: A single Quinta environment.
        symmetry: A number from 0 to 7 for every episode. By default each `reset` draws one.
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
        """Reset the wrapped environment, and draw a symmetry.

        Args:
            seed: Passed on. It also fixes the symmetries.
            options: Passed on.

        Returns:
            The observation and the info, mapped by the symmetry.
        """
        observation, info = self.env.reset(seed=seed, options=options)
        if not self._fixed:
            self.symmetry = int(self.np_random.integers(SYMMETRIES))
        return transform_observation(observation, self.symmetry), self._info(info)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the wrapped environment.

        Args:
            action: A point on the board as the agent sees it.

        Returns:
            What the wrapped environment returns, mapped by the symmetry.
        """
        point = transform_action(action, inverse_symmetry(self.symmetry), self._size)
        observation, reward, terminated, truncated, info = self.env.step(point)
        observation = transform_observation(observation, self.symmetry)
        return observation, reward, terminated, truncated, self._info(info)

    def action_masks(self) -> Bools:
        """The legal actions.

        Returns:
            A flag for each point of the board as the agent sees it.
        """
        return transform_mask(self.env.get_wrapper_attr("action_masks")(), self.symmetry)

    def _info(self, info: dict[str, Any]) -> dict[str, Any]:
        mask = transform_mask(info["action_mask"], self.symmetry)
        return {**info, "action_mask": mask, "symmetry": self.symmetry}
