"""The batch as a Stable-Baselines3 `VecEnv`."""

import time
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from quintaquark.envs.engine import Engine
from quintaquark.envs.episodes import RESUME
from quintaquark.envs.options import GameEnvSpec, given_position
from quintaquark.envs.rendering import RENDER_FPS, RENDER_MODES, Renderer
from quintaquark.envs.vector import SubEnvironments
from quintaquark.games.encoding import Arrays, Observation
from quintaquark.games.rules import ENDINGS, Int64s


class Sb3Env(VecEnv):
    """Behaves as `DummyVecEnv` over monitored single environments does."""

    def __init__(
        self,
        kind: GameEnvSpec,
        n_envs: int,
        threads: int | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}
        self._display = Renderer(render_mode, metadata)
        self._engine = Engine(kind, n_envs, threads, **options)
        self._encoding = self._engine.encoding
        #: Live views of the games.
        self.games = self._engine.games
        self.num_envs = len(self.games)
        self._attributes: list[dict[str, Any]] = [{} for _ in range(n_envs)]
        self._members = SubEnvironments(self._engine, self._display)
        shared = self._members.shared
        super().__init__(n_envs, shared["observation_space"], shared["action_space"])
        self.metadata = metadata
        self._returns, self._lengths = np.zeros(n_envs), np.zeros(n_envs, np.int64)
        self._born = time.time()

    def reset(self) -> Observation:
        engine, every = self._engine, np.arange(self.num_envs)
        positions = [given_position(engine.games, options) for options in self._options]
        engine.seed(every, self._seeds)
        arrays = self._encoding.allocate(self.num_envs)
        engine.reset([slot for slot in every if positions[slot] is None], None, arrays)
        for slot in every:
            if positions[slot] is not None:
                engine.reset(slot, positions[slot], arrays, RESUME)
        self._reset_seeds()
        self._reset_options()
        self._begin(every, arrays)
        self._show()
        return self._encoding.observation(arrays)

    def step_async(self, actions: Any) -> None:
        self._actions = self._encoding.rows(actions, self.num_envs)

    def step_wait(self) -> VecEnvStepReturn:
        engine, seats = self._engine, self._engine.seats
        arrays = self._encoding.allocate(self.num_envs)
        engine.step(self._actions, arrays)
        rewards, dones = seats["reward"].astype(np.float32), seats["ending"] != 0
        self._returns += seats["reward"]
        self._lengths += 1
        tactics = engine.tactic_names.take(seats["tactic"]).tolist()
        infos = [
            {"action_mask": mask, "tactic": tactic, "TimeLimit.truncated": False}
            for mask, tactic in zip(arrays[-1], tactics, strict=True)
        ]
        slots = np.flatnonzero(dones)
        if len(slots):
            self._restart(slots, arrays, infos)
        self._show()
        return self._encoding.observation(arrays), rewards, dones, infos

    def _restart(self, slots: Int64s, arrays: Arrays, infos: list[dict[str, Any]]) -> None:
        self._report_endings(slots, arrays, infos)
        self._engine.reset(slots, None, arrays, RESUME)
        self._begin(slots, arrays)

    def _report_endings(self, slots: Int64s, arrays: Arrays, infos: list[dict[str, Any]]) -> None:
        last, seats = tuple(array[slots] for array in arrays), self._engine.seats[slots]
        winners, elapsed = self.games.states["winner"][slots], round(time.time() - self._born, 6)
        columns = (
            slots,
            seats["ending"],
            seats["truncated"],
            self._engine.opponents.names.take(seats["opponent"]),
            winners == seats["side"],
            self._returns[slots].round(6),
            self._lengths[slots],
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for row, (slot, ending, truncated, opponent, won, total, length) in enumerate(rows):
            info = infos[slot]
            info["action_mask"] = last[-1][row]
            info["terminal_observation"] = self._encoding.observation(last, row)
            info["TimeLimit.truncated"] = truncated
            info["ending"], info["opponent"], info["is_success"] = ENDINGS[ending], opponent, won
            info["episode"] = {"r": total, "l": length, "t": elapsed}

    def _begin(self, slots: Int64s, arrays: Arrays) -> None:
        self._returns[slots] = self._lengths[slots] = 0
        tactics = self._engine.tactic_names.take(self._engine.seats["tactic"][slots]).tolist()
        for slot, mask, tactic in zip(slots.tolist(), arrays[-1][slots], tactics, strict=True):
            self.reset_infos[slot] = {"action_mask": mask, "tactic": tactic}

    def _show(self) -> None:
        if self.render_mode == "human":
            self._members.render([0])

    def get_images(self) -> list[Any]:
        drawn = self.render_mode == "rgb_array"
        return self.env_method("render") if drawn else [None] * self.num_envs

    def close(self) -> None:
        self._display.close()

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return self._members.call(method_name, list(self._get_indices(indices)), *args, **kwargs)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [
            self._attributes[slot][attr_name]
            if attr_name in self._attributes[slot]
            else self._members.attribute(attr_name, slot)
            for slot in self._get_indices(indices)
        ]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if attr_name == "opponent":
            self.env_method("set_opponent", value, indices=indices)
        for slot in self._get_indices(indices):
            self._attributes[slot][attr_name] = value

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
