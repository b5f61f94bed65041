"""How each game is drawn. A new game needs one entry here."""

from typing import Any

from quintaquark.viewer.drawing.canvas import Canvas
from quintaquark.viewer.drawing.frame import Painter
from quintaquark.viewer.drawing.quark import QuarkPainter
from quintaquark.viewer.drawing.quinta import QuintaPainter
from quintaquark.viewer.scene import Scene

PAINTERS: dict[str, type[Painter[Any]]] = {"quinta": QuintaPainter, "quark": QuarkPainter}


def painter_for(canvas: Canvas, scene: Scene) -> Painter[Any]:
    return PAINTERS[scene.game.name](canvas, scene)
