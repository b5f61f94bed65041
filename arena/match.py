"""Playing a match, a chunk of games at a time, and counting its results.

A chunk depends on the conditions, the players and its game numbers alone, so chunks can be played
in any order and on any machine.
"""

import time
from array import array
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from quintaquark.arena.conditions import Conditions
from quintaquark.arena.results import Counts, Estimate, Forfeit, MatchResult
from quintaquark.arena.stats.intervals import Floats, Units, games_interval
from quintaquark.baselines.builtin import tactic_names
from quintaquark.baselines.entrant import Entrant, play_replies
from quintaquark.baselines.faults import describe
from quintaquark.baselines.player import NO_TACTIC, BatchPlayer
from quintaquark.baselines.specs import Spec
from quintaquark.common.files import encodable, printable
from quintaquark.common.rng import counter_hashes
from quintaquark.games import Batch, Game
from quintaquark.games.records import Record
from quintaquark.games.rules import Int8s, Int64s

FIRST_CHUNK, LARGEST_CHUNK = 16, 256
#: In half points.
LOSS, DRAW, WIN = range(3)
#: Forfeits are all counted, and this many of a match are described.
DESCRIBED_FORFEITS = 5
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


class Outcome(NamedTuple):
    """All that a `Tally` needs of a game, from the view of the match's first player."""

    number: int
    points: int
    ending: str
    fingerprint: int
    #: As `Conditions.opening_ids` has it, in the first game of a pair.
    opening_id: int
    net_captures: int
    plies: int
    fault: str | None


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

    @property
    def outcome(self) -> Outcome:
        game, side = self.game, self.side
        winner, captures = game.winner, game.captures
        opening = "0" if side else game.at(self.opening_plies).position_fingerprint
        return Outcome(
            number=self.number,
            points=DRAW if winner is None else WIN if winner == side else LOSS,
            ending=str(game.ending),
            fingerprint=int(game.fingerprint, 16),
            opening_id=int(opening, 16),
            net_captures=captures[side] - captures[1 - side],
            plies=game.plies,
            fault=self.fault,
        )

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


def slowness(record: Record) -> tuple[bool, int]:
    """Orders games by length, forfeits last: they show little."""
    return record.ending == "illegal", len(record.moves)


@dataclass
class Match:
    """Two players under some conditions. The first has side 0 in the games with even numbers."""

    conditions: Conditions
    entrants: tuple[Entrant, Entrant]
    clocks: tuple[Clock, Clock] = field(default_factory=lambda: (Clock(), Clock()))

    @classmethod
    def of(cls, conditions: Conditions, player: Spec, against: Spec) -> Self:
        start = conditions.start
        return cls(conditions, (Entrant(player, start), Entrant(against, start)))

    def __post_init__(self) -> None:
        # A first move loads kernels, which is not thinking time.
        slot = np.arange(1)
        for entrant in self.entrants:
            if isinstance(entrant.player, BatchPlayer) and entrant not in _warm:
                entrant.begin(slot, slot)
                entrant.reply(self.conditions.open(slot), slot, slot)
                _warm.add(entrant)

    @property
    def names(self) -> tuple[str, str]:
        return name_of(self.entrants[0]), name_of(self.entrants[1])

    @cached_property
    def tally(self) -> "Tally":
        """The games that have been counted."""
        return Tally(self.conditions, self.names)

    def chunks(self, games: int, start: int = 0) -> Iterator[range]:
        """The numbers from `start` up to `games`, in the groups that are played together.

        Chunks start small, so that a slow player's first games are soon saved.

        A player with no batched form gains nothing from company and may remember its game, so it
        plays one at a time. A slow batched one can ask for fewer with `games_at_once`.
        """
        largest = min(LARGEST_CHUNK, *(entrant.games_at_once for entrant in self.entrants))
        while start < games:
            size = min(max(start, FIRST_CHUNK), largest)
            yield range(start, min(start + size, games))
            start += size

    def play(self, chunk: range) -> list[Played]:
        """The match loop: play the games with these numbers to their ends, side by side."""
        numbers = np.array(chunk, np.int64)
        batch, seeds = self.conditions.open(numbers), self.conditions.move_seeds(numbers)
        opened = batch.plies.tolist()
        tactics = np.full((len(batch), batch.max_plies), NO_TACTIC, np.int8)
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


