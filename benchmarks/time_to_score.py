"""Train each game's recipe for a fixed time, and print what the agents score.

    python benchmarks/time_to_score.py --minutes 1 --seeds 1 2 3

A run has every usable core, so nothing else should run meanwhile. Each agent plays 1,000 games
against Advanced, and is rated on the ladder, whose other rungs it has never met.
"""

import argparse
import json
import tempfile
from pathlib import Path

from quintaquark.arena import benchmark, rate
from quintaquark.common.threads import usable_cores
from quintaquark.train import train


def row(recipe: str, minutes: float, seed: int, folder: Path) -> str:
    run = folder / f"{recipe}-{minutes:g}-{seed}"
    train(recipe, run, settings={"minutes": minutes, "seed": seed}, quiet=True)
    steps = json.loads((run / "run.json").read_text())["steps"]
    result, rating = benchmark(recipe, run, games=1000), rate(recipe, run)
    cells = (
        f"`{recipe}`",
        f"{minutes:g}",
        usable_cores(),
        seed,
        f"{steps / 1e6:.2f}M",
        f"{result.score:.1%}",
        "{:.1%} – {:.1%}".format(*result.interval),
        f"{rating.elo:.0f} ±{(rating.interval[1] - rating.interval[0]) / 2:.0f}",
    )
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description="Time to score.")
    parser.add_argument(
        "--games", nargs="+", choices=["quinta", "quark"], default=["quinta", "quark"]
    )
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--out", type=Path, help="Keep the runs in this folder.")
    arguments = parser.parse_args()
    print("| Recipe | Minutes | Cores | Seed | Steps | Against Advanced | 95% interval | Elo |")
    print("|---|--:|--:|--:|--:|--:|---|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for game in arguments.games:
            for seed in arguments.seeds:
                print(
                    row(game, arguments.minutes, seed, arguments.out or Path(scratch)), flush=True
                )


if __name__ == "__main__":
    main()
