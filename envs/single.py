"""The Gymnasium environments, which `gymnasium.make` gives."""

from typing import Any

import gymnasium
import numpy as np

from quintaquark.common.rng import as_seed
from quintaquark.envs.engine import Engine, EngineAdapter
from quintaquark.envs.episodes import Summary
from quintaquark.envs.opponents import Opponent
from quintaquark.envs.options import ARGUMENTS, EnvOptions, given_position, spell_out_options
from quintaquark.envs.rendering import METADATA
from quintaquark.games import Game
from quintaquark.games.encoding import Arrays, Observation
from quintaquark.games.rules import ENDINGS, Bools

#: Gymnasium's `np_random_seed` once a generator has been assigned to `np_random`.
UNKNOWN_SEED = -1


class GameEnv(EngineAdapter, gymnasium.Env[Any, Any]):
    """A game against an opponent. One step is the agent's move and the opponent's reply.

    Args:
        render_mode: "ansi" gives text, "rgb_array" a frame, and "human" a window.
        opponent: A player: a spec such as "novice" or "champion", the path of a model, or an
            object. Or a pool, from which each episode draws one: `{player: weight}`, a list of
            `(player, weight)`, or a list of players of equal weight.
        seat: "first" is side 0 and "second" is side 1. "random" draws one for each episode.
        **options: Those of all environments, and the game's own.
    """

    metadata = METADATA

    def __init__(
        self,
        render_mode: str | None = None,
        *,
        opponent: Opponent = "advanced",
        seat: str = "random",
        **options: Any,
    ) -> None:
        options.update(render_mode=render_mode, opponent=opponent, seat=seat)
        self._engine = engine = Engine(self._env_spec, self.metadata, **options)
        self.metadata = engine.metadata
        self.observation_space, self.action_space = engine.observation_space, engine.action_space
        self._action = np.zeros((1, engine.encoding.width), np.int64)
        self._discrete_choices = 0 if engine.encoding.action_shape else engine.encoding.choices
        self._seeded = False

    @property
    def game(self) -> Game:
        """A live view of the game. `copy()` it to keep a position or to try moves out."""
        return self._engine.games[0]

    @property
    def side(self) -> int:
        """The agent's side in this episode, 0 or 1."""
        return self._engine.side(0)

    @property
    def encoding(self) -> str:
        """The name of the action encoding, such as "point" or "rotate"."""
        return self._engine.encoding.name

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """As in Gymnasium. An argument of the environment is never left on a wrapper, unused.

        Args:
            name: The attribute.
            value: Its new value.
            force: Whether to make an attribute that is not there yet.

        Returns:
            Whether it was set.
        """
        return super().set_wrapper_attr(name, value, force=force or name in ARGUMENTS)

    def action_masks(self) -> Bools:
        """The legal actions, as MaskablePPO takes them.

        Returns:
            One flat array, true for each legal choice.
        """
        mask: Bools = self._engine.action_masks()[0]
        return mask

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin an episode, and play until it is the agent's turn.

        Args:
            seed: Fixes this episode and all that follow.
            options: `{"game": position}` starts from a copy of that position.

        Returns:
            The observation and the info.
        """
        engine = self._engine
        with engine.games.lock:
            position = given_position(engine.games, options)
            if seed is None and self._np_random_seed == UNKNOWN_SEED:
                engine.seed([0], [int(self.np_random.integers(2**62))])
            elif seed is not None or not self._seeded:
                seed = as_seed(self._np_random_seed if seed is None else seed)
                super().reset(seed=seed)
                engine.seed([0], [seed])
            self._seeded = True
            arrays = engine.encoding.allocate(1)
            info = self._info(arrays, engine.reset(0, position, arrays))
        engine.show()
        return engine.options.observation(arrays, 0), info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Take the agent's action, and let the opponent reply.

        Args:
            action: A member of the action space.

        Returns:
            The observation, the reward, whether the game has ended, whether it was cut off at the
            turn limit, and the info.
        """
        engine = self._engine
        arrays = engine.encoding.allocate(1)
        with engine.games.lock:
            # The usual case skips the general check, which costs as much as the whole step.
            if type(action) in (int, np.int64) and 0 <= action < self._discrete_choices:
                rows = self._action
                rows[0, 0] = action
            else:
                rows = engine.encoding.rows(action)
            _, reward, terminated, truncated, _, _ = summary = engine.step(rows, arrays)
            engine.needs_reset = terminated or truncated
            info = self._info(arrays, summary)
        engine.show()
        return engine.options.observation(arrays, 0), reward, terminated, truncated, info

    def _info(self, arrays: Arrays, summary: Summary) -> dict[str, Any]:
        engine, tactic, ending = self._engine, summary[4], summary[5]
        score = engine.seats["score"].item() if ending else 0.0
        info = engine.array_infos(arrays, 0)
        if engine.options.numeric:
            opponent = engine.seats["opponent"].item()
            info.update(tactic=tactic, ending=ending, opponent=opponent, score=score)
            return info
        info["tactic"] = engine.tactic_names[tactic]
        if ending:
            info.update(ending=ENDINGS[ending], opponent=engine.opponent(0), score=score)
        return info

    def render(self) -> Any:
        """Show the position as `render_mode` says.

        Returns:
            Text for "ansi", a `(height, width, 3)` array for "rgb_array", and otherwise None.
        """
        return self._engine.render(0)


