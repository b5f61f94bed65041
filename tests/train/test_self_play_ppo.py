"""One policy on both sides: `SelfPlayPPO`, and `env.opponent = "self"` in the recipes."""

import json

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecCheckNan, VecFrameStack

from quintaquark.arena import benchmark
from quintaquark.baselines import load_player
from quintaquark.envs import make_sb3_env
from quintaquark.games import Quinta, UsageError
from quintaquark.train import LadderCurriculum, QuintaGraphPolicy, SelfPlayPPO, Soap, train
from quintaquark.train.config import load_config
from quintaquark.train.ppo.learner import PpoLearner
from tests.train.support import RolloutLog

BRIEF = {"n_steps": 48, "batch_size": 96, "n_epochs": 1, "seed": 0}


@pytest.mark.parametrize(
    ("id", "options", "share"),
    [
        ("Quinta-v1", {"size": 7, "reward": "material"}, 0.0),
        ("Quinta-v1", {"size": 7, "opening_plies": 0, "opponent": "random"}, 0.5),
        ("QuarkSequential-v1", {"layout": "hunt", "max_turns": 4, "reward": "material"}, 0.0),
    ],
)
def test_a_return_is_what_the_game_goes_on_to_pay_the_side_that_moved(id, options, share):
    policy = "MlpPolicy" if id == "Quinta-v1" else "MultiInputPolicy"
    env, log = VecCheckNan(make_sb3_env(id, 4, **options)), RolloutLog()
    model = SelfPlayPPO(policy, env, opponent_share=share, gamma=0.9, gae_lambda=1, **BRIEF)
    model.learn(1, log)
    for_side_0 = log.last[:, 0] * (1 - 2 * log.movers[-1])
    for step in reversed(range(48)):
        (rewards, dones, _), sign = log.steps[step], 1 - 2 * log.movers[step]
        for_side_0 = sign * rewards + 0.9 * for_side_0 * ~dones
        assert log.returns[step] == pytest.approx(sign * for_side_0, abs=1e-5)
    dones = np.array([dones for _, dones, _ in log.steps])
    changed = (np.diff(log.movers, axis=0) != 0) & ~dones
    assert dones.any(0).sum() >= 3
    assert changed.any(0).tolist() == [True, True, not share, not share]
    assert len(model.ep_info_buffer) == (dones[:, 2:].sum() if share else 0)


def test_a_game_that_is_cut_off_costs_the_mover_what_it_is_worth_to_the_other_side():
    log, env = RolloutLog(), make_sb3_env("Quinta-v1", 2, size=7, max_episode_steps=1)
    model = SelfPlayPPO("MlpPolicy", env, gamma=0.5, learning_rate=0, **BRIEF).learn(1, log)
    rewards, _, infos = log.steps[0]
    seen = torch.as_tensor(np.stack([info["terminal_observation"] for info in infos]))
    worth = model.policy.predict_values(seen)[:, 0].detach().numpy()
    assert log.returns[0] == pytest.approx(rewards - 0.5 * worth, abs=1e-6)


def test_outside_learn_the_environment_has_its_opponent_and_the_zip_is_a_stock_one(tmp_path):
    env = make_sb3_env("Quinta-v1", 2, size=9)
    model = SelfPlayPPO("MlpPolicy", env, **BRIEF).learn(1)
    env.reset()
    plies = env.games.plies
    env.step(np.argmax(env.env_method("action_masks"), 1))
    assert (env.games.plies == plies + 2).all()
    model.save(tmp_path / "mine.zip")
    assert MaskablePPO.load(tmp_path / "mine.zip").gamma == 0.99
    assert SelfPlayPPO.load(tmp_path / "mine.zip", env).learn(1).num_timesteps == 96
    assert not benchmark(Quinta(9), tmp_path / "mine.zip", "random", games=2).forfeits


