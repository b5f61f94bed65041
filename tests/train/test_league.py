import csv

import numpy as np
import pytest

from quintaquark.train import run_folder, train
from quintaquark.train.config import load_config
from quintaquark.train.learner import TrainingBudget
from quintaquark.train.ppo.envs import Result
from quintaquark.train.ppo.learner import PpoLearner

LEAGUE = {"league.size": 2, "league.interval": 256, "env.max_turns": 3}


def test_a_league_fills_its_seats_rates_itself_and_resumes(tiny, tmp_path):
    run = train("quark-league", tmp_path / "run", settings=tiny | LEAGUE, quiet=True)
    with (run / "metrics.csv").open() as file:
        assert abs(float(list(csv.DictReader(file))[-1]["league_rating"]) - 1000) < 400
    learner = PpoLearner(load_config(run / "config.toml"))
    run_folder.load_train_state(run, learner)
    assert np.isfinite(learner._league._ratings).all()


def test_a_league_draws_harder_members_more_often(tiny):
    config = load_config("quinta-league", tiny | {"league.size": 3, "imitation.steps": 0})
    learner = PpoLearner(config)
    learner._league._ratings[1:3] = 800, 1400
    learner._scoring.recent.extend(Result("advanced", game % 4 > 0, 10) for game in range(400))
    assert learner._league.metrics(learner._scoring)["league_rating"] == pytest.approx(1191, abs=3)
    learner.advance(TrainingBudget(config))
    _, easy, hard, empty = (weight for _, weight in learner._games.opponent_weights())
    assert hard > 10 * easy > empty == 0


@pytest.mark.parametrize("anchor", ["Novice", "ladder,level=10", "search,nodes=1"])
def test_a_league_counts_its_games_against_an_anchor_of_any_name(anchor, tiny):
    settings = {"env.opponent": anchor, "imitation.steps": 0, "env.size": 9}
    learner = PpoLearner(config := load_config("quinta-league", tiny | settings))
    for _ in range(3):
        learner.advance(TrainingBudget(config))
    assert learner.metrics()["training_score"] < 0.5
