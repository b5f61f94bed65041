"""The commands that train."""

import contextlib
import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

from quintaquark.cli import options
from quintaquark.cli.options import arguments, game_with, playing, present, resumable, say
from quintaquark.common.files import expanded, fresh_name, printable
from quintaquark.configs import RECIPES

ConfigName = Annotated[str, Argument(help=f"A TOML file, or one of {', '.join(RECIPES)}.")]
NewFolder = Annotated[Path | None, Option(help="The folder; by default a new one in runs/.")]
Minutes = Annotated[float | None, Option(help="A run's budget in time.")]
Steps = Annotated[int | None, Option(help="A run's budget in steps, which repeats exactly.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting.")
]
_METHODS_HELP = (
    f"TOML files, or any of {', '.join(RECIPES)}. The options that its runs play with may follow "
    "each, as in quinta-zero,nodes=100."
)
#: Flags that are short for `--set NAME=VALUE`.
_SHORTHANDS = "minutes", "steps", "seed"


def _overrides(context: Context) -> dict[str, Any]:
    from quintaquark.train.config import parse_setting

    flags = context.params
    given = {name: flags[name] for name in _SHORTHANDS if flags[name] is not None}
    return dict(map(parse_setting, flags["settings"] or [])) | given


@options.shared(*options.RAY)
def train(
    context: Context,
    config: ConfigName,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Annotated[int | None, Option(help="The run's seed.")] = None,
    out: NewFolder = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    settings: Settings = None,
    **shared: Any,
) -> None:
    """Train an agent, and print its run folder.

    Example: quintaquark train quinta --minutes 3 --out runs/first --set ppo.gamma=0.98
    """
    from quintaquark.train import run, run_folder

    if out is None and not resume:
        out = fresh_name(Path(config).stem)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # standard output is for the folder alone
            given = arguments(context, *_SHORTHANDS, out=out, settings=_overrides(context))
            folder = run.train(**given)
    except KeyboardInterrupt:
        if out and (expanded(out) / run_folder.CONFIG).exists():
            print(printable(f"Go on with --resume --out {shlex.quote(str(out))}"), file=sys.stderr)
        raise
    print(folder)


def demo(
    out: NewFolder = None,
    minutes: Annotated[float, Option(help="Training time, half for each game.")] = 4,
    games: Annotated[int, Option(help="Games against each opponent.")] = 1000,
    seed: Annotated[int, Option(help="The seed of training and of the benchmarks.")] = 0,
) -> None:
    """Train an agent for each game, benchmark it, and draw its curve and a game.

    Example: quintaquark demo --out runs/demo
    """
    from quintaquark.train import demo

    demo.demo(out, minutes, games, seed)


@options.shared("openings", *options.RAY, *options.OUTPUT)
def sweep(
    context: Context,
    config: Annotated[list[str], Argument(metavar="RECIPE...", help=_METHODS_HELP)],
    grid: Annotated[
        list[str] | None, Option(metavar="KEY=A,B", help="Values to try. Several axes multiply.")
    ] = None,
    seeds: Annotated[int, Option(help="Runs of each variant. A comparison needs 3.")] = 3,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Annotated[int | None, Option(help="The first seed.")] = None,
    settings: Settings = None,
    against: Annotated[
        str, Option(metavar="PLAYER", help="The opponent that scores the runs.")
    ] = "advanced",
    games: Annotated[int, Option(help="An even number, for each checkpoint.")] = 1000,
    out: options.ResumedFolder = None,
    **shared: Any,
) -> None:
    """Train methods over seeds and a grid of settings, and compare them by Elo.

    Example: quintaquark sweep quinta quinta-zero,nodes=100 --minutes 2 --out runs/methods
    """
    from quintaquark.train.sweeps import report
    from quintaquark.train.sweeps.grid import parse_grid
    from quintaquark.train.sweeps.sweep import sweep

    out = out or fresh_name(f"sweep-{Path(config[0].partition(',')[0]).stem}")
    given = arguments(context, *_SHORTHANDS, out=out, grid=parse_grid(grid or []))
    with resumable(out), contextlib.redirect_stdout(sys.stderr):
        result = sweep(**given, settings=_overrides(context))
    present(result, shared["as_json"], shared["export"])
    say(f"Curves: {out / report.FIGURE}", shared["as_json"])
    if result.failures:
        raise Exit(1)


@options.shared("seed", "settings", "opening_plies")
def collect(
    context: Context,
    game: options.GameName,
    player: Annotated[str, Argument(metavar="PLAYER", help="Whose actions to store.")],
    dataset: Annotated[
        str, Option(metavar="ID", help="A new Minari id, such as quinta/advanced-v0.")
    ],
    games: Annotated[int, Option(help="The number of episodes.")] = 1000,
    against: options.Against = "advanced",
    env: Annotated[
        str | None, Option(metavar="ID", help="Another id of the game, such as QuarkGrid-v1.")
    ] = None,
    reward: Annotated[str, Option(help="outcome or material.")] = "outcome",
    observation: Annotated[str, Option(help="planes, or flat for d3rlpy.")] = "planes",
    **shared: Any,
) -> None:
    """Write a player's episodes as a Minari dataset, with masks and tactic labels.

    Example: quintaquark collect quinta advanced --games 1000 --dataset quinta/advanced-v0
    """
    from quintaquark import arena

    given = arguments(context, game=game_with(game, shared["settings"]))
    # SIGTERM acts as Ctrl-C does, so that an unfinished dataset is removed.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with playing() as progress:
            written = arena.collect(**given, progress=progress)
    finally:
        signal.signal(signal.SIGTERM, usual)
    counts = f"{written.total_episodes:,} episodes, {written.total_steps:,} steps"
    print(f"{dataset}: {counts}, in {written.storage.data_path.parent}")
