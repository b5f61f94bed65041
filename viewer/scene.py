"""Everything that a frame shows, as plain data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from quintaquark.games import Game
from quintaquark.games.rules import Int8s
from quintaquark.viewer.geometry import Square

_ENDINGS = {
    "five": "five in a row",
    "pairs": "five pairs captured",
    "full": "the board is full",
    "elimination": "every enemy captured",
    "deadlock": "neither piece can capture",
    "limit": "the turn limit",
    "illegal": "an illegal move",
}


@dataclass(frozen=True)
class Opinion:
    """What a player makes of one position."""

    #: Shaped like `legal_mask()`.
    probabilities: NDArray[np.float32]
    #: The mover's prospects, if the player estimates them.
    value: float | None = None
    #: The classic AI's tactic. In Quinta the probabilities then mark its candidates.
    tactic: str | None = None
    piece_tactics: Mapping[Square, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Overlay:
    player: str
    #: Before each move of the game, and after the last. None where unknown, or the game is over.
    opinions: Sequence[Opinion | None]


@dataclass(frozen=True)
class Scene:
    game: Game
    #: The classic AI's last tactic.
    tactic: str | None = None
    players: tuple[str, str] = ("", "")
    overlay: Overlay | None = None
    #: Replaces whose turn it is.
    headline: str | None = None
    #: How much of the last move's animation has run.
    progress: float = 1.0
    #: The square under the pointer, if a click there would do something.
    hover: Square | None = None
    #: Quark: the facings of a turn in the making, whether to show its outcome, and chosen pieces.
    plan: Int8s | None = None
    preview: bool = False
    selection: Collection[Square] = ()

    @property
    def opinion(self) -> Opinion | None:
        return self.overlay.opinions[self.game.plies] if self.overlay else None


def status(game: Game) -> str:
    if game.ending is None:
        return f"{game.side_names[game.mover]} to move"
    if game.winner is not None:
        result = f"{game.side_names[game.winner]} wins"
    else:
        result = "No winner" if game.ending == "limit" else "Draw"
    return f"{result}: {_ENDINGS[game.ending]}"
