"""Make the book of even Quinta openings for one board size.

    python scripts/make_book.py 19 configs/openings/even-v0

A candidate is the centre stone and five random stones near it. It is kept if champion-v1 finds the
position even at each of three search budgets. The cheap searches come first, since they reject most
candidates. The same command makes the same book, up to the rounding of the machine's arithmetic.
A part that the folder already holds is kept, and the next part carries on after it.
"""

import argparse
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from quintaquark.baselines import load_player
from quintaquark.common.files import write_text
from quintaquark.envs import transform_observation
from quintaquark.games import Quinta

RANDOM_STONES = 5
#: By the nodes of the search: how far from 0 the value, which runs from -1 to 1, may lie.
TOLERANCES = {0: 0.35, 400: 0.25, 8000: 0.15}
#: By board size: how far from the centre a stone may lie, and the openings in each part.
REACH = {19: 4, 9: 3}
PARTS = {19: {"match": 2000, "training": 1000}, 9: {"match": 500, "training": 1000}}


def candidates(size: int) -> Iterator[Quinta]:
    """Random openings without a capture, no two of them equal under the board's symmetries."""
    rng, centre, seen = np.random.default_rng(size), size * size // 2, set()
    steps = np.arange(-REACH[size], REACH[size] + 1)
    points = np.setdiff1d(centre + size * steps[:, None] + steps, centre)
    while True:
        game = Quinta(size)
        for point in (centre, *rng.choice(points, RANDOM_STONES, replace=False)):
            game.play(point)
        images = transform_observation(np.repeat(game.board[None], 8, 0), np.arange(8))
        key = min(image.tobytes() for image in images)
        if key not in seen and not any(game.pairs):
            seen.add(key)
            yield game


def even_ones(games: Iterator[Quinta]) -> Iterator[Quinta]:
    judges = {nodes: load_player(f"champion-v1,nodes={nodes}") for nodes in TOLERANCES}
    for game in games:
        if all(abs(judges[nodes].assess(game).value) <= most for nodes, most in TOLERANCES.items()):
            yield game


def main() -> None:
    parser = argparse.ArgumentParser(description="Make the book of even Quinta openings.")
    parser.add_argument("size", type=int, choices=PARTS)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    games = candidates(arguments.size)
    for part, count in PARTS[arguments.size].items():
        path = arguments.folder / f"{arguments.size}-{part}.txt"
        if path.exists():
            last = path.read_text().splitlines()[-1].split()
            next(game for game in games if list(game.notation) == last)
        else:
            even = itertools.islice(even_ones(games), count)
            write_text(path, "".join(" ".join(game.notation) + "\n" for game in even))
            print(path, file=sys.stderr)


if __name__ == "__main__":
    main()
