"""The part of an analysis that is the same in both games."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from quintaquark.baselines.entrant import Answer
from quintaquark.baselines.judge.findings import Analysis, Mistake
from quintaquark.games import Game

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


class Review(ABC, Generic[GameType]):
    """The analysis of one game. A subclass is all that the judge knows about a kind of game.

    Args:
        game: At its last position.
        player: The judge's player.
        ask: Asks that player.
        ask_quickly: Asks it with less search, for the many positions of lines.
        progress: Is told how far the analysis has come.
    """

    #: What each kind of mistake means.
    kinds: ClassVar[dict[str, str]]
    #: What is added to the spec of a champion that judges.
    champion_options: ClassVar[str] = ""

    def __init__(
        self, game: GameType, player: Any, ask: Ask, ask_quickly: Ask, progress: Progress
    ) -> None:
        self.game, self.codes, self.player = game, game.codes.tolist(), player
        self.ask, self.ask_quickly, self.progress = ask, ask_quickly, progress

    @abstractmethod
    def evaluate(self, first_ply: int) -> tuple[list[float], list[Drop]]:
        """The mover's value in each position, and the drops from `first_ply` on."""

    def is_mistake(self, drop: Drop) -> bool:
        return True

    @abstractmethod
    def explain(self, position: GameType, drop: Drop) -> Mistake: ...

    @abstractmethod
    def phase(self, position: GameType) -> str: ...

    @staticmethod
    @abstractmethod
    def notation(position: Any, code: int) -> str: ...

    def analysis(self, judge: str, first_ply: int, loser: int | None) -> Analysis:
        for_mover, drops = self.evaluate(first_ply)
        movers = self.game.at(0).mover + np.arange(len(for_mover))
        values = np.where(movers % 2, -1, 1) * for_mover + 0.0  # adding zero turns -0.0 into 0.0
        drops.sort(key=lambda drop: (-drop.loss, drop.ply))
        deciding, lost_from_opening = None, False
        if loser is not None:
            own = values * (1 - 2 * loser)
            lost_from_opening = own[first_ply] < _LOST and own[first_ply:].max() < _RECOVERED
            if not lost_from_opening:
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
        **details: Any,
    ) -> Mistake:
        """From the positions along the two lines, and `Mistake`'s other fields."""
        (move, *refutation), line = (
            list(map(self.notation, positions, positions[-1].codes[drop.ply :].tolist()))
            for positions in (played, better)
        )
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
            text=text,
            refutation=tuple(refutation),
            **details,
        )


def _deciding(drops: list[Drop], values: Any) -> Drop | None:
    """The drop that lost the most for good, counted from an even game downwards."""
    best_ahead = np.maximum.accumulate(values[::-1])[::-1]

    def weight(drop: Drop) -> float:
        lasting = min(drop.before, 0) - best_ahead[drop.ply + 1]
        return float(max(lasting, 0) + _PASSING_LOSS_WEIGHT * drop.loss)

    return max(drops, key=weight, default=None)
