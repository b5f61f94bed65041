"""Quark's board, pieces and strength bars. Red is round and Blue is square."""

import cmath
import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from pygame import FRect

from quintaquark.baselines.entrant import Answer
from quintaquark.baselines.judge import Mistake
from quintaquark.games import Quark
from quintaquark.games.game import Move
from quintaquark.games.quark.game import FACING_NAMES, Turn
from quintaquark.games.quark.rules import RIGHT, SIZE, UP
from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.canvas import ORIGIN, Canvas, Outline
from quintaquark.viewer.drawing.frame import Choice, Painter, Row, paint_sign
from quintaquark.viewer.drawing.theme import Colour, faded
from quintaquark.viewer.geometry import BOARD, Grid, Point, Square, between
from quintaquark.viewer.scene import Judgement, Line

_RULES = (
    "Red is round and Blue is square. A piece has a strength of 1, 2, 4 or 8, and points "
    "where it faces.",
    "In your turn, rotate any of your pieces and press Ok. Then all of them act at once on "
    "the square they face.",
    "Facing an empty square, a piece moves there. Facing a friend or the wall, it stays. "
    "Facing an enemy, it attacks.",
    "An enemy falls if its attackers' strengths add up to more than its own. Attackers lose "
    "nothing and stay where they are.",
    "Capture every enemy piece to win. One piece each, of equal strength, is a draw. A game "
    "also stops at its turn limit.",
    "Left click turns a piece left, right click turns it right, and middle click turns it "
    "round. The keys Q, E and W do the same.",
    "After Quark by Daniel Egnor, 1991. Its manual does not say how the computer played, so "
    "Novice and Advanced are a reconstruction.",
)
#: Rows are split by "/". The first piece named moves, and the left edge is the board's.
_EXAMPLES = {
    "A piece in the open cannot stand still.": ". . / . R4R . R2D",
    "Of two that face one square, the stronger moves.": ". / . R2R . R8L",
    "The wall or a friend holds a piece still.": "R8L / R8L / R8U",
    "A ring of friends stays as it is.": ". R1R R2D / . R8U R4L",
    "Equal strength is a stalemate.": ". / . B8R R8L",
    "8 is more than 4: captured.": ". / . B8R R4L",
    "1 + 8 is more than 8: captured.": ". / . B1R R8U B8L",
    "1 + 1 + 1 + 2 is more than 4: captured.": ". . B1D / . B2R R4U B1L / . . B1U",
    "One turn can capture many.": ". B4R R1U / . B4R R2U / . B4R R2U",
}

# Outlines face up, in squares, as x + yj. The drop is an arc closed by its two tangents.
_DROP = [-0.47j] + [
    0.07j + 0.345 * cmath.exp(1j * math.radians(angle)) for angle in range(-40, 221, 10)
]
_HOUSE = [-0.47j, 0.34 - 0.12j, 0.34 + 0.38j, -0.34 + 0.38j, -0.34 - 0.12j]
_NOSE = [-0.47j, 0.17 - 0.275j, -0.17 - 0.275j]
_CHEVRON = ([-0.13 + 0.07j, -0.07j], [0.13 + 0.07j, -0.07j])
_DART = [-0.2j, 0.17 + 0.1j, -0.17 + 0.1j]

_STEPS = ((-1, 0), (0, 1), (1, 0), (0, -1))
_BOX_COLUMNS = 8
#: Squares that stay bright on each side of the pieces that a mistake is about.
_SPOTLIGHT = 2
_LEAST_SHOWN = 0.08
_TACTIC_SIGNS = {"CAPTURE": "C", "ADVANCE": "A", "HUNT": "H", "FLEE": "F", "HOLD": "="}


def _turned(outline: Iterable[complex], size: float, facing: float) -> Outline:
    turn = size * cmath.exp(0.5j * math.pi * facing)
    return tuple(((corner * turn).real, (corner * turn).imag) for corner in outline)


def _heading(start: Square, end: Square) -> int:
    return _STEPS.index((end[0] - start[0], end[1] - start[1]))


