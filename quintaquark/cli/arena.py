"""The commands that play matches."""

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quintaquark.cli.options import (
    AsJson,
    GameName,
    GameOptions,
    OpeningPlies,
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
from quintaquark.common.files import fresh_name, printable

if TYPE_CHECKING:
    from quintaquark.arena.mistakes import AnalysisResult
    from quintaquark.arena.results import Result


def _exportable(path: Path | None) -> Path | None:
    """Refuse a name of no known format before any game is played."""
    if path:
        from quintaquark.arena.formats import exporter

        exporter(path)
    return path


Export = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        callback=_exportable,
        help="Also write the tables to a Markdown (.md) or LaTeX (.tex) file.",
    ),
]
Openings = Annotated[
    str | None,
    typer.Option(
        metavar="even|random|FILE",
        help="Openings that favour neither seat, random ones, or those of a records or PGN file.  "
        "[default: even in Quinta, random in Quark]",
    ),
]


def benchmark(
    game: GameName,
    player: Player,
    against: Annotated[str, typer.Option(metavar="PLAYER", help="The opponent.")] = "advanced",
    games: Annotated[int, typer.Option(help="An even number: two for each opening.")] = 1000,
    seed: Seed = 0,
    record: RecordFile = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an HTML report on the player.")
    ] = None,
    settings: GameOptions = None,
    opening_plies: OpeningPlies = None,
    openings: Openings = None,
    workers: Workers = None,
    ray_address: RayAddress = None,
    export: Export = None,
    as_json: AsJson = False,
) -> None:
    """Score a player against an opponent, with a 95% interval.

    Example: quintaquark benchmark quinta runs/first --against novice --record games.jsonl
    """
    from quintaquark import arena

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
            report=report,
            progress=progress,
            workers=workers,
            ray_address=ray_address,
        )
    present(result, as_json, export)
    if report:
        say(f"Report: {report}", as_json)
    _point_to_games(record, result.player, result.losses, as_json)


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
    export: Export = None,
    as_json: AsJson = False,
) -> None:
    """Play until a sequential test decides whether one player is stronger.

    It speaks of two players. To compare two methods, use sweep or suite.

    Example: quintaquark compare quinta runs/second runs/first
    """
    from quintaquark import arena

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
    present(result, as_json, export)
    _point_to_games(record, result.player, result.losses, as_json)


def rate(
    game: GameName,
    player: Player,
    games: Annotated[int, typer.Option(help="The most games to play.")] = 2000,
    precision: Annotated[
        int,
        typer.Option(metavar="ELO", help="Stop when the interval is within plus or minus this."),
    ] = 50,
    seed: Seed = 0,
    record: RecordFile = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="size=9 or pieces=8, for the small scales."
        ),
    ] = None,
    workers: Workers = None,
    ray_address: RayAddress = None,
    export: Export = None,
    as_json: AsJson = False,
) -> None:
    """Give a player its Elo on the ladder, where Advanced has 1000.

    Example: quintaquark rate quinta runs/first
    """
    from quintaquark import arena
    from quintaquark.arena.ladder import SCALES

    # `--set` changes the options of a scale, so pieces=8 keeps its random layout.
    name, own = SCALES.get(game.lower(), (game, {}))
    changed = [f"{key}={value}" for key, value in own.items()] + (settings or [])
    with playing() as progress:
        result = arena.rate(
            game_with(name, changed) if settings else game.lower(),
            player,
            games,
            seed,
            record,
            precision=precision,
            progress=progress,
            workers=workers,
            ray_address=ray_address,
        )
    present(result, as_json, export)
    _point_to_games(record, result.player, sum(one.losses for one in result.matches), as_json)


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
    anchors: Annotated[
        bool, typer.Option(help="On a scale of the ladder, keep the rungs' published ratings.")
    ] = True,
    seed: Seed = 0,
    settings: GameOptions = None,
    opening_plies: OpeningPlies = None,
    openings: Openings = None,
    workers: Workers = None,
    ray_address: RayAddress = None,
    export: Export = None,
    as_json: AsJson = False,
) -> None:
    """Rate players by Elo, and write their games and a report.

    Example: quintaquark tournament quinta runs/first novice advanced --out runs/cup
    """
    from quintaquark import arena
    from quintaquark.arena.tournament_folder import REPORT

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
            anchors=anchors,
            opening_plies=opening_plies,
            openings=openings,
            progress=progress,
            workers=workers,
            ray_address=ray_address,
        )
    present(result, as_json, export)
    say(f"Report: {out / REPORT}", as_json)


def suite(
    name: Annotated[
        str,
        typer.Argument(
            metavar="SUITE",
            help="quinta-v1, quinta-small-v1, quark-v1, quark-small-v1, quinta-v0 or quark-v0. "
            "Without a version, the newest.",
        ),
    ],
    players: Players,
    workers: Workers = None,
    ray_address: RayAddress = None,
    export: Export = None,
    as_json: AsJson = False,
) -> None:
    """Score, rate and diagnose a player on a fixed suite, for numbers that compare.

    Runs with equal settings count as seeds of one method, and methods are compared.

    Example: quintaquark suite quinta-v1 runs/seed0 runs/seed1 runs/seed2
    """
    from quintaquark import arena

    with playing() as progress:
        result = arena.run_suite(
            name.lower(), players, progress=progress, workers=workers, ray_address=ray_address
        )
    present(result, as_json, export)


def present(result: "Result | AnalysisResult", as_json: bool, export: Path | None) -> None:
    """Print a result as tables or as JSON, then export it."""
    from rich.console import Group

    from quintaquark.arena.formats import drawn

    show(result, Group(*map(drawn, result.tables())), as_json)
    if export:
        result.export(export)


def _point_to_games(record: Path | None, player: str, losses: int, as_json: bool) -> None:
    if record:
        say(f"Games: {record}", as_json)
    if record and losses:
        # A name that begins with a hyphen would be read as an option.
        file = f"{os.curdir}{os.sep}{record}" if str(record).startswith("-") else str(record)
        command = shlex.join(["quintaquark", "review", file, "--lost-by", player])
        say(f"Review the losses: {command}", as_json)


def say(line: str, as_json: bool) -> None:
    print(printable(line), file=sys.stderr if as_json else sys.stdout)
