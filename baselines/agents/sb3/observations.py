"""Comparing the observations that a model was trained on with those that it would be shown."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.vec_env import VecTransposeImage

from quintaquark.baselines import spaces
from quintaquark.baselines.agents.player import View
from quintaquark.baselines.agents.sb3.live_wrappers import CopiedWrappers
from quintaquark.baselines.agents.sb3.loading import Model
from quintaquark.baselines.agents.sb3.vec_normalize import was_normalised
from quintaquark.baselines.faults import FAULTS
from quintaquark.baselines.spaces import by_key
from quintaquark.games import Game, Quark, UsageError
from quintaquark.games.encoding import Encoding, Observation

logger = logging.getLogger("quintaquark")
#: The one part of an observation whose bound depends on a game's options and not on its wrappers.
CLOCK = "turns_left"


def fitted_view(model: Model, view: View, game: Game) -> tuple[View, bool]:
    """The view that gives the model's own space, and whether its wrappers normalise."""
    encoding, trained = game.get_encoding(view.encoding), model.policy.observation_space
    known = [view.wrap.with_mask] if isinstance(view.wrap, CopiedWrappers) else []
    for with_mask in known or (False, True):
        view = replace(view, with_mask=with_mask)
        if view.wrap is None:
            layout = _Layout.between(spaces.observation_space(encoding, with_mask), trained)
            if layout and _saw_unwrapped(model, layout, game, encoding):
                return replace(view, arrange=layout), False
            continue
        try:
            wrapped = view.wrapped(game)
        except FAULTS:
            if with_mask or spaces.MASK_KEY in by_key(trained):
                continue  # the wrappers are written for the other kind of observation
            raise
        assert wrapped
        if _has_space(model, wrapped.observation_space, view, game):
            return replace(view, arrange=_Cast(wrapped.observation_space)), wrapped.normalises
    if view.wrap is None:
        shown = spaces.observation_space(encoding)
        cure = f"give its wrappers, as in {model.usage('wrap', _likely_wrap(shown, trained))}"
    else:
        shown = replace(view, with_mask=False).wrapped(game).observation_space  # type: ignore[union-attr]
        cure = "wrap must add the wrappers of training, all of them and in their order"
    saw, will_see = _brief(trained), _brief(shown)
    difference = (
        f"({saw}) than it would be shown ({will_see})"
        if saw != will_see
        else "than the environment's, in the same shape"
    )
    raise UsageError(f"it was trained on other observations {difference}: {cure}")


def resized_view(model: Model, view: View, game: Game) -> tuple[View, gymnasium.Space[Any]]:
    """A fitted view for another board, and the space in which the model then sees it."""
    if wrapped := view.wrapped(game):
        space = wrapped.observation_space
        return replace(view, arrange=_Cast(space)), _channels_first(space)
    space = spaces.observation_space(game.get_encoding(view.encoding), view.with_mask)
    if is_image_space(model.policy.observation_space):
        space = Box(0, 255, space.shape, np.uint8)
    return replace(view, arrange=None), space


def _has_space(model: Model, shown: gymnasium.Space[Any], view: View, game: Game) -> bool:
    ours, theirs = by_key(_channels_first(shown)), by_key(model.policy.observation_space)
    if {key: one.shape for key, one in ours.items()} != {k: v.shape for k, v in theirs.items()}:
        return False
    other = ours
    if isinstance(game, Quark):
        # Bounds that move with the turn limit need not agree.
        wrapped = view.wrapped(Quark(max_turns=game.max_turns % 100 + 7))
        other = by_key(_channels_first(wrapped.observation_space))  # type: ignore[union-attr]
    return all(
        not isinstance(box, Box)
        # `VecNormalize` gives an image bounds of its own.
        or (is_image_space(box) and theirs[key].dtype == np.float32 and was_normalised(model))
        or all(
            (
                np.isclose(bound, getattr(theirs[key], end)) | (bound != getattr(other[key], end))
            ).all()
            for end, bound in (("low", box.low), ("high", box.high))
        )
        for key, box in ours.items()
    )


