"""Quinta's board and stones, and a whole game as a numbered diagram for print."""

import itertools
from typing import cast

import numpy as np
from numpy.typing import NDArray
from pygame import FRect

from quintaquark.baselines.judge import Mistake
from quintaquark.baselines.quinta.classic import NAMES as TACTICS
from quintaquark.games import Game, Quinta
from quintaquark.games.quinta.game import COLUMNS, point_name
from quintaquark.games.quinta.rules import PAIRS_TO_WIN
from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.canvas import LINE_SPACING, ORIGIN, Canvas, Pixels
from quintaquark.viewer.drawing.frame import Choice, Painter, Row, paint_sign
from quintaquark.viewer.drawing.theme import BLACK, WHITE, Colour, faded
from quintaquark.viewer.geometry import BOARD, Grid, Point
from quintaquark.viewer.scene import Judgement, Opinion, Scene, status

_RULES = (
    "White and Black take turns to place a stone on an empty point. The first stone goes on "
    "the centre.",
    "Five or more of your stones in a straight row win. So does your fifth captured pair.",
    "You capture a pair by placing a stone so that exactly two enemy stones lie between it "
    "and another of yours, in any of the eight directions.",
    "A full board is a draw.",
    "The classic computer does not look ahead. It plays the first of fourteen tactics that "
    "fits, and names it above the board.",
    "After QUINTA by Lester Penner, 1989.",
)
#: Rows are split by "/". "o" is the stone just played, and "x" one that it captures.
_EXAMPLES = {
    "Five in a row wins.": "..X.X/OOOOo/.XX..",
    "A pair between two of yours is captured.": "...../Oxxo./.....",
    "Three are safe, and so is one.": "...../OXXXo/.....",
    "Moving in between is safe too.": "...../XOoX./.....",
}
_TACTICS_DOWN = 5
_RECENT_MOVES = 8
_LEAST_SHOWN = 0.005

# The numbered diagram.
_CELL = 34
_MARGIN = 30
#: Lines shown beyond the outermost stones, and at least on each side of the centre.
_SURROUND, _LEAST_REACH = 1, 5
_CAPTION_SIZE = 11
_GREY, _PALE = (110, 110, 110), (205, 205, 205)


def _paint_stone(canvas: Canvas, size: float, side: int) -> None:
    radius = 0.47 * size
    canvas.shape(ORIGIN, ((0.03 * size, 0.05 * size),), (0, 0, 0, 90), radius, blur=0.07 * size)
    canvas.disc(ORIGIN, radius, theme.STONES[side])
    gleam = faded(theme.WHITE, (1, 0.2)[side])
    canvas.shape(ORIGIN, ((-0.1 * size, -0.12 * size),), gleam, 0.16 * size, blur=0.15 * size)
    canvas.disc(ORIGIN, radius, ((150, 140, 124), (8, 8, 10))[side], stroke=0.025 * size)


def _captured_by_last_move(game: Quinta) -> list[int]:
    if not game.plies:
        return []
    before = game.at(game.plies - 1).board
    points: list[int] = np.flatnonzero((before != 0) & (game.board == 0)).tolist()
    return points


def _draw_star_points(canvas: Canvas, grid: Grid, colour: theme.Colour, shown: FRect) -> None:
    middle = grid.size // 2
    marks = (3, middle, grid.size - 4) if grid.size >= 13 else (middle,)
    for row, col in itertools.product(marks, marks):
        if shown.collidepoint(grid.centre(row, col)):
            canvas.disc(grid.centre(row, col), 2.4, colour)
    canvas.disc(grid.centre(middle, middle), 6.5, colour, stroke=1.3)


