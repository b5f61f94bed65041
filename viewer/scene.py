"""What is shown, as plain data: a `Scene` for a frame, and a `Page` for a whole window.

The controls in `window/` make them, and `drawing/` reads them.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pygame import FRect

from quintaquark.baselines.entrant import Answer
from quintaquark.baselines.judge import Analysis, Mistake
from quintaquark.common.errors import whole_number
from quintaquark.games import Game
from quintaquark.games.game import Move
from quintaquark.games.rules import Int8s
from quintaquark.viewer.geometry import CONTROLS, DIALOG, PLOT, SHEET, WINDOW, Point, Square

_ENDINGS = {
    "five": "five in a row",
    "pairs": "five pairs captured",
    "full": "the board is full",
    "elimination": "every enemy captured",
    "deadlock": "neither piece can capture",
    "limit": "the turn limit",
    "illegal": "an illegal move",
}

_GAP = 6


@dataclass(frozen=True)
class Overlay:
    player: str
    #: Of the position on show. None if it is not yet known, or the game is over.
    opinion: Answer | None
    #: The mover's value at each position of the game, and NaN where there is none.
    values: NDArray[np.float64]


@dataclass(frozen=True)
class Line:
    """A mistake's better line, or its played move and refutation, with `step` moves played."""

    mistake: Mistake
    better: bool
    #: Before the mistake, and after each move.
    positions: Sequence[Game]
    step: int = 0

    @classmethod
    def of(cls, mistake: Mistake, game: Game, better: bool, step: int = 0) -> "Line":
        return cls(mistake, better, mistake.positions(game, better=better), step)

    @property
    def title(self) -> str:
        return "Better line" if self.better else "Refutation"

    @property
    def moves(self) -> Sequence[str]:
        mistake = self.mistake
        return mistake.line if self.better else (mistake.played, *mistake.refutation)

    @property
    def falling(self) -> Sequence[Square]:
        """What is captured in it, as the mistake names that."""
        return self.mistake.targets if self.better else self.mistake.victims


@dataclass(frozen=True)
class Judgement:
    """What the judge makes of the game and of the position on show. None is not yet known."""

    judge: str
    #: The side from which values are shown.
    side: int
    analysis: Analysis | None = None
    #: Side 0's, in this position.
    value: float | None = None
    #: The move that was played here, and the judge's own.
    played: Move | None = None
    best: Move | None = None
    #: Of the mistake that was made here, or that a variation is following.
    line: Line | None = None
    #: Whether the board shows those moves.
    marked: bool = True

    def for_side(self, value: float) -> float:
        # Adding zero turns -0.0 into 0.0.
        return value * (1 - 2 * self.side) + 0.0

    @property
    def deciding(self) -> bool:
        return bool(self.analysis and self.line and self.line.mistake == self.analysis.deciding)


@dataclass(frozen=True)
class Scene:
    """All that a frame shows."""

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
    #: The side that is marked as the agent's.
    agent: int | None = None
    #: Quark: whether to show the agent's last turn as well as the reply to it.
    both_turns: bool = False
    #: Quark: the piece that the next action of the sequential encoding turns.
    turning: Square | None = None
    #: Quark: the row and column of a team's piece, and the radius of its view.
    sight: tuple[int, int, int] | None = None
    #: How many of the game's moves were dealt.
    opening_plies: int = 0
    #: The game's place in its file.
    index: int | None = None
    judgement: Judgement | None = None

    def seen_by(self, agent: int | None, opponent: str) -> "Scene":
        """As an environment shows it, whose agent has that side."""
        if agent is None:
            return self
        players = (opponent, "") if whole_number("agent", agent, 0, 1) else ("", opponent)
        return replace(self, players=players, agent=agent, both_turns=True)

    @property
    def opinion(self) -> Answer | None:
        return self.overlay.opinion if self.overlay else None

    @property
    def marked_line(self) -> Line | None:
        return self.judgement.line if self.judgement and self.judgement.marked else None


def status(game: Game) -> str:
    if game.ending is None:
        return f"{game.side_names[game.mover]} to move"
    if game.winner is not None:
        result = f"{game.side_names[game.winner]} wins"
    else:
        result = "No winner" if game.ending == "limit" else "Draw"
    return f"{result}: {_ENDINGS[game.ending]}"


