"""One player against another: in so many games, or in as few as it takes to tell the stronger."""

import contextlib
from collections.abc import Hashable

from pydantic import computed_field

from quintaquark.arena.conditions import Conditions, even_games
from quintaquark.arena.formats import TextTable
from quintaquark.arena.match import Match, MatchRunner, Progress
from quintaquark.arena.puzzles import diagnose
from quintaquark.arena.results import BenchmarkResult, scores_table, statements_of
from quintaquark.arena.stats.intervals import Interval
from quintaquark.arena.stats.sprt import Sprt, Verdict
from quintaquark.arena.tally import Tally
from quintaquark.baselines.specs import Spec
from quintaquark.common.files import PathLike, atomic_path, expanded
from quintaquark.distributed import connected
from quintaquark.games import Game, UsageError

#: After so many pairs in a row that repeat earlier ones, no new one is expected.
_MAX_REPEATS = 50
#: In Elo. A player whose lead is below this may be called not stronger.
_SMALL_LEAD = 50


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
    if report is not None and expanded(report).is_dir():
        raise UsageError(f"cannot write {report}: it is a folder; name an .html file")
    match.diagnosed = report is not None
    writing = contextlib.nullcontext() if report is None else atomic_path(report)
    with connected(workers, ray_address) as cluster, writing as scratch:
        runner = MatchRunner(match.conditions, match.entrants, cluster, progress, games)
        runner.play([[(match, range(games))]], record)
        result = summarise(match)
        if scratch:
            from quintaquark.arena.report.page import benchmark_page  # matplotlib is slow to import

            page = benchmark_page(result, diagnose(match.entrants[0], [match]), match.tally, record)
            scratch.write_text(page, encoding="utf-8", newline="")
    return result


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


class Comparison(BenchmarkResult):
    """The games of a sequential test, and its `verdict` on whether the player is stronger."""

    verdict: Verdict
    #: The log-likelihood ratio of `elo1` against `elo0`, and where it decides. Forfeited games
    #: get whichever result brings it nearest to 0.
    llr: float
    llr_bounds: Interval
    elo0: float
    elo1: float
    #: Whether play stopped because further pairs would only have repeated earlier ones.
    out_of_openings: bool = False

    def _tables(self) -> list[TextTable]:
        if self.verdict != "undecided" and (self.elo0 or self.elo1 > _SMALL_LEAD):
            way, bound = ("above", self.elo0) if self.llr > 0 else ("below", self.elo1)
            verdict = f"The lead of {self.player} over {self.against} is {way} {bound:+g} Elo."
        elif self.verdict != "undecided":
            verdict = f"The player {self.player} is {self.verdict} than {self.against}."
        elif self.forfeited:
            verdict = f"Undecided after {self.games} games: no verdict may rest on forfeits."
        elif self.out_of_openings:
            verdict = f"Undecided after {self.games} games: there are no more distinct openings."
        else:
            verdict = f"Undecided after {self.games} games: allow more with --games."
        test = (
            f"SPRT of {self.elo1:+g} against {self.elo0:+g} Elo: log-likelihood ratio "
            f"{self.llr:+.2f}, deciding at ±{self.llr_bounds[1]:.2f}."
        )
        return [scores_table([self])._replace(notes=[verdict, self.scope, test])]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def scope(self) -> str:
        """What the verdict is about."""
        return (
            "This speaks of two players, not of two methods: seeds of one method differ too. "
            "To compare methods, give several seeds of each to sweep or suite."
        )


def compare(
    game: str | Game,
    player: Spec,
    against: Spec,
    games: int = 20_000,
    seed: int = 0,
    record: PathLike | None = None,
    *,
    elo0: float = 0.0,
    elo1: float = 20.0,
    error: float = 0.05,
    opening_plies: int | None = None,
    openings: PathLike | None = None,
    progress: Progress | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
) -> Comparison:
    """Play `benchmark`'s games until a sequential test (SPRT) decides between two leads in Elo.

    The verdict is on these two players. `sweep` and `run_suite` compare the methods that made them.

    Args:
        game: As in `benchmark`.
        player: The player that may be the stronger.
        against: The player to beat.
        games: Stop undecided after this many.
        seed: As in `benchmark`.
        record: As in `benchmark`.
        elo0: A lead that does not count as stronger.
        elo1: A lead that does.
        error: The chance of each wrong verdict.
        opening_plies: As in `benchmark`.
        openings: As in `benchmark`.
        progress: As in `benchmark`.
        workers: As in `benchmark`.
        ray_address: As in `benchmark`.

    Returns:
        The games' result, with the `verdict` "stronger", "not stronger" or "undecided". A verdict
        holds however the forfeited games would have ended, and repeated openings add nothing to it.
    """
    games, test = even_games(games), Sprt(elo0, elo1, error)
    conditions = Conditions.of(game, seed, opening_plies, openings).endless()
    match = Match.of(conditions, player, against)
    evidence = _Evidence(test, match.tally)
    with connected(workers, ray_address) as cluster:
        runner = MatchRunner(conditions, match.entrants, cluster, progress, games)
        runner.play([[(match, range(games))]], record, evidence.enough)
    return Comparison(
        **dict(summarise(match)),
        verdict=test.verdict(evidence.llr),
        llr=evidence.llr,
        llr_bounds=test.bounds,
        elo0=elo0,
        elo1=elo1,
        out_of_openings=evidence.out_of_openings,
    )


class _Evidence:
    """The state of the test, which is brought up to date after each pair."""

    def __init__(self, test: Sprt, tally: Tally) -> None:
        self.llr, self.out_of_openings = 0.0, False
        self._test, self._tally, self._repeats = test, tally, 0
        self._seen: set[Hashable] = set()

    def enough(self) -> bool:
        if len(tally := self._tally) % 2:
            return False
        unit, book = tally.last_unit, tally.conditions.book
        self._repeats = self._repeats + 1 if unit in self._seen else 0
        self._seen.add(unit)
        used_up = book is not None and not book.endless and len(tally) == 2 * len(book.lines)
        self.out_of_openings = used_up or self._repeats == _MAX_REPEATS
        least = most = self._test.llr(tally.worst_pairs, len(self._seen))
        if tally.forfeited:
            most = self._test.llr(tally.best_pairs, len(self._seen))
        self.llr = min(max(least, 0.0), most)
        # Where both ends are decided but disagree, the forfeits alone would make the verdict.
        return self.out_of_openings or "undecided" not in map(self._test.verdict, (least, most))
