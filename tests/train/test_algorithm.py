import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

from quintaquark.envs import make_sb3_env
from quintaquark.train import QuarkPolicy, QuintaGraphPolicy, Soap
from quintaquark.train.learner import torch_threads
from quintaquark.train.ppo.algorithm import RecipePpo

SETTINGS = {"n_steps": 4, "batch_size": 16, "n_epochs": 1, "seed": 0, "learning_rate": 1e-2}


def model(algorithm, **options):
    """Its games are cut off in every rollout."""
    env = make_sb3_env("Quark-v0", 8, max_turns=3, reward="material")
    made = algorithm(QuarkPolicy, env, policy_kwargs={"width": 8}, **SETTINGS, **options)
    made.set_logger(Logger(None, []))
    return made


def test_without_overlap_it_learns_what_maskable_ppo_does():
    reference = model(MaskablePPO).learn(3 * 32, log_interval=None)
    ours = model(RecipePpo, overlap=False, opponent_share=1)
    for _ in range(3):
        ours.learn_once(None)
    torch.testing.assert_close(
        ours.policy.state_dict(), reference.policy.state_dict(), atol=1e-3, rtol=0
    )
    assert ours.rollout_buffer.returns == pytest.approx(reference.rollout_buffer.returns, abs=1e-4)


def test_overlap_gives_the_same_weights_side_by_side_as_one_after_the_other():
    weights = []
    for threads in (1, 2):
        with torch_threads(threads):
            ours = model(RecipePpo, overlap=True)
            with torch_threads(1):  # the first round has one job, which would get both threads
                ours.learn_once(None)
            for _ in range(4):
                before = {name: one.clone() for name, one in ours.policy.state_dict().items()}
                ours.learn_once(None)
        weights.append(ours.policy.state_dict())
        torch.testing.assert_close(ours._actor.state_dict(), before, atol=0, rtol=0)
        assert not torch.equal(before["network.logit.weight"], weights[-1]["network.logit.weight"])
    torch.testing.assert_close(*weights, atol=0, rtol=0)


@pytest.mark.parametrize("policy", ["MlpPolicy", QuintaGraphPolicy])
def test_soap_trains_a_users_model_and_is_saved_with_it(policy, tmp_path):
    env = make_sb3_env("Quinta-v0", 8, size=9, opponent="random")
    trained = MaskablePPO(policy, env, policy_kwargs={"optimizer_class": Soap}, **SETTINGS)
    before = torch.nn.utils.parameters_to_vector(trained.policy.parameters()).clone()
    trained.learn(32).save(tmp_path / "model")
    loaded = MaskablePPO.load(tmp_path / "model", env).learn(32)
    assert isinstance(loaded.policy.optimizer, Soap)
    assert {int(state["step"]) for state in loaded.policy.optimizer.state.values()} == {4}
    assert not torch.equal(before, torch.nn.utils.parameters_to_vector(loaded.policy.parameters()))
