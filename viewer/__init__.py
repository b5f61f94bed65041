"""Pictures of both games: frames, video, diagrams and the window."""

import os

from quintaquark.common.errors import MissingExtraError

# SDL reads these as it loads. It would greet on standard output, and swallow SIGTERM.
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")

import pygame

# Both packages install a folder named pygame, so the one installed last overwrites the other.
if not getattr(pygame, "IS_CE", False):
    raise MissingExtraError(
        "plain pygame has replaced pygame-ce, which drawing needs: "
        "run pip uninstall pygame, then pip install --force-reinstall pygame-ce"
    )

from quintaquark.viewer.export import render_frame, save_render
from quintaquark.viewer.screen import Screen

__all__ = ["Screen", "render_frame", "save_render"]
