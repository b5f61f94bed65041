"""The commands that draw games."""

from pathlib import Path
from typing import Annotated

import typer

from quintaquark.cli.options import GameName, GameOptions, game_with

RecordFile = Annotated[Path, typer.Argument(help="Records (JSON Lines), PGN or a saved game.")]
Index = Annotated[int, typer.Option(help="Which game of the file, counted from 0.")]
Adviser = Annotated[
    str | None,
    typer.Option(metavar="SPEC", help="Overlay what this player makes of each position."),
]


def render(
    file: RecordFile,
    out: Annotated[Path, typer.Option(help="The picture to write: .gif, .mp4 or .png.")],
    index: Index = 0,
    player: Adviser = None,
    ply: Annotated[int | None, typer.Option(help="Stop after this many moves.")] = None,
    fps: Annotated[
        float | None, typer.Option(help="Moves a second.  [default: Quinta 2, Quark 6]")
    ] = None,
    scale: Annotated[
        float | None, typer.Option(help="Enlarge the picture.  [default: 1, PNG 2]")
    ] = None,
) -> None:
    """Turn a recorded game into a GIF, an MP4 or a PNG diagram.

    Example: quintaquark render games.jsonl --index 3 --out game.gif
    """
    from quintaquark.viewer import save_render
    from quintaquark.viewer.replay import record_at

    save_render(record_at(file, index), out, player=player, ply=ply, fps=fps, scale=scale)
    print(out)


def play(
    game: GameName,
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
    settings: GameOptions = None,
    seed: Annotated[
        int | None, typer.Option(help="Makes the computer's choices repeatable.")
    ] = None,
) -> None:
    """Play in a window, against a person or any player.

    Example: quintaquark play quinta --second runs/first
    """
    from quintaquark.viewer.window import app

    start = game_with(game, settings)
    app.play(start, first, second, layout=layout, load=load, seed=seed)


def review(file: RecordFile, index: Index = 0, player: Adviser = None) -> None:
    """Step through recorded games in a window.

    Example: quintaquark review games.jsonl --player runs/first
    """
    from quintaquark.viewer.window import app

    app.review(file, index, player)
