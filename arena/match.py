"""Playing a match, a chunk of games at a time.

A chunk depends on the conditions, the players and its game numbers alone, so chunks can be played
in any order and on any machine.
"""

import hashlib
import time
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self
from weakref import WeakSet

import numpy as np

from quintaquark.arena.conditions import Conditions
from quintaquark.arena.results import Counts, Forfeit, MatchResult
from quintaquark.arena.stats.intervals import Floats, paired_interval
from quintaquark.baselines.builtin import NO_TACTIC, tactic_names
from quintaquark.baselines.entrant import Entrant, play_replies
from quintaquark.baselines.player import BatchPlayer, describe
from quintaquark.baselines.registry import Spec
from quintaquark.common.rng import counter_hashes
from quintaquark.common.text import encodable, printable
from quintaquark.games import Batch, Game
from quintaquark.games.records import Record
from quintaquark.games.rules import Int8s, Int64s

FIRST_CHUNK, LARGEST_CHUNK = 16, 256
_MAX_FAULT = 200
_RESET_DRAWS = (-2, -3)  # the counters from 0 up belong to the plies
_warm: WeakSet[Entrant] = WeakSet()


@dataclass
class Clock:
    """A player's thinking time."""

    seconds: float = 0.0
    moves: int = 0

    def __iadd__(self, other: "Clock") -> Self:
        self.seconds += other.seconds
        self.moves += other.moves
        return self

    @property
    def per_move(self) -> float:
        return self.seconds / max(self.moves, 1)


class Played(NamedTuple):
    """A finished game of a match."""

    number: int
    game: Game
    opening_plies: int
    tactics: list[str | None]
    #: Why the loser forfeited, if it did.
    fault: str | None

    @property
    def side(self) -> int:
        """The side of the match's first player."""
        return self.number % 2

    def record(self, names: tuple[str, str]) -> Record:
        """`names` are those of the match's first and second player."""
        tags = {"Round": str(self.number + 1)} | ({"Forfeit": self.fault} if self.fault else {})
        players = names[self.side], names[1 - self.side]
        return Record.of(self.game, players, self.tactics, tags, opening_plies=self.opening_plies)

    @classmethod
    def restored(cls, number: int, record: Record, game: Game) -> Self:
        return cls(number, game, record.opening_plies, record.tactics, record.tags.get("Forfeit"))


def name_of(entrant: Entrant) -> str:
    return encodable(entrant.name)


def fingerprint(game: Game) -> int:
    """64 bits that tell games with different moves apart."""
    digest = hashlib.blake2b(game.logs[0, : game.plies].tobytes(), digest_size=8)
    return int.from_bytes(digest.digest())


@dataclass
class Match:
    conditions: Conditions
    entrants: tuple[Entrant, Entrant]
    clocks: tuple[Clock, Clock] = field(default_factory=lambda: (Clock(), Clock()))

    @classmethod
    def of(cls, conditions: Conditions, player: Spec, against: Spec) -> Self:
        start = conditions.start
        return cls(conditions, (Entrant(player, start), Entrant(against, start)))

    def __post_init__(self) -> None:
        # A first move loads kernels, which is not thinking time. These players keep no state.
        slot = np.arange(1)
        for entrant in self.entrants:
            if isinstance(entrant.player, BatchPlayer) and entrant not in _warm:
                entrant.reply(self.conditions.open(slot), slot, slot)
                _warm.add(entrant)

    @property
    def names(self) -> tuple[str, str]:
        return name_of(self.entrants[0]), name_of(self.entrants[1])

    def chunks(self, games: int) -> Iterator[range]:
        """Chunks start small, so that a slow player's first games are soon saved.

        A player with no batched form gains nothing from company and may remember its game, so it
        plays one at a time. A slow batched one can ask for fewer with `games_at_once`.
        """
        largest = min(
            getattr(entrant.player, "games_at_once", LARGEST_CHUNK) if entrant.batched else 1
            for entrant in self.entrants
        )
        start = 0
        while start < games:
            size = min(max(start, FIRST_CHUNK), largest)
            yield range(start, min(start + size, games))
            start += size

    def play_all(self, games: int) -> Iterator[Played]:
        for chunk in self.chunks(games):
            yield from self.play(chunk)

    def play(self, chunk: range) -> list[Played]:
        numbers = np.array(chunk, np.int64)
        batch, seeds = self.conditions.open(numbers), self.conditions.move_seeds(numbers)
        opened = batch.plies.tolist()
        tactics = np.full(batch.logs.shape, NO_TACTIC, np.int8)
        faults: dict[int, str] = {}
        for entrant, counter in zip(self.entrants, _RESET_DRAWS, strict=True):
            entrant.begin(np.arange(len(batch)), counter_hashes(seeds, counter))
        while not batch.over.all():
            for index in (0, 1):
                slots = np.flatnonzero(~batch.over & (batch.movers == (numbers + index) % 2))
                if len(slots):
                    faults |= self._move(index, batch, slots, seeds, tactics)
        names = tactic_names(self.conditions.start.name)
        named = [
            names[row[:plies]].tolist() for row, plies in zip(tactics, batch.plies, strict=True)
        ]
        return [
            Played(number, batch[slot], opened[slot], named[slot], faults.get(slot))
            for slot, number in enumerate(chunk)
        ]

    def _move(
        self, index: int, batch: Batch, slots: Int64s, seeds: Int64s, tactics: Int8s
    ) -> dict[int, str]:
        plies = batch.plies[slots]
        move_seeds = counter_hashes(seeds[slots], plies)
        began = time.perf_counter()
        replies = self.entrants[index].reply(batch, slots, move_seeds)
        clock = self.clocks[index]
        clock += Clock(time.perf_counter() - began, len(slots))
        tactics[slots, plies] = replies.tactics
        play_replies(batch, slots, replies)
        return {int(slots[k]): _reason(error) for k, error in replies.faults.items()}


