"""A user's own wrappers, run over a game that is played elsewhere.

A match has no environment, so each game gets a stand-in that only shows positions. The wrappers
around it see one `reset` and then a `step` for each action, as they did in training.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import gymnasium
import numpy as np

from quintaquark.baselines import spaces
from quintaquark.baselines.faults import FAULTS
from quintaquark.baselines.spaces import by_key, map_arrays
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.encoding import FLAT, Encoding, Observation
from quintaquark.games.rules import Bools, Int8s, Int64s

#: Takes a Gymnasium environment, and returns a wrapped one or a Stable-Baselines3 `VecEnv`.
Wrap = Callable[[Any], Any]

#: Wrappers that only watch, check or end episodes. A match leaves them out. They go by name, since
#: their packages are optional or lie above this one.
PASSIVE_WRAPPERS = {
    *("Monitor", "VecMonitor", "RecordEpisodeStatistics", "RecordGames"),
    *("RecordVideo", "VecVideoRecorder", "HumanRendering", "RenderCollection"),
    *("OrderEnforcing", "PassiveEnvChecker", "VecCheckNan", "TimeLimit", "Autoreset"),
}


@dataclass
class Statistics:
    """What a `VecNormalize` knows about observations. A call normalises, and updates nothing."""

    #: A `RunningMeanStd` for each normalised key, as in `by_key`. A live one's keep changing.
    moments: dict[str, Any]
    epsilon: float
    clip: float

    @classmethod
    def of(cls, normalizer: Any) -> Self | None:
        """None for a `VecNormalize` that leaves observations alone."""
        if not normalizer.norm_obs:
            return None
        return cls(by_key(normalizer.obs_rms), normalizer.epsilon, normalizer.clip_obs)

    def __call__(self, observation: Observation) -> Observation:
        parts = by_key(observation)
        for key, moments in self.moments.items():
            if key not in parts or parts[key].shape[1:] != moments.mean.shape:
                raise UsageError(
                    "its VecNormalize statistics are of other observations than it is shown: "
                    "give wrap= the wrappers that lay inside VecNormalize"
                )
            scaled = (parts[key] - moments.mean) / np.sqrt(moments.var + self.epsilon)
            parts[key] = scaled.clip(-self.clip, self.clip).astype(np.float32)
        return parts.get("", parts)

    def fit(self, space: gymnasium.Space[Any]) -> bool:
        shapes = {key: part.shape for key, part in by_key(space).items()}
        return all(shapes.get(key) == one.mean.shape for key, one in self.moments.items())

    def around(self, envs: Any) -> Any:
        """A `VecNormalize` of `envs` with these statistics."""
        from stable_baselines3.common.vec_env import VecNormalize

        keys = None if "" in self.moments else list(self.moments)
        normalizer = VecNormalize(
            envs, training=False, clip_obs=self.clip, epsilon=self.epsilon, norm_obs_keys=keys
        )
        normalizer.obs_rms = self.moments.get("", self.moments)
        return normalizer

    def tensors(self) -> dict[str, Any]:
        return {
            f"normalize.{key}": np.stack([one.mean, one.var]) for key, one in self.moments.items()
        }


class StandInEnv(gymnasium.Env[Any, Any]):
    """Has a real environment's spaces and attributes, and shows whatever position it was given."""

    def __init__(self, game: Game, encoding: Encoding, with_mask: bool) -> None:
        self.observation_space = spaces.observation_space(encoding, with_mask)
        self.action_space = spaces.action_space(encoding)
        self.game, self.side = game, game.mover
        games = Batch(game, 1, encoding=encoding.name)
        shown = spaces.observe(games, with_mask, FLAT in encoding.highs)
        self.observation, self.mask = map_arrays(lambda array: array[0], shown)
        #: The actions that reached it through the wrappers.
        self.received: list[Any] = []

    def action_masks(self) -> Bools:
        mask: Bools = self.mask != 0
        return mask

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self.observation, {spaces.MASK_KEY: self.mask.copy(), "tactic": None}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.received.append(action)
        observation, info = self.reset()
        return observation, 0.0, False, False, info


