"""A game of Quinta as a numbered diagram for print."""

from dataclasses import replace
from typing import cast

import numpy as np
from numpy.typing import NDArray
from pygame import FRect

from quintaquark.baselines.judge import Mistake
from quintaquark.games import Quinta
from quintaquark.games.quinta.game import COLUMNS
from quintaquark.viewer.drawing.canvas import LINE_SPACING, Canvas, Pixels
from quintaquark.viewer.drawing.quinta import captured_by_last_move, draw_star_points
from quintaquark.viewer.drawing.theme import BLACK, WHITE, Colour
from quintaquark.viewer.geometry import Grid, Point
from quintaquark.viewer.scene import Line, Scene, status

_CELL = 34
_MARGIN = 30
#: Lines shown beyond the outermost stones, and at least on each side of the centre.
_SURROUND, _LEAST_REACH = 1, 5
_CAPTION_SIZE = 11
_GREY, _PALE = (110, 110, 110), (205, 205, 205)


def caption(scene: Scene, start: int = 0) -> list[str]:
    """The result, the deciding move, and every stone that the board does not show as played."""
    game = cast(Quinta, scene.game)
    opening = [] if scene.index is None else [f"Game {scene.index}."]
    opening += [f"{scene.headline}."] if scene.headline else []
    seats = zip(game.side_names, scene.players, strict=True)
    opening += [f"{side}: {player}." for side, player in seats if player]
    captures, covered = [], []
    numbers: dict[int, int] = {}
    last_numbers = {point: number for number, point in enumerate(game.moves, 1)}
    for number, point in enumerate(game.moves, 1):
        numbers[point] = number
        if number <= start:
            continue
        if taken := sorted(numbers[stone] for stone in captured_by_last_move(game.at(number))):
            captures.append(f"{number} takes {', '.join(map(str, taken))}")
        if last_numbers[point] != number:
            covered.append(f"{number} at {last_numbers[point]}")
    lines = [" ".join([*opening, f"{status(game)}.", "Pairs {}–{}.".format(*game.pairs)])]
    if deciding := _deciding(scene):
        lines.append(
            f"Deciding move (in a square): {deciding.ply + 1}, at {deciding.played}. "
            f"Better was {deciding.best} (in a diamond). {deciding.text}"
        )
    if scene.judgement and scene.judgement.analysis and scene.judgement.analysis.lost_from_opening:
        lines.append("The game was lost from its opening.")
    if scene.opening_plies > start:
        lines.append(f"The moves up to {scene.opening_plies}, underlined, were dealt.")
    if captures:
        lines.append(f"Captures (dotted if the point stayed empty): {_listed(captures)}.")
    if covered:
        lines.append(f"Points played again: {_listed(covered)}.")
    return lines


def _deciding(scene: Scene) -> Mistake | None:
    """The deciding move, if the game has come as far as that."""
    analysis = scene.judgement and scene.judgement.analysis
    deciding = analysis.deciding if analysis else None
    return deciding if deciding and deciding.ply <= scene.game.plies else None


def _listed(items: list[str]) -> str:
    return "; ".join(item.replace(" ", "\N{NO-BREAK SPACE}") for item in items)


def render_diagram(scene: Scene, start: int, scale: float) -> Pixels:
    """A game on one board, and beside it the two lines of its deciding move if it has one."""
    # A mistake's headline would repeat the caption.
    boards = [_board(replace(scene, headline=None) if scene.marked_line else scene, start, scale)]
    if deciding := _deciding(scene):
        for better in (False, True):
            line = Line.of(deciding, scene.game, better)
            headline = f"{line.title}, from move {deciding.ply + 1}"
            boards.append(_board(Scene(line.positions[-1], headline=headline), deciding.ply, scale))
    height = max(map(len, boards))
    below = (np.full((height - len(one), *one.shape[1:]), 255, np.uint8) for one in boards)
    return np.hstack(list(map(np.vstack, zip(boards, below, strict=True))))


def _board(scene: Scene, start: int, scale: float) -> Pixels:
    """In black and white. The first `start` stones get no number."""
    game, deciding = cast(Quinta, scene.game), _deciding(scene)
    marked = list(map(game.parse_move, (deciding.played, deciding.best) if deciding else ()))
    rows, cols = (_span(lines, game.size) for lines in np.divmod(game.moves + marked, game.size))
    shown = FRect(_MARGIN, _MARGIN, _CELL * len(cols), _CELL * len(rows))
    grid = Grid(_MARGIN - _CELL * cols[0], _MARGIN - _CELL * rows[0], _CELL, game.size)
    lines = caption(scene, start)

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
        if number > start or board[point]:
            _draw_stone(canvas, grid.point(point), number, not board[point], number > start)
        if start < number <= scene.opening_plies:
            x, y = grid.point(point)
            ink = WHITE if board[point] < 0 else BLACK
            canvas.rule((x - 6, y + 9), (x + 6, y + 9), ink, 1.5)
    for point, corner in zip(marked, (0.53 + 0.53j, 0.72), strict=False):
        corners = [_CELL * corner * 1j**quarter for quarter in range(4)]
        canvas.shape(grid.point(point), tuple((at.real, at.imag) for at in corners), BLACK, 0.5, 2)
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


def _draw_stone(canvas: Canvas, at: Point, number: int, captured: bool, numbered: bool) -> None:
    radius, black = 0.47 * _CELL, number % 2 == 0
    if captured:
        canvas.disc(at, radius, _PALE if black else WHITE)
        for dot in (radius - 0.8) * np.exp(2j * np.pi * np.arange(24) / 24):
            canvas.shape(at, ((dot.real, dot.imag),), BLACK, 0.8)
    else:
        canvas.disc(at, radius, BLACK if black else WHITE)
        canvas.disc(at, radius, BLACK, stroke=1.2)
    if numbered:
        ink = WHITE if black and not captured else BLACK
        canvas.text(str(number), at, 14 if number < 100 else 12, ink, "center", bold=not captured)
