"""The native vector environments, which `gymnasium.make_vec` gives."""

import functools
import numbers
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from quintaquark.common.errors import one_of
from quintaquark.common.rng import as_seed
from quintaquark.envs import spaces
from quintaquark.envs.engine import Engine, ResetNeededError
from quintaquark.envs.episodes import ENDED, RESUME
from quintaquark.envs.opponents import Opponent
from quintaquark.envs.options import ENV_SPECS, GameEnvSpec, given_position
from quintaquark.envs.rendering import RENDER_FPS, RENDER_MODES, Renderer
from quintaquark.games import Batch, UsageError
from quintaquark.games.encoding import Arrays, Observation
from quintaquark.games.rules import ENDINGS, Bools, Int64s

# The single environments that a batch stands for, for callers that address them by name.


METHODS = ("action_masks", "set_opponent", "render")


class SubEnvironments:
    """Each of `METHODS` is the single environment's, for many slots at the price of one."""

    def __init__(self, engine: Engine, display: Renderer) -> None:
        self._engine, self._display = engine, display
        #: The attributes that all have in common.
        self.shared: dict[str, Any] = {
            "render_mode": display.mode,
            "metadata": display.metadata,
            "observation_space": spaces.observation_space(engine.encoding),
            "action_space": spaces.action_space(engine.encoding),
        }

    def action_masks(self, slots: Sequence[int]) -> list[Any]:
        return list(self._engine.action_masks()[slots])

    def set_opponent(self, slots: Sequence[int], opponent: Opponent) -> list[None]:
        self._engine.set_opponent(opponent, slots)
        return [None] * len(slots)

    def render(self, slots: Sequence[int]) -> list[Any]:
        """In `human` mode one window shows the first game."""
        engine, windowed = self._engine, self._display.mode == "human"
        return [
            None
            if windowed and slot
            else self._display.render(engine.games[slot], engine.tactic(slot))
            for slot in slots
        ]

    def call(self, name: str, slots: Sequence[int], /, *args: Any, **kwargs: Any) -> list[Any]:
        if name not in METHODS:
            raise AttributeError(f"no method {name!r}: there are {', '.join(METHODS)}")
        results: list[Any] = getattr(self, name)(slots, *args, **kwargs)
        return results

    def attribute(self, name: str, slot: int) -> Any:
        if name == "game":
            return self._engine.games[slot]
        if name == "side":
            return self._engine.side(slot)
        if name in METHODS:
            return functools.partial(self._call_one, name, slot)
        if name not in self.shared:
            raise AttributeError(f"the environments have no attribute {name!r}")
        return self.shared[name]

    def _call_one(self, name: str, slot: int, /, *args: Any, **kwargs: Any) -> Any:
        return self.call(name, [slot], *args, **kwargs)[0]


_ENDING_NAMES = np.array(ENDINGS, object)


