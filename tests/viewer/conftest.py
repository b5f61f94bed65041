from concurrent.futures import ThreadPoolExecutor

import pygame
import pytest

from quintaquark.games import make_game
from quintaquark.games.records import read_records
from quintaquark.viewer.window.app import play_view, review_view
from quintaquark.viewer.window.game_list import GameList
from tests.viewer.helpers import User


@pytest.fixture(autouse=True)
def _invisible_devices(monkeypatch, tmp_path):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    monkeypatch.setattr("platformdirs.user_config_path", lambda name, **_: tmp_path / "config")
    monkeypatch.chdir(tmp_path)
    yield
    pygame.quit()


@pytest.fixture
def worker():
    with ThreadPoolExecutor(1) as worker:
        yield worker


@pytest.fixture
def play(worker):
    def open_window(game, first="human", second=None, seed=0):
        start = make_game(game) if isinstance(game, str) else game
        return User(play_view(worker, start, first, second, seed), worker)

    return open_window


@pytest.fixture
def review(worker):
    def open_window(path, index=0, player=None, judge=None, lost_by=None):
        games = GameList(read_records(path), path, index, lost_by)
        return User(review_view(games, player, judge, worker, worker), worker)

    return open_window
