"""Between a game and an agent: the Gymnasium spaces, observations, and logits read as actions."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from quintaquark.baselines.faults import NanLogitsError
from quintaquark.common.rng import uniforms
from quintaquark.games import Batch, Game, Quark, Quinta
from quintaquark.games.encoding import Arrays, Encoding, Observation
from quintaquark.games.quark import encoding as quark
from quintaquark.games.quark.rules import FACINGS, SIZE
from quintaquark.games.quinta.lines import MAX_SIZE, MIN_SIZE
from quintaquark.games.rules import Int8s, Int64s

#: The key of the mask in an observation made with `mask="observation"`.
MASK_KEY = "action_mask"
#: The one part of an observation whose bound depends on a game's options.
CLOCK = "turns_left"
#: Our own networks rate symmetric moves alike but for rounding. So that the seed breaks such ties,
#: they play at this temperature in place of 0.
TIE_BREAKING = 1e-3

Floats = NDArray[np.floating[Any]]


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


def masked(logits: Any, masks: Any, choices: int) -> Floats:
    """Logits shaped (games, factors, choices): minus infinity where illegal, and else finite."""
    legal = masks.reshape(len(masks), -1, choices) != 0
    logits = logits.reshape(legal.shape)
    if not np.isfinite(logits).all():
        if (np.isnan(logits) & legal & (legal.sum(-1, keepdims=True) > 1)).any():
            raise NanLogitsError(
                "its logits hold NaN, so it has no best move: did training diverge?"
            )
        logits = np.nan_to_num(logits.clip(-1e30, 1e30))
    return np.where(legal, logits, -np.inf)


def certain(actions: Int64s, choices: int) -> Floats:
    """The logits of an agent that is sure of these actions, be they legal or not."""
    return np.where(actions[..., None] == np.arange(choices), np.float32(0), -np.inf)


def sample(logits: Floats, temperature: float, seeds: Int64s) -> Int64s:
    """A draw from each softmax by the Gumbel-max trick, or at temperature 0 the best action."""
    if temperature:
        uniform = uniforms(seeds[:, None], np.arange(logits[0].size)).reshape(logits.shape)
        logits = logits + temperature * -np.log(-np.log(np.maximum(uniform, 2.0**-53)))
    actions: Int64s = logits.argmax(-1)
    return actions


def policy_of(game: Game, encoding: str, logits: Floats) -> Floats:
    """The softmax of a move's (factors, choices) logits, shaped like `game.legal_mask()`."""
    chances = np.exp(logits.astype(np.float64) - logits.max(1, keepdims=True))
    chances /= chances.sum(1, keepdims=True)
    if not isinstance(game, Quark):
        return chances.ravel()  # type: ignore[no-any-return]
    own = game.legal_mask()[..., 1]
    rows, turns = game.slots[own].astype(int), np.full(own.sum(), 2 * game.mover)
    if encoding == "grid":
        rows = np.flatnonzero(own) ^ (own.size - 1) * game.mover
    elif encoding == "sequential":
        rows = rows.argsort().argsort()
    elif encoding == "rotate":
        turns = game.facings[own]
    by_square = np.zeros((SIZE, SIZE, FACINGS))
    by_square[own] = chances[rows[:, None], (np.arange(FACINGS) - turns[:, None]) % FACINGS]
    return by_square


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
