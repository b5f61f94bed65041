"""Our policies and feature extractors behave as stock ones, and refuse what they cannot read."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.wrappers import DtypeObservation, FlattenObservation, FrameStackObservation
from sb3_contrib import TRPO, MaskablePPO
from stable_baselines3 import A2C
from stable_baselines3.common.vec_env import VecFrameStack

from quintaquark.baselines.layers_torch import pool
from quintaquark.envs import make_sb3_env
from quintaquark.games import UsageError
from quintaquark.train import (
    QuarkFeatures,
    QuarkGridPolicy,
    QuarkPolicy,
    QuintaFeatures,
    QuintaGraphPolicy,
    QuintaPolicy,
)

READERS = [
    ("Quinta-v1", QuintaPolicy, {}),
    ("Quark-v1", QuarkPolicy, {}),
    ("QuarkGrid-v1", QuarkGridPolicy, {}),
    ("Quinta-v1", "MlpPolicy", {"features_extractor_class": QuintaFeatures}),
    ("Quark-v1", "MultiInputPolicy", {"features_extractor_class": QuarkFeatures}),
]
CHANGES = [
    lambda id: VecFrameStack(make_sb3_env(id), 4),
    lambda id: VecFrameStack(make_sb3_env(id), 2, "first"),
    lambda id: FrameStackObservation(gymnasium.make(id), 4),
    lambda id: FlattenObservation(gymnasium.make(id)),
]


@pytest.mark.parametrize("changed", CHANGES)
@pytest.mark.parametrize(("id", "policy", "options"), READERS)
def test_stacked_or_flat_observations_are_refused(id, policy, options, changed):
    with pytest.raises(UsageError, match=f"is for {id}, with observations of shape"):
        MaskablePPO(policy, changed(id), policy_kwargs=options)


@pytest.mark.parametrize(
    ("shape", "actions", "cause"),
    [((9, 9, 4), 81, "shape"), ((4, 40, 40), 1600, "shape"), ((4, 9, 9), 82, r"Discrete\(81\)")],
)
def test_transposed_planes_a_padded_board_and_other_actions_are_refused(shape, actions, cause):
    with pytest.raises(UsageError, match=cause):
        QuintaPolicy(spaces.Box(0, 5, shape), spaces.Discrete(actions), lambda _: 0.0)


def test_another_dtype_and_any_encoding_of_quark_are_still_read():
    env = DtypeObservation(gymnasium.make("Quinta-v1", size=9), np.float32)
    assert MaskablePPO(QuintaPolicy, env).predict(env.reset(seed=0)[0])[0] in range(81)
    env, options = gymnasium.make("QuarkSequential-v1"), {"features_extractor_class": QuarkFeatures}
    model = MaskablePPO("MultiInputPolicy", env, policy_kwargs=options)
    assert model.predict(env.reset(seed=0)[0])[0] in range(4)


def small_envs(id):
    return make_sb3_env(id, 2, **({"size": 9} if id == "Quinta-v1" else {"max_turns": 8}))


def changes_weights(model):
    before = torch.nn.utils.parameters_to_vector(model.policy.parameters()).clone()
    after = torch.nn.utils.parameters_to_vector(model.learn(16).policy.parameters())
    return after.isfinite().all() and not torch.equal(before, after)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("id", "policy", "options"), [*READERS[::3], ("Quinta-v1", QuintaGraphPolicy, {})]
)
def test_a_compiled_policy_trains(id, policy, options):
    model = MaskablePPO(policy, small_envs(id), n_steps=8, batch_size=16, policy_kwargs=options)
    model.policy = torch.compile(model.policy, backend="aot_eager")
    assert changes_weights(model)


@pytest.mark.parametrize(("id", "policy", "options"), READERS)
def test_trpo_trains_them(id, policy, options):
    settings = {"n_steps": 8, "batch_size": 16, "cg_max_steps": 2, "n_critic_updates": 0}
    assert changes_weights(TRPO(policy, small_envs(id), **settings, seed=0, policy_kwargs=options))


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_pooling_is_that_of_torch_and_has_a_second_derivative(mode):
    rows = torch.randn(7, 3, generator=torch.manual_seed(0), dtype=torch.float64).requires_grad_()
    offsets = torch.tensor([0, 3, 3])
    torch.testing.assert_close(pool(rows, offsets, mode), pool(rows.detach(), offsets, mode))
    assert torch.autograd.gradcheck(lambda x: pool(x, offsets, mode), rows)
    assert torch.autograd.gradgradcheck(lambda x: pool(x, offsets, mode) ** 2, rows)


def test_the_optimisers_arguments_are_taken_and_those_of_an_mlp_refused(tmp_path):
    A2C(QuintaPolicy, small_envs("Quinta-v1"), rms_prop_eps=0.25).policy.save(tmp_path / "policy")
    optimizer = QuintaPolicy.load(tmp_path / "policy").optimizer
    assert (type(optimizer), optimizer.defaults["eps"]) == (torch.optim.RMSprop, 0.25)
    with pytest.raises(
        UsageError, match=r"QuintaPolicy .* no net_arch: its policy_kwargs are width"
    ):
        MaskablePPO(QuintaPolicy, small_envs("Quinta-v1"), policy_kwargs={"net_arch": [8]})


@pytest.mark.parametrize("actions", ["face", "rotate"])
def test_quark_features_follow_the_environments_actions(actions):
    space = gymnasium.make("Quark-v1", actions=actions).observation_space
    assert QuarkFeatures(space).network.rotates == (actions == "rotate")
    with pytest.raises(UsageError, match=f"the environment has '{actions}'"):
        QuarkFeatures(space, actions={"face": "rotate", "rotate": "face"}[actions])
