"""The interface that both games share."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from quintaquark.games.encoding import Encoding, Observation
from quintaquark.games.errors import UsageError, whole_number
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

    The data is a batch of one, `_states` and `_logs`, which may be a view into a larger batch.
    """

    name: ClassVar[str]
    side_names: ClassVar[tuple[str, str]]
    #: What `captures` counts.
    capture_unit: ClassVar[str]
    _rules: ClassVar[Rules]

    def __init__(self, states: State, log: Log) -> None:
        self._states = states
        self._logs = log[None]
        self._replay(0)

    @classmethod
    def _view(cls, states: State, logs: Log) -> Self:
        game = object.__new__(cls)
        game._states, game._logs = states, logs
        return game

    @property
    def _kernels(self) -> Kernels:
        return kernels_for(self._rules)

    def _field(self, name: str) -> Any:
        return self._states[name][0]

    def _replay(self, plies: int) -> None:
        self._kernels.replay(self._states, self._logs, plies)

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
        self._require_playing()
        self._play_code(self._code_of(move))

    def forfeit(self) -> None:
        """The mover loses, with the ending `illegal`."""
        self._require_playing()
        self._states["ending"], self._states["winner"] = ILLEGAL, 1 - self.mover

    def undo(self) -> None:
        """Take back the last move, or a forfeit."""
        plies = self.plies if self.ending == "illegal" else self.plies - 1
        if plies < 0:
            raise UsageError("there is no move to undo")
        self._replay(plies)

    def copy(self) -> Self:
        return self._view(self._states.copy(), self._logs.copy())

    __copy__ = copy

    def at(self, ply: int) -> Self:
        """A copy of the game as it stood after `ply` moves."""
        game = self.copy()
        game._replay(whole_number("ply", ply, 0, self.plies))
        return game

    def observe(
        self, side: int | None = None, encoding: str | None = None
    ) -> tuple[Observation, Any]:
        """The observation and mask that an environment gives `side`, by default the mover."""
        view = self._encoding(encoding)
        sides = np.array(
            [self.mover if side is None else whole_number("side", side, 0, 1)], np.int64
        )
        arrays = view.allocate(1)
        self._kernels.observe_all(self._states, view.form, sides, arrays)
        return view.observation(arrays, 0), arrays[-1][0]

    def _require_playing(self) -> None:
        if self.over:
            raise UsageError(f"the game is over (ending: {self.ending}); undo or start a new one")

    def _code_of(self, move: Move) -> int:
        """The code of a move that is legal here."""
        verdict, code = np.empty(1, np.int64), np.empty(1, np.int64)
        self._kernels.decode_all(self._states, AS_PLAYED, self._move_row(move), verdict, code)
        if verdict[0] == FORBIDDEN:
            raise UsageError(self._why_illegal(int(code[0])))
        return int(code[0])

    def _play_code(self, code: int) -> None:
        self._kernels.advance_all(self._states, self._logs, _ONLY_SLOT, np.array([code], np.int64))

    def _why_illegal(self, code: int) -> str:
        return "illegal move"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} after {self.plies} plies: {self._status()}>"

    def _status(self) -> str:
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
    def _encoding(self, name: str | None = None) -> Encoding:
        """An agent's view by name: None is the default, and "move" is what `play` takes."""

    @abstractmethod
    def _move_row(self, move: Move) -> Int64s:
        """`move`, checked for shape and range, as a batch of one action."""

    @abstractmethod
    def _under_rules_of(self, other: Self) -> Self:
        """A copy that fits a batch of `other` and obeys its options too."""
