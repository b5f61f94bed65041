"""The commands that play matches."""

import sys
from typing import Annotated

import typer

from quintaquark.cli.options import (
    AsJson,
    GameName,
    GameOptions,
    OpeningPlies,
    Openings,
    Player,
    Players,
    RayAddress,
    RecordFile,
    ResumedFolder,
    Seed,
    Workers,
    game_with,
    playing,
    resumable,
    show,
)


def benchmark(
    game: GameName,
    player: Player,
    against: Annotated[str, typer.Option(metavar="PLAYER", help="The opponent.")] = "advanced",
    games: Annotated[int, typer.Option(help="An even number: two for each opening.")] = 1000,
    seed: Seed = 0,
    record: RecordFile = None,
    settings: GameOptions = None,
    opening_plies: OpeningPlies = None,
    openings: Openings = None,
    workers: Workers = None,
    ray_address: RayAddress = None,
    as_json: AsJson = False,
) -> None:
    """Score a player against an opponent, with a 95% interval.

    Example: quintaquark benchmark quinta runs/first --against novice --record games.jsonl
    """
    from quintaquark import arena
    from quintaquark.arena.report.tables import benchmark_table

    with playing() as progress:
        result = arena.benchmark(
            game_with(game, settings),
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
    show(result, benchmark_table([result]), as_json)


def compare(
    game: GameName,
    player: Player,
    against: Annotated[str, typer.Argument(metavar="OTHER", help="The player to beat.")],
    games: Annotated[int, typer.Option(help="Stop undecided after this many.")] = 20_000,
    elo0: Annotated[float, typer.Option(help="A lead that does not count as stronger.")] = 0.0,
    elo1: Annotated[float, typer.Option(help="A lead that does.")] = 20.0,
    error: Annotated[float, typer.Option(help="The chance of each wrong verdict.")] = 0.05,
    seed: Seed = 0,
    record: RecordFile = None,
    settings: GameOptions = None,
    opening_plies: OpeningPlies = None,
    openings: Openings = None,
    workers: Workers = None,
    ray_address: RayAddress = None,
    as_json: AsJson = False,
) -> None:
    """Play until a sequential test decides whether one player is stronger.

    Example: quintaquark compare quinta runs/second runs/first
    """
    from quintaquark import arena
    from quintaquark.arena.report.tables import comparison_table

    with playing() as progress:
        result = arena.compare(
            game_with(game, settings),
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
    show(result, comparison_table(result), as_json)


def tournament(
    game: GameName,
    players: Players,
    games: Annotated[int, typer.Option(help="An even number, for each two players.")] = 200,
    out: ResumedFolder = None,
    gauntlet: Annotated[
        bool, typer.Option("--gauntlet", help="Play only the first player against the others.")
    ] = False,
    checkpoints: Annotated[
        bool, typer.Option("--checkpoints", help="Enter every checkpoint of each run folder.")
    ] = False,
    seed: Seed = 0,
    settings: GameOptions = None,
    opening_plies: OpeningPlies = None,
    openings: Openings = None,
    workers: Workers = None,
    ray_address: RayAddress = None,
    as_json: AsJson = False,
) -> None:
    """Rate players by Elo, and write their games and a report.

    Example: quintaquark tournament quinta runs/first novice advanced --out runs/cup
    """
    from quintaquark import arena
    from quintaquark.arena.report.tables import tournament_table
    from quintaquark.arena.tournament_folder import REPORT
    from quintaquark.common.locks import fresh_name
    from quintaquark.common.text import printable

    out = out or fresh_name("tournament")
    with resumable(out), playing() as progress:
        result = arena.tournament(
            game_with(game, settings),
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
    show(result, tournament_table(result), as_json)
    print(printable(f"Report: {out / REPORT}"), file=sys.stderr if as_json else sys.stdout)


def suite(
    name: Annotated[
        str, typer.Argument(metavar="SUITE", help="quinta-v0 or quark-v0; a game means its newest.")
    ],
    players: Players,
    as_json: AsJson = False,
) -> None:
    """Score and diagnose a player on a fixed suite, for numbers that compare.

    Several players count as training seeds of one recipe, and get an interval across them.

    Example: quintaquark suite quinta-v0 runs/seed0 runs/seed1 runs/seed2
    """
    from quintaquark import arena
    from quintaquark.arena.report.tables import suite_table

    with playing() as progress:
        result = arena.run_suite(name.lower(), players, progress=progress)
    show(result, suite_table(result), as_json)
