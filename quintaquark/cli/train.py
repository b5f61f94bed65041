"""`quintaquark train` and `quintaquark demo`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from quintaquark.cli import matches
from quintaquark.configs import RECIPES

ConfigName = Annotated[str, Argument(help=f"A TOML file, or one of {', '.join(RECIPES)}.")]
Minutes = Annotated[float | None, Option(help="A run's budget in time.")]
Steps = Annotated[int | None, Option(help="A run's budget in steps, which repeats exactly.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting.")
]


def overrides(settings: list[str] | None, **flags: float | None) -> dict[str, Any]:
    from quintaquark.train.config import parse_setting

    given = {name: value for name, value in flags.items() if value is not None}
    return dict(map(parse_setting, settings or [])) | given


def train(
    config: ConfigName,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Annotated[int | None, Option(help="The run's seed.")] = None,
    out: Annotated[
        Path | None, Option(help="The run folder; by default a new one in runs/.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    settings: Settings = None,
    workers: matches.Workers = None,
    ray_address: matches.RayAddress = None,
) -> None:
    """Train an agent, and print its run folder.

    Example: quintaquark train quinta --minutes 3 --out runs/first --set ppo.gamma=0.98
    """
    from quintaquark.train import recipe

    changes = overrides(settings, minutes=minutes, steps=steps, seed=seed)
    with contextlib.redirect_stdout(sys.stderr):  # Ray prints its workers' remarks
        folder = recipe.train(
            config, out, settings=changes, resume=resume, workers=workers, ray_address=ray_address
        )
    print(folder)


def demo(
    out: Annotated[Path | None, Option(help="The folder; by default a new one in runs/.")] = None,
    minutes: Annotated[float, Option(help="Training time, three quarters for Quinta.")] = 4,
    games: Annotated[int, Option(help="Games against each opponent.")] = 1000,
    seed: Annotated[int, Option(help="The seed of training and of the benchmarks.")] = 0,
) -> None:
    """Train an agent for each game, benchmark it, and draw its curve and a game.

    Example: quintaquark demo --out runs/demo
    """
    from quintaquark.train import demo

    demo.demo(out, minutes, games, seed)
