"""A recorded game position by position, and what a player makes of each position."""

import math
from dataclasses import replace

import numpy as np

from quintaquark.baselines.entrant import Answer, Entrant
from quintaquark.baselines.specs import Spec, canonical_spec, is_text
from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike
from quintaquark.games import Game, UsageError
from quintaquark.games.analysis import find_events
from quintaquark.games.records import Record
from quintaquark.games.records.selection import select_games
from quintaquark.viewer.scene import Line, Scene, status

DEFAULT_JUDGE = "champion"
#: What environments call their agent in a record.
AGENT = "agent"


class RecordedGame:
    """A record as scenes."""

    def __init__(self, record: Record) -> None:
        self.record, self.game = record, record.replay()
        self.plies = self.game.plies
        self.tactics = record.tactics or [None] * self.plies

    def captures(self) -> list[int]:
        """The positions that follow a capture."""
        material = find_events(self.game).material
        plies: list[int] = (np.flatnonzero(np.diff(material, axis=0).any(1)) + 1).tolist()
        return plies

    def scene(self, ply: int) -> Scene:
        """The position after `ply` moves."""
        record, headline = self.record, None
        # Only the whole game holds a forfeit.
        game = self.game if ply == self.plies else self.game.at(ply)
        if ply == self.plies and record.winner is not None and not game.over:
            headline = f"{game.side_names[record.winner]} wins: resignation"
        tactic, players = last_tactic(self.tactics, ply), record.known_players
        return Scene(game, tactic, players, headline=headline, opening_plies=record.opening_plies)


def last_tactic(tactics: list[str | None], ply: int) -> str | None:
    """A tactic stays on show through the other side's reply, unless that has its own."""
    return next(filter(None, reversed(tactics[max(ply - 2, 0) : ply])), None)


def find_game(path: PathLike, index: int, lost_by: str | None) -> tuple[int, Record]:
    """The game at `index`, or the first from there on that `lost_by` lost, with its index."""
    whole_number("the index", index, 0)
    last = None
    for record, _, last in select_games(path, lost_by):
        if last >= index:
            return last, record
    raise no_such_game(path, index, lost_by, last)


def no_such_game(path: PathLike, index: int, lost_by: str | None, last: int | None) -> UsageError:
    """`last` is the index of the last game that would have done."""
    if lost_by is not None:
        rest = "" if last is None else f" from {index} on: its last loss is game {last}"
        return UsageError(f"{lost_by} lost no game in {path}{rest}")
    if last is None:
        return UsageError(f"{path} holds no games: give a file of records or PGN")
    return UsageError(f"{path} has no game {index}: give an index from 0 to {last}")


def along_line(scene: Scene, line: Line) -> Scene:
    """The judged scene of a mistake, as far along one of its lines as that has come."""
    assert scene.judgement
    scene = replace(scene, judgement=replace(scene.judgement, line=line))
    if not line.step:
        return scene
    game = line.positions[line.step]
    headline = f"{line.title}, {line.step} of {len(line.moves)}: {status(game)}"
    return replace(scene, game=game, tactic=None, overlay=None, headline=headline)


def opinion_of(player: Entrant, game: Game) -> Answer | None:
    return None if game.over else player.review(game)


def value_of(opinion: Answer | None) -> float:
    return math.nan if opinion is None or opinion.value is None else opinion.value


def reviewed_side(record: Record, player: Spec | None) -> int:
    """That of `player` or of an environment's agent, if the record names it, or the loser's."""
    for name in (canonical_spec(player) if is_text(player) else None, AGENT):
        if record.players.count(name) == 1:
            return record.players.index(name)
    return int(record.winner == 0)
