"""`quintaquark collect`."""

from typing import Annotated

import typer

from quintaquark.cli import matches


def collect(
    game: matches.GameName,
    player: Annotated[str, typer.Argument(metavar="PLAYER", help="Whose actions to store.")],
    dataset: Annotated[
        str, typer.Option(metavar="ID", help="A new Minari id, such as quinta/advanced-v0.")
    ],
    games: Annotated[int, typer.Option(help="The number of episodes.")] = 1000,
    against: Annotated[str, typer.Option(metavar="PLAYER", help="The opponent.")] = "advanced",
    seed: matches.Seed = 0,
    env: Annotated[
        str | None, typer.Option(metavar="ID", help="Another id of the game, such as QuarkGrid-v0.")
    ] = None,
    reward: Annotated[str, typer.Option(help="outcome or material.")] = "outcome",
    settings: matches.GameOptions = None,
    opening_plies: matches.OpeningPlies = None,
) -> None:
    """Write a player's episodes as a Minari dataset, with masks and tactic labels.

    Example: quintaquark collect quinta advanced --games 1000 --dataset quinta/advanced-v0
    """
    from quintaquark import arena

    with matches.playing() as progress:
        written = arena.collect(
            matches.game_with(game, settings, adjudicated=False),
            player,
            games,
            dataset,
            against=against,
            seed=seed,
            env=env,
            reward=reward,
            opening_plies=opening_plies,
            progress=progress,
        )
    counts = f"{written.total_episodes:,} episodes, {written.total_steps:,} steps"
    print(f"{dataset}: {counts}, in {written.storage.data_path.parent}")
