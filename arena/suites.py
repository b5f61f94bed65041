"""Fixed suites, so that two people's numbers compare. A suite never changes: a new one is added."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from quintaquark.arena.benchmark import summarise
from quintaquark.arena.conditions import Conditions
from quintaquark.arena.entries import by_method, listed, require_distinct, shows_all_settings
from quintaquark.arena.formats import TextTable, elo_range, elo_text, percent, percent_range
from quintaquark.arena.ladder import MOST_GAMES, LadderRating, play_rungs, scale_of, seed_rating
from quintaquark.arena.match import Match, MatchRunner, Progress, name_of
from quintaquark.arena.methods import (
    MethodComparison,
    SeedRating,
    compare_methods,
    comparison_tables,
    mean_rating,
    seed_warnings,
)
from quintaquark.arena.puzzles import diagnose
from quintaquark.arena.results import (
    IN_A_SCORE,
    BenchmarkResult,
    Diagnosis,
    EloEstimate,
    Estimate,
    Frozen,
    Result,
    diagnosis_tables,
    match_warnings,
    statements_of,
)
from quintaquark.arena.stats.intervals import games_interval
from quintaquark.arena.tally import Tally
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.specs import Spec, is_text
from quintaquark.common.errors import UsageError, one_of
from quintaquark.distributed import connected
from quintaquark.games import Game, make_game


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
        return Conditions.of(start, self.seed, self.opening_plies, self.openings).endless()


#: Oldest first.
SUITES = {
    "quinta-v0": Suite("quinta", {"size": 19, "tournament_rule": False}, 1989, 3),
    "quark-v0": Suite("quark", {"layout": "standard", "max_turns": 200}, 1991, 4),
    "quinta-v1": Suite("quinta", {"size": 19, "tournament_rule": False}, 1989, 5, "even-v0"),
    "quinta-small-v1": Suite("quinta", {"size": 9, "tournament_rule": False}, 1989, 5, "even-v0"),
    "quark-v1": Suite("quark", {"layout": "random", "pieces": 32, "max_turns": 200}, 1991, 0),
    "quark-small-v1": Suite("quark", {"layout": "random", "pieces": 8, "max_turns": 200}, 1991, 0),
}


class SuiteRun(Frozen):
    player: str
    weights_hash: str | None
    method: str = ""
    #: An earlier seed with the same weights or the same games. The summary counts only that one.
    same_as: str | None = None
    benchmarks: list[BenchmarkResult]
    #: None in the v0 suites.
    rating: LadderRating | None = None
    diagnosis: Diagnosis


class MethodSummary(Frozen):
    """Means over a method's seeds, with intervals across them if there are several."""

    name: str
    seeds: int
    #: Whether its players did not show all their settings, and were taken for its seeds on trust.
    assumed: bool = False
    #: By opponent.
    scores: dict[str, Estimate]
    #: None in the v0 suites.
    rating: EloEstimate | None


class SuiteResult(Result):
    """The `methods` that took a fixed suite, with their `comparisons` and each of their `runs`."""

    suite: str
    game: str
    #: Those of the only method. Several methods are never averaged, and leave these empty.
    scores: dict[str, Estimate]
    rating: EloEstimate | None = None
    methods: list[MethodSummary] = Field(default_factory=list)
    comparisons: list[MethodComparison] = Field(default_factory=list)
    runs: list[SuiteRun]

    @property
    def conditions(self) -> str:
        """The board or the pieces, the openings and the turn limit, in words."""
        return self.runs[0].benchmarks[0].conditions

    def _warnings(self) -> Iterator[str]:
        matches = [match for run in self.runs for match in run.benchmarks]
        diagnoses = {run.player: run.diagnosis for run in self.runs}
        yield from match_warnings(matches[0], matches, IN_A_SCORE, diagnoses)
        for run in self.runs:
            if run.same_as:
                yield (
                    f"{run.player} has the weights or the games of {run.same_as}, so it does not "
                    "count as another training seed."
                )
            if run.rating:
                yield from run.rating.warnings
        yield from seed_warnings({one.name: one.seeds for one in self.methods if one.rating})

    def _tables(self) -> list[TextTable]:
        first, rated = self.runs[0].benchmarks[0], self.runs[0].rating is not None
        # Results of earlier releases have one method, without a name.
        seeds = sum(not run.same_as for run in self.runs)
        only = MethodSummary(name="", seeds=seeds, scores=self.scores, rating=self.rating)
        rows = [row for method in self.methods or [only] for row in self._rows(method)]
        notes = [
            f"Each match has {first.games} games from {first.distinct_openings or '?'} openings.",
            *(
                f"{one.name}: these players count as seeds of one method, but may differ in "
                "settings that they do not show."
                for one in self.methods
                if one.assumed and one.seeds > 1
            ),
            *(f"{one.player}: weights {one.weights_hash}" for one in self.runs if one.weights_hash),
        ]
        opponents = [one.against for one in self.runs[0].benchmarks]
        header = ["against", *opponents, *(["Elo"] if rated else [])]
        return [
            TextTable(f"Suite {self.suite}, quintaquark {self.version}", header, rows, notes),
            *comparison_tables(self.comparisons),
            *diagnosis_tables({run.player: run.diagnosis for run in self.runs}),
        ]

    def _rows(self, method: MethodSummary) -> Iterator[list[str]]:
        def row(label: str, scores: Iterable[Any], rating: EloEstimate | None) -> list[str]:
            elo = [elo_text(rating.elo)] if rating else []
            return [label, *(percent(one.score) for one in scores), *elo]

        runs = (run for run in self.runs if run.method == method.name)
        yield from (row(run.player, run.benchmarks, run.rating) for run in runs)
        if method.seeds > 1:
            label = f"Mean of {method.name}" if len(self.methods) > 1 else "Mean"
            yield row(label, method.scores.values(), method.rating)
        yield [
            f"  95% across {method.seeds} seeds" if method.seeds > 1 else "  95% interval",
            *(percent_range(one.interval) for one in method.scores.values()),
            *([elo_range(method.rating.interval)] if method.rating else []),
        ]


