"""What the judge reports about a game."""

from typing import NamedTuple

from quintaquark.games import Game

Square = tuple[int, int]

PHASES = OPENING, MIDDLEGAME, ENDGAME = "opening", "middlegame", "endgame"


class Piece(NamedTuple):
    """The Quark piece that a turn's mistake is named for, as a rule the costliest.

    Attributes:
        square: Its `(row, col)` before the turn.
        strength: 1, 2, 4 or 8.
        played: The facing that it was given, 0 to 3 clockwise from up as the board lies.
        best: The better facing.
    """

    square: Square
    strength: int
    played: int
    best: int


class Candidate(NamedTuple):
    """A move that could have been played. In Quark, the better turn with one facing of the piece.

    Attributes:
        move: As `game.parse_move` takes it.
        label: Such as "K10" or "facing up".
        value: For the side that would make it.
    """

    move: str
    label: str
    value: float


class Mistake(NamedTuple):
    """A move that was worth less than the judge's. Moves are as `game.parse_move` takes them.

    Attributes:
        ply: The number of moves before it.
        side: Who made it, 0 or 1.
        played: The move.
        best: The better move.
        loss: How far its side's value drops, from `values[ply]` to `values[ply + 1]`.
        kind: Such as "ignored open three" or "hanging piece".
        phase: "opening", "middlegame" or "endgame".
        line: The better line. It begins with `best`.
        piece: The piece at fault in Quark. None in Quinta.
        text: The kind, and what happens in the two lines, in words.
        refutation: The line that punishes `played`. It begins with the foe's reply.
        victims: In Quark, the squares before the move of the side's pieces that fall in the
            refutation and not in the better line. In Quinta, the points of its captured stones.
        targets: The same for the foe, in the better line.
        candidates: The best few moves other than `played`, best first.
        piece_loss: The part of `loss` that the facing of `piece` accounts for.
        other_pieces: How many more pieces `best` faces otherwise than `played`.
    """

    ply: int
    side: int
    played: str
    best: str
    loss: float
    kind: str
    phase: str
    line: tuple[str, ...]
    piece: Piece | None
    text: str
    refutation: tuple[str, ...] = ()
    victims: tuple[Square, ...] = ()
    targets: tuple[Square, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    piece_loss: float | None = None
    other_pieces: int | None = None

    @property
    def is_omission(self) -> bool:
        """Whether its words are about the better line, and not about the refutation."""
        return self.kind.startswith(("missed", "escaped"))

    def positions(self, game: Game, *, better: bool = False) -> list[Game]:
        """Play out one of the two lines.

        Args:
            game: The game that the mistake was made in.
            better: Whether to play `line`, and not `played` and `refutation`.

        Returns:
            The position before the mistake, and the one after each move.
        """
        positions = [game.at(self.ply)]
        for move in self.line if better else (self.played, *self.refutation):
            positions.append(positions[-1].copy())
            positions[-1].play(positions[-1].parse_move(move))
        return positions


class Analysis(NamedTuple):
    """What the judge found in one game.

    Attributes:
        judge: Its name.
        values: Side 0's value from -1 to 1, at the start and after each move.
        mistakes: All those of both sides, worst first.
        deciding: The loser's mistake that the game turned on. None if nobody lost, if the loser
            forfeited or was lost from the opening, or if the judge knows no better move for it.
        value_lost: By side, with the losses that are too small to count as mistakes.
        lost_from_opening: Whether the loser was lost before its first own move, and stayed so.
        caveats: Sentences that qualify the judge's values.
    """

    judge: str
    values: tuple[float, ...]
    mistakes: tuple[Mistake, ...]
    deciding: Mistake | None
    value_lost: tuple[float, float]
    lost_from_opening: bool = False
    caveats: tuple[str, ...] = ()
