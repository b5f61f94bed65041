"""Pictures of both games: frames, video, diagrams and the window."""

import os

# SDL reads these as it loads. It would greet on standard output, and swallow SIGTERM.
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")

from quintaquark.viewer.export import render_frame, save_render
from quintaquark.viewer.screen import Screen

__all__ = ["Screen", "render_frame", "save_render"]
