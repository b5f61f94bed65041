"""Whole pictures: a frame alone, or in a window with buttons, the judge's panels and dialogs."""

import itertools
from typing import Any

from pygame import FRect, Surface

from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.canvas import LINE_SPACING, ORIGIN, Canvas
from quintaquark.viewer.drawing.chart import Graph
from quintaquark.viewer.drawing.frame import Painter
from quintaquark.viewer.drawing.quark import QuarkPainter, paint_token
from quintaquark.viewer.drawing.quinta import QuintaPainter
from quintaquark.viewer.drawing.theme import faded
from quintaquark.viewer.geometry import FOOTER, GRAPH, PLOT, STRIP, VERDICT, Grid, Point, Viewport
from quintaquark.viewer.scene import Button, Dialog, Page, Scene, Timeline, button_at

#: How each game is drawn. A new game needs one entry here.
PAINTERS: dict[str, type[Painter[Any]]] = {"quinta": QuintaPainter, "quark": QuarkPainter}
POINTER_TIP = (2, 2)
_PADDING = 24
#: Labels along the graph.
_MOST_TICKS = 11
# The About sheet: text on the left, and tiles that each hold a small board.
_TEXT_WIDTH = 300
_TILES_ACROSS, _TILE = 3, (186, 172)
_ROWS, _COLS, _CELL = 3, 5, 31


def draw_frame(canvas: Canvas, scene: Scene) -> None:
    PAINTERS[scene.game.name](canvas, scene).draw()


def draw_page(canvas: Canvas, page: Page, pointer: Point) -> None:
    painter = PAINTERS[page.scene.game.name](canvas, page.scene)
    painter.draw(judge_in_notes=False)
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
    text, ink = page.notice or page.hint, theme.ACCENT if page.notice else theme.MUTED
    if hovered and hovered.help and not page.notice:
        keys = " or ".join(key.title() for key in hovered.keys)
        text = f"{hovered.help}  ({keys})" if keys else hovered.help
    if page.timeline:
        painter.verdict(VERDICT, page.timeline.status)
        _draw_graph(painter, page.timeline, (-1, -1) if page.dialog else pointer)
        canvas.text(text, FOOTER.midleft, 12, ink, width=FOOTER.width)
    else:
        _draw_strip(canvas, text, ink)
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
        return
    left, right, room = rect.left + 8, rect.right - 8, rect.width - 16
    tone = ink if button.chosen else (theme.MUTED, theme.GOOD, theme.BAD)[button.tone]
    y = rect.centery - 8
    taken = canvas.text(button.detail, (right, y), 11, tone, "midright", bold=True)
    canvas.text(button.label, (left, y), 11, ink, bold=True, width=room - taken - 4)
    faint = ink if button.chosen else theme.MUTED
    canvas.text(button.subtitle, (left, y + 16), 11, faint, width=room)


def _draw_strip(canvas: Canvas, text: str, ink: theme.Colour) -> None:
    canvas.panel(STRIP, theme.PANEL)
    width = STRIP.width - 36
    top = STRIP.centery + 1 - min(len(canvas.wrap(text, width, 12)), 2) * 12 * LINE_SPACING / 2
    canvas.paragraph(text, (STRIP.left + 18, top), width, 12, ink, max_lines=2)