class Tally:
    """A match's totals, from the view of its first player. It keeps 14 bytes a game.

    The two games of a pair must be added one after the other.
    """

    def __init__(self, conditions: Conditions, names: tuple[str, str]) -> None:
        self.conditions, self.names = conditions, names
        #: How many pairs gave 0 to 4 half points.
        self.pairs = [0] * (2 * WIN + 1)
        #: The same, had the player lost every game that either side forfeited, or won them all.
        self.worst_pairs, self.best_pairs = self.pairs.copy(), self.pairs.copy()
        #: How many games the player forfeited, and how many its opponent did.
        self.forfeits = [0, 0]
        self.fingerprints = array("Q")
        self._openings, self._points, self._forfeited = array("Q"), array("b"), array("b")
        self._net_captures = self._plies = 0
        self._described: list[Forfeit] = []
        self._endings: Counter[tuple[str, int]] = Counter()

    def __len__(self) -> int:
        return len(self._points)

    def add(self, played: Played) -> None:
        self.count(played.outcome)

    def count(self, outcome: Outcome) -> None:
        number, points, ending, fingerprint, opening_id, net_captures, plies, fault = outcome
        self._points.append(points)
        self._forfeited.append(ending == "illegal")
        self.fingerprints.append(fingerprint)
        self._net_captures += net_captures
        self._plies += plies
        self._endings[ending, points] += 1
        if ending == "illegal":
            self.forfeits[points == WIN] += 1
            if len(self._described) < DESCRIBED_FORFEITS:
                loser, reason = self.names[points == WIN], fault or "no reason was given"
                self._described.append(Forfeit(player=loser, round=number + 1, reason=reason))
        if number % 2 == 0:
            self._openings.append(opening_id)
        else:
            forfeited = self._forfeited[-2] + self._forfeited[-1]
            earned = sum(self._points[k] for k in (-2, -1) if not self._forfeited[k])
            self.pairs[self._points[-2] + points] += 1
            self.worst_pairs[earned] += 1
            self.best_pairs[earned + WIN * forfeited] += 1

    @property
    def forfeited(self) -> int:
        """How many games either player forfeited."""
        return sum(self.forfeits)

    @property
    def score(self) -> float:
        return sum(self._points) / WIN / len(self)

    @property
    def scores(self) -> Floats:
        """By pair and side. A forfeit is a loss for the player that made it."""
        return np.array(self._points, np.float64).reshape(-1, 2) / WIN

    @property
    def earned(self) -> Floats:
        """Like `scores`, with NaN for each game that was forfeited."""
        return np.where(np.reshape(self._forfeited, (-1, 2)), np.nan, self.scores)

    @property
    def opening_ids(self) -> NDArray[np.uint64]:
        return np.array(self._openings, np.uint64)

    @property
    def last_unit(self) -> Hashable:
        """What tells the latest pair apart from its repeats."""
        if self.conditions.one_position:
            return tuple(self.fingerprints[-2:])
        return self._openings[-1]

    @cached_property
    def units(self) -> Units:
        """For each pair, the number of its opening in order of appearance, once all are in.

        Where no opening is dealt, the pairs are independent tries at one position, but only as far
        as the players vary their moves. They are pooled into one unit for each distinct pair.
        """
        if self.conditions.one_position:
            distinct = np.unique(np.reshape(self.fingerprints, (-1, 2)), axis=0)
            return np.arange(len(self) // 2) % len(distinct)
        _, firsts, labels = np.unique(self.opening_ids, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(firsts))[labels]

    def result(self) -> MatchResult:
        by_ending = {
            ending: Counts.of(*(self._endings[ending, points] for points in (WIN, DRAW, LOSS)))
            for ending in sorted({ending for ending, _ in self._endings})
        }
        first = self.conditions.start.mover
        return MatchResult(
            player=self.names[0],
            against=self.names[1],
            **dict(_counts(self._points)),
            interval=games_interval(self.earned[None], self.units),
            pairs=self.pairs,
            distinct_games=distinct_games([self]),
            distinct_openings=len(np.unique(self.opening_ids)),
            by_seat={
                "first": _counts(self._points[first::2]),
                "second": _counts(self._points[1 - first :: 2]),
            },
            first_move=first_move([self]),
            endings={ending: counts.games for ending, counts in by_ending.items()},
            by_ending=by_ending,
            # Over both seats a layout's own imbalance cancels, so captures give the lead.
            margin=self._net_captures / len(self),
            mean_plies=self._plies / len(self),
            forfeits=self._described,
        )


def _counts(points: "array[int]") -> Counts:
    return Counts.of(*map(points.count, (WIN, DRAW, LOSS)))


def distinct_games(tallies: Iterable[Tally]) -> int:
    fingerprints = np.concatenate([tally.fingerprints for tally in tallies])
    fingerprints.sort()
    return 1 + int(np.count_nonzero(fingerprints[1:] != fingerprints[:-1]))


def first_move(tallies: Sequence[Tally]) -> Estimate:
    """The score of the side that moves first from the start, in matches with the same openings."""
    moves_first = np.arange(2) == tallies[0].conditions.start.mover

    def of_that_side(scores: Iterable[Floats]) -> Floats:
        return np.hstack([np.where(moves_first, one, 1 - one) for one in scores])

    units = max((tally.units for tally in tallies), key=np.max)
    return Estimate(
        score=float(of_that_side(tally.scores for tally in tallies).mean()),
        interval=games_interval(of_that_side(tally.earned for tally in tallies)[None], units),
    )
