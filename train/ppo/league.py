"""League self-play: a fixed opponent and past copies of the learner, the hardest most often."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from quintaquark.arena.stats.elo import expected_score
from quintaquark.arena.stats.performance import performance_rating
from quintaquark.baselines.agents.modules import NetworkPlayer
from quintaquark.baselines.checkpoints import ModelConfig, Tensors
from quintaquark.baselines.layers_torch import Network
from quintaquark.baselines.networks import as_arrays, as_tensors, build_network
from quintaquark.envs.sb3 import Sb3Env
from quintaquark.games import UsageError
from quintaquark.train.learner import Metrics, prefixed, under
from quintaquark.train.ppo.envs import Result, Scoring
from quintaquark.train.settings import LeagueSettings

#: The rating of the configured opponent, which is member 0.
ANCHOR = 1000.0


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
        self._seats = {copy.name: seat for seat, copy in enumerate(self._copies, 1)}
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
            kept = [result for result in scoring.recent if self._seat_of(result) != 1 + seat]
            scoring.recent.clear()
            scoring.recent.extend(kept)
        hardness = np.nan_to_num(expected_score(self._ratings - rating)) ** 2
        weights = (1 - self._settings.anchor_share) * hardness / hardness.sum()
        weights[0] += self._settings.anchor_share
        env.set_opponent_weights(weights)

    def _seat_of(self, result: Result) -> int:
        """The anchor's results may bear another name than its spec, such as one with a version."""
        return self._seats.get(result.opponent, 0)

    def _rating(self, results: Sequence[Result]) -> float:
        rated = [(self._ratings[self._seat_of(one)], one.score) for one in results]
        games = [game for game in rated if not np.isnan(game[0])]
        return performance_rating(games, float(np.nanmax(self._ratings)))

    def metrics(self, scoring: Scoring) -> Metrics:
        scores = [result.score for result in scoring.recent if self._seat_of(result) == 0]
        if not scores:
            return {"training_score": None}
        return {"training_score": np.mean(scores), "league_rating": self._rating(scoring.recent)}

    def state(self) -> Tensors:
        tensors = {"ratings": self._ratings, "copied_at": np.array(self._copied_at)}
        for seat, copy in enumerate(self._copies):
            tensors |= prefixed(str(seat), as_arrays(copy.network.state_dict()))
        return tensors

    def restore(self, tensors: Tensors) -> None:
        self._ratings[:], self._copied_at = tensors["ratings"], int(tensors["copied_at"])
        for seat, copy in enumerate(self._copies):
            copy.network.load_state_dict(as_tensors(under(str(seat), tensors)))
