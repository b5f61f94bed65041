"""The native vector environments, which `gymnasium.make_vec` gives."""

import dataclasses
import numbers
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from quintaquark.common.errors import one_of
from quintaquark.common.rng import as_seed
from quintaquark.envs.engine import Engine, EngineAdapter, ResetNeededError
from quintaquark.envs.episodes import ENDED, RESUME
from quintaquark.envs.options import ARGUMENTS, fixed_argument, given_position, spell_out_options
from quintaquark.envs.rendering import METADATA
from quintaquark.envs.single import UNKNOWN_SEED, GameEnv
from quintaquark.envs.spaces import batched_action_space
from quintaquark.games import Batch, UsageError
from quintaquark.games.encoding import Arrays, Observation
from quintaquark.games.rules import ENDINGS, Bools, Int64s

_ENDING_NAMES = np.array(ENDINGS, object)
#: The arguments that a batch takes and a single environment does not.
_BATCH_ARGUMENTS = ("num_envs", "vectorization_mode", "threads", "autoreset_mode", "copy")
_METHODS = ("action_masks", "set_opponent", "set_opponent_weights", "opponent_weights", "render")


class BatchAdapter(EngineAdapter):
    """A batch that stands for single environments, whose members callers address by name."""

    #: What the batch was made from.
    spec: EnvSpec | None
    #: What callers have set, by name and slot.
    _stored: dict[tuple[str, int], Any]

    @property
    def games(self) -> Batch:
        """Live views of the games."""
        return self._engine.games

    def _call(self, name: str, slots: Sequence[int], /, *args: Any, **kwargs: Any) -> list[Any]:
        """The single environment's method, for many slots at the price of one."""
        if name == "action_masks":
            return list(self._engine.action_masks(*args, **kwargs)[slots])
        if name in ("set_opponent", "set_opponent_weights"):
            return [getattr(self, name)(*args, indices=slots, **kwargs)] * len(slots)
        if name == "opponent_weights":
            return [self.opponent_weights(slot) for slot in slots]
        if name == "render":
            windowed = self.render_mode == "human"  # one window shows the first game
            return [None if windowed and slot else self._engine.render(slot) for slot in slots]
        raise AttributeError(f"no method {name!r}: there are {', '.join(_METHODS)}")

    def _get(self, name: str, slot: int) -> Any:
        engine = self._engine
        if (name, slot) in self._stored:
            return self._stored[name, slot]
        if name in _METHODS:
            return lambda *args, **kwargs: self._call(name, [slot], *args, **kwargs)[0]
        if name in ("metadata", "observation_space", "action_space"):
            return getattr(engine, name)
        if name == "game":
            return engine.games[slot]
        if name == "side":
            return engine.side(slot)
        if name == "encoding":
            return engine.encoding.name
        if name == "render_mode":
            return self.render_mode
        if name == "np_random_seed":
            return int(engine.seeds()[slot])
        if name == "spec":
            return self.spec and _single_spec(self.spec)
        raise AttributeError(f"the environments have no attribute {name!r}")

    def _set(self, name: str, slots: Sequence[int], value: Any) -> None:
        if name in ("game", "side"):
            raise AttributeError(f'{name} cannot be set: use reset(options={{"game": position}})')
        if name == "render_mode":
            if len(set(slots)) < len(self.games):
                raise AttributeError("a batch has one render_mode: set it for all its environments")
            self.render_mode = value
            return
        if name == "opponent":
            self.set_opponent(value, slots)
        elif name in ARGUMENTS or name == "encoding":
            raise fixed_argument(name)
        self._stored.update({(name, slot): value for slot in slots})


def _single_spec(spec: EnvSpec) -> EnvSpec:
    """The spec from which `gymnasium.make` builds one of a batch's environments."""
    kwargs = {name: value for name, value in spec.kwargs.items() if name not in _BATCH_ARGUMENTS}
    limit = kwargs.pop("max_episode_steps", None)
    return dataclasses.replace(spec, kwargs=kwargs, max_episode_steps=limit)


