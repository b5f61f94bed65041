"""`quintaquark compare`."""

from typing import Annotated

import typer

from quintaquark.cli import matches


def compare(
    game: matches.GameName,
    player: matches.Player,
    against: Annotated[str, typer.Argument(metavar="OTHER", help="The player to beat.")],
    games: Annotated[int, typer.Option(help="Stop undecided after this many.")] = 20_000,
    elo0: Annotated[float, typer.Option(help="A lead that does not count as stronger.")] = 0.0,
    elo1: Annotated[float, typer.Option(help="A lead that does.")] = 20.0,
    error: Annotated[float, typer.Option(help="The chance of each wrong verdict.")] = 0.05,
    seed: matches.Seed = 0,
    record: matches.RecordFile = None,
    settings: matches.GameOptions = None,
    opening_plies: matches.OpeningPlies = None,
    openings: matches.Openings = None,
    workers: matches.Workers = None,
    ray_address: matches.RayAddress = None,
    as_json: matches.AsJson = False,
) -> None:
    """Play until a sequential test decides whether one player is stronger.

    Example: quintaquark compare quinta runs/second runs/first
    """
    from quintaquark import arena
    from quintaquark.arena.tables import comparison_table

    with matches.playing() as progress:
        result = arena.compare(
            matches.game_with(game, settings),
            player,
            against,
            games,
            seed,
            record,
            elo0=elo0,
            elo1=elo1,
            error=error,
            opening_plies=opening_plies,
            openings=openings,
            progress=progress,
            workers=workers,
            ray_address=ray_address,
        )
    matches.show(result, comparison_table(result), as_json)
