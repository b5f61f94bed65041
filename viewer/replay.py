"""A recorded game position by position, and what a player makes of each position."""

import math

import numpy as np

from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.player import certainty
from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike
from quintaquark.games import Game, UsageError
from quintaquark.games.analysis import find_events
from quintaquark.games.records import Record, read_records
from quintaquark.viewer.scene import Opinion, Scene


class RecordedGame:
    def __init__(self, record: Record) -> None:
        self.record, self.game = record, record.replay()
        self.plies = self.game.plies
        self.tactics = record.tactics or [None] * self.plies
        first, second = ("" if player == "?" else player for player in record.players)
        self.players = (first, second)
        self._cursor: tuple[Game | None, Game] = None, self.game.at(0)

    def captures(self) -> list[int]:
        """The positions that follow a capture."""
        material = find_events(self.game).material
        plies: list[int] = (np.flatnonzero(np.diff(material, axis=0).any(1)) + 1).tolist()
        return plies

    def scene(self, ply: int) -> Scene:
        """The position after `ply` moves. Going through them in order takes one move each."""
        before, game = self._cursor
        if ply != game.plies:
            before = game if ply == game.plies + 1 else self.game.at(ply - 1) if ply else None
            game = before.copy() if before else self.game.at(0)
            if before:
                game.play(game.parse_move(self.record.moves[ply - 1]))
            self._cursor = before, game
        # Only the whole game holds a forfeit.
        shown = self.game if ply == self.plies else game
        return Scene(shown, last_tactic(self.tactics, ply), self.players, before=before)


def last_tactic(tactics: list[str | None], ply: int) -> str | None:
    """A tactic stays on show through the other side's reply, unless that has its own."""
    return next(filter(None, reversed(tactics[max(ply - 2, 0) : ply])), None)


def record_at(path: PathLike, index: int) -> Record:
    """The game at `index`, counted from 0. The file is read no further."""
    whole_number("the index", index, 0)
    count = 0
    for record in read_records(path):
        if count == index:
            return record
        count += 1
    raise no_such_game(path, index, count)


def no_such_game(path: PathLike, index: int, count: int) -> UsageError:
    if not count:
        return UsageError(f"{path} holds no games: give a file of records or PGN")
    return UsageError(f"{path} has no game {index}: give an index from 0 to {count - 1}")


def opinion_of(player: Entrant, game: Game) -> Opinion | None:
    """Its probabilities, or else its tactic's candidates, or else just the move it would make."""
    if game.over:
        return None
    move, tactic, value, policy, details = player.review(game)
    shown = certainty(game, move) if policy is None else policy
    if isinstance(details, dict):
        return Opinion(shown, value, tactic, details)
    if details is not None:
        shown[details] = 1 / len(details)
    return Opinion(shown, value, tactic)


def value_of(opinion: Opinion | None) -> float:
    return math.nan if opinion is None or opinion.value is None else opinion.value
