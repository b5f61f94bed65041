"""The openings of matches: a shipped book, recorded games, or even ones picked from the seed."""

import contextlib
import functools
import hashlib
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from quintaquark.baselines.entrant import Entrant
from quintaquark.common.files import PathLike
from quintaquark.common.rng import counter_hashes, uniforms
from quintaquark.games import Batch, Game, Quinta, UsageError
from quintaquark.games.records.files import read_games
from quintaquark.games.rules import Int64s

#: How results name the openings that `pick_even` gives. Another method needs another name.
PICKED = "even-picked-v0"
#: The centre stone and five random ones, as in the book.
_STONES = 6
#: Each judge keeps the most even few of the candidates that reach it.
_CANDIDATES, _JUDGES = 48, {"champion-v2,nodes=0": 4, "champion-v2,nodes=24": 1}


@dataclass(frozen=True)
class Book:
    #: A row of move codes for each distinct opening.
    lines: Int64s
    #: A shipped book's name, or a hash of the openings, whichever file they came from.
    name: str
    #: Whether even openings are picked after its last. Otherwise it starts again.
    endless: bool = False
    seed: int = 0
    _picked: dict[int, Int64s] = field(default_factory=dict, init=False)

    @classmethod
    def picked(cls) -> Self:
        """For a board or a rule that no shipped book covers."""
        return cls(np.zeros((0, _STONES), np.int64), PICKED, endless=True)

    @classmethod
    def read(cls, path: PathLike, start: Game, plies: int) -> Self:
        """The first `plies` moves of each game that lasts so long and that `start` allows."""
        if start.plies or start.random_start:
            raise UsageError("recorded openings need a fixed start in which no move has been made")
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
                lines.add(tuple(game.codes.tolist()))
        if not lines:
            raise UsageError(
                f"no game in {path} has {plies} plies that this match allows: lower opening_plies"
            )
        table = np.array(sorted(lines), "<i8")
        return cls(table, "sha256:" + hashlib.sha256(table.tobytes()).hexdigest())

    def shuffled(self, seed: int) -> Self:
        order = np.argsort(counter_hashes(seed, np.arange(len(self.lines))))
        return replace(self, lines=self.lines[order], seed=seed)

    def deal(self, batch: Batch, openings: Int64s) -> None:
        """Play the openings with these numbers in a fresh batch."""
        lines = np.array([self._line(number, batch) for number in openings.tolist()])
        for codes in lines.T:
            batch.play_codes(np.arange(len(batch)), codes)

    def _line(self, number: int, fresh: Batch) -> Int64s:
        if number < len(self.lines) or not self.endless:
            return self.lines[number % len(self.lines)]  # type: ignore[no-any-return]
        if number not in self._picked:
            self._picked[number] = pick_even(fresh[0], int(counter_hashes(self.seed, number)))
        return self._picked[number]


def pick_even(start: Game, seed: int) -> Int64s:
    """The move codes of the most even of some random Quinta openings, as the champion sees them."""
    size, games = len(start.board), Batch(start, _CANDIDATES)
    seeds = counter_hashes(seed, np.arange(_CANDIDATES))
    near = np.abs(np.indices((size, size)) - size // 2).max(0).ravel() <= (3 if size <= 9 else 4)
    priorities = uniforms(seeds[:, None], np.arange(size * size)) * near
    for _ in range(_STONES):
        games.play((priorities * games.observe()[1]).argmax(1))
    slots = np.arange(_CANDIDATES)
    for spec, kept in _JUDGES.items():
        values = _judge(spec).reply(games, slots, seeds[slots]).values
        slots = slots[np.abs(values).argsort(kind="stable")[:kept]]
    return games[slots[0]].codes.astype(np.int64)


@functools.cache
def _judge(spec: str) -> Entrant:
    return Entrant(spec, Quinta())
