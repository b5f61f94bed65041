"""A player's value over a game."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pygame import FRect

from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.canvas import Canvas
from quintaquark.viewer.drawing.theme import Colour
from quintaquark.viewer.geometry import Point
from quintaquark.viewer.scene import Scene

#: Thick and thin as well as in two colours.
_WIDTHS = (2.2, 1.1)


def draw_values(
    canvas: Canvas,
    scene: Scene,
    values: NDArray[np.float64],
    colours: Sequence[Colour],
    area: FRect,
) -> None:
    """A curve for each side, of its value at its own turns, with the position marked.

    The two stay apart because a value learned against one opponent is not zero-sum.
    """
    reach, last = float(np.nanmax(abs(values))) or 1, len(values) - 1

    def place(ply: int, value: float) -> Point:
        x = area.left + area.width * min(ply / max(last, 1), 1)
        return x, area.centery - min(max(value / reach, -1), 1) * area.height / 2

    canvas.rule(area.midleft, area.midright, theme.FAINT)
    now = scene.game.plies
    canvas.rule(place(now, reach), place(now, -reach), theme.ACCENT)
    # A long game has more plies than the chart has room for.
    stride = 2 * (1 + last // (2 * int(area.width)))
    for side in (0, 1):
        plies = range((side + scene.game.mover + now) % 2, last + 1, stride)
        curve = [place(ply, values[ply]) for ply in plies if not math.isnan(values[ply])]
        canvas.curve(curve, _WIDTHS[side], colours[side])
    if scene.opinion and scene.opinion.value is not None:
        canvas.disc(place(now, scene.opinion.value), 3, theme.ACCENT)


def draw_legend(canvas: Canvas, scene: Scene, colours: Sequence[Colour], at: Point) -> None:
    x, y = at
    for side, name in enumerate(scene.game.side_names):
        canvas.line((x, y), (x + 14, y), _WIDTHS[side], colours[side])
        x += 32 + canvas.text(name, (x + 20, y), 10, theme.MUTED)
