"""The batch as a Stable-Baselines3 `VecEnv`."""

import dataclasses
import time
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from quintaquark.envs.engine import Engine
from quintaquark.envs.episodes import RESUME
from quintaquark.envs.opponents import SELF
from quintaquark.envs.options import GameEnvSpec, given_position
from quintaquark.envs.rendering import METADATA
from quintaquark.envs.vector import BatchAdapter
from quintaquark.games import Game
from quintaquark.games.encoding import Arrays, Observation
from quintaquark.games.rules import ENDINGS, Bools, Int64s

Infos = list[dict[str, Any]]


class Sb3Env(BatchAdapter, VecEnv):
    """Behaves as `DummyVecEnv` over monitored single environments does. See `make_sb3_env`."""

    def __init__(
        self,
        spec: GameEnvSpec,
        n_envs: int,
        threads: int | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        options = spec.defaults | options
        self._engine = engine = Engine(
            spec, METADATA, n_envs, threads, max_episode_steps, **options
        )
        self.num_envs, self._stored = len(self.games), {}
        kwargs = options | {"max_episode_steps": max_episode_steps}
        self.spec = dataclasses.replace(gymnasium.spec(spec.id), kwargs=kwargs)
        super().__init__(n_envs, engine.observation_space, engine.action_space)
        self.metadata = engine.metadata
        self._returns = np.zeros(n_envs)
        self._started = time.time()
        #: For each environment, whether the last step's observation is for the other side.
        self.changed_sides = np.zeros(n_envs, np.bool_)

    @property
    def sides(self) -> Int64s:
        """The agent's side in each environment."""
        sides: Int64s = self._engine.seats["side"].astype(np.int64)
        return sides

    @property
    def plays_both_sides(self) -> Bools:
        """For each environment, whether the agent is its own opponent."""
        flags: Bools = self._engine.seats["both_sides"].copy()
        return flags

    def set_self_play(self, share: float) -> None:
        """Let the agent play both sides in this share of the environments, from now on.

        A step is then one ply. Its reward is the mover's, and its observation the next mover's.
        """
        count = self.num_envs
        # A share that would round to all of several still leaves the opponent one.
        playing = count if share == 1 else min(share * count, max(count - 1, 1))
        with self.games.lock:
            self._engine.seats["both_sides"] = np.arange(count) < playing

    def choose_starts(self, ended: Int64s, infos: Infos) -> dict[int, Game]:
        """For subclasses: by slot, the positions at which some of the next episodes begin.

        It is called while `games` still holds the games that have ended, and may add to `infos`.
        """
        return {}

    def reset(self) -> Observation:
        engine, every = self._engine, np.arange(self.num_envs)
        arrays = engine.encoding.allocate(self.num_envs)
        with engine.games.lock:
            positions = [given_position(engine.games, options) for options in self._options]
            starts = {slot: game for slot, game in enumerate(positions) if game is not None}
            engine.seed(every, self._seeds)
            engine.reset(np.setdiff1d(every, list(starts)), None, arrays)
            self._begin(every, starts, arrays)
            self._reset_seeds()
            self._reset_options()
        engine.show()
        return engine.options.observation(arrays)

    def step(self, actions: Any) -> VecEnvStepReturn:
        with self.games.lock:
            return super().step(actions)

    def step_async(self, actions: Any) -> None:
        self._actions = self._engine.encoding.rows(actions, self.num_envs)

    def step_wait(self) -> VecEnvStepReturn:
        engine, seats = self._engine, self._engine.seats
        arrays = engine.encoding.allocate(self.num_envs)
        with engine.games.lock:
            engine.step(self._actions, arrays)
            rewards = seats["reward"].astype(np.float32)
            dones = seats["terminated"] | seats["truncated"]
            self._returns += seats["reward"]
            self.changed_sides = seats["side"] != seats["actor"]
            infos = self._infos(slice(None), arrays)
            for info in infos:
                info["TimeLimit.truncated"] = False
            if dones.any():
                self._restart(np.flatnonzero(dones), arrays, infos)
        engine.show()
        return engine.options.observation(arrays), rewards, dones, infos

    def _infos(self, slots: Any, arrays: Arrays) -> Infos:
        engine, masks = self._engine, arrays[-1][slots]
        if engine.options.numeric:
            numbers = engine.numeric_infos()
            rows = zip(masks, *(values[slots].tolist() for values in numbers.values()), strict=True)
            infos = [dict(zip(("action_mask", *numbers), row, strict=True)) for row in rows]
        else:
            tactics = engine.tactic_names.take(engine.seats["tactic"][slots]).tolist()
            infos = [
                {"action_mask": mask, "tactic": tactic}
                for mask, tactic in zip(masks, tactics, strict=True)
            ]
        if engine.encoding.is_team:
            for info, rewards in zip(infos, arrays[-2][slots], strict=True):
                info["piece_rewards"] = rewards
        return infos

    def _restart(self, slots: Int64s, arrays: Arrays, infos: Infos) -> None:
        self._report_endings(slots, arrays, infos)
        chosen = self.choose_starts(slots, infos)
        starts = {slot: self.games.adapt(game) for slot, game in chosen.items()}
        self._engine.reset(slots, None, arrays, RESUME)
        self._begin(slots, starts, arrays)

    def _report_endings(self, slots: Int64s, arrays: Arrays, infos: Infos) -> None:
        engine, elapsed = self._engine, round(time.time() - self._started, 6)
        last, seats = tuple(array[slots] for array in arrays), engine.seats[slots]
        columns = (
            slots,
            seats["ending"],
            np.where(seats["both_sides"], SELF, engine.opponents.names.take(seats["opponent"])),
            seats["score"],
            ~seats["terminated"],
            self.games.winners[slots] == seats["actor"],
            self._returns[slots].round(6),
            seats["steps"],
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for row, (slot, ending, opponent, score, truncated, won, total, steps) in enumerate(rows):
            info = infos[slot]
            info.update(engine.array_infos(last, row))
            info["terminal_observation"] = engine.options.observation(last, row)
            info["TimeLimit.truncated"], info["is_success"] = truncated, won
            info["episode"] = {"r": total, "l": steps, "t": elapsed}
            if ending and not engine.options.numeric:
                info.update(ending=ENDINGS[ending], opponent=opponent, score=score)

    def _begin(self, slots: Int64s, starts: dict[int, Game], arrays: Arrays) -> None:
        """Set the games that have a start of their own to it, and open the episodes' accounts."""
        for slot, start in starts.items():
            self._engine.reset(slot, start, arrays, RESUME)
        self._returns[slots] = 0
        for slot, info in zip(slots.tolist(), self._infos(slots, arrays), strict=True):
            self.reset_infos[slot] = info

    def get_images(self) -> list[Any]:
        drawn = self.render_mode == "rgb_array"
        return self.env_method("render") if drawn else [None] * self.num_envs

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return self._call(method_name, list(self._get_indices(indices)), *args, **kwargs)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [self._get(attr_name, slot) for slot in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._set(attr_name, list(self._get_indices(indices)), value)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