def run_suite(
    suite: str,
    players: Spec | Sequence[Spec] | Mapping[str, Spec | Sequence[Spec]],
    *,
    progress: Progress | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
) -> SuiteResult:
    """Score, rate and diagnose players under fixed conditions, and compare their methods.

    Args:
        suite: "quinta-v1", "quinta-small-v1", "quark-v1" or "quark-small-v1", or one of the older
            "quinta-v0" and "quark-v0". A name without its version means the newest.
        players: One player; several, of which those with equal settings count as training seeds of
            one method; or each method's seeds by its name: `{"mine": [...], "theirs": [...]}`.
        progress: As in `benchmark`.
        workers: As in `benchmark`.
        ray_address: As in `benchmark`.

    Returns:
        Each player's results, each method's summary across its seeds, and a comparison of each two.
        Players with the same weights, or with the same games throughout, count as one seed.
    """
    name = {name.rpartition("-")[0]: name for name in SUITES}.get(suite, suite)
    one_of("the suite", name, SUITES)
    plan = SUITES[name]
    conditions = plan.conditions()
    groups = players if isinstance(players, Mapping) else by_method(listed(players))
    teams = _entered(groups, conditions.start)
    if not (entrants := [entrant for team in teams.values() for entrant in team]):
        raise UsageError("there are no methods: name at least one")
    scale = scale_of(conditions)
    each = len(plan.opponents) * plan.games + (MOST_GAMES if scale else 0)
    runs: list[SuiteRun] = []
    methods, ratings = [], {}
    with connected(workers, ray_address) as cluster:
        runner = MatchRunner(conditions, entrants, cluster, progress, each * len(entrants))
        for method, team in teams.items():
            seeds: list[tuple[SuiteRun, list[Tally]]] = []
            firsts: dict[object, str] = {}
            for entrant in team:
                runner.done = each * len(runs)
                run, tallies = _run(plan, scale, runner, entrant)
                games = b"".join(one.fingerprints for one in tallies)
                same_as = firsts.get(entrant.weights_hash) or firsts.get(games)
                runs.append(run.model_copy(update={"method": method, "same_as": same_as}))
                if same_as is None:
                    seeds.append((run, tallies))
                    firsts |= dict.fromkeys(filter(None, (entrant.weights_hash, games)), run.player)
            assumed = groups is not players and not shows_all_settings(listed(groups[method])[0])
            summary, ratings[method] = _summary(method, assumed, seeds)
            methods.append(summary)
    return SuiteResult(
        suite=name,
        game=plan.game,
        statements=statements_of(entrants),
        scores=methods[0].scores if len(methods) == 1 else {},
        rating=methods[0].rating if len(methods) == 1 else None,
        methods=methods,
        comparisons=compare_methods({key: rated for key, rated in ratings.items() if rated}),
        runs=runs,
    )


def _entered(groups: Mapping[str, Any], start: Game) -> dict[str, list[Entrant]]:
    """Each method's seeds. Objects of one class have one name, so those are named by method."""
    teams = {str(key): [Entrant(spec, start) for spec in listed(groups[key])] for key in groups}
    names = [entrant.name for team in teams.values() for entrant in team]
    for method, team in teams.items():
        for number, entrant in enumerate(team, 1):
            if not is_text(entrant.spec) and names.count(entrant.name) > 1:
                entrant.name = f"{method} {number}"
        require_distinct(team)
    return teams


def _run(
    plan: Suite, scale: str | None, runner: MatchRunner, entrant: Entrant
) -> tuple[SuiteRun, list[Tally]]:
    """A player's results, and its totals by opponent."""
    opponents = [Entrant(one, runner.conditions.start) for one in plan.opponents]
    matches = [Match(runner.conditions, (entrant, one), diagnosed=True) for one in opponents]
    runner.play([[(match, range(plan.games)) for match in matches]])
    run = SuiteRun(
        player=name_of(entrant),
        weights_hash=entrant.weights_hash,
        benchmarks=list(map(summarise, matches)),
        rating=play_rungs(scale, runner, entrant, earlier=matches) if scale else None,
        diagnosis=diagnose(entrant, matches),
    )
    return run, [match.tally for match in matches]


def _summary(
    name: str, assumed: bool, seeds: Sequence[tuple[SuiteRun, list[Tally]]]
) -> tuple[MethodSummary, list[SeedRating]]:
    """With the seeds' ratings, or with none if a seed lacks one: the rest would flatter it."""
    scores = {}
    for tallies in zip(*(tallies for _, tallies in seeds), strict=True):
        scores[tallies[0].names[1]] = Estimate(
            score=float(np.mean([one.score for one in tallies])),
            interval=games_interval(np.stack([one.earned for one in tallies]), tallies[0].units),
        )
    rated = [seed for run, _ in seeds if run.rating and (seed := seed_rating(run.rating))]
    rating = None
    if len(rated) == len(seeds):
        rating = mean_rating(rated)
    elif seeds[0][0].rating:
        rating, rated = EloEstimate(elo=None, interval=None), []
    summary = MethodSummary(
        name=name, seeds=len(seeds), assumed=assumed, scores=scores, rating=rating
    )
    return summary, rated