class QuintaPainter(Painter[Quinta]):
    # A black line would not show on a panel.
    side_colours = (theme.STONES[0], theme.ADVICE)
    rules, examples = _RULES, _EXAMPLES

    def board(self) -> None:
        canvas, grid, game = self.canvas, self.grid, self.game
        self._draw_lines()
        for point in _captured_by_last_move(game):
            self._stone(point, game.plies % 2, opacity=1 - 0.72 * self.scene.progress)
            self._cross(grid.point(point))
        if self.scene.opinion:
            self._draw_heat(self.scene.opinion)
        board = game.board.ravel()
        for point in np.flatnonzero(board).tolist():
            self._stone(point, int(board[point] < 0))
        for row in game.winning_rows:
            canvas.line(grid.point(row[0]), grid.point(row[-1]), grid.cell / 9, theme.STONE_MARK)
            for point in row:
                canvas.disc(grid.point(point), grid.cell / 2, theme.STONE_MARK, grid.cell / 11)
        if game.plies:
            canvas.disc(grid.point(game.moves[-1]), 0.17 * grid.cell, theme.STONE_MARK)
        if (judgement := self.scene.judgement) and judgement.marked:
            self._draw_judgement(judgement)
        if self.scene.hover:
            row_index, col = self.scene.hover
            self._stone(row_index * grid.size + col, game.mover, opacity=0.55)

    def _draw_lines(self) -> None:
        canvas, grid, last = self.canvas, self.grid, self.grid.size - 1
        canvas.panel(BOARD, theme.WOOD)
        for index in range(grid.size):
            edge = index in (0, last)
            ink = theme.WOOD_INK if edge else theme.mixed(theme.WOOD_INK, theme.WOOD, 0.3)
            canvas.rule(grid.centre(index, 0), grid.centre(index, last), ink, 1 + edge)
            canvas.rule(grid.centre(0, index), grid.centre(last, index), ink, 1 + edge)
        _draw_star_points(canvas, grid, theme.WOOD_INK, BOARD)
        self.coordinates(theme.WOOD_INK)

    def _stone(self, point: int, side: int, opacity: float = 1) -> None:
        at = self.grid.point(point)
        self.canvas.stamp(_paint_stone, at, self.grid.cell, side, opacity=opacity)

    def _cross(self, at: Point) -> None:
        arm = self.grid.cell / 6
        for rise in (arm, -arm):
            self.canvas.shape(at, ((-arm, -rise), (arm, rise)), theme.STONE_MARK, arm / 4)

    def _draw_heat(self, opinion: Opinion) -> None:
        cell, probabilities = self.grid.cell, opinion.probabilities
        for point in np.flatnonzero(probabilities >= _LEAST_SHOWN * probabilities.max()).tolist():
            at, probability = self.grid.point(point), float(probabilities[point])
            # The root keeps unlikely moves visible; rounding lets their pictures be shared.
            heat = round(float(np.sqrt(probability / probabilities.max())), 1)
            self.canvas.square(at, 0.92 * cell, faded(theme.HEAT, 0.1 + 0.8 * heat))
            if probability >= 0.03:
                label = f"{100 * probability:.0f}" if opinion.has_policy else "?"
                ink = theme.WHITE if heat > 0.5 else theme.BLACK
                self.canvas.text(label, at, 0.38 * cell, ink, "center", bold=True)

    def _draw_judgement(self, judgement: Judgement) -> None:
        canvas, grid = self.canvas, self.grid
        if judgement.mistake:
            for good, point in enumerate((judgement.played, judgement.best)):
                canvas.stamp(paint_sign, grid.point(cast(int, point)), grid.cell, bool(good))
        elif judgement.best is not None:
            canvas.disc(
                grid.point(judgement.best), 0.55 * grid.cell, theme.GOOD_MARK, grid.cell / 8
            )

    @staticmethod
    def summary(game: Game, mistake: Mistake) -> str:
        return f"{mistake.played} for {mistake.best}"

    def choices(self, judgement: Judgement) -> tuple[Choice | None, Choice | None]:
        played, best = (
            None if point is None else Choice(point_name(int(point), self.game.size), int(point))
            for point in (judgement.played, judgement.best)
        )
        return played, best

    def emblem(self, side: int, at: Point, size: float) -> None:
        self.canvas.disc(at, 0.47 * size + 1.2, theme.MUTED)
        self.canvas.stamp(_paint_stone, at, size, side)

    def holdings(self, side: int, area: FRect) -> None:
        canvas, pairs = self.canvas, self.game.pairs[side]
        canvas.text("Pairs captured", (area.left, area.top + 10), 11, theme.MUTED)
        tally = f"{pairs} / {PAIRS_TO_WIN}"
        canvas.text(tally, (area.right, area.top + 10), 12, anchor="midright", bold=True)
        tray = FRect(area.left, area.top + 26, area.width, area.height - 26)
        canvas.panel(tray, theme.WOOD, 8)
        places = max(pairs, PAIRS_TO_WIN)
        step = (tray.width - 12) / places
        for pair, level in itertools.product(range(places), (-0.52, 0.52)):
            at = (tray.left + 6 + (pair + 0.5) * step, tray.centery + level * step)
            if pair < pairs:
                canvas.stamp(_paint_stone, at, 0.92 * step, 1 - side)
            else:
                canvas.disc(at, 0.38 * step, faded(theme.WOOD_INK, 0.16))

    @staticmethod
    def move_label(ply: int) -> str:
        return f"Move {ply + 1}"

    def recent(self) -> tuple[str, list[Row]]:
        moves = list(enumerate(self.game.moves))[-_RECENT_MOVES:]
        return "Last moves", [
            (f"{ply + 1}  {self.game.side_names[ply % 2]}", point_name(point, self.game.size))
            for ply, point in reversed(moves)
        ]

    def advice(self, opinion: Opinion) -> list[Row]:
        probabilities = opinion.probabilities
        role = "candidate" if opinion.tactic else "its move"
        likeliest = np.argsort(-probabilities, kind="stable")[
            : np.count_nonzero(probabilities)
        ].tolist()
        return [
            (
                point_name(point, self.game.size),
                f"{probabilities[point]:.1%}" if opinion.has_policy else role,
            )
            for point in likeliest
        ]

    def rules_footer(self, left: float, top: float, column_width: float) -> None:
        canvas = self.canvas
        canvas.text("The tactics, in order", (left, top), 13, bold=True)
        for rank, name in enumerate(TACTICS):
            col, row = divmod(rank, _TACTICS_DOWN)
            x, y = left + col * column_width + 15, top + 28 + 22 * row
            canvas.text(str(rank + 1), (x, y), 12, theme.MUTED, "midright")
            canvas.text(name, (x + 8, y), 12)

    def example(self, grid: Grid, rows: int, diagram: str) -> None:
        canvas, cols = self.canvas, grid.size
        canvas.panel(grid.rect(0, 0).union(grid.rect(rows - 1, cols - 1)), theme.WOOD, 6)
        for row in range(rows):
            canvas.rule(grid.centre(row, -0.5), grid.centre(row, cols - 0.52), theme.WOOD_INK)
        for col in range(cols):
            canvas.rule(grid.centre(-0.5, col), grid.centre(rows - 0.52, col), theme.WOOD_INK)
        for index, letter in enumerate(diagram.replace("/", "")):
            if letter != ".":
                opacity = 0.35 if letter == "x" else 1
                canvas.stamp(
                    _paint_stone, grid.point(index), grid.cell, int(letter in "Xx"), opacity=opacity
                )
            if letter == "o":
                canvas.disc(grid.point(index), 0.17 * grid.cell, theme.STONE_MARK)


