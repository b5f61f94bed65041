"""What went right and wrong in a game, judged by the rules alone."""

from typing import Any, NamedTuple, cast

import numpy as np

from quintaquark.common.jit.structs import Structs
from quintaquark.games.game import Game
from quintaquark.games.quark import events as quark
from quintaquark.games.quinta import events as quinta
from quintaquark.games.rules import Int64s

__all__ = ["Blunder", "blunders"]

#: What each kind of event means, by game.
EVENTS = {"quinta": quinta.DEFINITIONS, "quark": quark.DEFINITIONS}
#: The one kind of event that is to the mover's credit.
DOUBLE_THREAT = quinta.DOUBLE_THREAT


class Blunder(NamedTuple):
    """A move that the rules alone show to be faulty.

    Attributes:
        ply: The number of moves made before it.
        kind: "missed win" or "allowed loss" in Quinta, "missed capture" or "hanging piece" in
            Quark.
    """

    ply: int
    kind: str


class GameEvents(NamedTuple):
    #: By ply.
    movers: Int64s
    #: For each kind of event, how many each ply had.
    events: dict[str, Int64s]
    #: By position and side: captured pairs in Quinta, strength in Quark.
    material: Int64s


def blunders(game: Game) -> list[Blunder]:
    """Find the faulty moves of both sides, looking no further than the reply.

    Args:
        game: A game at its last position.

    Returns:
        The blunders, in order of play.
    """
    return sorted(
        Blunder(ply, kind)
        for kind, counts in find_events(game).events.items()
        if kind != DOUBLE_THREAT
        for ply in np.flatnonzero(counts).tolist()
    )


def find_events(game: Game) -> GameEvents:
    states = positions(game)
    return GameEvents(
        states["mover"][:-1].astype(np.int64),
        type(game).count_events(states),
        states[game.material_field].astype(np.int64),
    )


def positions(game: Game) -> Structs[Any]:
    """The start, and the position after each move."""
    cursor, codes = game.at(0), game.codes.tolist()
    # Copied as bytes: NumPy assigns records field by field, which takes longer than the move.
    rows = np.empty((len(codes) + 1, cursor.states.itemsize), np.uint8)
    rows[0] = current = cursor.states.view(np.uint8)
    for ply, code in enumerate(codes, 1):
        cursor.play_code(code)
        rows[ply] = current
    return cast(Structs[Any], rows.view(cursor.states.dtype)[:, 0])
