"""The environments' human mode."""

import time
import weakref

import pygame

from quintaquark.games import Game
from quintaquark.viewer.display import Display, has_display
from quintaquark.viewer.drawing.frame import draw_scene
from quintaquark.viewer.geometry import FRAME
from quintaquark.viewer.scene import Scene

_POLL_SECONDS = 0.02
#: The process has one queue of events, so whichever screen reads it serves them all.
_OPEN: "weakref.WeakSet[Screen]" = weakref.WeakSet()


class Screen:
    """A window that shows at most `fps` positions a second.

    Once it is closed, or where there is no display, `show` returns at once and the program goes on.
    """

    def __init__(self, fps: float = 4) -> None:
        self.fps = fps
        self.closed = False
        self._display: Display | None = None
        self._scene: Scene | None = None
        self._due = 0.0

    def show(self, game: Game, tactic: str | None = None) -> None:
        if not self.closed and self._display is None:
            self._open(game.name.capitalize())
        self._wait()
        self._due = time.monotonic() + (1 / self.fps if self.fps > 0 else 0)
        self._scene = Scene(game.copy(), tactic)
        self._draw()

    def close(self) -> None:
        if self._display:
            self._display.window.destroy()
        self._display, self.closed = None, True
        _OPEN.discard(self)

    def _open(self, title: str) -> None:
        if has_display():
            self._display = Display(title, FRAME)
            _OPEN.add(self)
        else:
            self.closed = True

    def _wait(self) -> None:
        while self._display:
            if not pygame.display.get_init():
                # Other code has quit pygame, and the window is gone with it.
                self._display, self.closed = None, True
                return
            _serve_events()
            if (left := self._due - time.monotonic()) <= 0:
                return
            time.sleep(min(left, _POLL_SECONDS))

    def _draw(self) -> None:
        if self._display and self._scene:
            draw_scene(self._display.cleared(), self._scene)
            self._display.window.flip()


def _serve_events() -> None:
    for event in pygame.event.get():
        escape = event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE
        window = getattr(event, "window", None)
        for screen in list(_OPEN):
            if screen._display is None or window not in (None, screen._display.window):
                continue
            if escape or event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
                screen.close()
            elif event.type in (pygame.WINDOWSIZECHANGED, pygame.WINDOWEXPOSED):
                screen._draw()
