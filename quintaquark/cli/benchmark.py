"""`quintaquark benchmark`."""

from typing import Annotated

import typer

from quintaquark.cli import matches


def benchmark(
    game: matches.GameName,
    player: matches.Player,
    against: Annotated[str, typer.Option(metavar="PLAYER", help="The opponent.")] = "advanced",
    games: Annotated[int, typer.Option(help="An even number: two for each opening.")] = 1000,
    seed: matches.Seed = 0,
    record: matches.RecordFile = None,
    settings: matches.GameOptions = None,
    opening_plies: matches.OpeningPlies = None,
    openings: matches.Openings = None,
    workers: matches.Workers = None,
    ray_address: matches.RayAddress = None,
    as_json: matches.AsJson = False,
) -> None:
    """Score a player against an opponent, with a 95% interval.

    Example: quintaquark benchmark quinta runs/first --against novice --record games.jsonl
    """
    from quintaquark import arena
    from quintaquark.arena.tables import benchmark_table

    with matches.playing() as progress:
        result = arena.benchmark(
            matches.game_with(game, settings),
            player,
            against,
            games,
            seed,
            record,
            opening_plies=opening_plies,
            openings=openings,
            progress=progress,
            workers=workers,
            ray_address=ray_address,
        )
    matches.show(result, benchmark_table([result]), as_json)
