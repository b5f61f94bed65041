"""Anti-aliased shapes and text at any scale.

pygame draws few shapes smoothly, so each is computed once from its distance field and cached. Text
is in DejaVu Sans, which matplotlib carries, so that no installed font is needed.
"""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from importlib.metadata import distribution

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import FRect, Surface

from quintaquark.viewer.drawing.theme import BACKGROUND, TEXT, Colour
from quintaquark.viewer.geometry import Point, Viewport

_FONTS = "matplotlib/mpl-data/fonts/ttf"
#: More than any line can show. A longer text would make a needlessly huge surface.
_MAX_LETTERS = 400

ORIGIN = (0.0, 0.0)
LINE_SPACING = 1.45

Outline = tuple[Point, ...]
#: RGB, by row and column.
Pixels = NDArray[np.uint8]


@functools.lru_cache(maxsize=64)
def _open(pixels: int, bold: bool) -> pygame.Font:
    # Found without importing matplotlib, which is slow.
    name = f"{_FONTS}/DejaVuSans{'-Bold' if bold else ''}.ttf"
    return pygame.Font(str(distribution("matplotlib").locate_file(name)), max(pixels, 4))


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
def _wrapped(text: str, pixels: int, max_width: int) -> tuple[str, ...]:
    """Lines break at plain spaces only."""
    font, (first, *words) = _font(pixels, False), text.split(" ")
    lines = [first]
    for word in words:
        if font.size(_printable(f"{lines[-1]} {word}"))[0] <= max_width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return tuple(lines)


def _distances(corners: NDArray[np.complex64], at: NDArray[np.complex64]) -> NDArray[np.float32]:
    """From each of `at` to a point, a segment or a convex polygon; negative inside the last."""
    distance = np.full(at.shape, np.inf, np.float32)
    turns = np.zeros(at.shape, np.float32)
    for start, end in zip(corners, np.roll(corners, -1), strict=True):
        offset, edge = at - start, end - start
        along = offset * np.conj(edge) / max(abs(edge) ** 2, 1e-9)
        distance = np.minimum(distance, abs(offset - edge * along.real.clip(0, 1)))
        turns += np.sign(along.imag)
    return np.where(abs(turns) == len(corners), -distance, distance)


@functools.lru_cache(maxsize=4096)
def _shape(
    outline: Outline, colour: Colour, radius: float, stroke: float, blur: float, scale: float
) -> tuple[Surface, int, int]:
    """The picture, and where its corner lies from the outline's origin."""
    points = np.array(outline) * scale
    reach = (radius + blur) * scale + 1
    left, top = np.floor(points.min(0) - reach).astype(int).tolist()
    right, bottom = np.ceil(points.max(0) + reach).astype(int).tolist()
    pixels = np.arange(left, right + 1)[:, None] + 1j * np.arange(top, bottom + 1)
    corners = points[:, 0] + 1j * points[:, 1]
    distance = _distances(corners.astype(np.complex64), pixels.astype(np.complex64))
    distance -= radius * scale
    if stroke:
        distance = abs(distance + stroke * scale / 2) - stroke * scale / 2
    cover = (0.5 - distance / max(1, 2 * blur * scale)).clip(0, 1)
    opacity = colour[3] if len(colour) > 3 else 255
    picture = Surface(pixels.shape, pygame.SRCALPHA)
    picture.fill(colour)
    pygame.surfarray.pixels_alpha(picture)[:] = np.rint(cover * opacity)
    return picture, left, top


@functools.lru_cache(maxsize=512)
def _stamp(paint: Callable[..., None], size: float, scale: float, *details: Hashable) -> Surface:
    half = math.ceil(0.65 * size * scale)
    canvas = Canvas.transparent((2 * half + 1, 2 * half + 1), (half, half), scale)
    paint(canvas, size, *details)
    return canvas.surface


