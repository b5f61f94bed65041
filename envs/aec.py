"""The games as PettingZoo environments, in which the caller plays both sides."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Space
from pettingzoo import AECEnv

from quintaquark.baselines import spaces
from quintaquark.common.rng import as_seed
from quintaquark.envs.engine import out_of_turn
from quintaquark.envs.options import EnvBase, EnvOptions, GameEnvSpec, given_position
from quintaquark.envs.rendering import METADATA, Renderer
from quintaquark.games import Batch, Game
from quintaquark.games.rules import ENDINGS

#: By side.
AGENTS = ("player_0", "player_1")


class GameAecEnv(EnvBase, AECEnv):  # type: ignore[misc]
    """One step is one ply, or one piece in the sequential form. See `make_aec_env`."""

    def __init__(self, spec: GameEnvSpec, render_mode: str | None = None, **options: Any) -> None:
        super().__init__()
        self.metadata = {
            **METADATA,
            "name": spec.id,
            "is_parallelizable": False,
            "endings": ENDINGS,
        }
        self._renderer = Renderer(render_mode, self.metadata)
        self._options = EnvOptions(spec, **spec.defaults | options)
        self._batch = Batch(self._options.start, 1, encoding=self._options.encoding.name)
        self._rng: np.random.Generator | None = None
        self.possible_agents = list(AGENTS)
        encoding = self._options.encoding
        self._mask_shape = (
            (*encoding.action_shape, encoding.choices)
            if self._options.observes_mask
            else (encoding.width * encoding.choices,)
        )
        self.action_spaces = {agent: spaces.action_space(encoding) for agent in AGENTS}
        self.observation_spaces = {
            agent: Dict(
                observation=spaces.observation_space(encoding),
                action_mask=Box(0, 1, self._mask_shape, np.int8),
            )
            for agent in AGENTS
        }

    @property
    def game(self) -> Game:
        """A live view of the game. `copy()` it to keep a position or to try moves out."""
        return self._batch[0]

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        batch = self._batch
        with batch.lock:
            position = given_position(batch, options)
            if seed is not None or self._rng is None:
                self._rng = np.random.default_rng(as_seed(seed))
            if position is None:
                plies, book = self._options.opening_plies, self._options.book
                batch.reset(opening_plies=plies, seed=self._rng.integers(2**62))
                if book.size:
                    self.game.play_codes(self._rng.choice(book))
            else:
                batch[0] = position
            self.agents = list(AGENTS)
            self._cumulative_rewards = dict.fromkeys(AGENTS, 0.0)
            self._report(0.0)

    def observe(self, agent: str) -> dict[str, Any]:
        """The position from the agent's side. Its mask is empty unless it is to move."""
        side, encoding = AGENTS.index(agent), self._options.encoding
        arrays = spaces.observe_arrays(self._batch, encoding, np.array([side]))
        observation, mask = encoding.observation(arrays, 0), arrays[-1][0]
        if side != self.game.mover:
            mask[:] = 0
        return {"observation": observation, "action_mask": mask.reshape(self._mask_shape)}

    def step(self, action: Any) -> None:
        batch, game, encoding = self._batch, self.game, self._batch.encoding
        with batch.lock:
            agent = self.agent_selection
            if self.terminations[agent] or self.truncations[agent]:
                self._was_dead_step(action)
                return
            rows = encoding.rows(action)
            # The agent may have resigned, by the live game's `forfeit`.
            if AGENTS[game.mover] != agent or game.ending not in (None, "illegal"):
                raise out_of_turn(game, AGENTS.index(agent))
            if self._options.raises:
                batch.select().require_legal(encoding.id, rows, ~batch.over)
            before = self._lead()
            batch.apply_actions(encoding.id, rows)
            self._cumulative_rewards[agent] = 0.0
            outcome = {0: 1.0, 1: -1.0, None: 0.0}[game.winner]
            self._report(outcome + self._lead() - before)

    def _lead(self) -> float:
        """Side 0's lead in material, if that is rewarded."""
        return self.game.material_lead if self._options.rewards_material else 0.0

    def _report(self, reward: float) -> None:
        """Publish the position, with `reward` for side 0."""
        game = self.game
        self.agent_selection: str = AGENTS[game.mover]
        self.rewards = dict(zip(AGENTS, (reward, 0.0 - reward), strict=True))
        self.terminations = dict.fromkeys(AGENTS, game.over and not game.truncated)
        self.truncations = dict.fromkeys(AGENTS, game.truncated)
        ending = ENDINGS.index(game.ending) if self._options.numeric else game.ending
        self.infos = {agent: {} if ending is None else {"ending": ending} for agent in AGENTS}
        self._accumulate_rewards()
        if self.render_mode == "human":
            self.render()

    def render(self) -> Any:
        return self._renderer.render(self.game, self._options.encoding.name)
