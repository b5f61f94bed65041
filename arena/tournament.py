"""Tournaments: matches among many players, saved as they go, and the players' ratings."""

import contextlib
import functools
import itertools
import logging
import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from quintaquark.arena.conditions import RANDOM, Conditions, even_games
from quintaquark.arena.diagnosis import Diagnostics
from quintaquark.arena.entries import as_begun, listed, require_distinct, with_checkpoints
from quintaquark.arena.ladder import level_of, scale_of
from quintaquark.arena.match import (
    Clock,
    Match,
    Outcome,
    Played,
    Tally,
    distinct_games,
    first_move,
    name_of,
    slowness,
)
from quintaquark.arena.puzzles import solve_puzzles
from quintaquark.arena.results import FORFEIT_TOLERANCE, Counts, MatchResult, statements_of
from quintaquark.arena.runner import Digest, MatchRunner, Progress
from quintaquark.arena.source import source_hash
from quintaquark.arena.stats.elo import Strength, fit_ratings
from quintaquark.arena.tournament_folder import (
    GAMES,
    TournamentConfig,
    TournamentFolder,
    open_folder,
    saved_config,
)
from quintaquark.arena.tournament_results import Rating, TournamentResult
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.ladder import RUNGS, ratings
from quintaquark.baselines.specs import Spec
from quintaquark.common.files import PathLike, printable
from quintaquark.distributed import connected
from quintaquark.games import Game, UsageError
from quintaquark.games.analysis import find_events
from quintaquark.games.records import Record, jsonl

#: The places of a match's two players in the list of all.
Pairing = tuple[int, int]
#: By the names of winner and loser.
QuickestWins = dict[tuple[str, str], Record]

ANCHOR, ANCHOR_ELO = "advanced", 1000.0
_SECONDS_BETWEEN_CLOCK_SAVES = 1.0
_log = logging.getLogger("quintaquark")


def tournament(
    game: str | Game,
    players: Sequence[Spec],
    games: int = 200,
    seed: int = 0,
    out: PathLike | None = None,
    *,
    gauntlet: bool = False,
    checkpoints: bool = False,
    anchors: bool = True,
    opening_plies: int | None = None,
    openings: PathLike | None = None,
    progress: Progress | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
) -> TournamentResult:
    """Rate players by a round robin, in which each two play `benchmark`'s first `games` games.

    Args:
        game: As in `benchmark`.
        players: Their specs, or objects that each have a different `name`.
        games: How many games each two play; an even number.
        seed: As in `benchmark`.
        out: A folder for the games, tables and report. If it holds the beginning of this
            tournament, play goes on from there.
        gauntlet: The first player meets the others, who do not meet each other.
        checkpoints: A run folder enters all its checkpoints.
        anchors: Under the conditions of one of the ladder's scales, hold the rungs that take part
            at their published ratings. Otherwise only Advanced is held, at 1000.
        opening_plies: As in `benchmark`.
        openings: As in `benchmark`.
        progress: As in `benchmark`.
        workers: As in `benchmark`.
        ray_address: As in `benchmark`.

    Returns:
        The Elo ratings with their 95% intervals, every match, and a diagnosis of each player.
    """
    games, specs = even_games(games), listed(players)
    if begun := saved_config(out):  # it goes on under the defaults that it began with
        specs = [as_begun(spec, begun.players) for spec in specs]
        if openings is None and begun.openings == RANDOM:
            openings = RANDOM
    conditions = Conditions.of(game, seed, opening_plies, openings)
    start = conditions.start
    teams = [
        with_checkpoints(spec, start) if checkpoints else [Entrant(spec, start)] for spec in specs
    ]
    entrants = [entrant for team in teams for entrant in team]
    require_distinct(entrants)
    challengers = len(teams[0]) if gauntlet else 0
    pairings = [
        (a, b)
        for a, b in itertools.combinations(range(len(entrants)), 2)
        if not gauntlet or a < challengers <= b
    ]
    if not pairings:
        raise UsageError("a tournament needs an opponent: add a player, such as advanced")
    standings = Standings(conditions, entrants, pairings)
    config = TournamentConfig(
        **conditions.setting,
        players=standings.names,
        weights_hashes=[entrant.weights_hash for entrant in entrants],
        source_hashes=[source_hash(entrant.name) for entrant in entrants],
        challengers=challengers,
        games=games,
    )
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(connected(workers, ray_address))
        runner = MatchRunner(conditions, entrants, cluster, progress, games * len(pairings))
        path = stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out
        folder = stack.enter_context(open_folder(path, config, entrants))
        _restore(folder, standings, games)
        clocks = _play(folder, standings, runner, games)
        result = standings.result(clocks, scale_of(conditions) if anchors else None)
        if out is not None:
            folder.publish(result, standings.quickest_wins)
    return result


