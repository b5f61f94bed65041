"""Windows on the screen: a resizable one whose content is scaled to fit, and human mode."""

import contextlib
import functools
import os
import time
import weakref
from collections.abc import Iterator

import pygame

from quintaquark.games import Game
from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.canvas import Canvas
from quintaquark.viewer.drawing.page import draw_frame
from quintaquark.viewer.geometry import FRAME, Point, Square, Viewport
from quintaquark.viewer.scene import Scene

_LARGEST_START, _SMALLEST = 1.25, 0.5

_POLL_SECONDS = 0.02
#: In Quark's sequential encoding, this many pieces are turned in the time of one position.
_PIECES_PER_FRAME = 16
#: The process has one queue of events, so whichever screen reads it serves them all.
_OPEN: "weakref.WeakSet[Screen]" = weakref.WeakSet()


@contextlib.contextmanager
def quiet_drivers() -> Iterator[None]:
    """As SDL tries each driver, the missing ones complain straight to standard error."""
    stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123 - a device, not a path
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def has_display() -> bool:
    """Whether a window would be seen, or an invisible one was asked for by name."""
    try:
        with quiet_drivers():
            pygame.display.init()
    except pygame.error:
        return False
    driver = pygame.display.get_driver()
    return driver not in ("dummy", "offscreen") or driver == os.environ.get("SDL_VIDEODRIVER")


def _destroy(reference: "weakref.ref[ScaledWindow]") -> None:
    if display := reference():
        display.window.destroy()


class ScaledWindow:
    def __init__(self, title: str, units: Point) -> None:
        desktop = pygame.display.get_desktop_sizes()[0]
        scale = min(_LARGEST_START, 0.9 * Viewport.fitting(units, desktop).scale)
        size = [round(side * scale) for side in units]
        self.units = units
        self.window = pygame.Window(title, size, resizable=True, allow_high_dpi=True)
        self.window.minimum_size = (int(units[0] * _SMALLEST), int(units[1] * _SMALLEST))
        # A window collected after `pygame.quit()` frees a stale address: perhaps a newer window's.
        pygame.register_quit(functools.partial(_destroy, weakref.ref(self)))

    def to_units(self, pointer: Point) -> Point:
        # On a dense screen the pointer is measured as the window is, not as its surface is.
        return Viewport.fitting(self.units, self.window.size).to_units(pointer)

    def cleared(self) -> Canvas:
        surface = self.window.get_surface()
        surface.fill(theme.BACKGROUND)
        return Canvas(surface, Viewport.fitting(self.units, surface.get_size()))


class Screen:
    """A window that shows at most `fps` positions a second.

    Once it is closed, or where there is no display, `show` returns at once and the program goes on.

    Args:
        fps: The most positions a second, or 0 for no limit.
    """

    def __init__(self, fps: float = 4) -> None:
        self.fps = fps
        self.closed = False
        self._display: ScaledWindow | None = None
        self._scene: Scene | None = None
        self._due = 0.0

    def show(
        self,
        game: Game,
        tactic: str | None = None,
        *,
        agent: int | None = None,
        opponent: str = "opponent",
        turning: Square | None = None,
        sight: tuple[int, int, int] | None = None,
    ) -> None:
        """Draw a position, once the last one has had its time.

        Args:
            game: The position.
            tactic: As in `render_frame`.
            agent: As in `render_frame`.
            opponent: As in `render_frame`.
            turning: As in `render_frame`. Within a turn, each such frame gets a sixteenth of the
                usual time.
            sight: As in `render_frame`.
        """
        if not self.closed and self._display is None:
            self.closed = not has_display()
            self._display = None if self.closed else ScaledWindow(game.name.capitalize(), FRAME)
            _OPEN.add(self)
        self._wait()
        same_turn = turning and self._scene and self._scene.game.plies == game.plies
        fps = self.fps * (_PIECES_PER_FRAME if same_turn else 1)
        self._due = time.monotonic() + (1 / fps if fps > 0 else 0)
        scene = Scene(game.copy(), tactic, turning=turning, sight=sight)
        self._scene = scene.seen_by(agent, opponent)
        self._draw()

    def close(self) -> None:
        """Close the window for good."""
        if self._display:
            self._display.window.destroy()
        self._display, self.closed = None, True
        _OPEN.discard(self)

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
            draw_frame(self._display.cleared(), self._scene)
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
