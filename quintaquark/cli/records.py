"""The commands that convert games and write datasets."""

import contextlib
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from quintaquark.cli.options import (
    AsJson,
    GameName,
    GameOptions,
    OpeningPlies,
    Seed,
    game_with,
    playing,
)


def records(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines records or Pente PGN.")],
    to: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Convert to .jsonl or .pgn, with .gz to compress."),
    ] = None,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Report and count bad games, and go on.")
    ] = False,
    lost_by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only the games that this player lost.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check every game of a file against the rules, count them, and convert them.

    Example: quintaquark records games.pgn --to games.jsonl --skip-bad
    """
    from quintaquark.games.records.summary import print_inventory

    print_inventory(file, to, skip_bad=skip_bad, as_json=as_json, lost_by=lost_by)


def collect(
    game: GameName,
    player: Annotated[str, typer.Argument(metavar="PLAYER", help="Whose actions to store.")],
    dataset: Annotated[
        str, typer.Option(metavar="ID", help="A new Minari id, such as quinta/advanced-v0.")
    ],
    games: Annotated[int, typer.Option(help="The number of episodes.")] = 1000,
    against: Annotated[str, typer.Option(metavar="PLAYER", help="The opponent.")] = "advanced",
    seed: Seed = 0,
    env: Annotated[
        str | None, typer.Option(metavar="ID", help="Another id of the game, such as QuarkGrid-v1.")
    ] = None,
    reward: Annotated[str, typer.Option(help="outcome or material.")] = "outcome",
    observation: Annotated[str, typer.Option(help="planes, or flat for d3rlpy.")] = "planes",
    settings: GameOptions = None,
    opening_plies: OpeningPlies = None,
) -> None:
    """Write a player's episodes as a Minari dataset, with masks and tactic labels.

    Example: quintaquark collect quinta advanced --games 1000 --dataset quinta/advanced-v0
    """
    from quintaquark import arena

    with _stopped_by_sigterm(), playing() as progress:
        written = arena.collect(
            game_with(game, settings),
            player,
            games,
            dataset,
            against=against,
            seed=seed,
            env=env,
            reward=reward,
            observation=observation,
            opening_plies=opening_plies,
            progress=progress,
        )
    counts = f"{written.total_episodes:,} episodes, {written.total_steps:,} steps"
    print(f"{dataset}: {counts}, in {written.storage.data_path.parent}")


@contextlib.contextmanager
def _stopped_by_sigterm() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C does, so that an unfinished dataset is removed."""
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)
