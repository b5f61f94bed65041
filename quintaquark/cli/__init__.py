"""The command line. It only parses and calls."""

import io
import sys
from typing import Annotated

import typer

from quintaquark import __version__
from quintaquark.cli.arena import benchmark, compare, suite, tournament
from quintaquark.cli.records import collect, records
from quintaquark.cli.train import demo, sweep, train
from quintaquark.cli.viewer import play, render, review
from quintaquark.games import UsageError

__all__ = ["main"]

app = typer.Typer(
    help="Train, benchmark and watch agents at Quinta and Quark.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    # one function per command
    demo,
    train,
    sweep,
    benchmark,
    compare,
    tournament,
    suite,
    records,
    render,
    play,
    review,
    collect,
):
    # Left to itself, the list of commands cuts their summaries short.
    app.command(short_help=str(_command.__doc__).partition("\n")[0])(_command)


@app.callback(invoke_without_command=True)
def _without_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version or context.invoked_subcommand is None:
        print(f"quintaquark {__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every encoding has the tables' signs
    try:
        sys.exit(app(standalone_mode=False))
    except UsageError as error:
        _refuse(str(error))
    except typer.TyperException as error:
        _refuse(f"{error.format_message().rstrip('.')} (see --help)")
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)


def _refuse(message: str) -> None:
    line = "".join(letter if letter.isprintable() else " " for letter in message)
    print(f"error: {line}", file=sys.stderr)
    sys.exit(2)
