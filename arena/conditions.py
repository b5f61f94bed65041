"""What a match is played under: the rules, the start, the seed, and the openings.

Openings are random, or come from a `Book`: a shipped one, recorded games, or even ones that the
champion picks.
"""

import contextlib
import functools
import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.entrant import Entrant
from quintaquark.common.errors import whole_number
from quintaquark.common.files import PathLike
from quintaquark.common.rng import counter_hashes, uniforms
from quintaquark.games import Batch, Game, Quinta, UsageError, make_game
from quintaquark.games.openings import EVEN, is_book, load_book
from quintaquark.games.records.files import read_games
from quintaquark.games.rules import Int64s

#: How results name the openings that `_pick_even` gives. Another method needs another name.
PICKED = "even-picked-v0"
#: The centre stone and five random ones, as in the book.
_STONES = 6
#: Each judge keeps the most even few of the candidates that reach it.
_CANDIDATES, _JUDGES = 48, {"champion-v2,nodes=0": 4, "champion-v2,nodes=24": 1}

#: Training keeps its seeds below this bit, so it never meets the arena's.
ARENA_BIT = 1 << 62
_OPENINGS, _MOVES = range(2)
#: As `openings`, it asks for the random starts that training uses.
TRAINING = "training"
RANDOM = "random"
#: How many openings are dealt at once to tell them apart.
_BLOCK = 64


class MatchDefaults(NamedTuple):
    """How the matches of one game are played."""

    #: The length of a random opening.
    opening_plies: int
    #: The options of a match, unless the game was given others, so that each game gets a result.
    options: dict[str, Any]
    #: The flag that gives a match many different starts, even for both sides.
    fair_starts: str
    #: The book that those starts come from, unless the game deals its own.
    book: str | None = None


MATCH_DEFAULTS = {
    "quinta": MatchDefaults(3, {}, "--openings even", "even-v0"),
    "quark": MatchDefaults(4, {"at_limit": "adjudicate"}, "--set layout=random"),
}
#: By name, the game and its options on each scale for which the ladder has ratings.
SCALES: dict[str, tuple[str, dict[str, Any]]] = {
    "quinta": ("quinta", {"size": 19}),
    "quinta-small": ("quinta", {"size": 9}),
    "quark": ("quark", {"layout": "random", "pieces": 32}),
    "quark-small": ("quark", {"layout": "random", "pieces": 8}),
}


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
    def read(cls, path: PathLike, start: Game, plies: int) -> Self:
        """The first `plies` moves of each game that lasts so long and that `start` allows."""
        if start.plies or start.random_start:
            raise UsageError("recorded openings need a fixed start in which no move has been made")
        lines: set[tuple[int, ...]] = set()
        for record, recorded, number in read_games(path):
            if not np.array_equal(recorded.at(0).board, start.board):
                raise UsageError(
                    f"{path}, game {number + 1}: it starts from another board than this "
                    f"{start.name} match; set the same game, size or layout"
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
            self._picked[number] = _pick_even(fresh[0], int(counter_hashes(self.seed, number)))
        return self._picked[number]


def _pick_even(start: Game, seed: int) -> Int64s:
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
    return games[int(slots[0])].codes


@functools.cache
def _judge(spec: str) -> Entrant:
    return Entrant(spec, Quinta())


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
        start, seed = _start_of(game), whole_number("seed", seed, 0, ARENA_BIT - 1)
        usual = MATCH_DEFAULTS[start.name]
        if start.random_start and openings == TRAINING:
            openings, training = RANDOM, True
        if openings is None:
            openings = EVEN if usual.book and opening_plies is None and not start.plies else RANDOM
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
            opening_plies = 0 if start.random_start else usual.opening_plies
        plies = whole_number("opening_plies", opening_plies, 0)
        conditions = cls(start, seed, plies, None, training)
        # Forced moves come on top of `plies`, so a random opening shows the whole length.
        length = conditions.open(np.arange(1))[0].plies
        if openings == RANDOM:
            return conditions
        book = Book.read(openings, start, length)
        return replace(conditions, book=book.shuffled(seed | ARENA_BIT))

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
        if name.lower() not in (EVEN, PICKED) or not MATCH_DEFAULTS[start.name].book or start.plies:
            raise
        return Book(np.zeros((0, _STONES), np.int64), PICKED, endless=True)
    return Book(lines, name)


def named_game(name: str, /, **options: Any) -> Game:
    """`make_game`, whose refusal of a scale's name says how to ask for that scale's game."""
    if name in SCALES and name != SCALES[name][0]:
        game, own = SCALES[name]
        flags = " ".join(f"--set {key}={value}" for key, value in own.items())
        keywords = ", ".join(f"{key}={value!r}" for key, value in own.items())
        raise UsageError(
            f"{name} is a scale of rate, and no game: give {game} {flags}, "
            f"or in Python {game.title()}({keywords})"
        )
    return make_game(name, **options)


def _start_of(game: str | Game) -> Game:
    """A copy of the game, under the options of a match."""
    if not isinstance(game, Game):
        game = named_game(game)
    if game.over:
        raise UsageError("a match cannot start from a game that is over: undo a move")
    if getattr(game, "keeps_truncating", False):  # its games are then drawn at the limit
        return game.under_rules_of(game)
    options = game.options | MATCH_DEFAULTS[game.name].options
    return game.under_rules_of(make_game(game.name, **options))


def even_games(games: int) -> int:
    if whole_number("games", games, 2) % 2:
        raise UsageError(
            f"games must be even, since each opening is played from both seats: use {games + 1}"
        )
    return int(games)
