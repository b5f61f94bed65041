"""Train rows of docs/results.md with `sweep`, and print what `suite` makes of them.

    python benchmarks/scoreboard.py quinta-cnn quark-mlp

Each row is three seeds. Runs are kept in runs/scoreboard, and a second call finishes them.
"""

import argparse
from pathlib import Path

import torch
from sb3_contrib import MaskablePPO

from quintaquark.arena import run_suite
from quintaquark.common.files import atomic_path
from quintaquark.envs import make_sb3_env
from quintaquark.train import LadderCurriculum, sweep

SHORT, LONG = 500_000, 2_000_000
QUINTA, QUARK = "quinta-small-v1", "quark-small-v1"
SMALL = {"env.layout": "random", "env.pieces": 8}
BLIND = {"network.kind": "quintaquark.baselines.plain:Blind"}

#: A recipe, or an environment for stock MaskablePPO; the steps; the settings; and the suites.
ROWS = {
    "quinta-blind": ("quinta-cnn", SHORT, BLIND, [QUINTA]),
    "quinta-mlp": ("Quinta-v1", SHORT, {"env.size": 9}, [QUINTA]),
    "quinta-cnn-scratch": ("quinta-cnn-scratch", LONG, {}, [QUINTA]),
    "quinta-cnn": ("quinta-cnn", SHORT, {}, [QUINTA]),
    "quinta-cnn-long": ("quinta-cnn", LONG, {}, ["quinta-v1"]),
    "quinta": ("quinta", SHORT, {}, [QUINTA, "quinta-v1"]),
    "quark-blind": ("quark-team", SHORT, SMALL | BLIND, [QUARK]),
    "quark-mlp": ("Quark-v1", SHORT, SMALL | {"env.reward": "material"}, [QUARK]),
    "quark-team-scratch": ("quark-team-scratch", LONG, {}, [QUARK]),
    "quark-team": ("quark-team", SHORT, SMALL, [QUARK]),
    "quark-team-16": ("quark-team", SHORT, SMALL | {"env.layouts": 16}, [QUARK]),
    "quark-team-long": ("quark-team", LONG, {}, ["quark-v1"]),
    "quark": ("quark", SHORT, {}, [QUARK, "quark-v1"]),
}


def stock_ppo(id: str, steps: int, settings: dict, path: Path, seed: int) -> Path:
    """MaskablePPO's defaults, but for minibatches of 512: at 64, Quark takes 20 minutes a seed."""
    if not path.exists():
        envs = make_sb3_env(id, 64, **{key.removeprefix("env."): settings[key] for key in settings})
        policy = "MlpPolicy" if id.startswith("Quinta") else "MultiInputPolicy"
        model = MaskablePPO(policy, envs, n_steps=32, batch_size=512, seed=seed)
        with atomic_path(path) as scratch:
            model.learn(steps, LadderCurriculum()).save(scratch)
    return path


def seeds_of(method: str, steps: int, settings: dict, out: Path) -> list[Path]:
    if method.endswith("-v1"):
        return [stock_ppo(method, steps, settings, out / f"seed-{k}.zip", k) for k in (1, 2, 3)]
    (variant,) = sweep(method, out, settings=settings | {"steps": steps, "seed": 1}).variants
    return [out / run.folder for run in variant.runs]


def main() -> None:
    parser = argparse.ArgumentParser(description="Train and score rows of the scoreboard.")
    parser.add_argument("rows", nargs="+", choices=ROWS, metavar="ROW")
    parser.add_argument("--out", type=Path, default=Path("runs/scoreboard"))
    parser.add_argument("--steps", type=int, help="Another budget for every row.")
    given = parser.parse_args()
    torch.set_num_threads(1)
    entered: dict[str, dict[str, list[Path]]] = {}
    for row in given.rows:
        method, steps, settings, suites = ROWS[row]
        seeds = seeds_of(method, given.steps or steps, settings, given.out / row)
        for suite in suites:
            entered.setdefault(suite, {})[row] = seeds
    for suite, methods in entered.items():
        print(run_suite(suite, methods).to_markdown(), flush=True)


if __name__ == "__main__":
    main()
