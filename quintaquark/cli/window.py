"""`quintaquark play` and `quintaquark review`."""

from pathlib import Path
from typing import Annotated

import typer

from quintaquark.cli import matches
from quintaquark.cli.render import Adviser, Index, RecordFile


def play(
    game: matches.GameName,
    first: Annotated[str, typer.Option(metavar="SPEC|human", help="Who moves first.")] = "human",
    second: Annotated[
        str | None,
        typer.Option(
            metavar="SPEC|human",
            help="Who moves second.  [default: advanced against a human, else human]",
        ),
    ] = None,
    load: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Go on with a saved game.")
    ] = None,
    layout: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Start Quark from a layout or a saved position."),
    ] = None,
    settings: matches.GameOptions = None,
    seed: Annotated[
        int | None, typer.Option(help="Makes the computer's choices repeatable.")
    ] = None,
) -> None:
    """Play in a window, against a person or any player.

    Example: quintaquark play quinta --second runs/first
    """
    from quintaquark.viewer.window import launch

    start = matches.game_with(game, settings)
    launch.play(start, first, second, layout=layout, load=load, seed=seed)


def review(file: RecordFile, index: Index = 0, player: Adviser = None) -> None:
    """Step through recorded games in a window.

    Example: quintaquark review games.jsonl --player runs/first
    """
    from quintaquark.viewer.window import launch

    launch.review(file, index, player)