class Totals(NamedTuple):
    """What some games of one match add. Workers sum this up, to spare the driver."""

    outcomes: list[Outcome]
    #: Of the match's first and second player.
    diagnostics: tuple[Diagnostics, Diagnostics]
    quickest_wins: QuickestWins

    @classmethod
    def of(cls, games: Sequence[Played], records: Sequence[Record]) -> Self:
        totals = cls([played.outcome for played in games], (Diagnostics(), Diagnostics()), {})
        for played, record in zip(games, records, strict=True):
            events = find_events(played.game)
            totals.diagnostics[0].add(played, played.side, events)
            totals.diagnostics[1].add(played, 1 - played.side, events)
            _keep_if_quickest(totals.quickest_wins, record)
        return totals


def _keep_if_quickest(wins: QuickestWins, record: Record) -> None:
    if record.winner is not None:
        key = record.players[record.winner], record.players[1 - record.winner]
        wins[key] = min(wins.get(key, record), record, key=slowness)


def _record_and_sum(
    names: tuple[str, str], first: int, games: Sequence[Played]
) -> tuple[bytes, Totals]:
    """The lines of a records file and the totals, of the games from number `first` on."""
    fresh = [played for played in games if played.number >= first]
    records = [played.record(names) for played in fresh]
    return "".join(map(jsonl.format_record, records)).encode(), Totals.of(fresh, records)


class Standings:
    """A tournament's running totals, and its result."""

    def __init__(
        self, conditions: Conditions, entrants: Sequence[Entrant], pairings: Sequence[Pairing]
    ) -> None:
        self.conditions, self.entrants = conditions, entrants
        self.names = names = [name_of(entrant) for entrant in entrants]
        self.tallies = {(a, b): Tally(conditions, (names[a], names[b])) for a, b in pairings}
        self.games = 0
        self.quickest_wins: QuickestWins = {}
        self._diagnostics = [Diagnostics() for _ in entrants]

    def add(self, pairing: Pairing, totals: Totals) -> None:
        self.games += len(totals.outcomes)
        for outcome in totals.outcomes:
            self.tallies[pairing].count(outcome)
        for player, diagnostics in zip(pairing, totals.diagnostics, strict=True):
            self._diagnostics[player].merge(diagnostics)
        for record in totals.quickest_wins.values():
            _keep_if_quickest(self.quickest_wins, record)

    def _forfeits(self, player: int) -> int:
        pairings = (pairing for pairing in self.tallies if player in pairing)
        return sum(self.tallies[pairing].forfeits[pairing.index(player)] for pairing in pairings)

    def _played(self, player: int) -> int:
        return sum(len(tally) for pairing, tally in self.tallies.items() if player in pairing)

    def result(self, clocks: Sequence[Clock], scale: str | None) -> TournamentResult:
        """`scale` is the one whose published ratings anchor the rungs, if any."""
        tallies = list(self.tallies.values())
        matches = [tally.result() for tally in tallies]
        reliable = [
            player
            for player in range(len(self.names))
            if self._forfeits(player) <= FORFEIT_TOLERANCE * self._played(player)
        ]
        anchors, scale = self._anchors(reliable, scale)
        points = np.stack([tally.earned.sum(1) for tally in tallies])
        points[~np.isin(list(self.tallies), reliable).all(1)] = np.nan
        units = [tally.units for tally in tallies]
        strengths = fit_ratings(list(self.tallies), points, anchors, self.conditions.seed, units)
        if scale:  # a published rating owes nothing to these games
            strengths = [
                one._replace(mark=None) if player in anchors else one
                for player, one in enumerate(strengths)
            ]
        rated = [
            self._rating(player, strength, clock, matches)
            for player, (strength, clock) in enumerate(zip(strengths, clocks, strict=True))
        ]
        return TournamentResult(
            **self.conditions.setting,
            statements=statements_of(self.entrants),
            games=self.games,
            distinct_games=distinct_games(tallies),
            distinct_openings=matches[0].distinct_openings,
            scale=scale,
            anchor=self.names[min(anchors, key=lambda k: abs(anchors[k] - ANCHOR_ELO), default=0)],
            anchors=[self.names[player] for player in anchors],
            ratings=sorted(rated, key=lambda one: math.inf if one.elo is None else -one.elo),
            cross_table={
                name: {other: counts.score for other, counts in _seen_by(name, matches).items()}
                for name in self.names
            },
            first_move=first_move(tallies),
            matches=matches,
            diagnosis={
                name_of(entrant): totals.diagnosis(solve_puzzles(entrant, self.conditions.start))
                for entrant, totals in zip(self.entrants, self._diagnostics, strict=True)
            },
        )

    def _anchors(
        self, players: list[int], scale: str | None
    ) -> tuple[dict[int, float], str | None]:
        """The ratings that are given, and `scale` if they are its."""
        game = self.conditions.start.name
        levels = {player: level_of(self.entrants[player], game) for player in players}
        if scale and (rungs := {k: level for k, level in levels.items() if level is not None}):
            return {player: ratings(scale)[level] for player, level in rungs.items()}, scale
        advanced = [player for player in players if levels[player] == RUNGS[game].index(ANCHOR)]
        # Without Advanced the common scale is out of reach, and a zero says so.
        return dict.fromkeys((advanced or players)[:1], ANCHOR_ELO if advanced else 0.0), None

    def _rating(
        self, player: int, strength: Strength, clock: Clock, matches: Sequence[MatchResult]
    ) -> Rating:
        name, (elo, interval, mark) = self.names[player], strength
        seen = [(one.wins, one.draws, one.losses) for one in _seen_by(name, matches).values()]
        return Rating(
            **dict(Counts.of(*np.sum(seen, axis=0).tolist())),
            player=name,
            weights_hash=self.entrants[player].weights_hash,
            elo=elo and round(elo, 1),
            interval=interval and (round(interval[0], 1), round(interval[1], 1)),
            mark=mark,
            forfeits=self._forfeits(player),
            seconds_per_move=clock.per_move,
        )


