"""The whole picture of a position. Human mode, video and the window all draw it with this."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pygame import FRect

from quintaquark.games import Game
from quintaquark.viewer.drawing import chart, theme
from quintaquark.viewer.drawing.canvas import Canvas
from quintaquark.viewer.drawing.painter import Painter, Row
from quintaquark.viewer.drawing.quark import QuarkPainter
from quintaquark.viewer.drawing.quinta import QuintaPainter
from quintaquark.viewer.geometry import BOARD, CARDS, FRAME, HEADER, NOTES
from quintaquark.viewer.scene import Overlay, Scene, status

_PAINTERS: dict[str, type[Painter[Any]]] = {"quinta": QuintaPainter, "quark": QuarkPainter}
_PADDING = 12
_ROW_HEIGHT = 19


def render_frame(game: Game, tactic: str | None = None) -> NDArray[np.uint8]:
    """The position as RGB pixels, `(624, 768, 3)`, with `tactic` named above the board."""
    return render_scene(Scene(game, tactic))


def render_scene(scene: Scene, scale: float = 1) -> NDArray[np.uint8]:
    canvas = Canvas.blank(FRAME, scale)
    draw_scene(canvas, scene)
    return canvas.pixels()


def draw_scene(canvas: Canvas, scene: Scene) -> None:
    painter = _PAINTERS[scene.game.name](canvas, scene)
    painter.board()
    _draw_header(painter)
    for side in (0, 1):
        _draw_card(painter, side)
    canvas.panel(NOTES, theme.PANEL)
    area = NOTES.inflate(-2 * _PADDING, -2 * _PADDING)
    if scene.overlay:
        _draw_overlay_notes(painter, scene.overlay, area)
    else:
        _draw_table(canvas, *painter.recent(), area)
        painter.legend(area)


def _featured_side(game: Game) -> int | None:
    return game.winner if game.over else game.mover


def _draw_header(painter: Painter[Any]) -> None:
    canvas, scene, y = painter.canvas, painter.scene, HEADER.centery
    left, right = HEADER.left + 2, float(BOARD.right)
    if (side := _featured_side(scene.game)) is not None:
        painter.emblem(side, (left + 14, y), 28)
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
    canvas.text(painter.clock(), (HEADER.right - 2, y), 13, theme.MUTED, "midright")


def _draw_card(painter: Painter[Any], side: int) -> None:
    canvas, scene, card = painter.canvas, painter.scene, CARDS[side]
    featured = _featured_side(scene.game) == side
    canvas.panel(card, theme.PANEL, border=theme.ACCENT if featured else None)
    area, player = card.inflate(-2 * _PADDING, -2 * _PADDING), scene.players[side]
    painter.emblem(side, (area.left + 12, area.top + 14), 24)
    name_at = (area.left + 32, area.top + (6 if player else 14))
    canvas.text(scene.game.side_names[side], name_at, 14, bold=True)
    canvas.text(player, (area.left + 32, area.top + 23), 11, theme.MUTED, width=area.width - 32)
    painter.holdings(side, FRect(area.left, area.top + 38, area.width, area.height - 38))


def _draw_table(canvas: Canvas, title: str, rows: list[Row], area: FRect) -> None:
    canvas.text(title, (area.left, area.top + 6), 12, bold=True, width=area.width)
    for index, (label, figure) in enumerate(rows[: int(area.height - 16) // _ROW_HEIGHT]):
        y = area.top + 10 + (index + 1) * _ROW_HEIGHT
        taken = canvas.text(figure, (area.right, y), 12, anchor="midright")
        canvas.text(label, (area.left, y), 11, theme.MUTED, width=area.width - taken)


def _draw_overlay_notes(painter: Painter[Any], overlay: Overlay, area: FRect) -> None:
    canvas, scene, opinion = painter.canvas, painter.scene, painter.scene.opinion
    rows = painter.advice(opinion) if opinion else []
    if opinion and opinion.tactic and not opinion.piece_tactics:
        rows.insert(0, ("Tactic", opinion.tactic))
    if opinion and opinion.value is not None:
        rows.insert(
            0, (f"Value for {scene.game.side_names[scene.game.mover]}", f"{opinion.value:+.2f}")
        )
    if any(chart.values_by_side(scene)):
        plot = FRect(area.left, area.bottom - 70, area.width, 54)
        chart.draw_values(canvas, scene, plot, len(overlay.opinions) - 1)
        chart.draw_legend(canvas, scene, (area.left, area.bottom - 4))
        area = FRect(area.topleft, (area.width, plot.top - area.top))
    _draw_table(canvas, overlay.player, rows, area)
