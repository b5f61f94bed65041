"""A live model's environment: copies of its wrappers, and the proof that a player sees the same.

The environment itself is only read, so the model's training goes on as it would have.
"""

import copy
import io
import pickle
import re
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
    unwrap_vec_normalize,
)

from quintaquark.baselines.agents.player import Episode, Options, View
from quintaquark.baselines.agents.sb3.loading import Model
from quintaquark.baselines.agents.wrappers import (
    PASSIVE_WRAPPERS,
    Statistics,
    freeze,
    inner_env,
    is_passive,
    layers_of,
)
from quintaquark.baselines.faults import FAULTS, describe, is_machine_fault
from quintaquark.baselines.spaces import by_key, map_arrays
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.encoding import Observation

#: The steps for which a copy of the environment is played.
_CHECKED_STEPS = 24
#: By name: layers in another process that change no observation, or whose change the spaces show.
_KNOWN_LAYERS = re.compile(
    "(Quinta|Quark(Grid|Sequential|Team)?)Env|RandomSymmetry"
    "|(Flatten|Filter|Dtype)Observation|(Clip|Normalize|Transform)Reward"
)


class LiveEnv:
    def __init__(self, envs: VecEnv) -> None:
        self.envs, normalizer = envs, unwrap_vec_normalize(envs)
        self.has_normalizer = normalizer is not None
        self.statistics = Statistics.of(normalizer) if normalizer else None
        self._bare = list(layers_of(envs))[-1]
        # SuperSuit's wrappers lie around environments of its own kind, which answer no questions.
        answers = isinstance(self._bare, VecEnv | gymnasium.Env)
        game = envs.get_attr("game", 0)[0] if answers and envs.has_attr("game") else None
        #: None if it is not one of our environments.
        self._start = game.at(0) if isinstance(game, Game) else None
        self._copied, self._uncopied = None, ""
        try:
            self._copied = _copied_wrappers(envs) if answers else None
        except FAULTS as fault:
            self._uncopied = describe(fault)
        #: What the check found, once it has run.
        self._caveats: tuple[str, ...] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "envs": None, "_bare": None}

    def with_wrappers(self, view: View, options: Options) -> View:
        """The view with the environment's turn limit, and its wrappers unless the user gave any."""
        if view.wrap is None and self._uncopied:
            raise UsageError(
                f"the wrappers of its environment cannot be copied ({self._uncopied}): "
                f"give them, as in {options.line('wrap', '...')}"
            )
        turns = self._start.options.get("max_turns") if self._start else None
        return replace(view, wrap=view.wrap or self._copied, max_turns=turns)

    def checked(self, view: View, model: Model, options: Options) -> View:
        """Refuse a view that shows the model other things than its environment does."""
        if self._caveats is None:
            doubt = None
            if self._start and isinstance(self._bare, SubprocVecEnv):
                doubt = self._compare_now(view, model, options)
            elif self._start:
                doubt = self._compare_on_a_copy(view, model, options)
            self._caveats = (f"{model.name} {doubt}.",) if doubt else ()
        return replace(view, caveats=view.caveats + self._caveats)

    def _compare_on_a_copy(self, view: View, model: Model, options: Options) -> str | None:
        """Play a copy at random, with the first of its games shown through `view` beside it."""
        try:
            if self._uncopied:
                raise UsageError(self._uncopied)
            envs = copy.deepcopy(self._bare)
            envs = _as_vector(self._copied(envs) if self._copied else envs)
            envs.env_method("set_opponent", "random")
        except FAULTS as fault:
            if is_machine_fault(fault):
                raise
            return f"was not checked against its environment, which cannot be copied ({fault})"
        statistics = None if freeze(envs) else view.statistics or self.statistics
        rng, dones = np.random.default_rng(0), np.ones(1, bool)
        envs.seed(0)
        observation, ply = envs.reset(), 0
        games = Batch(envs.get_attr("game", 0)[0], 1)
        for _ in range(_CHECKED_STEPS):
            game = envs.get_attr("game", 0)[0]
            if dones[0]:
                episode = Episode(view.wrapped(game))
            if dones[0] or game.plies > ply:  # and not within a move of the sequential form
                if not dones[0] and list(game.codes[ply : ply + 1]) != list(games[0].codes[ply:]):
                    raise _differs("move for the same action", options)
                games, ply = Batch(game, 1, encoding=view.encoding), game.plies
            masks = np.array(envs.env_method("action_masks")).reshape(envs.num_envs, -1)
            shown, mask = view.show(games, [episode])
            own = map_arrays(lambda array: array[:1], observation)
            if view.agent.takes_masks and not np.array_equal(mask[0] != 0, masks[0] != 0):
                raise _differs("mask", options)
            if not _same(model, shown, statistics(own) if statistics else own):
                if _adds_noise(view, model, games):
                    return "was trained behind wrappers that add noise, which it plays with too"
                raise _differs("observation", options)
            allowed = masks.reshape(envs.num_envs, games.encoding.width, -1)
            actions = (rng.random(allowed.shape) * allowed).argmax(2)
            episode.action, actions = actions[0], actions.reshape(-1, *games.encoding.action_shape)
            games.step(actions[:1])
            observation, _, dones, _ = envs.step(actions)
        return None

    def _compare_now(self, view: View, model: Model, options: Options) -> str | None:
        """Other processes' environments cannot be copied. Compare the positions that they hold."""
        names = re.findall(r"<(\w+)[< ]", self._bare.env_method("__str__", indices=0)[0] + " ")
        hidden = [
            name
            for name in names
            if not (name in PASSIVE_WRAPPERS or _KNOWN_LAYERS.fullmatch(name))
        ]
        if not hidden:
            return None
        held = self.envs.get_attr("game")
        games = Batch(held[0], len(held), encoding=view.encoding)
        for slot, game in enumerate(held):
            games[slot] = game
            games.states[slot] = game.states[0]  # keeps a half-made move of the sequential form
        shown, masks = view.show(games, [Episode(view.wrapped(game)) for game in games])
        own = np.reshape(self.envs.env_method("action_masks"), masks.shape)
        same_masks = not view.agent.takes_masks or np.array_equal(masks != 0, own != 0)
        if options.wrap:
            if not same_masks:
                raise _differs("mask", options)
            return None
        last, listed = model.data["_last_obs"], ", ".join(hidden)
        if (
            not same_masks
            or "ActionMasker" in hidden
            or last is None
            or not _same(model, shown, last)
        ):
            calls = "".join(f"{name}(" for name in hidden) + "env" + ", ...)" * len(hidden)
            raise UsageError(
                f"its environment runs in other processes, behind {listed}, which cannot be "
                f"copied from there: use {options.line('wrap', calls)}, or wrap=lambda env: env "
                "if they change neither observations nor masks"
            )
        return (
            f"plays without {listed}, which run in other processes, and changed nothing in the "
            f"{len(games)} positions that could be compared"
        )


