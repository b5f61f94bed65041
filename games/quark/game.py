"""The Quark game object."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from quintaquark.common.errors import UsageError, one_of, whole_number
from quintaquark.common.files import PathLike
from quintaquark.common.jit.structs import Structs
from quintaquark.games.encoding import Encoding, integers
from quintaquark.games.game import Game
from quintaquark.games.quark import encoding, events, rules
from quintaquark.games.quark import layouts as starts
from quintaquark.games.quark.layouts import FACING_LETTERS, LABELS, RANDOM, SIDE_NAMES, Layout
from quintaquark.games.quark.rules import FACED, FACINGS, SIZE, SLOTS, SQUARES, STRENGTHS, VACANT
from quintaquark.games.rules import Bools, Int8s, Int64s, Rules

MAX_TURNS = 10_000
MAX_LAYOUTS = 10**9
_BOARD = (SIZE, SIZE)

Square = tuple[int, int]
FACING_NAMES = ("up", "right", "down", "left")


class Turn(NamedTuple):
    """What happened in a turn. Squares are `(row, col)` as the board lies."""

    side: int
    #: (from, to)
    moved: list[tuple[Square, Square]]
    #: (attacker, target)
    attacks: list[tuple[Square, Square]]
    #: (square, strength)
    fallen: list[tuple[Square, int]]


class Quark(Game):
    """Two armies, in which every piece is turned and then moves or attacks in each turn.

    A move is a (16, 16) array of facings, 0 to 3 clockwise from up, as the board lies. Only the
    mover's squares count.

    With `layout="random"` the game stands for all random starts: each reset of a `Batch` or an
    environment deals one, and so does `deal`. It shows the first training layout itself, and a
    move fixes that as its start.

    Args:
        board: A start as a (16, 16) array of strengths, Red's positive and Blue's negative.
        facings: The pieces' facings at the start, in the same shape. By default the layout's.
        mover: Who moves first: 0, Red, unless the layout is a saved game.
        layout: "standard" (the default), "skirmish", "hunt" or "random"; a layout file or a saved
            game; or the sixteen rows of a layout file as a list.
        pieces: For random starts, the pieces a side, from 2 to 32 (the default).
        layouts: For random starts, train on only this many of them. By default there is no limit.
            Matches use held-out starts either way.
        max_turns: The limit, in turns a side.
        at_limit: "truncate" stops the game there with no winner, and "adjudicate" gives it to the
            greater total strength. By default a game truncates, and a match adjudicates.
    """

    name = "quark"
    side_names = SIDE_NAMES
    capture_unit = "strength"
    square_legend = "A square is (row, column), from (0, 0) at the top left."
    ruleset = Rules(
        name,
        restart=rules.restart,
        deal=starts.deal,
        play=rules.play,
        allows=rules.allows,
        canonical=rules.canonical,
        forced_move=rules.forced_move,
        random_move=rules.random_move,
        opening_move=rules.random_move,
        material=rules.material,
        decode=encoding.decode,
        encode=encoding.encode,
        observe=encoding.observe,
    )
    count_events = staticmethod(events.count_events)
    material_field = "total"
    start_fields = ("first_mover", "start_strength", "start_square", "start_facing")
    states: Structs[rules.QuarkState]
    #: Whether `at_limit="truncate"` was asked for, and is not just the default.
    keeps_truncating = False

    def __init__(
        self,
        board: ArrayLike | None = None,
        facings: ArrayLike | None = None,
        mover: int | None = None,
        *,
        layout: PathLike | Sequence[str] | None = None,
        pieces: int | None = None,
        layouts: int | None = None,
        max_turns: int = 200,
        at_limit: str | None = None,
    ) -> None:
        max_turns = whole_number("max_turns", max_turns, 1, MAX_TURNS)
        if at_limit is not None:
            one_of("at_limit", at_limit, ("truncate", "adjudicate"))
        self.keeps_truncating = at_limit == "truncate"
        random = isinstance(layout, str) and layout == RANDOM
        if random and facings is not None:
            raise UsageError("random starts have their own facings: leave facings out")
        if not random and (pieces is not None or layouts is not None):
            raise UsageError("pieces and layouts describe random starts: add layout=random")
        if board is None:
            start = _standard() if layout is None or random else starts.load_layout(layout)
        elif layout is None:
            strengths: Any = integers("board", board, _BOARD)
            start = Layout(strengths, starts.forward_facings(strengths))
        else:
            raise UsageError("give either board or layout, not both")
        states = rules.QuarkState.zeros()
        states["max_turns"], states["adjudicate"] = max_turns, at_limit == "adjudicate"
        states["first_mover"] = start.mover if mover is None else whole_number("mover", mover, 0, 1)
        facings = start.facings if facings is None else integers("facings", facings, _BOARD)
        for side in (0, 1):
            _line_up(states[0], side, start.board, facings)
        super().__init__(states, np.zeros(2 * max_turns, np.int64))
        if random:
            self._stand_for_random_starts(SLOTS if pieces is None else pieces, layouts)

    def _stand_for_random_starts(self, pieces: int, layouts: int | None) -> None:
        if isinstance(pieces, int) and pieces == 1:
            raise UsageError(
                f"pieces must be from 2 to {SLOTS}: one equal piece each is a draw by the rules"
            )
        pieces = whole_number("pieces", pieces, 2, SLOTS)
        layouts = 0 if layouts is None else whole_number("layouts", layouts, 1, MAX_LAYOUTS)
        self.states["pieces_to_deal"], self.states["layouts"] = pieces, 1
        self.states = self.deal(0).states
        self.states["pieces_to_deal"], self.states["layouts"] = pieces, layouts

    @property
    def max_turns(self) -> int:
        """The limit, in turns a side."""
        return int(self._field("max_turns"))

    @property
    def random_start(self) -> bool:
        return bool(self._field("pieces_to_deal"))

    @property
    def options(self) -> dict[str, Any]:
        return self._layout_options() | {
            "mover": int(self._field("first_mover")),
            "max_turns": self.max_turns,
            "at_limit": "adjudicate" if self._field("adjudicate") else "truncate",
        }

    def _layout_options(self) -> dict[str, Any]:
        if self.random_start:
            counts = {"pieces": self._field("pieces_to_deal"), "layouts": self._field("layouts")}
            return {"layout": RANDOM} | {name: int(n) for name, n in counts.items() if n}
        start, standard = self.at(0), _standard()
        board, facings = start.board, start.facings
        usual = np.array_equal(board, standard.board) and np.array_equal(facings, standard.facings)
        return {"layout": "standard" if usual else starts.layout_rows(board, facings)}

    def _squares(self, side: int) -> Int64s:
        """Each slot's square as the board lies."""
        squares: Int64s = self._field("square")[side].astype(np.int64)
        return SQUARES - 1 - squares if side else squares

    def square_of(self, side: int, slot: int) -> Square:
        """Find a piece.

        Args:
            side: Its side.
            slot: Its slot, which it keeps all game.

        Returns:
            The `(row, col)` where it stands, or where it was captured.
        """
        return divmod(int(self._squares(side)[slot]), SIZE)

    def follow(self, square: Square, later: Self) -> Square:
        return later.square_of(int(self.board[square] < 0), self.slots[square])

    def _living(self, side: int) -> Bools:
        living: Bools = self._field("strength")[side] != 0
        return living

    def _scatter(self, by_side: Any, elsewhere: int = 0) -> Int8s:
        grid = np.full(SQUARES, elsewhere, np.int8)
        for side, by_slot in enumerate(by_side):
            living = self._living(side)
            grid[self._squares(side)[living]] = by_slot[living]
        return grid.reshape(SIZE, SIZE)

    @property
    def board(self) -> Int8s:
        red, blue = self._field("strength")
        return self._scatter((red, -blue))

    @property
    def facings(self) -> Int8s:
        """Each piece's facing, 0 to 3 clockwise from up, and 0 on empty squares."""
        red, blue = self._field("facing")
        return self._scatter((red, (blue + 2) % FACINGS))

    @property
    def slots(self) -> Int8s:
        """Each piece's slot, and -1 on empty squares."""
        return self._scatter([np.arange(SLOTS)] * 2, VACANT)

    @property
    def strengths(self) -> tuple[int, int]:
        """The total strength of Red and of Blue."""
        red, blue = self._field("total").tolist()
        return red, blue

    @property
    def captures(self) -> tuple[int, int]:
        red_lost, blue_lost = (self._field("start_total") - self._field("total")).tolist()
        return blue_lost, red_lost

    @property
    def last_turn(self) -> Turn | None:
        """Which pieces moved, attacked and fell in the last turn, or None before the first."""
        if not self.plies:
            return None
        before, after = self.at(self.plies - 1), self.at(self.plies)
        side, board, facings = before.mover, before.board, after.facings
        turn = Turn(side, [], [], [])
        steps = np.stack([before._squares(side), after._squares(side)], 1)
        for start, end in steps[before._living(side)].tolist():
            target = int(FACED[start, facings.flat[end]])
            if start != end:
                turn.moved.append((divmod(start, SIZE), divmod(end, SIZE)))
            elif board.flat[start] * board.flat[target] < 0:
                turn.attacks.append((divmod(start, SIZE), divmod(target, SIZE)))
        lost = before._living(1 - side) & ~after._living(1 - side)
        for square in before._squares(1 - side)[lost].tolist():
            turn.fallen.append((divmod(square, SIZE), abs(int(board.flat[square]))))
        return turn

    def _slot_facings(self) -> Int64s:
        """For each ply and slot, the facing that was played, as the board lies."""
        seen = self.codes[:, None] >> 2 * np.arange(SLOTS)
        movers = self._field("first_mover") + np.arange(self.plies)[:, None]
        facings: Int64s = (seen + 2 * movers) % FACINGS
        return facings

    def _move_from(self, by_slot: Any) -> Int8s:
        nothing = np.zeros(SLOTS, np.int8)
        return self._scatter((nothing, by_slot) if self.mover else (by_slot, nothing))

    @property
    def moves(self) -> list[Int8s]:
        game, moves = self.at(0), []
        for by_slot in self._slot_facings():
            moves.append(game._move_from(by_slot))
            game.play(moves[-1])
        return moves

    @property
    def notation(self) -> list[str]:
        """A letter for each of the mover's slots: U, R, D or L as the board lies; `.` if dead."""
        game = self.at(0)
        living = np.empty((self.plies, SLOTS), np.bool_)
        for ply, code in enumerate(self.codes):
            living[ply] = game._living(game.mover)
            game.play_code(code)
        letters = np.frombuffer(FACING_LETTERS.encode(), np.uint8)[self._slot_facings()]
        return [row.tobytes().decode() for row in np.where(living, letters, ord("."))]

    def parse_move(self, text: str) -> Int8s:
        letters = text.strip().upper()
        by_slot = np.array([FACING_LETTERS.find(letter) for letter in letters[: SLOTS + 1]])
        if len(letters) != SLOTS or set(letters) - {*FACING_LETTERS, "."}:
            raise UsageError(f"{text[:40]!r} is not a turn: write {SLOTS} of U, R, D, L and '.'")
        if not np.array_equal(by_slot >= 0, self._living(self.mover)):
            raise UsageError(
                f"the turn {letters} does not fit the living pieces: '.' marks the dead"
            )
        return self._move_from(by_slot)

    @property
    def coordinates(self) -> tuple[list[str], list[str]]:
        return [*LABELS], [*LABELS]

    @staticmethod
    def move_label(ply: int) -> str:
        return f"Turn {ply // 2 + 1}"

    def legal_mask(self) -> Bools:
        """(16, 16, 4): every facing on the mover's squares, and 0 alone where it has no piece."""
        mask = np.zeros((SQUARES, FACINGS), np.bool_)
        if not self.over:
            mask[:, 0] = mask[self._squares(self.mover)[self._living(self.mover)]] = True
        return mask.reshape(SIZE, SIZE, FACINGS)

    def get_encoding(self, name: str | None = None) -> Encoding:
        encoding.require_encoding(name or "rotate")
        return encoding.encoding(name or "rotate", self.max_turns)

    def _move_row(self, move: ArrayLike) -> Int64s:
        facings = integers("move", move, _BOARD)
        return self.get_encoding("move").rows(facings * self.legal_mask()[..., 1], noun="facing")

    def under_rules_of(self, other: Self) -> Self:
        game = self.copy()
        game.states["max_turns"] = min(game.max_turns, other.max_turns)
        game.states["adjudicate"] |= other._field("adjudicate")
        game.states["cursor"] = 0
        if game.plies + (not game.over) > 2 * game.max_turns:
            raise UsageError(
                f"the game is past the limit of {other.max_turns} turns: raise max_turns"
            )
        return game

    def __str__(self) -> str:
        strengths = "Strength: Red {}, Blue {}".format(*self.strengths)
        turn = self.move_label(max(self.plies - self.over, 0)).lower()
        progress = f"{strengths}; {turn} of {self.max_turns}"
        header = "   " + "".join(label.ljust(4) for label in LABELS).rstrip()
        rows = [
            f"{n:2} {row}" for n, row in enumerate(starts.layout_rows(self.board, self.facings))
        ]
        return "\n".join([header, *rows, progress, self.status()])


@functools.cache
def _standard() -> Layout:
    return starts.load_layout("standard")


def _line_up(state: Any, side: int, board: Any, facings: Any) -> None:
    """Give a side's pieces their slots, in reading order as that side sees the board."""
    order = slice(None, None, -1 if side else 1)
    seen = board.ravel()[order] * (1 - 2 * side)
    squares = np.flatnonzero(seen > 0)
    strengths, faces, count = seen[squares], facings.ravel()[order][squares], len(squares)
    if not 1 <= count <= SLOTS:
        raise UsageError(f"{SIDE_NAMES[side]} has {count} pieces: a side needs 1 to {SLOTS}")
    for strength in set(strengths.tolist()):
        one_of("a piece's strength", strength, STRENGTHS)
    for facing in set(faces.tolist()):
        one_of("a piece's facing", facing, range(FACINGS))
    state["start_square"][side, :count] = squares
    state["start_strength"][side, :count] = strengths
    state["start_facing"][side, :count] = (faces + 2 * side) % FACINGS
