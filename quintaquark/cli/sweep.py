"""`quintaquark sweep`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from quintaquark.cli import matches
from quintaquark.cli.train import ConfigName, Minutes, Settings, Steps, overrides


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
    out: matches.ResumedFolder = None,
    workers: matches.Workers = None,
    ray_address: matches.RayAddress = None,
    as_json: matches.AsJson = False,
) -> None:
    """Train over seeds and a grid of settings, and compare the outcomes.

    Example: quintaquark sweep quinta --minutes 3 --grid ppo.gamma=0.9,0.99 --out runs/gamma
    """
    from quintaquark.arena.claims import fresh_name
    from quintaquark.arena.wording import printable
    from quintaquark.train.sweeps import report, sweeping
    from quintaquark.train.sweeps.grid import parse_grid

    out = out or fresh_name(f"sweep-{Path(config).stem}")
    with matches.resumable(out), contextlib.redirect_stdout(sys.stderr):
        result = sweeping.sweep(
            config,
            out,
            seeds=seeds,
            grid=parse_grid(grid or []),
            settings=overrides(settings, minutes=minutes, steps=steps, seed=seed),
            against=against,
            games=games,
            workers=workers,
            ray_address=ray_address,
        )
    matches.show(result, report.sweep_table(result), as_json)
    print(printable(f"Curves: {out / report.FIGURE}"), file=sys.stderr if as_json else sys.stdout)
    if result.failures:
        raise Exit(1)
