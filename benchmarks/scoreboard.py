"""Train and score rows of docs/scoreboard.md, and print them.

    python benchmarks/scoreboard.py quinta-cnn quark-mlp

Each row is three runs on one thread each, with a budget in steps. Runs are kept in runs/scoreboard,
and a second call finishes those that were stopped.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch
from sb3_contrib import MaskablePPO

from quintaquark.arena import benchmark, run_suite
from quintaquark.common.files import atomic_path
from quintaquark.envs import make_sb3_env
from quintaquark.games import Quark
from quintaquark.train import LadderCurriculum, train

SEEDS = 1, 2, 3
#: The budgets, in steps.
SHORT, MEDIUM, LONG = 500_000, 1_000_000, 2_000_000
SMALL_QUARK = {"layout": "random", "pieces": 8}
BLIND = {"network.kind": "quintaquark.baselines.plain:Blind"}
FEW_STARTS = 16

#: Trains one seed into a folder, unless that is done, and returns the player's spec.
Method = Callable[[int, Path], Path]


def recipe(name: str, *changes: dict, steps: int = SHORT, **env) -> Method:
    settings = {"steps": steps, "threads": 1} | {f"env.{key}": env[key] for key in env}
    for change in changes:
        settings |= change

    def run(seed: int, folder: Path) -> Path:
        train(name, folder, settings=settings | {"seed": seed}, resume=folder.exists(), quiet=True)
        return folder

    return run


def stock_ppo(id: str, policy: str, **env) -> Method:
    """MaskablePPO's defaults, with its rollout of 2,048 steps spread over 64 environments.

    Its minibatches are of 512 steps: with the default of 64, Quark takes over 20 minutes a seed.
    """

    def run(seed: int, folder: Path) -> Path:
        if not (path := folder.with_suffix(".zip")).exists():
            envs = make_sb3_env(id, 64, **env)
            model = MaskablePPO(policy, envs, n_steps=32, batch_size=512, seed=seed)
            model.learn(SHORT, LadderCurriculum())
            with atomic_path(path) as scratch, scratch.open("wb") as file:
                model.save(file)
        return path

    return run


class Row(NamedTuple):
    method: Method
    suites: tuple[str, ...]


QUINTA, QUARK = ("quinta-small-v1",), ("quark-small-v1",)
ROWS = {
    "quinta-blind": Row(recipe("quinta-cnn", BLIND), QUINTA),
    "quinta-mlp": Row(stock_ppo("Quinta-v0", "MlpPolicy", size=9, openings="even"), QUINTA),
    "quinta-cnn-scratch": Row(recipe("quinta-cnn-scratch", steps=LONG), QUINTA),
    "quinta-cnn": Row(recipe("quinta-cnn"), QUINTA),
    "quinta-cnn-long": Row(recipe("quinta-cnn", steps=LONG), ("quinta-v1",)),
    "quinta": Row(recipe("quinta"), (*QUINTA, "quinta-v1")),
    "quark-blind": Row(recipe("quark-team", BLIND, **SMALL_QUARK), QUARK),
    "quark-mlp": Row(
        stock_ppo("Quark-v0", "MultiInputPolicy", reward="material", **SMALL_QUARK), QUARK
    ),
    "quark-team-scratch": Row(recipe("quark-team-scratch", steps=MEDIUM), QUARK),
    "quark-team": Row(recipe("quark-team", **SMALL_QUARK), QUARK),
    "quark-team-16": Row(recipe("quark-team", layouts=FEW_STARTS, **SMALL_QUARK), QUARK),
    "quark-team-long": Row(recipe("quark-team", steps=LONG), ("quark-v0", "quark-v1")),
    "quark": Row(recipe("quark"), (*QUARK, "quark-v1")),
}


def with_interval(value: float | None, interval: tuple[float, float] | None, form: str) -> str:
    if value is None or interval is None:
        return "off the ladder"
    return f"{value:{form}} ({interval[0]:{form}} to {interval[1]:{form}})"


def print_row(name: str, suite: str, players: list[Path]) -> None:
    """The scores against Novice and Advanced, Elo, and then those two scores for each seed."""
    result = run_suite(suite, players)
    scores = [result.scores[opponent] for opponent in ("novice", "advanced")]
    cells = [f"`{name}`", f"`{suite}`"]
    cells += [with_interval(one.score, one.interval, ".1%") for one in scores]
    rating = result.rating
    cells.append(with_interval(rating.elo, rating.interval, ".0f") if rating else "")
    for at in (-2, -1):
        cells.append(", ".join(f"{run.benchmarks[at].score:.1%}" for run in result.runs))
    print("|", " | ".join(cells), "|", flush=True)


def print_training_starts(name: str, players: list[Path]) -> None:
    """The score against Advanced on the starts that the players were trained on."""
    start = Quark(layouts=FEW_STARTS, **SMALL_QUARK)
    scores = [
        benchmark(start, one, "advanced", 2 * FEW_STARTS, openings="training").score
        for one in players
    ]
    by_seed = ", ".join(f"{score:.1%}" for score in scores)
    print(f"`{name}` on its training starts: {fmean(scores):.1%} ({by_seed})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train and score rows of the scoreboard.")
    parser.add_argument("rows", nargs="+", choices=ROWS, metavar="ROW")
    parser.add_argument("--out", type=Path, default=Path("runs/scoreboard"))
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    for name in given.rows:
        players = [ROWS[name].method(seed, given.out / f"{name}-{seed}") for seed in SEEDS]
        for suite in ROWS[name].suites:
            print_row(name, suite, players)
        if name == "quark-team-16":
            print_training_starts(name, players)


if __name__ == "__main__":
    main()
