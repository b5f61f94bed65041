"""Opening the window, and its loop: events go to a view, and its page goes to the screen."""

import atexit
import contextlib
import functools
import math
import os
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait

import numpy as np
import pygame
from numpy.typing import NDArray

from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.specs import Spec
from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike
from quintaquark.games import Game, UsageError
from quintaquark.games.records import read_records
from quintaquark.viewer.drawing.page import POINTER_TIP, draw_page, pointer_picture
from quintaquark.viewer.screen import ScaledWindow, has_display, quiet_drivers
from quintaquark.viewer.window.background import Adviser, Analyst
from quintaquark.viewer.window.game_list import GameList
from quintaquark.viewer.window.play import HUMAN, LiveGame, PlayView
from quintaquark.viewer.window.review import PLAY_VIEWS, ReviewView, review_of
from quintaquark.viewer.window.view import ENTER, LEFT, MIDDLE, RIGHT, View

_FRAME_RATE = 60
#: Drawing every frame would starve the work that is waited for.
_BUSY_REDRAW_SECONDS = 0.2
_KEY_REPEAT_MS = (400, 60)
#: At exit, work in the background has so long to end by itself.
_PARTING_SECONDS = 0.5
_COMMAND = pygame.KMOD_CTRL | pygame.KMOD_META

_SAMPLE_RATE = 44_100
#: Notes as (hertz, seconds).
TUNES = {
    "move": ((660, 0.07),),
    "capture": ((784, 0.08), (523, 0.14)),
    "refusal": ((196, 0.14),),
    "end": ((523, 0.12), (659, 0.12), (784, 0.12), (1047, 0.35)),
}


def play(
    game: Game,
    first: Spec,
    second: Spec | None,
    seed: int | None,
    *,
    layout: PathLike | None,
    load: PathLike | None,
    own_start: bool,
) -> None:
    """Play until the window is closed. Each side is "human" or a player spec.

    With `own_start`, the start that the user last chose in the window replaces that of `game`.
    """
    with _worker() as worker:
        start = game if layout is None else PLAY_VIEWS[game.name].with_layout(game, layout)
        view = play_view(worker, start, first, second, seed)
        if own_start:
            view.use_own_start()
        if load is not None:
            view.reload(load)
        _show(view)


def review(
    path: PathLike, index: int, player: Spec | None, judge: Spec | None, lost_by: str | None
) -> None:
    """Step through the games of a file until the window is closed."""
    games = GameList(read_records(path), path, index, lost_by)
    # The judge has a thread to itself, so that no player waits for it.
    with _worker() as worker, _worker() as judges_worker:
        _show(review_view(games, player, judge, worker, judges_worker))


@contextlib.contextmanager
def _worker() -> Iterator[Executor]:
    """A thread that nobody waits for once the window is closed: a player may think for an hour."""
    worker = ThreadPoolExecutor(1)

    def release(status: int) -> None:
        # Python joins its threads before it runs `atexit`'s handlers. Only this hook comes earlier.
        threading._register_atexit(_abandon, worker.submit(lambda: None), status)  # type: ignore[attr-defined]
        worker.shutdown(wait=False)

    try:
        yield worker
    except KeyboardInterrupt:
        release(130)
        raise
    release(0)


def _abandon(last_job: Future[None], status: int) -> None:
    """No thread can be stopped, and a daemon that is inside torch would abort the process."""
    if wait([last_job], _PARTING_SECONDS).not_done:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(status)


def play_view(
    worker: Executor, game: Game, first: Spec, second: Spec | None, seed: int | None
) -> PlayView:
    if seed is not None:
        whole_number("seed", seed, 0)
    if second is None:
        second = "advanced" if _is_human(first) else HUMAN
    humans = [_is_human(first), _is_human(second)]
    named = [Entrant(spec, game) for spec in (first, second) if not _is_human(spec)]
    # A person's seat goes to their opponent whenever the computer takes it over.
    computers = (2 * (named or [Entrant("advanced", game)]))[:2]
    return PLAY_VIEWS[game.name](LiveGame(game, humans, computers, worker, seed), review_of)


def review_view(
    games: GameList,
    player: Spec | None,
    judge: Spec | None,
    worker: Executor,
    judges_worker: Executor,
) -> ReviewView:
    game = games.records[games.first].replay()
    adviser = None if player is None else Adviser(player, game, worker)
    if adviser:
        games.suggest_agent(adviser.name)
    analyst = None if judge is None else Analyst(judge, game, judges_worker)
    return ReviewView(games, adviser, analyst, worker)


def _is_human(spec: Spec) -> bool:
    return isinstance(spec, str) and spec.strip().lower() == HUMAN


def _show(view: View) -> None:
    if not has_display():
        view.close()
        raise UsageError(
            "there is no display to open a window on: to watch a recorded game, use "
            "quintaquark render FILE --out game.gif"
        )
    App(view).run()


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
        self.display, self.speaker = ScaledWindow(view.title, view.size), Speaker()
        self.pointer_side: int | None = None
        self._next_draw = 0.0
        self._keys_down: set[int] = set()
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
        animating = self.view.progress() < 1
        rest = 0 if animating else _BUSY_REDRAW_SECONDS if self.view.busy else math.inf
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
                view.key(_key_name(event), held=event.key in self._keys_down)
                self._keys_down.add(event.key)
            case pygame.KEYUP:
                self._keys_down.discard(event.key)
            case pygame.TEXTINPUT:
                view.write(event.text)

    def _follow(self) -> None:
        view, successor = self.view, self.view.successor
        if successor is None:
            self.open = False
        elif successor is not view:
            view.close()
            view.successor, self.view = view, successor
            self.display.window.title, self.display.units = successor.title, successor.size

    def _colour_pointer(self, side: int | None) -> None:
        self.pointer_side = side
        # Some video drivers have no pointer to change.
        with contextlib.suppress(pygame.error):
            if side is None:
                pygame.mouse.set_cursor(pygame.SYSTEM_CURSOR_ARROW)
            else:
                pygame.mouse.set_cursor(pygame.Cursor(POINTER_TIP, pointer_picture(side)))


def waveform(tune: str) -> NDArray[np.int16]:
    notes = []
    for hertz, seconds in TUNES[tune]:
        times = np.arange(round(_SAMPLE_RATE * seconds)) / _SAMPLE_RATE
        # Each note rises from silence and returns to it, or the speaker would click.
        envelope = np.minimum(times / 0.004, 1) * (1 - times / seconds) ** 2
        notes.append(envelope * np.sin(2 * np.pi * hertz * times))
    return (0.25 * np.iinfo(np.int16).max * np.concatenate(notes)).astype(np.int16)


class Speaker:
    """Plays synthesised tones. Where there is no sound device, it is silent."""

    @functools.cached_property
    def tones(self) -> dict[str, pygame.Sound]:
        try:
            with quiet_drivers():
                pygame.mixer.init(_SAMPLE_RATE, size=-16, channels=1, allowedchanges=0)
        except (pygame.error, NotImplementedError):
            return {}
        return {tune: pygame.Sound(buffer=waveform(tune).tobytes()) for tune in TUNES}

    def play(self, tune: str) -> None:
        if tune in self.tones:
            self.tones[tune].play()