@dataclass(frozen=True)
class Button:
    label: str
    action: Callable[[], None]
    #: Keys that press it too, as pygame names them, perhaps after "ctrl+" or "shift+".
    keys: tuple[str, ...] = ()
    help: str = ""
    enabled: bool = True
    #: A setting in force.
    chosen: bool = False
    primary: bool = False
    #: Whether a key that is held down goes on pressing it.
    repeats: bool = True
    #: Makes it a row of a list, with this on its right and `subtitle` as a second line.
    detail: str | None = None
    subtitle: str = ""
    #: Whether `detail` is good news (1) or bad (-1) for the side under review.
    tone: int = 0
    rect: FRect = field(default_factory=FRect)


class Column:
    """Lays out headings and rows of buttons from the top of an area down."""

    def __init__(self, area: FRect = CONTROLS) -> None:
        self.headings: list[tuple[str, Point]] = []
        self.buttons: list[Button] = []
        self.move_to(area, area.top)

    def move_to(self, area: FRect, y: float) -> None:
        self._area, self._y = area, y

    def heading(self, text: str) -> None:
        self._y += 10 if self.buttons else 0
        self.headings.append((text, (self._area.left + 2, self._y + 8)))
        self._y += 21

    def row(self, *buttons: Button, height: float = 32, gap: float = _GAP) -> None:
        width = (self._area.width + _GAP) / len(buttons) - _GAP
        for place, button in enumerate(buttons):
            rect = FRect(self._area.left + place * (width + _GAP), self._y, width, height)
            self.buttons.append(replace(button, rect=rect))
        self._y += height + gap

    def choice(
        self, options: Mapping[str, tuple[str, str]], choose: Callable[[str], None], chosen: str
    ) -> None:
        """A row of settings, of which one is in force. By label, each has its key and help."""
        buttons = (
            Button(label, partial(choose, label), (key,), text, chosen=label == chosen)
            for label, (key, text) in options.items()
        )
        self.row(*buttons)

    def last_row(self, *buttons: Button) -> None:
        self._y = self._area.bottom - 32
        self.row(*buttons)


@dataclass
class Dialog:
    """While one is open, only its own buttons work."""

    title: str
    text: str
    choices: Sequence[Button]
    #: A line to type in. Until it is edited, typing replaces all of it.
    entry: str | None = None
    edited: bool = False
    #: Whether it is the About sheet.
    rules: bool = False
    #: The size of the window, in whose middle it stands.
    window: Point = WINDOW

    @property
    def rect(self) -> FRect:
        rect = FRect((0, 0), SHEET if self.rules else DIALOG)
        rect.center = self.window[0] / 2, self.window[1] / 2
        return rect

    @property
    def buttons(self) -> list[Button]:
        right, top = self.rect.right - 14, self.rect.bottom - 54
        return [
            replace(button, rect=FRect(right - 116 * place, top, 106, 32))
            for place, button in enumerate(reversed(self.choices), 1)
        ]


class Timeline(NamedTuple):
    """A recorded game from left to right, under the judge's graph."""

    plies: int
    #: The positions that follow a capture, and a blunder against the rules of thumb.
    captures: Sequence[int]
    blunders: Sequence[int]
    #: The position on show, or the one that a variation has left.
    ply: int = 0
    #: What the judge is doing, or why there is no graph.
    status: str = ""

    def x_of(self, ply: int) -> float:
        return PLOT.left + PLOT.width * min(ply / max(self.plies, 1), 1)

    def ply_at(self, x: float) -> int:
        return min(max(round((x - PLOT.left) / PLOT.width * self.plies), 0), self.plies)


@dataclass(frozen=True)
class Page:
    """All that a window shows."""

    scene: Scene
    column: Column
    #: What to do next, and news that stands out in its place.
    hint: str
    notice: str | None = None
    dialog: Dialog | None = None
    #: Only in review.
    timeline: Timeline | None = None
    #: A selection being dragged.
    marquee: FRect | None = None
    #: The side whose colour the pointer takes.
    pointer_side: int | None = None


def button_at(buttons: Sequence[Button], at: Point) -> Button | None:
    return next((button for button in buttons if button.rect.collidepoint(at)), None)
