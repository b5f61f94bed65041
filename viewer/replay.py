"""A recorded game, position by position."""

from quintaquark.games.records import Record
from quintaquark.viewer.scene import Overlay, Scene


class Replay:
    def __init__(self, record: Record) -> None:
        self.record, self.game = record, record.replay()
        self.plies = self.game.plies
        first, second = ("" if player == "?" else player for player in record.players)
        self.players = (first, second)

    def scene(self, ply: int, overlay: Overlay | None = None) -> Scene:
        # `at` would take back a forfeit.
        game = self.game if ply == self.plies else self.game.at(ply)
        return Scene(game, last_tactic(self.record.tactics[:ply]), self.players, overlay)


def last_tactic(tactics: list[str | None]) -> str | None:
    """A tactic stays on show through the other side's reply, unless that has its own."""
    return next(filter(None, reversed(tactics[-2:])), None)
