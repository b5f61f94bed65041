"""The gain from one worker to two, the bytes moved, and what a hundred workers would need.

    python benchmarks/scaling.py

Run it on an idle machine with at least two cores.
"""

import argparse
import functools
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from quintaquark.arena import tournament
from quintaquark.distributed import Cluster, connected
from quintaquark.distributed.dispatch import traffic
from quintaquark.train.config import load_config
from quintaquark.train.learner import TrainingBudget
from quintaquark.train.run import learner_for, torch_threads

MANY = 100
#: Settings that skip a recipe's small first rounds.
FULL_ROUNDS = {"quinta-zero": {"zero.first_part": 512}}


class Span(NamedTuple):
    games: int
    seconds: float
    #: CPU time of this process.
    driver: float


class Cost(NamedTuple):
    """Of one game."""

    seconds: float
    driver: float
    worker: float
    sent: float
    received: float


def stopwatch() -> Callable[[int], Span]:
    wall, cpu = time.perf_counter(), time.process_time()
    return lambda games: Span(games, time.perf_counter() - wall, time.process_time() - cpu)


def cup(game: str, player: str, games: int, _: Cluster, size: int) -> Span:
    """Up to its last game: the ratings and puzzles that follow do not grow with the games."""
    since, spans = stopwatch(), []

    def note(done: int, _: int) -> None:
        spans.append(since(done))

    tournament(game, [player, "advanced"], size * games, progress=note, ray_address="auto")
    return spans[-1]


def self_play(recipe: str, cluster: Cluster, rounds: int) -> Span:
    """Whole rounds, fitting included, with the settings of mid-run and a new network."""
    config = load_config(recipe, {"steps": 10**9, "device": "cpu", **FULL_ROUNDS.get(recipe, {})})
    learner, budget = learner_for(config), TrainingBudget(config, 10**9 // 2)
    learner.cluster, since = cluster, stopwatch()
    for _ in range(rounds):
        learner.advance(budget)
    return since(int(learner.state()["games"]))


WORK = {
    "Quinta tournament, search": functools.partial(cup, "quinta", "search-v0,nodes=1000", 64),
    "Quark tournament, search": functools.partial(cup, "quark", "search-v0,nodes=200", 32),
    "Quinta tournament, Novice": functools.partial(cup, "quinta", "novice", 1024),
    "`quinta-zero`": functools.partial(self_play, "quinta-zero"),
    "`quark-risk`": functools.partial(self_play, "quark-risk"),
}


def measure(workers: int, seconds: float, sizes: dict[str, int]) -> dict[str, Cost]:
    """Work that is not yet in `sizes` gets the size that lasts about `seconds`."""
    costs = {}
    with connected(workers, None) as cluster, torch_threads(1):

        def cost_of(work: Callable[[Cluster, int], Span], size: int) -> tuple[Cost, float]:
            (began,) = cluster.map(time.process_time, [()])  # it means something with one worker
            traffic.clear()
            games, wall, driver = work(cluster, size)
            moved = traffic["sent"], traffic["received"]
            (ended,) = cluster.map(time.process_time, [()])
            return Cost(*(total / games for total in (wall, driver, ended - began, *moved))), wall

        for name, work in WORK.items():
            work(cluster, 1)  # every worker loads its kernels
            costs[name], wall = cost_of(work, sizes.get(name, 1))
            if name not in sizes and sizes.setdefault(name, max(1, round(seconds / wall))) > 1:
                costs[name], wall = cost_of(work, sizes[name])
            print(f"{name}, {workers} at work: {wall:.1f} s, {costs[name]}", file=sys.stderr)
    return costs


def show(costs: dict[str, list[Cost]], columns: dict[str, Callable[[Cost, Cost], str]]) -> None:
    print(f"| Work | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, pair in costs.items():
        print(f"| {name} | {' | '.join(cell(*pair) for cell in columns.values())} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=6, help="for each work with one worker")
    seconds, sizes = parser.parse_args().seconds, {}
    one, two = measure(1, seconds, sizes), measure(2, seconds, sizes)
    costs = {name: [one[name], two[name]] for name in WORK}
    speed = {
        "Games a second, one worker": lambda one, _: f"{1 / one.seconds:,.1f}",
        "Two workers": lambda _, two: f"{1 / two.seconds:,.1f}",
        "Gain": lambda one, two: f"{one.seconds / two.seconds:.2f}×",
    }
    per_game = {
        "Bytes out": lambda one, _: f"{one.sent:,.0f}",
        "Bytes back": lambda one, _: f"{one.received:,.0f}",
        "Worker's CPU, ms": lambda one, _: f"{1000 * one.worker:.2f}",
        "Driver's CPU, ms": lambda one, _: f"{1000 * one.driver:.3f}",
        "Driver's share of the worker's": lambda one, _: f"{one.driver / one.worker:.1%}",
    }
    many = {
        "Games a second": lambda one, _: f"{MANY / one.worker:,.0f}",
        "MB a second back": lambda one, _: f"{MANY / one.worker * one.received / 1e6:,.1f}",
        "Driver cores": lambda one, _: f"{MANY * one.driver / one.worker:,.1f}",
        "Workers that one core feeds": lambda one, _: f"{one.worker / one.driver:,.1f}",
    }
    for columns in (speed, per_game, many):
        show(costs, columns)


if __name__ == "__main__":
    main()
