"""The interface that both games share."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from quintaquark.common.errors import UsageError, whole_number
from quintaquark.games.encoding import Encoding, Observation
from quintaquark.games.kernels import Kernels, kernels_for
from quintaquark.games.rules import (
    AS_PLAYED,
    ENDINGS,
    FORBIDDEN,
    ILLEGAL,
    NOBODY,
    PLAYING,
    Bools,
    Int64s,
    Log,
    Rules,
    State,
)

#: What `play` takes: a point in Quinta, an array of facings in Quark.
Move = Any

_ONLY_SLOT = np.zeros(1, np.int64)


class Game(ABC):
    """A position and the moves that led to it.

    The data is a batch of one, `states` and `logs`, which may be a view into a larger batch.
    """

    name: ClassVar[str]
    side_names: ClassVar[tuple[str, str]]
    #: What `captures` counts.
    capture_unit: ClassVar[str]
    ruleset: ClassVar[Rules]

    def __init__(self, states: State, log: Log) -> None:
        self.states = states
        self.logs = log[None]
        self.replay_log(0)

    @classmethod
    def _view(cls, states: State, logs: Log) -> Self:
        game = object.__new__(cls)
        game.states, game.logs = states, logs
        return game

    @property
    def kernels(self) -> Kernels:
        return kernels_for(self.ruleset)

    def _field(self, name: str) -> Any:
        return self.states[name][0]

    def replay_log(self, plies: int) -> None:
        self.kernels.replay(self.states, self.logs, plies)

    @property
    def mover(self) -> int:
        return int(self._field("mover"))

    @property
    def plies(self) -> int:
        return int(self._field("plies"))

    @property
    def over(self) -> bool:
        return bool(self._field("ending") != PLAYING)

    @property
    def winner(self) -> int | None:
        winner = int(self._field("winner"))
        return None if winner == NOBODY else winner

    @property
    def ending(self) -> str | None:
        return ENDINGS[int(self._field("ending"))]

    def play(self, move: Move) -> None:
        """Make the mover's move. An illegal one raises ValueError and changes nothing."""
        self.require_playing()
        self.play_code(self.move_code(move))

    def forfeit(self) -> None:
        """The mover loses, with the ending `illegal`."""
        self.require_playing()
        self.states["ending"], self.states["winner"] = ILLEGAL, 1 - self.mover

    def undo(self) -> None:
        """Take back the last move, or a forfeit."""
        plies = self.plies if self.ending == "illegal" else self.plies - 1
        if plies < 0:
            raise UsageError("there is no move to undo")
        self.replay_log(plies)

    def copy(self) -> Self:
        return self._view(self.states.copy(), self.logs.copy())

    __copy__ = copy

    def at(self, ply: int) -> Self:
        """A copy of the game as it stood after `ply` moves."""
        game = self.copy()
        game.replay_log(whole_number("ply", ply, 0, self.plies))
        return game

    def observe(
        self, side: int | None = None, encoding: str | None = None
    ) -> tuple[Observation, Any]:
        """The observation and mask that an environment gives `side`, by default the mover."""
        view = self.get_encoding(encoding)
        sides = np.array(
            [self.mover if side is None else whole_number("side", side, 0, 1)], np.int64
        )
        arrays = view.allocate(1)
        self.kernels.observe_all(self.states, view.form, sides, arrays)
        return view.observation(arrays, 0), arrays[-1][0]

    def require_playing(self) -> None:
        if self.over:
            raise UsageError(f"the game is over (ending: {self.ending}); undo or start a new one")

    def move_code(self, move: Move) -> int:
        """The code of a move that is legal here."""
        verdict, code = np.empty(1, np.int64), np.empty(1, np.int64)
        self.kernels.decode_all(self.states, AS_PLAYED, self._move_row(move), verdict, code)
        if verdict[0] == FORBIDDEN:
            raise UsageError(self._why_illegal(int(code[0])))
        return int(code[0])

    def play_code(self, code: int) -> None:
        self.kernels.advance_all(self.states, self.logs, _ONLY_SLOT, np.array([code], np.int64))

    def _why_illegal(self, code: int) -> str:
        return "illegal move"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} after {self.plies} plies: {self.status()}>"

    def status(self) -> str:
        if not self.over:
            return f"{self.side_names[self.mover]} to move"
        result = "no winner" if self.winner is None else f"{self.side_names[self.winner]} wins"
        return f"{result} ({self.ending})"

    @property
    @abstractmethod
    def options(self) -> dict[str, Any]:
        """JSON arguments from which `make_game` rebuilds the start."""

    @property
    @abstractmethod
    def board(self) -> Any:
        """An int8 copy of the board: side 0 positive, side 1 negative."""

    @property
    @abstractmethod
    def captures(self) -> tuple[int, int]:
        """What each side has captured, in `capture_unit`."""

    @property
    @abstractmethod
    def moves(self) -> list[Move]:
        """The moves so far, as `play` takes them."""

    @property
    @abstractmethod
    def notation(self) -> list[str]:
        """The moves so far, as text."""

    @abstractmethod
    def parse_move(self, text: str) -> Move:
        """The mover's move that `text` stands for."""

    @abstractmethod
    def legal_mask(self) -> Bools:
        """Which moves `play` accepts."""

    @abstractmethod
    def get_encoding(self, name: str | None = None) -> Encoding:
        """An agent's view by name: None is the default, and "move" is what `play` takes."""

    @abstractmethod
    def _move_row(self, move: Move) -> Int64s:
        """`move`, checked for shape and range, as a batch of one action."""

    @abstractmethod
    def under_rules_of(self, other: Self) -> Self:
        """A copy that fits a batch of `other` and obeys its options too."""
