"""How even the book is: the first seat's score between equal players. For docs/ladder.md.

    python benchmarks/openings.py champion search --size 19

Each opening is played once. A match would play it twice, with the same result.
"""

import argparse

import numpy as np

from quintaquark.arena.stats.intervals import wilson
from quintaquark.baselines import load_player
from quintaquark.games import Batch, Quinta
from quintaquark.games.openings import load_book


def first_seat_score(spec: str, start: Quinta, lines: np.ndarray) -> float:
    player, games = load_player(spec, start), Batch(start, len(lines))
    rng = np.random.default_rng(0)
    for codes in lines.T:
        games.play_codes(games.indices(None), np.ascontiguousarray(codes))
    while len(live := np.flatnonzero(~games.over)):
        moves = player.act_batch(games.select(live), rng.integers(2**62, size=len(live)))
        games.play_codes(live, np.asarray(moves, np.int64))
    return float(np.mean([0.5 if game.winner is None else game.winner == 0 for game in games]))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure how even the book of openings is.")
    parser.add_argument("players", nargs="+")
    parser.add_argument("--size", type=int, default=19)
    parser.add_argument("--openings", type=int, default=400)
    given = parser.parse_args()
    start = Quinta(given.size)
    lines = np.random.default_rng(0).permutation(load_book("even", start, "match").lines)
    lines = lines[: given.openings]
    for spec in given.players:
        score = first_seat_score(spec, start, lines)
        low, high = wilson(score, len(lines))
        print(
            f"| {given.size}×{given.size} | `{spec}` | {len(lines):,} "
            f"| {score:.1%} | {low:.1%} to {high:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
