"""`quintaquark suite`."""

from typing import Annotated

import typer

from quintaquark.cli import matches


def suite(
    name: Annotated[
        str, typer.Argument(metavar="SUITE", help="quinta-v0 or quark-v0; a game means its newest.")
    ],
    players: matches.Players,
    as_json: matches.AsJson = False,
) -> None:
    """Score and diagnose a player on a fixed suite, for numbers that compare.

    Several players count as training seeds of one recipe, and get an interval across them.

    Example: quintaquark suite quinta-v0 runs/seed0 runs/seed1 runs/seed2
    """
    from quintaquark import arena
    from quintaquark.arena.tables import suite_table

    with matches.playing() as progress:
        result = arena.run_suite(name.lower(), players, progress=progress)
    matches.show(result, suite_table(result), as_json)
