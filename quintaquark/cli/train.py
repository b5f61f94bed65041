"""The commands that train."""

import contextlib
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from quintaquark.cli.options import RayAddress, Workers
from quintaquark.common.files import expanded, fresh_name, printable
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
    workers: Workers = None,
    ray_address: RayAddress = None,
) -> None:
    """Train an agent, and print its run folder.

    Example: quintaquark train quinta --minutes 3 --out runs/first --set ppo.gamma=0.98
    """
    from quintaquark.train import run, run_folder

    changes = overrides(settings, minutes=minutes, steps=steps, seed=seed)
    if out is None and not resume:
        out = fresh_name(Path(config).stem)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # Ray prints its workers' remarks
            folder = run.train(
                config,
                out,
                settings=changes,
                resume=resume,
                workers=workers,
                ray_address=ray_address,
            )
    except KeyboardInterrupt:
        if out and (expanded(out) / run_folder.CONFIG).exists():
            print(printable(f"Go on with --resume --out {shlex.quote(str(out))}"), file=sys.stderr)
        raise
    print(folder)


def demo(
    out: Annotated[Path | None, Option(help="The folder; by default a new one in runs/.")] = None,
    minutes: Annotated[float, Option(help="Training time, half for each game.")] = 4,
    games: Annotated[int, Option(help="Games against each opponent.")] = 1000,
    seed: Annotated[int, Option(help="The seed of training and of the benchmarks.")] = 0,
) -> None:
    """Train an agent for each game, benchmark it, and draw its curve and a game.

    Example: quintaquark demo --out runs/demo
    """
    from quintaquark.train import demo

    demo.demo(out, minutes, games, seed)