def _paint_piece(
    canvas: Canvas, size: float, piece: int, facing: int, numbered: bool = True
) -> None:
    """`piece` is as on the board: its strength, negative for Blue."""
    side, strength = int(piece < 0), abs(piece)
    shades, light = theme.PIECES[side], strength >= 4
    body, rounding = _turned((_DROP, _HOUSE)[side], 0.96 * size, facing), 0.03 * size
    canvas.shape(ORIGIN, body, (0, 0, 0, 110), 2 * rounding, blur=2 * rounding)
    canvas.shape(ORIGIN, body, shades[strength], rounding)
    canvas.shape(ORIGIN, body, shades[8 if light else 4], rounding, stroke=0.035 * size)
    canvas.shape(ORIGIN, _turned(_NOSE, 0.96 * size, facing), theme.WHITE, rounding)
    if numbered:
        ink = theme.BACKGROUND if light else theme.WHITE
        x, y = _turned([0.07j], size, facing)[0]
        nudge = 0.5 / canvas.scale
        canvas.text(str(strength), (x + nudge, y + nudge), 0.45 * size, ink, "center", bold=True)


def paint_token(canvas: Canvas, size: float, side: int, colour: Colour, label: str) -> None:
    """A piece without a facing, for the box."""
    if side:
        canvas.square(ORIGIN, 0.86 * size, colour)
    else:
        canvas.disc(ORIGIN, 0.46 * size, colour)
    ink = theme.BACKGROUND if sum(colour) > 440 else theme.WHITE
    nudge = 0.5 / canvas.scale
    canvas.text(label, (nudge, nudge), 0.58 * size, ink, "center", bold=True)


def _paint_arrow(canvas: Canvas, size: float, facing: int, colour: Colour) -> None:
    dart = _turned(_DART, size, facing)
    canvas.shape(ORIGIN, dart, theme.BACKGROUND, 0.065 * size)
    canvas.shape(ORIGIN, dart, colour, 0.02 * size)


def _paint_chevron(canvas: Canvas, size: float, facing: int, colour: Colour) -> None:
    for stroke in _CHEVRON:
        canvas.shape(ORIGIN, _turned(stroke, size, facing), colour, 0.035 * size)


def _paint_cross(canvas: Canvas, size: float) -> None:
    arm = 0.24 * size
    for colour, radius in ((theme.BACKGROUND, 0.085 * size), (theme.ACCENT, 0.045 * size)):
        for rise in (arm, -arm):
            canvas.shape(ORIGIN, ((-arm, -rise), (arm, rise)), colour, radius)


def _draw_squares(canvas: Canvas, grid: Grid, rows: int, cols: int) -> None:
    canvas.fill(grid.rect(0, 0).union(grid.rect(rows - 1, cols - 1)), theme.SQUARES[0])
    for row in range(rows):
        for col in range(row % 2, cols, 2):
            canvas.fill(grid.rect(row, col), theme.SQUARES[1])


def _draw_attacks(canvas: Canvas, grid: Grid, turn: Turn) -> None:
    for attacker, target in turn.attacks:
        at = between(grid.centre(*attacker), grid.centre(*target), 0.42)
        canvas.stamp(_paint_arrow, at, 0.9 * grid.cell, _heading(attacker, target), theme.ACCENT)


def _draw_forecast(canvas: Canvas, grid: Grid, turn: Turn, last: Turn | None = None) -> None:
    """A turn not yet played: where pieces will arrive, whom they attack, and who will fall."""
    just_lost = {square for square, _ in last.fallen} if last else set()
    colour = theme.ARMIES[turn.side]
    outline, size = (canvas.square, 0.56) if turn.side else (canvas.disc, 0.3)
    for start, end in turn.moved:
        at = grid.centre(*end)
        if end in just_lost:
            # A ring around the lost piece, which must stay in sight.
            outline(at, 1.7 * size * grid.cell, colour, 1.3)
            continue
        outline(at, size * grid.cell, theme.SQUARES[0])
        outline(at, size * grid.cell, faded(colour, 0.7), 1.3)
        canvas.stamp(_paint_chevron, at, 0.8 * grid.cell, _heading(start, end), colour)
    _draw_attacks(canvas, grid, turn)
    for (row, col), _ in turn.fallen:
        # The piece still stands, so the cross keeps off its number.
        canvas.stamp(_paint_cross, grid.centre(row - 0.3, col + 0.3), 0.6 * grid.cell)


