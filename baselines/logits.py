"""From a network's logits to its actions, and to the policy that the overlay shows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from quintaquark.baselines.faults import NanLogitsError
from quintaquark.common.rng import uniforms
from quintaquark.games import Game, Quark
from quintaquark.games.quark.rules import FACINGS, SIZE
from quintaquark.games.rules import Int64s

Floats = NDArray[np.floating[Any]]
#: Our own networks rate symmetric moves alike but for rounding. So that the seed breaks such ties,
#: they play at this temperature in place of 0.
TIE_BREAKING = 1e-3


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


def certain(actions: Int64s, choices: int) -> Floats:
    """The logits of an agent that is sure of these actions, be they legal or not."""
    return np.where(actions[..., None] == np.arange(choices), np.float32(0), -np.inf)


def sample(logits: Floats, temperature: float, seeds: Int64s) -> Int64s:
    """A draw from each softmax by the Gumbel-max trick, or at temperature 0 the best action."""
    if temperature:
        uniform = uniforms(seeds[:, None], np.arange(logits[0].size)).reshape(logits.shape)
        logits = logits + temperature * -np.log(-np.log(np.maximum(uniform, 2.0**-53)))
    actions: Int64s = logits.argmax(-1)
    return actions


def policy_of(game: Game, encoding: str, logits: Floats) -> Floats:
    """The softmax of a move's (factors, choices) logits, shaped like `game.legal_mask()`."""
    chances = np.exp(logits.astype(np.float64) - logits.max(1, keepdims=True))
    chances /= chances.sum(1, keepdims=True)
    if not isinstance(game, Quark):
        return chances.ravel()  # type: ignore[no-any-return]
    own = game.legal_mask()[..., 1]
    rows, turns = game.slots[own].astype(int), np.full(own.sum(), 2 * game.mover)
    if encoding == "grid":
        rows = np.flatnonzero(own) ^ (own.size - 1) * game.mover
    elif encoding == "sequential":
        rows = rows.argsort().argsort()
    elif encoding == "rotate":
        turns = game.facings[own]
    by_square = np.zeros((SIZE, SIZE, FACINGS))
    by_square[own] = chances[rows[:, None], (np.arange(FACINGS) - turns[:, None]) % FACINGS]
    return by_square
