"""How agents see the games: the Gymnasium spaces, and what else a player must know of each game."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from quintaquark.games import Batch, Game, Quark, Quinta
from quintaquark.games.encoding import Encoding, Observation
from quintaquark.games.quark import encoding as quark
from quintaquark.games.quark.rules import FACINGS, SIZE, STRENGTHS
from quintaquark.games.quinta.lines import MAX_SIZE, MIN_SIZE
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


def by_key(value: Any) -> dict[str, Any]:
    """The parts of a dict observation or space. Any other is one part, under the key ""."""
    return dict(value.items()) if isinstance(value, dict | spaces.Dict) else {"": value}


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
    #: Whether a batch of arrays, by name, could be what the environment shows the mover.
    is_observation: Callable[[Mapping[str, Any]], bool]
    #: (game, encoding, a row of probabilities for each factor of the move) -> like `legal_mask()`
    policy: Callable[[Any, str, Any], Any]


def _is_quinta_observation(arrays: Mapping[str, Any]) -> bool:
    if "planes" not in arrays:
        return True
    own, foe, *pairs = (
        arrays["planes"].astype(int).reshape(len(arrays["planes"]), 4, -1).swapaxes(0, 1)
    )
    # The foe has placed as many stones as the mover, or one more.
    ahead = (foe.sum(1) + 2 * pairs[0][:, 0]) - (own.sum(1) + 2 * pairs[1][:, 0])
    even_planes = not np.ptp(pairs, axis=2).any()
    return even_planes and not (own & foe).any() and bool(np.isin(ahead, (0, 1)).all())


def _is_quark_observation(arrays: Mapping[str, Any]) -> bool:
    if "planes" not in arrays:
        return True
    planes = arrays["planes"].astype(int)
    strengths = planes[:, [quark.OWN_STRENGTH, quark.FOE_STRENGTH]]
    facings = planes[:, [quark.OWN_FACING, quark.FOE_FACING]]
    if not np.isin(strengths, (0, *STRENGTHS)).all() or ((strengths > 0) != (facings > 0)).any():
        return False
    if "pieces" not in arrays:
        return True
    strength, row, col = arrays["pieces"].astype(int)[..., [quark.STRENGTH, quark.ROW, quark.COL]].T
    on_board = strengths[np.arange(len(planes)), 0, row, col]
    return bool((on_board == strength)[strength > 0].all())


def _quark_policy(game: Quark, encoding: str, chances: Any) -> Any:
    """From a row for each factor of the action to (16, 16, 4), as the board lies."""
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


AGENT_GAMES = {
    "quinta": AgentGame(
        ("point",),
        1,
        lambda: iter([Quinta(), *map(Quinta, range(MIN_SIZE, MAX_SIZE + 1, 2))]),
        _is_quinta_observation,
        lambda game, encoding, chances: chances[0],
    ),
    "quark": AgentGame(
        tuple(name for name in quark.ENCODINGS if name != "move"),
        0,
        lambda: iter([Quark(), Quark(max_turns=2)]),
        _is_quark_observation,
        _quark_policy,
    ),
}
