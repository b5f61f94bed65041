"""The tree search on a network in torch: its strength and its overhead.

    python benchmarks/search.py

It is timed, so nothing else should run meanwhile.
"""

import time

import numpy as np

from quintaquark.arena import benchmark
from quintaquark.baselines import as_player
from quintaquark.baselines.networks import load_network
from quintaquark.baselines.plain import QuintaCnn
from quintaquark.baselines.specs import checkpoint_of
from quintaquark.games import Batch, Quinta

GAMES, NODES, MOVES = 256, 100, 3


class TimedCnn(QuintaCnn):
    seconds = 0.0

    def forward(self, planes):
        began = time.perf_counter()
        output = super().forward(planes)
        self.seconds += time.perf_counter() - began
        return output


def share_outside_the_network(size: int) -> float:
    """Over some moves of many games, after one that compiles and finds its memory."""
    network, games, seeds = (
        TimedCnn(None, None).eval(),
        Batch(Quinta(size), GAMES),
        np.arange(GAMES),
    )
    player = as_player(network, games[0], nodes=NODES)
    games.reset(opening_plies=6, seed=0)
    games.play(player.act_batch(games, seeds))
    network.seconds, began = 0.0, time.perf_counter()
    for _ in range(MOVES):
        games.play(player.act_batch(games, seeds))
    return 1 - network.seconds / (time.perf_counter() - began)


def main() -> None:
    for size in (19, 9):
        print(f"Time outside QuintaCnn, {size}×{size}: {share_outside_the_network(size):.0%}")
    in_torch = as_player(load_network(checkpoint_of("champion-v1", "quinta")), "quinta", nodes=200)
    result = benchmark("quinta", in_torch, "champion-v1,nodes=200", games=400)
    score = "{:.1%} ({:.1%} – {:.1%})".format(result.score, *result.interval)
    print(f"champion-v1 in torch against itself in kernels, at 200 nodes each: {score}")


if __name__ == "__main__":
    main()
