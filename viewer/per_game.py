"""How each game is drawn. A new game needs one entry here."""

from collections.abc import Callable
from typing import Any, NamedTuple

from quintaquark.viewer.drawing.canvas import Canvas, Pixels
from quintaquark.viewer.drawing.diagram import render_diagram
from quintaquark.viewer.drawing.frame import Painter
from quintaquark.viewer.drawing.quark import QuarkPainter
from quintaquark.viewer.drawing.quinta import QuintaPainter
from quintaquark.viewer.scene import Scene


class GameViewer(NamedTuple):
    painter: type[Painter[Any]]
    #: Plies a second at which a game is easy to follow.
    pace: float
    #: Draws a whole game as one picture, from its last scene, a first ply and a scale.
    diagram: Callable[[Scene, int, float], Pixels] | None = None


VIEWERS = {
    "quinta": GameViewer(QuintaPainter, 2.0, render_diagram),
    "quark": GameViewer(QuarkPainter, 6.0),
}


def painter_for(canvas: Canvas, scene: Scene) -> Painter[Any]:
    return VIEWERS[scene.game.name].painter(canvas, scene)
