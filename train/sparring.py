"""A quick match for a learning curve, on training's own seeds."""

import numpy as np

from quintaquark.baselines.entrant import Entrant, play_replies
from quintaquark.baselines.specs import Spec
from quintaquark.games import Batch, Game
from quintaquark.train.learner import SEED_LIMIT


def score_against(
    opponent: Spec, player: Spec, start: Game, count: int, opening_plies: int, seed: list[int]
) -> float:
    """It draws none of the run's randomness, so how often it is called changes nothing."""
    chance = np.random.default_rng(seed)
    entrants = Entrant(player, start), Entrant(opponent, start)
    games, sides = Batch(start, count), np.arange(count) % 2
    games.reset(opening_plies=opening_plies, seed=int(chance.integers(SEED_LIMIT)))
    while not games.over.all():
        for index, entrant in enumerate(entrants):
            slots = np.flatnonzero(~games.over & (games.movers == sides ^ index))
            if len(slots):
                seeds = chance.integers(SEED_LIMIT, size=len(slots))
                play_replies(games, slots, entrant.reply(games, slots, seeds))
    return float(np.where(games.winners < 0, 0.5, games.winners == sides).mean())
