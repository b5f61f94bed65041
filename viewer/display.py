"""A resizable window whose content is scaled to fit."""

import contextlib
import functools
import os
import weakref
from collections.abc import Iterator

import pygame

from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.canvas import Canvas
from quintaquark.viewer.geometry import Point, Viewport

_LARGEST_START, _SMALLEST = 1.25, 0.5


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


def _destroy(reference: "weakref.ref[Display]") -> None:
    if display := reference():
        display.window.destroy()


class Display:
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
