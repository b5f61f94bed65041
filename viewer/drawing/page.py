"""A window's content: the frame, and the buttons, strip and dialogs around it."""

from typing import Any

from pygame import FRect, Surface

from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.canvas import LINE_SPACING, ORIGIN, Canvas
from quintaquark.viewer.drawing.frame import Painter
from quintaquark.viewer.drawing.quark import paint_token
from quintaquark.viewer.drawing.theme import faded
from quintaquark.viewer.geometry import STRIP, TRACK, Grid, Point, Viewport
from quintaquark.viewer.scene import Button, Dialog, Page, Timeline, button_at

POINTER_TIP = (2, 2)
_PADDING = 24
# The About sheet: text on the left, and tiles that each hold a small board.
_TEXT_WIDTH = 300
_TILES_ACROSS, _TILE = 3, (186, 172)
_ROWS, _COLS, _CELL = 3, 5, 31


def draw_page(painter: Painter[Any], page: Page, pointer: Point) -> None:
    canvas = painter.canvas
    painter.draw()
    if page.marquee:
        box = page.marquee
        canvas.fill(box, faded(theme.ACCENT, 0.12))
        for start in (box.topright, box.bottomleft):
            canvas.rule(box.topleft, start, theme.ACCENT)
            canvas.rule(start, box.bottomright, theme.ACCENT)
    for text, at in page.column.headings:
        canvas.text(text, at, 10, theme.MUTED, bold=True)
    hovered = None if page.dialog else button_at(page.column.buttons, pointer)
    for button in page.column.buttons:
        _draw_button(canvas, button, button is hovered)
    _draw_strip(canvas, page, hovered)
    if page.dialog:
        _draw_dialog(painter, page.dialog, pointer)


def _draw_button(canvas: Canvas, button: Button, hovered: bool) -> None:
    rect, listed = button.rect, button.detail is not None
    face: theme.Colour = theme.PANEL if listed else theme.RAISED
    ink = theme.TEXT
    if button.chosen:
        face, ink = theme.TEXT, theme.BACKGROUND
    elif not button.enabled:
        face, ink = theme.PANEL, theme.FAINT
    elif button.primary:
        face, ink = theme.mixed(theme.ACCENT, theme.WHITE, 0.3 * hovered), theme.BACKGROUND
    elif hovered:
        face = theme.HOVERED
    canvas.panel(rect, face, 4 if listed else 7)
    if button.detail is None:
        bold = button.primary or button.chosen
        canvas.text(button.label, rect.center, 12, ink, "center", bold=bold, width=rect.width - 6)
    else:
        taken = canvas.text(button.detail, (rect.right - 7, rect.centery), 10, ink, "midright")
        canvas.text(
            button.label, (rect.left + 7, rect.centery), 10, ink, width=rect.width - 20 - taken
        )


def _draw_strip(canvas: Canvas, page: Page, hovered: Button | None) -> None:
    canvas.panel(STRIP, theme.PANEL)
    text, ink = page.hint, theme.MUTED
    if page.notice:
        text, ink = page.notice, theme.ACCENT
    elif hovered and hovered.help:
        keys = " or ".join(key.title() for key in hovered.keys)
        text = f"{hovered.help}  ({keys})" if keys else hovered.help
    if page.timeline:
        canvas.text(text, (TRACK.left, STRIP.top + 16), 12, ink, width=TRACK.width - 160)
        _draw_timeline(canvas, page.timeline, page.scene.game.plies)
    else:
        lines = min(len(canvas.wrap(text, TRACK.width, 12)), 2)
        top = STRIP.centery + 1 - lines * 12 * LINE_SPACING / 2
        canvas.paragraph(text, (TRACK.left, top), TRACK.width, 12, ink, max_lines=2)


