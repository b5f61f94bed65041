"""Asking any player what it makes of a position."""

import math
from typing import Any

import numpy as np

from quintaquark.baselines.player import certainty
from quintaquark.games import Game, UsageError
from quintaquark.viewer.scene import Opinion


def player_name(spec: object, player: object) -> str:
    return spec if isinstance(spec, str) else str(getattr(player, "name", type(player).__name__))


def opinion_of(player: Any, game: Game) -> Opinion | None:
    """Its probabilities and value, or else its tactic, or else just the move it would make."""
    if game.over:
        return None
    # The same position then gets the same answer, in whatever order they are asked.
    player.reset(0)
    if hasattr(player, "assess"):
        return _assessed(player, game)
    if not hasattr(player, "explain"):
        return Opinion(certainty(game, player.act(game.copy())))
    tactic, details = player.explain(game)
    if isinstance(details, dict):
        return Opinion(certainty(game, player.act(game.copy())), None, tactic, details)
    candidates = np.zeros(game.legal_mask().shape, np.float32)
    candidates[details] = 1 / len(details)
    return Opinion(candidates, tactic=tactic)


def _assessed(player: Any, game: Game) -> Opinion:
    probabilities, value = player.assess(game.copy())
    probabilities, shape = np.asarray(probabilities, np.float32), game.legal_mask().shape
    if probabilities.shape != shape or not np.isfinite(probabilities).all():
        raise UsageError(f"the player's assess must give finite probabilities of shape {shape}")
    return Opinion(probabilities.clip(0, 1), float(value) if math.isfinite(value) else None)
