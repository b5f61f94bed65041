"""The rules, with diagrams. Quark's are played by the game itself, so they cannot disagree."""

import functools
from collections.abc import Callable

import numpy as np
from pygame import FRect

from quintaquark.baselines.quinta.classic import NAMES as TACTICS
from quintaquark.games import Quark
from quintaquark.games.quark.game import Turn
from quintaquark.games.quark.rules import SIZE
from quintaquark.viewer.drawing import quark_pieces as pieces
from quintaquark.viewer.drawing import theme
from quintaquark.viewer.drawing.canvas import Canvas
from quintaquark.viewer.drawing.quinta import paint_stone
from quintaquark.viewer.geometry import Grid

_TEXT_WIDTH = 300
_CELL = 31
_ROWS, _COLS = 3, 5
_TILES_ACROSS, _TILE = 3, (186, 172)
_TACTICS_DOWN = 5

RULES = {
    "quinta": (
        "White and Black take turns to place a stone on an empty point. The first stone goes on "
        "the centre.",
        "Five or more of your stones in a straight row win. So does your fifth captured pair.",
        "You capture a pair by placing a stone so that exactly two enemy stones lie between it "
        "and another of yours, in any of the eight directions.",
        "A full board is a draw.",
        "The classic computer does not look ahead. It plays the first of fourteen tactics that "
        "fits, and names it above the board.",
        "After QUINTA by Lester Penner, 1989.",
    ),
    "quark": (
        "Red is round and Blue is square. A piece has a strength of 1, 2, 4 or 8, and points "
        "where it faces.",
        "In your turn, rotate any of your pieces and press Ok. Then all of them act at once on "
        "the square they face.",
        "Facing an empty square, a piece moves there. Facing a friend or the wall, it stays. "
        "Facing an enemy, it attacks.",
        "An enemy falls if its attackers' strengths add up to more than its own. Attackers lose "
        "nothing and stay where they are.",
        "Capture every enemy piece to win. One piece each, of equal strength, is a draw. A game "
        "also stops at its turn limit.",
        "Left click turns a piece left, right click turns it right, and middle click turns it "
        "round. The keys Q, E and W do the same.",
        "After Quark by Daniel Egnor, 1991. Its manual does not say how the computer played, so "
        "Novice and Advanced are a reconstruction.",
    ),
}

#: Rows are split by "/". In Quinta, "o" is the stone just played and "x" one that it captures.
#: In Quark the first piece named moves, and the diagram's left edge is the board's.
DIAGRAMS = {
    "quinta": {
        "Five in a row wins.": "..X.X/OOOOo/.XX..",
        "A pair between two of yours is captured.": "...../Oxxo./.....",
        "Three are safe, and so is one.": "...../OXXXo/.....",
        "Moving in between is safe too.": "...../XOoX./.....",
    },
    "quark": {
        "A piece in the open cannot stand still.": ". . / . R4R . R2D",
        "Of two that face one square, the stronger moves.": ". / . R2R . R8L",
        "The wall or a friend holds a piece still.": "R8L / R8L / R8U",
        "A ring of friends stays as it is.": ". R1R R2D / . R8U R4L",
        "Equal strength is a stalemate.": ". / . B8R R8L",
        "8 is more than 4: captured.": ". / . B8R R4L",
        "1 + 8 is more than 8: captured.": ". / . B1R R8U B8L",
        "1 + 1 + 1 + 2 is more than 4: captured.": ". . B1D / . B2R R4U B1L / . . B1U",
        "One turn can capture many.": ". B4R R1U / . B4R R2U / . B4R R2U",
    },
}


def draw_rules(canvas: Canvas, game: str, area: FRect) -> None:
    y = area.top + 4
    for paragraph in RULES[game]:
        y = canvas.paragraph(paragraph, (area.left, y), _TEXT_WIDTH, 13) + 12
    draw: Callable[[Canvas, Grid, str], None] = _draw_stones if game == "quinta" else _draw_turn
    for place, (caption, diagram) in enumerate(DIAGRAMS[game].items()):
        row, col = divmod(place, _TILES_ACROSS)
        left, top = area.left + _TEXT_WIDTH + 36 + col * _TILE[0], area.top + 6 + row * _TILE[1]
        draw(canvas, Grid(left, top, _CELL, _COLS), diagram)
        canvas.paragraph(caption, (left, top + _ROWS * _CELL + 8), _COLS * _CELL, 12, theme.MUTED)
    if game == "quinta":
        _draw_tactics(canvas, area.left + _TEXT_WIDTH + 36, area.top + 2 * _TILE[1] + 14)


def _draw_tactics(canvas: Canvas, left: float, top: float) -> None:
    canvas.text("The tactics, in order", (left, top), 13, bold=True)
    for rank, name in enumerate(TACTICS):
        col, row = divmod(rank, _TACTICS_DOWN)
        x, y = left + col * _TILE[0] + 15, top + 28 + 22 * row
        canvas.text(str(rank + 1), (x, y), 12, theme.MUTED, "midright")
        canvas.text(name, (x + 8, y), 12)


def _draw_stones(canvas: Canvas, grid: Grid, diagram: str) -> None:
    canvas.panel(grid.rect(0, 0).union(grid.rect(_ROWS - 1, _COLS - 1)), theme.WOOD, 6)
    for row in range(_ROWS):
        canvas.rule(grid.centre(row, -0.5), grid.centre(row, _COLS - 0.52), theme.WOOD_INK)
    for col in range(_COLS):
        canvas.rule(grid.centre(-0.5, col), grid.centre(_ROWS - 0.52, col), theme.WOOD_INK)
    for index, letter in enumerate(diagram.replace("/", "")):
        if letter != ".":
            opacity = 0.35 if letter == "x" else 1
            canvas.stamp(
                paint_stone, grid.point(index), _CELL, int(letter in "Xx"), opacity=opacity
            )
        if letter == "o":
            canvas.disc(grid.point(index), 0.17 * _CELL, theme.STONE_MARK)


@functools.cache
def played_diagram(diagram: str) -> tuple[Quark, Turn]:
    """The diagram as a position, and the turn that follows from it."""
    rows = [row.split() for row in diagram.split("/")]
    # Two distant pieces that face the wall, so that both sides have one.
    rows += [[]] * (SIZE - 1 - len(rows)) + [["R1D", ".", "B2D"]]
    layout = [" ".join(row + ["."] * (SIZE - len(row))) for row in rows]
    before = Quark(layout=layout, mover="RB".index(diagram.lstrip("./ ")[0]))
    after = before.copy()
    after.play(before.facings)
    assert after.last_turn is not None
    return before, after.last_turn


def _draw_turn(canvas: Canvas, grid: Grid, diagram: str) -> None:
    game, turn = played_diagram(diagram)
    board, facings = game.board[:_ROWS], game.facings
    pieces.draw_squares(canvas, grid, _ROWS, _COLS)
    if board[:, 0].any():
        canvas.fill(FRect(grid.left - 4, grid.top, 4, _ROWS * _CELL), theme.MUTED)
    for row, col in np.argwhere(board).tolist():
        pieces.draw_piece(canvas, grid.centre(row, col), _CELL, board[row, col], facings[row, col])
    pieces.draw_forecast(canvas, grid, turn)
