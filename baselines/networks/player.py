"""Players that choose by a policy's logits."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from quintaquark.baselines.networks.checkpoint import load_checkpoint
from quintaquark.baselines.player import Assessment, BatchPlayer
from quintaquark.games import Batch, Game, Quark, UsageError
from quintaquark.games.chance import draws, fractions
from quintaquark.games.encoding import Observation
from quintaquark.games.quark.rules import FACINGS, SIZE
from quintaquark.games.rules import PARTIAL, Int64s

#: Even the greedy choice gets this much noise, so that the seed breaks ties and rounding does not.
_LEAST_TEMPERATURE = 1e-3


def as_tensors(observation: Observation, device: torch.device | str = "cpu") -> Any:
    if isinstance(observation, dict):
        return {name: as_tensors(array, device) for name, array in observation.items()}
    return torch.as_tensor(observation, device=device)


class _Step(NamedTuple):
    logits: Tensor
    values: Tensor
    #: The games whose move this step completed, and those moves.
    finished: Int64s
    codes: Int64s


class PolicyPlayer(BatchPlayer):
    def __init__(
        self, path: Path, game: str, seed: int | None, size: int, encoding: str, temperature: Any
    ) -> None:
        super().__init__(str(path), game, seed)
        if not isinstance(temperature, int | float) or not 0 <= temperature < math.inf:
            raise UsageError(f"temperature must be a number of 0 or more, not {temperature!r}")
        self.size, self.encoding = size, encoding
        self.temperature = max(temperature, _LEAST_TEMPERATURE)

    @abstractmethod
    def _evaluate(self, observation: Any) -> tuple[Tensor, Tensor]:
        """Logits, in the order of the action mask, and values."""

    def check(self, game: Game) -> None:
        super().check(game)
        if (size := len(game.board)) != self.size:
            raise UsageError(f"the player {self.name} was trained on size {self.size}, not {size}")

    def _steps(self, games: Batch, seeds: Int64s) -> Iterator[_Step]:
        """Take actions until every move is whole: once, or once a piece in the sequential form."""
        games = games.select(encoding=self.encoding)
        view, pending = games._view, np.arange(len(games))
        for part in itertools.count():
            observation, mask = games.observe()
            with torch.no_grad():
                logits, values = self._evaluate(as_tensors(observation))
            logits = logits.reshape(mask.shape).masked_fill(torch.from_numpy(mask == 0), -math.inf)
            logits = logits.view(len(games), view.width, view.choices)
            uniform = fractions(draws(seeds, part)[pending, None], np.arange(mask.shape[1]))
            gumbel = -np.log(-np.log(np.maximum(uniform, 2.0**-53))).reshape(logits.shape)
            actions = (logits.numpy() + self.temperature * gumbel).argmax(-1)
            verdicts, codes = games._decode(view.form, actions)
            unfinished = verdicts == PARTIAL
            yield _Step(logits, values, pending[~unfinished], codes[~unfinished])
            if not unfinished.any():
                return
            games, pending = games.select(unfinished), pending[unfinished]

    def act_batch(self, games: Batch, seeds: Int64s) -> Int64s:
        self.check(games[0])
        codes = np.zeros(len(games), np.int64)
        for step in self._steps(games, seeds):
            codes[step.finished] = step.codes
        return games._moves(codes)

    def assess(self, game: Game) -> Assessment:
        self._require_move(game)
        steps = list(self._steps(Batch(game, 1), self._next_seeds()))
        chances = torch.cat([step.logits[0] for step in steps]).softmax(-1).numpy()
        chances = self._by_square(game, chances) if isinstance(game, Quark) else chances[0]
        return Assessment(chances, float(steps[0].values.flatten()[0]))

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


class NetworkPlayer(PolicyPlayer):
    """A run folder, or one of its checkpoints."""

    def __init__(self, folder: Path, game: str, seed: int | None, temperature: float = 0) -> None:
        card, self.network, self.weights_hash = load_checkpoint(folder)
        if card.game != game:
            raise UsageError(f"{folder} was trained for {card.game}, not for {game}")
        super().__init__(folder, game, seed, card.size, card.encoding, temperature)

    def _evaluate(self, observation: Any) -> tuple[Tensor, Tensor]:
        output = self.network(observation)
        return output.logits, output.values
