"""`quintaquark render`."""

from pathlib import Path
from typing import Annotated

import typer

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
    from quintaquark.viewer.source import record_at

    save_render(record_at(file, index), out, player=player, ply=ply, fps=fps, scale=scale)
    print(out)
