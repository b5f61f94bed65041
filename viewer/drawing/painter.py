"""The parts of a frame that each game draws in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar, cast

from pygame import FRect

from quintaquark.games import Game
from quintaquark.viewer.drawing.canvas import Canvas
from quintaquark.viewer.drawing.theme import Colour
from quintaquark.viewer.geometry import BOARD, RIM, Grid, Point
from quintaquark.viewer.scene import Opinion, Scene

AnyGame = TypeVar("AnyGame", bound=Game)
#: A label and its figure.
Row = tuple[str, str]


class Painter(ABC, Generic[AnyGame]):
    def __init__(self, canvas: Canvas, scene: Scene) -> None:
        self.canvas, self.scene = canvas, scene
        self.game = cast(AnyGame, scene.game)
        self.grid = Grid.of(scene.game)

    def coordinates(self, rows: Sequence[str], cols: Sequence[str], colour: Colour) -> None:
        inset = 0.6 * RIM
        for index, (row, col) in enumerate(zip(rows, cols, strict=True)):
            x, y = self.grid.centre(index, index)
            for at in ((BOARD.left + inset, y), (BOARD.right - inset, y)):
                self.canvas.text(row, at, 10, colour, "center")
            for at in ((x, BOARD.top + inset), (x, BOARD.bottom - inset)):
                self.canvas.text(col, at, 10, colour, "center")

    def legend(self, area: FRect) -> None:
        """A key to the board's marks along the bottom of `area`, if they need one."""

    @abstractmethod
    def board(self) -> None: ...

    @abstractmethod
    def emblem(self, side: int, at: Point, size: float) -> None:
        """A stone or piece that stands for a side."""

    @abstractmethod
    def holdings(self, side: int, area: FRect) -> None:
        """The body of a side's card."""

    @abstractmethod
    def clock(self) -> str:
        """How far the game has come."""

    @abstractmethod
    def recent(self) -> tuple[str, list[Row]]:
        """A title, and what has just happened."""

    @abstractmethod
    def advice(self, opinion: Opinion) -> list[Row]:
        """The gist of an opinion, most important first."""
