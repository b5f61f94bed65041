"""Comparing the observations that a model was trained on with those that it would be shown."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.vec_env import VecTransposeImage

from quintaquark.baselines import spaces
from quintaquark.baselines.agents.player import Options, View
from quintaquark.baselines.agents.sb3.live import CopiedWrappers
from quintaquark.baselines.agents.sb3.loading import Model, was_normalised
from quintaquark.baselines.faults import FAULTS
from quintaquark.baselines.quark.parallel import piece_encoding
from quintaquark.baselines.spaces import CLOCK, by_key
from quintaquark.games import Game, Quark, UsageError
from quintaquark.games.encoding import FLAT, Observation
from quintaquark.games.quark import encoding as quark
from quintaquark.games.quark.rules import STRENGTHS


def fitted_views(model: Model, view: View, game: Game, options: Options) -> Iterator[View]:
    """The views that give the model's own space."""
    trained, views = model.policy.observation_space, [replace(view, **one) for one in options.forms]
    fits = False
    for candidate in views:
        try:
            fitted = _fitted_view(model, candidate, game, options)
        except FAULTS:
            continue  # the wrappers are written for another form of observation
        if fitted:
            fits = True
            yield fitted
    if fits:
        return
    if options.observation and view.wrap is None:
        others = (replace(view, **one) for one in replace(options, observation=None).forms)
        if any(_fitted_view(model, other, game, options) for other in others):
            raise UsageError(f"observation={options.observation!r} does not fit it: leave that out")
    view = replace(views[0], with_mask=view.wrap is not None and spaces.MASK_KEY in by_key(trained))
    if view.wrap is None:
        shown = spaces.observation_space(view.encoding_in(game))
        cure = f"give its wrappers, as in {options.line('wrap', _likely_wrap(shown, trained))}"
        if view.shared:
            cure = 'write a function of dicts by agent around it, and give actions="parallel"'
    else:
        shown = view.wrapped(game).observation_space  # type: ignore[union-attr]
        cure = "wrap must add the wrappers of training, all of them and in their order"
    saw, will_see = _brief(trained), _brief(shown)
    difference = (
        f"({saw}) than it would be shown ({will_see})"
        if saw != will_see
        else "than the environment's, in the same shape"
    )
    raise UsageError(f"it was trained on other observations {difference}: {cure}")


def _fitted_view(model: Model, view: View, game: Game, options: Options) -> View | None:
    trained = model.policy.observation_space
    bare = spaces.observation_space(view.encoding_in(game), view.with_mask)
    if isinstance(view.wrap, CopiedWrappers) and _shapes(view.wrap.space) != _shapes(bare):
        return None
    if not (wrapped := view.wrapped(game)):
        layout = _Layout.between(bare, trained)
        return _unwrapped_view(model, view, layout, game, options) if layout else None
    if not _has_space(model, shown := wrapped.observation_space, view, game):
        return None
    clock = by_key(shown).get(CLOCK)
    if clock and not view.max_turns and (clock.high == game.options["max_turns"]).all():
        view = replace(view, max_turns=int(by_key(trained)[CLOCK].high.max()))
    return replace(view, arrange=_Cast(shown))


def piece_form(model: Model) -> str | None:
    """For a model of a single piece's observations: the encoding of its team."""
    for name, with_mask in itertools.product(quark.TEAM_RADII, (False, True)):
        for team in (quark.encoding(name, 1), quark.encoding(name, 1).flat):
            shown = spaces.observation_space(piece_encoding(team), with_mask)
            layout = _Layout.between(shown, model.policy.observation_space)
            if layout and layout.shapes.keys() & {"view", FLAT, ""}:
                return name
    return None


def resized_view(model: Model, view: View, game: Game) -> tuple[View, gymnasium.Space[Any]]:
    """A fitted view for another board, and the space in which the model then sees it."""
    if wrapped := view.wrapped(game):
        space = wrapped.observation_space
        return replace(view, arrange=_Cast(space)), _channels_first(space)
    space = spaces.observation_space(view.encoding_in(game), view.with_mask)
    if is_image_space(model.policy.observation_space):
        space = Box(0, 255, space.shape, np.uint8)
    return replace(view, arrange=None), space


def _shapes(space: Any) -> dict[str, tuple[int, ...]]:
    return {key: box.shape for key, box in by_key(space).items()}


def _has_space(model: Model, shown: gymnasium.Space[Any], view: View, game: Game) -> bool:
    ours, theirs = by_key(_channels_first(shown)), by_key(model.policy.observation_space)
    if _shapes(ours) != _shapes(theirs):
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


