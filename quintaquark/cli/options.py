"""What commands share: their options, progress bar and output.

Commands import the games only when they run, so that --help is quick and `main` sees any error.
"""

import contextlib
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from quintaquark.common.errors import UsageError
from quintaquark.common.files import printable

if TYPE_CHECKING:
    from quintaquark.arena.analyse import AnalysisResult
    from quintaquark.arena.results import Result
    from quintaquark.games import Game

#: A log gets a line now and then in place of the progress bar.
_SECONDS_BETWEEN_LINES = 60

GameName = Annotated[str, Argument(metavar="GAME", help="quinta or quark.")]
PLAYER_HELP = "A shipped player, a run folder, a .zip or module:attribute."
Player = Annotated[str, Argument(metavar="PLAYER", help=PLAYER_HELP)]
Players = Annotated[list[str], Argument(metavar="PLAYER...", help=PLAYER_HELP)]
RecordFile = Annotated[
    Path | None, Option(metavar="FILE", help="Write the games to a .jsonl or .pgn file.")
]
Seed = Annotated[int, Option(help="The same seed gives the same games.")]
GameOptions = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="An option of the game, such as size=15 or layout=hunt."
    ),
]
OpeningPlies = Annotated[
    int | None, Option(help="Open with so many random plies, after Quinta's centre stone.")
]
ResumedFolder = Annotated[
    Path | None,
    Option(metavar="DIR", help="By default a new folder in runs/. A begun one resumes."),
]
Workers = Annotated[
    int | None,
    Option(metavar="N", help="Use N cores through Ray: this machine's, or those of --ray-address."),
]
RayAddress = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Use the Ray cluster with this head.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON value.")]
Against = Annotated[str, Option(metavar="PLAYER", help="The opponent.")]
_OPENINGS_HELP = (
    "Openings that favour neither seat, random ones, or those of a records or PGN file.  "
    "[default: even in Quinta, random in Quark]"
)
Openings = Annotated[str | None, Option(metavar="even|random|FILE", help=_OPENINGS_HELP)]


def _exportable(path: Path | None) -> Path | None:
    """Refuse a name of no known format before any game is played."""
    if path:
        from quintaquark.arena.formats import exporter

        exporter(path)
    return path


_EXPORT_HELP = "Also write the tables to a Markdown (.md) or LaTeX (.tex) file."
Export = Annotated[Path | None, Option(metavar="FILE", callback=_exportable, help=_EXPORT_HELP)]


def arguments(context: Context, *left_out: str, **changed: Any) -> dict[str, Any]:
    """A command's parameters for its function in the library, which gives them the same names."""
    own = {"settings", "export", "as_json", *left_out}
    return {name: value for name, value in context.params.items() if name not in own} | changed


def game_with(name: str, settings: list[str] | None, **options: object) -> "Game":
    """The game that the arguments GAME and --set describe."""
    from quintaquark.baselines.specs import split_spec
    from quintaquark.games import make_game

    for setting in settings or ():
        rest, option = split_spec(f",{setting}")
        if rest:
            raise UsageError(f"--set takes KEY=VALUE, such as size=15, not {setting!r}")
        options |= option
    return make_game(name.lower(), **options)


@contextlib.contextmanager
def playing() -> Iterator[Callable[[int, int], None]]:
    """Yield a progress callback. What players print meanwhile goes to standard error."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task, logged_at = bar.add_task("Games", total=None), None

    def note(done: int, total: int) -> None:
        nonlocal logged_at
        bar.update(task, completed=done, total=total)
        logged_at = logged_at or time.monotonic()
        if bar.disable and time.monotonic() > logged_at + _SECONDS_BETWEEN_LINES:
            logged_at = time.monotonic()
            print(f"{done:,} of {total:,} games", file=sys.stderr)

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


def present(result: "Result | AnalysisResult", as_json: bool, export: Path | None) -> None:
    """Print a result as tables or as JSON, then export it."""
    from rich.console import Console

    if as_json:
        print(result.to_json(), end="")
    elif sys.stdout.isatty():
        Console().print(result)
    else:  # in a pipe or a file, no name should be folded to fit a width
        print(result, end="\n\n")
    if export:
        result.export(export)


def say(line: str, as_json: bool) -> None:
    print(printable(line), file=sys.stderr if as_json else sys.stdout)