def test_a_small_share_still_gets_its_opponent_or_is_refused(tmp_path):
    env = make_sb3_env("Quinta-v1", 2, size=7)
    model = SelfPlayPPO("MlpPolicy", env, opponent_share=0.1, **BRIEF).learn(1)
    assert model.ep_info_buffer
    model.save(tmp_path / "mine.zip")
    with pytest.raises(UsageError, match="opponent_share must be"):
        SelfPlayPPO.load(tmp_path / "mine.zip", env, opponent_share=25)
    alone = SelfPlayPPO.load(tmp_path / "mine.zip", make_sb3_env("Quinta-v1", 1, size=7))
    with pytest.raises(UsageError, match="at least two environments"):
        alone.learn(1, LadderCurriculum())


@pytest.mark.parametrize(
    ("make", "options", "cause"),
    [
        (lambda: make_sb3_env("Quinta-v1"), {"gamma": -0.99}, "gamma must be a number from 0 to 1"),
        (lambda: make_sb3_env("Quinta-v1"), {"opponent_share": 2}, "opponent_share must be"),
        (lambda: VecFrameStack(make_sb3_env("Quinta-v1"), 2), {}, "remove VecFrameStack"),
        (lambda: make_vec_env("Quinta-v1"), {}, "make_sb3_env"),
        (lambda: "Quinta-v1", {}, "make_sb3_env"),
    ],
)
def test_what_cannot_work_is_refused(make, options, cause):
    with pytest.raises(UsageError, match=cause):
        SelfPlayPPO("MlpPolicy", make(), **options)


@pytest.mark.slow
def test_it_learns_to_beat_novice_without_meeting_it():
    env = make_sb3_env("Quinta-v1", 64, size=9)
    options = {"width": 16, "depth": 2, "optimizer_class": Soap}
    settings = {"n_steps": 16, "batch_size": 256, "n_epochs": 1, "gae_lambda": 0.7, "seed": 0}
    model = SelfPlayPPO(QuintaGraphPolicy, env, 6e-3, policy_kwargs=options, **settings)
    assert benchmark(Quinta(9), model.learn(100_000), "novice", games=200).score > 0.6


@pytest.mark.parametrize(
    ("settings", "share", "names"),
    [
        ({}, 1, ["advanced"]),
        ({"env.opponent": {"self": 3, "novice": 1}}, 0.75, ["novice"]),
        ({"env.opponent": "novice"}, 0, ["novice"]),
        ({"curriculum": True}, 0, ["advanced"]),
        ({"league": {"size": 1, "interval": 9, "anchor_share": 0.5}}, 0, ["advanced"]),
    ],
)
def test_a_config_gets_the_opponents_that_it_names(settings, share, names, tiny):
    learner = PpoLearner(load_config("quinta", tiny | settings))
    assert learner._model.opponent_share == 1 - share
    assert [name for name, _ in learner._games.opponent_weights()] == names


def test_self_play_beside_a_curriculum_is_refused():
    with pytest.raises(UsageError, match='leave "self" out'):
        load_config("quinta", {"env.opponent": "self", "curriculum": True})


def test_only_a_value_of_self_play_is_stated_to_be_the_outcome(runs):
    assert load_player(runs("quinta")).value_scale == "outcome"
    assert load_player(runs("quark"), "quark").value_scale == "return"


@pytest.mark.parametrize("game", ["quinta", "quark"])
def test_a_run_goes_on_from_initial_weights_and_imitates_no_one(game, runs, tiny, tmp_path):
    settings = {key: tiny[key] for key in tiny if "imitation" not in key}
    settings |= {"initial_weights": str(runs(game)), "steps": 128}
    learner = PpoLearner(load_config(game, settings))
    stored = load_player(runs(game), game).network.state_dict()
    torch.testing.assert_close(learner.network.state_dict(), stored, atol=0, rtol=0)
    phases = []
    train(game, tmp_path / "a", settings=settings, quiet=True, callback=phases.append)
    assert {row["phase"] for row in phases} == {"ppo"}
    assert json.loads((tmp_path / "a/run.json").read_text())["finished"]
    with pytest.raises(UsageError, match=r"do not fit.*network.width=8"):
        train(game, tmp_path / "b", settings=settings | {"network.width": 16})
