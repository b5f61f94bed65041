"""The frame: a board, with a header, a card for each side and notes beside it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Generic, TypeVar, cast

import numpy as np
from pygame import FRect

from quintaquark.games import Game
from quintaquark.viewer.drawing import chart, theme
from quintaquark.viewer.drawing.canvas import Canvas
from quintaquark.viewer.drawing.theme import Colour
from quintaquark.viewer.geometry import BOARD, CARDS, HEADER, NOTES, RIM, Grid, Point
from quintaquark.viewer.scene import Opinion, Overlay, Scene, status

AnyGame = TypeVar("AnyGame", bound=Game)
#: A label and its figure.
Row = tuple[str, str]

_PADDING = 12
_ROW_HEIGHT = 19


class Painter(ABC, Generic[AnyGame]):
    """Draws a scene. Each game's subclass supplies the board and the other abstract parts."""

    #: Each side's colour on a dark panel.
    side_colours: ClassVar[tuple[Colour, Colour]]
    #: The paragraphs of the About sheet, and its diagrams by caption.
    rules: ClassVar[Sequence[str]]
    examples: ClassVar[Mapping[str, str]]

    def __init__(self, canvas: Canvas, scene: Scene) -> None:
        self.canvas, self.scene = canvas, scene
        self.game = cast(AnyGame, scene.game)
        self.grid = Grid.of(scene.game)

    def draw(self) -> None:
        self.board()
        self._header()
        for side in (0, 1):
            self._card(side)
        self.canvas.panel(NOTES, theme.PANEL)
        area = NOTES.inflate(-2 * _PADDING, -2 * _PADDING)
        if self.scene.overlay:
            self._overlay_notes(self.scene.overlay, area)
        else:
            self._table(*self.recent(), area)
            self.legend(area)

    @property
    def before(self) -> AnyGame:
        """The position one ply earlier, of a game that has one."""
        return cast(AnyGame, self.scene.before or self.game.at(self.game.plies - 1))

    @property
    def _featured_side(self) -> int | None:
        return self.game.winner if self.game.over else self.game.mover

    def _header(self) -> None:
        canvas, scene, y = self.canvas, self.scene, HEADER.centery
        left, right = HEADER.left + 2, float(BOARD.right)
        if (side := self._featured_side) is not None:
            self.emblem(side, (left + 14, y), 28)
            left += 38
        headline = scene.headline or status(scene.game)
        if scene.tactic:
            width = min(canvas.measure(scene.tactic, 12, bold=True), 150) + 26
            chip = FRect(right - width, y - 13, width, 26)
            canvas.panel(chip, theme.RAISED, 13)
            canvas.text(scene.tactic, chip.center, 12, theme.ACCENT, "center", bold=True, width=152)
            right = chip.left - 8
            if right - left > canvas.measure(headline, 17, bold=True) + 80:
                canvas.text("Last tactic", (right, y), 11, theme.MUTED, "midright")
        canvas.text(headline, (left, y), 17, bold=True, width=right - left)
        canvas.text(self.clock(), (HEADER.right - 2, y), 13, theme.MUTED, "midright")

    def _card(self, side: int) -> None:
        canvas, scene, card = self.canvas, self.scene, CARDS[side]
        featured = self._featured_side == side
        canvas.panel(card, theme.PANEL, border=theme.ACCENT if featured else None)
        area, player = card.inflate(-2 * _PADDING, -2 * _PADDING), scene.players[side]
        self.emblem(side, (area.left + 12, area.top + 14), 24)
        name_at = (area.left + 32, area.top + (6 if player else 14))
        canvas.text(scene.game.side_names[side], name_at, 14, bold=True)
        canvas.text(player, (area.left + 32, area.top + 23), 11, theme.MUTED, width=area.width - 32)
        if side == scene.agent:
            badge = FRect(area.right - 52, name_at[1] - 9, 52, 18)
            canvas.panel(badge, theme.TEXT, 9)
            canvas.text("AGENT", badge.center, 10, theme.BACKGROUND, "center", bold=True)
        self.holdings(side, FRect(area.left, area.top + 38, area.width, area.height - 38))

    def _table(self, title: str, rows: list[Row], area: FRect) -> None:
        canvas = self.canvas
        canvas.text(title, (area.left, area.top + 6), 12, bold=True, width=area.width)
        for index, (label, figure) in enumerate(rows[: int(area.height - 16) // _ROW_HEIGHT]):
            y = area.top + 10 + (index + 1) * _ROW_HEIGHT
            taken = canvas.text(figure, (area.right, y), 12, anchor="midright")
            canvas.text(label, (area.left, y), 11, theme.MUTED, width=area.width - taken)

    def _overlay_notes(self, overlay: Overlay, area: FRect) -> None:
        canvas, scene, opinion = self.canvas, self.scene, self.scene.opinion
        rows = self.advice(opinion) if opinion else []
        if opinion and opinion.tactic and not opinion.piece_tactics:
            rows.insert(0, ("Tactic", opinion.tactic))
        if opinion and opinion.value is not None:
            rows.insert(
                0, (f"Value for {scene.game.side_names[scene.game.mover]}", f"{opinion.value:+.2f}")
            )
        if not np.isnan(overlay.values).all():
            plot = FRect(area.left, area.bottom - 70, area.width, 54)
            chart.draw_values(canvas, scene, overlay.values, self.side_colours, plot)
            chart.draw_legend(canvas, scene, self.side_colours, (area.left, area.bottom - 4))
            area = FRect(area.topleft, (area.width, plot.top - area.top))
        self._table(overlay.player, rows, area)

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

    def rules_footer(self, left: float, top: float, column_width: float) -> None:
        """Whatever the About sheet shows below its diagrams."""

    @abstractmethod
    def board(self) -> None: ...

    @abstractmethod
    def example(self, grid: Grid, rows: int, diagram: str) -> None:
        """One of `examples`, on a small board."""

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
