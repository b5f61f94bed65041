"""Stable-Baselines3 models as agents, live or saved. Loading a `.zip` runs the code in it.

A model stores its spaces and the last observations that it saw, but not its wrappers. Before it
plays, these are compared with what it will be shown.
"""

import contextlib
import hashlib
import inspect
import io
import logging
import math
import os
import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import cloudpickle
import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from sb3_contrib.ars.policies import ARSPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
    VecTransposeImage,
)
from torch import Tensor

from quintaquark.baselines import spaces
from quintaquark.baselines.agents import Agent, Episode, Given, View
from quintaquark.baselines.imports import search_current_folder
from quintaquark.baselines.network_player import evaluating, other_size, ratings, raw_weights
from quintaquark.baselines.player import FAULTS, Tensors, describe, is_machine_fault
from quintaquark.baselines.policy_player import Ratings
from quintaquark.baselines.wrappers import (
    Statistics,
    by_key,
    inner_env,
    is_bystander,
    layers_of,
)
from quintaquark.common.files import expanded
from quintaquark.games import Game, Quark, Quinta, UsageError
from quintaquark.games.encoding import Encoding, Observation
from quintaquark.games.rules import Int8s

logger = logging.getLogger("quintaquark")
#: The one part of an observation whose bound depends on a game's options and not on its wrappers.
_CLOCK = "turns_left"
#: What is read of a model, beside its weights. A zip's data has the names of a live one's fields.
_FIELDS = ("policy_class", "policy_kwargs", "_last_obs", "_last_original_obs", "buffer_size")


