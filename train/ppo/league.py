"""League self-play: a fixed opponent and past copies of the learner, the hardest most often."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import brentq

from quintaquark.baselines.agents.modules import NetworkPlayer
from quintaquark.baselines.checkpoints import ModelConfig, Tensors
from quintaquark.baselines.layers_torch import Network
from quintaquark.baselines.networks import as_arrays, as_tensors, build_network
from quintaquark.envs.sb3 import Sb3Env
from quintaquark.games import UsageError
from quintaquark.train.config import LeagueSettings
from quintaquark.train.learner import Metrics, prefixed, under
from quintaquark.train.ppo.envs import Result, Scoring

#: The rating of the configured opponent, which is member 0.
ANCHOR = 1000.0
#: Wide enough for a clean sweep of a million games.
_SEARCH_RANGE = 3000


class League:
    """The pool's seats stay in the environment, and a new copy takes over the weakest one."""

    def __init__(
        self, settings: LeagueSettings, model_config: ModelConfig, learner: Network, anchor: Any
    ) -> None:
        if not isinstance(anchor, str):
            raise UsageError("a league is anchored at one player: env.opponent must be a spec")
        self._settings, self._learner, self._anchor = settings, learner, anchor
        self._copies = [
            NetworkPlayer(
                f"copy {seat}", model_config, build_network(model_config).to(learner.device), 0, 1.0
            )
            for seat in range(1, settings.size + 1)
        ]
        self._members = {anchor: 0} | {copy.name: seat for seat, copy in enumerate(self._copies, 1)}
        #: NaN marks a seat that is still empty.
        self._ratings = np.array([ANCHOR, *[np.nan] * settings.size])
        self._copied_at = 0
        self._seated = False

    def prepare(self, env: Sb3Env, scoring: Scoring, steps: int) -> None:
        """Before each rollout: admit a copy if one is due, and weigh the pool."""
        if not self._seated:
            env.env_method("set_opponent", [self._anchor, *self._copies])
            self._seated, self._copied_at = True, self._copied_at or steps
        rating = self._rating(scoring.recent)
        if steps - self._copied_at >= self._settings.interval:
            seat = int(np.nan_to_num(self._ratings[1:], nan=-np.inf).argmin())
            self._copies[seat].network.load_state_dict(self._learner.state_dict())
            self._ratings[1 + seat], self._copied_at = rating, steps
            kept = [
                result for result in scoring.recent if self._members[result.opponent] != 1 + seat
            ]
            scoring.recent.clear()
            scoring.recent.extend(kept)
        hardness = np.nan_to_num(_expected(self._ratings, rating)) ** 2
        weights = (1 - self._settings.anchor_share) * hardness / hardness.sum()
        weights[0] += self._settings.anchor_share
        env.set_opponent_weights(weights)

    def _rating(self, results: Sequence[Result]) -> float:
        rated = [(self._ratings[self._members[name]], score) for name, score, _ in results]
        games = [game for game in rated if not np.isnan(game[0])]
        return performance_rating(games, float(np.nanmax(self._ratings)))

    def metrics(self, scoring: Scoring) -> Metrics:
        scores = [result.score for result in scoring.recent if result.opponent == self._anchor]
        return (
            {"score": np.mean(scores), "elo": self._rating(scoring.recent)}
            if scores
            else {"score": None}
        )

    def state(self) -> Tensors:
        tensors = {"ratings": self._ratings, "copied_at": np.array(self._copied_at)}
        for seat, copy in enumerate(self._copies):
            tensors |= prefixed(str(seat), as_arrays(copy.network.state_dict()))
        return tensors

    def restore(self, tensors: Tensors) -> None:
        self._ratings[:], self._copied_at = tensors["ratings"], int(tensors["copied_at"])
        for seat, copy in enumerate(self._copies):
            copy.network.load_state_dict(as_tensors(under(str(seat), tensors)))


def performance_rating(games: Sequence[tuple[float, float]], prior: float) -> float:
    """The most likely Elo, given each game's (opponent's rating, score).

    One imagined draw against a player rated `prior` keeps it finite after a clean sweep.
    """
    ratings, scores = np.array([(prior, 0.5), *games]).T

    def surplus(rating: float) -> float:
        return float((scores - _expected(rating, ratings)).sum())

    return float(brentq(surplus, ratings.min() - _SEARCH_RANGE, ratings.max() + _SEARCH_RANGE))


def _expected(rating: Any, against: Any) -> Any:
    return 1 / (1 + 10 ** ((against - rating) / 400))