class WrappedGame:
    """One side's episode of one game, inside wrappers of its own."""

    seed = 0

    def __init__(
        self, stand_in: StandInEnv, wrap: Wrap, statistics: Statistics | None = None
    ) -> None:
        self._stand_in, env = stand_in, _wrapped(stand_in, wrap)
        if env.action_space != stand_in.action_space:
            raise _changes_actions()
        self._env = env = _without_passive(env)
        self._is_vector = _is_vector(env)
        #: Whether a `VecNormalize` is among the wrappers. If not, the caller applies `statistics`.
        self.normalises = freeze(env)
        if statistics and not self.normalises and not statistics.fit(env.observation_space):
            # They were gathered further in, as under `VecFrameStack`.
            for layer in filter(_is_vector, layers_of(env)):
                if "venv" in vars(layer) and statistics.fit(layer.venv.observation_space):
                    layer.venv, self.normalises = statistics.around(layer.venv), True
                    break
        self.observation_space = env.observation_space

    def show(
        self, game: Game, observation: Observation, mask: Int8s, action: Int64s | None
    ) -> tuple[Observation, Int8s]:
        """What the wrappers make of the next position, and of its mask, which they may narrow.

        `action` led to it. None begins the episode.
        """
        stand_in, env = self._stand_in, self._env
        stand_in.game, stand_in.observation, stand_in.mask = game, observation, mask
        if action is None:
            # Wrappers that add noise then add the same on any machine.
            stand_in.reset(seed=self.seed + int(game.fingerprint, 16))
            result = env.reset()
        else:
            stand_in.received.clear()
            action = action.reshape(stand_in.action_space.shape or ())
            result = env.step(action[None].copy() if self._is_vector else action.copy()[()])
            if not np.array_equal(stand_in.received, [action]):
                raise _changes_actions()
        if self._is_vector:
            shown = map_arrays(lambda array: array[0], result if action is None else result[0])
            masks = env.env_method("action_masks")
        else:
            shown, info = result[0], result[-1]
            masks = [env.get_wrapper_attr("action_masks")(), info.get(spaces.MASK_KEY, mask)]
        allowed = np.logical_and.reduce([np.ravel(one) for one in (mask, *masks)])
        return shown, allowed.astype(np.int8) if allowed.any() else mask


def _wrapped(env: StandInEnv, wrap: Wrap) -> Any:
    try:
        wrapped = wrap(env)
    except FAULTS as fault:
        # Stable-Baselines3's own wrappers want a `VecEnv`.
        vec_env = sys.modules.get("stable_baselines3.common.vec_env")
        try:
            wrapped = wrap(vec_env.DummyVecEnv([lambda: env]))  # type: ignore[union-attr]
        except FAULTS:
            raise fault from None
    if not any(layer is env for layer in layers_of(wrapped)):
        raise UsageError(
            "wrap must return the environment that it is given inside its wrappers, "
            "as in wrap=lambda env: FlattenObservation(env)"
        )
    return wrapped


def _is_vector(env: Any) -> bool:
    return hasattr(type(env), "env_method")


def inner_env(env: Any) -> Any:
    """What a wrapper wraps, a `DummyVecEnv`'s first environment, or None."""
    attributes = getattr(env, "__dict__", {})
    if isinstance(env, gymnasium.Wrapper) or _is_vector(env):
        return attributes.get("env", attributes.get("venv", attributes.get("envs", [None])[0]))
    return None


def layers_of(env: Any) -> Iterator[Any]:
    """An environment and all that it wraps, from the outside in."""
    while env is not None:
        yield env
        env = inner_env(env)


def is_passive(layer: Any) -> bool:
    """Whether an agent plays the same without this wrapper."""
    name = type(layer).__name__
    if name == "RandomSymmetry":  # the board as it lies is one of its draws
        return not layer._fixed or layer.symmetry == 0
    return name in PASSIVE_WRAPPERS or (name == "VecNormalize" and not layer.norm_obs)


def _without_passive(env: Any) -> Any:
    if (inner := inner_env(env)) is None:
        return env
    inner = _without_passive(inner)
    if is_passive(env):
        return inner
    if "envs" in vars(env):
        env.envs[0] = inner
    else:
        setattr(env, "venv" if _is_vector(env) else "env", inner)
    return env


def freeze(env: Any) -> bool:
    """Stop the normalising wrappers from learning. Returns whether one is a `VecNormalize`."""
    normalisers = [layer for layer in layers_of(env) if vars(layer).get("obs_rms") is not None]
    for layer in normalisers:
        if any(one.count < 1 for one in by_key(layer.obs_rms).values()):
            other = ", or leave it out and give the trained one as normalize="
            raise UsageError(
                f"its {type(layer).__name__} is new, and has not the statistics of training: "
                f"set its obs_rms inside wrap{other if _is_vector(layer) else ''}"
            )
        setattr(layer, "training" if _is_vector(layer) else "update_running_mean", False)
    return any(map(_is_vector, normalisers))


def _changes_actions() -> UsageError:
    return UsageError(
        "its wrappers change its actions, and only those that change observations can be followed: "
        "write a function agent(observations, masks) that returns the environment's own actions"
    )