def _seen_by(name: str, matches: Sequence[MatchResult]) -> dict[str, Counts]:
    """A player's counts, by opponent."""
    seen: dict[str, Counts] = {}
    for match in matches:
        if match.player == name:
            seen[match.against] = match
        elif match.against == name:
            seen[match.player] = Counts.of(match.losses, match.draws, match.wins)
    return seen


def _restore(folder: TournamentFolder, standings: Standings, games: int) -> None:
    """Count the saved games. Each must have the players and the opening that are due."""
    schedule = ((pairing, number) for pairing in standings.tallies for number in range(games))
    for record, game in folder.saved_games():
        pairing, number = next(schedule, (None, 0))
        played = Played.restored(number, record, game)
        dealt = standings.conditions.open(np.array([number]))[0]
        if not (
            pairing
            and game.over
            and game.at(record.opening_plies).fingerprint == dealt.fingerprint
            and played.record(standings.tallies[pairing].names) == record
        ):
            raise UsageError(
                f"{folder.path / GAMES}, game {standings.games + 1}: it is not the one that this "
                "tournament plays there; choose another folder, or delete it and those after it"
            )
        standings.add(pairing, Totals.of([played], [record]))
    if standings.games:
        where = printable(str(folder.path))
        _log.warning("Resuming after the %d games saved in %s.", standings.games, where)


def _play(
    folder: TournamentFolder, standings: Standings, runner: MatchRunner, games: int
) -> list[Clock]:
    entrants, runner.done = standings.entrants, standings.games
    clocks, saved_at = folder.saved_clocks(len(entrants)), time.monotonic()

    def unplayed() -> Iterator[tuple[Match, range, Digest[tuple[bytes, Totals]]]]:
        for (a, b), tally in standings.tallies.items():
            match = Match(standings.conditions, (entrants[a], entrants[b]), (clocks[a], clocks[b]))
            saved = len(tally)
            digest = functools.partial(_record_and_sum, tally.names, saved)
            # A chunk that was saved in part is played whole, so a network sees the same batches.
            yield from ((match, one, digest) for one in match.chunks(games) if one.stop > saved)

    with contextlib.closing(runner.digest(unplayed())) as chunks:
        for match, chunk, (lines, totals) in chunks:
            if chunk.stop == games or time.monotonic() > saved_at + _SECONDS_BETWEEN_CLOCK_SAVES:
                folder.save_clocks(clocks)
                saved_at = time.monotonic()
            folder.save_games(lines)
            pairing = entrants.index(match.entrants[0]), entrants.index(match.entrants[1])
            standings.add(pairing, totals)
            runner.advance(len(totals.outcomes))
    return clocks
