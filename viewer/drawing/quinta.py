"""Quinta's board and stones."""

import itertools

import numpy as np
from pygame import FRect

from quintaquark.games import Quinta
from quintaquark.games.quinta.game import COLUMNS, point_name
from quintaquark.games.quinta.rules import PAIRS_TO_WIN
from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.canvas import ORIGIN, Canvas
from quintaquark.viewer.drawing.painter import Painter, Row
from quintaquark.viewer.drawing.theme import faded
from quintaquark.viewer.geometry import BOARD, Grid, Point
from quintaquark.viewer.scene import Opinion

_RECENT_MOVES = 8
_LEAST_SHOWN = 0.005


def paint_stone(canvas: Canvas, size: float, side: int) -> None:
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
    def board(self) -> None:
        canvas, grid, game = self.canvas, self.grid, self.game
        self._draw_lines()
        for point in captured_by_last_move(game):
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
        ranks = [str(rank) for rank in range(grid.size, 0, -1)]
        self.coordinates(ranks, COLUMNS[: grid.size], theme.WOOD_INK)

    def _stone(self, point: int, side: int, opacity: float = 1) -> None:
        at = self.grid.point(point)
        self.canvas.stamp(paint_stone, at, self.grid.cell, side, opacity=opacity)

    def _cross(self, at: Point) -> None:
        arm = self.grid.cell / 6
        for rise in (arm, -arm):
            self.canvas.shape(at, ((-arm, -rise), (arm, rise)), theme.STONE_MARK, arm / 4)

    def _draw_heat(self, opinion: Opinion) -> None:
        cell, chances = self.grid.cell, opinion.probabilities
        for point in np.flatnonzero(chances >= _LEAST_SHOWN * chances.max()).tolist():
            at, chance = self.grid.point(point), float(chances[point])
            # The root keeps unlikely moves visible; rounding lets their pictures be shared.
            heat = round(float(np.sqrt(chance / chances.max())), 1)
            self.canvas.square(at, 0.92 * cell, faded(theme.HEAT, 0.1 + 0.8 * heat))
            if chance >= 0.03:
                label = "?" if opinion.tactic else f"{100 * chance:.0f}"
                ink = theme.WHITE if heat > 0.5 else theme.BLACK
                self.canvas.text(label, at, 0.38 * cell, ink, "center", bold=True)

    def emblem(self, side: int, at: Point, size: float) -> None:
        self.canvas.disc(at, 0.47 * size + 1.2, theme.MUTED)
        self.canvas.stamp(paint_stone, at, size, side)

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
                canvas.stamp(paint_stone, at, 0.92 * step, 1 - side)
            else:
                canvas.disc(at, 0.38 * step, faded(theme.WOOD_INK, 0.16))

    def clock(self) -> str:
        return f"Move {self.game.plies}"

    def recent(self) -> tuple[str, list[Row]]:
        moves = list(enumerate(self.game.moves))[-_RECENT_MOVES:]
        return "Last moves", [
            (f"{ply + 1}  {self.game.side_names[ply % 2]}", point_name(point, self.game.size))
            for ply, point in reversed(moves)
        ]

    def advice(self, opinion: Opinion) -> list[Row]:
        chances = opinion.probabilities
        likeliest = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances)].tolist()
        return [
            (
                point_name(point, self.game.size),
                "candidate" if opinion.tactic else f"{chances[point]:.1%}",
            )
            for point in likeliest
        ]
