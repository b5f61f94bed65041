"""A player's value over a game."""

import itertools
from collections.abc import Sequence

from pygame import FRect

from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.canvas import Canvas
from quintaquark.viewer.geometry import Point
from quintaquark.viewer.scene import Scene

#: Thick and thin as well as in two colours.
_WIDTHS = (2.2, 1.1)


def values_by_side(scene: Scene) -> list[list[tuple[int, float]]]:
    """Each side's (ply, value) at its own turns.

    They stay apart because a value learned against one opponent is not zero-sum.
    """
    curves: list[list[tuple[int, float]]] = [[], []]
    for ply, opinion in enumerate(scene.overlay.opinions if scene.overlay else ()):
        if opinion and opinion.value is not None:
            curves[(scene.game.mover + scene.game.plies + ply) % 2].append((ply, opinion.value))
    return curves


def draw_values(
    canvas: Canvas, scene: Scene, colours: Sequence[theme.Colour], area: FRect, plies: int
) -> None:
    """Both curves across `area`, whose width stands for `plies`, with the position marked."""
    curves = values_by_side(scene)
    reach = max((abs(value) for curve in curves for _, value in curve), default=0) or 1

    def place(ply: int, value: float) -> Point:
        x = area.left + area.width * ply / max(plies, 1)
        return x, area.centery - value / reach * area.height / 2

    canvas.rule(area.midleft, area.midright, theme.FAINT)
    now = scene.game.plies
    canvas.rule(place(now, reach), place(now, -reach), theme.ACCENT)
    for side, curve in enumerate(curves):
        for start, end in itertools.pairwise(curve):
            canvas.line(place(*start), place(*end), _WIDTHS[side], colours[side])
    if scene.opinion and scene.opinion.value is not None:
        canvas.disc(place(now, scene.opinion.value), 3, theme.ACCENT)


def draw_legend(canvas: Canvas, scene: Scene, colours: Sequence[theme.Colour], at: Point) -> None:
    x, y = at
    for side, name in enumerate(scene.game.side_names):
        canvas.line((x, y), (x + 14, y), _WIDTHS[side], colours[side])
        x += 32 + canvas.text(name, (x + 20, y), 10, theme.MUTED)
