"""Your own bot in the benchmark. From this folder, the command line finds it too:

quintaquark benchmark quinta my_bot:Greedy,reach=2 --against novice --games 100
"""

import numpy as np

from quintaquark.arena import benchmark


class Greedy:
    """Tries each point near the last stone, and plays for a win, or else for a capture."""

    def __init__(self, game: str = "quinta", seed: int | None = 0, reach: int = 1) -> None:
        self.reach = reach
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        self.chance = np.random.default_rng(seed)

    def act(self, game) -> int:
        legal = self.chance.permutation(np.flatnonzero(game.legal_mask())).tolist()
        near = [point for point in legal if game.moves and self.is_near(game, point)]
        return max(near or legal[:1], key=lambda point: self.rate(game, point))

    def is_near(self, game, point: int) -> bool:
        here, last = divmod(point, game.size), divmod(game.moves[-1], game.size)
        return max(abs(here[0] - last[0]), abs(here[1] - last[1])) <= self.reach

    def rate(self, game, point: int) -> tuple[bool, int]:
        after = game.copy()
        after.play(point)
        return after.winner == game.mover, after.pairs[game.mover]


def main(games: int = 100) -> None:
    for opponent in ("random", "novice"):
        result = benchmark("quinta", Greedy(), against=opponent, games=games)
        low, high = result.interval
        print(f"against {opponent}: {result.score:.0%} ({low:.0%} to {high:.0%})")


if __name__ == "__main__":
    main()
