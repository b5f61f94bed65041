"""Quinta's board and stones."""

import itertools

import numpy as np
from pygame import FRect

from quintaquark.baselines.entrant import Answer
from quintaquark.baselines.judge import Mistake
from quintaquark.baselines.quinta.classic import NAMES as TACTICS
from quintaquark.games import Quinta
from quintaquark.games.game import Move
from quintaquark.games.quinta.game import point_name
from quintaquark.games.quinta.rules import PAIRS_TO_WIN
from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.canvas import ORIGIN, Canvas
from quintaquark.viewer.drawing.frame import Choice, Painter, Row, paint_sign
from quintaquark.viewer.drawing.theme import faded
from quintaquark.viewer.geometry import BOARD, Grid, Point
from quintaquark.viewer.scene import Judgement, Line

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


def _paint_stone(canvas: Canvas, size: float, side: int) -> None:
    radius = 0.47 * size
    canvas.shape(ORIGIN, ((0.03 * size, 0.05 * size),), (0, 0, 0, 90), radius, blur=0.07 * size)
    canvas.disc(ORIGIN, radius, theme.STONES[side])
    gleam = faded(theme.WHITE, (1, 0.2)[side])
    canvas.shape(ORIGIN, ((-0.1 * size, -0.12 * size),), gleam, 0.16 * size, blur=0.15 * size)
    canvas.disc(ORIGIN, radius, ((150, 140, 124), (8, 8, 10))[side], stroke=0.025 * size)


def captured_by_last_move(game: Quinta) -> list[int]:
    if not game.plies:
        return []
    before = game.at(game.plies - 1).board
    points: list[int] = np.flatnonzero((before != 0) & (game.board == 0)).tolist()
    return points


def draw_star_points(canvas: Canvas, grid: Grid, colour: theme.Colour, shown: FRect) -> None:
    middle = grid.size // 2
    marks = (3, middle, grid.size - 4) if grid.size >= 13 else (middle,)
    for row, col in itertools.product(marks, marks):
        if shown.collidepoint(grid.centre(row, col)):
            canvas.disc(grid.centre(row, col), 2.4, colour)
    canvas.disc(grid.centre(middle, middle), 6.5, colour, stroke=1.3)