class Sb3Agent(Agent):
    """A model's policy, which is all that playing needs, whatever algorithm trained it."""

    def __init__(self, name: str, policy: Any, data: Mapping[str, Any]) -> None:
        self.name, self.policy = name, policy
        self._data = {field: data.get(field) for field in _FIELDS}
        self.recurrent = isinstance(policy, RecurrentActorCriticPolicy)
        self.has_policy = hasattr(policy, "get_distribution")
        self.encoding = getattr(policy.action_space, "encoding", None)
        #: The `.zip`, if it came from one.
        self.path: Path | None = None
        #: The wrappers and the statistics of a live model's environment.
        self._wrap: _CopiedWrappers | None = None
        self._statistics: Statistics | None = None
        self._uncopied: str | None = None

    @classmethod
    def of(cls, model: Any) -> Self:
        """From a live model, or from its policy alone."""
        if isinstance(model, BasePolicy):
            return cls(type(model).__name__, model, {})
        agent = cls(type(model).__name__, model.policy, vars(model))
        if normalizer := model.get_vec_normalize_env():
            agent._statistics = Statistics.of(normalizer)
        try:
            agent._wrap = _CopiedWrappers.of(model.get_env())
        except FAULTS as fault:
            agent._uncopied = describe(fault)
        return agent

    @classmethod
    def load(cls, path: Path) -> Self:
        search_current_folder()  # the zip may name its maker's classes
        with _refusing(f"cannot load {path} as a Stable-Baselines3 model"), path.open("rb") as file:
            # A schedule is often a lambda, which another version of Python cannot read.
            unused = dict.fromkeys(["learning_rate", "lr_schedule", "clip_range", "clip_range_vf"])
            data, parameters, _ = load_from_zip_file(file, device="cpu", custom_objects=unused)
            if data is None:
                raise UsageError("it holds no data")
            policy = _new_policy(data, data["observation_space"], data["action_space"])
            policy.load_state_dict(parameters["policy"])
        agent = cls(str(path), policy, data)
        agent.path = path
        return agent

    def file_hash(self) -> str | None:
        """What the first release gave as a zip's `weights_hash`, and stored results hold."""
        return self.path and hashlib.sha256(self.path.read_bytes()).hexdigest()

    def weights(self) -> Tensors:
        return raw_weights(self.policy)

    def rate(
        self,
        observation: Observation,
        masks: Int8s,
        encoding: Encoding,
        episodes: Sequence[Episode],
    ) -> Ratings:
        policy, parts = self.policy, by_key(observation)
        with evaluating(policy):
            tensors = policy.obs_to_tensor(parts.get("", parts))[0]
            if self.recurrent:
                logits, values = self._recur(tensors, episodes)
            elif self.has_policy:
                takes_masks = (
                    "action_masks" in inspect.signature(policy.get_distribution).parameters
                )
                distribution = policy.get_distribution(tensors, *[masks] * takes_masks)
                logits, values = _logits(distribution), policy.predict_values(tensors)
            else:
                logits, values = self._rank(tensors)
        return ratings(logits, values, masks, encoding)

    def _rank(self, tensors: Any) -> tuple[Tensor, Tensor | None]:
        """For the algorithms that have no distribution over actions."""
        policy = self.policy
        if isinstance(policy, ARSPolicy):
            return policy.action_net(
                policy.extract_features(tensors, policy.features_extractor)
            ), None
        if hasattr(policy, "quantile_net"):
            q_values = policy.quantile_net(tensors).mean(1)
        else:
            q_values = policy.q_net(tensors)
        return q_values, q_values.amax(1)

    def _recur(self, tensors: Any, episodes: Sequence[Episode]) -> tuple[Tensor, Tensor]:
        """One step of the LSTMs. An episode's state is the actor's two tensors and the critic's."""
        policy = self.policy
        blank = torch.zeros(4, *policy.lstm_hidden_state_shape, device=policy.device)
        before = torch.cat([blank if one.state is None else one.state for one in episodes], 2)
        states = RNNStates(tuple(before[:2]), tuple(before[2:]))
        starts = torch.zeros(len(episodes), device=policy.device)
        logits = _logits(policy.get_distribution(tensors, states.pi, starts)[0])
        _, values, _, states = policy(tensors, states, starts, deterministic=True)
        after = torch.stack([*states.pi, *states.vf]).split(1, 2)
        for episode, state in zip(episodes, after, strict=True):
            episode.state = state
        return logits, values

    # What it was trained on.

    def starts(self, game: str) -> Iterator[Game]:
        yield self._own_game(game)[0]

    def _own_game(self, name: str) -> tuple[Game, list[str]]:
        """The game that it was trained on as far as its spaces tell, and the encodings that fit."""
        space, start = self.policy.action_space, None
        if isinstance(space, Discrete) and space.n > 4:
            with contextlib.suppress(UsageError):
                start = Quinta(math.isqrt(int(space.n)))
        else:
            clock = by_key(self.policy.observation_space).get(_CLOCK)
            is_plain = isinstance(clock, Box) and clock.dtype == np.int16
            start = Quark(max_turns=int(clock.high.max())) if clock and is_plain else Quark()
        encodings = [
            encoding
            for encoding in (spaces.AGENT_GAMES[start.name].encodings if start else ())
            if start and spaces.action_space(start.get_encoding(encoding)) == space
        ]
        if not start or not encodings:
            raise UsageError(f"{self.name} was not trained for {name}: its actions are {space}")
        if start.name != name:
            raise UsageError(f"{self.name} was trained for {start.name}, not for {name}")
        return start, encodings

    def views(self, game: Game, given: Given) -> Iterator[View]:
        own, encodings = self._own_game(game.name)
        view = View(self, self._encoding_among(encodings, given), wrap=given.wrap or self._wrap)
        if given.wrap is None and self._uncopied:
            raise UsageError(
                f"the wrappers of {self.name}'s environment cannot be copied ({self._uncopied}): "
                "give them to as_player as wrap=lambda env: ..."
            )
        same_board = len(own.board) == len(game.board)
        with _refusing(f"{self.name} cannot play this game of {game.name}"):
            view, normalised = self._fitted(view, game if same_board else own)
        if not normalised:
            view = replace(view, statistics=self._statistics_given(given))
        if getattr(game, "max_turns", 0) > getattr(own, "max_turns", 0) > 0 and _CLOCK in by_key(
            self.policy.observation_space
        ):
            logger.warning(
                f"{self.name} was trained with max_turns={own.options['max_turns']}, "
                f"and will see up to {game.options['max_turns']} turns left"
            )
        yield view if same_board else self._resized(view, own, game)

    def _encoding_among(self, fitting: list[str], given: Given) -> str:
        encodings = [encoding for encoding in fitting if encoding in given.encodings]
        if not encodings:
            raise UsageError(
                f"{self.name} cannot play with actions={given.encodings[0]}: "
                f"its actions are those of {' or '.join(fitting)}"
            )
        options = self._data["policy_kwargs"] or {}
        stated = (options.get("features_extractor_kwargs") or options).get("actions")
        if stated in encodings:
            return str(stated)
        if len(encodings) > 1:
            logger.warning(
                f"{self.name} does not state its action encoding, and plays as {encodings[0]}: "
                f"if it was trained with actions={encodings[1]}, "
                f"use {self._line('actions', encodings[1])}"
            )
        return encodings[0]

    def _fitted(self, view: View, game: Game) -> tuple[View, bool]:
        """The view that gives the model's own space, and whether its wrappers normalise."""
        encoding, trained = game.get_encoding(view.encoding), self.policy.observation_space
        for with_mask in (
            [self._wrap.with_mask] if self._wrap and view.wrap is self._wrap else (False, True)
        ):
            view = replace(view, with_mask=with_mask)
            if view.wrap is None:
                layout = _Layout.between(spaces.observation_space(encoding, with_mask), trained)
                if layout and self._saw_unwrapped(layout, game, encoding):
                    return replace(view, arrange=layout), False
                continue
            try:
                wrapped = view.wrapped(game)
            except FAULTS:
                if with_mask or spaces.MASK_KEY in by_key(trained):
                    continue  # the wrappers are written for the other kind of observation
                raise
            assert wrapped
            if self._has_space(wrapped.observation_space, view, game):
                return replace(view, arrange=_Cast(wrapped.observation_space)), wrapped.normalises
        if view.wrap is None:
            shown = spaces.observation_space(encoding)
            cure = f"give its wrappers, as in {self._line('wrap', _likely_wrap(shown, trained))}"
        else:
            shown = replace(view, with_mask=False).wrapped(game).observation_space  # type: ignore[union-attr]
            cure = "wrap must add the wrappers of training, all of them and in their order"
        saw, will_see = _brief(trained), _brief(shown)
        raise UsageError(
            f"it was trained on other observations ({saw}) than it would be shown ({will_see}): {cure}"
            if saw != will_see
            else f"it was trained on other observations than the environment's, in the same shape: {cure}"
        )

    def _has_space(self, shown: gymnasium.Space[Any], view: View, game: Game) -> bool:
        ours, theirs = by_key(_channels_first(shown)), by_key(self.policy.observation_space)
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
            or (is_image_space(box) and theirs[key].dtype == np.float32 and self._was_normalised())
            or all(
                (
                    np.isclose(bound, getattr(theirs[key], end))
                    | (bound != getattr(other[key], end))
                ).all()
                for end, bound in (("low", box.low), ("high", box.high))
            )
            for key, box in ours.items()
        )

    def _saw_unwrapped(self, layout: "_Layout", game: Game, encoding: Encoding) -> bool:
        """Whether its observations were the environment's own, at most cast and laid out anew."""
        seen = self._data["_last_original_obs" if self._was_normalised() else "_last_obs"]
        seen = self._data["_last_original_obs"] if seen is None else seen
        names = {"": next(iter(encoding.highs))}
        highs = {**encoding.highs, spaces.MASK_KEY: np.ones(1)}
        boxes = by_key(self.policy.observation_space)

        def parts(arrays: Mapping[str, Any]) -> dict[str, Any]:
            return {names.get(key, key): part for key, part in layout.undo(arrays).items()}

        lows = parts({key: box.low[None] for key, box in boxes.items()})
        tops = parts({key: box.high[None] for key, box in boxes.items()})
        if _CLOCK in tops:
            highs[_CLOCK] = tops[_CLOCK] if (tops[_CLOCK] >= 2).all() else highs[_CLOCK]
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
            f"{self.name} was trained behind a wrapper, and plays without it, since its last "
            f"observations were the environment's own; to be sure, use {self._line('wrap', '...')}"
        )
        return True

    def _was_normalised(self) -> bool:
        """Whether it saw observations through `VecNormalize`, or at least may have."""
        last, original = self._data["_last_obs"], self._data["_last_original_obs"]
        if original is None or last is None:
            # Off-policy algorithms keep an "original" observation even without `VecNormalize`.
            return original is not None and self._data["buffer_size"] is None
        boxes, original = by_key(self.policy.observation_space), by_key(original)
        return any(
            part.dtype != original[key].dtype
            or (
                isinstance(box := boxes[key], Box)
                and (part < box.low - 1e-4).any()
                and original[key].min() >= box.low.min()
            )
            or len(np.unique(part)) > 2 * len(np.unique(original[key])) + 16
            for key, part in by_key(last).items()
            if key in original
        )

    def _statistics_given(self, given: Given) -> Statistics | None:
        last = self._data["_last_obs"]
        if isinstance(given.statistics, Statistics):
            if last is not None and not self._was_normalised():
                raise UsageError(
                    f"{self.name} was trained on observations that were not normalised: "
                    "leave normalize out"
                )
            return given.statistics
        if given.statistics is None and self._statistics:
            return self._statistics
        if not self._was_normalised() or (given.statistics is False and last is None):
            return None
        if given.statistics is None and (file := self.statistics_file()):
            return statistics_of(file)
        files = _statistics_beside(self.path) if self.path else []
        line = self._line("normalize", str(files[0]) if files else "vecnormalize.pkl")
        raise UsageError(
            f"{self.name} was trained behind VecNormalize, whose statistics a model does not hold"
            + " and no file beside it is shown to be its own" * bool(files)
            + f": name the file that VecNormalize.save wrote, as in {line}"
            + ", or give normalize=False if only rewards were normalised" * (last is None)
        )

    def statistics_file(self) -> Path | None:
        """The file beside its `.zip` whose statistics give the last observations that it saw."""
        if not self.path or self._data["_last_obs"] is None or not self._was_normalised():
            return None
        found = {}
        for file in _statistics_beside(self.path):
            with contextlib.suppress(UsageError):
                lag = _lag(_read_normalizer(file), by_key(self._data["_last_obs"]))
                found.setdefault(lag, file)
        return found.get(0) or found.get(1)

    def _resized(self, view: View, own: Game, game: Game) -> View:
        """The same weights in a policy for another board, if they fit one."""
        refusal = other_size(self.name, len(own.board), len(game.board))
        encoding = game.get_encoding(view.encoding)
        try:
            if wrapped := view.wrapped(game):
                space = _channels_first(wrapped.observation_space)
                view = replace(view, arrange=_Cast(wrapped.observation_space))
            else:
                space = spaces.observation_space(encoding, view.with_mask)
                view = replace(view, arrange=None)
                if is_image_space(self.policy.observation_space):
                    space = Box(0, 255, space.shape, np.uint8)
            policy = _new_policy(self._data, space, spaces.action_space(encoding))
            # It shares the tensors, and so follows a model that goes on learning.
            policy.load_state_dict(self.policy.state_dict(), assign=True)
        except FAULTS as fault:
            raise (fault if is_machine_fault(fault) else refusal) from None
        return replace(view, agent=Sb3Agent(self.name, policy, self._data))

    def _line(self, option: str, value: str) -> str:
        """How the user would give an option."""
        if option == "wrap":
            agent = repr(str(self.path)) if self.path else "model"
            spec = f" (as a spec: {self.path},wrap=module:function)" if self.path else ""
            return f"as_player({agent}, game, wrap=lambda env: {value}){spec}"
        if self.path:
            return f"{self.path},{option}={value}"
        return f"as_player(model, game, {option}={value!r})"


