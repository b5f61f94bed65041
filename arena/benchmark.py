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
    """Score a player against an opponent. Each opening is played twice, once from each seat.

    Args:
        game: "quinta" or "quark", or a game object whose options and position every game starts
            from. `Quark(layout="random")` gives each pair of games a new held-out start.
        player: The player to score: a spec such as "runs/first", or an object.
        against: Its opponent.
        games: How many games to play; an even number.
        seed: Decides the openings and the players' random choices.
        record: A `.jsonl` or `.pgn` file to write the games to.
        opening_plies: The length of an opening. By default 3 after Quinta's centre stone, 4 in
            Quark, and none after a random start.
        openings: "even" for Quinta's book of even openings, or a file of records to take each
            game's first moves from. By default openings are random. With random Quark starts,
            "training" deals those that training uses.
        progress: Called with the games played so far and the most that there will be.
        workers: Play on so many Ray workers, on this machine unless `ray_address` is given. The
            result is the same.
        ray_address: The head of a Ray cluster to play on, as HOST:PORT or "auto".

    Returns:
        The player's score with its 95% interval, and the counts behind it.
    """
    games = even_games(games)
    match = Match.of(Conditions.of(game, seed, opening_plies, openings), player, against)
    with connected(workers, ray_address) as cluster:
        return summarise(match, run_match(match, games, record, progress, cluster))


def run_match(
    match: Match,
    games: int,
    record: PathLike | None = None,
    progress: Progress | None = None,
    cluster: Cluster | None = None,
    *,
    watch: Callable[[Played], None] = lambda _: None,
    enough: Callable[[Tally], bool] = lambda _: False,
) -> Tally:
    """Play until `games` are done, or until `enough` is true after a pair. `watch` sees each."""
    tally = Tally(match.conditions, match.names)

    def counted(chunks: Iterable[tuple[Match, list[Played]]]) -> Iterator[tuple[Match, Played]]:
        for played in (played for _, chunk in chunks for played in chunk):
            tally.add(played)
            watch(played)
            if progress:
                progress(len(tally), games)
            yield match, played
            if played.side and enough(tally):
                return

    runner = MatchRunner(match.conditions, match.entrants, cluster)
    with contextlib.closing(runner.play((match, chunk) for chunk in match.chunks(games))) as chunks:
        play_out(counted(chunks), record)
    return tally


def play_out(games: Iterable[tuple[Match, Played]], record: PathLike | None) -> None:
    """Exhaust a stream of games, and write them to `record` if there is one."""
    if record is None:
        for _ in games:
            pass
    else:
        write_with_backup(record, (played.record(match.names) for match, played in games))


def summarise(match: Match, tally: Tally) -> BenchmarkResult:
    return BenchmarkResult(
        **match.conditions.setting,
        **dict(tally.result()),
        weights_hash=match.entrants[0].weights_hash,
        against_weights_hash=match.entrants[1].weights_hash,
        seconds_per_move=match.clocks[0].per_move,
        against_seconds_per_move=match.clocks[1].per_move,
    )
