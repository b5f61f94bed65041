"""The games as PettingZoo environments, in which the caller plays both sides."""

from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Space
from pettingzoo import AECEnv

from quintaquark.common.rng import as_seed
from quintaquark.envs import spaces
from quintaquark.envs.options import ENV_SPECS, EnvOptions, given_position
from quintaquark.envs.rendering import RENDER_FPS, RENDER_MODES, Renderer
from quintaquark.games import Batch, Game

#: By side.
AGENTS = ("player_0", "player_1")


class GameAecEnv(AECEnv):  # type: ignore[misc]
    """One step is one ply, or one piece in the sequential form."""

    def __init__(self, id: str, render_mode: str | None = None, **options: Any) -> None:
        super().__init__()
        self.metadata = {
            "name": id,
            "render_modes": RENDER_MODES,
            "render_fps": RENDER_FPS,
            "is_parallelizable": False,
        }
        self._display = Renderer(render_mode, self.metadata)
        self.render_mode = render_mode
        self._terms = EnvOptions(ENV_SPECS[id], **options)
        self._batch = Batch(self._terms.start, 1, encoding=self._terms.encoding)
        self._chance = np.random.default_rng()
        self.possible_agents = list(AGENTS)
        view = self._batch.encoding
        self.action_spaces = {agent: spaces.action_space(view) for agent in AGENTS}
        self.observation_spaces = {
            agent: Dict(
                observation=spaces.observation_space(view), action_mask=spaces.mask_space(view)
            )
            for agent in AGENTS
        }

    @property
    def game(self) -> Game:
        """A live view of the game. `copy()` it to keep a position."""
        return self._batch[0]

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        position = given_position(self._batch, options)
        if seed is not None:
            self._chance = np.random.default_rng(as_seed(seed))
        if position is None:
            opening_seed = self._chance.integers(2**62)
            self._batch.reset(opening_plies=self._terms.opening_plies, seed=opening_seed)
        else:
            self._batch[0] = position
        self.agents = list(AGENTS)
        self._cumulative_rewards = dict.fromkeys(AGENTS, 0.0)
        self._report(0.0)

    def observe(self, agent: str) -> dict[str, Any]:
        """The position from the agent's side. Its mask is empty unless it is to move."""
        game, side = self.game, AGENTS.index(agent)
        observation, mask = game.observe(side, self._terms.encoding)
        if side != game.mover:
            mask[:] = 0
        return {"observation": observation, "action_mask": mask}

    def step(self, action: Any) -> None:
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        batch, view = self._batch, self._batch.encoding
        rows = view.rows(action)
        if self._terms.raises:
            batch.select().require_legal(view.form, rows, ~batch.over)
        before = self._score()
        batch.apply_actions(view.form, rows)
        self._cumulative_rewards[agent] = 0.0
        self._report(self._score() - before)

    def _score(self) -> float:
        """Side 0's return so far, up to a constant."""
        game = self.game
        outcome = {0: 1.0, 1: -1.0, None: 0.0}[game.winner]
        return outcome + _material(game) if self._terms.rewards_material else outcome

    def _report(self, reward: float) -> None:
        game = self.game
        truncated = bool(game._field("truncated"))
        self.agent_selection: str = AGENTS[game.mover]
        self.rewards = dict(zip(AGENTS, (reward, 0.0 - reward), strict=True))
        self.terminations = dict.fromkeys(AGENTS, game.over and not truncated)
        self.truncations = dict.fromkeys(AGENTS, truncated)
        self.infos = {agent: {"ending": game.ending} if game.over else {} for agent in AGENTS}
        self._accumulate_rewards()
        if self.render_mode == "human":
            self.render()

    def render(self) -> Any:
        return self._display.render(self.game)

    def close(self) -> None:
        self._display.close()


def _material(game: Game) -> float:
    """The rules' own measure. Python cannot call that kernel, so this runs its source."""
    kernel: Any = game.ruleset.material
    return float(kernel.py_func(game.states.view(np.recarray)[0]))
