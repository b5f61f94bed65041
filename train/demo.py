"""The whole product in a few minutes: train, benchmark, and watch a game."""

import shlex
from pathlib import Path

from rich.console import Console

from quintaquark.arena import benchmark
from quintaquark.arena.conditions import even_games
from quintaquark.arena.results import benchmark_table
from quintaquark.common.files import PathLike, expanded, fresh_name
from quintaquark.games.records import read_records
from quintaquark.train import run_folder
from quintaquark.train.run import train
from quintaquark.viewer import save_render

_GAMES = ("quinta", "quark")
_OPPONENTS = ("random", "novice", "advanced")


def demo(out: PathLike | None, minutes: float, games: int, seed: int) -> None:
    folder = fresh_name("demo") if out is None else expanded(out)
    run_folder.require_unused(folder)
    games = even_games(games)
    console = Console(highlight=False, markup=False)
    made: list[tuple[str, Path]] = []
    each = minutes / len(_GAMES)
    for game in _GAMES:
        title = game.capitalize()
        console.print(f"{title}: training for {each:g} min", style="bold")
        run = train(game, folder / game, settings={"minutes": each, "seed": seed})
        record = run / "games.jsonl"
        results = [
            benchmark(game, run, against, games, seed, record if against == "advanced" else None)
            for against in _OPPONENTS
        ]
        console.print(benchmark_table(results))
        save_render(next(read_records(record)), run / "game.gif")
        made += [
            (f"{title} agent", run),
            ("  learning curve", run / "curve.png"),
            ("  games against Advanced", record),
            ("  the first of them", run / "game.gif"),
        ]
    for label, path in made:
        console.print(f"{label:26}{path}", soft_wrap=True)
    command = ["quintaquark", "play", "quinta", "--second", str(folder / "quinta")]
    console.print(f"\nPlay against it: {shlex.join(command)}", soft_wrap=True)
