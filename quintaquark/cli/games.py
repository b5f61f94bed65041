"""The commands that read, judge, draw and play single games."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from quintaquark.cli import options
from quintaquark.cli.options import arguments, game_with, playing, present

GamesFile = Annotated[
    Path, Argument(metavar="FILE", help="Records, PGN, a saved game or a tournament's folder.")
]
Index = Annotated[int, Option(help="Which game of the file, counted from 0.")]
Adviser = Annotated[
    str | None, Option(metavar="SPEC", help="Overlay what this player makes of each position.")
]
LostBy = Annotated[str | None, Option(metavar="NAME", help="Only the games that this player lost.")]
LossesFrom = Annotated[
    str | None,
    Option(metavar="NAME", help="Take the games that this player lost, from --index on."),
]
JudgeSpec = Annotated[
    str, Option(metavar="SPEC|none", help="The player that finds the deciding move.")
]
_SECOND_HELP = "Who moves second.  [default: advanced against a human, else human]"


@options.shared(*options.OUTPUT)
def analyse(
    file: GamesFile,
    judge: Annotated[
        str, Option(metavar="PLAYER", help="Any player that has values.")
    ] = "champion",
    lost_by: LostBy = None,
    index: Annotated[int | None, Option(help="Only this game of the file, counted from 0.")] = None,
    games: Annotated[
        int | None, Option(metavar="N", help="Only a random sample of N of those games.")
    ] = None,
    seed: Annotated[int | None, Option(help="Decides the sample.  [default: 0]")] = None,
    **shared: Any,
) -> None:
    """Find the moves that lost games, and the kind of mistake that costs a player most.

    Example: quintaquark analyse games.jsonl --lost-by runs/mine
    """
    from quintaquark import arena

    with playing() as progress:
        result = arena.analyse(
            file, judge, lost_by=lost_by, index=index, sample=games, seed=seed, progress=progress
        )
    present(result, **shared)


@options.shared("as_json")
def records(
    file: Annotated[Path, Argument(metavar="FILE", help="JSON Lines records or Pente PGN.")],
    to: Annotated[
        Path | None, Option(metavar="FILE", help="Convert to .jsonl or .pgn, with .gz to compress.")
    ] = None,
    skip_bad: Annotated[
        bool, Option("--skip-bad", help="Report and count bad games, and go on.")
    ] = False,
    lost_by: LostBy = None,
    **shared: Any,
) -> None:
    """Check every game of a file against the rules, count them, and convert them.

    Example: quintaquark records games.pgn --to games.jsonl --skip-bad
    """
    from quintaquark.games.records.summary import print_inventory

    print_inventory(file, to, skip_bad=skip_bad, lost_by=lost_by, **shared)


def render(
    context: Context,
    file: GamesFile,
    out: Annotated[Path, Option(help="The picture to write: .gif, .mp4 or .png.")],
    index: Index = 0,
    player: Adviser = None,
    ply: Annotated[int | None, Option(help="Stop after this many moves.")] = None,
    fps: Annotated[
        float | None, Option(help="Moves a second.  [default: Quinta 2, Quark 6]")
    ] = None,
    scale: Annotated[float | None, Option(help="Enlarge the picture.  [default: 1, PNG 2]")] = None,
    start: Annotated[int, Option(help="Begin after this many moves.")] = 0,
    lost_by: LossesFrom = None,
    judge: JudgeSpec = "champion",
) -> None:
    """Turn a recorded game into a GIF, an MP4 or a PNG diagram.

    Example: quintaquark render games.jsonl --index 3 --out game.gif
    """
    from quintaquark.games import GAMES
    from quintaquark.viewer import save_render
    from quintaquark.viewer.replay import find_game

    index, record = find_game(file, index, lost_by)
    side = int(record.winner == 0) if lost_by else None
    given = arguments(context, "file", "out", "lost_by", judge=_judge(judge), index=index)
    if deciding := save_render(record, out, side=side, **given):
        move = GAMES[record.game].move_label(deciding.ply).lower()
        where = f"Game {index} was decided at {move} (--ply {deciding.ply})"
        print(f"{where}: {deciding.text}", file=sys.stderr)
    print(out)


@options.shared("settings")
def play(
    game: options.GameName,
    first: Annotated[str, Option(metavar="SPEC|human", help="Who moves first.")] = "human",
    second: Annotated[str | None, Option(metavar="SPEC|human", help=_SECOND_HELP)] = None,
    load: Annotated[Path | None, Option(metavar="FILE", help="Go on with a saved game.")] = None,
    layout: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="Start Quark from a layout or a saved position."),
    ] = None,
    seed: Annotated[int | None, Option(help="Makes the computer's choices repeatable.")] = None,
    **shared: Any,
) -> None:
    """Play in a window, against a person or any player.

    Example: quintaquark play quinta --second runs/first
    """
    from quintaquark.viewer.window import app

    start = game_with(game, settings := shared["settings"] or [])
    start_given = layout is not None or any("layout" in setting for setting in settings)
    app.play(start, first, second, seed, layout=layout, load=load, own_start=not start_given)


def review(
    file: GamesFile,
    index: Index = 0,
    player: Adviser = None,
    lost_by: LossesFrom = None,
    judge: JudgeSpec = "champion",
) -> None:
    """Step through recorded games in a window, with a judge's analysis.

    Example: quintaquark review games.jsonl --lost-by runs/first --player runs/first
    """
    from quintaquark.viewer.window import app

    app.review(file, index, player, _judge(judge), lost_by)


def _judge(spec: str) -> str | None:
    return None if spec.lower() == "none" else spec
