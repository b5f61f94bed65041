"""A turn of Quark in the making."""

from collections.abc import Collection

import numpy as np

from quintaquark.games import Quark
from quintaquark.games.quark.rules import FACINGS
from quintaquark.games.rules import Int8s
from quintaquark.viewer.geometry import Square


class Plan:
    def __init__(self, game: Quark) -> None:
        self.facings = game.facings
        #: The mover's squares.
        self.pieces = {(row, col) for row, col in np.argwhere(game.legal_mask()[..., 1]).tolist()}
        self.selection: set[Square] = set()
        #: The facings before each change.
        self.history: list[Int8s] = []

    def group_of(self, square: Square | None) -> set[Square]:
        """What turns when this square does: the whole selection, if the square is part of it."""
        return self.selection if square in self.selection else self.pieces & {square}

    def rotate(self, squares: Collection[Square], quarter_turns: int) -> None:
        self._set({square: self.facings[square] + quarter_turns for square in squares})

    def face(self, squares: Collection[Square], facing: int) -> None:
        self._set(dict.fromkeys(squares, facing))

    def adopt(self, move: Int8s) -> None:
        self._set({square: move[square] for square in self.pieces})

    def undo(self) -> None:
        self.facings = self.history.pop()

    def _set(self, changes: dict[Square, int]) -> None:
        facings = self.facings.copy()
        for square, facing in changes.items():
            facings[square] = facing % FACINGS
        if not np.array_equal(facings, self.facings):
            self.history.append(self.facings)
            self.facings = facings
