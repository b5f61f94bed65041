"""The interface that both games share."""

import hashlib
import os
import threading
import weakref
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from quintaquark.common.errors import UsageError, whole_number
from quintaquark.common.jit.structs import Structs
from quintaquark.common.rng import as_seed
from quintaquark.games import rules
from quintaquark.games.encoding import Encoding, Observation
from quintaquark.games.html import GameView
from quintaquark.games.kernels import Kernels, kernels_for
from quintaquark.games.rules import Bools, Int8s, Int64s, Log, Rules

#: What `play` takes: a point in Quinta, an array of facings in Quark.
Move = Any

_ONLY_SLOT = np.zeros(1, np.int64)
_locks: weakref.WeakSet[Any] = weakref.WeakSet()


def _free_orphaned_locks() -> None:
    """A forked child inherits the locks that other threads held, but not those threads."""
    for lock in _locks:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_orphaned_locks)


class GameArrays:
    """The data of a `Game` or a `Batch`, as the kernels take it.

    Kernels release the GIL and check no bounds, so a game must not change while one works on it.
    The methods of `Game` and `Batch` hold `lock`. So must whoever hands these arrays to a kernel
    of their own while another thread may be using them.

    Attributes:
        states: A record for each game, of that game's subclass of `GameState`.
        logs: A row for each game. Its first `plies` entries are the codes of the moves made.
        lock: Reentrant, and shared by a batch with its live views. A copy has its own.
    """

    def _own(self, states: Structs[Any], logs: Log) -> Self:
        self.states, self.logs, self.lock = states, logs, threading.RLock()
        _locks.add(self.lock)
        return self

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:
            arrays = {"states": self.states.copy(), "logs": self.logs.copy()}
            return vars(self) | arrays | {"lock": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._own(self.states, self.logs)

    @property
    def max_plies(self) -> int:
        """The most moves, by both sides together, that a game can have."""
        return int(self.logs.shape[1])


class Game(GameArrays, ABC):
    """A position and the moves that led to it. `Quinta` and `Quark` are its two kinds.

    A *ply* is one side's move, and the sides are 0 and 1. A game may be a live view of one slot of
    a `Batch` or of an environment, and then changes with it; `copy` detaches it.

    The low-level interface, for searches and other kernels, is `states`, `logs`, `lock`, `ruleset`,
    `kernels`, `get_encoding` and the methods on move *codes*, which hold a move in one int64.

    Attributes:
        name: "quinta" or "quark", as `make_game` takes it.
        side_names: What sides 0 and 1 are called.
        capture_unit: What `captures` counts.
        square_legend: How to read a square's name, if the board's edge does not show it.
    """

    # All that describes a kind of game, beside the abstract methods.
    name: ClassVar[str]
    side_names: ClassVar[tuple[str, str]]
    capture_unit: ClassVar[str]
    square_legend: ClassVar[str] = ""
    ruleset: ClassVar[Rules[Any]]
    #: The field of the state that holds each side's material.
    material_field: ClassVar[str]
    #: The fields of the state that fix the starting position.
    start_fields: ClassVar[tuple[str, ...]]

    def __init__(self, states: Structs[Any], log: Log) -> None:
        self._own(states, log[None])._replay(0)

    def _field(self, name: str) -> Any:
        return self.states[name][0]

    # The position.

    @property
    def mover(self) -> int:
        """The side to move, 0 or 1."""
        return int(self._field("mover"))

    @property
    def plies(self) -> int:
        """The number of moves made, by both sides together."""
        return int(self._field("plies"))

    @property
    def over(self) -> bool:
        """Whether the game has ended, with or without a winner."""
        return bool(self._field("ending") != rules.PLAYING)

    @property
    def truncated(self) -> bool:
        """Whether the limit of turns stopped the game without a result."""
        return bool(self._field("truncated"))

    @property
    def winner(self) -> int | None:
        """The side that has won, or None."""
        winner = int(self._field("winner"))
        return None if winner == rules.NOBODY else winner

    @property
    def ending(self) -> str | None:
        """How the game ended, or None while it goes on.

        Quinta ends by "five", "pairs" or "full", Quark by "elimination", "deadlock" or "limit",
        and either by "illegal", a forfeit.
        """
        return rules.ENDINGS[int(self._field("ending"))]

    @property
    @abstractmethod
    def board(self) -> Any:
        """An int8 copy of the board: side 0 positive, side 1 negative, row 0 on top."""

    @property
    @abstractmethod
    def captures(self) -> tuple[int, int]:
        """What each side has captured, in `capture_unit`."""

    @property
    def material_lead(self) -> float:
        """Side 0's captures less side 1's, where 1 is all that a win needs."""
        material: Any = self.ruleset.material
        return float(material.py_func(self.states.view(np.recarray)[0]))

    @abstractmethod
    def legal_mask(self) -> Bools:
        """Return a flag for each legal move: by point in Quinta, by square and facing in Quark."""

    def observe(
        self, side: int | None = None, encoding: str | None = None
    ) -> tuple[Observation, Int8s]:
        """Show the position as an environment shows it to its agent.

        Args:
            side: Whose view it is. By default the mover's.
            encoding: In Quark "rotate" (the default), "face", "grid" or "sequential".

        Returns:
            The observation and the action mask, as new arrays.
        """
        view = self.get_encoding(encoding)
        arrays = view.allocate(1)
        with self.lock:
            viewer = self.mover if side is None else whole_number("side", side, 0, 1)
            self.kernels.observe_all(self.states, view.id, np.array([viewer], np.int64), arrays)
        return view.observation(arrays, 0), arrays[-1][0]

    # Playing.

    def play(self, move: Move) -> None:
        """Make the mover's move.

        Args:
            move: A point in Quinta, and a (16, 16) array of facings in Quark.

        Raises:
            UsageError: If the move is illegal or the game is over. Nothing changes then.
        """
        with self.lock:
            self.require_playing()
            self.play_code(self.move_code(move))

    def forfeit(self) -> None:
        """Make the mover lose, with the ending "illegal"."""
        with self.lock:
            self.require_playing()
            self.states["ending"], self.states["winner"] = rules.ILLEGAL, 1 - self.mover

    def undo(self) -> None:
        """Take back the last move, or a forfeit."""
        with self.lock:
            plies = self.plies if self.ending == "illegal" else self.plies - 1
            if plies < 0:
                raise UsageError("there is no move to undo")
            self._replay(plies)

    def require_playing(self) -> None:
        """Raise `UsageError` if the game is over."""
        if self.over:
            raise UsageError(f"the game is over (ending: {self.ending}); undo or start a new one")

    # Copies and starts.

    def copy(self) -> Self:
        """Return an independent game with the same position and history."""
        with self.lock:
            game = object.__new__(type(self))
            vars(game).update(vars(self))
            return game._own(self.states.copy(), self.logs.copy())

    __copy__ = copy

    def at(self, ply: int) -> Self:
        """Copy the game as it stood earlier.

        Args:
            ply: How many of the moves to keep, from 0 to `plies`.

        Returns:
            An independent game. Its start is fixed, even if this game has a `random_start`.
        """
        game = self.copy()
        game._replay(whole_number("ply", ply, 0, game.plies))
        return game

    @property
    @abstractmethod
    def options(self) -> dict[str, Any]:
        """JSON arguments from which `make_game` rebuilds the start."""

    @property
    def random_start(self) -> bool:
        """Whether this game stands for many starts, one of which each reset deals."""
        return False

    def deal(self, seed: int | None = None, *, held_out: bool = False) -> Self:
        """Draw one of the starts that a game with a `random_start` stands for.

        Args:
            seed: Decides the start. None takes a fresh seed.
            held_out: Draw from the starts that are kept for matches, not from those for training.

        Returns:
            A new game with that start fixed. Any other game is simply copied.
        """
        start, seeds = self.copy(), np.array([as_seed(seed)], np.int64)
        game = start.copy()
        self.kernels.open_all(
            game.states, game.logs, start.states, _ONLY_SLOT, seeds, 0, bool(held_out)
        )
        return game

    @abstractmethod
    def under_rules_of(self, other: Self) -> Self:
        """Copy the game so that it fits a batch of another.

        Args:
            other: A game of the same kind.

        Returns:
            A copy that obeys the options of both, such as the lower limit of turns.

        Raises:
            UsageError: If the boards differ in size, or this game is past the other's limit.
        """

    @property
    def fingerprint(self) -> str:
        """16 hex digits that games share if they have the same start and the same moves."""
        with self.lock:
            return _digest(*map(self._field, self.start_fields), self.codes)

    @property
    def position_fingerprint(self) -> str:
        """16 hex digits that games share if board, mover, plies and captures are the same."""
        with self.lock:
            return _digest(self.board, np.array([self.mover, self.plies, *self.captures]))

    # The history, and text.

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
        """Read a move of the mover's.

        Args:
            text: The move as `notation` writes it.

        Returns:
            The move as `play` takes it.
        """

    @property
    @abstractmethod
    def coordinates(self) -> tuple[list[str], list[str]]:
        """The labels of the board's rows, from the top, and of its columns, from the left."""

    def follow(self, square: tuple[int, int], later: Self) -> tuple[int, int]:
        """Find a piece again after some moves.

        Args:
            square: Its `(row, col)` now.
            later: A position that follows from this one.

        Returns:
            Where it stands there, or where it was captured.
        """
        return square

    @staticmethod
    @abstractmethod
    def move_label(ply: int) -> str:
        """Number a move, and the position before it, as people do.

        Args:
            ply: The number of moves before it.

        Returns:
            Such as "Move 4" in Quinta, and "Turn 2" in Quark, where a turn holds both sides' moves.
        """

    def status(self) -> str:
        """Return whose move it is, or the end: "White to move", "Red wins (elimination)"."""
        if not self.over:
            return f"{self.side_names[self.mover]} to move"
        result = "no winner" if self.winner is None else f"{self.side_names[self.winner]} wins"
        return f"{result} ({self.ending})"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} after {self.plies} plies: {self.status()}>"

    def _repr_html_(self) -> str:
        return GameView(self)._repr_html_()

    # The low-level interface.

    @property
    def kernels(self) -> Kernels:
        """Low level: the compiled loops over games of this kind."""
        return kernels_for(self.ruleset)

    @abstractmethod
    def get_encoding(self, name: str | None = None) -> Encoding:
        """Low level: describe how an agent sees this game and names its moves.

        Args:
            name: As `observe` takes it, or "move" for the moves that `play` takes.

        Returns:
            The encoding.
        """

    @property
    def codes(self) -> Int64s:
        """Low level: a copy of the codes of the moves so far. Equal moves have equal codes."""
        return self.logs[0, : self.plies].astype(np.int64)

    def move_code(self, move: Move) -> int:
        """Low level: check a move of the mover's.

        Args:
            move: As `play` takes it.

        Returns:
            Its code.

        Raises:
            UsageError: If the move is illegal.
        """
        verdict, code = np.empty(1, np.int64), np.empty(1, np.int64)
        with self.lock:
            self.kernels.decode_all(
                self.states, rules.AS_PLAYED, self._move_row(move), verdict, code
            )
            if verdict[0] == rules.FORBIDDEN:
                raise UsageError(self._why_illegal(int(code[0])))
        return int(code[0])

    def play_codes(self, codes: ArrayLike) -> None:
        """Low level: make a move, or several in a row.

        Args:
            codes: The code of a legal move, or a list such as another game's `codes`.
        """
        moves = np.array(codes, np.int64).ravel()
        slots = np.zeros(len(moves), np.int64)
        with self.lock:
            made = self.kernels.advance_all(self.states, self.logs, slots, moves)
            if made < len(moves):
                self.require_playing()
                raise UsageError(f"{moves[made]} is not the code of a legal move")

    play_code = play_codes

    def _replay(self, plies: int) -> None:
        with self.lock:
            self.kernels.replay(self.states, self.logs, plies)

    @staticmethod
    @abstractmethod
    def count_events(states: Structs[Any]) -> dict[str, Int64s]:
        """Low level: find what `games.analysis` reports, such as missed wins.

        Args:
            states: A game's start, and its position after each move.

        Returns:
            For each kind of event, how many each ply had.
        """

    @abstractmethod
    def _move_row(self, move: Move) -> Int64s:
        """`move`, checked for shape and range, as a batch of one action."""

    def _why_illegal(self, code: int) -> str:
        return "illegal move"


def _digest(*arrays: Any) -> str:
    contents = b"".join(np.asarray(array, "<i8").tobytes() for array in arrays)
    return hashlib.blake2b(contents, digest_size=8).hexdigest()
