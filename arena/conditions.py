"""What a match is played under: the rules, the start, the openings and the seed."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from quintaquark.arena.openings import PICKED, Book
from quintaquark.common.errors import one_of, whole_number
from quintaquark.common.files import PathLike
from quintaquark.common.rng import counter_hashes
from quintaquark.games import GAMES, Batch, Game, UsageError, make_game
from quintaquark.games.openings import EVEN, is_book, load_book
from quintaquark.games.rules import Int64s

#: Training keeps its seeds below this bit, so it never meets the arena's.
ARENA_BIT = 1 << 62
_OPENINGS, _MOVES = range(2)
#: As `openings`, it asks for the random starts that training uses.
TRAINING = "training"
RANDOM = "random"
#: How many openings are dealt at once to tell them apart.
_BLOCK = 64


class MatchFormat(NamedTuple):
    """How the matches of one game are played."""

    #: The default length of a random opening.
    opening_plies: int
    #: The options of a match, unless the game was given others, so that each game gets a result.
    options: dict[str, Any]
    #: The flag that gives a match many different starts, even for both sides.
    fair_starts: str
    #: The book that those starts come from, unless the game deals its own.
    book: str | None
    #: By name, the game's options on each scale for which the ladder has ratings.
    scales: dict[str, dict[str, Any]]


FORMATS = {
    "quinta": MatchFormat(
        opening_plies=3,
        options={},
        fair_starts="--openings even",
        book="even-v0",
        scales={"quinta": {"size": 19}, "quinta-small": {"size": 9}},
    ),
    "quark": MatchFormat(
        opening_plies=4,
        options={"at_limit": "adjudicate"},
        fair_starts="--set layout=random",
        book=None,
        scales={
            "quark": {"layout": "random", "pieces": 32},
            "quark-small": {"layout": "random", "pieces": 8},
        },
    ),
}


@dataclass(frozen=True)
class Conditions:
    """Games `2k` and `2k + 1` of a match are pair `k`: they share an opening, and swap sides."""

    start: Game
    seed: int
    opening_plies: int
    #: Without one, the openings are random.
    book: Book | None = None
    #: A match for a learning curve keeps off the seeds, openings and starts of the benchmarks.
    training: bool = False

    @classmethod
    def of(
        cls,
        game: str | Game,
        seed: int = 0,
        opening_plies: int | None = None,
        openings: PathLike | None = RANDOM,
        *,
        training: bool = False,
    ) -> Self:
        """The arguments are those of `benchmark`, whose default `openings` is None."""
        start, seed = start_of(game), whole_number("seed", seed, 0, ARENA_BIT - 1)
        format = FORMATS[start.name]
        if start.random_start and openings == TRAINING:
            openings, training = RANDOM, True
        if openings is None:
            openings = EVEN if format.book and opening_plies is None and not start.plies else RANDOM
        if is_book(openings) or openings == PICKED:
            book = _even_book(str(openings), start, training)
            plies = book.lines.shape[1] - 1  # the centre stone is forced
            if opening_plies not in (None, plies):
                raise UsageError(
                    f"the openings of {book.name} are even at their own length of {plies} plies: "
                    "leave opening_plies out"
                )
            return cls(start, seed, plies, book.shuffled(seed | ARENA_BIT), training)
        if opening_plies is None:
            opening_plies = 0 if start.random_start else format.opening_plies
        plies = whole_number("opening_plies", opening_plies, 0)
        conditions = cls(start, seed, plies, None, training)
        # Forced moves come on top of `plies`, so a random opening shows the whole length.
        length = conditions.open(np.arange(1))[0].plies
        if openings == RANDOM:
            return conditions
        return replace(
            conditions, book=Book.read(openings, start, length).shuffled(seed | ARENA_BIT)
        )

    def endless(self) -> Self:
        """For play that goes on until it knows enough: more even openings follow the book's."""
        if self.book and is_book(self.book.name):
            return replace(self, book=replace(self.book, endless=True))
        return self

    @property
    def setting(self) -> dict[str, Any]:
        """The fields of `results.Setting`."""
        return {
            "game": self.start.name,
            "options": self.start.options,
            "start_moves": self.start.notation,
            "seed": self.seed,
            "opening_plies": self.opening_plies,
            "openings": self.book.name if self.book else TRAINING if self.training else RANDOM,
        }

    @property
    def one_position(self) -> bool:
        """Whether no opening is dealt, so that only the players can make their games differ."""
        return not (self.opening_plies or self.book or self.start.random_start)

    def open(self, numbers: Int64s) -> Batch:
        """The games with these numbers, as their players receive them."""
        batch = Batch(self.start, len(numbers))
        if self.book:
            self.book.deal(batch, numbers // 2)
        else:
            seeds = self._seeds(_OPENINGS, numbers // 2)
            batch.reset(opening_plies=self.opening_plies, seed=seeds, held_out=not self.training)
        return batch

    def opening_ids(self, pairs: Int64s) -> NDArray[np.uint64]:
        """For each of these pairs, a hash of the position after its opening."""
        blocks = (self.open(2 * pairs[k : k + _BLOCK]) for k in range(0, len(pairs), _BLOCK))
        ids = (int(game.position_fingerprint, 16) for block in blocks for game in block)
        return np.fromiter(ids, np.uint64, len(pairs))

    def move_seeds(self, numbers: Int64s) -> Int64s:
        return self._seeds(_MOVES, numbers)

    def _seeds(self, purpose: int, counters: Int64s) -> Int64s:
        bit = 0 if self.training else ARENA_BIT
        return counter_hashes(counter_hashes(self.seed | bit, purpose), counters) & ~ARENA_BIT | bit


def _even_book(name: str, start: Game, training: bool) -> Book:
    try:
        name, lines = load_book(name, start, TRAINING if training else "match")
    except UsageError:  # no book covers the board or its rules
        if name.lower() not in (EVEN, PICKED) or not FORMATS[start.name].book or start.plies:
            raise
        return Book.picked()
    return Book(lines, name)


def start_of(game: str | Game) -> Game:
    """A copy of the game, under the options of a match."""
    if not isinstance(game, Game):
        one_of("the game", game, GAMES)
        game = make_game(game)
    if game.over:
        raise UsageError("a match cannot start from a game that is over: undo a move")
    if getattr(game, "keeps_truncating", False):  # its games are then drawn at the limit
        return game.under_rules_of(game)
    return game.under_rules_of(make_game(game.name, **game.options | FORMATS[game.name].options))


def even_games(games: int) -> int:
    if whole_number("games", games, 2) % 2:
        raise UsageError(
            f"games must be even, since each opening is played from both seats: use {games + 1}"
        )
    return int(games)