def caption(scene: Scene, start: int = 0) -> list[str]:
    """The result, the deciding move, and every stone that the board does not show as played."""
    game = cast(Quinta, scene.game)
    opening = [] if scene.index is None else [f"Game {scene.index}."]
    opening += [
        f"{side}: {player}."
        for side, player in zip(game.side_names, scene.players, strict=True)
        if player
    ]
    captures, covered = [], []
    numbers: dict[int, int] = {}
    last_numbers = {point: number for number, point in enumerate(game.moves, 1)}
    for number, point in enumerate(game.moves, 1):
        numbers[point] = number
        if number <= start:
            continue
        if taken := sorted(numbers[stone] for stone in _captured_by_last_move(game.at(number))):
            captures.append(f"{number} takes {', '.join(map(str, taken))}")
        if last_numbers[point] != number:
            covered.append(f"{number} at {last_numbers[point]}")
    lines = [" ".join([*opening, f"{status(game)}.", "Pairs {}–{}.".format(*game.pairs)])]
    if deciding := _deciding(scene):
        lines.append(
            f"Deciding move (in a square): {deciding.ply + 1}, at {deciding.played}. "
            f"Better was {deciding.best} (in a diamond)."
        )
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
    """A game on one board, in black and white. Its first `start` stones get no number."""
    game, deciding = cast(Quinta, scene.game), _deciding(scene)
    marked = (
        [game.parse_move(text) for text in (deciding.played, deciding.best)] if deciding else []
    )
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
    _draw_star_points(canvas, grid, BLACK, shown)
    for row in game.winning_rows:
        canvas.line(grid.point(row[0]), grid.point(row[-1]), 1.16 * _CELL, _GREY)
    board = game.board.ravel()
    for point, number in {point: number for number, point in enumerate(game.moves, 1)}.items():
        if number > start or board[point]:
            _draw_stone(canvas, grid.point(point), number, not board[point], number > start)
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
    ink = WHITE if black and not captured else BLACK
    canvas.text(
        str(number) * numbered, at, 14 if number < 100 else 12, ink, "center", bold=not captured
    )
