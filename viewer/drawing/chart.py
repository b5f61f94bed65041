"""Values over a game: the judge's graph, and a player's own two curves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pygame import FRect

from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.canvas import Canvas
from quintaquark.viewer.drawing.theme import Colour
from quintaquark.viewer.geometry import Point
from quintaquark.viewer.scene import Judgement, Scene

#: Thick and thin as well as in two colours.
_WIDTHS = (2.2, 1.1)


class Graph(NamedTuple):
    """The judge's value, from -1 at the bottom of `area` to 1 at its top."""

    area: FRect
    plies: int
    judgement: Judgement
    #: The moves that were dealt, whose part of the graph is grey.
    opening_plies: int

    def place(self, ply: int, value: float) -> Point:
        """Where side 0's `value` lies."""
        area, share = self.area, min(ply / max(self.plies, 1), 1)
        rise = self.judgement.for_side(value) * area.height / 2
        return area.left + area.width * share, area.centery - rise

    def draw(self, canvas: Canvas, dot: float) -> None:
        """The curve, with a disc of radius `dot` on the position before each mistake."""
        area, analysis = self.area, self.judgement.analysis
        if analysis:
            # A long game has more plies than the graph has room for.
            plies = {*range(0, self.plies, 1 + self.plies // int(area.width)), self.plies}
            plies |= {mistake.ply + step for mistake in analysis.mistakes for step in (0, 1)}
            curve = [self.place(ply, analysis.values[ply]) for ply in sorted(plies)]
            for top, colour in ((area.top, theme.GOOD), (area.centery, theme.BAD)):
                half = FRect(area.left, top, area.width, area.height / 2)
                shade = theme.mixed(theme.PANEL, colour, 0.26)
                canvas.polygon([area.midleft, *curve, area.midright], shade, half)
        dealt = FRect(area.topleft, (self.place(self.opening_plies, 0)[0] - area.left, area.height))
        canvas.fill(dealt, theme.faded(theme.MUTED, 0.3))
        canvas.rule(area.midleft, area.midright, theme.FAINT)
        if analysis:
            canvas.curve(curve, 0.4 * dot, theme.TEXT)
            for mistake in analysis.mistakes:
                at = self.place(mistake.ply, analysis.values[mistake.ply])
                own = mistake.side == self.judgement.side
                canvas.disc(at, dot + 1.2, theme.PANEL)
                canvas.disc(at, dot, theme.BAD if own else theme.MUTED, 0 if own else 0.4 * dot)
                if mistake == analysis.deciding:
                    canvas.disc(at, 2 * dot, theme.ACCENT, 0.4 * dot)


def draw_values(canvas: Canvas, scene: Scene, colours: Sequence[Colour], area: FRect) -> None:
    """The overlay's value for each side at its own turns, with the position marked, and a key.

    The two curves stay apart because a value learned against one opponent is not zero-sum.
    """
    assert scene.overlay
    values, now, left = scene.overlay.values, scene.game.plies, area.left
    reach, last = float(np.nanmax(abs(values))) or 1, len(values) - 1

    def place(ply: int, value: float) -> Point:
        x = area.left + area.width * min(ply / max(last, 1), 1)
        return x, area.centery - min(max(value / reach, -1), 1) * area.height / 2

    canvas.rule(area.midleft, area.midright, theme.FAINT)
    canvas.rule(place(now, reach), place(now, -reach), theme.ACCENT)
    # A long game has more plies than the chart has room for.
    stride, y = 2 * (1 + last // (2 * int(area.width))), area.bottom + 12
    for side, name in enumerate(scene.game.side_names):
        plies = range((side + scene.game.mover + now) % 2, last + 1, stride)
        curve = [place(ply, values[ply]) for ply in plies if not math.isnan(values[ply])]
        canvas.curve(curve, _WIDTHS[side], colours[side])
        canvas.line((left, y), (left + 14, y), _WIDTHS[side], colours[side])
        left += 32 + canvas.text(name, (left + 20, y), 10, theme.MUTED)
    if scene.opinion and scene.opinion.value is not None:
        canvas.disc(place(now, scene.opinion.value), 3, theme.ACCENT)
