"""What the judge reports about a game, and the part of an analysis that both games share."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from quintaquark.baselines.entrant import Answer
from quintaquark.games import Game

Square = tuple[int, int]

PHASES = OPENING, MIDDLEGAME, ENDGAME = "opening", "middlegame", "endgame"

GameType = TypeVar("GameType", bound=Game)
#: Gives a player's move and the mover's value, from -1 to 1, in a game that is not over.
Ask = Callable[[Game], Answer]
#: Called with the steps done and their total. An exception from it cancels the analysis.
Progress = Callable[[int, int], None]

#: The kind of a mistake that is of no other kind.
POSITIONAL = "positional"
#: How many moves a mistake offers in place of the played one.
CANDIDATES = 3
#: A side is lost below the first value, and has a chance again above the second.
_LOST, _RECOVERED = -0.9, -0.7
#: For the deciding move, the weight of value that was later regained or that was only a lead.
_PASSING_LOSS_WEIGHT = 0.1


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
            forfeited, gave up without being behind or was lost from the opening, or if the judge
            knows no better move for it.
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

    def listed_for(self, side: int) -> list[Mistake]:
        """Return the deciding mistake, then those of `side`, then the others, each worst first."""
        return sorted(self.mistakes, key=lambda one: (one != self.deciding, one.side != side))


class Drop(NamedTuple):
    """A move that lost value, before it is explained. The values are its side's."""

    ply: int
    side: int
    before: float
    after: float
    #: Move codes: the better move, and as much of the line after it as is known.
    line: list[int]

    @property
    def loss(self) -> float:
        return self.before - self.after


def outcome(game: Game, side: int) -> float:
    return 0.0 if game.winner is None else 1.0 if game.winner == side else -1.0


def after(game: GameType, *codes: int) -> GameType:
    game = game.copy()
    game.play_codes(codes)
    return game


def along(game: GameType, codes: Sequence[int]) -> list[GameType]:
    """The position, and the one after each move of a line."""
    positions = [game]
    for code in codes:
        positions.append(after(positions[-1], code))
    return positions


def in_words(names: Sequence[str]) -> str:
    """A list such as "A, B and C"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


@dataclass
class Analyser(ABC, Generic[GameType]):
    """The analysis of one game. A subclass is all that the judge knows about a kind of game."""

    #: What each kind of mistake means.
    kinds: ClassVar[dict[str, str]]
    #: What is added to the spec of a champion that judges.
    champion_options: ClassVar[str] = ""

    #: At its last position.
    game: GameType
    #: The judge's player, how to ask it, and how to ask it with less search for a line's positions.
    player: Any
    ask: Ask
    ask_quickly: Ask
    progress: Progress

    @functools.cached_property
    def codes(self) -> list[int]:
        return self.game.codes.tolist()  # type: ignore[no-any-return]

    @abstractmethod
    def evaluate(self, first_ply: int) -> tuple[list[float], list[Drop]]:
        """The mover's value in each position, and the drops from `first_ply` on."""

    def is_mistake(self, drop: Drop) -> bool:
        return True

    @abstractmethod
    def explain(self, position: GameType, drop: Drop) -> Mistake: ...

    @abstractmethod
    def phase(self, position: GameType) -> str: ...

    def analysis(self, judge: str, first_ply: int, loser: int | None) -> Analysis:
        for_mover, drops = self.evaluate(first_ply)
        movers = self.game.at(0).mover + np.arange(len(for_mover))
        values = np.where(movers % 2, -1, 1) * for_mover + 0.0  # adding zero turns -0.0 into 0.0
        drops.sort(key=lambda drop: (-drop.loss, drop.ply))
        deciding, lost_from_opening = None, False
        if loser is not None:
            own = values * (1 - 2 * loser)
            lost_from_opening = own[first_ply] < _LOST and own[first_ply:].max() < _RECOVERED
            # No move lost a game that its loser left, as on time, without being behind.
            if not lost_from_opening and (self.game.over or own[-1] < 0):
                deciding = _deciding([drop for drop in drops if drop.side == loser], own)
        chosen = [drop for drop in drops if drop is deciding or self.is_mistake(drop)]
        mistakes = {}
        for done, drop in enumerate(chosen):
            self.progress(len(values) + done, len(values) + len(chosen))
            mistakes[drop.ply] = self.explain(self.game.at(drop.ply), drop)
        first, second = (sum(drop.loss for drop in drops if drop.side == side) for side in (0, 1))
        return Analysis(
            judge,
            tuple(values.tolist()),
            tuple(mistakes.values()),
            mistakes[deciding.ply] if deciding else None,
            (float(first), float(second)),
            bool(lost_from_opening),
        )

    def mistake(
        self,
        drop: Drop,
        kind: str,
        words: str,
        played: Sequence[GameType],
        better: Sequence[GameType],
        candidates: Sequence[Candidate],
    ) -> Mistake:
        """From the positions along the two lines. It names no piece, victim or target yet."""
        (move, *refutation), line = (one[-1].notation[drop.ply :] for one in (played, better))
        text = f"{kind.capitalize()}: {words}"
        if drop.before < _LOST:
            text += " The position was very bad already."
        return Mistake(
            ply=drop.ply,
            side=drop.side,
            played=move,
            best=line[0],
            loss=float(drop.loss),
            kind=kind,
            phase=self.phase(played[0]),
            line=tuple(line),
            piece=None,
            text=text,
            refutation=tuple(refutation),
            candidates=tuple(candidates),
        )


def _deciding(drops: list[Drop], values: Any) -> Drop | None:
    """The drop that lost the most for good, counted from an even game downwards."""
    best_ahead = np.maximum.accumulate(values[::-1])[::-1]

    def weight(drop: Drop) -> float:
        lasting = min(drop.before, 0) - best_ahead[drop.ply + 1]
        return float(max(lasting, 0) + _PASSING_LOSS_WEIGHT * drop.loss)

    return max(drops, key=weight, default=None)
