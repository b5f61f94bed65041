"""The frame: a board, with a header, a card for each side and notes beside it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar, cast

import numpy as np
from pygame import FRect

from quintaquark.baselines.judge import Mistake
from quintaquark.games import Game
from quintaquark.viewer.drawing import chart, theme
from quintaquark.viewer.drawing.canvas import ORIGIN, Canvas
from quintaquark.viewer.drawing.theme import Colour
from quintaquark.viewer.geometry import BOARD, CARDS, HEADER, NOTES, RIM, Grid, Point
from quintaquark.viewer.scene import Judgement, Opinion, Overlay, Scene, status

AnyGame = TypeVar("AnyGame", bound=Game)
#: A label and its figure.
Row = tuple[str, str]

_PADDING = 12
_ROW_HEIGHT = 19
_TICK = (((-0.21, 0.02), (-0.06, 0.17)), ((-0.06, 0.17), (0.21, -0.15)))
_CROSS = (((-0.16, -0.16), (0.16, 0.16)), ((-0.16, 0.16), (0.16, -0.16)))


class Choice(NamedTuple):
    """A move, or the part of it that matters."""

    name: str
    #: Its index in a policy, if it has one.
    place: int | tuple[int, ...] | None = None


def paint_sign(canvas: Canvas, size: float, good: bool) -> None:
    """A tick for the better move, or a cross for the mistake."""
    canvas.disc(ORIGIN, 0.5 * size, theme.WHITE)
    canvas.disc(ORIGIN, 0.45 * size, theme.GOOD_MARK if good else theme.BAD_MARK)
    for stroke in _TICK if good else _CROSS:
        ends = tuple((x * size, y * size) for x, y in stroke)
        canvas.shape(ORIGIN, ends, theme.WHITE, 0.055 * size)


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

    def draw(self, judge_in_notes: bool = True) -> None:
        """Without `judge_in_notes`, the caller has a larger place for the judge's findings."""
        self.board()
        self._header()
        for side in (0, 1):
            self._card(side)
        self.canvas.panel(NOTES, theme.PANEL)
        area = NOTES.inflate(-2 * _PADDING, -2 * _PADDING)
        judgement = self.scene.judgement if judge_in_notes else None
        if judgement and (judgement.mistake or not self.scene.overlay):
            self._judge_notes(judgement, area)
        elif self.scene.overlay:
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
        if scene.index is not None:
            canvas.text(f"Game {scene.index}", (HEADER.right - 2, y - 9), 13, anchor="midright")
            y += 9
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

    def _judge_notes(self, judgement: Judgement, area: FRect) -> None:
        canvas, analysis, names = self.canvas, judgement.analysis, self.game.side_names
        assert analysis is not None
        rows = (
            []
            if judgement.value is None
            else [
                (
                    f"Value for {names[judgement.side]}",
                    f"{judgement.for_side(judgement.value):+.2f}",
                )
            ]
        )
        if analysis.deciding:
            rows.append(("Decided at", self.move_label(analysis.deciding.ply)))
        self._table(f"Judge: {judgement.judge}", rows, area)
        if judgement.mistake:
            self.draw_choices(FRect(area.left, area.top + 64, area.width, 44))
        top = area.top + (116 if judgement.mistake else 72)
        plot = FRect(area.left, top, area.width, area.bottom - top)
        graph = chart.Graph(plot, len(analysis.values) - 1, judgement)
        x = graph.place(self.game.plies, 0)[0]
        graph.draw(canvas, 2.5)
        canvas.rule((x, plot.top), (x, plot.bottom), theme.ACCENT)

    def draw_choices(self, area: FRect) -> None:
        """The played move above the judge's, with the overlaid player's probability for each."""
        judgement, opinion = self.scene.judgement, self.scene.opinion
        assert judgement is not None
        titles = ("Played", "Better" if judgement.mistake else "Judge")
        for good, choice in enumerate(self.choices(judgement)):
            if choice is None:
                continue
            y, taken = area.top + area.height * (0.25 + 0.5 * good), 0.0
            if judgement.mistake:
                self.canvas.stamp(paint_sign, (area.left + 8, y), 16, bool(good))
            else:
                self.canvas.disc((area.left + 8, y), 7, theme.GOOD if good else theme.FAINT, 2)
            if opinion and opinion.has_policy and choice.place is not None:
                share = f"{opinion.probabilities[choice.place]:.0%}"
                taken = self.canvas.text(share, (area.right, y), 12, theme.ADVICE, "midright")
            self.canvas.text(titles[good], (area.left + 22, y), 11, theme.MUTED)
            room = area.width - 68 - taken
            self.canvas.text(choice.name, (area.left + 66, y), 12, bold=True, width=room)

    def coordinates(self, colour: Colour) -> None:
        inset = 0.6 * RIM
        for index, (row, col) in enumerate(zip(*self.game.coordinates, strict=True)):
            x, y = self.grid.centre(index, index)
            for at in ((BOARD.left + inset, y), (BOARD.right - inset, y)):
                self.canvas.text(row, at, 10, colour, "center")
            for at in ((x, BOARD.top + inset), (x, BOARD.bottom - inset)):
                self.canvas.text(col, at, 10, colour, "center")

    def clock(self) -> str:
        """How far the game has come: the move to be played, or the last one."""
        return self.move_label(max(self.game.plies - self.game.over, 0))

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

    @staticmethod
    @abstractmethod
    def move_label(ply: int) -> str:
        """What people call the move that follows `ply` others, and the position before it."""

    @staticmethod
    @abstractmethod
    def summary(game: Game, mistake: Mistake) -> str:
        """A few words that tell a mistake of `game` from its others."""

    @abstractmethod
    def choices(self, judgement: Judgement) -> tuple[Choice | None, Choice | None]:
        """The played move and the judge's, as far as they are known."""

    @abstractmethod
    def recent(self) -> tuple[str, list[Row]]:
        """A title, and what has just happened."""

    @abstractmethod
    def advice(self, opinion: Opinion) -> list[Row]:
        """The gist of an opinion, most important first."""
