"""How agents see the games: the Gymnasium spaces, and what else a player must know of each game."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from quintaquark.games import Batch, Game, Quark, Quinta
from quintaquark.games.encoding import Arrays, Encoding, Observation
from quintaquark.games.quark import encoding as quark
from quintaquark.games.quinta.lines import MAX_SIZE, MIN_SIZE
from quintaquark.games.rules import Int8s, Int64s

#: The key of the mask in an observation made with `mask="observation"`.
MASK_KEY = "action_mask"
#: The one part of an observation whose bound depends on a game's options.
CLOCK = "turns_left"


class Choices(spaces.MultiDiscrete):
    """A `MultiDiscrete` whose `sample` also takes a mask as one array, flat or not.

    Models that Stable-Baselines3 saves name this class, so it cannot move.
    """

    #: The action encoding. "rotate" and "face" have one shape, so saved models carry the name.
    encoding: str | None = None

    def __eq__(self, other: object) -> bool:
        """Also by the encoding, where both state one. Stable-Baselines3 compares on loading."""
        encodings = {self.encoding, getattr(other, "encoding", None)} - {None}
        return len(encodings) < 2 and super().__eq__(other)

    def __repr__(self) -> str:
        stated = f" with actions={self.encoding!r}" if self.encoding else ""
        return f"MultiDiscrete({self.nvec}){stated}"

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
    if "pieces" in boxes:
        # For a feature extractor, which is given no action space.
        boxes["pieces"].encoding = encoding.name  # type: ignore[attr-defined]
    if with_mask:
        boxes[MASK_KEY] = spaces.Box(0, 1, (*encoding.action_shape, encoding.choices), np.int8)
    return spaces.Dict(boxes) if len(boxes) > 1 else next(iter(boxes.values()))


def action_space(encoding: Encoding) -> spaces.Space[Any]:
    if not encoding.action_shape:
        return spaces.Discrete(encoding.choices)
    space = Choices([encoding.choices] * encoding.width)
    space.encoding = encoding.name
    return space


def add_mask(encoding: Encoding, observation: Observation, mask: Any) -> Observation:
    """An observation and its flat mask, or a batch of them, as `mask="observation"` gives them."""
    if not isinstance(observation, dict):
        observation = dict.fromkeys(encoding.highs, observation)
    shape = (*mask.shape[:-1], *encoding.action_shape, encoding.choices)
    return {**observation, MASK_KEY: mask.reshape(shape)}


def observe(games: Batch, with_mask: bool, flat: bool = False) -> tuple[Observation, Int8s]:
    """The movers' observations, as `observation_space` describes them, and their flat masks."""
    encoding = games.encoding.flat if flat else games.encoding
    arrays = observe_arrays(games, encoding, games.movers)
    observation, masks = encoding.observation(arrays), arrays[-1]
    return add_mask(encoding, observation, masks.copy()) if with_mask else observation, masks


def observe_arrays(games: Batch, encoding: Encoding, sides: Int64s) -> Arrays:
    """What the kernels write of each game, for one side of each."""
    arrays = encoding.allocate(len(games))
    with games.lock:
        games[0].kernels.observe_all(games.states, encoding.id, sides, arrays)
    return arrays


def by_key(value: Any) -> dict[str, Any]:
    """The parts of a dict observation or space. Any other is one part, under the key ""."""
    return dict(value.items()) if isinstance(value, dict | spaces.Dict) else {"": value}


def end_to_end(observations: Observation) -> Any:
    """A batch as `FlattenObservation` shows it."""
    return np.hstack([one.reshape(len(one), -1) for _, one in sorted(by_key(observations).items())])


def map_arrays(function: Callable[..., Any], *observations: Observation) -> Observation:
    """Apply `function` to the matching arrays of observations that may be nested."""
    first = observations[0]
    if isinstance(first, dict):
        return {key: map_arrays(function, *(one[key] for one in observations)) for key in first}
    if isinstance(first, tuple):
        return tuple(map_arrays(function, *parts) for parts in zip(*observations, strict=True))
    return function(*observations)


class AgentGame(NamedTuple):
    """What it takes to let an agent of the environments play one game."""

    #: The values of `actions=`, the default first.
    encodings: tuple[str, ...]
    #: The first moves of a game, which the environment makes itself.
    forced_plies: int
    #: Games with different spaces, the usual one first. An agent fits at least one of them.
    starts: Callable[[], Iterator[Game]]


AGENT_GAMES = {
    "quinta": AgentGame(
        ("point",),
        1,
        lambda: iter([Quinta(), *map(Quinta, range(MIN_SIZE, MAX_SIZE + 1, 2))]),
    ),
    "quark": AgentGame(
        tuple(name for name in quark.ENCODINGS if name != "move"),
        0,
        lambda: iter([Quark(), Quark(max_turns=2)]),
    ),
}
