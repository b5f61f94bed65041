"""Our policies and feature extractors refuse the spaces that they cannot read."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import DtypeObservation, FlattenObservation, FrameStackObservation
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecFrameStack

from quintaquark.envs import make_sb3_env
from quintaquark.games import UsageError
from quintaquark.train import (
    QuarkFeatures,
    QuarkGridPolicy,
    QuarkPolicy,
    QuintaFeatures,
    QuintaPolicy,
)

READERS = [
    ("Quinta-v0", QuintaPolicy, {}),
    ("Quark-v0", QuarkPolicy, {}),
    ("QuarkGrid-v0", QuarkGridPolicy, {}),
    ("Quinta-v0", "MlpPolicy", {"features_extractor_class": QuintaFeatures}),
    ("Quark-v0", "MultiInputPolicy", {"features_extractor_class": QuarkFeatures}),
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
    env = DtypeObservation(gymnasium.make("Quinta-v0", size=9), np.float32)
    assert MaskablePPO(QuintaPolicy, env).predict(env.reset(seed=0)[0])[0] in range(81)
    env, options = gymnasium.make("QuarkSequential-v0"), {"features_extractor_class": QuarkFeatures}
    model = MaskablePPO("MultiInputPolicy", env, policy_kwargs=options)
    assert model.predict(env.reset(seed=0)[0])[0] in range(4)
