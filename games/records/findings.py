"""What a parser finds in a file."""

from typing import NamedTuple

from quintaquark.games import Game
from quintaquark.games.records.record import Record


class Sound(NamedTuple):
    record: Record
    #: At its last position.
    game: Game


class Bad(NamedTuple):
    line: int
    problem: str
    #: Whether the file simply stops in the middle of this game.
    cut_off: bool = False


#: One for each game, in order.
Finding = Sound | Bad
