"""A wrapper that keeps episodes as records, for `quintaquark render` and `review`."""

import os
from typing import Any, SupportsFloat

import gymnasium

from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike
from quintaquark.envs.single import GameEnv
from quintaquark.games import Batch, UsageError


class RecordGames(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Append each finished episode, or one in `every`, to a JSON Lines file.

    A record has the classic opponent's tactics. Environments and processes may share one file.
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
        self._opening_plies = self._usual_opening = _opening_length(self._env)
        self._tactics: dict[int, str | None] = {}
        with appending(path):
            pass  # a file that cannot take games is refused now, not at the cost of an episode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        given = (options or {}).get("game")
        # Read first: the position may be a view of the game that is about to be reset.
        opening_plies = getattr(given, "plies", self._usual_opening)
        result = self.env.reset(seed=seed, options=options)
        self._opening_plies, self._tactics = opening_plies, {}
        self._note_tactic()
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._note_tactic()
        if terminated or truncated:
            if self._finished % self._every == 0:
                self._write()
            self._finished += 1
        return observation, reward, terminated, truncated, info

    def _note_tactic(self) -> None:
        """The opponent moves at most once in a step or a reset, and last."""
        game = self._env.game
        if game.mover == self._env.side:
            self._tactics[game.plies - 1] = self._env._engine.tactic(0)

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


def _opening_length(env: GameEnv) -> int:
    """The plies of a random opening, with any forced move that leads to it."""
    terms = env._engine.terms
    batch = Batch(terms.start, 1)
    batch.reset(opening_plies=terms.opening_plies, seed=0)
    return batch[0].plies