class QuintaPainter(Painter[Quinta]):
    # A black line would not show on a panel.
    side_colours = (theme.STONES[0], theme.ADVICE)
    rules, examples, numbers_lines, pace = _RULES, _EXAMPLES, True, 2.0

    def board(self) -> None:
        canvas, grid, game = self.canvas, self.grid, self.game
        self._draw_lines()
        for point in captured_by_last_move(game):
            self._stone(point, game.plies % 2, opacity=1 - 0.72 * self.scene.progress)
            self._cross(grid.point(point))
        # A line's numbers would be taken for the overlay's percentages. The verdict has those.
        if self.scene.opinion and not self.scene.marked_line:
            self._draw_heat(self.scene.opinion)
        board = game.board.ravel()
        for point in np.flatnonzero(board).tolist():
            self._stone(point, int(board[point] < 0))
        for point, ply in {point: ply for ply, point in enumerate(game.moves)}.items():
            if ply < self.scene.opening_plies and board[point]:
                canvas.square(grid.point(point), 0.42 * grid.cell, theme.FAINT, grid.cell / 14)
        for row in game.winning_rows:
            canvas.line(grid.point(row[0]), grid.point(row[-1]), grid.cell / 9, theme.STONE_MARK)
            for point in row:
                canvas.disc(grid.point(point), grid.cell / 2, theme.STONE_MARK, grid.cell / 11)
        if game.plies:
            canvas.disc(grid.point(game.moves[-1]), 0.17 * grid.cell, theme.STONE_MARK)
        judgement = self.scene.judgement
        if line := self.scene.marked_line:
            self._draw_line(line)
        elif judgement and judgement.marked and judgement.best is not None:
            at = grid.point(judgement.best)
            canvas.disc(at, 0.55 * grid.cell, theme.GOOD_MARK, grid.cell / 8)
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
        draw_star_points(canvas, grid, theme.WOOD_INK, BOARD)
        self.coordinates(theme.WOOD_INK)

    def _stone(self, point: int, side: int, opacity: float = 1) -> None:
        at = self.grid.point(point)
        self.canvas.stamp(_paint_stone, at, self.grid.cell, side, opacity=opacity)

    def _cross(self, at: Point) -> None:
        arm = self.grid.cell / 6
        for rise in (arm, -arm):
            self.canvas.shape(at, ((-arm, -rise), (arm, rise)), theme.STONE_MARK, arm / 4)

    def _draw_heat(self, opinion: Answer) -> None:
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

    def _draw_line(self, line: Line) -> None:
        """Numbered stones, pale until they are played, and a ring round those that are captured."""
        canvas, grid, cell = self.canvas, self.grid, self.grid.cell
        board, mistake = self.game.board.ravel(), line.mistake
        points = list(enumerate(map(self.game.parse_move, line.moves)))
        # A point that is played again shows its stone on the board, or else its next one.
        numbers = {point: step for step, point in reversed(points[line.step :]) if not board[point]}
        numbers |= {point: step for step, point in points[: line.step] if board[point]}
        for point, step in numbers.items():
            side = (mistake.side + step) % 2
            self._stone(point, side, opacity=1 if step < line.step else 0.62)
            ink = theme.STONES[1 - side]
            canvas.text(str(step + 1), grid.point(point), 0.48 * cell, ink, "center", bold=True)
        ahead = np.array([one.board != 0 for one in line.positions[line.step :]])
        # A stone that is played where a captured one stood may stay.
        captured = (ahead[:-1] & ~ahead[1:]).any(0)
        for row, col in line.falling:
            if captured[row, col]:
                canvas.disc(grid.centre(row, col), 0.52 * cell, theme.STONE_MARK, cell / 11)
        for good, move in enumerate(() if line.step else (mistake.played, mistake.best)):
            row, col = divmod(self.game.parse_move(move), grid.size)
            shift = 0.36 if row * grid.size + col in numbers else 0
            at, size = grid.centre(row - shift, col + shift), (0.9 - shift) * cell
            canvas.stamp(paint_sign, at, size, bool(good))

    @staticmethod
    def summary(mistake: Mistake) -> str:
        return f"{mistake.played} for {mistake.best}"

    def choice(self, mistake: Mistake | None, move: Move) -> Choice:
        return Choice(point_name(int(move), self.game.size), int(move))

    def choices(self, judgement: Judgement) -> list[Choice]:
        moves = {"Played": judgement.played, "Judge": judgement.best}
        known = {who: self.choice(None, move) for who, move in moves.items() if move is not None}
        return [one._replace(name=f"{who}: {one.name}") for who, one in known.items()]

    def line_note(self, line: Line) -> str:
        ringed = " Ringed stones are captured." if line.falling else ""
        moves = (f"{step}\N{NO-BREAK SPACE}{move}" for step, move in enumerate(line.moves, 1))
        return f"{line.title}: {', '.join(moves)}.{ringed}"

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

    def recent(self) -> tuple[str, list[Row]]:
        rows = []
        for ply, move in list(enumerate(self.game.notation))[-_RECENT_MOVES:]:
            dealt = "dealt  " if ply < self.scene.opening_plies else ""
            rows.append((f"{ply + 1}  {self.game.side_names[ply % 2]}", dealt + move))
        return "Last moves", rows[::-1]

    def advice(self, opinion: Answer) -> list[Row]:
        chances, size = opinion.probabilities, self.game.size
        points = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances)].tolist()
        if opinion.has_policy:
            return [(f"It plays {point_name(one, size)}", f"{chances[one]:.1%}") for one in points]
        role = "candidate" if opinion.tactic else "its move"
        return [(point_name(one, size), role) for one in points]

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
            at, opacity = grid.point(index), 0.35 if letter == "x" else 1
            if letter != ".":
                canvas.stamp(_paint_stone, at, grid.cell, int(letter in "Xx"), opacity=opacity)
            if letter == "o":
                canvas.disc(at, 0.17 * grid.cell, theme.STONE_MARK)
