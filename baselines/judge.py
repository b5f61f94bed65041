"""The judge: a player that rates every position of a game and finds the moves that lost value."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.registry import Spec, is_text, load_player, pinned
from quintaquark.games import Game, Quark, UsageError
from quintaquark.games.game import Move
from quintaquark.games.quark.layouts import FACING_LETTERS
from quintaquark.games.quark.rules import SLOTS
from quintaquark.games.quinta.game import point_name

if TYPE_CHECKING:
    from quintaquark.games.records import Record

#: Called with the steps done and their total. An exception from it cancels the analysis.
Progress = Callable[[int, int], None]
_LINE_PLIES = 5
_LEAST_LOSS = {"quinta": 0.2, "quark": 0.05}
FACING_NAMES = ("up", "right", "down", "left")


class Verdict(NamedTuple):
    """The judge's view of one position."""

    #: For side 0, from -1 (lost) to 1 (won).
    value: float
    #: Its move as `game.play` takes it, and in notation. None once the game is over.
    move: Move | None
    best: str | None
    #: Shaped like `game.legal_mask()`. None once the game is over.
    probabilities: NDArray[np.float32] | None


class Piece(NamedTuple):
    """The Quark piece whose facing cost the most in a turn."""

    #: `(row, col)` before the turn.
    square: tuple[int, int]
    strength: int
    #: Facings as the board lies, 0 to 3 clockwise from up.
    played: int
    best: int


class Mistake(NamedTuple):
    """A move that was worth less than the judge's."""

    #: The number of moves before it.
    ply: int
    side: int
    #: In notation, as `game.parse_move` takes it.
    played: str
    best: str
    #: The value that its side lost, from 0 to 2.
    loss: float
    kind: str
    #: "opening", "middlegame" or "endgame".
    phase: str
    #: The judge's play from the position before the mistake, beginning with `best`.
    line: tuple[str, ...]
    #: None in Quinta.
    piece: Piece | None
    #: One short sentence for people, without the move's number or its loss.
    text: str


class Analysis(NamedTuple):
    """What the judge found in one game."""

    judge: str
    #: Side 0's value from -1 to 1: at the start, and after each move.
    values: tuple[float, ...]
    #: Of both sides, worst first.
    mistakes: tuple[Mistake, ...]
    #: The loser's mistake that the game turned on. It is one of `mistakes`.
    deciding: Mistake | None
    #: The value that each side lost, over all its moves.
    value_lost: tuple[float, float]


class Judge:
    """A player with values, used to rate positions and moves. One thread may use it at a time."""

    def __init__(self, player: Spec = "champion", game: str | Game = "quinta") -> None:
        self._player = load_player(player, game)
        self.name: str = (
            pinned(player) if is_text(player) else getattr(player, "name", type(player).__name__)  # type: ignore[arg-type]
        )
        if not hasattr(self._player, "assess"):
            raise UsageError(
                f"the player {self.name} gives no values, so it cannot judge: "
                "use champion, search or a trained agent"
            )

    def view(self, game: Game) -> Verdict:
        """The judge's value and move in the position that `game` stands at."""
        if game.winner is not None or (game.over and game.ending != "limit"):
            return Verdict(0.0 if game.winner is None else 1.0 - 2 * game.winner, None, None, None)
        if game.over:
            return Verdict(0.0, None, None, None)
        self._player.reset(0)
        probabilities, value = self._player.assess(game.copy())
        move = probabilities.argmax(-1)
        value = float(np.clip(value, -1, 1)) * (1 - 2 * game.mover)
        return Verdict(value, move, _notation(game, move), probabilities)

    def analyse(
        self, game: "Game | Record", opening_plies: int = 0, progress: Progress | None = None
    ) -> Analysis:
        """Rate a whole game. A record brings its own `opening_plies` and winner."""
        winner = game.winner
        if not isinstance(game, Game):
            game, opening_plies = game.replay(), game.opening_plies
        moves, cursor, values, slips = game.moves, game.at(0), [], []
        for ply, move in enumerate(moves):
            if progress:
                progress(ply, len(moves))
            verdict = self.view(cursor)
            values.append(verdict.value)
            if ply >= opening_plies and verdict.best != _notation(cursor, move):
                better = self.view(_after(cursor, verdict.move)).value
                loss = (better - self.view(_after(cursor, move)).value) * (1 - 2 * cursor.mover)
                slips.append((max(loss, 0.0), ply, cursor.mover))
            cursor.play(move)
        values.append(self.view(game).value)
        worst = [slip for slip in sorted(slips)[::-1] if slip[0] >= _LEAST_LOSS[game.name]]
        mistakes = [self._mistake(game.at(ply), moves[ply], loss) for loss, ply, _ in worst[:8]]
        losers = [mistake for mistake in mistakes if mistake.side != winner and winner is not None]
        first, second = (sum(loss for loss, _, by in slips if by == side) for side in (0, 1))
        deciding = losers[0] if losers else None
        return Analysis(self.name, tuple(values), tuple(mistakes), deciding, (first, second))

    def _mistake(self, game: Game, move: Move, loss: float) -> Mistake:
        line: list[str] = []
        cursor, played, piece = game.copy(), _notation(game, move), None
        while len(line) < _LINE_PLIES and not cursor.over:
            best = self.view(cursor).move
            line.append(_notation(cursor, best))
            cursor.play(best)
        text = f"{line[0]} was better than {played}."
        if isinstance(game, Quark):
            better = game.parse_move(line[0])
            row, col = np.argwhere(better != move)[0].tolist()
            strength = abs(int(game.board[row, col]))
            piece = Piece((row, col), strength, int(move[row, col]), int(better[row, col]))
            text = f"The {strength} on {piece.square} should have faced {FACING_NAMES[piece.best]}."
        phase = "opening" if game.plies < 12 else "middlegame"
        where = game.plies, game.mover
        return Mistake(*where, played, line[0], loss, "positional", phase, tuple(line), piece, text)


def _after(game: Game, move: Move) -> Game:
    game = game.copy()
    game.play(move)
    return game


def _notation(game: Any, move: Move) -> str:
    if not isinstance(game, Quark):
        return point_name(int(move), game.size)
    own, letters = game.legal_mask()[..., 1], np.full(SLOTS, ".")
    letters[game.slots[own]] = np.array([*FACING_LETTERS])[move[own]]
    return "".join(letters)
