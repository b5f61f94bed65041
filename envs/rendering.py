"""An environment's render mode. pygame is imported by the first frame that needs it."""

from typing import Any

from quintaquark.common.errors import one_of
from quintaquark.games import Game

RENDER_MODES = ["human", "rgb_array", "ansi"]
RENDER_FPS = 4


class Renderer:
    """`metadata` is the environment's own, so that a change of its `render_fps` takes effect."""

    def __init__(self, mode: str | None, metadata: dict[str, Any]) -> None:
        one_of("render_mode", mode, [None, *RENDER_MODES])
        self.mode, self.metadata = mode, metadata
        self._screen: Any = None

    def render(self, game: Game, tactic: str | None = None) -> Any:
        if self.mode is None:
            return None
        if self.mode == "ansi":
            return f"{game}\n" + (f"Tactic: {tactic}\n" if tactic else "")
        from quintaquark.viewer import Screen, render_frame

        if self.mode == "rgb_array":
            return render_frame(game, tactic)
        self._screen = self._screen or Screen()
        self._screen.fps = self.metadata["render_fps"]
        self._screen.show(game, tactic)
        return None

    def close(self) -> None:
        if self._screen is not None:
            self._screen.close()
            self._screen = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_screen": None}
