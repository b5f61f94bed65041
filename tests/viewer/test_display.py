import subprocess
import sys

import pygame
import pytest

from quintaquark.viewer.screen import ScaledWindow, has_display
from tests.viewer.helpers import PATIENCE


def test_windows_that_outlived_pygame_do_not_take_new_ones_with_them():
    # With this many, some new windows get the addresses of old ones.
    assert has_display()
    old = [ScaledWindow("old", (40, 40)) for _ in range(100)]
    pygame.quit()
    assert has_display()
    new = [ScaledWindow("new", (40, 40)) for _ in range(100)]
    old.clear()
    assert all(display.window.title == "new" for display in new)


PONDERER = """
import atexit, signal, time, pygame

class Ponderer:
    def __init__(self, game, seed):
        atexit.register(print, "tidied up")
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def reset(self, seed=None):
        pass

    def act(self, game):
        {}
        time.sleep(3600)
"""


@pytest.mark.parametrize(
    ("end", "status"),
    [
        ("pygame.event.post(pygame.Event(pygame.QUIT))", 0),
        ("time.sleep(0.5); signal.raise_signal(signal.SIGINT)", 130),
    ],
)
def test_closing_the_window_does_not_wait_for_a_player(end, status, tmp_path):
    (tmp_path / "ponderer.py").write_text(PONDERER.format(end))
    program = [sys.executable, "-c", "from quintaquark.cli import main; main()"]
    command = [*program, "play", "quinta", "--first", "ponderer:Ponderer"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (ended.returncode, ended.stdout) == (status, "tidied up\n")
