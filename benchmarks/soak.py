"""Random steps of each game, with bounds checks on. It fails if memory grows. For Linux."""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"  # Numba reads it on import

import gymnasium
import numpy as np

IDS = "Quinta-v1", "Quark-v1"
#: Random replies make long games, and the classic ones run the most code.
OPPONENTS = ["random", "novice", "advanced"]
ENVIRONMENTS, READINGS = 1024, 10
MAX_GROWTH_MB = 4


def resident_megabytes() -> float:
    """The present size. The peak is the compiler's, and would hide a leak."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def readings(id: str, steps: int) -> Iterator[tuple[int, int, float]]:
    """The steps and games so far, and the memory."""
    env = gymnasium.make_vec(
        f"quintaquark:{id}", ENVIRONMENTS, opponent=OPPONENTS, autoreset_mode="SameStep"
    )
    env.action_space.seed(0)
    infos = env.reset(seed=0)[1]
    done = games = 0
    for reading in range(1, READINGS + 1):
        while done < steps * reading / READINGS:
            actions = env.action_space.sample(infos["action_mask"])
            _, _, terminated, truncated, infos = env.step(actions)
            done += ENVIRONMENTS
            games += np.count_nonzero(terminated | truncated)
        memory = resident_megabytes()
        print(f"{id}: {done:,} steps, {memory:.1f} MB", file=sys.stderr)
        yield done, games, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000_000, help="of each game")
    budget, growing = parser.parse_args().steps, []
    print("| Id | Steps | Games | Memory after a tenth | At the end |\n|---|--:|--:|--:|--:|")
    for id in IDS:
        steps, games, memory = zip(*readings(id, budget), strict=True)
        print(
            f"| {id} | {steps[-1]:,} | {games[-1]:,} | {memory[0]:.1f} MB | {memory[-1]:.1f} MB |"
        )
        if memory[-1] - min(memory) > MAX_GROWTH_MB:
            growing.append(id)
    if growing:
        sys.exit(f"memory grew by more than {MAX_GROWTH_MB} MB in {' and '.join(growing)}")


if __name__ == "__main__":
    main()
