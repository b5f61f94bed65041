import pygame

from quintaquark.viewer.screen import ScaledWindow, has_display


def test_windows_that_outlived_pygame_do_not_take_new_ones_with_them():
    # With this many, some new windows get the addresses of old ones.
    assert has_display()
    old = [ScaledWindow("old", (40, 40)) for _ in range(100)]
    pygame.quit()
    assert has_display()
    new = [ScaledWindow("new", (40, 40)) for _ in range(100)]
    old.clear()
    assert all(display.window.title == "new" for display in new)
