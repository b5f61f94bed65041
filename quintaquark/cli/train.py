"""`quintaquark train` and `quintaquark demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from quintaquark.configs import RECIPES


def train(
    config: Annotated[str, Argument(help=f"A TOML file, or one of {', '.join(RECIPES)}.")],
    minutes: Annotated[float | None, Option(help="The budget in time.")] = None,
    steps: Annotated[int | None, Option(help="The budget in steps, which repeats exactly.")] = None,
    seed: Annotated[int | None, Option(help="The run's seed.")] = None,
    out: Annotated[
        Path | None, Option(help="The run folder; by default a new one in runs/.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting.")
    ] = None,
) -> None:
    """Train an agent, and print its run folder.

    Example: quintaquark train quinta --minutes 3 --out runs/first --set ppo.gamma=0.98
    """
    from quintaquark.train import recipe
    from quintaquark.train.config import parse_setting

    flags = {"minutes": minutes, "steps": steps, "seed": seed}
    overrides = dict(map(parse_setting, settings or []))
    overrides |= {name: value for name, value in flags.items() if value is not None}
    print(recipe.train(config, out, settings=overrides, resume=resume))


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
