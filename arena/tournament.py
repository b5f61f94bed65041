"""Tournaments: matches among many players, saved as they go."""

import contextlib
import logging
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from quintaquark.arena.benchmark import Progress
from quintaquark.arena.conditions import Conditions, even_games
from quintaquark.arena.match import Clock, Match, Played, name_of
from quintaquark.arena.results import TournamentResult
from quintaquark.arena.runner import MatchRunner
from quintaquark.arena.standings import Standings, pairings_of
from quintaquark.arena.tournament_folder import (
    GAMES,
    TournamentConfig,
    TournamentFolder,
    open_folder,
)
from quintaquark.baselines.checkpoints import MODEL_FILE
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.registry import Spec, folder_of, split_spec
from quintaquark.common.files import PathLike
from quintaquark.common.text import printable
from quintaquark.distributed import connected
from quintaquark.games import Game, UsageError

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
    opening_plies: int | None = None,
    openings: PathLike | None = None,
    progress: Progress | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
) -> TournamentResult:
    """Rate players by a round robin, in which each two play `benchmark`'s first `games` games.

    With `gauntlet`, the first player meets the others and they do not meet each other. With
    `checkpoints`, a run folder enters all of its own. The folder `out` gets the games, tables and
    report; if it holds the beginning of this tournament, play goes on from there.

    `workers` starts so many Ray workers on this machine. `ray_address` joins a cluster instead, and
    `workers` then limits how many of its cores are taken. The result is the same.
    """
    games = even_games(games)
    conditions = Conditions.of(game, seed, opening_plies, openings)
    start = conditions.start
    teams = [
        with_checkpoints(spec, start) if checkpoints else [Entrant(spec, start)]
        for spec in listed(players)
    ]
    entrants = [entrant for team in teams for entrant in team]
    require_distinct(entrants)
    challengers = len(teams[0]) if gauntlet else 0
    if not (pairings := pairings_of(len(entrants), challengers)):
        raise UsageError("a tournament needs an opponent: add a player, such as advanced")
    standings = Standings(conditions, entrants, pairings)
    plan = TournamentConfig(
        **conditions.setting,
        players=standings.names,
        weights_hashes=[entrant.weights_hash for entrant in entrants],
        challengers=challengers,
        games=games,
    )
    with contextlib.ExitStack() as stack:
        dealer = MatchRunner(
            conditions, entrants, stack.enter_context(connected(workers, ray_address))
        )
        path = stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out
        folder = stack.enter_context(open_folder(path, plan))
        _restore(folder, standings, games)
        result = standings.result(_play(folder, standings, dealer, games, progress))
        if out is not None:
            from quintaquark.arena.report.page import publish  # matplotlib is slow to import

            publish(folder.path, result, standings.quickest_wins)
    return result


def _restore(folder: TournamentFolder, standings: Standings, games: int) -> None:
    schedule = ((pairing, number) for pairing in standings.tallies for number in range(games))
    for record, game in folder.saved_games():
        pairing, number = next(schedule, (None, 0))
        played = Played.restored(number, record, game)
        if not (
            pairing and game.over and played.record(standings.tallies[pairing].names) == record
        ):
            raise UsageError(
                f"{folder.path / GAMES}, game {standings.games + 1}: it is not the one that this "
                "tournament played there; delete it and those after it to play them again"
            )
        standings.add(pairing, played, record)
    if standings.games:
        where = printable(str(folder.path))
        _log.warning("Resuming after the %d games saved in %s.", standings.games, where)


def _play(
    folder: TournamentFolder,
    standings: Standings,
    dealer: MatchRunner,
    games: int,
    progress: Progress | None,
) -> list[Clock]:
    entrants = standings.entrants
    clocks, saved_at = folder.saved_clocks(len(entrants)), time.monotonic()

    def unplayed() -> Iterator[tuple[Match, range]]:
        for (a, b), tally in standings.tallies.items():
            match = Match(standings.conditions, (entrants[a], entrants[b]), (clocks[a], clocks[b]))
            # A chunk that was saved in part is played whole, so a network sees the same batches.
            yield from ((match, chunk) for chunk in match.chunks(games) if chunk.stop > len(tally))

    with contextlib.closing(dealer.play(unplayed())) as chunks:
        for match, chunk in chunks:
            pairing = entrants.index(match.entrants[0]), entrants.index(match.entrants[1])
            tally = standings.tallies[pairing]
            fresh = chunk[len(tally) - chunk[0].number :]
            records = [played.record(tally.names) for played in fresh]
            last = len(tally) + len(fresh) == games
            if last or time.monotonic() > saved_at + _SECONDS_BETWEEN_CLOCK_SAVES:
                folder.save_clocks(clocks)
                saved_at = time.monotonic()
            folder.save_games(records)
            for played, record in zip(fresh, records, strict=True):
                standings.add(pairing, played, record)
            if progress:
                progress(standings.games, games * len(standings.tallies))
    return clocks


# Who takes part: players by name, and the checkpoints of run folders.


def listed(players: Spec | Sequence[Spec]) -> list[Spec]:
    if isinstance(players, str) or not isinstance(players, Sequence):
        return [players]
    if not players:
        raise UsageError("there are no players: name at least one")
    return list(players)


def enter(players: Spec | Sequence[Spec], start: Game) -> list[Entrant]:
    entrants = [Entrant(spec, start) for spec in listed(players)]
    require_distinct(entrants)
    return entrants


def require_distinct(entrants: Sequence[Entrant]) -> None:
    name, count = Counter(map(name_of, entrants)).most_common(1)[0]
    if count > 1:
        raise UsageError(
            f"{count} players are called {name!r}: enter each once, and give each object a `name`"
        )


def with_checkpoints(spec: Spec, start: Game) -> list[Entrant]:
    """A run's checkpoints in order, then the run itself if its weights are not the last of them."""
    final, folder = Entrant(spec, start), folder_of(spec)
    if folder is None:
        return [final]
    options = final.name.strip().removeprefix(split_spec(final.name)[0])
    models = sorted(folder.glob(f"checkpoints/[0-9]*/{MODEL_FILE}"))
    saved = [Entrant(f"{model.parent}{options}", start) for model in models]
    return saved if saved and saved[-1].weights_hash == final.weights_hash else [*saved, final]
