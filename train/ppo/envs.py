"""PPO's training environment: second tries at lost games, and the scores of the latest games."""

import statistics
import time
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from quintaquark.baselines import load_player
from quintaquark.common.errors import UsageError
from quintaquark.envs.opponents import SELF
from quintaquark.envs.options import GameEnvSpec
from quintaquark.envs.sb3 import Sb3Env
from quintaquark.games import Batch, Game
from quintaquark.games.encoding import Observation
from quintaquark.games.rules import NOBODY, Int64s

#: A retry starts at most this many of the agent's moves before the end.
MAX_TAKEN_BACK = 10
#: A staggered game starts at most this many turns in.
MAX_STAGGER = 200
#: The metrics are means over so many of the latest games.
WINDOW = 1000


def games_of(env: VecEnv) -> Batch:
    """The games under any wrappers: `make_sb3_env`'s own, or copies of the single environments'."""
    if isinstance(env.unwrapped, Sb3Env):
        return env.unwrapped.games
    if not env.has_attr("game") or not isinstance((games := env.get_attr("game"))[0], Game):
        raise UsageError("the model's environment must be one of ours, such as Quinta-v1")
    batch = Batch(games[0], len(games), encoding=env.get_attr("encoding", 0)[0])
    for slot, game in enumerate(games):
        batch[slot] = game
        batch.states[slot] = game.states[0]  # keeps a half-made move of Quark's sequential form
    return batch


class RetryingEnv(Sb3Env):
    """Takes the agent back into the games that it loses.

    An agent that wins nine games in ten learns little from most of them. Shortly before a loss,
    its choices matter, and a second try tells them apart. The last `info` of a retried or staggered
    game has `retry` set, so that scores can leave it out.

    With `stagger`, Advanced plays each first game for a random share of its turn limit. Games that
    mostly reach that limit would otherwise stay in step, and a rollout would show one stage only.
    """

    def __init__(
        self, spec: GameEnvSpec, n_envs: int, retry: float, stagger: bool = False, /, **options: Any
    ) -> None:
        super().__init__(spec, n_envs, **options)
        self._retry, self._stagger = retry, stagger
        self._retrying = np.zeros(n_envs, np.bool_)
        self._rng = np.random.default_rng()

    def seed(self, seed: int | None = None) -> Any:
        self._rng = np.random.default_rng(seed)
        return super().seed(seed)

    def reset(self) -> Observation:
        observation, limit = super().reset(), self.games[0].options.get("max_turns")
        self._retrying[:] = False
        if not (self._stagger and limit):
            return observation
        games = self.games.select(np.arange(self.num_envs))
        starts: list[dict[str, Game]] = [{} for _ in self._retrying]
        advanced = load_player("advanced", games[0])
        plies = 2 * self._rng.integers(min(limit, MAX_STAGGER), size=self.num_envs)
        for ply in range(plies.max() + 1):
            for slot in np.flatnonzero((plies == ply) & ~games.over).tolist():
                starts[slot], self._retrying[slot] = {"game": games[slot].copy()}, True
            games.play(advanced.act_batch(games, self._rng.integers(2**62, size=self.num_envs)))
        self.set_options(starts)
        return super().reset()

    def choose_starts(self, ended: Int64s, infos: list[dict[str, Any]]) -> dict[int, Game]:
        winners = self.games.winners[ended]
        sides = np.where(self.plays_both_sides[ended], 1 - winners, self.sides[ended])
        lost = (winners == 1 - sides) & (winners != NOBODY)
        again = lost & (self._rng.random(len(ended)) < self._retry)
        starts = {}
        for slot, side in zip(ended[again].tolist(), sides[again].tolist(), strict=True):
            game = self.games[slot]
            # The agent's turns, the latest first. The very first ply may be a forced one.
            turns = range(game.plies - 2 + (game.mover != side), 0, -2)[:MAX_TAKEN_BACK]
            if turns:
                starts[slot] = game.at(turns[self._rng.integers(len(turns))])
        for slot in ended.tolist():
            infos[slot]["retry"], self._retrying[slot] = self._retrying[slot], slot in starts
        return starts


class Result(NamedTuple):
    opponent: str
    score: float
    length: int


class Scoring(VecEnvWrapper):
    """Keeps the results of the latest games, and the time that the environment takes."""

    def __init__(self, env: VecEnv) -> None:
        super().__init__(env)
        self.episodes = 0
        self.recent: deque[Result] = deque(maxlen=WINDOW)
        self._seconds, self._since = 0.0, time.perf_counter()

    def reset(self) -> Observation:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        began = time.perf_counter()
        result = self.venv.step_wait()
        self._seconds += time.perf_counter() - began
        for slot in np.flatnonzero(result[2]):
            info = result[3][slot]
            self.episodes += 1
            if "ending" in info and not info["retry"]:  # `max_episode_steps` gives no result
                self.recent.append(Result(info["opponent"], info["score"], info["episode"]["l"]))
        return result

    def env_method(self, *args: Any, **kwargs: Any) -> list[Any]:
        began = time.perf_counter()
        results = self.venv.env_method(*args, **kwargs)
        self._seconds += time.perf_counter() - began
        return results

    def metrics(self) -> dict[str, Any]:
        """The latest games' means, and the environment's share of the time since the last call."""
        now = time.perf_counter()
        metrics = {"env_share": self._seconds / (now - self._since)} if self._seconds else {}
        self._seconds, self._since = 0.0, now
        if self.recent:
            length = statistics.fmean(result.length for result in self.recent)
            metrics |= {"episode_length": length, "episodes": self.episodes}
        if scores := [result.score for result in self.recent if result.opponent != SELF]:
            metrics["training_score"] = statistics.fmean(scores)
        return metrics
