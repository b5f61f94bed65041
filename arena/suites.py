"""Fixed suites, so that two people's numbers compare. A suite never changes: a new one is added."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from quintaquark.arena.benchmark import Progress, run_match, summarise
from quintaquark.arena.conditions import Conditions
from quintaquark.arena.diagnosis import Diagnostics
from quintaquark.arena.ladder import GAMES, climb, scale_of
from quintaquark.arena.match import Match, Tally, name_of
from quintaquark.arena.puzzles import solve_puzzles
from quintaquark.arena.results import EloEstimate, Estimate, LadderRating, SuiteResult, SuiteRun
from quintaquark.arena.stats.intervals import games_interval, student_interval
from quintaquark.arena.tournament import listed, require_distinct
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.specs import Spec
from quintaquark.common.errors import one_of
from quintaquark.distributed import Cluster, connected
from quintaquark.games import make_game


class Suite(NamedTuple):
    """One that is played under the conditions of a ladder's scale also rates its players."""

    game: str
    options: dict[str, Any]
    seed: int
    opening_plies: int
    openings: str | None = None
    opponents: tuple[str, ...] = ("random", "novice", "advanced")
    #: Against each opponent.
    games: int = 1000

    def conditions(self) -> Conditions:
        start = make_game(self.game, **self.options)
        return Conditions.of(start, self.seed, self.opening_plies, self.openings)


#: Oldest first.
SUITES = {
    "quinta-v0": Suite("quinta", {"size": 19, "tournament_rule": False}, 1989, 3),
    "quark-v0": Suite("quark", {"layout": "standard", "max_turns": 200}, 1991, 4),
    "quinta-v1": Suite("quinta", {"size": 19, "tournament_rule": False}, 1989, 5, "even-v0"),
    "quinta-small-v1": Suite("quinta", {"size": 9, "tournament_rule": False}, 1989, 5, "even-v0"),
    "quark-v1": Suite("quark", {"layout": "random", "pieces": 32, "max_turns": 200}, 1991, 0),
    "quark-small-v1": Suite("quark", {"layout": "random", "pieces": 8, "max_turns": 200}, 1991, 0),
}


def run_suite(
    suite: str,
    players: Spec | Sequence[Spec],
    *,
    progress: Progress | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
) -> SuiteResult:
    """Score, rate and diagnose a player under fixed conditions.

    Args:
        suite: "quinta-v1", "quinta-small-v1", "quark-v1" or "quark-small-v1", or one of the older
            "quinta-v0" and "quark-v0". A name without its version means the newest.
        players: One player, or several that are training seeds of one recipe.
        progress: As in `benchmark`.
        workers: As in `benchmark`.
        ray_address: As in `benchmark`.

    Returns:
        Each player's results, and their summary across the seeds. Players with the same weights,
        or with the same games throughout, count as one seed.
    """
    name = {name.rpartition("-")[0]: name for name in SUITES}.get(suite, suite)
    one_of("the suite", name, SUITES)
    plan = SUITES[name]
    conditions = plan.conditions()
    entrants = [Entrant(spec, conditions.start) for spec in listed(players)]
    require_distinct(entrants)
    scale = scale_of(conditions)
    each = len(plan.opponents) * plan.games + (GAMES if scale else 0)

    def progress_after(done: int) -> Progress | None:
        return progress and (lambda more, _: progress(done + more, each * len(entrants)))

    runs: list[SuiteRun] = []
    seeds: list[list[Tally]] = []
    firsts: dict[object, str] = {}
    with connected(workers, ray_address) as cluster:
        for done, entrant in zip(itertools.count(0, each), entrants):
            run, tallies = _run(plan, conditions, scale, entrant, cluster, done, progress_after)
            contents = {entrant.weights_hash, b"".join(one.fingerprints for one in tallies)} - {
                None
            }
            same_as = next((firsts[one] for one in contents if one in firsts), None)
            runs.append(run.model_copy(update={"same_as": same_as}))
            if same_as is None:
                seeds.append(tallies)
                firsts |= dict.fromkeys(contents, run.player)
    rated = [run.rating for run in runs if run.rating and not run.same_as]
    return SuiteResult(
        suite=name,
        game=plan.game,
        scores=dict(zip(plan.opponents, map(_score, zip(*seeds, strict=True)), strict=True)),
        rating=_rating(rated) if rated else None,
        runs=runs,
    )


def _run(
    plan: Suite,
    conditions: Conditions,
    scale: str | None,
    entrant: Entrant,
    cluster: Cluster | None,
    done: int,
    progress_after: Callable[[int], Progress | None],
) -> tuple[SuiteRun, list[Tally]]:
    """A player's results, and its totals by opponent. `done` games were played before."""
    diagnostics, benchmarks, tallies = Diagnostics(), [], []
    for opponent in plan.opponents:
        match = Match(conditions, (entrant, Entrant(opponent, conditions.start)))
        tally = run_match(
            match,
            plan.games,
            progress=progress_after(done),
            cluster=cluster,
            watch=lambda played: diagnostics.add(played, played.side),
        )
        benchmarks.append(summarise(match, tally))
        tallies.append(tally)
        done += plan.games
    run = SuiteRun(
        player=name_of(entrant),
        weights_hash=entrant.weights_hash,
        benchmarks=benchmarks,
        rating=climb(scale, conditions, entrant, cluster, progress_after(done)) if scale else None,
        diagnosis=diagnostics.diagnosis(solve_puzzles(entrant, conditions.start)),
    )
    return run, tallies


def _score(seeds: Sequence[Tally]) -> Estimate:
    interval = games_interval(np.stack([one.earned for one in seeds]), seeds[0].units)
    return Estimate(score=float(np.mean([one.score for one in seeds])), interval=interval)


def _rating(seeds: Sequence[LadderRating]) -> EloEstimate:
    """The mean, with Student's interval but never a narrower one than the seeds' own."""
    if any(one.elo is None for one in seeds):
        return EloEstimate(elo=None, interval=None)
    elos = np.array([one.elo for one in seeds])
    low, high = np.array([one.interval for one in seeds]).mean(0).tolist()
    least, most = student_interval(elos) if len(elos) > 1 else (low, high)
    interval = round(min(low, least), 1), round(max(high, most), 1)
    return EloEstimate(elo=round(float(elos.mean()), 1), interval=interval)
