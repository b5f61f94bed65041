"""What commands share: their options, progress bar and output.

Commands import the games only when they run, so that --help is quick and `main` sees any error.
"""

import contextlib
import inspect
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Context, Option

from quintaquark.common.errors import UsageError
from quintaquark.common.files import printable

if TYPE_CHECKING:
    from quintaquark.arena.analyse import AnalysisResult
    from quintaquark.arena.results import Result
    from quintaquark.games import Game

#: A log gets a line now and then in place of the progress bar.
_SECONDS_BETWEEN_LINES = 60

Command = TypeVar("Command")
GameName = Annotated[str, Argument(metavar="GAME", help="quinta or quark.")]
PLAYER_HELP = "A shipped player, a run folder, a .zip or module:attribute."
Player = Annotated[str, Argument(metavar="PLAYER", help=PLAYER_HELP)]
Players = Annotated[list[str], Argument(metavar="PLAYER...", help=PLAYER_HELP)]
Against = Annotated[str, Option(metavar="PLAYER", help="The opponent.")]
ResumedFolder = Annotated[
    Path | None,
    Option(metavar="DIR", help="By default a new folder in runs/. A begun one resumes."),
]


def _exportable(path: Path | None) -> Path | None:
    """Refuse a name of no known format before any game is played."""
    if path:
        from quintaquark.arena.formats import exporter

        exporter(path)
    return path


_OPENINGS_HELP = (
    "Openings that favour neither seat, random ones, or those of a records or PGN file.  "
    "[default: even in Quinta, random in Quark]"
)
_RECORD_HELP = "Write the games to a .jsonl or .pgn file."
_SET_HELP = "An option of the game, such as size=15 or layout=hunt."
_PLIES_HELP = "Open with so many random plies, after Quinta's centre stone."
_WORKERS_HELP = "Use N cores through Ray: this machine's, or those of --ray-address."
_RAY_HELP = "Use the Ray cluster with this head."
_EXPORT_HELP = "Also write the tables to a Markdown (.md) or LaTeX (.tex) file."
#: By name, the type, the flag and the default of each option that several commands take.
_SHARED: dict[str, tuple[Any, Any, Any]] = {
    "seed": (int, Option(help="The same seed gives the same games."), 0),
    "record": (Path, Option(metavar="FILE", help=_RECORD_HELP), None),
    "settings": (list[str], Option("--set", metavar="KEY=VALUE", help=_SET_HELP), None),
    "opening_plies": (int, Option(help=_PLIES_HELP), None),
    "openings": (str, Option(metavar="even|random|FILE", help=_OPENINGS_HELP), None),
    "workers": (int, Option(metavar="N", help=_WORKERS_HELP), None),
    "ray_address": (str, Option(metavar="HOST:PORT", help=_RAY_HELP), None),
    "export": (Path, Option(metavar="FILE", callback=_exportable, help=_EXPORT_HELP), None),
    "as_json": (bool, Option("--json", help="Print one JSON value."), False),
}
#: Those that come together: what a match is played under, where, and how its result is given.
CONDITIONS = "seed", "settings", "opening_plies", "openings"
RAY, OUTPUT = ("workers", "ray_address"), ("export", "as_json")


def shared(*names: str) -> Callable[[Command], Command]:
    """Give a command these options after its own. They arrive in its `**` parameter."""

    def decorate(command: Any) -> Any:
        *parameters, _ = inspect.signature(command).parameters.values()
        for name in names:
            kind, flag, default = _SHARED[name]
            option = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
            parameters.append(option.replace(annotation=Annotated[kind, flag]))
        command.__signature__ = inspect.Signature(parameters)
        return command

    return decorate


def arguments(context: Context, *left_out: str, **changed: Any) -> dict[str, Any]:
    """A command's parameters for its function in the library, which gives them the same names."""
    own = {"settings", "export", "as_json", *left_out}
    return {name: value for name, value in context.params.items() if name not in own} | changed


def game_with(name: str, settings: list[str] | None, **options: object) -> "Game":
    """The game that the arguments GAME and --set describe."""
    from quintaquark.arena.conditions import named_game
    from quintaquark.baselines.specs import split_spec

    for setting in settings or ():
        rest, option = split_spec(f",{setting}")
        if rest:
            raise UsageError(f"--set takes KEY=VALUE, such as size=15, not {setting!r}")
        options |= option
    return named_game(name.lower(), **options)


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
