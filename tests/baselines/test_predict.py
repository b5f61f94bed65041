"""A model's move is that of its own `predict`, and a live one is checked in its environment."""

import copy
import types

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from sb3_contrib import MaskablePPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecNormalize

from quintaquark.arena import benchmark
from quintaquark.baselines import as_player, load_player
from quintaquark.baselines.entrant import Entrant
from quintaquark.envs import QuintaEnv, make_parallel_env, make_sb3_env
from quintaquark.games import Quinta, UsageError
from tests.baselines.support import assert_same_moves, make_env, make_envs, own_episodes, predictor

SMALL = {"n_steps": 8, "batch_size": 8, "n_epochs": 1, "seed": 0}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def last_free_point(planes):
    return 48 - (planes[:, :2].sum(1).reshape(-1, 49)[:, ::-1] == 0).argmax(1)


class OwnChoice(ActorCriticPolicy):
    def _predict(self, planes, deterministic=False):
        return torch.as_tensor(last_free_point(planes.numpy()))


class OwnAlgorithm(PPO):
    def predict(self, observation, *arguments, **options):
        return last_free_point(observation), None


class Bare:
    def predict(self, observation, deterministic=False):
        assert deterministic
        return last_free_point(observation), None


def saved(model):
    model.save("model.zip")
    return "model.zip"


@pytest.mark.parametrize(
    "make",
    [
        lambda: PPO(OwnChoice, make_envs("point"), **SMALL),
        lambda: saved(PPO(OwnChoice, make_envs("point"), **SMALL)),
        lambda: OwnAlgorithm("MlpPolicy", make_envs("point"), **SMALL),
        Bare,
    ],
)
def test_predict_decides_and_other_logits_are_neither_shown_nor_sampled(make):
    agent, episodes = make(), own_episodes(lambda planes, *_: last_free_point(planes), "point")
    position = episodes[0][1][0]
    assert_same_moves(as_player(agent, position), episodes)
    answer = Entrant(agent, position).review(position)
    assert (answer.policy, answer.value) == (None, None)
    with pytest.raises(UsageError, match="leave temperature out"):
        as_player(agent, position, temperature=1)


@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO])
def test_an_object_that_passes_its_arguments_on_gets_masks_if_they_are_taken(algorithm):
    model = algorithm("MlpPolicy", make_envs("face", wrappers.FlattenObservation), **SMALL)
    front = types.SimpleNamespace(predict=lambda *given, **named: model.predict(*given, **named))
    player = as_player(front, "quark", actions="face", wrap=wrappers.FlattenObservation)
    assert player.agent.takes_masks == (algorithm is MaskablePPO)
    episodes = own_episodes(predictor(model), "face", wrap=wrappers.FlattenObservation)
    assert_same_moves(player, episodes)


def test_a_compiled_policy_plays_live_and_saved():
    model = MaskablePPO("MlpPolicy", make_envs("point"), **SMALL)
    episodes, digest = own_episodes(predictor(model), "point"), load_player(model).weights_hash
    model.policy = torch.compile(model.policy, backend="eager")
    for agent in (model, model.policy, saved(model)):
        player = load_player(agent)
        assert_same_moves(player, episodes)
        assert (player.weights_hash, player.value_scale, player.size) == (digest, "return", 7)


@pytest.mark.slow
def test_sbx_plays_live_and_saved():
    model = pytest.importorskip("sbx").PPO(
        "MlpPolicy", make_envs("face", wrappers.FlattenObservation), **SMALL
    )
    episodes = own_episodes(predictor(model.learn(8)), "face", wrap=wrappers.FlattenObservation)
    for agent in (model, saved(model)):
        assert_same_moves(load_player(agent, "quark"), episodes)


@pytest.mark.parametrize("flat", [False, True])
def test_a_model_that_the_pieces_share_plays_as_a_team(flat):
    team, piece = make_parallel_env(radius=2, max_turns=4, opponent="random"), gymnasium.Env()
    space, piece.action_space = team.observation_space("piece_0"), team.action_space("piece_0")
    piece.observation_space = gymnasium.spaces.flatten_space(space) if flat else space
    model = PPO("MlpPolicy" if flat else "MultiInputPolicy", piece, seed=0)

    def by_agent(observations):
        shown = {
            a: gymnasium.spaces.flatten(space, o) if flat else o for a, o in observations.items()
        }
        return {agent: model.predict(one, deterministic=True)[0] for agent, one in shown.items()}

    team.reset(seed=0)
    game = team.team.game
    expected = as_player(by_agent, game, actions="parallel", radius=2).act(game)
    assert len(np.unique(expected)) > 2
    for agent, actions in [(model, None), (model, "parallel"), (saved(model), None)]:
        np.testing.assert_array_equal(as_player(agent, game, actions=actions).act(game), expected)