@contextlib.contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except FAULTS as fault:
        if is_machine_fault(fault):
            raise
        raise UsageError(f"{what}: {describe(fault).splitlines()[0]}") from fault


def _new_policy(data: Mapping[str, Any], *own_spaces: gymnasium.Space[Any]) -> Any:
    policy_class = data["policy_class"]
    schedule = [] if issubclass(policy_class, ARSPolicy) else [lambda _: 0.0]
    with torch.random.fork_rng(devices=[]):  # loading an opponent must not disturb a seeded run
        return policy_class(*own_spaces, *schedule, **data["policy_kwargs"])


def _logits(distribution: Any) -> Tensor:
    """Logits in the order of the mask, whose best is the distribution's `mode` even in near ties."""
    if isinstance(getattr(distribution, "logits", None), Tensor):
        return distribution.logits  # type: ignore[no-any-return]
    parts = getattr(distribution, "distributions", None) or distribution.distribution
    parts = parts if isinstance(parts, list) else [parts]
    # `mode` compares the probabilities, whose rounding ties logits that differ in the last digits.
    chances = torch.cat([part.probs for part in parts], 1).cpu().double()
    logits = torch.cat([part.logits for part in parts], 1).cpu().double()
    return torch.where(chances > 1e-30, chances.log(), logits)


