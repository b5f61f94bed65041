"""A recorded game, position by position."""

import numpy as np

from quintaquark.games.analysis import find_events
from quintaquark.games.records import Record
from quintaquark.viewer.scene import Overlay, Scene

#: Plies a second at which a game is easy to follow.
PACE = {"quinta": 2.0, "quark": 6.0}


class Replay:
    def __init__(self, record: Record) -> None:
        self.record, self.game = record, record.replay()
        self.plies = self.game.plies
        self.tactics = record.tactics or [None] * self.plies
        first, second = ("" if player == "?" else player for player in record.players)
        self.players = (first, second)

    def captures(self) -> list[int]:
        """The positions that follow a capture."""
        material = find_events(self.game).material
        plies: list[int] = (np.flatnonzero(np.diff(material, axis=0).any(1)) + 1).tolist()
        return plies

    def scene(self, ply: int, overlay: Overlay | None = None) -> Scene:
        # `at` would take back a forfeit.
        game = self.game if ply == self.plies else self.game.at(ply)
        return Scene(game, last_tactic(self.tactics[:ply]), self.players, overlay)


def last_tactic(tactics: list[str | None]) -> str | None:
    """A tactic stays on show through the other side's reply, unless that has its own."""
    return next(filter(None, reversed(tactics[-2:])), None)
