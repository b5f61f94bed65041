"""The palette. No meaning rests on hue alone: shape, lightness or a label always carries it too."""

#: Red, green, blue and perhaps opacity, each from 0 to 255.
Colour = tuple[int, ...]

BACKGROUND = (17, 20, 27)
PANEL = (29, 34, 45)
RAISED = (45, 52, 68)
HOVERED = (62, 71, 92)
TEXT = (234, 237, 243)
MUTED = (152, 162, 180)
FAINT = (88, 97, 116)
ACCENT = (255, 200, 74)
#: A player's own policy is violet. The judge's move is green, and a mistake red.
ADVICE = (204, 170, 255)
GOOD, BAD = (84, 214, 148), (255, 112, 100)
#: The same two, dark enough to stand on wood and to carry white signs.
GOOD_MARK, BAD_MARK = (0, 138, 82), (208, 32, 32)
BLACK = (0, 0, 0)
WHITE = (255, 255, 255)

WOOD = (226, 190, 132)
WOOD_INK = (106, 78, 42)
STONES = ((238, 238, 234), (28, 30, 36))
STONE_MARK = (226, 62, 44)
HEAT = (84, 36, 170)

SQUARES = ((36, 42, 55), (42, 49, 64))
#: By side and strength: the weakest is the darkest, as in the original.
PIECES = (
    {1: (140, 32, 36), 2: (200, 52, 46), 4: (248, 116, 92), 8: (255, 190, 168)},
    {1: (28, 66, 152), 2: (38, 108, 222), 4: (92, 166, 255), 8: (184, 220, 255)},
)
ARMIES = (PIECES[0][4], PIECES[1][4])


def faded(colour: Colour, opacity: float) -> Colour:
    return (*colour[:3], round(255 * opacity))


def mixed(start: Colour, end: Colour, share: float) -> Colour:
    return tuple(round(a + (b - a) * share) for a, b in zip(start, end, strict=True))
