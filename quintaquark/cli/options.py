"""What commands share: their options, progress bar and output.

Commands import the games only when they run, so that --help is quick and `main` sees any error.
"""

import contextlib
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quintaquark.common.errors import UsageError
from quintaquark.common.files import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from quintaquark.arena.mistakes import AnalysisResult
    from quintaquark.arena.results import Frozen
    from quintaquark.games import Game

_UNLIMITED_WIDTH = 10_000
#: A log gets a line now and then in place of the progress bar.
_SECONDS_BETWEEN_LINES = 60

GameName = Annotated[str, typer.Argument(metavar="GAME", help="quinta or quark.")]
PLAYER_HELP = "A shipped player, a run folder, a .zip or module:attribute."
Player = Annotated[str, typer.Argument(metavar="PLAYER", help=PLAYER_HELP)]
Players = Annotated[list[str], typer.Argument(metavar="PLAYER...", help=PLAYER_HELP)]
RecordFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the games to a .jsonl or .pgn file.")
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same games.")]
GameOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="An option of the game, such as size=15 or layout=hunt."
    ),
]
OpeningPlies = Annotated[
    int | None,
    typer.Option(help="Open with so many random plies, after Quinta's centre stone."),
]
ResumedFolder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="By default a new folder in runs/. A begun one resumes."),
]
Workers = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="Use N cores through Ray: this machine's, or those of --ray-address."
    ),
]
RayAddress = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Use the Ray cluster with this head.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]


def game_with(name: str, settings: list[str] | None) -> "Game":
    """The game that the arguments GAME and --set describe."""
    from quintaquark.baselines.specs import split_spec
    from quintaquark.games import make_game

    options: dict[str, object] = {}
    for setting in settings or ():
        rest, option = split_spec(f",{setting}")
        if rest:
            raise UsageError(f"--set takes KEY=VALUE, such as size=15, not {setting!r}")
        options |= option
    return make_game(name.lower(), **options)


@contextlib.contextmanager
def playing(unit: str = "games") -> Iterator[Callable[[int, int], None]]:
    """Yield a progress callback. What players print meanwhile goes to standard error."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task, logged_at = bar.add_task(unit.capitalize(), total=None), None

    def note(done: int, total: int) -> None:
        nonlocal logged_at
        bar.update(task, completed=done, total=total)
        logged_at = logged_at or time.monotonic()
        if bar.disable and time.monotonic() > logged_at + _SECONDS_BETWEEN_LINES:
            logged_at = time.monotonic()
            print(f"{done:,} of {total:,} {unit}", file=sys.stderr)

    with contextlib.redirect_stdout(sys.stderr), bar:
        yield note


@contextlib.contextmanager
def resumable(out: Path) -> Iterator[None]:
    """Say how to resume if Ctrl-C stops the block."""
    try:
        yield
    except KeyboardInterrupt:
        flag = shlex.join(["--out", str(out)])
        print(printable(f"Stopped. To resume, repeat with {flag}"), file=sys.stderr)
        raise


def show(result: "Frozen | AnalysisResult", table: "RenderableType", as_json: bool) -> None:
    from rich.console import Console

    if as_json:
        print(result.to_json(), end="")
    else:
        # In a pipe or a file, no name should be folded to fit a width.
        Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH).print(table)
