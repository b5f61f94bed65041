"""A wrapper that keeps episodes as records, for `quintaquark render` and `review`."""

import itertools
import operator
import os
from typing import Any, SupportsFloat

import gymnasium

from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike
from quintaquark.envs.single import GameEnv
from quintaquark.games import UsageError


class RecordGames(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Append finished episodes to a file of records, with the classic opponent's tactics.

    Args:
        env: One of this package's single environments, wrapped or not.
        path: A JSON Lines file. Environments and processes may share one.
        name: The agent's name in the records.
        every: One episode in so many is kept, beginning with the first.
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], path: PathLike, name: str = "agent", every: int = 1
    ) -> None:
        from quintaquark.games.records.files import appending  # pydantic is slow to import

        self._path, self._name = os.fspath(path), name
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, path=self._path, name=name, every=every
        )
        gymnasium.Wrapper.__init__(self, env)
        if not isinstance(env.unwrapped, GameEnv):
            raise UsageError(f"RecordGames wraps one Quinta or Quark environment, not {env}")
        self._env = env.unwrapped
        self._every, self._finished = whole_number("every", every, 1), 0
        self._opening_plies = 0
        #: The move codes as the environment left them, and the opponent's tactics by ply.
        self._log: list[int] = []
        self._tactics: dict[int, str | None] = {}
        with appending(path):
            pass  # a file that cannot take games is refused now, not at the cost of an episode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the wrapped environment. An episode that has not finished is not recorded.

        Args:
            seed: Passed on.
            options: Passed on.

        Returns:
            The observation and the info.
        """
        result = self.env.reset(seed=seed, options=options)
        self._opening_plies, self._tactics = int(self._env._engine.seats["opening_plies"][0]), {}
        self._log = []
        self._note_tactic()
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the wrapped environment, and write the record if the episode has ended.

        Args:
            action: Passed on.

        Returns:
            What the wrapped environment returns.
        """
        self._forget_changed_plies()
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._note_tactic()
        if terminated or truncated:
            if self._finished % self._every == 0:
                self._write()
            self._finished += 1
        return observation, reward, terminated, truncated, info

    def _forget_changed_plies(self) -> None:
        """Plies that were undone or replaced through the live game lose what was noted of them."""
        log = self._env.game.codes.tolist()
        if log != self._log:
            same = sum(itertools.takewhile(bool, map(operator.eq, log, self._log)))
            self._tactics = {ply: name for ply, name in self._tactics.items() if ply < same}
            self._opening_plies, self._log = min(self._opening_plies, same), log

    def _note_tactic(self) -> None:
        """The opponent moves at most once in a step or a reset, and last."""
        game = self._env.game
        if game.mover == self._env.side and game.plies > len(self._log):
            self._tactics[game.plies - 1] = self._env._engine.tactic(0)
        self._log = game.codes.tolist()

    def _write(self) -> None:
        from quintaquark.games.records import Record, append_record

        game, names = self._env.game, (self._name, self._env._engine.opponent(0))
        record = Record.of(
            game,
            (names[self._env.side], names[1 - self._env.side]),
            [self._tactics.get(ply) for ply in range(game.plies)],
            opening_plies=self._opening_plies,
        )
        append_record(self._path, record)
