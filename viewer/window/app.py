"""The window's loop: events go to a view, and its page goes to the screen."""

import contextlib
import math
import time

import pygame

from quintaquark.viewer.display import Display
from quintaquark.viewer.drawing.page import POINTER_TIP, draw_page, pointer_picture
from quintaquark.viewer.geometry import WINDOW
from quintaquark.viewer.window.sound import Speaker
from quintaquark.viewer.window.view import ENTER, LEFT, MIDDLE, RIGHT, View

_FRAME_RATE = 60
#: Drawing every frame would starve the work that is waited for.
_BUSY_REDRAW_SECONDS = 0.2
_KEY_REPEAT_MS = (400, 60)
_COMMAND = pygame.KMOD_CTRL | pygame.KMOD_META


def _key_name(event: pygame.Event) -> str:
    held = getattr(event, "mod", 0)
    prefix = "ctrl+" if held & _COMMAND else "shift+" if held & pygame.KMOD_SHIFT else ""
    return prefix + (ENTER if event.key == pygame.K_KP_ENTER else pygame.key.name(event.key))


def _mouse_button(event: pygame.Event) -> int:
    """A trackpad has one button, so Shift makes it the right one and Ctrl or Alt the middle."""
    held = pygame.key.get_mods() if event.button == LEFT else 0
    if held & pygame.KMOD_SHIFT:
        return RIGHT
    return MIDDLE if held & (_COMMAND | pygame.KMOD_ALT) else int(event.button)


class App:
    def __init__(self, view: View) -> None:
        self.view, self.open = view, True
        self.display, self.speaker = Display(view.title, WINDOW), Speaker()
        self.pointer_side: int | None = None
        self._next_draw = 0.0
        pygame.key.set_repeat(*_KEY_REPEAT_MS)

    def run(self) -> None:
        clock = pygame.Clock()
        try:
            while self.open:
                self.step(time.monotonic())
                clock.tick(_FRAME_RATE)
        finally:
            self.close()

    def close(self) -> None:
        self.view.close()
        self.display.window.destroy()

    def step(self, now: float) -> None:
        """One frame, drawn only if it may differ from the last."""
        events = self.update(now)
        # Asked before drawing, so that work which ends meanwhile still gets its frame.
        rest = 0 if self.view.animating else _BUSY_REDRAW_SECONDS if self.view.busy else math.inf
        if self.open and (events or rest == 0 or now >= self._next_draw):
            self.draw()
            self._next_draw = now + rest
        else:
            self._next_draw = min(self._next_draw, now + rest)

    def update(self, now: float) -> list[pygame.Event]:
        self.view.tick(now)
        events = pygame.event.get()
        for event in events:
            self._dispatch(event)
            self._follow()
        while self.view.cues:
            self.speaker.play(self.view.cues.pop(0))
        return events

    def draw(self) -> None:
        page = self.view.page()
        draw_page(self.display.cleared(), page, self.view.pointer)
        self.display.window.flip()
        if page.pointer_side != self.pointer_side:
            self._colour_pointer(page.pointer_side)

    def _dispatch(self, event: pygame.Event) -> None:
        view, to_units = self.view, self.display.to_units
        match event.type:
            case pygame.QUIT | pygame.WINDOWCLOSE:
                self.open = False
            case pygame.MOUSEMOTION:
                view.move(to_units(event.pos))
            case pygame.WINDOWLEAVE:
                view.pointer = (-1, -1)
            case pygame.MOUSEBUTTONDOWN if event.button in (LEFT, MIDDLE, RIGHT):
                view.press(to_units(event.pos), _mouse_button(event))
            case pygame.MOUSEBUTTONUP if event.button in (LEFT, MIDDLE, RIGHT):
                view.on_release(to_units(event.pos))
            case pygame.MOUSEWHEEL if not view.dialog:
                view.on_wheel(event.y)
            case pygame.KEYDOWN:
                view.key(_key_name(event))
            case pygame.TEXTINPUT:
                view.write(event.text)

    def _follow(self) -> None:
        view, successor = self.view, self.view.successor
        if successor is None:
            self.open = False
        elif successor is not view:
            view.close()
            view.successor, self.view = view, successor
            self.display.window.title = successor.title

    def _colour_pointer(self, side: int | None) -> None:
        self.pointer_side = side
        # Some video drivers have no pointer to change.
        with contextlib.suppress(pygame.error):
            if side is None:
                pygame.mouse.set_cursor(pygame.SYSTEM_CURSOR_ARROW)
            else:
                pygame.mouse.set_cursor(pygame.Cursor(POINTER_TIP, pointer_picture(side)))
