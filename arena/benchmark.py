"""One player against another."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from quintaquark.arena.conditions import Conditions, even_games
from quintaquark.arena.match import Match, Played, Tally
from quintaquark.arena.results import BenchmarkResult
from quintaquark.arena.runner import MatchRunner
from quintaquark.baselines.registry import Spec
from quintaquark.common.files import PathLike
from quintaquark.distributed import Cluster, connected
from quintaquark.games import Game
from quintaquark.games.records.files import write_with_backup

#: Called with the games played so far and the most that there will be.
Progress = Callable[[int, int], None]


def benchmark(
    game: str | Game,
    player: Spec,
    against: Spec = "advanced",
    games: int = 1000,
    seed: int = 0,
    record: PathLike | None = None,
    *,
    opening_plies: int | None = None,
    openings: PathLike | None = None,
    progress: Progress | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
) -> BenchmarkResult:
    """Play `games` games, each opening from both seats, and score them for `player`.

    `game` is a name, or a game object whose options and position every game starts from.
    `record` is a file to write the games to, and `openings` one to take their first moves from.
    `workers` and `ray_address` spread the games as in `tournament`.
    """
    games = even_games(games)
    match = Match.of(Conditions.of(game, seed, opening_plies, openings), player, against)
    with connected(workers, ray_address) as cluster:
        return summarise(match, run_match(match, games, record, progress, cluster))


def run_match(
    match: Match,
    games: int,
    record: PathLike | None,
    progress: Progress | None,
    cluster: Cluster | None = None,
    enough: Callable[[Tally], bool] = lambda _: False,
) -> Tally:
    """Play until `games` are done, or until an opening's second game makes `enough` true."""
    tally = Tally(match.names)

    def counted(chunks: Iterable[tuple[Match, list[Played]]]) -> Iterator[Played]:
        for played in (played for _, chunk in chunks for played in chunk):
            tally.add(played)
            if progress:
                progress(len(tally), games)
            yield played
            if played.side and enough(tally):
                return

    dealer = MatchRunner(match.conditions, match.entrants, cluster)
    with contextlib.closing(dealer.play((match, chunk) for chunk in match.chunks(games))) as chunks:
        if record is None:
            for _ in counted(chunks):
                pass
        else:
            write_with_backup(record, (played.record(tally.names) for played in counted(chunks)))
    return tally


def summarise(match: Match, tally: Tally) -> BenchmarkResult:
    return BenchmarkResult(
        **match.conditions.setting,
        **dict(tally.result()),
        weights_hash=match.entrants[0].weights_hash,
        against_weights_hash=match.entrants[1].weights_hash,
        seconds_per_move=match.clocks[0].per_move,
        against_seconds_per_move=match.clocks[1].per_move,
    )
