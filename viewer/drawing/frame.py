"""The frame: a board, with a header, a card for each side and notes beside it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar, cast

import numpy as np
from pygame import FRect

from quintaquark.baselines.entrant import Answer
from quintaquark.baselines.judge import Mistake
from quintaquark.games import Game
from quintaquark.games.game import Move
from quintaquark.viewer.drawing import chart, theme
from quintaquark.viewer.drawing.canvas import LINE_SPACING, ORIGIN, Canvas
from quintaquark.viewer.drawing.theme import Colour
from quintaquark.viewer.geometry import BOARD, CARDS, HEADER, RIM, Grid, Point
from quintaquark.viewer.scene import Judgement, Line, Overlay, Scene, status

AnyGame = TypeVar("AnyGame", bound=Game)
#: A label and its figure.
Row = tuple[str, str]

_NOTES = FRect(572, 412, 180, 196)
#: At a mistake, the verdict and a small graph take the place of the cards and notes.
_VERDICT, _GRAPH = FRect(572, 64, 180, 444), FRect(572, 518, 180, 90)
_PADDING = 12
_ROW_HEIGHT = 19
_TICK = (((-0.21, 0.02), (-0.06, 0.17)), ((-0.06, 0.17), (0.21, -0.15)))
_CROSS = (((-0.16, -0.16), (0.16, 0.16)), ((-0.16, 0.16), (0.16, -0.16)))


class Choice(NamedTuple):
    """A move, or the part of it that matters."""

    name: str
    #: Its index in a policy, and the judge's value, as far as it has them.
    place: int | tuple[int, ...] | None = None
    value: float | None = None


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
    #: Whether one picture shows a whole line of play.
    numbers_lines: ClassVar[bool]
    #: Plies a second at which a game is easy to follow.
    pace: ClassVar[float]

    def __init__(self, canvas: Canvas, scene: Scene) -> None:
        self.canvas, self.scene = canvas, scene
        self.game = cast(AnyGame, scene.game)
        self.grid = Grid.of(scene.game)

    def draw(self, judge_in_notes: bool = True) -> None:
        """Without `judge_in_notes`, the caller has a larger place for the judge's findings."""
        self.board()
        self._header()
        judgement = self.scene.judgement if judge_in_notes else None
        if judgement and judgement.line:
            self.verdict(_VERDICT)
            self._judge_notes(judgement, _GRAPH)
            return
        for side in (0, 1):
            self._card(side)
        area = self._panel(_NOTES)
        if self.scene.overlay:
            self._overlay_notes(self.scene.overlay, area)
        elif judgement:
            self._judge_notes(judgement, _NOTES)
        else:
            self._table(*self.recent(), area)
            self.legend(area)

    def _panel(self, rect: FRect, featured: bool = False) -> FRect:
        """Draw an empty panel, and return the room inside it."""
        self.canvas.panel(rect, theme.PANEL, border=theme.ACCENT if featured else None)
        return rect.inflate(-2 * _PADDING, -2 * _PADDING)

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
        dealt = 0 < scene.game.plies <= scene.opening_plies
        if tactic := "DEALT" if dealt else scene.tactic:
            width = min(canvas.measure(tactic, 12, bold=True), 150) + 26
            chip = FRect(right - width, y - 13, width, 26)
            canvas.panel(chip, theme.RAISED, 13)
            canvas.text(tactic, chip.center, 12, theme.ACCENT, "center", bold=True, width=152)
            right = chip.left - 8
            if right - left > canvas.measure(headline, 17, bold=True) + 80:
                label = "Last move" if dealt else "Last tactic"
                canvas.text(label, (right, y), 11, theme.MUTED, "midright")
        canvas.text(headline, (left, y), 17, bold=True, width=right - left)
        if scene.index is not None:
            canvas.text(f"Game {scene.index}", (HEADER.right - 2, y - 9), 13, anchor="midright")
            y += 9
        canvas.text(self.clock(), (HEADER.right - 2, y), 13, theme.MUTED, "midright")

    def _card(self, side: int) -> None:
        canvas, scene = self.canvas, self.scene
        area, player = self._panel(CARDS[side], self._featured_side == side), scene.players[side]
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
            mover = scene.game.side_names[scene.game.mover]
            rows.insert(0, (f"Its value for {mover}", f"{opinion.value:+.2f}"))
        if not np.isnan(overlay.values).all():
            plot = FRect(area.left, area.bottom - 70, area.width, 54)
            chart.draw_values(canvas, scene, self.side_colours, plot)
            area = FRect(area.topleft, (area.width, plot.top - area.top))
        self._table(overlay.player, rows, area)

    def _judge_notes(self, judgement: Judgement, rect: FRect) -> None:
        canvas, analysis, area = self.canvas, judgement.analysis, self._panel(rect)
        assert analysis is not None and judgement.value is not None
        whose, ply = f"Value for {self.game.side_names[judgement.side]}", self.game.plies
        rows = [(whose, f"{judgement.for_side(judgement.value):+.2f}")]
        if judgement.line:
            rows, ply = [], judgement.line.mistake.ply
        elif analysis.deciding:
            rows.append(("Decided at", self.game.move_label(analysis.deciding.ply)))
        elif analysis.lost_from_opening:
            rows.append(("Decided in", "the opening"))
        self._table(f"Judge: {judgement.judge}" if rows else whose, rows, area)
        top = area.top + 22 + 24 * len(rows)
        plot = FRect(area.left, top, area.width, area.bottom - top)
        graph = chart.Graph(plot, len(analysis.values) - 1, judgement, self.scene.opening_plies)
        graph.draw(canvas, 2.5)
        x = graph.place(ply, 0)[0]
        canvas.rule((x, plot.top), (x, plot.bottom), theme.ACCENT)

    def verdict(self, rect: FRect, status: str = "") -> None:
        """The judge's view of the position or of its mistake, or else `status`."""
        canvas, judgement, names = self.canvas, self.scene.judgement, self.game.side_names
        area = self._panel(rect, bool(judgement and judgement.deciding))
        left, right, top = area.left, area.right, area.top
        if judgement is None or judgement.value is None or judgement.analysis is None:
            canvas.text("Judge", (left, top + 8), 14, bold=True)
            canvas.paragraph(status, (left, top + 28), area.width, 12, theme.MUTED, 9)
            return
        title, ink, side, taken = f"Judge: {judgement.judge}", theme.TEXT, judgement.side, 0.0
        values, words = f"{judgement.for_side(judgement.value):+.2f}", judgement.analysis.caveats
        if line := judgement.line:
            mistake, side = line.mistake, line.mistake.side
            title = "Deciding move" if judgement.deciding else "Mistake"
            ink = theme.ACCENT if judgement.deciding else theme.BAD
            loss = f"−{mistake.loss:.2f}"
            taken = canvas.text(loss, (right, top + 8), 13, ink, "midright", bold=True)
            # The second value is rounded so that the three figures add up.
            before = round(judgement.analysis.values[mistake.ply] * (1 - 2 * side), 2) + 0.0
            after = max(round(before - round(mistake.loss, 2), 2), -1) + 0.0
            values, words = f"{before:+.2f} → {after:+.2f}", (mistake.text, self.line_note(line))
            moves = [(mistake.played, after), *((k.move, k.value) for k in mistake.candidates)]
            choices = [
                self.choice(mistake, line.positions[0].parse_move(move))._replace(value=value)
                for move, value in moves
            ]
        else:
            choices = self.choices(judgement)
            if judgement.analysis.lost_from_opening:
                words += ("This game was lost from its opening.",)
        canvas.text(title, (left, top + 8), 13, ink, bold=True, width=area.width - taken)
        taken = canvas.text(values, (right, top + 30), 11, anchor="midright")
        canvas.text(f"For {names[side]}", (left, top + 30), 11, theme.MUTED)
        y = self._draw_choices(choices, FRect(left, top + 42, area.width, 0)) + 4
        for text, ink in zip(words, (theme.TEXT, *[theme.MUTED] * len(words)), strict=False):
            if room := int((rect.bottom - 4 - y) // (11 * LINE_SPACING)):
                text = re.sub(r"(?<=\d,) (?=\d+\))", "\N{NO-BREAK SPACE}", text)  # in a square
                y = canvas.paragraph(text, (left, y), area.width, 11, ink, room) + 2

    def _draw_choices(self, choices: list[Choice], area: FRect) -> float:
        """The played move and the judge's, with their values. Returns where the list ends."""
        canvas, opinion, y = self.canvas, self.scene.opinion, area.top
        shares = opinion.probabilities if opinion and opinion.has_policy else None
        for rank, (name, place, value) in enumerate(choices):
            middle, taken = y + _ROW_HEIGHT / 2, 0.0
            if value is not None:
                taken = canvas.text(f"{value:+.2f}", (area.right, middle), 11, anchor="midright")
                if rank < 2:
                    canvas.stamp(paint_sign, (area.left + 7, middle), 15, bool(rank))
            if shares is not None and place is not None:
                at = (area.right - 44, middle)
                taken = 44 + canvas.text(f"{shares[place]:.0%}", at, 11, theme.ADVICE, "midright")
            left = area.left + (0 if value is None else 20)
            canvas.text(name, (left, middle), 11, width=area.right - left - taken)
            y += _ROW_HEIGHT
        overlay = self.scene.overlay
        if overlay and shares is not None and any(one.place is not None for one in choices):
            whose = f"%: {overlay.player} plays it"
            y = canvas.paragraph(whose, (area.left, y), area.width, 10, theme.ADVICE, 1)
        return y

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
        return self.game.move_label(max(self.game.plies - self.game.over, 0))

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
    def summary(mistake: Mistake) -> str:
        """A few words that tell a mistake from the game's others."""

    @abstractmethod
    def choice(self, mistake: Mistake, move: Move) -> Choice:
        """One of the moves that a mistake compares."""

    @abstractmethod
    def choices(self, judgement: Judgement) -> list[Choice]:
        """Where there is no mistake: the played move and the judge's, as far as they are known."""

    @abstractmethod
    def line_note(self, line: Line) -> str:
        """What helps to read a line on the board."""

    @abstractmethod
    def recent(self) -> tuple[str, list[Row]]:
        """A title, and what has just happened."""

    @abstractmethod
    def advice(self, opinion: Answer) -> list[Row]:
        """The gist of an opinion, most important first."""
