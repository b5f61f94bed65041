"""Whether one player is stronger than another, in as few games as it takes."""

from collections.abc import Hashable

from pydantic import computed_field

from quintaquark.arena.benchmark import summarise
from quintaquark.arena.conditions import Conditions, even_games
from quintaquark.arena.formats import TextTable
from quintaquark.arena.match import Match, Played, Tally
from quintaquark.arena.results import BenchmarkResult, scores_table
from quintaquark.arena.runner import MatchRunner, Progress
from quintaquark.arena.stats.intervals import Interval
from quintaquark.arena.stats.sprt import Sprt, Verdict
from quintaquark.baselines.specs import Spec
from quintaquark.common.files import PathLike
from quintaquark.distributed import connected
from quintaquark.games import Game

#: After so many pairs in a row that repeat earlier ones, no new one is expected.
_MAX_REPEATS = 50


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
        if self.verdict != "undecided":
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

    def enough(self, played: Played) -> bool:
        if not played.side:
            return False
        tally = self._tally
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