spell_out_options(GameEnv, EnvOptions, without=("spec",))


class QuintaEnv(GameEnv, id="Quinta-v0"):
    """`Quinta-v1`: Pente against an opponent. One step is a stone and the reply.

    Observation: int8 planes, `(4, size, size)`. They are the agent's stones, the opponent's stones,
    and two that are filled with the number of pairs that each of them has captured.

    Action: `Discrete(size * size)`, the point `row * size + col`. The first stone of a game must go
    on the centre, and `reset` plays it.

    Reward: +1 for a win, -1 for a loss and otherwise 0. With `reward="material"` a pair is worth a
    fifth.

    Ending: the episode terminates at five in a row ("five"), at five captured pairs ("pairs"), on
    a full board ("full") or at an illegal action ("illegal"). It is never truncated.
    """


class QuarkEnv(GameEnv, id="Quark-v0"):
    """`Quark-v1`: turn all your pieces, which then move or attack. One step includes the reply.

    Observation: a dict, with the board turned so that the agent plays upwards. `planes`, int8
    `(4, 16, 16)`, holds the agent's and the opponent's strengths, then their facings plus 1.
    `pieces`, int8 `(32, 4)`, holds the strength, row, column and facing of the piece in each slot,
    and zeros for a dead one. `turns_left` is int16 `(1,)`.

    Action: `MultiDiscrete([4] * 32)`, a number for each slot. With `actions="face"`, the default of
    `Quark-v1`, it is the new facing, clockwise from up. With "rotate", the default of `Quark-v0`
    and of this class, it is the quarter turns clockwise. A dead slot's number is ignored.

    Reward: +1 for a win, -1 for a loss and otherwise 0. With `reward="material"` a piece is worth
    its share of its side's strength at the start.

    Ending: the episode terminates when a side has no piece left ("elimination") or each has one
    of equal strength ("deadlock"). After `max_turns` ("limit") the stronger side wins in the `-v1`
    ids. With `at_limit="truncate"`, the default of `-v0`, the episode is truncated there.
    """


class QuarkGridEnv(GameEnv, id="QuarkGrid-v0"):
    """`QuarkGrid-v1`: Quark with an action for each square, for convolutional policies.

    Observation, reward and ending are those of `QuarkEnv`.

    Action: `MultiDiscrete([4] * 256)`, the new facing on square `16 * row + col`, clockwise from
    up. It is ignored where the agent has no piece.
    """


class QuarkSequentialEnv(GameEnv, id="QuarkSequential-v0"):
    """`QuarkSequential-v1`: Quark with one piece a step, for algorithms that need `Discrete`.

    Observation: that of `QuarkEnv`, with a fifth plane and a fifth column of `pieces`. They hold 2
    for the piece that the next action turns, and 1 for those already turned.

    Action: `Discrete(4)`, that piece's new facing, clockwise from up. After the last living piece
    the turn is played and the opponent replies.

    Reward and ending are those of `QuarkEnv`. The reward is 0 within a turn.
    """


class QuarkTeamEnv(GameEnv, id="QuarkTeam-v0"):
    """`QuarkTeam-v1`: Quark as a team of up to 32 agents, each of which sees only what is near it.

    Observation: a dict, with the board turned so that the team plays upwards. `views`, int8
    `(32, 3, 2 * radius + 1, 2 * radius + 1)`, holds a window centred on each piece: the team's
    strengths, the opponent's, and 1 off the board. `pieces`, int8 `(32, 3)`, holds each piece's
    strength, row and column, and `alive`, int8 `(32,)`, holds 1. All three are zero for a dead
    slot. `turns_left` is int16 `(1,)`.

    Action: `MultiDiscrete([4] * 32)`, each piece's new facing, clockwise from up. A dead slot's
    number is ignored.

    Reward and ending are those of `QuarkEnv`. `info["piece_rewards"]`, float64 `(32,)`, credits
    each piece with its share of the step's captures, less its own loss. Their sum is what
    `reward="material"` adds.
    """
