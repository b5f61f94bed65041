"""Counting a match as its games come in. It keeps nine bytes a game."""

from array import array
from collections import Counter
from collections.abc import Iterable

import numpy as np

from quintaquark.arena.intervals import PAIR_SCORES
from quintaquark.arena.match import fingerprint
from quintaquark.arena.results import Counts, Forfeit
from quintaquark.games import Game
from quintaquark.games.rules import Int8s

#: In half points.
LOSS, DRAW, WIN = range(3)
#: Forfeits are all counted, and this many are described.
DESCRIBED_FORFEITS = 5


def half_points(winner: int | None, side: int) -> int:
    return DRAW if winner is None else WIN if winner == side else LOSS


def counts_of(points: Iterable[int]) -> Counts:
    losses, draws, wins = np.bincount(np.fromiter(points, np.int8), minlength=3).tolist()
    return Counts.of(wins, draws, losses)


class Tally:
    """From the view of the match's first player. Games must be added in order."""

    def __init__(self, names: tuple[str, str]) -> None:
        self.names = names
        self.points = array("b")
        self.fingerprints = array("Q")
        self.net_captures = 0
        self.plies = 0
        self.forfeits: list[Forfeit] = []
        self._endings: Counter[tuple[str, int]] = Counter()

    def __len__(self) -> int:
        return len(self.points)

    def add(self, game: Game, fault: str | None) -> None:
        side = len(self) % 2
        points, captures = half_points(game.winner, side), game.captures
        self.points.append(points)
        self.fingerprints.append(fingerprint(game))
        self.net_captures += captures[side] - captures[1 - side]
        self.plies += game.plies
        self._endings[str(game.ending), points] += 1
        if fault and len(self.forfeits) < DESCRIBED_FORFEITS:
            loser = self.names[points == WIN]
            self.forfeits.append(Forfeit(player=loser, round=len(self), reason=fault))

    @property
    def pair_points(self) -> Int8s:
        """Each opening's half points, 0 to 4."""
        points: Int8s = np.array(self.points, np.int8).reshape(-1, 2).sum(1, dtype=np.int8)
        return points

    @property
    def pairs(self) -> list[int]:
        pairs: list[int] = np.bincount(self.pair_points, minlength=len(PAIR_SCORES)).tolist()
        return pairs

    @property
    def by_ending(self) -> dict[str, Counts]:
        return {
            ending: Counts.of(*(self._endings[ending, points] for points in (WIN, DRAW, LOSS)))
            for ending in sorted({ending for ending, _ in self._endings})
        }


def distinct_games(tallies: Iterable[Tally]) -> int:
    return len(np.unique(np.concatenate([tally.fingerprints for tally in tallies])))
