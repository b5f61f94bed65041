"""A Quinta network with tree search as a player."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from quintaquark.baselines.checkpoints import Checkpoint
from quintaquark.baselines.player import Assessment, BatchPlayer
from quintaquark.baselines.quinta.mcts import SearchConfig, Tree, new_tree, search
from quintaquark.baselines.quinta.networks import bake
from quintaquark.baselines.quinta.networks.lines import WIDTH
from quintaquark.common.errors import whole_number
from quintaquark.common.threads import share_out
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.rules import Int64s

MAX_NODES = 2_000_000
#: Below this many simulations in all, a second thread is not worth waking.
_NODES_PER_THREAD = 500
#: For each game.
_SEARCHES_KEPT = 4
_TEMPERS = {
    "lines": SearchConfig(),
    "graph": SearchConfig(
        exploration=1.4,
        fpu_reduction=0.05,
        temperature=1.65,
        value_weighting=4.0,
        q_weight=5.0,
        patience=0.4,
    ),
}


class TreePlayer(BatchPlayer):
    def __init__(self, name: str, checkpoint: Checkpoint, seed: int | None, nodes: int) -> None:
        super().__init__(name, "quinta", seed)
        self.nodes = whole_number("nodes", nodes, 0, MAX_NODES)
        #: A match hands a slow player few games at a time, so that they are soon saved.
        self.games_at_once = 16 if self.nodes > _NODES_PER_THREAD else 256
        if checkpoint.model_config.network == "lines" and checkpoint.model_config.width > WIDTH:
            raise UsageError(f"nodes needs a network of width {WIDTH} or less: {name} is wider")
        self._network = bake(checkpoint.model_config, checkpoint.tensors)
        # The bare policy is shown as it is.
        self._temper = _TEMPERS[checkpoint.model_config.network] if self.nodes else SearchConfig()
        #: By the board's size and their memory, whose ratings save time and change no move.
        self._idle_trees: dict[tuple[int, int], list[Tree]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle_trees": {}}

    def _think(self, games: Batch, seeds: Int64s) -> tuple[Int64s, Any, Any]:
        """Each game's move, value and shares of the search."""
        size, count = len(games[0].board), len(games)
        moves, values = np.full(count, size * size // 2), np.zeros(count)
        shares = np.zeros((count, size * size), np.float32)
        shares[:, size * size // 2] = 1
        searches = _SEARCHES_KEPT * (self.games_at_once if count > 1 else 1)
        idle = self._idle_trees.setdefault((size, searches), [])

        def serve(slots: Iterator[int]) -> None:
            try:
                tree = idle.pop()
            except IndexError:
                tree = new_tree(size, self.nodes, self._network, searches, self._temper)
            for slot in slots:
                root, seed = games.states[slot : slot + 1], int(seeds[slot])
                moves[slot], values[slot] = search(
                    tree, self._network, root, self.nodes, seed, shares[slot]
                )
            idle.append(tree)

        # The first stone is forced, and has no neighbours to be rated by.
        waiting = np.flatnonzero((games.plies > 0) & ~games.over).tolist()
        share_out(waiting, serve, 1 + count * self.nodes // _NODES_PER_THREAD)
        return moves, values, shares

    def act_batch(self, games: Batch, seeds: Int64s) -> Int64s:
        self.check(games[0])
        return self._think(games, seeds)[0]

    def assess(self, game: Game) -> Assessment:
        self._require_move(game)
        _, values, shares = self._think(Batch(game, 1), self._next_seeds())
        return Assessment(shares[0] / shares[0].sum(), float(values[0]))
