"""Counting the games of a match: its score, and a diagnosis of each player."""

import itertools
from array import array
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from quintaquark.arena.conditions import Conditions
from quintaquark.arena.results import (
    Counts,
    Diagnosis,
    Estimate,
    Forfeit,
    MatchResult,
    PuzzleScore,
    counts_of,
)
from quintaquark.arena.stats.intervals import Floats, Units, games_interval
from quintaquark.games import Game
from quintaquark.games.analysis import DOUBLE_THREAT, GameEvents, find_events
from quintaquark.games.records import Record
from quintaquark.games.records.files import Formatter
from quintaquark.games.rules import Int64s

#: In half points.
LOSS, DRAW, WIN = range(3)
#: Forfeits are all counted, and this many of a match are described.
DESCRIBED_FORFEITS = 5
#: So many of each player's quickest wins are kept for the report.
_KEPT_WINS = 3


class Outcome(NamedTuple):
    """All that the score needs of a game, from the view of the match's first player."""

    number: int
    points: int
    ending: str
    fingerprint: int
    #: As `Conditions.opening_ids` has it, in the first game of a pair.
    opening_id: int
    net_captures: int
    plies: int
    fault: str | None
    #: As a file of records holds the game, if one is being written.
    text: str


@dataclass
class Played:
    """A finished game of a match."""

    number: int
    #: Of the match's first and second player.
    names: tuple[str, str]
    game: Game
    opening_plies: int
    tactics: list[str | None]
    #: Why the loser forfeited, if it did.
    fault: str | None

    @property
    def side(self) -> int:
        """The side of the match's first player."""
        return self.number % 2

    @cached_property
    def record(self) -> Record:
        tags = {"Round": str(self.number + 1)} | ({"Forfeit": self.fault} if self.fault else {})
        players = self.names[self.side], self.names[1 - self.side]
        return Record.of(self.game, players, self.tactics, tags, opening_plies=self.opening_plies)

    def outcome(self, formatter: Formatter | None) -> Outcome:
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
            text=formatter(self.record) if formatter else "",
        )


def by_length(record: Record) -> tuple[bool, int]:
    """Orders games by their length, and forfeits last: they show little."""
    return record.ending == "illegal", len(record.moves)


class Diagnostics:
    """Why one player wins and loses, summed over its games."""

    def __init__(self, parts: Iterable["Diagnostics"] = ()) -> None:
        self.quickest_wins: list[Record] = []
        self._games = self._moves = 0
        self._events: Counter[str] = Counter()
        self._tactics: Counter[str | None] = Counter()
        # Own and the opponent's, by ply.
        self._material = np.zeros((1, 2), np.int64)
        for part in parts:
            self.merge(part)

    @classmethod
    def of_both(cls, games: Sequence[Played]) -> list[Self]:
        """Those of a match's first and second player."""
        both, events = [cls(), cls()], [find_events(played.game) for played in games]
        for player, totals in enumerate(both):
            for played, found in zip(games, events, strict=True):
                totals._add(played, played.side ^ player, found)
            wins = [one for one in games if one.game.winner == one.side ^ player]
            wins.sort(key=lambda one: (bool(one.fault), one.game.plies))
            totals.quickest_wins = [one.record for one in wins[:_KEPT_WINS]]
        return both

    def _add(self, played: Played, side: int, found: GameEvents) -> None:
        chosen = np.arange(len(found.movers)) >= played.opening_plies
        own, other = chosen & (found.movers == side), chosen & (found.movers != side)
        self._games += 1
        self._moves += int(own.sum())
        for kind, counts in found.events.items():
            self._events[kind] += int(counts[own].sum())
            if kind == DOUBLE_THREAT:
                self._events[f"{kind} suffered"] += int(counts[other].sum())
        self._tactics.update(itertools.compress(played.tactics, other.tolist()))
        self._add_material(found.material[:, [side, 1 - side]])

    def merge(self, other: "Diagnostics") -> None:
        wins = self.quickest_wins + other.quickest_wins
        self.quickest_wins = sorted(wins, key=by_length)[:_KEPT_WINS]
        self._games += other._games
        self._moves += other._moves
        self._events.update(other._events)
        self._tactics.update(other._tactics)
        self._add_material(other._material)

    def _add_material(self, material: Int64s) -> None:
        """A finished game keeps its last values."""
        if len(material) > len(self._material):
            self._material, material = material.copy(), self._material
        self._material[: len(material)] += material
        self._material[len(material) :] += material[-1]

    def diagnosis(self, puzzles: dict[str, PuzzleScore]) -> Diagnosis:
        own, other = (self._material / self._games).round(3).T.tolist()
        return Diagnosis(
            games=self._games,
            moves=self._moves,
            events=dict(self._events),
            opponent_tactics={name: count for name, count in self._tactics.most_common() if name},
            material=own,
            opponent_material=other,
            puzzles=puzzles,
        )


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
        #: The same without the pairs that hold a forfeit.
        self.clean_pairs = self.pairs.copy()
        #: How many games the player forfeited, and how many its opponent did.
        self.forfeits = [0, 0]
        self.diagnostics = Diagnostics(), Diagnostics()
        self.fingerprints = array("Q")
        self._openings, self._points, self._forfeited = array("Q"), array("b"), array("b")
        self._net_captures = self._plies = 0
        self._described: list[Forfeit] = []
        self._endings: Counter[tuple[str, int]] = Counter()

    def __len__(self) -> int:
        return len(self._points)

    def diagnose(self, diagnostics: Sequence[Diagnostics]) -> None:
        for own, more in zip(self.diagnostics, diagnostics, strict=False):
            own.merge(more)

    def count(self, outcome: Outcome) -> None:
        number, points, ending, fingerprint, opening_id, net_captures, plies, fault, _ = outcome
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
            self.clean_pairs[earned] += not forfeited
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
            ending: counts_of(*(self._endings[ending, points] for points in (WIN, DRAW, LOSS)))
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
    return counts_of(*map(points.count, (WIN, DRAW, LOSS)))


def distinct_games(tallies: Iterable[Tally]) -> int:
    fingerprints = np.sort(np.concatenate([tally.fingerprints for tally in tallies]))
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
