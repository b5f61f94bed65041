"""Fixed suites, so that two people's numbers compare. A suite never changes: a new one is added."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from quintaquark.arena.benchmark import Progress, summarise
from quintaquark.arena.conditions import Conditions
from quintaquark.arena.diagnosis import Diagnostics
from quintaquark.arena.match import Match, Tally, name_of
from quintaquark.arena.puzzles import solve_puzzles
from quintaquark.arena.results import Estimate, SuiteResult, SuiteRun
from quintaquark.arena.stats.intervals import Floats, paired_interval, seeds_interval
from quintaquark.arena.tournament import enter
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.registry import Spec
from quintaquark.common.errors import one_of
from quintaquark.games import make_game
from quintaquark.games.analysis import find_events


class Suite(NamedTuple):
    game: str
    options: dict[str, Any]
    seed: int
    opening_plies: int
    opponents: tuple[str, ...] = ("random", "novice", "advanced")
    #: Against each opponent.
    games: int = 1000


#: Oldest first.
SUITES = {
    "quinta-v0": Suite("quinta", {"size": 19, "tournament_rule": False}, 1989, 3),
    "quark-v0": Suite("quark", {"layout": "standard", "max_turns": 200}, 1991, 4),
}


def run_suite(
    suite: str, players: Spec | Sequence[Spec], *, progress: Progress | None = None
) -> SuiteResult:
    """Score and diagnose a player on a suite; a game's name means its newest.

    Several players are taken as training seeds of one recipe, and summarised across them.
    """
    name = {plan.game: name for name, plan in SUITES.items()}.get(suite, suite)
    one_of("the suite", name, SUITES)
    plan = SUITES[name]
    conditions = Conditions.of(make_game(plan.game, **plan.options), plan.seed, plan.opening_plies)
    entrants = enter(players, conditions.start)
    done, total = itertools.count(1), len(entrants) * len(plan.opponents) * plan.games

    def tick() -> None:
        if progress:
            progress(next(done), total)

    runs, scores = zip(*(_run(plan, conditions, one, tick) for one in entrants), strict=True)
    by_opponent = np.stack(scores, 1)
    return SuiteResult(
        suite=name,
        game=plan.game,
        scores=dict(zip(plan.opponents, map(estimate_of, by_opponent), strict=True)),
        runs=list(runs),
    )


def _run(
    plan: Suite, conditions: Conditions, entrant: Entrant, tick: Callable[[], None]
) -> tuple[SuiteRun, Floats]:
    """A player's results, and its scores by opponent and opening."""
    casebook, benchmarks, scores = Diagnostics(conditions.start), [], []
    for opponent in plan.opponents:
        match = Match(conditions, (entrant, Entrant(opponent, conditions.start)))
        tally = Tally(match.names)
        for played in match.play_all(plan.games):
            tally.add(played)
            casebook.add(played, find_events(played.game), played.side)
            tick()
        benchmarks.append(summarise(match, tally))
        scores.append(tally.scores.mean(1))
    run = SuiteRun(
        player=name_of(entrant),
        weights_hash=entrant.weights_hash,
        benchmarks=benchmarks,
        diagnosis=casebook.diagnosis(solve_puzzles(entrant, conditions.start)),
    )
    return run, np.array(scores)


def estimate_of(scores: Floats) -> Estimate:
    interval = seeds_interval(scores) if len(scores) > 1 else paired_interval(scores[0])
    return Estimate(score=float(scores.mean()), interval=interval)
