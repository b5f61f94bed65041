"""Why a player wins and loses, summed over its games."""

import itertools
from collections import Counter

import numpy as np

from quintaquark.arena.match import Played
from quintaquark.arena.results import Diagnosis, PuzzleScore
from quintaquark.games.analysis import DOUBLE_THREAT, GameEvents, find_events
from quintaquark.games.rules import Int64s


class Diagnostics:
    """One player's running totals."""

    def __init__(self) -> None:
        self._games = self._moves = 0
        self._events: Counter[str] = Counter()
        self._tactics: Counter[str | None] = Counter()
        # Own and the opponent's, by ply.
        self._material = np.zeros((1, 2), np.int64)

    def add(self, played: Played, side: int, analysis: GameEvents | None = None) -> None:
        analysis = analysis or find_events(played.game)
        chosen = np.arange(len(analysis.movers)) >= played.opening_plies
        own, other = chosen & (analysis.movers == side), chosen & (analysis.movers != side)
        self._games += 1
        self._moves += int(own.sum())
        for kind, counts in analysis.events.items():
            self._events[kind] += int(counts[own].sum())
            if kind == DOUBLE_THREAT:
                self._events[f"{kind} suffered"] += int(counts[other].sum())
        self._tactics.update(itertools.compress(played.tactics, other.tolist()))
        self._add_material(analysis.material[:, [side, 1 - side]])

    def merge(self, other: "Diagnostics") -> None:
        """The same as adding its games one by one."""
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
