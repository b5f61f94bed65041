"""Players that see an environment's observations and choose its actions by logits."""

import itertools
import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.faults import NanLogitsError as NanLogitsError
from quintaquark.baselines.logits import policy_of
from quintaquark.baselines.player import BatchPlayer, Decision, Memory
from quintaquark.baselines.spaces import AGENT_GAMES
from quintaquark.common.rng import counter_hashes, uniforms
from quintaquark.games import Batch, Game, UsageError
from quintaquark.games.encoding import Observation
from quintaquark.games.rules import FORBIDDEN, PARTIAL, Int64s

Floats = NDArray[np.floating[Any]]
#: Masked logits, shaped (games, factors, choices), and the values if there are any.
Ratings = tuple[Floats, Floats | None]


class PolicyPlayer(BatchPlayer):
    """A subclass implements `_evaluate`, or `_rate` if it needs more than the observation."""

    #: Our own networks rate symmetric moves alike but for rounding. So that the seed breaks such
    #: ties, they get this much noise even at temperature 0. A user's agent gets none.
    least_temperature = 1e-3
    #: False if the logits only rank the moves, as Q-values do.
    has_policy = True
    encoding: str
    value_scale = "return"

    def __init__(
        self, name: str, game: str, seed: int | None, encoding: str, temperature: Any
    ) -> None:
        super().__init__(name, game, seed)
        if not isinstance(temperature, numbers.Real) or not 0 <= float(temperature) < math.inf:
            raise UsageError(f"temperature must be a number of 0 or more, not {temperature!r}")
        self.encoding, self.temperature = encoding, float(temperature)

    def _evaluate(self, observation: Observation) -> tuple[Any, Any]:
        """Arrays of logits, in the order of the action mask, and of values."""
        raise NotImplementedError

    def _rate(self, games: Batch, episodes: Sequence[Any]) -> Ratings:
        """Rate the next action in each game."""
        observation, masks = games.observe()
        logits, values = self._evaluate(observation)
        return masked(logits, masks, games.encoding.choices), values

    def _episodes(
        self, games: Batch, rows: Int64s, full: bool, memories: Sequence[Memory] | None
    ) -> list[Any]:
        """For a player that remembers: an object for each game, whose `action` is kept current."""
        return []

    def decide(
        self,
        games: Batch,
        seeds: Int64s,
        full: bool = False,
        memories: Sequence[Memory] | None = None,
    ) -> Decision:
        """Take actions until every move is whole: once, or once a piece in the sequential form."""
        seeds, decision = self._checked(games, seeds), Decision.blank(len(games))
        shows_policy, asked = full and self.has_policy, ~games.over
        # The environment plays a forced first move itself, so an agent has never seen one.
        forced = asked & (games.plies < AGENT_GAMES[self.game].forced_plies)
        if forced.any() and not shows_policy:
            decision.codes[forced] = games.select(forced).observe()[1].argmax(1)
            asked &= ~forced
        rows = np.flatnonzero(asked)
        pending = games.select(rows, encoding=self.encoding)
        episodes = self._episodes(pending, rows, full, memories)
        history: list[list[Floats]] = [[] for _ in range(len(games) * shows_policy)]
        for part in itertools.count():
            if not len(rows):
                break
            logits, values = self._rate(pending, episodes)
            actions = self._sample(logits, counter_hashes(seeds[rows], part))
            verdicts, decision.codes[rows] = pending.decode_actions(pending.encoding.id, actions)
            if part == 0 and values is not None:
                decision.values[rows] = values.reshape(-1)
            for row, row_logits in zip(rows, logits if shows_policy else (), strict=False):
                history[row].append(row_logits)
            for episode, action in zip(episodes, actions, strict=False):
                episode.action = action
            for row in rows[verdicts == FORBIDDEN].tolist():
                decision.faults[row] = _why_illegal(games[row], decision.codes[row])
            unfinished = np.flatnonzero(verdicts == PARTIAL)
            rows, pending = rows[unfinished], pending.select(unfinished)
            episodes = episodes and [episodes[index] for index in unfinished]
        if shows_policy:
            decision.policy = np.stack(list(map(self._policy, games, history)))
        return decision

    def _sample(self, logits: Floats, seeds: Int64s) -> Int64s:
        """The Gumbel-max trick: a draw from the softmax at this temperature."""
        if temperature := max(self.temperature, self.least_temperature):
            uniform = uniforms(seeds[:, None], np.arange(logits[0].size)).reshape(logits.shape)
            logits = logits + temperature * -np.log(-np.log(np.maximum(uniform, 2.0**-53)))
        actions: Int64s = logits.argmax(-1)
        return actions

    def _policy(self, game: Game, history: list[Floats]) -> NDArray[np.float32]:
        """The softmax of each action's logits, shaped like `game.legal_mask()`."""
        if not history:
            return np.zeros(game.legal_mask().shape, np.float32)
        return policy_of(game, self.encoding, np.concatenate(history)).astype(np.float32)


def masked(logits: Any, masks: Any, choices: int) -> Floats:
    """Logits shaped (games, factors, choices): minus infinity where illegal, and else finite."""
    legal = masks.reshape(len(masks), -1, choices) != 0
    logits = logits.reshape(legal.shape)
    if not np.isfinite(logits).all():
        if (np.isnan(logits) & legal & (legal.sum(-1, keepdims=True) > 1)).any():
            raise NanLogitsError(
                "its logits hold NaN, so it has no best move: did training diverge?"
            )
        logits = np.nan_to_num(logits.clip(-1e30, 1e30))
    return np.where(legal, logits, -np.inf)


def _why_illegal(game: Game, code: int) -> UsageError:
    try:
        game.move_code(code)
    except UsageError as error:
        return error
    return UsageError("illegal move")
