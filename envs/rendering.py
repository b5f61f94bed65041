"""An environment's render modes. pygame is imported by the first frame that needs it."""

from typing import Any

import numpy as np

from quintaquark.common.errors import UsageError, one_of, whole_number
from quintaquark.games import Game
from quintaquark.games.quark.encoding import PROGRESS, TEAM_RADII, TURNING
from quintaquark.games.quark.rules import SLOTS

METADATA: dict[str, Any] = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 4}


class Renderer:
    """`metadata` is the environment's own, so that a change of it takes effect.

    Beside `render_fps`, a team's may have `render_piece`: the slot whose view is shown.
    """

    def __init__(self, mode: str | None, metadata: dict[str, Any]) -> None:
        self.metadata = metadata
        self._screen: Any = None
        self.set_mode(mode)

    def set_mode(self, mode: str | None) -> None:
        one_of("render_mode", mode, [None, *METADATA["render_modes"]])
        self.close()
        self.mode = mode

    def render(self, game: Game, encoding: str, tactic: str | None = None, **marks: Any) -> Any:
        """Text, pixels or nothing, by the mode. `marks` are those of `viewer.render_frame`."""
        if self.mode is None:
            return None
        if self.mode == "ansi":
            return f"{game}\n" + (f"Tactic: {tactic}\n" if tactic else "")
        from quintaquark.viewer import Screen, render_frame

        if encoding == "sequential":
            marks["turning"] = _turning(game)
        if (slot := self.metadata.get("render_piece")) is not None:
            marks["sight"] = _sight(game, encoding, marks.get("agent", game.mover), slot)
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


def _sight(game: Any, encoding: str, side: int, slot: int) -> tuple[int, int, int] | None:
    """A piece's square and the radius of its view, or None once it has fallen."""
    if encoding not in TEAM_RADII:
        raise UsageError("only a team's pieces have views of their own: leave render_piece out")
    alive = game.states["strength"][0, side, whole_number("render_piece", slot, 0, SLOTS - 1)]
    row, col = game.square_of(side, slot)
    return (row, col, TEAM_RADII[encoding]) if alive else None


def _turning(game: Game) -> tuple[int, int] | None:
    """The square, as the board lies, of the piece that the next sequential action turns."""
    progress = game.observe(encoding="sequential")[0]["planes"][PROGRESS]
    for row, col in np.argwhere(np.rot90(progress, 2 * game.mover) == TURNING).tolist():
        return row, col
    return None
