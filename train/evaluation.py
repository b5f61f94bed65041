"""Test games during a run: the ladder's Elo and the score against Advanced, apart from training."""

import numpy as np

from quintaquark.arena.conditions import MATCH_DEFAULTS, Conditions
from quintaquark.arena.ladder import estimate_elo, scale_like
from quintaquark.arena.match import Match, MatchRunner
from quintaquark.arena.stats.performance import performance_rating
from quintaquark.games import UsageError, make_game
from quintaquark.train.learner import SEED_LIMIT, Learner, Metrics, TrainingBudget
from quintaquark.train.settings import Recipe

#: The shares of the budget for the tests along the way, and for the one at the end.
_SHARE, _FINAL_SHARE = 0.025, 0.02
#: Even a tiny run ends with a test that takes as long as so many steps.
_LEAST_FINAL_STEPS = 6000
#: The most tests in a run, and the fewest and the most games in one.
_MOST_TESTS, _FEWEST_GAMES, _MOST_GAMES = 20, 36, 900
_ADVANCED = 1000


class Evaluator:
    """Sizes each test by the steps before it, and not by the clock, so that a run repeats."""

    def __init__(self, config: Recipe, learner: Learner, rows: list[Metrics]) -> None:
        self._seed, self._learner = config.seed, learner
        self.start = make_game(config.game, **config.game_options)
        #: None if the ladder has no ratings for the run's game.
        self.scale = scale_like(self.start)
        #: The row of the latest test.
        self.latest = next((row for row in reversed(rows) if "test_games" in row), {"steps": 0})
        self._spent = 0.0

    def metrics(self, budget: TrainingBudget, final: bool) -> Metrics:
        """Play a test if one is due. It draws none of the run's own randomness."""
        if not final and self._learner.phase(budget) == "teacher":  # the agent has not begun
            self.latest = {"steps": budget.steps}
        since = budget.steps - self.latest["steps"]
        steps = max(_FINAL_SHARE * budget.steps, _LEAST_FINAL_STEPS) if final else _SHARE * since
        games = steps / self._learner.steps_per_test_game
        if not final and (games < _FEWEST_GAMES or budget.spent - self._spent < 1 / _MOST_TESTS):
            return {}
        pairs = int(np.clip(games, _FEWEST_GAMES, _MOST_GAMES)) // 6
        seed = int(np.random.default_rng([self._seed, budget.steps, 1]).integers(SEED_LIMIT))
        player, book = self._learner.player(), self.scale and MATCH_DEFAULTS[self.start.name].book
        conditions = Conditions.of(self.start, seed, openings=book or "random", training=True)
        match = Match.of(conditions, player, "advanced")
        MatchRunner(conditions).play([[(match, range(2 * pairs))]])
        if match.tally.forfeited:
            reason = match.tally.result().forfeits[0].reason
            raise UsageError(f"the agent forfeited a test game at step {budget.steps:,}: {reason}")
        metrics = {"steps": budget.steps, "score": match.tally.score, "test_games": 2 * pairs}
        if self.scale:
            elo = estimate_elo(player, self.scale, seed, 4 * pairs, self._guess(metrics))
            metrics |= {"elo": elo, "test_games": 6 * pairs}
        self.latest, self._spent = metrics, budget.spent
        return metrics

    def _guess(self, test: Metrics) -> float:
        """Where to look for the agent's rungs. Far from Advanced, the score is only a bound."""
        implied = performance_rating([(_ADVANCED, test["score"])] * test["test_games"], _ADVANCED)
        return float(
            (max if implied > _ADVANCED else min)(implied, self.latest.get("elo", implied))
        )
