"""How an agent sees a game and names its moves."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np

from quintaquark.common.errors import UsageError
from quintaquark.games.rules import Int64s

#: One array, or a dict of them.
Observation = Any
#: The observation's arrays, a team's piece rewards and last the mask, each with a row per game.
Arrays = tuple[Any, ...]
#: The value of `observation=` for one vector, and that vector's key beside a mask.
FLAT = "flat"


@dataclass(frozen=True, eq=False)
class Encoding:
    """The shapes of observations and actions. The game's kernels fill and read them."""

    #: As `Game.get_encoding` takes it.
    name: str
    #: What the game's `decode`, `encode` and `observe` kernels know this encoding by.
    id: int
    action_shape: tuple[int, ...]
    #: Each number of an action is below this.
    choices: int
    #: Per observation array, its upper bounds, which also give its shape and type. All start at 0.
    highs: dict[str, Any]
    #: The length of the flat observation. It is never that of the arrays end to end, so that an
    #: agent's input tells it from one that was trained behind `FlattenObservation`.
    flat_size: int
    #: Whether each number of an action is an agent's, which has a reward of its own.
    is_team: bool = False

    @cached_property
    def flat(self) -> "Encoding":
        """The same actions, with the observation as one float32 vector of numbers from 0 to 1."""
        return replace(self, highs={FLAT: np.ones(self.flat_size, np.float32)})

    @cached_property
    def width(self) -> int:
        """How many numbers an action has."""
        return math.prod(self.action_shape)

    @cached_property
    def _shapes(self) -> list[tuple[tuple[int, ...], Any]]:
        """The shape and type of each array, for one game."""
        mask = ((1, self.width * self.choices), np.dtype(np.int8))
        rewards = [((1, self.width), np.dtype(np.float64))] * self.is_team
        return [*(((1, *high.shape), high.dtype) for high in self.highs.values()), *rewards, mask]

    def allocate(self, count: int) -> Arrays:
        """Uninitialised arrays for the observations and masks of `count` games."""
        if count == 1:
            return tuple(starmap(np.empty, self._shapes))
        return tuple([np.empty((count, *shape[1:]), dtype) for shape, dtype in self._shapes])

    def observation(self, arrays: Arrays, rows: Any = None) -> Observation:
        """All or some rows of the observation in `arrays`: one array, or a dict of several."""
        if len(self.highs) == 1:
            return arrays[0] if rows is None else arrays[0][rows]
        parts = zip(self.highs, arrays, strict=False)
        return dict(parts) if rows is None else {name: array[rows] for name, array in parts}

    def rows(self, actions: Any, count: int | None = None, noun: str = "action") -> Int64s:
        """Check one action, or `count` of them, and return them as the kernels take them."""
        shape = self.action_shape if count is None else (count, *self.action_shape)
        rows = integers(noun, actions, shape).reshape(-1, self.width)
        # Seen as unsigned, negative numbers are too large as well. `max` has more overhead.
        unsigned = rows.view(np.uint64)
        if rows.size and unsigned.item(unsigned.argmax()) >= self.choices:
            stray = rows[(rows < 0) | (rows >= self.choices)][0]
            raise UsageError(f"{noun} value {stray} is out of range: use 0 to {self.choices - 1}")
        return rows


def integers(noun: str, values: Any, shape: tuple[int, ...]) -> Int64s:
    """A copy of a user's whole numbers, which must have this shape."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise UsageError(f"expected {noun} shape {shape}, got uneven rows") from None
    if array.shape != shape:
        raise UsageError(f"expected {noun} shape {shape}, got shape {array.shape}")
    if array.dtype.kind not in "iu":
        found = repr(values) if array.ndim == 0 else array.dtype
        raise UsageError(f"the {noun} must be made of integers, not {found}")
    return array.astype(np.int64, order="C")