class ShowsReward(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation + np.int8(rest[-1].get("bonus", 0)), reward, *rest


class Generous(QuintaEnv):
    def step(self, action):
        *rest, info = super().step(action)
        return *rest, info | {"bonus": 1}


class Mirrored(QuintaEnv):
    def step(self, action):
        row, col = divmod(int(action), 7)
        mirrored = 7 * row + 6 - col
        return super().step(mirrored if self.action_masks()[mirrored] else action)


@pytest.mark.parametrize(
    ("make", "wrap", "cause"),
    [
        (lambda: ShowsReward(Generous(size=7)), None, "another observation"),
        (lambda: Mirrored(size=7), None, "another move"),
        (lambda: ActionMasker(make_env("point"), even_points), lambda env: env, "another mask"),
    ],
)
def test_a_live_model_is_refused_if_its_environment_shows_something_else(make, wrap, cause):
    model = MaskablePPO("MlpPolicy", DummyVecEnv([make]), **SMALL)
    with pytest.raises(UsageError, match=cause):
        as_player(model, Quinta(7), wrap=wrap)


def test_wrappers_that_add_noise_are_played_with_and_named():
    class Noisy(gymnasium.ObservationWrapper):
        def observation(self, planes):
            return planes * (self.np_random.random(planes.shape) < 0.5)

    model = PPO("MlpPolicy", make_envs("point", Noisy), **SMALL)
    assert "add noise" in Entrant(model, Quinta(7)).caveats[0]


@pytest.mark.parametrize(
    "build",
    [
        lambda: VecNormalize(make_envs("point", count=2)),
        lambda: make_envs("point", wrappers.NormalizeObservation),
        lambda: VecFrameStack(make_sb3_env("Quinta-v1", 2, size=7), 2),
    ],
)
def test_a_benchmark_leaves_the_training_as_it_would_have_been(build):
    weights = []
    for interrupted in (False, True):
        model = MaskablePPO("MlpPolicy", build(), **SMALL).learn(16)
        if interrupted:
            assert Entrant(model, Quinta(7)).caveats == ()
            benchmark(Quinta(7), model, "random", games=2)
        weights.append(
            copy.deepcopy(model.learn(16, reset_num_timesteps=False).policy.state_dict())
        )
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def even_points(env):
    legal = env.unwrapped.action_masks()
    return legal & (np.arange(49) % 2 == 0) if legal[::2].any() else legal


class Doubled(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


def in_a_process(wrap):
    envs = SubprocVecEnv([lambda: wrap(make_env("point"))], "fork")
    return MaskablePPO("MlpPolicy", envs, **SMALL).learn(8)


def test_a_mask_in_another_process_is_asked_for_and_then_kept():
    def wrap(env):
        return ActionMasker(env, even_points)

    model = in_a_process(wrap)
    with pytest.raises(UsageError, match=r"wrap=lambda env: ActionMasker\(env, "):
        as_player(model, Quinta(7))
    episodes = own_episodes(predictor(model), "point", wrap=wrap)
    assert_same_moves(as_player(model, Quinta(7), wrap=wrap), episodes)
    model.env.close()


def test_a_wrapper_in_another_process_that_changes_nothing_is_named():
    model = in_a_process(Doubled)
    assert "plays without Doubled" in Entrant(model, Quinta(7)).caveats[0]
    model.env.close()


@pytest.mark.parametrize(("algorithm", "is_helped"), [(PPO, True), (MaskablePPO, False)])
def test_a_result_says_so_if_illegal_moves_are_replaced(algorithm, is_helped):
    result = benchmark(Quinta(7), algorithm("MlpPolicy", make_envs("point"), **SMALL), games=2)
    assert not result.forfeits
    assert any("replaces an illegal one" in warning for warning in result.warnings) == is_helped


def test_a_dqns_value_is_that_of_its_best_legal_move():
    model, env = DQN("MlpPolicy", make_envs("point"), buffer_size=1, seed=0), make_env("point")
    observation, info = env.reset(seed=0)
    legal = info["action_mask"] == 1
    model.q_net.q_net[-1].bias.data[~legal] = 100
    q_values = model.q_net(model.policy.obs_to_tensor(observation)[0])[0]
    value = as_player(model, "quinta").assess(env.unwrapped.game).value
    assert value == pytest.approx(q_values[legal].max().item())
