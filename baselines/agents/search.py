"""Quinta's tree search on an agent that gives logits and values, such as a user's torch module."""

import math
from typing import Any

import numpy as np

from quintaquark.baselines.agents.player import AgentPlayer, View
from quintaquark.baselines.faults import NanLogitsError
from quintaquark.baselines.player import Decision, Memories, require_outcomes
from quintaquark.baselines.quinta.mcts import Evaluate
from quintaquark.baselines.quinta.tree_player import TUNED, SearchJob, TreeSearchPlayer
from quintaquark.common.errors import UsageError
from quintaquark.games import Batch, Game
from quintaquark.games.rules import Int64s

#: Logits are cut to this, so that their differences fit single precision.
_LARGEST_LOGIT = 1e30


def evaluator(view: View) -> Evaluate:
    """An agent as the search asks it. A return has no known bounds, so its tanh stands in."""

    def evaluate(games: Batch) -> tuple[Any, Any]:
        logits, values = view.evaluate(games, (), True)
        if values is None:
            raise _without_values(view.agent.name)
        if np.isnan(values).any():
            raise NanLogitsError(f"the values of {view.agent.name} hold NaN: did training diverge?")
        results = values if view.agent.value_scale == "outcome" else np.tanh(values)
        require_outcomes(view.agent.name, results)
        return logits[:, 0].clip(-_LARGEST_LOGIT, _LARGEST_LOGIT), results

    return evaluate


def _without_values(name: str) -> UsageError:
    return UsageError(
        f"{name} gives no (logits, values), or only NaN, and a search needs both: "
        "return them from a module's forward, or leave nodes out"
    )


class AgentTreePlayer(TreeSearchPlayer):
    """All games search together, so the agent is asked once for each simulation."""

    games_at_once = 256
    in_kernels = False

    def __init__(self, bare: AgentPlayer, seed: int | None, nodes: int) -> None:
        super().__init__(f"{bare.name},nodes={nodes}", seed, nodes)
        if bare.value_scale is None:
            raise _without_values(bare.name)
        if bare.remembers:
            raise UsageError(
                f"{bare.name} has wrappers or a state that follow one game move by move, and a "
                "search jumps between positions: scale inside the module, or leave nodes out"
            )
        if bare.temperature:
            raise UsageError(f"{bare.name} chooses its moves by search: leave temperature out")
        self._bare = bare
        self.size, self.encoding, self.value_scale = bare.size, bare.encoding, bare.value_scale

    @property
    def weights_hash(self) -> str | None:  # type: ignore[override]
        return self._bare.weights_hash

    def check(self, game: Game) -> None:
        self._bare.check(game)

    def caveats_in(self, game: Game) -> tuple[str, ...]:
        return self._bare.caveats_in(game)

    def _decide(self, games: Batch, seeds: Int64s, full: bool, memories: Memories) -> Decision:
        decision, playing = Decision.blank(len(games), games[0] if full else None), ~games.over
        jobs, size = SearchJob.zeros(int(playing.sum())), len(games[0].board)
        jobs["limit"], jobs["seed"] = self.budget.nodes, seeds[playing]
        if len(jobs):
            network = evaluator(self._bare.view_of(games[0]))
            # A power of four, so that a shrinking batch needs few sizes of memory.
            most = 4 ** math.ceil(math.log2(len(games)) / 2)
            # Nothing is cached, since a live module's weights may change between moves.
            self._run(games.states[playing], jobs, network, TUNED, most, 0)
        decision.codes[playing], decision.values[playing] = jobs["move"], jobs["value"]
        if decision.policy is not None:
            shares = jobs["shares"][:, : size * size]
            decision.policy[playing] = shares / shares.sum(1, keepdims=True)
        return decision