class GameVectorEnv(VectorEnv[Any, Any, Any]):
    """Equal to `SyncVectorEnv` over the single environment, step for step, on any `threads`."""

    metadata = {  # noqa: RUF012
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }
    _kind: ClassVar[GameEnvSpec]

    def __init__(
        self,
        num_envs: int = 1,
        *,
        threads: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            one_of("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self._display = Renderer(render_mode, self.metadata)
        self.render_mode = render_mode
        self._engine = Engine(self._kind, num_envs, threads, **options)
        self._encoding = self._engine.encoding
        self.num_envs = len(self._engine.games)
        self._members = SubEnvironments(self._engine, self._display)
        self.single_observation_space = self._members.shared["observation_space"]
        self.single_action_space = self._members.shared["action_space"]

    # Built on demand: their bounds take more memory than the games.
    @cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        return batch_space(self.single_observation_space, self.num_envs)

    @cached_property
    def action_space(self) -> Space[Any]:  # type: ignore[override]
        return batch_space(self.single_action_space, self.num_envs)

    @property
    def games(self) -> Batch:
        """Live views of the games."""
        return self._engine.games

    def action_masks(self) -> Bools:
        return self._engine.action_masks()

    def set_opponent(self, opponent: Opponent, indices: Any = None) -> None:
        """Change the opponent, or the pool, of some or all environments from its next move on."""
        self._engine.set_opponent(opponent, indices)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call each single environment's method, or read its attribute, as `SyncVectorEnv` does."""
        every = range(self.num_envs)
        if name in METHODS:
            return tuple(self._members.call(name, every, *args, **kwargs))
        return tuple(self._members.attribute(name, slot) for slot in every)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        engine = self._engine
        chosen, position = self._reset_mask(options), given_position(engine.games, options)
        slots = np.flatnonzero(chosen)
        if seed is not None:
            self._seed(slots, seed)
        arrays = self._encoding.allocate(self.num_envs)
        engine.reset(slots, position, arrays)
        self._show()
        infos = self._infos(arrays[-1])
        return self._encoding.observation(arrays), infos if chosen.all() else _among(infos, chosen)

    def _seed(self, slots: Int64s, seed: Any) -> None:
        if isinstance(seed, numbers.Integral):
            super().reset(seed=as_seed(int(seed)))
            seed = range(int(seed), int(seed) + self.num_envs)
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
        engine, seats = self._engine, self._engine.seats
        rows = self._encoding.rows(actions, self.num_envs)
        if self.autoreset_mode is AutoresetMode.DISABLED and (seats["phase"] == ENDED).any():
            ended = np.flatnonzero(seats["phase"] == ENDED)[:8].tolist()
            raise ResetNeededError(f"episodes {ended} have ended: reset them with a reset_mask")
        arrays = self._encoding.allocate(self.num_envs)
        engine.step(rows, arrays)
        rewards = seats["reward"].copy()
        terminated, truncated = seats["terminated"].copy(), seats["truncated"].copy()
        infos, ended = self._infos(arrays[-1]), terminated | truncated
        if ended.any():
            opponents = engine.opponents.names.take(seats["opponent"])
            opponents[~ended] = None
            infos.update(
                ending=_ENDING_NAMES.take(seats["ending"]),
                _ending=ended,
                opponent=opponents,
                _opponent=ended.copy(),
            )
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                infos = self._restart(ended, arrays, infos)
        self._show()
        return self._encoding.observation(arrays), rewards, terminated, truncated, infos

    def _restart(self, ended: Bools, arrays: Arrays, last_infos: dict[str, Any]) -> dict[str, Any]:
        slots = np.flatnonzero(ended)
        last = tuple(array[slots] for array in arrays[:-1])
        final_obs = np.full(self.num_envs, None, object)
        for row, slot in enumerate(slots.tolist()):
            final_obs[slot] = self._encoding.observation(last, row)
        final_info = _among(last_infos, ended)
        self._engine.reset(slots, None, arrays, RESUME)
        return {
            "final_obs": final_obs,
            "_final_obs": ended.copy(),
            "final_info": final_info,
            "_final_info": ended.copy(),
            **self._infos(arrays[-1]),
        }

    def _infos(self, masks: Any) -> dict[str, Any]:
        everywhere = np.ones((2, self.num_envs), np.bool_)
        return {
            "action_mask": masks,
            "_action_mask": everywhere[0],
            "tactic": self._engine.tactic_names.take(self._engine.seats["tactic"]),
            "_tactic": everywhere[1],
        }

    def _show(self) -> None:
        if self.render_mode == "human":
            self._members.render([0])

    def render(self) -> tuple[Any, ...] | None:
        """A frame for each environment. In `human` mode the window shows the first."""
        if self.render_mode in (None, "human"):
            self._show()
            return None
        return self.call("render")

    def close_extras(self, **kwargs: Any) -> None:
        self._display.close()


def _among(infos: dict[str, Any], chosen: Bools) -> dict[str, Any]:
    """A copy of `infos` that is blank for the other environments."""
    part = {}
    for key, values in infos.items():
        part[key] = np.full_like(values, None if values.dtype == object else 0)
        part[key][chosen] = values[chosen]
    return part


class QuintaVectorEnv(GameVectorEnv):
    _kind = ENV_SPECS["Quinta-v0"]


class QuarkVectorEnv(GameVectorEnv):
    _kind = ENV_SPECS["Quark-v0"]


class QuarkGridVectorEnv(GameVectorEnv):
    _kind = ENV_SPECS["QuarkGrid-v0"]


class QuarkSequentialVectorEnv(GameVectorEnv):
    _kind = ENV_SPECS["QuarkSequential-v0"]
