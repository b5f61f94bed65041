"""Counting a match as its games come in. It keeps nine bytes a game."""

from array import array
from collections import Counter
from collections.abc import Iterable

import numpy as np

from quintaquark.arena.intervals import Floats, paired_interval
from quintaquark.arena.match import Played, fingerprint
from quintaquark.arena.results import Counts, Forfeit, MatchResult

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
