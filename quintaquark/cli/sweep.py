"""The command that trains several runs and compares them."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from quintaquark.cli.arena import Export, Openings, present, say
from quintaquark.cli.options import AsJson, RayAddress, ResumedFolder, Workers, resumable
from quintaquark.cli.train import Minutes, Settings, Steps, overrides
from quintaquark.common.files import fresh_name
from quintaquark.configs import RECIPES


def sweep(
    config: Annotated[
        list[str],
        Argument(
            metavar="RECIPE...",
            help=f"TOML files, or any of {', '.join(RECIPES)}. The options that its runs play with "
            "may follow each, as in quinta-zero,nodes=100.",
        ),
    ],
    grid: Annotated[
        list[str] | None, Option(metavar="KEY=A,B", help="Values to try. Several axes multiply.")
    ] = None,
    seeds: Annotated[int, Option(help="Runs of each variant. A comparison needs 3.")] = 3,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Annotated[int | None, Option(help="The first seed.")] = None,
    settings: Settings = None,
    against: Annotated[
        str, Option(metavar="PLAYER", help="The opponent that scores the runs.")
    ] = "advanced",
    games: Annotated[int, Option(help="An even number, for each checkpoint.")] = 1000,
    openings: Openings = None,
    out: ResumedFolder = None,
    workers: Workers = None,
    ray_address: RayAddress = None,
    export: Export = None,
    as_json: AsJson = False,
) -> None:
    """Train methods over seeds and a grid of settings, and compare them by Elo.

    Example: quintaquark sweep quinta quinta-zero,nodes=100 --minutes 2 --out runs/methods
    """
    from quintaquark.train.sweeps import report
    from quintaquark.train.sweeps.grid import parse_grid
    from quintaquark.train.sweeps.sweep import sweep

    out = out or fresh_name(f"sweep-{Path(config[0].partition(',')[0]).stem}")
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
    say(f"Curves: {out / report.FIGURE}", as_json)
    if result.failures:
        raise Exit(1)