# From the environment's observations to the model's.


@dataclass
class _Layout:
    """Some of an observation's parts, or all of them end to end as `FlattenObservation` puts them."""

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
        f"{key} {'×'.join(map(str, box.shape))} from {box.low.min():g} to {box.high.max():g}".strip()
        if isinstance(box, Box)
        else f"{key} {box}".strip()
        for key, box in by_key(space).items()
    )


def _likely_wrap(shown: gymnasium.Space[Any], trained: gymnasium.Space[Any]) -> str:
    """The wrapper that would turn the first space into the second, as far as shapes tell."""
    ours = by_key(shown)
    key = "planes" if "planes" in ours else ""
    before, after = ours[key].shape, getattr(by_key(trained).get(key), "shape", None) or ()
    if after[1:] == before:
        return f"FrameStackObservation(env, {after[0]})"
    if len(after) == len(before) and after != before:
        if after[:-1] == before[:-1] and not after[-1] % before[-1]:
            return f"VecFrameStack(env, {after[-1] // before[-1]})"
        if after[1:] == before[1:] and not after[0] % before[0]:
            return f"VecFrameStack(env, {after[0] // before[0]}, 'first')"
    return "TransformObservation(env, your_function, your_space)"


# The statistics of `VecNormalize`.


def statistics_of(source: Any) -> Statistics | None:
    """From a `VecNormalize` or its file. None if it leaves observations alone."""
    if isinstance(source, str | os.PathLike):
        source = _read_normalizer(expanded(source))
    normalizer = next((one for one in layers_of(source) if isinstance(one, VecNormalize)), None)
    if normalizer is None:
        raise UsageError(f"normalize must be a VecNormalize or its file, not {source!r:.80}")
    return Statistics.of(normalizer)


