"""`quintaquark records`."""

from pathlib import Path
from typing import Annotated

import typer

from quintaquark.cli.matches import AsJson


def records(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines records or Pente PGN.")],
    to: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Convert to .jsonl or .pgn, with .gz to compress."),
    ] = None,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Report and count bad games, and go on.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check every game of a file against the rules, count them, and convert them.

    Example: quintaquark records games.pgn --to games.jsonl --skip-bad
    """
    from quintaquark.arena.inventory import print_inventory

    print_inventory(file, to, skip_bad=skip_bad, as_json=as_json)
