"""What went right and wrong in a game, judged by the rules alone."""

from typing import Any, NamedTuple

import numpy as np

from quintaquark.games.game import Game
from quintaquark.games.quark import analysis as quark
from quintaquark.games.quinta import analysis as quinta
from quintaquark.games.rules import Int64s, State

__all__ = ["Blunder", "blunders"]

_ANALYSTS: dict[str, Any] = {"quinta": quinta, "quark": quark}
#: The one kind of event that is to the mover's credit.
DOUBLE_THREAT = quinta.DOUBLE_THREAT


class Blunder(NamedTuple):
    #: The index of the faulty move.
    ply: int
    #: "missed win" or "allowed loss" in Quinta, "missed capture" or "hanging piece" in Quark.
    kind: str


class GameEvents(NamedTuple):
    #: By ply.
    movers: Int64s
    #: For each kind of event, how many each ply had.
    events: dict[str, Int64s]
    #: By position and side: captured pairs in Quinta, strength in Quark.
    material: Int64s


def blunders(game: Game) -> list[Blunder]:
    """The faulty moves of both sides, in order."""
    return sorted(
        Blunder(ply, kind)
        for kind, counts in find_events(game).events.items()
        if kind != DOUBLE_THREAT
        for ply in np.flatnonzero(counts).tolist()
    )


def find_events(game: Game) -> GameEvents:
    analyst, states = _ANALYSTS[game.name], positions(game)
    return GameEvents(
        states["mover"][:-1].astype(np.int64),
        analyst.events(states),
        states[analyst.MATERIAL].astype(np.int64),
    )


def positions(game: Game) -> State:
    """The start, and the position after each move."""
    cursor = game.at(0)
    # Copied as bytes: NumPy assigns records field by field, which takes longer than the move.
    rows = np.empty((game.plies + 1, cursor.states.itemsize), np.uint8)
    rows[0] = current = cursor.states.view(np.uint8)
    for ply, code in enumerate(game.logs[0, : game.plies].tolist(), 1):
        cursor.play_code(code)
        rows[ply] = current
    return rows.view(cursor.states.dtype)[:, 0]
