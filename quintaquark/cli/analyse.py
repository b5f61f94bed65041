"""The command that finds the mistakes in recorded games."""

from pathlib import Path
from typing import Annotated

import typer

from quintaquark.cli.arena import Export, present
from quintaquark.cli.options import AsJson, playing


def analyse(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Records, Pente PGN or a tournament's folder.")
    ],
    judge: Annotated[
        str, typer.Option(metavar="PLAYER", help="Any player that has values.")
    ] = "champion",
    lost_by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only the games that this player lost.")
    ] = None,
    index: Annotated[
        int | None, typer.Option(help="Only this game of the file, counted from 0.")
    ] = None,
    games: Annotated[
        int | None, typer.Option(metavar="N", help="Only a random sample of N of those games.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Decides the sample.  [default: 0]")] = None,
    export: Export = None,
    as_json: AsJson = False,
) -> None:
    """Find the moves that lost games, and the kind of mistake that costs a player most.

    Example: quintaquark analyse games.jsonl --lost-by runs/mine
    """
    from quintaquark import arena

    with playing() as progress:
        result = arena.analyse(
            file, judge, lost_by=lost_by, index=index, sample=games, seed=seed, progress=progress
        )
    present(result, as_json, export)
