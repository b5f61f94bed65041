"""Players that choose by a policy's logits, whatever computes them."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from quintaquark.baselines.player import AssessingPlayer, Decision
from quintaquark.common.rng import counter_hashes, uniforms
from quintaquark.games import Batch, Game, Quark, UsageError
from quintaquark.games.encoding import Observation
from quintaquark.games.quark.rules import FACINGS, SIZE
from quintaquark.games.rules import PARTIAL, Int64s

#: Even the greedy choice gets this much noise, so that the seed breaks ties and rounding does not.
_LEAST_TEMPERATURE = 1e-3


class _Step(NamedTuple):
    logits: Any
    values: Any
    asked: Int64s
    #: The games whose move this step completed, and those moves.
    finished: Int64s
    codes: Int64s


class PolicyPlayer(AssessingPlayer):
    def __init__(
        self, name: str, game: str, seed: int | None, encoding: str, temperature: Any
    ) -> None:
        super().__init__(name, game, seed)
        if not isinstance(temperature, int | float) or not 0 <= temperature < math.inf:
            raise UsageError(f"temperature must be a number of 0 or more, not {temperature!r}")
        self.encoding = encoding
        self.temperature = max(temperature, _LEAST_TEMPERATURE)

    @abstractmethod
    def _evaluate(self, observation: Observation) -> tuple[Any, Any]:
        """Arrays of logits, in the order of the action mask, and of values."""

    def _steps(self, games: Batch, seeds: Int64s) -> Iterator[_Step]:
        """Take actions until every move is whole: once, or once a piece in the sequential form."""
        games = games.select(encoding=self.encoding)
        view, pending = games.encoding, np.arange(len(games))
        for part in itertools.count():
            observation, mask = games.observe()
            logits, values = self._evaluate(observation)
            logits = np.where(mask, logits.reshape(mask.shape), -np.inf)
            logits = logits.reshape(len(games), view.width, view.choices)
            uniform = uniforms(counter_hashes(seeds, part)[pending, None], np.arange(mask.shape[1]))
            gumbel = -np.log(-np.log(np.maximum(uniform, 2.0**-53))).reshape(logits.shape)
            verdicts, codes = games.decode_actions(
                view.form, (logits + self.temperature * gumbel).argmax(-1)
            )
            unfinished = verdicts == PARTIAL
            yield _Step(logits, values, pending, pending[~unfinished], codes[~unfinished])
            if not unfinished.any():
                return
            games, pending = games.select(unfinished), pending[unfinished]

    def _decide(self, games: Batch, seeds: Int64s, full: bool) -> Decision:
        decision, logits = Decision.blank(len(games)), [[] for _ in games] if full else []
        for part, step in enumerate(self._steps(games, seeds)):
            decision.codes[step.finished] = step.codes
            if part == 0:
                decision.values[:] = step.values.reshape(-1)
            for row, row_logits in zip(step.asked, step.logits if full else (), strict=False):
                logits[row].append(row_logits)
        if full:
            decision.policy = np.stack(
                [
                    self._policy(game, np.concatenate(rows))
                    for game, rows in zip(games, logits, strict=True)
                ]
            )
        return decision

    def _policy(self, game: Game, logits: Any) -> Any:
        chances = np.exp(logits - logits.max(1, keepdims=True))
        chances /= chances.sum(1, keepdims=True)
        return self._by_square(game, chances) if isinstance(game, Quark) else chances[0]

    def _by_square(self, game: Quark, chances: Any) -> Any:
        """From a row for each number of the action to (16, 16, 4), as the board lies."""
        own = game.legal_mask()[..., 1]
        rows, turns = game.slots[own].astype(int), np.full(own.sum(), 2 * game.mover)
        if self.encoding == "grid":
            rows = np.flatnonzero(own) ^ (own.size - 1) * game.mover
        elif self.encoding == "sequential":
            rows = rows.argsort().argsort()
        elif self.encoding == "rotate":
            turns = game.facings[own]
        by_square = np.zeros((SIZE, SIZE, FACINGS), np.float32)
        by_square[own] = chances[rows[:, None], (np.arange(FACINGS) - turns[:, None]) % FACINGS]
        return by_square