def _reason(fault: BaseException) -> str:
    return printable(" ".join(describe(fault)[:_MAX_FAULT].split()))


# Counting a match as its games come in. It keeps nine bytes a game.


#: In half points.
LOSS, DRAW, WIN = range(3)
#: Forfeits are all counted, and this many of a match are described.
DESCRIBED_FORFEITS = 5


class Tally:
    """From the view of the match's first player. Games must be added in order."""

    def __init__(self, names: tuple[str, str]) -> None:
        self.names = names
        #: How many openings gave 0 to 4 half points.
        self.pairs = [0] * (2 * WIN + 1)
        self.fingerprints = array("Q")
        self._points = array("b")
        self._net_captures = self._plies = 0
        self._forfeits: list[Forfeit] = []
        self._endings: Counter[tuple[str, int]] = Counter()

    def __len__(self) -> int:
        return len(self._points)

    def add(self, played: Played) -> None:
        game, side = played.game, played.side
        winner, captures = game.winner, game.captures
        points = DRAW if winner is None else WIN if winner == side else LOSS
        if side:
            self.pairs[self._points[-1] + points] += 1
        self._points.append(points)
        self.fingerprints.append(fingerprint(game))
        self._net_captures += captures[side] - captures[1 - side]
        self._plies += game.plies
        self._endings[str(game.ending), points] += 1
        if played.fault and len(self._forfeits) < DESCRIBED_FORFEITS:
            loser = self.names[points == WIN]
            self._forfeits.append(Forfeit(player=loser, round=len(self), reason=played.fault))

    @property
    def scores(self) -> Floats:
        """By opening and seat."""
        return np.array(self._points, np.float64).reshape(-1, 2) / WIN

    def result(self) -> MatchResult:
        by_ending = {
            ending: Counts.of(*(self._endings[ending, points] for points in (WIN, DRAW, LOSS)))
            for ending in sorted({ending for ending, _ in self._endings})
        }
        return MatchResult(
            player=self.names[0],
            against=self.names[1],
            **dict(_counts(self._points)),
            interval=paired_interval(self.scores.mean(1)),
            pairs=self.pairs,
            distinct_games=distinct_games([self]),
            by_seat={"first": _counts(self._points[::2]), "second": _counts(self._points[1::2])},
            endings={ending: counts.games for ending, counts in by_ending.items()},
            by_ending=by_ending,
            # Over both seats a layout's own imbalance cancels, so captures give the lead.
            margin=self._net_captures / len(self),
            mean_plies=self._plies / len(self),
            forfeits=self._forfeits,
        )


def _counts(points: "array[int]") -> Counts:
    return Counts.of(*map(points.count, (WIN, DRAW, LOSS)))


def distinct_games(tallies: Iterable[Tally]) -> int:
    fingerprints = np.concatenate([tally.fingerprints for tally in tallies])
    fingerprints.sort()
    return 1 + int(np.count_nonzero(fingerprints[1:] != fingerprints[:-1]))
