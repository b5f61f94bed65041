"""A tree search of your own on `Batch`: PUCT in many games at once, one slot for each node."""

import numpy as np

from quintaquark.arena import benchmark
from quintaquark.games import Batch, Quinta

EXPLORATION = 1.5


def network(observations, masks):
    """Priors and the movers' values. This one likes points beside stones, and captured pairs."""
    stones = np.pad(observations[:, :2].sum(1), ((0, 0), (1, 1), (1, 1)))
    nearby = np.lib.stride_tricks.sliding_window_view(stones, (3, 3), (1, 2)).sum((3, 4))
    priors = masks * np.exp(nearby.reshape(masks.shape))
    lead = observations[:, 2, 0, 0] - observations[:, 3, 0, 0]
    return priors / priors.sum(1, keepdims=True).clip(1), lead / 5


class Mcts:
    def __init__(self, simulations):
        self.simulations = simulations

    def reset(self, seed=None):
        pass

    def act(self, game):
        return int(self.act_batch(Batch(game, 1), None)[0])

    def act_batch(self, games, seeds):
        count, roots = len(games), np.arange(len(games))
        nodes = games.select(np.tile(roots, self.simulations + 1))  # a root's slot is its game's
        shape = len(nodes), games.observe()[1].shape[1]
        children = np.full(shape, -1)
        priors, visits, totals = np.zeros((3, *shape))
        values, over = np.zeros(len(nodes)), np.zeros(len(nodes), bool)
        priors[roots] = network(*games.observe())[0]

        for simulation in range(1, self.simulations + 1):
            # Select: each game walks down to an edge that has no child yet, or to an end.
            path, walking = [], roots
            leaves, moves = roots.copy(), np.zeros(count, int)
            while len(walking):
                at = leaves[walking]
                bonus = priors[at] * np.sqrt(visits[at].sum(1, keepdims=True) + 1)
                scores = (totals[at] + EXPLORATION * bonus) / (1 + visits[at])
                moves[walking] = chosen = np.where(priors[at] > 0, scores, -np.inf).argmax(1)
                path.append((walking, at, chosen))
                below = children[at, chosen]
                goes_on = (below >= 0) & ~over[below]
                walking = walking[goes_on]
                leaves[walking] = below[goes_on]

            # Expand: copy the parents to free slots, step those, and ask the network once.
            is_new = children[leaves, moves] < 0
            slots = simulation * count + roots[is_new]
            children[leaves[is_new], moves[is_new]] = slots
            nodes[slots] = nodes.select(leaves[is_new])
            rewards, over[slots] = nodes.step(moves[is_new], slots=slots)
            priors[slots], estimates = network(*nodes.select(slots).observe())
            values[slots] = np.where(over[slots], -rewards, estimates)

            # Back up: what a position is worth to its mover, it costs the side that moved there.
            worth = values[children[leaves, moves]]
            for walking, at, chosen in reversed(path):
                worth[walking] *= -1
                visits[at, chosen] += 1
                totals[at, chosen] += worth[walking]
        return visits[roots].argmax(1)


def main(simulations: int = 100, games: int = 200) -> None:
    result = benchmark(Quinta(size=9), Mcts(simulations), against="random", games=games)
    print(f"score against random: {result.score:.1%}")


if __name__ == "__main__":
    main()
