"""`quintaquark tournament`."""

import sys
from typing import Annotated

import typer

from quintaquark.cli import matches


def tournament(
    game: matches.GameName,
    players: matches.Players,
    games: Annotated[int, typer.Option(help="An even number, for each two players.")] = 200,
    out: matches.ResumedFolder = None,
    gauntlet: Annotated[
        bool, typer.Option("--gauntlet", help="Play only the first player against the others.")
    ] = False,
    checkpoints: Annotated[
        bool, typer.Option("--checkpoints", help="Enter every checkpoint of each run folder.")
    ] = False,
    seed: matches.Seed = 0,
    settings: matches.GameOptions = None,
    opening_plies: matches.OpeningPlies = None,
    openings: matches.Openings = None,
    workers: matches.Workers = None,
    ray_address: matches.RayAddress = None,
    as_json: matches.AsJson = False,
) -> None:
    """Rate players by Elo, and write their games and a report.

    Example: quintaquark tournament quinta runs/first novice advanced --out runs/cup
    """
    from quintaquark import arena
    from quintaquark.arena.claims import fresh_name
    from quintaquark.arena.folder import REPORT
    from quintaquark.arena.tables import tournament_table
    from quintaquark.arena.wording import printable

    out = out or fresh_name("tournament")
    with matches.resumable(out), matches.playing() as progress:
        result = arena.tournament(
            matches.game_with(game, settings),
            players,
            games,
            seed,
            out,
            gauntlet=gauntlet,
            checkpoints=checkpoints,
            opening_plies=opening_plies,
            openings=openings,
            progress=progress,
            workers=workers,
            ray_address=ray_address,
        )
    matches.show(result, tournament_table(result), as_json)
    print(printable(f"Report: {out / REPORT}"), file=sys.stderr if as_json else sys.stdout)
