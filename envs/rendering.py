"""An environment's render modes. pygame is imported by the first frame that needs it."""

from typing import Any

import numpy as np

from quintaquark.common.errors import one_of
from quintaquark.games import Game
from quintaquark.games.quark.encoding import PROGRESS, TURNING

METADATA: dict[str, Any] = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 4}


class Renderer:
    """`metadata` is the environment's own, so that a change of its `render_fps` takes effect."""

    def __init__(self, mode: str | None, metadata: dict[str, Any]) -> None:
        one_of("render_mode", mode, [None, *METADATA["render_modes"]])
        self.mode, self.metadata = mode, metadata
        self._screen: Any = None

    def render(self, game: Game, encoding: str, tactic: str | None = None, **marks: Any) -> Any:
        """Text, pixels or nothing, by the mode. `marks` are those of `viewer.render_frame`."""
        if self.mode is None:
            return None
        if self.mode == "ansi":
            return f"{game}\n" + (f"Tactic: {tactic}\n" if tactic else "")
        from quintaquark.viewer import Screen, render_frame

        if encoding == "sequential":
            marks["turning"] = _turning(game)
        if self.mode == "rgb_array":
            return render_frame(game, tactic, **marks)
        self._screen = self._screen or Screen()
        self._screen.fps = self.metadata["render_fps"]
        self._screen.show(game, tactic, **marks)
        return None

    def close(self) -> None:
        if self._screen is not None:
            self._screen.close()
            self._screen = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_screen": None}


def _turning(game: Game) -> tuple[int, int] | None:
    """The square, as the board lies, of the piece that the next sequential action turns."""
    progress = game.observe(encoding="sequential")[0]["planes"][PROGRESS]
    for row, col in np.argwhere(np.rot90(progress, 2 * game.mover) == TURNING).tolist():
        return row, col
    return None
