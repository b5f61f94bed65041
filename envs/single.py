"""The Gymnasium environments."""

from typing import Any, ClassVar

import gymnasium
import numpy as np

from quintaquark.common.rng import as_seed
from quintaquark.envs import spaces
from quintaquark.envs.engine import Engine
from quintaquark.envs.opponents import Opponent
from quintaquark.envs.options import ENV_SPECS, GameEnvSpec, given_position
from quintaquark.envs.rendering import RENDER_FPS, RENDER_MODES, Renderer
from quintaquark.games import Game
from quintaquark.games.encoding import Observation
from quintaquark.games.rules import ENDINGS, Bools

_ONLY_SLOT = np.zeros(1, np.int64)


class GameEnv(gymnasium.Env[Any, Any]):
    """One step is the agent's move and the opponent's reply. See docs/environments.md."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012
    _kind: ClassVar[GameEnvSpec]

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.metadata = dict(self.metadata)
        self._display = Renderer(render_mode, self.metadata)
        self.render_mode = render_mode
        self._engine = Engine(self._kind, 1, 1, **options)
        self._encoding = self._engine.encoding
        self.observation_space = spaces.observation_space(self._encoding)
        self.action_space = spaces.action_space(self._encoding)
        self._action = np.zeros((1, self._encoding.width), np.int64)
        self._plain_choices = 0 if self._encoding.action_shape else self._encoding.choices

    @property
    def game(self) -> Game:
        """A live view of the game. `copy()` it to keep a position."""
        return self._engine.games[0]

    @property
    def side(self) -> int:
        """The agent's side in this episode."""
        return self._engine.side(0)

    def action_masks(self) -> Bools:
        """The legal actions as one flat array, as MaskablePPO takes them."""
        mask: Bools = self._engine.action_masks()[0]
        return mask

    def set_opponent(self, opponent: Opponent) -> None:
        """Change the opponent, or the pool, from its next move on."""
        self._engine.set_opponent(opponent)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        engine = self._engine
        position = given_position(engine.games, options)
        if seed is not None:
            super().reset(seed=as_seed(seed))
            engine.seed(_ONLY_SLOT, [seed])
        arrays = self._encoding.allocate(1)
        tactic = engine.reset(0, position, arrays)[4]
        if self.render_mode == "human":
            self.render()
        info = {"action_mask": arrays[-1][0], "tactic": engine.tactic_names[tactic]}
        return self._encoding.observation(arrays, 0), info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        engine, encoding = self._engine, self._encoding
        # The usual case skips the general check, which costs as much as the whole step.
        if type(action) in (int, np.int64) and 0 <= action < self._plain_choices:
            rows = self._action
            rows[0, 0] = action
        else:
            rows = encoding.rows(action)
        arrays = encoding.allocate(1)
        _, reward, terminated, truncated, tactic, ending = engine.step(rows, arrays)
        info = {"action_mask": arrays[-1][0], "tactic": engine.tactic_names[tactic]}
        if ending:
            engine.needs_reset = True
            info["ending"] = ENDINGS[ending]
            info["opponent"] = engine.opponent(0)
        if self.render_mode == "human":
            self.render()
        return encoding.observation(arrays, 0), reward, terminated, truncated, info

    def render(self) -> Any:
        return self._display.render(self.game, self._engine.tactic(0))

    def close(self) -> None:
        self._display.close()


class QuintaEnv(GameEnv):
    _kind = ENV_SPECS["Quinta-v0"]


class QuarkEnv(GameEnv):
    _kind = ENV_SPECS["Quark-v0"]


class QuarkGridEnv(GameEnv):
    _kind = ENV_SPECS["QuarkGrid-v0"]


class QuarkSequentialEnv(GameEnv):
    _kind = ENV_SPECS["QuarkSequential-v0"]
