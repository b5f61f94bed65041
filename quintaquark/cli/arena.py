"""The commands that play matches. Their options go to `quintaquark.arena` by name."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from quintaquark.cli import options
from quintaquark.cli.options import arguments, game_with, playing, present, resumable, say
from quintaquark.common.errors import UsageError
from quintaquark.common.files import expanded, fresh_name

_SUITES = "quinta-v1, quinta-small-v1, quark-v1, quark-small-v1, quinta-v0 or quark-v0."


@options.shared("record", *options.CONDITIONS, *options.RAY, *options.OUTPUT)
def benchmark(
    context: Context,
    game: options.GameName,
    player: options.Player,
    against: options.Against = "advanced",
    games: Annotated[int, Option(help="An even number: two for each opening.")] = 1000,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write an HTML report on the player.")
    ] = None,
    **shared: Any,
) -> None:
    """Score a player against an opponent, with a 95% interval.

    Example: quintaquark benchmark quinta runs/first --against novice --record games.jsonl
    """
    result = _measure("benchmark", context, game=game_with(game, shared["settings"]))
    if report:
        say(f"Report: {report}", shared["as_json"])
    _point_to_games(result.player, result.losses, shared)


@options.shared("record", *options.CONDITIONS, *options.RAY, *options.OUTPUT)
def compare(
    context: Context,
    game: options.GameName,
    player: options.Player,
    against: Annotated[str, Argument(metavar="OTHER", help="The player to beat.")],
    games: Annotated[int, Option(help="Stop undecided after this many.")] = 20_000,
    elo0: Annotated[float, Option(help="A lead that does not count as stronger.")] = 0.0,
    elo1: Annotated[float, Option(help="A lead that does.")] = 20.0,
    error: Annotated[float, Option(help="The chance of each wrong verdict.")] = 0.05,
    **shared: Any,
) -> None:
    """Play until a sequential test decides whether one player is stronger.

    It speaks of two players. To compare two methods, use sweep or suite.

    Example: quintaquark compare quinta runs/second runs/first
    """
    result = _measure("compare", context, game=game_with(game, shared["settings"]))
    _point_to_games(result.player, result.losses, shared)


@options.shared("seed", "record", *options.RAY, *options.OUTPUT)
def rate(
    context: Context,
    game: options.GameName,
    player: options.Player,
    games: Annotated[int, Option(help="The most games to play.")] = 2000,
    precision: Annotated[
        int, Option(metavar="ELO", help="Stop when the interval is within plus or minus this.")
    ] = 50,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="size=9 or pieces=8, for the small scales."),
    ] = None,
    **shared: Any,
) -> None:
    """Give a player its Elo on the ladder, where Advanced has 1000.

    Example: quintaquark rate quinta runs/first
    """
    from quintaquark.arena.conditions import SCALES

    # `--set` changes the options of a scale, so pieces=8 keeps its random layout.
    name, own = SCALES.get(game.lower(), (game, {}))
    start = game_with(name, settings, **own) if settings else game.lower()
    result = _measure("rate", context, game=start)
    _point_to_games(result.player, sum(one.losses for one in result.matches), shared)


@options.shared(*options.CONDITIONS, *options.RAY, *options.OUTPUT)
def tournament(
    context: Context,
    game: options.GameName,
    players: options.Players,
    games: Annotated[int, Option(help="An even number, for each two players.")] = 200,
    out: options.ResumedFolder = None,
    gauntlet: Annotated[
        bool, Option("--gauntlet", help="Play only the first player against the others.")
    ] = False,
    checkpoints: Annotated[
        bool, Option("--checkpoints", help="Enter every checkpoint of each run folder.")
    ] = False,
    anchors: Annotated[
        bool, Option(help="On a scale of the ladder, keep the rungs' published ratings.")
    ] = True,
    **shared: Any,
) -> None:
    """Rate players by Elo, and write their games and a report.

    Example: quintaquark tournament quinta runs/first novice advanced --out runs/cup
    """
    from quintaquark.arena.tournament import REPORT

    with resumable(out := out or fresh_name("tournament")):
        _measure("tournament", context, game=game_with(game, shared["settings"]), out=out)
    say(f"Report: {out / REPORT}", shared["as_json"])


@options.shared(*options.RAY, *options.OUTPUT)
def suite(
    context: Context,
    name: Annotated[
        str, Argument(metavar="SUITE", help=f"{_SUITES} Without a version, the newest.")
    ],
    players: options.Players,
    **shared: Any,
) -> None:
    """Score, rate and diagnose a player on a fixed suite, for numbers that compare.

    Runs with equal settings count as seeds of one method, and methods are compared.

    Example: quintaquark suite quinta-v1 runs/seed0 runs/seed1 runs/seed2
    """
    _measure("run_suite", context, "name", suite=name.lower())


def _measure(function: str, context: Context, *left_out: str, **changed: Any) -> Any:
    """Call the arena's function with the command's `arguments`, and present its result."""
    from quintaquark import arena

    call = getattr(arena, function)
    files = [context.params.get(name) for name in ("record", "report", "export")]
    if len({expanded(one).absolute() for one in files if one}) < sum(map(bool, files)):
        raise UsageError("--record, --report and --export would overwrite one file: name one each")
    with playing() as progress:
        result = call(**arguments(context, *left_out, **changed), progress=progress)
    present(result, context.params["as_json"], context.params["export"])
    return result


def _point_to_games(player: str, losses: int, shared: dict[str, Any]) -> None:
    record, as_json = shared["record"], shared["as_json"]
    if record:
        say(f"Games: {record}", as_json)
    if record and losses:
        # A name that begins with a hyphen would be read as an option.
        file = f"{os.curdir}{os.sep}{record}" if str(record).startswith("-") else str(record)
        command = shlex.join(["quintaquark", "review", file, "--lost-by", player])
        say(f"Review the losses: {command}", as_json)