def _unwrapped_view(
    model: Model, view: View, layout: "_Layout", game: Game, options: Options
) -> View | None:
    """None unless its observations were the environment's own, at most cast and laid out anew."""
    seen = model.data.get("_last_original_obs" if was_normalised(model) else "_last_obs")
    seen = model.data.get("_last_original_obs") if seen is None else seen
    encoding, view = view.encoding_in(game), replace(view, arrange=layout)
    names = {"": next(iter(encoding.highs))}
    highs = {**encoding.highs, spaces.MASK_KEY: np.ones(1)}
    boxes = by_key(model.policy.observation_space)

    def parts(arrays: Mapping[str, Any]) -> dict[str, Any]:
        return {names.get(key, key): part for key, part in layout.undo(arrays).items()}

    lows = parts({key: box.low[None] for key, box in boxes.items()})
    tops = parts({key: box.high[None] for key, box in boxes.items()})
    if CLOCK in tops and 2 <= (turns := tops[CLOCK].item()) < np.iinfo(np.int16).max:
        highs[CLOCK], view = tops[CLOCK], replace(view, max_turns=int(turns))
    if any((lows[key] > 0).any() or (tops[key] < highs[key]).any() for key in tops):
        return None
    last = {} if seen is None else parts(by_key(seen))
    if FLAT in last and not _are_flat_positions(last.pop(FLAT), view, game):
        return None
    if not _are_positions(last, highs, game):
        return None
    if all(not lows[key].any() and (tops[key] == highs[key]).all() for key in tops):
        return view
    if seen is None:
        return None
    caveat = (
        f"{model.name} was trained behind a wrapper, and plays without it, since its last "
        f"observations were the environment's own. To be sure, use {options.line('wrap', '...')}."
    )
    return replace(view, caveats=(caveat,))


def _are_flat_positions(flat: Any, view: View, game: Game) -> bool:
    """Judged by the whole numbers at the start of each vector, or of each piece's part of it."""
    view = replace(view, shared=view.encoding in quark.TEAM_RADII)
    rows = flat.reshape(-1, view.encoding_in(game).highs[FLAT].size)
    highs = replace(view, flat=False).encoding_in(game).highs
    if not isinstance(game, Quark):
        rows = np.hstack([rows[:, :-2], rows[:, -2:].repeat(game.board.size, 1)])
    layout = _Layout({key: high.shape for key, high in highs.items() if key != CLOCK}, ())
    shares = layout.undo({"": rows[:, : sum(highs[key].size for key in layout.shapes)]})
    return _are_positions({key: (shares[key] * highs[key]).round(3) for key in shares}, highs, game)


def _are_positions(seen: Mapping[str, Any], highs: Mapping[str, Any], game: Game) -> bool:
    is_position = _is_quark_position if isinstance(game, Quark) else _is_quinta_position
    return all(
        ((part == part.round()) & (part >= 0) & (part <= highs[key])).all()
        for key, part in seen.items()
    ) and ("planes" not in seen or is_position(seen))


def _is_quinta_position(arrays: Mapping[str, Any]) -> bool:
    own, foe, *pairs = (
        arrays["planes"].astype(int).reshape(len(arrays["planes"]), 4, -1).swapaxes(0, 1)
    )
    # The foe has placed as many stones as the mover, or one more.
    ahead = (foe.sum(1) + 2 * pairs[0][:, 0]) - (own.sum(1) + 2 * pairs[1][:, 0])
    even_planes = not np.ptp(pairs, axis=2).any()
    return even_planes and not (own & foe).any() and bool(np.isin(ahead, (0, 1)).all())


def _is_quark_position(arrays: Mapping[str, Any]) -> bool:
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


@dataclass
class _Layout:
    """Some of an observation's parts, or all of them end to end as in `FlattenObservation`."""

    #: The environment's parts that are used.
    shapes: dict[str, tuple[int, ...]]
    #: The shape of the one array that they make, or None if they stay a dict.
    joined: tuple[int, ...] | None

    @classmethod
    def between(cls, shown: gymnasium.Space[Any], trained: gymnasium.Space[Any]) -> Self | None:
        shapes = _shapes(shown)
        if not all(isinstance(box, Box) for box in by_key(trained).values()):
            return None
        if not isinstance(trained, Box):
            wanted = _shapes(trained)
            return cls(wanted, None) if wanted.items() <= shapes.items() else None
        for chosen in [shapes, *({key: shape} for key, shape in shapes.items())]:
            if sum(map(math.prod, chosen.values())) == math.prod(trained.shape):
                return cls(chosen, trained.shape)
        return None

    def __call__(self, observation: Observation) -> Observation:
        parts = {key: by_key(observation)[key] for key in self.shapes}
        return parts if self.joined is None else spaces.end_to_end(parts).reshape(-1, *self.joined)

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
    key = next(key for key in ("planes", "views", "view", "") if key in ours)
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
