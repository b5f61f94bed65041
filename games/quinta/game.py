"""The Quinta game object."""

import re
from typing import Any, Self

import numpy as np

from quintaquark.common.errors import UsageError, one_of, whole_number
from quintaquark.common.jit.structs import Structs
from quintaquark.games.encoding import Encoding
from quintaquark.games.game import Game
from quintaquark.games.quinta import encoding, events, rules
from quintaquark.games.quinta.lines import MAX_SIZE, MIN_SIZE
from quintaquark.games.rules import Bools, Int8s, Int64s, Rules

# Points as Pente players write them: columns from A without I, ranks from the bottom.
COLUMNS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"
_POINT = re.compile(r"([A-HJ-Z])([0-9]{1,2})")


class Quinta(Game):
    """Pente: five in a row wins, and so do five captured pairs.

    A move is a point, `row * size + col`, and the first must be the centre.

    Args:
        size: The points along a side of the board, an odd number from 7 to 25.
        tournament_rule: Whether White's second stone must lie outside the central 5×5.
    """

    name = "quinta"
    side_names = ("White", "Black")
    capture_unit = "pairs"
    ruleset = Rules(
        name,
        restart=rules.restart,
        deal=rules.deal,
        play=rules.play,
        allows=rules.allows,
        canonical=rules.canonical,
        forced_move=rules.forced_move,
        random_move=rules.random_move,
        opening_move=rules.opening_move,
        material=rules.material,
        decode=encoding.decode,
        encode=encoding.encode,
        observe=encoding.observe,
    )
    count_events = staticmethod(events.count_events)
    material_field = "pairs"
    start_fields = ("size",)
    states: Structs[rules.QuintaState]

    def __init__(self, size: int = 19, *, tournament_rule: bool = False) -> None:
        size = whole_number("size", size, MIN_SIZE, MAX_SIZE)
        if size % 2 == 0:
            raise UsageError(f"size must be odd, so that the board has a centre, not {size}")
        one_of("tournament_rule", tournament_rule, (False, True))
        states = rules.QuintaState.zeros()
        states["size"], states["tournament_rule"] = size, tournament_rule
        super().__init__(states, np.zeros(rules.max_plies(size), np.int16))

    @property
    def size(self) -> int:
        """The points along a side of the board."""
        return int(self._field("size"))

    @property
    def tournament_rule(self) -> bool:
        """Whether White's second stone must lie outside the central 5×5."""
        return bool(self._field("tournament_rule"))

    @property
    def options(self) -> dict[str, Any]:
        return {"size": self.size, "tournament_rule": self.tournament_rule}

    @property
    def board(self) -> Int8s:
        bits, size = self._field("stones").view(np.uint8), self.size
        white, black = np.unpackbits(bits, 1, size * size, "little").view(np.int8)
        board: Int8s = white - black
        return board.reshape(size, size)

    @property
    def pairs(self) -> tuple[int, int]:
        """The pairs captured by side 0 and by side 1."""
        first, second = self._field("pairs").tolist()
        return first, second

    @property
    def captures(self) -> tuple[int, int]:
        return self.pairs

    @property
    def moves(self) -> list[int]:
        moves: list[int] = self.codes.tolist()
        return moves

    @property
    def notation(self) -> list[str]:
        size = self.size
        return [point_name(point, size) for point in self.moves]

    @property
    def winning_rows(self) -> list[list[int]]:
        """The points of each row of five or more that the last stone made, end to end."""
        if not self.plies:
            return []
        board, size = np.pad(self.board, 1), self.size
        last = np.array(divmod(self.moves[-1], size))
        rows = []
        for step in np.array([(0, 1), (1, 0), (1, 1), (-1, 1)]):
            here, row = last, []
            while board[*(here - step + 1)] == board[*(last + 1)]:
                here = here - step
            while board[*(here + 1)] == board[*(last + 1)]:
                row.append(int(here[0] * size + here[1]))
                here = here + step
            rows.append(row)
        return [row for row in rows if len(row) >= rules.ROW_TO_WIN]

    def parse_move(self, text: str) -> int:
        return parse_point(text, self.size)

    @property
    def coordinates(self) -> tuple[list[str], list[str]]:
        return [str(rank) for rank in range(self.size, 0, -1)], list(COLUMNS[: self.size])

    @staticmethod
    def move_label(ply: int) -> str:
        return f"Move {ply + 1}"

    def legal_mask(self) -> Bools:
        return self.observe()[1].view(np.bool_)

    def get_encoding(self, name: str | None = None) -> Encoding:
        one_of("Quinta's encoding", name or "point", ("point", "move"))
        return encoding.encoding(self.size)

    def _move_row(self, move: int) -> Int64s:
        return encoding.encoding(self.size).rows(move, noun="move")

    def _why_illegal(self, code: int) -> str:
        if self.board.flat[code]:
            reason = "the point is occupied"
        elif self.plies == 0:
            reason = "the first stone goes on the centre"
        else:
            reason = "the tournament rule keeps White's second stone out of the central 5×5"
        return f"illegal move {point_name(code, self.size)} ({code}): {reason}"

    def under_rules_of(self, other: Self) -> Self:
        if self.size != other.size:
            raise UsageError(f"expected a game of size {other.size}, not one of size {self.size}")
        game = self.copy()
        # Past its ply the rule has no effect, and the history may not have obeyed it.
        game.states["tournament_rule"] |= other.tournament_rule and game.plies <= 2
        return game

    def __str__(self) -> str:
        ranks, letters = self.coordinates
        lines = ["   " + " ".join(letters)]
        for rank, row in zip(ranks, self.board, strict=True):
            lines.append(f"{rank:>2} " + " ".join(".OX"[stone] for stone in row))
        last = f"; last move {self.notation[-1]}" if self.plies else ""
        lines.append("Pairs: White (O) {}, Black (X) {}".format(*self.pairs) + last)
        return "\n".join([*lines, self.status()])


def point_name(point: int, size: int) -> str:
    row, col = divmod(point, size)
    return f"{COLUMNS[col]}{size - row}"


def parse_point(text: str, size: int) -> int:
    match = _POINT.fullmatch(text.strip().upper())
    if not match or COLUMNS.index(match[1]) >= size or not 1 <= int(match[2]) <= size:
        last = point_name(size - 1, size)
        raise UsageError(f"{text[:20]!r} is not a point: they run from A1 to {last}, with no I")
    return (size - int(match[2])) * size + COLUMNS.index(match[1])