class Canvas:
    """A surface that is drawn on in the units of `geometry`."""

    def __init__(self, surface: Surface, viewport: Viewport) -> None:
        self.surface, self.viewport, self.scale = surface, viewport, viewport.scale

    @classmethod
    def blank(cls, size: Point, scale: float = 1, colour: Colour = BACKGROUND) -> "Canvas":
        # Even sides, as video needs.
        surface = Surface([2 * round(side * scale / 2) for side in size], depth=32)
        surface.fill(colour)
        return cls(surface, Viewport(scale))

    @classmethod
    def transparent(cls, pixels: Point, origin: Point, scale: float = 1) -> "Canvas":
        return cls(Surface(pixels, pygame.SRCALPHA), Viewport(scale, *origin))

    def pixels(self) -> Pixels:
        width, height = self.surface.get_size()
        data = bytearray(pygame.image.tobytes(self.surface, "RGB"))
        return np.frombuffer(data, np.uint8).reshape(height, width, 3)

    def shape(
        self,
        at: Point,
        outline: Outline,
        colour: Colour,
        radius: float = 0,
        stroke: float = 0,
        blur: float = 0,
    ) -> None:
        """A convex outline about `at`, grown by `radius`. With `stroke`, only its border."""
        picture, left, top = _shape(outline, colour, radius, stroke, blur, self.scale)
        x, y = self.viewport.to_pixels(at)
        self.surface.blit(picture, (x + left, y + top))

    def disc(self, at: Point, radius: float, colour: Colour, stroke: float = 0) -> None:
        self.shape(at, (ORIGIN,), colour, radius, stroke)

    def square(self, at: Point, side: float, colour: Colour, stroke: float = 0) -> None:
        radius = side / 5
        half = side / 2 - radius
        corners = ((-half, -half), (half, -half), (half, half), (-half, half))
        self.shape(at, corners, colour, radius, stroke)

    def line(self, start: Point, end: Point, width: float, colour: Colour) -> None:
        (x, y), (to_x, to_y) = self.viewport.to_pixels(start), self.viewport.to_pixels(end)
        span = ((to_x - x) / self.scale, (to_y - y) / self.scale)
        self.shape(start, (ORIGIN, span), colour, width / 2)

    def curve(self, points: Sequence[Point], width: float, colour: Colour) -> None:
        """A line through many points, made of thin ones side by side."""
        if len(points) > 1:
            pixels = np.array([self.viewport.to_pixels(point) for point in points])
            reach = max(width * self.scale - 1, 0) / 2
            for shift in np.linspace(-reach, reach, 1 + math.ceil(2 * reach)):
                for offset in ((shift, 0), (0, shift)):
                    pygame.draw.aalines(self.surface, colour, False, (pixels + offset).tolist())

    def polygon(self, points: Sequence[Point], colour: Colour, within: FRect) -> None:
        """Filled and opaque, with hard edges, and only where it lies `within` a rectangle."""
        self.surface.set_clip(self._area(within))
        pygame.draw.polygon(self.surface, colour, [self.viewport.to_pixels(at) for at in points])
        self.surface.set_clip(None)

    def stamp(
        self,
        paint: Callable[..., None],
        at: Point,
        size: float,
        *details: Hashable,
        opacity: float = 1,
    ) -> None:
        """What `paint(canvas, size, *details)` draws about the origin, drawn once and reused."""
        picture = _stamp(paint, size, self.scale, *details)
        if opacity < 1:
            picture = picture.copy()
            picture.set_alpha(round(255 * opacity))
        self.surface.blit(picture, picture.get_rect(center=self.viewport.to_pixels(at)))

    def _area(self, rect: FRect) -> pygame.Rect:
        left, top = self.viewport.to_pixels(rect.topleft)
        right, bottom = self.viewport.to_pixels(rect.bottomright)
        return pygame.Rect(left, top, right - left, bottom - top)

    def fill(self, rect: FRect, colour: Colour) -> None:
        area = self._area(rect)
        if len(colour) == 3:
            self.surface.fill(colour, area)
        else:
            veil = Surface(area.size, pygame.SRCALPHA)
            veil.fill(colour)
            self.surface.blit(veil, area)

    def rule(self, start: Point, end: Point, colour: Colour, weight: float = 1) -> None:
        """A crisp horizontal or vertical line, drawn rightwards or downwards."""
        (x, y), (to_x, to_y) = self.viewport.to_pixels(start), self.viewport.to_pixels(end)
        width = max(1, int(weight * self.scale))
        area = (x - width // 2, y - width // 2, to_x - x + width, to_y - y + width)
        self.surface.fill(colour, area)

    def panel(
        self, rect: FRect, colour: Colour, radius: float = 10, border: Colour | None = None
    ) -> None:
        """An opaque rectangle with round corners."""
        area, corner = self._area(rect), int(radius * self.scale)
        if border:
            self._rounded(area, border, corner)
            inset = max(1, round(1.5 * self.scale))
            area, corner = area.inflate(-2 * inset, -2 * inset), corner - inset
        self._rounded(area, colour, corner)

    def _rounded(self, area: pygame.Rect, colour: Colour, corner: int) -> None:
        corner = max(0, min(corner, (min(area.size) - 1) // 2))
        disc, left, top = _shape((ORIGIN,), colour, corner + 0.5, 0, 0, 1)
        for x in (area.left + corner, area.right - 1 - corner):
            for y in (area.top + corner, area.bottom - 1 - corner):
                self.surface.blit(disc, (x + left, y + top))
        self.surface.fill(colour, area.inflate(0, -2 * corner))
        for y in (area.top, area.bottom - corner):
            self.surface.fill(colour, (area.left + corner, y, area.width - 2 * corner, corner))

    def text(
        self,
        text: str,
        at: Point,
        size: float = 12,
        colour: Colour = TEXT,
        anchor: str = "midleft",
        *,
        bold: bool = False,
        width: float | None = None,
    ) -> float:
        """One line, shortened to `width`, with that corner or edge at `at`. Returns its width."""
        limit = None if width is None else int(width * self.scale)
        picture = line_of_text(text, round(size * self.scale), colour, bold, limit)
        self.surface.blit(picture, picture.get_rect(**{anchor: self.viewport.to_pixels(at)}))
        return picture.get_width() / self.scale

    def measure(self, text: str, size: float, *, bold: bool = False) -> float:
        return _font(round(size * self.scale), bold).size(_printable(text))[0] / self.scale

    def wrap(self, text: str, width: float, size: float) -> tuple[str, ...]:
        return _wrapped(text, round(size * self.scale), int(width * self.scale))

    def paragraph(
        self,
        text: str,
        at: Point,
        width: float,
        size: float = 12,
        colour: Colour = TEXT,
        max_lines: int | None = None,
    ) -> float:
        """Wrapped text from its top left corner. Returns where its bottom lies."""
        (x, y), lines = at, self.wrap(text, width, size)
        if max_lines and len(lines) > max_lines:
            lines = (*lines[: max_lines - 1], " ".join(lines[max_lines - 1 :]))
        for line in lines:
            self.text(line, (x, y), size, colour, "topleft", width=width)
            y += size * LINE_SPACING
        return y
