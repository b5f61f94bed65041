import gc

import pygame

from quintaquark.viewer.display import Display, has_display


def test_a_window_that_outlived_pygame_does_not_take_a_new_one_with_it(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    for _ in range(20):
        assert has_display()
        old = Display("old", (100, 100))
        pygame.quit()
        assert has_display()
        new = Display("new", (100, 100))
        size = new.window.size
        del old
        gc.collect(0)
        assert new.cleared().surface.get_size() == size
        new.window.destroy()
    pygame.quit()
