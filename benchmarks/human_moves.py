"""How often players pick the move that a person played. Prints a table of docs/results.md."""

import argparse
import heapq
import random
import time
from typing import NamedTuple

import numpy as np

from quintaquark.arena.stats.intervals import wilson
from quintaquark.baselines import load_player
from quintaquark.baselines.specs import canonical_spec
from quintaquark.common.errors import whole_number
from quintaquark.games import Game, UsageError
from quintaquark.games.game import Move
from quintaquark.games.records.files import read_games


class Choice(NamedTuple):
    position: Game
    played: Move


def sample(path: str, positions: int, seed: int) -> list[Choice]:
    """Uniform over all moves but the first of each game, which in Quinta is forced."""
    rng = random.Random(seed)
    moves = (
        (game, ply)
        for record, game, _ in read_games(path)
        for ply in range(max(1, record.opening_plies), game.plies)
    )
    drawn = heapq.nsmallest(positions, moves, key=lambda _: rng.random())
    if not drawn:
        raise UsageError(f"{path} holds no moves to compare with: give a file of played games")
    return [Choice(game.at(ply), game.moves[ply]) for game, ply in drawn]


def row(spec: str, choices: list[Choice], seed: int) -> str:
    first = choices[0].position
    player = load_player(spec, first, seed)
    player.act(first.copy())  # loads its kernels
    agreed, began = 0, time.process_time()
    for number, (position, played) in enumerate(choices):
        player.reset(seed + number)
        agreed += np.array_equal(player.act(position.copy()), played)
    milliseconds = 1000 * (time.process_time() - began) / len(choices)
    share = agreed / len(choices)
    low, high = wilson(share, len(choices))
    name = canonical_spec(spec)
    return f"| `{name}` | {share:.1%} | {low:.1%} to {high:.1%} | {milliseconds:.1f} ms |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", help="a PGN or JSONL file of games between people")
    parser.add_argument("players", nargs="+", help="player specs, such as advanced or search")
    parser.add_argument("--positions", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    try:
        choices = sample(given.games, whole_number("--positions", given.positions, 1), given.seed)
        print(f"{len(choices)} positions, seed {given.seed}.\n")
        print("| Player | Same move | 95% interval | CPU time a move |\n|---|--:|---|--:|")
        for spec in given.players:
            print(row(spec, choices, given.seed), flush=True)
    except UsageError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
