"""Quark's pieces, and the marks that tell what a turn did. Red is round and Blue is square."""

import cmath
import math
from collections.abc import Iterable

from quintaquark.games.quark.game import Turn
from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.canvas import ORIGIN, Canvas, Outline
from quintaquark.viewer.drawing.theme import Colour, faded
from quintaquark.viewer.geometry import Grid, Point, Square, between

# Outlines face up, in squares, as x + yj. The drop is an arc closed by its two tangents.
_DROP = [-0.47j] + [
    0.07j + 0.345 * cmath.exp(1j * math.radians(angle)) for angle in range(-40, 221, 10)
]
_HOUSE = [-0.47j, 0.34 - 0.12j, 0.34 + 0.38j, -0.34 + 0.38j, -0.34 - 0.12j]
_NOSE = [-0.47j, 0.17 - 0.275j, -0.17 - 0.275j]
_CHEVRON = ([-0.13 + 0.07j, -0.07j], [0.13 + 0.07j, -0.07j])
_DART = [-0.2j, 0.17 + 0.1j, -0.17 + 0.1j]


def _turned(outline: Iterable[complex], size: float, facing: float) -> Outline:
    turn = size * cmath.exp(0.5j * math.pi * facing)
    return tuple(((corner * turn).real, (corner * turn).imag) for corner in outline)


def _heading(start: Square, end: Square) -> int:
    return [(-1, 0), (0, 1), (1, 0), (0, -1)].index((end[0] - start[0], end[1] - start[1]))


def paint_piece(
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


def paint_arrow(canvas: Canvas, size: float, facing: int, colour: Colour) -> None:
    dart = _turned(_DART, size, facing)
    canvas.shape(ORIGIN, dart, theme.BACKGROUND, 0.065 * size)
    canvas.shape(ORIGIN, dart, colour, 0.02 * size)


def paint_chevron(canvas: Canvas, size: float, facing: int, colour: Colour) -> None:
    for stroke in _CHEVRON:
        canvas.shape(ORIGIN, _turned(stroke, size, facing), colour, 0.035 * size)


def paint_cross(canvas: Canvas, size: float) -> None:
    arm = 0.24 * size
    for colour, radius in ((theme.BACKGROUND, 0.085 * size), (theme.ACCENT, 0.045 * size)):
        for rise in (arm, -arm):
            canvas.shape(ORIGIN, ((-arm, -rise), (arm, rise)), colour, radius)


def draw_squares(canvas: Canvas, grid: Grid, rows: int, cols: int) -> None:
    canvas.fill(grid.rect(0, 0).union(grid.rect(rows - 1, cols - 1)), theme.SQUARES[0])
    for row in range(rows):
        for col in range(row % 2, cols, 2):
            canvas.fill(grid.rect(row, col), theme.SQUARES[1])


def draw_piece(
    canvas: Canvas, at: Point, size: float, piece: int, facing: int, opacity: float = 1
) -> None:
    canvas.stamp(paint_piece, at, size, piece, facing, opacity=opacity)


def draw_trails(canvas: Canvas, grid: Grid, turn: Turn) -> None:
    """A chevron on each square that a piece has left."""
    colour = theme.mixed(theme.SQUARES[0], theme.SIDES["quark"][turn.side], 0.7)
    for start, end in turn.moved:
        canvas.stamp(paint_chevron, grid.centre(*start), grid.cell, _heading(start, end), colour)


def draw_attacks(canvas: Canvas, grid: Grid, turn: Turn) -> None:
    for attacker, target in turn.attacks:
        at = between(grid.centre(*attacker), grid.centre(*target), 0.42)
        canvas.stamp(paint_arrow, at, 0.9 * grid.cell, _heading(attacker, target), theme.ACCENT)


def draw_forecast(canvas: Canvas, grid: Grid, turn: Turn) -> None:
    """A turn not yet played: where pieces will arrive, whom they attack, and who will fall."""
    colour = theme.SIDES["quark"][turn.side]
    outline, size = (canvas.square, 0.56) if turn.side else (canvas.disc, 0.3)
    for start, end in turn.moved:
        at = grid.centre(*end)
        outline(at, size * grid.cell, theme.SQUARES[0])
        outline(at, size * grid.cell, faded(colour, 0.7), 1.3)
        canvas.stamp(paint_chevron, at, 0.8 * grid.cell, _heading(start, end), colour)
    draw_attacks(canvas, grid, turn)
    for (row, col), _ in turn.fallen:
        # The piece still stands, so the cross keeps off its number.
        canvas.stamp(paint_cross, grid.centre(row - 0.3, col + 0.3), 0.6 * grid.cell)
