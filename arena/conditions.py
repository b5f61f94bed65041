"""What a match is played under: the rules, the openings and the seed."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from quintaquark.arena.openings import Book
from quintaquark.common.errors import one_of, whole_number
from quintaquark.common.files import PathLike
from quintaquark.common.rng import counter_hashes
from quintaquark.games import GAMES, Batch, Game, UsageError, make_game
from quintaquark.games.rules import Int64s

#: Training keeps its seeds below this bit, so it never meets the arena's.
ARENA_BIT = 1 << 62
_OPENINGS, _MOVES = range(2)


class _Custom(NamedTuple):
    opening_plies: int
    #: Options that every match has, so that each game gets a result.
    options: dict[str, Any]


_CUSTOMS = {"quinta": _Custom(3, {}), "quark": _Custom(4, {"at_limit": "adjudicate"})}


@dataclass(frozen=True)
class Conditions:
    """Games `2k` and `2k + 1` of a match share opening `k`, and the players swap sides."""

    start: Game
    seed: int
    opening_plies: int
    #: Without one, the openings are random.
    book: Book | None = None

    @classmethod
    def of(
        cls,
        game: str | Game,
        seed: int = 0,
        opening_plies: int | None = None,
        openings: PathLike | None = None,
    ) -> Self:
        start = _start_of(game)
        if opening_plies is None:
            opening_plies = _CUSTOMS[start.name].opening_plies
        plies = whole_number("opening_plies", opening_plies, 0)
        conditions = cls(start, whole_number("seed", seed, 0, ARENA_BIT - 1), plies)
        # Forced moves come on top of `plies`, so a random opening shows the whole length.
        length = conditions.open(np.arange(1))[0].plies
        if openings is None:
            return conditions
        book = Book.read(openings, start, length)
        return replace(conditions, book=book.shuffled(conditions.seed | ARENA_BIT))

    @property
    def setting(self) -> dict[str, Any]:
        """The fields of `results.Setting`."""
        return {
            "game": self.start.name,
            "options": self.start.options,
            "seed": self.seed,
            "opening_plies": self.opening_plies,
            "openings": self.book.digest if self.book else "random",
        }

    def open(self, numbers: Int64s) -> Batch:
        """The games with these numbers, as their players receive them."""
        batch = Batch(self.start, len(numbers))
        if self.book:
            self.book.deal(batch, numbers // 2)
        else:
            batch.reset(opening_plies=self.opening_plies, seed=self._seeds(_OPENINGS, numbers // 2))
        return batch

    def move_seeds(self, numbers: Int64s) -> Int64s:
        return self._seeds(_MOVES, numbers)

    def _seeds(self, purpose: int, counters: Int64s) -> Int64s:
        return counter_hashes(counter_hashes(self.seed | ARENA_BIT, purpose), counters) | ARENA_BIT


def _start_of(game: str | Game) -> Game:
    if not isinstance(game, Game):
        one_of("the game", game, GAMES)
        game = make_game(game)
    if game.over:
        raise UsageError("a match cannot start from a game that is over: undo a move")
    return game.under_rules_of(make_game(game.name, **game.options | _CUSTOMS[game.name].options))


def even_games(games: int) -> int:
    if whole_number("games", games, 2) % 2:
        raise UsageError(
            f"games must be even, since each opening is played from both seats: use {games + 1}"
        )
    return int(games)