def _differs(what: str, options: Options) -> UsageError:
    cure = (
        "wrap must add the wrappers of training, all of them and in their order"
        if options.wrap
        else "its wrappers or its class depend on more than the positions and its own actions, so "
        "write a function agent(observations, masks) around its predict"
    )
    return UsageError(f"its own environment gives another {what} than a match would: {cure}")


def _same(model: Model, *observations: Observation) -> bool:
    """Whether two batches are alike once the policy has read them, which may transpose an image."""
    ours, theirs = (by_key(model.policy.obs_to_tensor(one)[0]) for one in observations)
    return all(ours[key].double().allclose(theirs[key].double(), 1e-4, 1e-5) for key in theirs)


def _adds_noise(view: View, model: Model, games: Batch) -> bool:
    """Whether the wrappers show one position in several ways."""
    shown = []
    for seed in range(8):
        episode = Episode(view.wrapped(games[0]))
        if episode.wrapped:
            episode.wrapped.seed = seed
        shown.append(view.show(games, [episode])[0])
    return not all(_same(model, shown[0], other) for other in shown)


# Copying wrappers.


@dataclass
class CopiedWrappers:
    """The wrappers of a model's first environment, as a `wrap` that puts copies around another.

    They are kept as a pickle with a gap for the environment, so closures over it are copied too.
    """

    pickled: bytes
    #: Of the environment inside them.
    space: gymnasium.Space[Any]

    def __call__(self, env: Any) -> Any:
        unpickler = _WrapperUnpickler(io.BytesIO(self.pickled))
        unpickler.env = env
        return unpickler.load()


def _copied_wrappers(envs: VecEnv) -> CopiedWrappers | None:
    layers = list(layers_of(envs))
    kept = [
        layer
        for layer in layers
        if isinstance(layer, gymnasium.Wrapper | VecEnvWrapper) and not is_passive(layer)
    ]
    # Outermost, it is applied to whole batches, and with its statistics as they are then.
    if kept and isinstance(kept[0], VecNormalize):
        kept.pop(0)
    if not kept:
        return None
    file = io.BytesIO()
    _WrapperPickler(file).dump(kept[0])
    return CopiedWrappers(file.getvalue(), layers[-1].observation_space)


class _WrapperPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Turns vector wrappers for many environments into the same for one."""

    def persistent_id(self, value: Any) -> str | None:
        is_bare = isinstance(value, gymnasium.Env) and not isinstance(value, gymnasium.Wrapper)
        return "env" if is_bare else None

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, gymnasium.Wrapper | VecEnv):
            return super().reducer_override(value)
        inner = inner_env(value)
        if is_passive(value):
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
            return _as_vector, (inner or gymnasium.Env(),)
        return NotImplemented


class _WrapperUnpickler(pickle.Unpickler):
    env: Any

    def persistent_load(self, _: Any) -> Any:
        return self.env


def _as_vector(env: Any) -> VecEnv:
    return env if isinstance(env, VecEnv) else DummyVecEnv([lambda: env])


def _rewrap(kind: Any, envs: VecEnv, observations: Any, actions: Any, own: dict[str, Any]) -> Any:
    wrapper = object.__new__(kind)
    VecEnvWrapper.__init__(wrapper, envs, observations, actions)
    vars(wrapper).update(own | vars(wrapper))
    return wrapper