def _draw_graph(painter: Painter[Any], timeline: Timeline, pointer: Point) -> None:
    canvas, game, judgement = painter.canvas, painter.game, painter.scene.judgement
    analysis, title_y = judgement.analysis if judgement else None, GRAPH.top + 15
    canvas.panel(GRAPH, theme.PANEL)
    _draw_axes(painter, timeline)
    for ply in timeline.captures:
        canvas.disc((timeline.x_of(ply), PLOT.bottom + 4), 1.8, theme.MUTED)
    if judgement:
        side, player = game.side_names[judgement.side], painter.scene.players[judgement.side]
        title = f"Value for {side} ({player})" if player else f"Value for {side}"
        title += f", by {judgement.judge}"
        canvas.text(title, (GRAPH.left + 12, title_y), 12, bold=True, width=GRAPH.width - 24)
        graph = Graph(PLOT, timeline.plies, judgement, painter.scene.opening_plies)
        graph.draw(canvas, 4.5)
    if not analysis:
        at = (PLOT.centerx, PLOT.top + PLOT.height / 4)
        canvas.text(timeline.status, at, 13, theme.TEXT, "center", width=PLOT.width)
        for ply in timeline.blunders:
            canvas.disc((timeline.x_of(ply), PLOT.centery), 3, theme.BAD)
    _draw_key(painter, bool(analysis), title_y + 19)
    if GRAPH.collidepoint(pointer):
        ply = timeline.ply_at(pointer[0])
        x, label = timeline.x_of(ply), game.move_label(min(ply, max(timeline.plies - 1, 0)))
        if judgement and analysis:
            label += f"  {judgement.for_side(analysis.values[ply]):+.2f}"
        canvas.rule((x, PLOT.top), (x, PLOT.bottom), theme.MUTED)
        tip = FRect(0, PLOT.top + 4, canvas.measure(label, 11) + 14, 20)
        tip.left = x + 6 if x + 6 + tip.width < PLOT.right else x - 6 - tip.width
        canvas.panel(tip, theme.HOVERED, 5)
        canvas.text(label, tip.center, 11, anchor="center")
    now = timeline.x_of(timeline.ply)
    canvas.rule((now, PLOT.top), (now, PLOT.bottom), theme.ACCENT, 1.6)
    if judgement and analysis and judgement.value is not None and game.plies != timeline.ply:
        end = graph.place(game.plies, judgement.value)
        canvas.curve([graph.place(timeline.ply, analysis.values[timeline.ply]), end], 2, theme.GOOD)
        canvas.disc(end, 4.5, theme.GOOD)


def _draw_axes(painter: Painter[Any], timeline: Timeline) -> None:
    canvas = painter.canvas
    for quarter, label in enumerate(("won +1", "", "0", "", "lost −1")):
        y = PLOT.top + quarter * PLOT.height / 4
        canvas.rule((PLOT.left, y), (PLOT.right, y), theme.RAISED)
        canvas.text(label, (PLOT.left - 8, y), 10, theme.MUTED, "midright")
    steps = (base * 10**power for power in itertools.count() for base in (2, 4, 10))
    step = next(step for step in steps if timeline.plies <= _MOST_TICKS * step)
    for ply in range(0, timeline.plies, step):
        at, anchor = (timeline.x_of(ply), PLOT.bottom + 13), "center" if ply else "midleft"
        canvas.text(painter.game.move_label(ply), at, 9, theme.MUTED, anchor)


def _draw_key(painter: Painter[Any], analysed: bool, y: float) -> None:
    """What the graph's dots mean, from the right."""
    canvas, judgement, x = painter.canvas, painter.scene.judgement, PLOT.right
    dots: list[tuple[str, float, theme.Colour, float]] = [("capture", 1.8, theme.MUTED, 0)]
    if judgement and analysed:
        own, other = (painter.game.side_names[judgement.side ^ flip] for flip in (0, 1))
        dots += [
            (f"{other}'s mistake", 4.5, theme.MUTED, 1.8),
            (f"{own}'s mistake", 4.5, theme.BAD, 0),
            ("deciding move", 6.5, theme.ACCENT, 1.8),
        ]
    else:
        dots.append(("blunder", 3, theme.BAD, 0))
    for meaning, radius, colour, stroke in dots:
        x -= canvas.text(meaning, (x, y), 11, theme.MUTED, "midright") + 5 + radius
        canvas.disc((x, y), radius, colour, stroke)
        x -= radius + 16
    if painter.scene.opening_plies and judgement:
        x -= canvas.text("dealt", (x, y), 11, theme.MUTED, "midright") + 15
        canvas.fill(FRect(x, y - 5, 10, 10), faded(theme.MUTED, 0.4))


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
