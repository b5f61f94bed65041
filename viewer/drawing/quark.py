"""Quark's board, strength bars and box of pieces."""

from collections import Counter
from typing import Any

import numpy as np
from pygame import FRect

from quintaquark.games import Quark
from quintaquark.games.quark.game import Turn
from quintaquark.games.quark.rules import RIGHT, SIZE, UP
from quintaquark.viewer.drawing import quark_pieces as pieces
from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.painter import Painter, Row
from quintaquark.viewer.drawing.theme import faded
from quintaquark.viewer.geometry import BOARD, Point, Square, between
from quintaquark.viewer.scene import Opinion

_STEPS = ((-1, 0), (0, 1), (1, 0), (0, -1))
_BOX_COLUMNS = 8
_LEAST_SHOWN = 0.08
_TACTIC_SIGNS = {"CAPTURE": "C", "ADVANCE": "A", "HUNT": "H", "FLEE": "F", "HOLD": "="}


class QuarkPainter(Painter[Quark]):
    def board(self) -> None:
        canvas, grid, scene = self.canvas, self.grid, self.scene
        canvas.panel(BOARD, theme.PANEL)
        pieces.draw_squares(canvas, grid, SIZE, SIZE)
        numbers = [str(index) for index in range(SIZE)]
        self.coordinates(numbers, numbers, theme.MUTED)
        for square in scene.selection:
            canvas.square(grid.centre(*square), grid.cell, faded(theme.ACCENT, 0.3))
            canvas.square(grid.centre(*square), grid.cell, theme.ACCENT, stroke=1.5)
        if scene.hover:
            canvas.square(grid.centre(*scene.hover), grid.cell, faded(theme.WHITE, 0.25))
        last, coming = self.game.last_turn, self._previewed_turn()
        if last:
            self._draw_aftermath(last)
        self._draw_pieces(last)
        if scene.opinion and scene.progress == 1:
            self._draw_advice(scene.opinion)
        elif coming:
            pieces.draw_forecast(canvas, grid, coming)
        elif last:
            pieces.draw_attacks(canvas, grid, last)

    def _previewed_turn(self) -> Turn | None:
        if self.scene.plan is None or not self.scene.preview or self.scene.progress < 1:
            return None
        future = self.game.copy()
        future.play(self.scene.plan)
        return future.last_turn

    def _draw_aftermath(self, turn: Turn) -> None:
        pieces.draw_trails(self.canvas, self.grid, turn)
        facings = self.game.at(self.game.plies - 1).facings
        for square, strength in turn.fallen:
            piece = strength if turn.side else -strength
            at, opacity = self.grid.centre(*square), 1 - 0.65 * self.scene.progress
            pieces.draw_piece(self.canvas, at, self.grid.cell, piece, facings[square], opacity)
            self.canvas.stamp(pieces.paint_cross, at, self.grid.cell, opacity=self.scene.progress)

    def _draw_pieces(self, last: Turn | None) -> None:
        board, grid, progress = self.game.board, self.grid, self.scene.progress
        facings = self.game.facings if self.scene.plan is None else self.scene.plan
        under_way: dict[Square, Point] = {}
        if last and progress < 1:
            eased, lunge = progress**2 * (3 - 2 * progress), 1.2 * progress * (1 - progress)
            for start, end in last.moved:
                under_way[end] = between(grid.centre(*start), grid.centre(*end), eased)
            for start, target in last.attacks:
                under_way[start] = between(grid.centre(*start), grid.centre(*target), lunge)
        for row, col in np.argwhere(board).tolist():
            at = under_way.get((row, col)) or grid.centre(row, col)
            pieces.draw_piece(self.canvas, at, grid.cell, board[row, col], facings[row, col])

    def _mover_squares(self) -> list[Square]:
        return [(row, col) for row, col in np.argwhere(self.game.legal_mask()[..., 1]).tolist()]

    def _draw_advice(self, opinion: Opinion) -> None:
        canvas, grid = self.canvas, self.grid
        for row, col in self._mover_squares():
            for facing, chance in enumerate(opinion.probabilities[row, col].tolist()):
                if chance >= _LEAST_SHOWN:
                    down, right = _STEPS[facing]
                    at = grid.centre(row + 0.4 * down, col + 0.4 * right)
                    size = round(0.9 * chance**0.5, 1) * grid.cell
                    canvas.stamp(pieces.paint_arrow, at, size, facing, theme.ADVICE)
        for (row, col), tactic in opinion.piece_tactics.items():
            at, sign = grid.centre(row + 0.3, col + 0.3), _TACTIC_SIGNS[tactic]
            canvas.stamp(pieces.paint_token, at, 0.44 * grid.cell, 0, theme.ADVICE, sign)

    def emblem(self, side: int, at: Point, size: float) -> None:
        self.canvas.stamp(pieces.paint_piece, at, size, -4 if side else 4, UP, False)

    def holdings(self, side: int, area: FRect) -> None:
        left, lost = self.game.strengths[side], self.game.captures[1 - side]
        share, bar = left / (left + lost), FRect(area.left, area.top + 3, area.width - 34, 12)
        self.canvas.panel(bar, theme.RAISED, 6)
        if left:
            colour = theme.mixed(theme.MUTED, theme.SIDES["quark"][side], share)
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
            self.canvas.stamp(pieces.paint_token, at, step - 1, side, *look)

    def legend(self, area: FRect) -> None:
        marks: dict[str, tuple[Any, ...]] = {
            "moved from here": (pieces.paint_chevron, RIGHT, theme.MUTED),
            "attack": (pieces.paint_arrow, RIGHT, theme.ACCENT),
            "capture": (pieces.paint_cross,),
        }
        top = area.bottom - 20 * len(marks)
        self.canvas.rule((area.left, top - 6), (area.right, top - 6), theme.RAISED)
        for place, (meaning, (paint, *details)) in enumerate(marks.items()):
            y = top + 12 + 20 * place
            self.canvas.stamp(paint, (area.left + 8, y), 24, *details)
            self.canvas.text(meaning, (area.left + 24, y), 11, theme.MUTED)

    def clock(self) -> str:
        turn = (self.game.plies + (1 if self.game.over else 2)) // 2
        return f"Turn {turn} of {self.game.max_turns}"

    def recent(self) -> tuple[str, list[Row]]:
        coming = self._previewed_turn()
        turn = coming or self.game.last_turn
        if turn is None:
            return "No turn yet", []
        title = "If you press Ok" if coming else f"{self.game.side_names[turn.side]}'s last turn"
        return title, [
            ("Moves", str(len(turn.moved))),
            ("Attacks", str(len(turn.attacks))),
            ("Captures", str(len(turn.fallen))),
            ("Strength taken", str(sum(strength for _, strength in turn.fallen))),
        ]

    def advice(self, opinion: Opinion) -> list[Row]:
        if opinion.piece_tactics:
            counts = Counter(opinion.piece_tactics.values()).most_common()
            return [(f"{_TACTIC_SIGNS[name]}  {name}", str(count)) for name, count in counts]
        surest = [opinion.probabilities[square].max() for square in self._mover_squares()]
        return [("Mean confidence", f"{np.mean(surest):.0%}")]
