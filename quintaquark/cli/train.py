"""The commands that train."""

import contextlib
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from quintaquark.cli.arena import Export, present
from quintaquark.cli.options import AsJson, RayAddress, ResumedFolder, Workers, resumable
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


def sweep(
    config: ConfigName,
    grid: Annotated[
        list[str] | None, Option(metavar="KEY=A,B", help="Values to try. Several axes multiply.")
    ] = None,
    seeds: Annotated[int, Option(help="Runs of each combination.")] = 3,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Annotated[int | None, Option(help="The first seed.")] = None,
    settings: Settings = None,
    against: Annotated[
        str, Option(metavar="PLAYER", help="The opponent that scores the runs.")
    ] = "advanced",
    games: Annotated[int, Option(help="An even number, for each checkpoint.")] = 1000,
    openings: Annotated[
        str | None,
        Option(
            metavar="even|random|FILE",
            help="What those games open with.  [default: even if a variant trains on it]",
        ),
    ] = None,
    out: ResumedFolder = None,
    workers: Workers = None,
    ray_address: RayAddress = None,
    export: Export = None,
    as_json: AsJson = False,
) -> None:
    """Train over seeds and a grid of settings, and compare the outcomes.

    Example: quintaquark sweep quinta --minutes 3 --grid ppo.gamma=0.9,0.99 --out runs/gamma
    """
    from quintaquark.train.sweeps import report
    from quintaquark.train.sweeps.grid import parse_grid
    from quintaquark.train.sweeps.sweep import sweep

    out = out or fresh_name(f"sweep-{Path(config).stem}")
    with resumable(out), contextlib.redirect_stdout(sys.stderr):
        result = sweep(
            config,
            out,
            seeds=seeds,
            grid=parse_grid(grid or []),
            settings=overrides(settings, minutes=minutes, steps=steps, seed=seed),
            against=against,
            games=games,
            openings=openings,
            workers=workers,
            ray_address=ray_address,
        )
    present(result, as_json, export)
    print(printable(f"Curves: {out / report.FIGURE}"), file=sys.stderr if as_json else sys.stdout)
    if result.failures:
        raise Exit(1)
