"""The commands that draw games."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from quintaquark.cli.options import GameName, GameOptions, game_with

RecordFile = Annotated[
    Path, typer.Argument(help="Records, PGN, a saved game or a tournament's folder.")
]
Index = Annotated[int, typer.Option(help="Which game of the file, counted from 0.")]
Adviser = Annotated[
    str | None,
    typer.Option(metavar="SPEC", help="Overlay what this player makes of each position."),
]
LostBy = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Take the games that this player lost, from --index on."),
]
JudgeSpec = Annotated[
    str, typer.Option(metavar="SPEC|none", help="The player that finds the deciding move.")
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
    start: Annotated[int, typer.Option(help="Begin after this many moves.")] = 0,
    lost_by: LostBy = None,
    judge: JudgeSpec = "champion",
) -> None:
    """Turn a recorded game into a GIF, an MP4 or a PNG diagram.

    Example: quintaquark render games.jsonl --index 3 --out game.gif
    """
    from quintaquark.games import GAMES
    from quintaquark.viewer import save_render
    from quintaquark.viewer.replay import find_game

    index, record = find_game(file, index, lost_by)
    deciding = save_render(
        record,
        out,
        player=player,
        ply=ply,
        fps=fps,
        scale=scale,
        start=start,
        judge=_judge(judge),
        index=index,
        side=int(record.winner == 0) if lost_by else None,
    )
    if deciding:
        move = GAMES[record.game].move_label(deciding.ply).lower()
        where = f"Game {index} was decided at {move} (--ply {deciding.ply})"
        print(f"{where}: {deciding.text}", file=sys.stderr)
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
    start_given = layout is not None or any("layout" in setting for setting in settings or ())
    app.play(start, first, second, layout=layout, load=load, seed=seed, own_start=not start_given)


def review(
    file: RecordFile,
    index: Index = 0,
    player: Adviser = None,
    lost_by: LostBy = None,
    judge: JudgeSpec = "champion",
) -> None:
    """Step through recorded games in a window, with a judge's analysis.

    Example: quintaquark review games.jsonl --lost-by runs/first --player runs/first
    """
    from quintaquark.viewer.window import app

    app.review(file, index, player, _judge(judge), lost_by)


def _judge(spec: str) -> str | None:
    return None if spec.lower() == "none" else spec
