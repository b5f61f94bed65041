"""One player against another."""

from quintaquark.arena.conditions import Conditions, even_games
from quintaquark.arena.diagnosis import Diagnostics
from quintaquark.arena.match import Match, Played
from quintaquark.arena.puzzles import solve_puzzles
from quintaquark.arena.results import BenchmarkResult, statements_of
from quintaquark.arena.runner import MatchRunner, Progress
from quintaquark.baselines.specs import Spec
from quintaquark.common.files import PathLike, atomic_path, expanded
from quintaquark.distributed import connected
from quintaquark.games import Game, UsageError
from quintaquark.games.records import Record

#: How many games a report shows.
_SHOWN_LOSSES, _SHOWN_WINS = 3, 1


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
    report: PathLike | None = None,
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
        opening_plies: Open with so many random plies, after Quinta's centre stone.
        openings: "even", Quinta's default, for openings that favour neither seat; "random",
            Quark's default, for 3 random plies in Quinta, 4 in Quark and none after a random start;
            or a file of records to take each game's first moves from. With random Quark starts,
            "training" deals those that training uses.
        report: A file for an HTML report on the player: its scores, a diagnosis, and some games to
            step through.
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
        runner = MatchRunner(match.conditions, match.entrants, cluster, progress, games)
        rounds = [[(match, range(games))]]
        if report is None:
            runner.play(rounds, record)
            return summarise(match)
        from quintaquark.arena.report.page import benchmark_page  # matplotlib is slow to import

        if expanded(report).is_dir():
            raise UsageError(f"cannot write {report}: it is a folder; name an .html file")
        with atomic_path(report) as scratch:
            totals, shown = Diagnostics(), _Highlights(match.names)

            def watch(played: Played) -> None:
                totals.add(played, played.side)
                shown.add(played)

            runner.play(rounds, record, watch)
            result = summarise(match)
            diagnosis = totals.diagnosis(solve_puzzles(match.entrants[0], match.conditions.start))
            page = benchmark_page(result, diagnosis, shown.records(), record)
            scratch.write_text(page, encoding="utf-8", newline="")
    return result


class _Highlights:
    """The quickest losses and wins of a match's first player."""

    def __init__(self, names: tuple[str, str]) -> None:
        self._names = names
        self._losses: list[Played] = []
        self._wins: list[Played] = []

    def add(self, played: Played) -> None:
        if (winner := played.game.winner) is not None:
            won = winner == played.side
            kept, most = (self._wins, _SHOWN_WINS) if won else (self._losses, _SHOWN_LOSSES)
            # A copy, since a live view would keep its whole batch in memory.
            kept.append(played._replace(game=played.game.copy()))
            kept[:] = sorted(kept, key=lambda one: (bool(one.fault), one.game.plies))[:most]

    def records(self) -> dict[int, Record]:
        """By their index among the match's games."""
        return {one.number: one.record(self._names) for one in self._losses + self._wins}


def summarise(match: Match) -> BenchmarkResult:
    return BenchmarkResult(
        **match.conditions.setting,
        **dict(match.tally.result()),
        statements=statements_of(match.entrants),
        weights_hash=match.entrants[0].weights_hash,
        against_weights_hash=match.entrants[1].weights_hash,
        seconds_per_move=match.clocks[0].per_move,
        against_seconds_per_move=match.clocks[1].per_move,
    )
