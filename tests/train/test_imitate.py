"""Imitation for a user's own Stable-Baselines3 model."""

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from quintaquark.envs import RandomSymmetry, make_sb3_env
from quintaquark.games import UsageError
from quintaquark.train import imitate
from quintaquark.train.ppo.imitation import from_teacher

QUINTA = {"size": 7, "opponent": "random", "opening_plies": 3}
QUARK = {"layout": "skirmish", "max_turns": 6, "opponent": "random"}


class Hugger:
    """It plays the first free point to the right of an enemy stone. An MLP soon learns that."""

    def reset(self, seed=None):
        pass

    def act(self, game):
        (_, theirs, *_), mask = game.observe()
        return int(np.argmax(mask * (1 + np.roll(theirs.ravel(), 1))))


class Southward:
    """It turns its light pieces down the board and its others to the right, whichever its side."""

    def reset(self, seed=None):
        pass

    def act(self, game):
        return np.where(np.abs(game.board) == 1, 2, 1) * game.legal_mask()[..., 1]


def singles(id, wrap=lambda env: env, **options):
    env = DummyVecEnv([lambda: wrap(gymnasium.make(id, **options))] * 4)
    env.seed(0)
    return env


@pytest.fixture(autouse=True)
def _small_lessons(monkeypatch):
    monkeypatch.setattr("quintaquark.train.ppo.imitation.SHUFFLED", 256)


@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO])
def test_a_stock_model_learns_the_teachers_moves_behind_its_wrappers(algorithm):
    env = VecNormalize(VecFrameStack(make_sb3_env("Quinta-v0", 32, seed=0, **QUINTA), 2))
    settings = {"n_steps": 4, "batch_size": 128, "n_epochs": 1, "policy_kwargs": {"net_arch": []}}
    model = algorithm("MlpPolicy", env, seed=0, **settings)
    metrics = imitate(model, Hugger(), 30_000, batch_size=64, learning_rate=1e-2)
    # A policy that ignores the board agrees with about a quarter of the moves.
    assert metrics["imitation_accuracy"] > 0.5
    assert not model.policy.optimizer.state

    env.seed(1)
    observation, agreed = env.reset(), []
    for _ in range(5):
        moves = np.array([Hugger().act(game) for game in env.unwrapped.games])
        masks = {"action_masks": np.array(env.env_method("action_masks"))}
        options = masks if algorithm is MaskablePPO else {}
        agreed += list(model.predict(observation, deterministic=True, **options)[0] == moves)
        observation = env.step(moves)[0]
    assert np.mean(agreed) > 0.5
    model.learn(128, reset_num_timesteps=False)


@pytest.mark.parametrize(
    ("algorithm", "id", "options"),
    [(MaskablePPO, "Quark-v0", {"actions": "face"}), (A2C, "QuarkSequential-v0", {})],
)
def test_it_takes_single_environments_and_quarks_encodings(algorithm, id, options):
    model = algorithm("MultiInputPolicy", singles(id, seat="first", **QUARK, **options), seed=0)
    assert imitate(model, Southward(), 1500, batch_size=32)["imitation_accuracy"] > 0.6


def test_the_examples_follow_a_random_symmetry():
    env = singles("Quinta-v0", RandomSymmetry, **QUINTA)
    source, symmetries = from_teacher(env, "advanced", np.random.default_rng(0)), set()
    for _ in range(30):
        observations, masks, actions, *_ = next(source)
        assert np.array_equal(masks, 1 - observations[:, :2].sum(1).reshape(4, -1))
        assert masks[np.arange(4), actions].all()
        symmetries |= set(env.get_attr("symmetry"))
    assert len(symmetries) > 4


@pytest.mark.parametrize("teacher", ["champion,nodes=0", "champion,nodes=20", "search,nodes=20"])
def test_a_teachers_policy_follows_a_random_symmetry(teacher):
    env = singles("Quinta-v0", RandomSymmetry, **QUINTA)
    source, spread = from_teacher(env, teacher, np.random.default_rng(0)), []
    for _ in range(12):
        _, masks, actions, policies, values = next(source)
        np.testing.assert_allclose((policies * masks).sum(1), 1, rtol=1e-4)
        assert policies[np.arange(4), actions].all()
        assert (abs(values) <= 1).all()
        spread.append(np.count_nonzero(policies, axis=1).max())
    assert (max(spread) > 1) == teacher.startswith("champion")


class Hesitant(torch.nn.Module):
    """It prefers the first point to the second by three to two, and rules out the rest."""

    def forward(self, planes):
        logits = torch.tensor([0.6, 0.4, *[1e-9] * 47]).log()
        return logits.expand(len(planes), -1), torch.zeros(len(planes))


def test_a_model_learns_a_networks_whole_policy_and_not_only_its_move():
    env = make_sb3_env("Quinta-v0", 8, seed=0, **QUINTA)
    model = MaskablePPO("MlpPolicy", env, seed=0)
    imitate(model, Hesitant(), 4000, batch_size=64, learning_rate=1e-2)
    planes = model.policy.obs_to_tensor(env.reset())[0]
    chances = model.policy.get_distribution(planes).distribution.probs[:, :2].detach()
    assert chances.median(0).values.tolist() == pytest.approx([0.6, 0.4], abs=0.1)


class Mirrored(gymnasium.ActionWrapper):
    def action(self, action):
        return 48 - action


@pytest.mark.parametrize(
    ("make", "arguments", "cause"),
    [
        (lambda: PPO("MlpPolicy", singles("Quinta-v0", Mirrored, **QUINTA)), {}, "changes the act"),
        (lambda: PPO("MlpPolicy", "CartPole-v1"), {}, "one of ours"),
        (lambda: DQN("MlpPolicy", "Quinta-v0", buffer_size=1), {}, "not DQN"),
        (lambda: RecurrentPPO("MlpLstmPolicy", singles("Quinta-v0", size=7)), {}, "without memory"),
        (lambda: PPO("MlpPolicy", singles("Quinta-v0", size=7)), {"teacher": "nobody"}, "unknown"),
        (lambda: PPO("MlpPolicy", singles("Quinta-v0", size=7)), {"steps": 0}, "steps must be"),
    ],
)
def test_what_cannot_be_taught_is_refused(make, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        imitate(make(), **arguments)