def _draw_timeline(canvas: Canvas, timeline: Timeline, ply: int) -> None:
    def capture(x: float, y: float) -> None:
        canvas.disc((x, y), 2.4, theme.TEXT)

    def blunder(x: float, y: float) -> None:
        canvas.shape((x, y), ((0, -3), (3, 2.5), (-3, 2.5)), theme.STONE_MARK, 0.4)

    y, now = TRACK.centery - 1, timeline.x_of(ply)
    canvas.panel(FRect(TRACK.left, y - 2, TRACK.width, 5), theme.HOVERED, 2)
    canvas.panel(FRect(TRACK.left, y - 2, now - TRACK.left, 5), theme.ACCENT, 2)
    kinds = (
        ("capture", capture, timeline.captures, -8),
        ("blunder", blunder, timeline.blunders, 9),
    )
    for place, (name, mark, plies, offset) in enumerate(kinds):
        for marked in plies:
            mark(timeline.x_of(marked), y + offset)
        x = TRACK.right - 124 + 72 * place
        mark(x, STRIP.top + 16)
        canvas.text(name, (x + 9, STRIP.top + 16), 11, theme.MUTED)
    canvas.disc((now, y), 6, theme.ACCENT)


def _draw_dialog(painter: Painter[Any], dialog: Dialog, pointer: Point) -> None:
    canvas = painter.canvas
    Canvas(canvas.surface, Viewport(1)).fill(canvas.surface.get_frect(), (0, 0, 0, 150))
    canvas.panel(dialog.rect, theme.PANEL, 14, border=theme.HOVERED)
    area = dialog.rect.inflate(-2 * _PADDING, -2 * _PADDING)
    canvas.text(dialog.title, (area.left, area.top + 8), 18, bold=True, width=area.width)
    body = FRect(area.left, area.top + 32, area.width, area.height - 32)
    canvas.paragraph(dialog.text, body.topleft, body.width, 12, theme.MUTED, max_lines=4)
    if dialog.rules:
        _draw_rules(painter, body)
    if dialog.entry is not None:
        _draw_entry(canvas, dialog, FRect(body.left, body.top + 40, body.width, 34))
    for button in dialog.buttons:
        _draw_button(canvas, button, button.rect.collidepoint(pointer))


def _draw_rules(painter: Painter[Any], area: FRect) -> None:
    canvas, y, tiles_left = painter.canvas, area.top + 4, area.left + _TEXT_WIDTH + 36
    for paragraph in painter.rules:
        y = canvas.paragraph(paragraph, (area.left, y), _TEXT_WIDTH, 13) + 12
    for place, (caption, diagram) in enumerate(painter.examples.items()):
        row, col = divmod(place, _TILES_ACROSS)
        left, top = tiles_left + col * _TILE[0], area.top + 6 + row * _TILE[1]
        painter.example(Grid(left, top, _CELL, _COLS), _ROWS, diagram)
        canvas.paragraph(caption, (left, top + _ROWS * _CELL + 8), _COLS * _CELL, 12, theme.MUTED)
    painter.rules_footer(tiles_left, area.top + 2 * _TILE[1] + 14, _TILE[0])


def _draw_entry(canvas: Canvas, dialog: Dialog, field: FRect) -> None:
    canvas.panel(field, theme.BACKGROUND, 7, border=theme.ACCENT)
    text, room, left = dialog.entry or "", field.width - 24, field.left + 10
    width = min(canvas.measure(text, 13), room)
    if not dialog.edited:
        canvas.fill(FRect(left, field.top + 7, width, field.height - 14), theme.HOVERED)
    canvas.text(text, (left, field.centery), 13, width=room)
    canvas.rule((left + width + 1, field.top + 8), (left + width + 1, field.bottom - 8), theme.TEXT)


def pointer_picture(side: int) -> Surface:
    """An arrow in a side's colour, with that side's shape beside it."""
    canvas = Canvas.transparent((32, 32), POINTER_TIP)
    colour, arrow = theme.ARMIES[side], ((0.0, 0.0), (13.5, 13.5), (0.0, 19.0))
    canvas.shape(ORIGIN, arrow, theme.BLACK, 2)
    canvas.shape(ORIGIN, arrow, theme.WHITE, 1.2)
    canvas.shape(ORIGIN, arrow, colour)
    canvas.stamp(paint_token, (20, 21), 15, side, theme.WHITE, "")
    canvas.stamp(paint_token, (20, 21), 12, side, colour, "")
    return canvas.surface
