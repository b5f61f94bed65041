"""Climbing the ladder, in a user's script and in our recipes. No test knows the rungs."""

import csv
import functools

import gymnasium
import pytest
from gymnasium.wrappers import TransformReward
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from quintaquark.baselines import ladder, load_player
from quintaquark.envs import make_sb3_env
from quintaquark.games import UsageError
from quintaquark.train import LadderCurriculum, SelfPlayPPO, run_folder, train
from quintaquark.train.config import load_config
from quintaquark.train.ppo.league import performance_rating
from quintaquark.train.ppo.learner import PpoLearner

OPTIONS = {"size": 9, "opening_plies": 3}


def single():
    """Its rewards tell nothing of who won."""
    return TransformReward(gymnasium.make("quintaquark:Quinta-v0", **OPTIONS), lambda _: 0.0)


def play(env, curriculum, player, steps):
    """Call it as `learn` would, while `player` makes the agent's moves. Returns the last infos."""
    model, player, ended = MaskablePPO("MlpPolicy", env, seed=0), load_player(player), []
    model.set_logger(Logger(None, []))
    env.reset()
    curriculum.init_callback(model)
    curriculum.on_training_start({}, {})
    for _ in range(steps):
        level = curriculum.level
        *_, dones, infos = env.step([player.act(game) for game in env.get_attr("game")])
        ended += [(level, info) for done, info in zip(dones, infos, strict=True) if done]
        curriculum.update_locals({"dones": dones, "infos": infos})
        assert curriculum.on_step()
    curriculum.on_rollout_end()
    return ended


@pytest.mark.parametrize(
    "make",
    [
        lambda: VecNormalize(make_sb3_env("Quinta-v0", 2, **OPTIONS)),
        lambda: DummyVecEnv([single] * 2),
        lambda: SubprocVecEnv([single] * 2, "fork"),
    ],
)
def test_a_winner_climbs_to_the_last_level_and_meets_each_rung(make):
    env, curriculum = make(), LadderCurriculum(max_level=2, window=6)
    ended = play(env, curriculum, "advanced", 150)
    env.close()
    met = {(level, info["opponent"]) for level, info in ended}
    assert met == {(level, f"{ladder.NAME},level={level}") for level in range(3)}
    logged = curriculum.logger.name_to_value
    assert (curriculum.level, logged["curriculum/level"]) == (2, 2)
    assert logged["curriculum/elo"] > ladder.ratings("quinta-small")[2]


def test_a_loser_stays_and_games_begun_against_another_opponent_do_not_count():
    level = ladder.RUNGS["quinta"].index("advanced")
    curriculum = LadderCurriculum(level, window=100)
    ended = play(make_sb3_env("Quinta-v0", 4, size=11), curriculum, "random", 20)
    assert len(curriculum._results) == len(ended) - 4 > 0
    assert curriculum.metrics() == {"level": level, "score": 0}  # no ratings for this board


def test_a_performance_rating_is_the_one_that_explains_the_scores():
    games = [(600, 1)] * 909 + [(600, 0)] * 91 + [(1000, 1), (1000, 0)] * 100
    assert performance_rating(games, 1000) == pytest.approx(1000, abs=1)
    assert 2000 < performance_rating([(1000, 1)] * 1000, 1000) < 2400


def test_a_recipe_climbs_logs_its_level_and_resumes_there(tiny, tmp_path):
    settings = tiny | {"env.size": 9, "steps": 3072, "imitation.steps": 0}
    settings |= {"curriculum": {"threshold": 0, "window": 4, "max_level": 3}}
    run = train("quinta", tmp_path, settings=settings, quiet=True)
    with (run / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    levels = [int(row["level"]) for row in rows]
    assert (levels[0], levels[-1], levels) == (0, 3, sorted(levels))
    assert float(rows[-1]["elo"]) < 1000
    learner = PpoLearner(load_config(run / "config.toml"))
    run_folder.load_train_state(run, learner)
    assert learner._curriculum.level == 3


def test_true_and_false_switch_it():
    config = functools.partial(load_config, "quark")
    assert config({"curriculum": True}) == config({"curriculum.level": 0}) != config()
    assert config({"curriculum": False}) == config()


@pytest.mark.parametrize(
    ("recipe", "settings", "cause"),
    [
        ("quinta", {"curriculum.level": 99}, "level must be a whole number from 0 to"),
        ("quinta", {"curriculum.level": 2, "curriculum.max_level": 1}, "from 0 to 1"),
        ("quinta", {"curriculum.treshold": 1}, "unknown setting curriculum.treshold"),
        ("quinta-league", {"curriculum": True}, "keep one"),
    ],
)
def test_a_bad_curriculum_is_refused_before_anything_is_written(recipe, settings, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        train(recipe, tmp_path / "run", settings=settings)
    assert not list(tmp_path.iterdir())


def test_self_play_climbs_only_with_a_share_of_games_against_the_rungs():
    def learn(share):
        env, curriculum = make_sb3_env("Quinta-v1", 16, size=9), LadderCurriculum(0, 1, 0, 4)
        model = SelfPlayPPO("MlpPolicy", env, n_steps=64, n_epochs=1, opponent_share=share, seed=0)
        model.learn(1024, curriculum)
        return curriculum.level

    assert learn(0.5) == 1
    with pytest.raises(UsageError, match="opponent_share"):
        learn(0)