class GameVectorEnv(BatchAdapter, VectorEnv[Any, Any, Any]):
    """A batch that steps in compiled code, and equals `SyncVectorEnv` step for step.

    Args:
        num_envs: The number of environments.
        threads: The threads that share a step. By default the usable cores, or fewer for a small
            batch. No result depends on it.
        autoreset_mode: "NextStep", "SameStep" or "Disabled", as text or as an `AutoresetMode`.
        copy: With False, each step and reset overwrites the observations, masks and piece rewards
            that the last one returned. That spares their allocation, and you copy what you keep.
        max_episode_steps: Truncate an episode after so many steps, as `TimeLimit` does.
        render_mode: "ansi" or "rgb_array" for each environment, or "human" to watch the first.
        **options: The arguments of the single environment.
    """

    metadata = {**METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        *,
        threads: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            one_of("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        one_of("copy", copy, (True, False))
        self.autoreset_mode, self.copy = AutoresetMode(autoreset_mode), copy
        self._engine = engine = Engine(
            self._env_spec,
            {**self.metadata, "autoreset_mode": self.autoreset_mode},
            num_envs,
            threads,
            max_episode_steps,
            render_mode=render_mode,
            **options,
        )
        self.metadata = engine.metadata
        self.num_envs = len(engine.games)
        self.single_observation_space = engine.observation_space
        self.single_action_space = engine.action_space
        self._stored = {}
        self._everyone = np.ones(self.num_envs, np.bool_)

    @cached_property
    def _reused(self) -> Arrays:
        return self._engine.encoding.allocate(self.num_envs)

    def _arrays(self) -> Arrays:
        """Where the kernel writes the next observations."""
        return self._engine.encoding.allocate(self.num_envs) if self.copy else self._reused

    # The batched spaces are built on demand, since their bounds take more memory than the games.
    @cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        """The single observation space, batched."""
        return batch_space(self.single_observation_space, self.num_envs)

    @cached_property
    def action_space(self) -> Space[Any]:  # type: ignore[override]
        """The single action space, batched. Its `sample` takes `infos["action_mask"]`."""
        return batched_action_space(self.single_action_space, self.num_envs)

    @property
    def np_random_seed(self) -> Any:
        """The `seed` with which `reset` repeats this run: one number, or one an environment."""
        seeds = self._engine.seeds()
        return int(seeds[0]) if (np.diff(seeds) == 1).all() else tuple(seeds.tolist())

    def action_masks(self) -> Bools:
        """The legal actions.

        Returns:
            A flat row for each environment, true for each legal choice.
        """
        return self._engine.action_masks()

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call each single environment's method, or read its attribute.

        Args:
            name: The method or the attribute.
            *args: Passed to the method.
            **kwargs: Passed to the method.

        Returns:
            A result for each environment.
        """
        every = range(self.num_envs)
        if name in _METHODS:
            return tuple(self._call(name, every, *args, **kwargs))
        return tuple(self._get(name, slot) for slot in every)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Read each single environment's attribute.

        Args:
            name: Such as "game", "side" or "spec".

        Returns:
            A value for each environment.
        """
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set each single environment's attribute.

        Of the constructor's arguments, "opponent" and "render_mode" take effect, and the others are
        refused.

        Args:
            name: The attribute.
            values: One value for all, or a list or tuple with one for each environment.
        """
        if not isinstance(values, list | tuple):
            self._set(name, range(self.num_envs), values)
            return
        if len(values) != self.num_envs:
            raise UsageError(f"expected one value or a list of {self.num_envs}, got {len(values)}")
        for slot, value in enumerate(values):
            self._set(name, [slot], value)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin new episodes.

        Args:
            seed: A number, which gives environment `i` the seed `seed + i`, or a list of seeds.
            options: `{"game": position}` starts from copies of that position, and
                `{"reset_mask": flags}` resets only some environments.

        Returns:
            The observations of all environments, and the infos of those that were reset.
        """
        engine = self._engine
        with engine.games.lock:
            chosen, position = self._reset_mask(options), given_position(engine.games, options)
            slots = np.flatnonzero(chosen)
            self._seed(slots, seed)
            arrays = self._arrays()
            engine.reset(slots, position, arrays)
            infos = self._infos(arrays)
        engine.show()
        return engine.options.observation(arrays), infos if chosen.all() else _among(infos, chosen)

    def _seed(self, slots: Int64s, seed: Any) -> None:
        if isinstance(seed, numbers.Integral):
            super().reset(seed=as_seed(int(seed)))
            seed = range(int(seed), int(seed) + self.num_envs)
        elif seed is None:
            if self._np_random is None:
                super().reset(seed=int(self._engine.seeds()[0]))
            if self._np_random_seed != UNKNOWN_SEED:
                return
            seed = self.np_random.integers(2**62, size=self.num_envs)
        if not hasattr(seed, "__len__") or len(seed) != self.num_envs:
            raise UsageError(f"seed must be an integer or a list of {self.num_envs} of them")
        self._engine.seed(slots, [seed[slot] for slot in slots])

    def _reset_mask(self, options: dict[str, Any] | None) -> Bools:
        if not options or "reset_mask" not in options:
            return np.ones(self.num_envs, np.bool_)
        mask = np.asarray(options["reset_mask"])
        if mask.shape != (self.num_envs,) or mask.dtype != np.bool_:
            raise UsageError(f"reset_mask must be a bool array of shape ({self.num_envs},)")
        if self._engine.needs_reset and not mask.all():
            raise ResetNeededError("reset all the environments before resetting some")
        return mask

    def step(
        self, actions: Any
    ) -> tuple[Observation, NDArray[np.float64], Bools, Bools, dict[str, Any]]:
        """Take an action in each environment, and let the opponents reply.

        Args:
            actions: A member of the batched action space.

        Returns:
            The observations, rewards, terminations, truncations and infos.
        """
        engine, seats = self._engine, self._engine.seats
        rows = engine.encoding.rows(actions, self.num_envs)
        arrays = self._arrays()
        with engine.games.lock:
            if self.autoreset_mode is AutoresetMode.DISABLED and (seats["phase"] == ENDED).any():
                some = np.flatnonzero(seats["phase"] == ENDED)[:8].tolist()
                raise ResetNeededError(f"episodes {some} have ended: reset them with a reset_mask")
            engine.step(rows, arrays)
            rewards = seats["reward"].copy()
            terminated, truncated = seats["terminated"].copy(), seats["truncated"].copy()
            infos = self._infos(arrays)
            if not engine.options.numeric:
                infos.update(self._ending_infos())
            same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
            if same_step and (ended := terminated | truncated).any():
                infos = self._restart(ended, arrays, infos)
        engine.show()
        return engine.options.observation(arrays), rewards, terminated, truncated, infos

    def _infos(self, arrays: Arrays) -> dict[str, Any]:
        engine = self._engine
        if engine.options.numeric:
            infos = engine.numeric_infos()
        else:
            infos = {"tactic": engine.tactic_names.take(engine.seats["tactic"])}
        return _flagged(engine.array_infos(arrays) | infos, self._everyone)

    def _ending_infos(self) -> dict[str, Any]:
        """What the last info of a game adds. An episode that `max_episode_steps` ends has none."""
        seats = self._engine.seats
        codes = seats["ending"].copy()
        over = codes.astype(np.bool_)
        (slots,) = over.nonzero()
        if not len(slots):
            return {}
        # Arrays of objects are slow to fill. These begin as None, and few games end at once.
        endings, opponents = np.empty(self.num_envs, object), np.empty(self.num_envs, object)
        endings[slots] = _ENDING_NAMES.take(codes.take(slots))
        opponents[slots] = self._engine.opponents.names.take(seats["opponent"][slots])
        scores = seats["score"].copy()
        return _flagged({"ending": endings, "opponent": opponents, "score": scores}, over)

    def _restart(self, ended: Bools, arrays: Arrays, last_infos: dict[str, Any]) -> dict[str, Any]:
        engine, slots = self._engine, np.flatnonzero(ended)
        last = tuple(array[slots] for array in arrays)
        final_obs = np.full(self.num_envs, None, object)
        for row, slot in enumerate(slots.tolist()):
            final_obs[slot] = engine.options.observation(last, row)
        finals = {
            # Gymnasium's converters, such as NumpyToTorch, take a list but no array of objects.
            "final_obs": list(final_obs) if engine.options.numeric else final_obs,
            "final_info": _among(last_infos, ended),
        }
        engine.reset(slots, None, arrays, RESUME)
        return {**_flagged(finals, ended), **self._infos(arrays)}

    def render(self) -> tuple[Any, ...] | None:
        """Show the positions as `render_mode` says.

        Returns:
            A frame or a text for each environment. In "human" mode None: a window shows the first.
        """
        if self.render_mode in (None, "human"):
            self._engine.show()
            return None
        return self.call("render")

    def close(self, **kwargs: Any) -> None:
        """Close the window, if there is one. As in Gymnasium, `kwargs` go to `close_extras`."""
        super().close()
        VectorEnv.close(self, **kwargs)


def _flagged(infos: dict[str, Any], present: Bools) -> dict[str, Any]:
    """`infos` with Gymnasium's `_key` beside each key, which says who has that info."""
    flagged = {}
    for key, values in infos.items():
        flagged[key], flagged[f"_{key}"] = values, present.copy()
    return flagged


def _among(infos: dict[str, Any], chosen: Bools) -> dict[str, Any]:
    """A copy of `infos` that is blank for the other environments."""
    part = {}
    for key, values in infos.items():
        part[key] = np.full_like(values, None if values.dtype == object else 0)
        part[key][chosen] = values[chosen]
    return part


spell_out_options(GameVectorEnv, GameEnv)


class QuintaVectorEnv(GameVectorEnv, id="Quinta-v0"):
    """A native batch of `QuintaEnv`, which describes the spaces, rewards and endings."""


class QuarkVectorEnv(GameVectorEnv, id="Quark-v0"):
    """A native batch of `QuarkEnv`, which describes the spaces, rewards and endings."""


class QuarkGridVectorEnv(GameVectorEnv, id="QuarkGrid-v0"):
    """A native batch of `QuarkGridEnv`, which describes the spaces, rewards and endings."""


class QuarkSequentialVectorEnv(GameVectorEnv, id="QuarkSequential-v0"):
    """A native batch of `QuarkSequentialEnv`, which describes the spaces, rewards and endings."""


class QuarkTeamVectorEnv(GameVectorEnv, id="QuarkTeam-v0"):
    """A native batch of `QuarkTeamEnv`, which describes the spaces, rewards and endings."""
