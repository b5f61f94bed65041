"""A person at the window, and players and games for the viewer's tests."""

import functools
import threading

import numpy as np
import pygame

from quintaquark.baselines import Assessment, load_player
from quintaquark.games import Quark, make_game
from quintaquark.games.records import Record
from quintaquark.viewer.geometry import Grid, Viewport
from quintaquark.viewer.window.app import App

PATIENCE = 120
_MODIFIERS = {"ctrl": pygame.KMOD_LCTRL, "shift": pygame.KMOD_LSHIFT}


class User:
    """Posts the events that a mouse and keyboard would, under a clock of its own."""

    def __init__(self, view, worker):
        pygame.display.init()
        self.app, self.worker, self.now = App(view), worker, 0.0
        self.app.step(self.now)

    @property
    def view(self):
        return self.app.view

    @property
    def game(self):
        return self.page.scene.game

    @property
    def page(self):
        return self.view.page()

    def post(self, kind, **details):
        pygame.event.post(pygame.Event(kind, **details))
        self.app.update(self.now)

    def _pixel(self, at):
        return Viewport.fitting(self.view.size, self.app.display.window.size).to_pixels(at)

    def point_at(self, at):
        self.post(pygame.MOUSEMOTION, pos=self._pixel(at))

    def drag(self, start, end, button=1):
        self.post(pygame.MOUSEBUTTONDOWN, pos=self._pixel(start), button=button)
        self.point_at(end)
        self.post(pygame.MOUSEBUTTONUP, pos=self._pixel(end), button=button)

    def click(self, at, button=1):
        self.drag(at, at, button)

    def square(self, row, col):
        return Grid.of(self.game).centre(row, col)

    def place(self, points, button=1):
        for name in points.split():
            self.click(Grid.of(self.game).point(self.game.parse_move(name)), button)

    def button(self, label):
        [button] = [button for button in self.view.buttons if button.label == label]
        return button

    def press(self, *labels):
        for label in labels:
            self.click(self.button(label).rect.center)

    def key(self, *names, release=True):
        for name in names:
            held, _, key = name.rpartition("+")
            self.post(pygame.KEYDOWN, key=pygame.key.key_code(key), mod=_MODIFIERS.get(held, 0))
            if release:
                self.post(pygame.KEYUP, key=pygame.key.key_code(key))

    def answer(self, label, text):
        self.press(label)
        self.post(pygame.TEXTINPUT, text=str(text))
        self.key("return")

    def wait(self, seconds=1):
        """Each second is long enough for the computer to make one move."""
        for _ in range(seconds):
            self.app.update(self.now)
            self.view.page()
            self.worker.submit(lambda: None).result(PATIENCE)
            while getattr(self.view, "adviser", None) and self.view.adviser.busy:
                self.worker.submit(lambda: None).result(PATIENCE)
            self.now += 1
            self.app.update(self.now)

    def look(self):
        self.app.draw()
        return pygame.surfarray.array3d(self.app.display.window.get_surface()).swapaxes(0, 1)


class Scripted:
    name = "scripted"

    def __init__(self, act):
        self.act, self.resets = act, 0

    def reset(self, seed=None):
        self.resets += 1


class Slow(Scripted):
    """Thinks until it is released."""

    def __init__(self, game):
        self.started, self.release = threading.Event(), threading.Event()
        self._player = load_player("novice", game)
        super().__init__(self._think)

    def _think(self, game):
        self.started.set()
        self.release.wait(PATIENCE)
        return self._player.act(game)


class Assessor(Scripted):
    """Favours the last legal choice, and grows more hopeful with each ply."""

    def __init__(self):
        super().__init__(lambda game: load_player("novice", game).act(game))

    def assess(self, game):
        mask = game.legal_mask()
        weights = mask * np.geomspace(1e-30 if mask.ndim == 1 else 0.1, 1, mask.shape[-1])
        return Assessment(weights / weights.sum(-1, keepdims=True), game.plies / 100)


def quinta_after(points, **options):
    game = make_game("quinta", **options)
    for name in points.split():
        game.play(game.parse_move(name))
    return game


def quark_with(pieces, **options):
    board = np.zeros((16, 16), int)
    for square, piece in pieces.items():
        board[square] = piece
    return Quark(board, **options)


@functools.cache
def classic_record(name):
    game, tactics = make_game(name), []
    players = [load_player(spec, name, seed=1) for spec in ("advanced", "novice")]
    while not game.over:
        tactics.append(players[game.mover].explain(game)[0])
        game.play(players[game.mover].act(game))
    return Record.of(game, ("advanced", "novice"), tactics)