def _saw_unwrapped(model: Model, layout: "_Layout", game: Game, encoding: Encoding) -> bool:
    """Whether its observations were the environment's own, at most cast and laid out anew."""
    seen = model.data["_last_original_obs" if was_normalised(model) else "_last_obs"]
    seen = model.data["_last_original_obs"] if seen is None else seen
    names = {"": next(iter(encoding.highs))}
    highs = {**encoding.highs, spaces.MASK_KEY: np.ones(1)}
    boxes = by_key(model.policy.observation_space)

    def parts(arrays: Mapping[str, Any]) -> dict[str, Any]:
        return {names.get(key, key): part for key, part in layout.undo(arrays).items()}

    lows = parts({key: box.low[None] for key, box in boxes.items()})
    tops = parts({key: box.high[None] for key, box in boxes.items()})
    if CLOCK in tops:
        highs[CLOCK] = tops[CLOCK] if (tops[CLOCK] >= 2).all() else highs[CLOCK]
    if any((lows[key] > 0).any() or (tops[key] < highs[key]).any() for key in tops):
        return False
    if seen is not None:
        seen = parts(by_key(seen))
        in_range = all(
            ((part == part.round()) & (part >= 0) & (part <= highs[key])).all()
            for key, part in seen.items()
        )
        if not in_range or not spaces.AGENT_GAMES[game.name].is_observation(seen):
            return False
    if all(not lows[key].any() and (tops[key] == highs[key]).all() for key in tops):
        return True
    if seen is None:
        # With bounds that are not ours, only the same shape and range speak for a plain cast.
        return layout.keeps_shape and all(
            not lows[key].any() and tops[key].max() == highs[key].max() for key in tops
        )
    logger.warning(
        f"{model.name} was trained behind a wrapper, and plays without it, since its last "
        f"observations were the environment's own; to be sure, use {model.usage('wrap', '...')}"
    )
    return True


@dataclass
class _Layout:
    """Some of an observation's parts, or all of them end to end as in `FlattenObservation`."""

    #: The environment's parts that are used.
    shapes: dict[str, tuple[int, ...]]
    #: The shape of the one array that they make, or None if they stay a dict.
    joined: tuple[int, ...] | None

    @classmethod
    def between(cls, shown: gymnasium.Space[Any], trained: gymnasium.Space[Any]) -> Self | None:
        shapes = {key: box.shape for key, box in by_key(shown).items()}
        if not all(isinstance(box, Box) for box in by_key(trained).values()):
            return None
        if not isinstance(trained, Box):
            wanted = {key: box.shape for key, box in by_key(trained).items()}
            return cls(wanted, None) if wanted.items() <= shapes.items() else None
        for chosen in [shapes, *({key: shape} for key, shape in shapes.items())]:
            if sum(map(math.prod, chosen.values())) == math.prod(trained.shape):
                return cls(chosen, trained.shape)
        return None

    @property
    def keeps_shape(self) -> bool:
        return self.joined is None or [self.joined] == list(self.shapes.values())

    def __call__(self, observation: Observation) -> Observation:
        parts = by_key(observation)
        if self.joined is None:
            return {key: parts[key] for key in self.shapes}
        rows = [parts[key].reshape(len(parts[key]), -1) for key in self.shapes]
        return np.concatenate(rows, 1).reshape(-1, *self.joined)

    def undo(self, arrays: Mapping[str, Any]) -> dict[str, Any]:
        if self.joined is None:
            return dict(arrays)
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        columns = np.split(arrays[""].reshape(-1, ends[-1]), ends[:-1], axis=1)
        return {
            key: part.reshape(-1, *shape)
            for (key, shape), part in zip(self.shapes.items(), columns, strict=True)
        }


@dataclass
class _Cast:
    """A `VecEnv` gives a model the type that the space declares, whatever a wrapper returns."""

    space: gymnasium.Space[Any]

    def __call__(self, observation: Observation) -> Observation:
        parts = by_key(observation)
        cast = {key: parts[key].astype(box.dtype) for key, box in by_key(self.space).items()}
        return cast.get("", cast)


def _channels_first(space: gymnasium.Space[Any]) -> gymnasium.Space[Any]:
    """The space after the `VecTransposeImage` that a model adds by itself."""
    parts = {
        key: VecTransposeImage.transpose_space(box)
        if is_image_space(box) and not is_image_space_channels_first(box)
        else box
        for key, box in by_key(space).items()
    }
    return parts[""] if "" in parts else gymnasium.spaces.Dict(parts)


def _brief(space: gymnasium.Space[Any]) -> str:
    return "; ".join(
        f"{key} {'×'.join(map(str, box.shape))} from {box.low.min():g} to {box.high.max():g}"
        if isinstance(box, Box)
        else f"{key} {box}"
        for key, box in by_key(space).items()
    ).strip()


def _likely_wrap(shown: gymnasium.Space[Any], trained: gymnasium.Space[Any]) -> str:
    """The wrapper that would turn the first space into the second, as far as shapes tell."""
    ours = by_key(shown)
    key = "planes" if "planes" in ours else ""
    before: tuple[int, ...] = ours[key].shape
    after: tuple[int, ...] = getattr(by_key(trained).get(key), "shape", None) or ()
    if after[1:] == before:
        return f"FrameStackObservation(env, {after[0]})"
    if len(after) == len(before) and after != before:
        if after[:-1] == before[:-1] and not after[-1] % before[-1]:
            return f"VecFrameStack(env, {after[-1] // before[-1]})"
        if after[1:] == before[1:] and not after[0] % before[0]:
            return f"VecFrameStack(env, {after[0] // before[0]}, 'first')"
    return "TransformObservation(env, your_function, your_space)"