def _read_normalizer(path: Path) -> VecNormalize:
    search_current_folder()
    with _refusing(f"cannot read {path} as the file of VecNormalize.save"), path.open("rb") as file:
        normalizer = pickle.load(file)
        if not isinstance(normalizer, VecNormalize):
            raise UsageError(f"it holds a {type(normalizer).__name__}")
    return normalizer


def _statistics_beside(model: Path) -> list[Path]:
    """The pickles of a `VecNormalize` in a model's folder, or one below as RL Zoo keeps them."""
    files = []
    for file in sorted(model.parent.glob("*.pkl")) + sorted(model.parent.glob("*/*normalize*.pkl")):
        # A pickle begins with the name of its class, so no other is ever run.
        with contextlib.suppress(OSError), file.open("rb") as stream:
            if b"vec_env.vec_normalize\x94\x8c\x0cVecNormalize" in stream.read(100):
                files.append(file)
    return files


def _lag(normalizer: VecNormalize, last: Mapping[str, Any]) -> int | None:
    """The steps, 0 or 1, that statistics have taken since they gave a model its last observations.

    None if they did not give them. A callback saves them one step after the model has stored those.
    """
    statistics, newest = Statistics.of(normalizer), vars(normalizer).get("old_obs")
    if statistics is None or newest is None:
        return None
    newest = by_key(newest)
    if any(key not in last or last[key].shape[1:] != newest[key].shape[1:] for key in newest):
        return None
    shown = by_key(statistics(newest.get("", newest)))
    if all(np.array_equal(shown[key], last[key]) for key in shown):
        return 0
    earlier = {key: _before(one, newest[key]) for key, one in statistics.moments.items()}
    for lag, moments in enumerate([statistics.moments, earlier]):
        # The environments' observations are whole numbers, which only the right statistics restore.
        errors = []
        for key, one in moments.items():
            raw = last[key] * np.sqrt(one.var + statistics.epsilon) + one.mean
            error = np.abs(raw - raw.round()) / (1 + np.abs(raw))
            errors.append(error[np.abs(last[key]) < statistics.clip].max(initial=0))
        if max(errors) < 1e-5:
            return lag
    return None