@functools.cache
def played_diagram(diagram: str) -> tuple[Quark, Turn]:
    """A diagram and the turn that follows, so that it cannot contradict the rules."""
    rows = [row.split() for row in diagram.split("/")]
    # Two distant pieces that face the wall, so that both sides have one.
    rows += [[]] * (SIZE - 1 - len(rows)) + [["R1D", ".", "B2D"]]
    layout = [" ".join(row + ["."] * (SIZE - len(row))) for row in rows]
    before = Quark(layout=layout, mover="RB".index(diagram.lstrip("./ ")[0]))
    after = before.copy()
    after.play(before.facings)
    assert after.last_turn is not None
    return before, after.last_turn


class QuarkPainter(Painter[Quark]):
    side_colours = theme.ARMIES
    rules, examples, numbers_lines, pace = _RULES, _EXAMPLES, False, 6.0

    def board(self) -> None:
        canvas, grid, scene = self.canvas, self.grid, self.scene
        canvas.panel(BOARD, theme.PANEL)
        _draw_squares(canvas, grid, SIZE, SIZE)
        self.coordinates(theme.MUTED)
        for square in scene.selection:
            canvas.square(grid.centre(*square), grid.cell, faded(theme.ACCENT, 0.3))
            canvas.square(grid.centre(*square), grid.cell, theme.ACCENT, stroke=1.5)
        if scene.hover:
            canvas.square(grid.centre(*scene.hover), grid.cell, faded(theme.WHITE, 0.25))
        if scene.turning:
            canvas.square(grid.centre(*scene.turning), 1.2 * grid.cell, faded(theme.WHITE, 0.3))
            canvas.square(grid.centre(*scene.turning), 1.2 * grid.cell, theme.WHITE, stroke=2.5)
        for before, turn in self._past_turns:
            self._draw_aftermath(before, turn)
        last, coming = self._past_turns[-1][1] if self._past_turns else None, self._previewed_turn()
        self._draw_pieces(last)
        if coming:
            _draw_forecast(canvas, grid, coming, last)
        elif scene.marked_line:
            self._draw_line(scene.marked_line)
        elif scene.opinion and scene.progress == 1:
            self._draw_advice(scene.opinion)
        else:
            for _, turn in self._past_turns:
                _draw_attacks(canvas, grid, turn)
        if scene.sight:
            row, col, radius = scene.sight
            self._spotlight([(row, col)], radius, 0.8)
            canvas.square(grid.centre(row, col), 1.1 * grid.cell, theme.WHITE, stroke=2.5)

    @functools.cached_property
    def _past_turns(self) -> list[tuple[Quark, Turn]]:
        """The turns on show, oldest first, each with the position before it."""
        game = self.game
        count = 2 if self.scene.both_turns and game.mover == self.scene.agent else 1
        positions = [*map(game.at, range(game.plies)[-count:]), game]
        return [(old, cast(Turn, new.last_turn)) for old, new in itertools.pairwise(positions)]

    def _previewed_turn(self) -> Turn | None:
        if self.scene.plan is None or not self.scene.preview or self.scene.progress < 1:
            return None
        future = self.game.copy()
        future.play(self.scene.plan)
        return future.last_turn

    def _draw_aftermath(self, before: Quark, turn: Turn) -> None:
        """A chevron on each square that a piece has left, and the pieces that fell."""
        stamp, grid, progress = self.canvas.stamp, self.grid, self.scene.progress
        colour = theme.mixed(theme.SQUARES[0], theme.ARMIES[turn.side], 0.7)
        for start, end in turn.moved:
            stamp(_paint_chevron, grid.centre(*start), grid.cell, _heading(start, end), colour)
        for square, _ in turn.fallen:
            at, piece = grid.centre(*square), (before.board[square], before.facings[square])
            stamp(_paint_piece, at, grid.cell, *piece, opacity=1 - 0.65 * progress)
            stamp(_paint_cross, at, grid.cell, opacity=progress)

    def _draw_pieces(self, last: Turn | None) -> None:
        board, grid, progress = self.game.board, self.grid, self.scene.progress
        facings = self.game.facings if self.scene.plan is None else self.scene.plan
        if self.scene.plan is None and (line := self.scene.marked_line) and not line.step:
            # The mover's pieces face as they do in the line's first turn.
            own = self.game.legal_mask()[..., 1]
            facings = np.where(own, self.game.parse_move(line.moves[0]), facings)
        under_way: dict[Square, Point] = {}
        if last and progress < 1:
            eased, lunge = progress**2 * (3 - 2 * progress), 1.2 * progress * (1 - progress)
            for start, end in last.moved:
                under_way[end] = between(grid.centre(*start), grid.centre(*end), eased)
            for start, target in last.attacks:
                under_way[start] = between(grid.centre(*start), grid.centre(*target), lunge)
        for row, col in np.argwhere(board).tolist():
            at = under_way.get((row, col)) or grid.centre(row, col)
            self.canvas.stamp(_paint_piece, at, grid.cell, board[row, col], facings[row, col])

    def _mover_squares(self) -> list[Square]:
        return [(row, col) for row, col in np.argwhere(self.game.legal_mask()[..., 1]).tolist()]

    def _draw_advice(self, opinion: Answer) -> None:
        canvas, grid = self.canvas, self.grid
        for row, col in self._mover_squares():
            for facing, probability in enumerate(opinion.probabilities[row, col].tolist()):
                if probability >= _LEAST_SHOWN:
                    down, right = _STEPS[facing]
                    at = grid.centre(row + 0.4 * down, col + 0.4 * right)
                    size = round(0.9 * probability**0.5, 1) * grid.cell
                    canvas.stamp(_paint_arrow, at, size, facing, theme.ADVICE)
        for (row, col), tactic in opinion.piece_tactics.items():
            at, sign = grid.centre(row + 0.3, col + 0.3), _TACTIC_SIGNS[tactic]
            canvas.stamp(paint_token, at, 0.44 * grid.cell, 0, theme.ADVICE, sign)

    def _spotlight(self, centres: list[Square], radius: int, dimming: float) -> None:
        for row, col in itertools.product(range(SIZE), repeat=2):
            if all(max(abs(row - at[0]), abs(col - at[1])) > radius for at in centres):
                self.canvas.fill(self.grid.rect(row, col), faded(theme.BACKGROUND, dimming))

    def _draw_line(self, line: Line) -> None:
        """Boxes the piece at fault and rings those that fall, wherever they stand by now."""
        canvas, grid, start, piece = self.canvas, self.grid, line.positions[0], line.mistake.piece
        assert piece
        if line.step:
            _draw_attacks(canvas, grid, self._past_turns[-1][1])
        elif self.scene.opinion:
            self._draw_advice(self.scene.opinion)
        # In the other line the same pieces survive, which is as much worth seeing.
        followed = [piece.square, *line.mistake.victims, *line.mistake.targets]
        at_fault, *others = squares = [start.follow(square, self.game) for square in followed]
        self._spotlight(squares, _SPOTLIGHT, 0.6)
        canvas.square(grid.centre(*at_fault), 1.12 * grid.cell, theme.ACCENT, stroke=2.5)
        for square, now in zip(followed[1:], others, strict=True):
            falls = square in line.falling
            canvas.disc(grid.centre(*now), 0.76 * grid.cell, theme.BAD if falls else theme.GOOD, 3)
        if line.step:
            return
        changed = start.parse_move(line.mistake.played) != start.parse_move(line.mistake.best)
        for row, col in np.argwhere(changed).tolist():
            canvas.square(grid.centre(row, col), 1.04 * grid.cell, theme.ACCENT, stroke=1)
        for good, facing in enumerate((piece.played, piece.best)):
            down, right = _STEPS[facing]
            at = grid.centre(at_fault[0] + 0.62 * down, at_fault[1] + 0.62 * right)
            canvas.stamp(paint_sign, at, 0.56 * grid.cell, bool(good))

    @staticmethod
    def summary(mistake: Mistake) -> str:
        return f"{mistake.piece.strength} on {mistake.piece.square}" if mistake.piece else ""

    def choice(self, mistake: Mistake, move: Move) -> Choice:
        assert mistake.piece
        facing = move[mistake.piece.square]
        turn = "Played" if facing == mistake.piece.played else "Better"
        return Choice(f"{turn} turn: {FACING_NAMES[facing]}", (*mistake.piece.square, facing))

    def choices(self, judgement: Judgement) -> list[Choice]:
        if judgement.best is None:
            return []
        own = self.game.legal_mask()[..., 1]
        if judgement.played is None:
            turned = np.count_nonzero((judgement.best != self.game.facings)[own])
            return [Choice(f"The judge turns {turned}")]
        differing = np.count_nonzero((judgement.best != judgement.played)[own])
        return [Choice(f"The judge differs in {differing} of {own.sum()}")]

    def line_note(self, line: Line) -> str:
        ringed = line.mistake.victims + line.mistake.targets
        rings = "red rings fall, green ones stay. " if ringed else ""
        return f"{line.title}: {rings}{self.game.square_legend}"

    def emblem(self, side: int, at: Point, size: float) -> None:
        self.canvas.stamp(_paint_piece, at, size, -4 if side else 4, UP, False)

    def holdings(self, side: int, area: FRect) -> None:
        left, lost = self.game.strengths[side], self.game.captures[1 - side]
        share, bar = left / (left + lost), FRect(area.left, area.top + 3, area.width - 34, 12)
        self.canvas.panel(bar, theme.RAISED, 6)
        if left:
            colour = theme.mixed(theme.MUTED, theme.ARMIES[side], share)
            self.canvas.panel(FRect(bar.topleft, (max(4, bar.width * share), 12)), colour, 6)
        self.canvas.text(str(left), (area.right, bar.centery), 13, anchor="midright", bold=True)
        self._draw_box(side, area.left, area.top + 24, area.width / _BOX_COLUMNS)

    def _draw_box(self, side: int, left: float, top: float, step: float) -> None:
        """The side's army at the start, strongest first, with blanks for the fallen."""
        sign = -1 if side else 1
        living = Counter((sign * self.game.board).ravel().tolist())
        army = sign * self.game.at(0).board
        for place, strength in enumerate(sorted(army[army > 0].tolist(), reverse=True)):
            row, col = divmod(place, _BOX_COLUMNS)
            at = (left + (col + 0.5) * step, top + (row + 0.5) * step)
            living[strength] -= 1
            alive = living[strength] >= 0
            look = (theme.PIECES[side][strength], str(strength)) if alive else (theme.RAISED, "")
            self.canvas.stamp(paint_token, at, step - 1, side, *look)

    def legend(self, area: FRect) -> None:
        marks: dict[str, tuple[Any, ...]] = {
            "moved from here": (_paint_chevron, RIGHT, theme.MUTED),
            "attack": (_paint_arrow, RIGHT, theme.ACCENT),
            "capture": (_paint_cross,),
        }
        top = area.bottom - 20 * len(marks)
        self.canvas.rule((area.left, top - 6), (area.right, top - 6), theme.RAISED)
        for place, (meaning, (paint, *details)) in enumerate(marks.items()):
            y = top + 12 + 20 * place
            self.canvas.stamp(paint, (area.left + 8, y), 24, *details)
            self.canvas.text(meaning, (area.left + 24, y), 11, theme.MUTED)

    def clock(self) -> str:
        return f"{super().clock()} of {self.game.max_turns}"

    def recent(self) -> tuple[str, list[Row]]:
        coming, names = self._previewed_turn(), self.game.side_names
        turns = [coming] if coming else [turn for _, turn in self._past_turns]
        if not turns:
            return "No turn yet", []
        title = "If this turn is played" if coming else f"{names[turns[0].side]}'s last turn"
        if len(turns) == 2:
            title = f"Last turns: {names[turns[0].side]} / {names[turns[1].side]}"
        counts = [
            (len(moved), len(attacks), len(fallen), sum(strength for _, strength in fallen))
            for _, moved, attacks, fallen in turns
        ]
        figures = (" / ".join(map(str, row)) for row in zip(*counts, strict=True))
        labels = ("Moves", "Attacks", "Captures", "Strength taken")
        return title, list(zip(labels, figures, strict=True))

    def advice(self, opinion: Answer) -> list[Row]:
        if opinion.piece_tactics:
            counts = Counter(opinion.piece_tactics.values()).most_common()
            return [(f"{_TACTIC_SIGNS[name]}  {name}", str(count)) for name, count in counts]
        if not opinion.has_policy:
            return [("Arrows", "its move")]
        surest = [opinion.probabilities[square].max() for square in self._mover_squares()]
        return [("Its mean confidence", f"{np.mean(surest):.0%}")]

    def example(self, grid: Grid, rows: int, diagram: str) -> None:
        canvas = self.canvas
        game, turn = played_diagram(diagram)
        board, facings = game.board[:rows], game.facings
        _draw_squares(canvas, grid, rows, grid.size)
        if board[:, 0].any():
            canvas.fill(FRect(grid.left - 4, grid.top, 4, rows * grid.cell), theme.MUTED)
        for row, col in np.argwhere(board).tolist():
            at = grid.centre(row, col)
            canvas.stamp(_paint_piece, at, grid.cell, board[row, col], facings[row, col])
        _draw_forecast(canvas, grid, turn)
