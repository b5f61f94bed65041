"""A whole game of Quinta on one board, numbered, in black and white for print."""

import numpy as np
from numpy.typing import NDArray
from pygame import FRect

from quintaquark.games import Quinta
from quintaquark.games.quinta.game import COLUMNS
from quintaquark.viewer.drawing.canvas import LINE_SPACING, Canvas
from quintaquark.viewer.drawing.quinta import captured_by_last_move, draw_star_points
from quintaquark.viewer.drawing.theme import BLACK, WHITE, Colour
from quintaquark.viewer.geometry import Grid, Point
from quintaquark.viewer.scene import status

_CELL = 34
_MARGIN = 30
#: Lines shown beyond the outermost stones, and at least on each side of the centre.
_SURROUND, _LEAST_REACH = 1, 5
_CAPTION_SIZE = 11
_GREY, _PALE = (110, 110, 110), (205, 205, 205)


def caption(game: Quinta, players: tuple[str, str]) -> list[str]:
    """The result, and every stone that the final board does not show as it was played."""
    sides = [
        f"{side}: {player}."
        for side, player in zip(game.side_names, players, strict=True)
        if player
    ]
    captures, covered = [], []
    numbers: dict[int, int] = {}
    last_numbers = {point: number for number, point in enumerate(game.moves, 1)}
    for number, point in enumerate(game.moves, 1):
        numbers[point] = number
        if taken := sorted(numbers[stone] for stone in captured_by_last_move(game.at(number))):
            captures.append(f"{number} takes {', '.join(map(str, taken))}")
        if last_numbers[point] != number:
            covered.append(f"{number} at {last_numbers[point]}")
    lines = [" ".join([*sides, f"{status(game)}.", "Pairs {}–{}.".format(*game.pairs)])]
    if captures:
        lines.append(f"Captures (dotted if the point stayed empty): {_listed(captures)}.")
    if covered:
        lines.append(f"Points played again: {_listed(covered)}.")
    return lines


def _listed(items: list[str]) -> str:
    return "; ".join(item.replace(" ", "\N{NO-BREAK SPACE}") for item in items)


def render_diagram(game: Quinta, players: tuple[str, str], scale: float) -> NDArray[np.uint8]:
    rows, cols = (_span(lines, game.size) for lines in np.divmod(game.moves, game.size))
    shown = FRect(_MARGIN, _MARGIN, _CELL * len(cols), _CELL * len(rows))
    grid = Grid(_MARGIN - _CELL * cols[0], _MARGIN - _CELL * rows[0], _CELL, game.size)
    lines = caption(game, players)

    def write_caption(canvas: Canvas) -> float:
        y = shown.bottom + _CAPTION_SIZE
        for line in lines:
            y = canvas.paragraph(line, (shown.left, y), shown.width, _CAPTION_SIZE, BLACK) + 3
        return y + _CAPTION_SIZE * LINE_SPACING / 2

    height = write_caption(Canvas.blank((0, 0), scale))
    canvas = Canvas.blank((shown.right + _MARGIN, height), scale, WHITE)
    _draw_lines(canvas, grid, rows, cols)
    draw_star_points(canvas, grid, BLACK, shown)
    for row in game.winning_rows:
        canvas.line(grid.point(row[0]), grid.point(row[-1]), 1.16 * _CELL, _GREY)
    board = game.board.ravel()
    for point, number in {point: number for number, point in enumerate(game.moves, 1)}.items():
        _draw_stone(canvas, grid.point(point), number, captured=not board[point])
    write_caption(canvas)
    return canvas.pixels()


def _span(played: NDArray[np.int64], size: int) -> range:
    first = played.min(initial=size // 2 - _LEAST_REACH + _SURROUND) - _SURROUND
    last = played.max(initial=size // 2 + _LEAST_REACH - _SURROUND) + _SURROUND
    return range(max(int(first), 0), min(int(last) + 1, size))


def _draw_lines(canvas: Canvas, grid: Grid, rows: range, cols: range) -> None:
    """Where the board goes on beyond the picture, its lines run half a square further."""
    last = grid.size - 1
    top, left = (max(lines[0] - 0.5, 0) for lines in (rows, cols))
    bottom, right = (min(lines[-1] + 0.5, last) for lines in (rows, cols))

    def ink(line: int) -> tuple[Colour, float]:
        return (BLACK, 2) if line in (0, last) else (_GREY, 0.8)

    for row in rows:
        canvas.rule(grid.centre(row, left), grid.centre(row, right), *ink(row))
        canvas.text(str(grid.size - row), grid.centre(row, cols[0] - 0.9), 11, BLACK, "center")
    for col in cols:
        canvas.rule(grid.centre(top, col), grid.centre(bottom, col), *ink(col))
        canvas.text(COLUMNS[col], grid.centre(rows[0] - 0.9, col), 11, BLACK, "center")


def _draw_stone(canvas: Canvas, at: Point, number: int, captured: bool) -> None:
    radius, black = 0.47 * _CELL, number % 2 == 0
    if captured:
        canvas.disc(at, radius, _PALE if black else WHITE)
        for dot in (radius - 0.8) * np.exp(2j * np.pi * np.arange(24) / 24):
            canvas.shape(at, ((dot.real, dot.imag),), BLACK, 0.8)
    else:
        canvas.disc(at, radius, BLACK if black else WHITE)
        canvas.disc(at, radius, BLACK, stroke=1.2)
    ink = WHITE if black and not captured else BLACK
    canvas.text(str(number), at, 14 if number < 100 else 12, ink, "center", bold=not captured)
