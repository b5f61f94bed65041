"""A curriculum of opponents: the next rung of the ladder, once the agent beats the present one."""

from collections import deque
from statistics import fmean
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv

from quintaquark.arena.ladder import scale_like
from quintaquark.arena.stats.performance import performance_rating
from quintaquark.baselines import ladder
from quintaquark.common.errors import UsageError, whole_number
from quintaquark.envs.opponents import SELF
from quintaquark.train.ppo.envs import games_of


class LadderCurriculum(BaseCallback):
    """A Stable-Baselines3 callback that climbs the ladder of opponents as the agent wins.

    It sets the opponent of the model's environment, which may be `make_sb3_env`'s, or a
    `DummyVecEnv` or `SubprocVecEnv` of ours, behind any wrappers. It logs `metrics()` under
    `curriculum/`. Use the same object in the next `learn`, or pass its `level` on, to go on.

    Args:
        level: The first rung. Level 0 is `random`.
        max_level: The last rung, by default the top. Those above Advanced search, and are slow.
        threshold: The score against a rung that moves the agent up.
        window: How many of the latest games that score is taken over.
        verbose: If above 0, each step up is printed.

    Attributes:
        level: The rung that the agent plays now.
        scale: The scale whose ratings give `elo`, if there is one.
    """

    def __init__(
        self,
        level: int = 0,
        max_level: int | None = None,
        threshold: float = 0.7,
        window: int = 400,
        verbose: int = 0,
    ) -> None:
        super().__init__(verbose)
        if not isinstance(threshold, int | float) or not 0 <= threshold <= 1:
            raise UsageError(f"threshold must be a score from 0 to 1, not {threshold!r}")
        self.level = whole_number("level", level, 0)
        self._max_level, self._threshold = max_level, threshold
        self._window = whole_number("window", window, 1)
        #: The level and the score of each of the latest games.
        self._results: deque[tuple[int, float]] = deque(maxlen=self._window)
        self._env: VecEnv | None = None
        self._seated = self._last_level = self.level
        self.scale: str | None = None

    def metrics(self) -> dict[str, Any]:
        """Where the agent stands.

        Returns:
            `level`. Once games have ended, also `score`, against that rung, and `elo`: the
            performance rating of the latest training games, from the rungs' published ratings.
            There is no `elo` for a board or an army that the ladder was not rated on.
        """
        metrics: dict[str, Any] = {"level": self.level}
        if scores := self._scores():
            metrics["score"] = fmean(scores)
        if self.scale and self._results:
            ratings = ladder.ratings(self.scale)
            games = [(ratings[level], score) for level, score in self._results]
            metrics["elo"] = performance_rating(games, prior=games[-1][0])
        return metrics

    def check(self, env: VecEnv) -> None:
        """Refuse levels that the ladder of the environment's game lacks. `learn` does so too.

        Args:
            env: The environment that will be trained on.
        """
        game = games_of(env)[0]
        top = len(ladder.RUNGS[game.name]) - 1
        last = top if self._max_level is None else self._max_level
        self._last_level = whole_number("max_level", last, 0, top)
        whole_number("level", self.level, 0, self._last_level)
        self.scale = scale_like(game)

    def _on_training_start(self) -> None:
        share = getattr(self.model, "opponent_share", 1)
        if share == 0 or (share < 1 and self.model.n_envs == 1):
            raise UsageError(
                "pure self-play meets no rung: give SelfPlayPPO an opponent_share, and at least "
                "two environments"
            )
        # A recipe calls `learn` for each rollout, and the rung then stays in its seat.
        if self._env is not self.training_env or self._seated != self.level:
            self._env = self.training_env
            self.check(self._env)
            self._seat()

    def _seat(self) -> None:
        env, self._seated = self.training_env, self.level
        env.env_method("set_opponent", f"ladder,level={self.level}")
        #: The games under way began against another opponent, so they will not count.
        self._inherited = np.ones(env.num_envs, np.bool_)

    def _on_step(self) -> bool:
        ended, infos = np.flatnonzero(self.locals["dones"]), self.locals["infos"]
        for slot in ended[~self._inherited[ended]]:
            # A game that a user's time limit cut short has no score.
            info = infos[slot]
            if info.get("ending") and not info.get("retry") and info["opponent"] != SELF:
                self._results.append((self.level, info["score"]))
        self._inherited[ended] = False
        scores = self._scores() if len(ended) and self.level < self._last_level else []
        if len(scores) == self._window and fmean(scores) >= self._threshold:
            self.level += 1
            self._seat()
            if self.verbose:
                print(f"Step {self.num_timesteps:,}: up to level {self.level}")
        return True

    def _on_rollout_end(self) -> None:
        for name, value in self.metrics().items():
            self.logger.record(f"curriculum/{name}", value)

    def _scores(self) -> list[float]:
        return [score for level, score in self._results if level == self.level]
