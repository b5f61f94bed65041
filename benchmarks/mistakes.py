"""Whether the judge finds a bad move planted in a game. Prints a table of docs/results.md.

Champions play from an even start. Once, where the game is still even, one side makes a bad move.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np

from quintaquark.arena.stats.intervals import wilson
from quintaquark.baselines import load_player
from quintaquark.baselines.judge import Judge
from quintaquark.games import Quark, Quinta
from quintaquark.games.openings import load_book

#: A position is even if the champion's value is within this of 0.
EVEN = {"quinta": 0.4, "quark": 0.2}
#: The plies after the opening at which the bad move may come. Quark's armies need 20 to meet.
WINDOW = {"quinta": (0, 10), "quark": (20, 70)}


def after(game, *moves):
    game = game.copy()
    for move in moves:
        game.play(move)
    return game


def any_point(game, champion, rng):
    return rng.choice(np.flatnonzero(game.legal_mask()))


def near_point(game, champion, rng):
    """Next to a stone, and none of the champion's five likeliest."""
    stones = np.argwhere(game.board)
    points = np.flatnonzero(game.legal_mask())
    steps = abs(np.stack(np.divmod(points, game.size), 1)[:, None] - stones).max(2).min(1)
    likeliest = np.argsort(-champion.assess(game).probabilities)[:5]
    return rng.choice(np.setdiff1d(points[steps == 1], likeliest))


def any_turn(game, champion, rng):
    return rng.integers(4, size=(16, 16))


def hanging_piece(game, champion, rng):
    """The champion's turn with one piece turned so that the reply captures more, if one can be."""

    def left(move):
        position = after(game, move)
        return (position if position.over else after(position, champion.act(position))).strengths[
            game.mover
        ]

    good = champion.act(game)
    usual = left(good)
    for row, col, facing in rng.permutation(np.argwhere(game.legal_mask()[..., [1] * 4])):
        move = good.copy()
        move[row, col] = facing
        if left(move) < usual:
            return move
    return None


PLANTS = {
    "quinta": {"a random point": any_point, "a poor point next to a stone": near_point},
    "quark": {"a random turn": any_turn, "one piece turned into capture": hanging_piece},
}


def even_start(name, rng):
    if name == "quark":
        return Quark(layout="random", max_turns=100, at_limit="adjudicate").deal(
            int(rng.integers(2**62)), held_out=True
        )
    game = Quinta()
    game.play_codes(rng.choice(load_book("even", game, "match").lines))
    return game


def planted_game(name: str, spec: str, plant: Callable, rng):
    """A finished game, the plies of its opening, and the ply of its bad move."""
    champion = load_player(spec, name, int(rng.integers(2**62)))
    while True:
        game = even_start(name, rng)
        opening, planted = game.plies, game.plies + rng.integers(*WINDOW[name])
        while not game.over and game.plies < planted:
            game.play(champion.act(game))
        if game.over or abs(champion.assess(game).value) > EVEN[name]:
            continue
        if (move := plant(game, champion, rng)) is None:
            continue
        game.play(move)
        while not game.over:
            game.play(champion.act(game))
        return game, opening, int(planted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=PLANTS)
    parser.add_argument("--games", type=int, default=50, help="for each kind of bad move")
    parser.add_argument("--only", default="", help="the bad moves with this in their label")
    parser.add_argument("--players", default="champion")
    parser.add_argument("--judge", default="champion")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    judge, rng = Judge(given.judge, given.game), np.random.default_rng(given.seed)
    print("| Bad move | Its side's worst | 95% interval | Mistakes a game | CPU time a game |")
    print("|---|--:|---|--:|--:|")
    for label, plant in PLANTS[given.game].items():
        if given.only not in label:
            continue
        found = listed = seconds = 0
        for _ in range(given.games):
            game, opening, planted = planted_game(given.game, given.players, plant, rng)
            began = time.process_time()
            mistakes = judge.analyse(game, opening).mistakes
            seconds += time.process_time() - began
            own = [one.ply for one in mistakes if one.side == game.at(planted).mover]
            found, listed = found + (own[:1] == [planted]), listed + len(mistakes)
        low, high = wilson(found / given.games, given.games)
        print(
            f"| {label} | {found} of {given.games} | {low:.0%} to {high:.0%} "
            f"| {listed / given.games:.1f} | {seconds / given.games:.2f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main()
