"""Text in DejaVu Sans, which matplotlib carries, so that no installed font is needed."""

import functools
import importlib.util
from pathlib import Path

import pygame

from quintaquark.viewer.drawing.theme import Colour

#: More than any line can show. A longer text would make a needlessly huge surface.
_MAX_LETTERS = 400


def _font_file(bold: bool) -> Path | None:
    """None stands for pygame's own font."""
    matplotlib = importlib.util.find_spec("matplotlib")
    if matplotlib is None or matplotlib.origin is None:
        return None
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    path = Path(matplotlib.origin).parent / "mpl-data" / "fonts" / "ttf" / name
    return path if path.is_file() else None


@functools.lru_cache(maxsize=64)
def _open(pixels: int, bold: bool) -> pygame.Font:
    return pygame.Font(_font_file(bold), max(pixels, 4))


def _font(pixels: int, bold: bool) -> pygame.Font:
    pygame.font.init()
    try:
        _open(pixels, bold).size("")
    except pygame.error:
        # Other code in this process has quit pygame, which closes every font.
        _open.cache_clear()
    return _open(pixels, bold)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:_MAX_LETTERS])


def text_width(text: str, pixels: int, bold: bool = False) -> int:
    return _font(pixels, bold).size(_printable(text))[0]


@functools.lru_cache(maxsize=2048)
def line_of_text(
    text: str, pixels: int, colour: Colour, bold: bool, max_width: int | None
) -> pygame.Surface:
    """A text that is too wide loses its middle, since paths differ at either end."""
    font, whole = _font(pixels, bold), _printable(text)
    shown, kept = whole, len(whole) // 2
    while max_width is not None and kept > 1 and font.size(shown)[0] > max_width:
        kept -= 1
        shown = f"{whole[:kept]}…{whole[-kept:]}"
    return font.render(shown or " ", True, colour)


@functools.lru_cache(maxsize=128)
def wrapped(text: str, pixels: int, max_width: int) -> tuple[str, ...]:
    """Lines break at plain spaces only."""
    lines: list[str] = []
    for word in text.split(" "):
        if lines and text_width(f"{lines[-1]} {word}", pixels) <= max_width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return tuple(lines)
