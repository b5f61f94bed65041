"""Whether ratings predict matches. Prints the rows of a table of docs/results.md.

    python benchmarks/predictions.py quinta advanced,epsilon=0.1 runs/first champion,nodes=0

Each player is rated on the ladder, and then plays its neighbour in rating on other seeds.
"""

import argparse
import itertools

from quintaquark.arena import benchmark, rate
from quintaquark.arena.conditions import SCALES
from quintaquark.arena.ladder import scale_conditions
from quintaquark.arena.stats.elo import expected_score


def main() -> None:
    parser = argparse.ArgumentParser(description="Check that ratings predict matches.")
    parser.add_argument("scale", choices=SCALES)
    parser.add_argument("players", nargs="+")
    parser.add_argument("--games", type=int, default=400)
    given = parser.parse_args()
    start = scale_conditions(given.scale).start
    ratings = sorted((rate(start, one) for one in given.players), key=lambda one: -one.elo)
    for better, worse in itertools.pairwise(ratings):
        match = benchmark(start, better.player, worse.player, given.games, 1)
        low, high = match.interval
        print(
            f"| `{given.scale}` | `{better.player}`, {better.elo:.0f} "
            f"| `{worse.player}`, {worse.elo:.0f} | {expected_score(better.elo - worse.elo):.0%} "
            f"| {match.score:.0%} ({low:.0%} to {high:.0%}) |",
            flush=True,
        )


if __name__ == "__main__":
    main()
