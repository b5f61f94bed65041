"""Train each game's recipe for a fixed time, and print how strong the agents are.

    python benchmarks/elo_for_time.py --minutes 1 --seeds 1 2 3

A run has every usable core, so nothing else should run meanwhile. Each agent is rated on the
ladder, whose upper rungs it has never met, and plays 1,000 games against Advanced.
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
        seed,
        f"{steps / 1e6:.2f}M",
        f"{rating.elo:.0f} ±{(rating.interval[1] - rating.interval[0]) / 2:.0f}",
        "{:.1%} ({:.1%} – {:.1%})".format(result.score, *result.interval),
    )
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description="Elo for the time.")
    parser.add_argument(
        "--games", nargs="+", choices=["quinta", "quark"], default=["quinta", "quark"]
    )
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--out", type=Path, help="Keep the runs in this folder.")
    arguments = parser.parse_args()
    print(f"On {usable_cores()} cores:\n")
    print("| Recipe | Minutes | Seed | Steps | Elo | Against Advanced |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for game in arguments.games:
            for seed in arguments.seeds:
                print(
                    row(game, arguments.minutes, seed, arguments.out or Path(scratch)), flush=True
                )


if __name__ == "__main__":
    main()
