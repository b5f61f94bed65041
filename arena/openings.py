"""Openings taken from recorded games."""

import contextlib
import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from quintaquark.common.files import PathLike
from quintaquark.common.rng import counter_hashes
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.records.files import read_games
from quintaquark.games.rules import Int64s


@dataclass(frozen=True)
class Book:
    #: A row of move codes for each distinct opening.
    lines: Int64s
    #: Names the set of openings, whichever file they came from.
    digest: str

    @classmethod
    def read(cls, path: PathLike, start: Game, plies: int) -> Self:
        """The first `plies` moves of each game that lasts so long and that `start` allows."""
        if start.plies:
            raise UsageError("recorded openings need a game in which no move has been made")
        lines: set[tuple[int, ...]] = set()
        for number, (record, recorded) in enumerate(read_games(path), 1):
            if not np.array_equal(recorded.at(0).board, start.board):
                raise UsageError(
                    f"{path}, game {number}: it starts from another board than this {start.name} "
                    "match; set the same game, size or layout"
                )
            game = start.copy()
            with contextlib.suppress(UsageError):  # the match may have stricter options
                for text in record.moves[:plies]:
                    game.play(game.parse_move(text))
            if game.plies == plies and not game.over:
                lines.add(tuple(game.logs[0, :plies].tolist()))
        if not lines:
            raise UsageError(
                f"no game in {path} has {plies} plies that this match allows: lower opening_plies"
            )
        table = np.array(sorted(lines), "<i8")
        return cls(table, "sha256:" + hashlib.sha256(table.tobytes()).hexdigest())

    def shuffled(self, seed: int) -> Self:
        order = np.argsort(counter_hashes(seed, np.arange(len(self.lines))))
        return replace(self, lines=self.lines[order])

    def deal(self, batch: Batch, openings: Int64s) -> None:
        """Play these openings in a fresh batch. After its last, the book starts again."""
        for codes in self.lines[openings % len(self.lines)].T:
            batch.play_codes(np.arange(len(batch)), codes.copy())
