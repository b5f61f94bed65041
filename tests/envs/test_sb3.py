"""Stable-Baselines3: our adapter, and its stock algorithms on the plain ids."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from quintaquark.arena import benchmark
from quintaquark.envs import make_sb3_env
from tests.envs.support import (
    IDS,
    SHORT,
    TENSORS_ONLY,
    UNBATCHED,
    every_id,
    legal_actions,
    matrix,
    plain,
    short_game,
)
from tests.reference.positions import quinta_after

TINY = {"policy_kwargs": {"net_arch": [8]}, "seed": 0, "device": "cpu"}
SHORT_PPO = {"n_steps": 8, "batch_size": 16, "n_epochs": 1, **TINY}


def policy(id):
    return "MlpPolicy" if id == "Quinta-v0" else "MultiInputPolicy"


@pytest.mark.filterwarnings(
    "error",
    "ignore:.*-v0 is out of date",
    # It takes any three axes for a picture, and advises on the CnnPolicy that we don't use.
    "ignore:It seems that your observation .* is an image",
    "ignore:The minimal resolution for an image",
    # Quark's row per piece. The stock policies flatten it.
    "ignore:Your observation (pieces|views|action_mask) has an unconventional shape",
)
@matrix
def test_sb3s_checker_passes(id, options):
    check_env(gymnasium.make(id, **options).unwrapped)


def run(envs, steps=25):
    rng, results = np.random.default_rng(0), []
    for _ in range(steps):
        masks = get_action_masks(envs)
        results.append([masks, *envs.step(legal_actions(envs.action_space, masks, rng))])
        results[-1].append(list(envs.reset_infos))
        for info in results[-1][4]:
            info.pop("is_success", None)
            info.get("episode", {}).pop("t", None)
    assert any(dones.any() for _, _, _, dones, *_ in results)
    return plain(results)


@every_id
@pytest.mark.parametrize(
    "varied",
    [{}, {"opponent": {"novice": 1, UNBATCHED: 1}}, TENSORS_ONLY, {"max_episode_steps": 4}],
    ids=["classic", "pool", "tensors", "limit"],
)
def test_the_adapter_equals_dummy_vec_env(id, varied):
    options = {**SHORT[id], "reward": "material", **varied}
    ours = make_sb3_env(id, 4, seed=7, threads=2, **options)
    theirs = make_vec_env(lambda: gymnasium.make(id, **options), 4, seed=7)
    assert plain(ours.reset()) == plain(theirs.reset())
    assert run(ours) == run(theirs)
    for envs in (ours, theirs):
        envs.env_method("set_opponent", "random", indices=[1, 2])
    assert run(ours) == run(theirs)
    assert ours.get_attr("side") == theirs.get_attr("side")


def test_seeds_and_options_apply_at_the_next_reset_alone():
    def script(envs):
        envs.seed(3)
        envs.set_options([{}, {"game": quinta_after([(9, 9), (0, 0)])}, {}])
        return plain([envs.reset(), envs.reset()])

    assert script(make_sb3_env("Quinta-v0", 3)) == script(make_vec_env("Quinta-v0", 3))


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))]
)
def test_a_copy_of_the_adapter_goes_on_identically(duplicate):
    envs = make_sb3_env("Quinta-v0", 3, seed=0)
    envs.reset()
    run(envs)
    assert run(duplicate(envs)) == run(envs)


def test_the_adapter_answers_questions_and_renders():
    envs = make_sb3_env("quintaquark:Quinta-v0", 4, render_mode="rgb_array")
    VecNormalize(envs).reset()
    assert (envs.has_attr("action_masks"), envs.has_attr("compute_reward")) == (True, False)
    assert envs.get_attr("render_mode", 0) == ["rgb_array"]
    height, width, _ = envs.get_images()[0].shape
    assert envs.render().shape == (2 * height, 2 * width, 3)


def learn(model, steps=32, **arguments):
    before = copy.deepcopy(model.policy.state_dict())
    model.learn(steps, **arguments)
    assert any((before[key] != value).any() for key, value in model.policy.state_dict().items())
    return model


@every_id
def test_stock_maskable_ppo_trains_and_its_zip_is_a_player(id, tmp_path):
    envs = make_vec_env(id, 2, env_kwargs={**SHORT[id], "illegal": "raise"})
    learn(MaskablePPO(policy(id), envs, **SHORT_PPO), 16).save(tmp_path / "model.zip")
    game = short_game(id)
    result = benchmark(game, tmp_path / "model.zip", "random", games=2, opening_plies=1)
    assert result.games == 2
    assert not result.endings.get("illegal")


@pytest.mark.parametrize("id", IDS[:2])
def test_ppo_and_a2c_train(id):
    learn(PPO(policy(id), gymnasium.make(id, **SHORT[id]), **SHORT_PPO | {"batch_size": 8}), 8)
    learn(A2C(policy(id), make_sb3_env(id, 2, **SHORT[id]), **TINY), 10)


@pytest.mark.parametrize("id", ["Quinta-v0", "QuarkSequential-v0"])
def test_dqn_trains_on_the_discrete_ids(id):
    envs = make_sb3_env(id, 2, **SHORT[id])
    learn(DQN(policy(id), envs, buffer_size=64, learning_starts=8, **TINY))
