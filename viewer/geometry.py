"""Where things lie, in units that a window scales. Drawing and clicking both read it from here."""

import math
from typing import NamedTuple

from pygame import FRect

from quintaquark.games import Game

Point = tuple[float, float]
Square = tuple[int, int]

#: Multiples of 16, which every video codec takes.
FRAME = (768, 624)
HEADER = FRect(16, 8, 736, 48)
BOARD = FRect(16, 64, 544, 544)
CARDS = (FRect(572, 64, 180, 164), FRect(572, 238, 180, 164))
#: The play window is a frame with buttons on its right and a strip below.
WINDOW = (976, 688)
CONTROLS = FRect(772, 16, 188, 656)
STRIP = FRect(16, 618, 736, 54)
#: Sizes of a dialog and of the About sheet.
DIALOG, SHEET = (520, 200), (920, 640)
#: The review window is a frame, the judge's column, a column of buttons, and the graph below.
REVIEW = (1240, 800)
JUDGING = FRect(764, 16, 240, 756)
VERDICT = FRect(764, 62, 240, 374)
BROWSER = FRect(1020, 16, 204, 756)
GRAPH = FRect(16, 618, 736, 154)
PLOT = FRect(74, 666, 662, 84)
FOOTER = FRect(18, 776, 1204, 20)
#: The board's rim, which holds the coordinates.
RIM = 20


class Grid(NamedTuple):
    left: float
    top: float
    cell: float
    size: int

    @classmethod
    def of(cls, game: Game) -> "Grid":
        size = len(game.board)
        return cls(BOARD.left + RIM, BOARD.top + RIM, (BOARD.width - 2 * RIM) / size, size)

    def centre(self, row: float, col: float) -> Point:
        return self.left + (col + 0.5) * self.cell, self.top + (row + 0.5) * self.cell

    def point(self, index: int) -> Point:
        return self.centre(*divmod(index, self.size))

    def rect(self, row: int, col: int) -> FRect:
        return FRect(self.left + col * self.cell, self.top + row * self.cell, self.cell, self.cell)

    def square_at(self, at: Point) -> Square | None:
        row = math.floor((at[1] - self.top) / self.cell)
        col = math.floor((at[0] - self.left) / self.cell)
        return (row, col) if 0 <= row < self.size and 0 <= col < self.size else None


class Viewport(NamedTuple):
    """How units map to pixels."""

    scale: float
    left: float = 0
    top: float = 0

    @classmethod
    def fitting(cls, units: Point, pixels: Point) -> "Viewport":
        scale = min(pixels[0] / units[0], pixels[1] / units[1])
        return cls(scale, (pixels[0] - scale * units[0]) // 2, (pixels[1] - scale * units[1]) // 2)

    def to_pixels(self, at: Point) -> tuple[int, int]:
        x, y = self.left + at[0] * self.scale, self.top + at[1] * self.scale
        return math.floor(x), math.floor(y)

    def to_units(self, pixel: Point) -> Point:
        return (pixel[0] - self.left) / self.scale, (pixel[1] - self.top) / self.scale


def between(start: Point, end: Point, share: float) -> Point:
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share