def _before(moments: Any, batch: Any) -> SimpleNamespace:
    """A `RunningMeanStd` as it was before it took in `batch`."""
    count = max(moments.count - len(batch), 1e-9)
    batch = batch.astype(np.float64)
    mean = (moments.mean * moments.count - batch.sum(0)) / count
    squares = (moments.var + moments.mean**2) * moments.count - (batch**2).sum(0)
    return SimpleNamespace(mean=mean, var=np.maximum(squares / count - mean**2, 0))


# A live model's own wrappers.


@dataclass
class _CopiedWrappers:
    """The wrappers of a model's first environment, as a `wrap` that puts copies around another.

    They are kept as a pickle with a gap for the environment, so closures over it are copied too.
    """

    pickled: bytes
    with_mask: bool

    @classmethod
    def of(cls, envs: VecEnv | None) -> Self | None:
        layers = list(layers_of(envs))
        kept = [
            layer
            for layer in layers
            if isinstance(layer, gymnasium.Wrapper | VecEnvWrapper) and not is_bystander(layer)
        ]
        # Outermost, it is applied to whole batches, and with its statistics as they are then.
        if kept and isinstance(kept[0], VecNormalize):
            kept.pop(0)
        if not kept:
            return None
        file = io.BytesIO()
        _WrapperPickler(file).dump(kept[0])
        return cls(file.getvalue(), spaces.MASK_KEY in by_key(layers[-1].observation_space))

    def __call__(self, env: gymnasium.Env[Any, Any]) -> Any:
        unpickler = _WrapperUnpickler(io.BytesIO(self.pickled))
        unpickler.env = env
        return unpickler.load()


class _WrapperPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Turns vector wrappers for many environments into the same for one."""

    def persistent_id(self, value: Any) -> str | None:
        is_bare = isinstance(value, gymnasium.Env) and not isinstance(value, gymnasium.Wrapper)
        return "env" if is_bare else None

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, gymnasium.Wrapper | VecEnv):
            return super().reducer_override(value)
        inner = inner_env(value)
        if is_bystander(value):
            return next, (iter([inner]),)
        if isinstance(value, VecNormalize):
            return Statistics.around, (Statistics.of(value), inner)
        if isinstance(value, VecFrameStack):
            stack = value.stacked_obs
            parts = getattr(stack, "sub_stacked_observations", {"": stack})
            orders = {key: "first" if one.channels_first else "last" for key, one in parts.items()}
            return VecFrameStack, (inner, stack.n_stack, orders.get("", orders))
        if isinstance(value, VecEnvWrapper):
            own = {key: item for key, item in vars(value).items() if key != "class_attributes"}
            return _rewrap, (type(value), inner, value.observation_space, value.action_space, own)
        if isinstance(value, VecEnv):
            return _alone, (inner or gymnasium.Env(),)
        return NotImplemented


class _WrapperUnpickler(pickle.Unpickler):
    env: gymnasium.Env[Any, Any]

    def persistent_load(self, _: Any) -> Any:
        return self.env


def _alone(env: gymnasium.Env[Any, Any]) -> VecEnv:
    return DummyVecEnv([lambda: env])


def _rewrap(kind: Any, envs: VecEnv, observations: Any, actions: Any, own: dict[str, Any]) -> Any:
    wrapper = object.__new__(kind)
    VecEnvWrapper.__init__(wrapper, envs, observations, actions)
    vars(wrapper).update(own | vars(wrapper))
    return wrapper
