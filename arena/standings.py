"""A tournament's running totals, and its result."""

import itertools
from collections.abc import Sequence

import numpy as np

from quintaquark.arena.conditions import Conditions
from quintaquark.arena.diagnosis import Diagnostics
from quintaquark.arena.match import Clock, Played, Tally, distinct_games, name_of
from quintaquark.arena.puzzles import solve_puzzles
from quintaquark.arena.results import Counts, Estimate, MatchResult, Rating, TournamentResult
from quintaquark.arena.stats.elo import Strength, fit_ratings
from quintaquark.arena.stats.intervals import paired_interval
from quintaquark.baselines.entrant import Entrant
from quintaquark.games.analysis import find_events
from quintaquark.games.records import Record

ANCHOR, ANCHOR_ELO = "advanced", 1000.0

Pairing = tuple[int, int]


def pairings_of(players: int, challengers: int) -> list[Pairing]:
    if challengers:
        return list(itertools.product(range(challengers), range(challengers, players)))
    return list(itertools.combinations(range(players), 2))


class Standings:
    def __init__(
        self, conditions: Conditions, entrants: Sequence[Entrant], pairings: Sequence[Pairing]
    ) -> None:
        self.conditions, self.entrants = conditions, entrants
        self.names = [name_of(entrant) for entrant in entrants]
        self.tallies = {(a, b): Tally((self.names[a], self.names[b])) for a, b in pairings}
        self.games = 0
        #: By the names of winner and loser.
        self.quickest_wins: dict[tuple[str, str], Record] = {}
        self._casebooks = [Diagnostics(conditions.start) for _ in entrants]

    def add(self, pairing: Pairing, played: Played, record: Record) -> None:
        self.games += 1
        self.tallies[pairing].add(played)
        analysis = find_events(played.game)
        for player, side in zip(pairing, (played.side, 1 - played.side), strict=True):
            self._casebooks[player].add(played, analysis, side)
        if record.winner is not None:
            key = record.players[record.winner], record.players[1 - record.winner]
            self.quickest_wins[key] = min(self.quickest_wins.get(key, record), record, key=slowness)

    def result(self, clocks: Sequence[Clock]) -> TournamentResult:
        matches = [tally.result() for tally in self.tallies.values()]
        points = np.stack([tally.scores.sum(1) for tally in self.tallies.values()])
        # Without Advanced the common scale is out of reach, and a zero says so.
        lowered = [name.strip().lower() for name in self.names]
        anchor, base = (lowered.index(ANCHOR), ANCHOR_ELO) if ANCHOR in lowered else (0, 0.0)
        strengths = fit_ratings(list(self.tallies), points, anchor, self.conditions.seed)
        ratings = [
            _rating(entrant, strength, base, clock, matches)
            for entrant, strength, clock in zip(self.entrants, strengths, clocks, strict=True)
        ]
        return TournamentResult(
            **self.conditions.setting,
            games=self.games,
            distinct_games=distinct_games(self.tallies.values()),
            anchor=self.names[anchor],
            ratings=sorted(ratings, key=lambda rating: -rating.elo),
            cross_table={name: _scores_of(name, matches) for name in self.names},
            first_move=self._first_move(),
            matches=matches,
            diagnosis={
                name_of(entrant): casebook.diagnosis(solve_puzzles(entrant, self.conditions.start))
                for entrant, casebook in zip(self.entrants, self._casebooks, strict=True)
            },
        )

    def _first_move(self) -> Estimate:
        leads = np.mean([tally.scores @ (1, -1) for tally in self.tallies.values()], axis=0)
        by_opening = (1 + leads) / 2
        return Estimate(score=float(by_opening.mean()), interval=paired_interval(by_opening))


def slowness(record: Record) -> tuple[bool, int]:
    """Orders games by length, forfeits last: they show little."""
    return record.ending == "illegal", len(record.moves)


def _scores_of(name: str, matches: Sequence[MatchResult]) -> dict[str, float]:
    return {
        match.against if match.player == name else match.player: _seen_by(name, match, match).score
        for match in matches
        if name in (match.player, match.against)
    }


def _seen_by(name: str, match: MatchResult, counts: Counts) -> Counts:
    return counts if match.player == name else Counts.of(counts.losses, counts.draws, counts.wins)


def _rating(
    entrant: Entrant, strength: Strength, base: float, clock: Clock, matches: Sequence[MatchResult]
) -> Rating:
    name = name_of(entrant)
    own = [match for match in matches if name in (match.player, match.against)]
    seen = [_seen_by(name, match, match) for match in own]
    totals = np.sum([(counts.wins, counts.draws, counts.losses) for counts in seen], axis=0)
    elo, low, high = (round(base + value, 1) for value in (strength.elo, *strength.interval))
    return Rating(
        **dict(Counts.of(*totals.tolist())),
        player=name,
        weights_hash=entrant.weights_hash,
        elo=elo,
        interval=(low, high),
        mark=strength.mark,
        forfeits=sum(
            _seen_by(name, match, match.by_ending["illegal"]).losses
            for match in own
            if "illegal" in match.by_ending
        ),
        seconds_per_move=clock.per_move,
    )
