"""The command line. It parses and calls, and turns failures into one line."""

import atexit
import contextlib
import ctypes
import io
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from quintaquark import __version__
from quintaquark.cli.arena import benchmark, compare, rate, suite, tournament
from quintaquark.cli.games import analyse, play, records, render, review
from quintaquark.cli.train import collect, demo, sweep, train
from quintaquark.common.errors import UsageError, is_out_of_memory

__all__ = ["main"]

_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Train": [demo, train, sweep],
    "Measure": [rate, benchmark, compare, tournament, suite],
    "Review and play": [analyse, review, render, play],
    "Data": [records, collect],
}


class _GroupedHelp(TyperGroup):
    """Lists the commands by their jobs, and with their summaries uncut."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, commands in _COMMANDS.items():
            rows = [(f"{one.__name__:10}", str(one.__doc__).splitlines()[0]) for one in commands]
            with formatter.section(job):
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_GroupedHelp,
    help="Train, benchmark and watch agents at Quinta and Quark.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in itertools.chain(*_COMMANDS.values()):
    app.command()(_command)


@app.callback(invoke_without_command=True)
def _without_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version or context.invoked_subcommand is None:
        print(f"quintaquark {__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> None:
    """Run the command in `sys.argv`.

    Raises:
        SystemExit: Always. The status is 2 after a one-line error, and 130 after Ctrl-C.
    """
    try:
        with _guarded_stdout(private="--json" in sys.argv):
            status = app(standalone_mode=False)
    except UsageError as error:
        _refuse(str(error))
    except typer.TyperException as error:
        _refuse(f"{error.format_message().rstrip('.')} (see --help)")
    except (KeyboardInterrupt, typer.Abort):
        status = 130
    except OSError as error:
        _refuse(f"the system refused an operation: {error}")
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        detail = f" ({error!s:.200})" if str(error) else ""
        _refuse(f"out of memory{detail}: free some, or use fewer environments, games or nodes")
    sys.exit(status)


def _refuse(message: str) -> NoReturn:
    line = "".join(letter if letter.isprintable() else " " for letter in message)
    with contextlib.suppress(OSError):
        print(f"error: {line}", file=sys.stderr)
    sys.exit(2)


class _Output(io.FileIO):
    """Standard output that names its failure. Typer and Rich would end a broken pipe in silence."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            raise UsageError(f"cannot write to standard output: {error.strerror}") from None


@contextlib.contextmanager
def _guarded_stdout(private: bool) -> Iterator[None]:
    """Point `sys.stdout` at a copy of file descriptor 1, if that is a pipe or a file.

    If `private`, descriptor 1 itself then leads to standard error, so that neither native code nor
    a child process can write into the result.
    """
    stdout = sys.stdout
    if stdout is None:
        raise UsageError("standard output is closed: send it to a file, or to /dev/null")
    if isinstance(stdout, io.TextIOWrapper):
        stdout.reconfigure(errors="replace")  # not every encoding has the tables' signs
    if stdout.isatty() or sys.stdout is not sys.__stdout__:
        yield
        return
    stdout.flush()
    copy = io.BufferedWriter(_Output(os.dup(1), "w"))
    with io.TextIOWrapper(copy, stdout.encoding, "replace", line_buffering=True) as output:
        try:
            if private:
                os.dup2(2, 1)
            with contextlib.redirect_stdout(output):
                yield
        finally:
            stdout.flush()
            ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
            os.dup2(output.fileno(), 1)  # for a program that called `main` and goes on
            if private:  # the exit handlers of players run after these two
                atexit.register(os.dup2, 2, 1)
                atexit.register(stdout.flush)
