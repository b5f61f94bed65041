"""Everything that a window shows, as plain data: controls make it and drawing reads it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pygame import FRect

from quintaquark.viewer.geometry import CONTROLS, DIALOG, SHEET, TRACK, Point
from quintaquark.viewer.scene import Scene

_GAP = 6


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
    #: Makes it a row of a list, with this on its right.
    detail: str | None = None
    rect: FRect = field(default_factory=FRect)


class Column:
    """Lays out headings and rows of buttons from the top down."""

    def __init__(self) -> None:
        self.headings: list[tuple[str, Point]] = []
        self.buttons: list[Button] = []
        self._y = CONTROLS.top

    def heading(self, text: str) -> None:
        self._y += 10 if self.buttons else 0
        self.headings.append((text, (CONTROLS.left + 2, self._y + 8)))
        self._y += 21

    def row(self, *buttons: Button, height: float = 32, gap: float = _GAP) -> None:
        width = (CONTROLS.width + _GAP) / len(buttons) - _GAP
        for place, button in enumerate(buttons):
            rect = FRect(CONTROLS.left + place * (width + _GAP), self._y, width, height)
            self.buttons.append(replace(button, rect=rect))
        self._y += height + gap

    def last_row(self, *buttons: Button) -> None:
        self._y = CONTROLS.bottom - 32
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
    #: The game whose rules it shows.
    rules: str | None = None

    @property
    def rect(self) -> FRect:
        return SHEET if self.rules else DIALOG

    @property
    def buttons(self) -> list[Button]:
        right, top = self.rect.right - 14, self.rect.bottom - 54
        return [
            replace(button, rect=FRect(right - 116 * place, top, 106, 32))
            for place, button in enumerate(reversed(self.choices), 1)
        ]


class Timeline(NamedTuple):
    plies: int
    #: The positions that follow a capture, and a blunder.
    captures: Sequence[int]
    blunders: Sequence[int]

    def x_of(self, ply: int) -> float:
        return TRACK.left + TRACK.width * ply / max(self.plies, 1)

    def ply_at(self, x: float) -> int:
        return min(max(round((x - TRACK.left) / TRACK.width * self.plies), 0), self.plies)


@dataclass(frozen=True)
class Page:
    scene: Scene
    column: Column
    #: For the strip: what to do next, and news that stands out in its place.
    hint: str
    notice: str | None = None
    dialog: Dialog | None = None
    timeline: Timeline | None = None
    #: A selection being dragged.
    marquee: FRect | None = None
    #: The side whose colour the pointer takes.
    pointer_side: int | None = None


def button_at(buttons: Sequence[Button], at: Point) -> Button | None:
    return next((button for button in buttons if button.rect.collidepoint(at)), None)
