"""All that the viewer knows about each game. A new game needs one entry here."""

from collections.abc import Callable
from typing import Any, NamedTuple

from quintaquark.viewer.drawing.canvas import Canvas, Pixels
from quintaquark.viewer.drawing.frame import Painter
from quintaquark.viewer.drawing.quark import QuarkPainter
from quintaquark.viewer.drawing.quinta import QuintaPainter, render_diagram
from quintaquark.viewer.scene import Scene
from quintaquark.viewer.window.play import PlayView
from quintaquark.viewer.window.play_quark import QuarkView
from quintaquark.viewer.window.play_quinta import QuintaView


class GameViewer(NamedTuple):
    painter: type[Painter[Any]]
    #: Its controls in the window.
    view: type[PlayView]
    #: Plies a second at which a game is easy to follow.
    pace: float
    #: Draws a whole game as one picture, from its last scene, a first ply and a scale.
    diagram: Callable[[Scene, int, float], Pixels] | None = None


VIEWERS = {
    "quinta": GameViewer(QuintaPainter, QuintaView, 2.0, render_diagram),
    "quark": GameViewer(QuarkPainter, QuarkView, 6.0),
}


def painter_for(canvas: Canvas, scene: Scene) -> Painter[Any]:
    return VIEWERS[scene.game.name].painter(canvas, scene)
