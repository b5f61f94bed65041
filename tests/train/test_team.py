"""The plain networks, and PPO with a reward and a value for each piece."""

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from quintaquark.baselines import as_player, load_player
from quintaquark.baselines.plain import Blind, QuarkWindow, QuintaCnn
from quintaquark.envs import make_sb3_env
from quintaquark.games import Quark, Quinta, UsageError
from quintaquark.train import train
from quintaquark.train.config import TeamSettings, load_config
from quintaquark.train.ppo.learner import PpoLearner
from quintaquark.train.ppo.team import PieceRewards
from tests.baselines.support import assert_same_moves, floats, greedy, own_episodes, predictor

BRIEF = {"env.n_envs": 8, "ppo.batch_size": 32, "imitation.steps": 64, "steps": 512}


def midgame(id, **options):
    envs = gymnasium.make_vec(id, 6, opening_plies=20, **options)
    return envs, floats(envs.reset(seed=0)[0])


def test_the_window_network_equals_a_dense_layer_over_the_turned_one_hot_view():
    envs, seen = midgame("QuarkTeam-v0", layout="random", radius=2)
    network = QuarkWindow(envs.single_observation_space, envs.single_action_space)
    logits, values = network(seen)
    assert not logits[seen["alive"] == 0].any() and not values[seen["alive"] == 0].any()
    for slot in seen["alive"][0].nonzero()[:, 0]:
        strength, row, col = seen["pieces"][0, slot]
        codes = torch.stack(
            [side == n for side in seen["views"][0, slot, :2] for n in (1, 2, 4, 8)]
        )
        square = torch.zeros(16, 16)
        square[int(row), int(col)] = 1
        weights = (network.contents + network.shared)[:, int(strength.log2())]
        summed = [
            (weights * codes.rot90(facing, (1, 2))).sum((1, 2, 3))
            + (network.squares * square.rot90(facing)).sum((1, 2))
            for facing in range(4)
        ]
        expected = network.policy(network.hidden(torch.stack(summed)))[:, 0]
        assert torch.allclose(logits[0, slot], expected, atol=1e-5)


def test_the_cnns_first_layers_turn_with_the_board():
    planes, network = midgame("Quinta-v0", size=11)[1], QuintaCnn(None, None, blocks=0)
    logits, turned = (network(one)[0].view(-1, 11, 11) for one in (planes, planes.rot90(1, (2, 3))))
    assert logits.std() > 1e-3
    assert torch.allclose(logits.rot90(1, (1, 2)), turned, atol=1e-5)


@pytest.mark.parametrize("id", ["Quinta-v0", "QuarkTeam-v0"])
def test_the_blind_network_tells_no_two_positions_of_one_ply_apart(id):
    envs, seen = midgame(id, seat="first")
    logits, _ = Blind(envs.single_observation_space, envs.single_action_space)(seen)
    assert torch.allclose(logits, logits[:1].expand_as(logits), atol=1e-6)


def test_a_piece_is_paid_its_own_captures_and_loss_and_a_share_of_the_teams():
    options = {"layout": "random", "pieces": 6, "reward": "material", "opponent": "novice"}
    plain, paid = (make_sb3_env("QuarkTeam-v0", 4, 0, **options) for _ in range(2))
    paid = PieceRewards(paid, TeamSettings(capture_weight=2.0, shared_weight=0.1))
    seen, _, signs = plain.reset(), paid.reset(), set()
    for actions in np.random.default_rng(0).integers(4, size=(80, 4, 32)):
        alive = seen["alive"]
        seen, shared, _, infos = plain.step(actions)
        own = np.array([info["piece_rewards"] for info in infos])
        expected = 15 * (own + own.clip(min=0) + 0.1 * shared[:, None]) * alive
        assert np.allclose(paid.step(actions)[1], expected)
        signs |= set(np.sign(own).flat)
    assert signs == {-1, 0, 1}


def test_each_living_piece_is_a_sample_with_its_own_return():
    settings = {"env.layout": "random", "env.pieces": 4, "env.max_turns": 12, "ppo.n_steps": 32}
    settings |= {"team": True, "ppo.gae_lambda": 1.0, "ppo.clip_reward": 0}
    learner = PpoLearner(load_config("quark-team", BRIEF | settings))
    learner.begin(0)
    model = learner._model
    model.learn_once(None)
    buffer = model.rollout_buffer
    # After an update these are by environment, step and slot.
    alive, returns = (
        one.reshape(8, 32, 32) for one in (buffer.observations["alive"], buffer.returns)
    )
    rewards, starts = buffer.rewards.swapaxes(0, 1), buffer.episode_starts.swapaxes(0, 1)
    assert starts[:, 1:].any() and (alive[:, 1:] < alive[:, :-1]).any()
    later = model.gamma * returns[:, 1:] * (1 - starts[:, 1:])
    assert np.allclose(returns[:, :-1], rewards[:, :-1] + later, atol=1e-5)
    assert np.allclose(returns[alive == 0], 0, atol=1e-6)
    assert len(next(buffer.get()).advantages) == alive.sum()


@pytest.mark.parametrize(
    ("recipe", "settings", "game"),
    [
        ("quinta-cnn", {}, Quinta()),
        ("quark-team-scratch", {}, Quark()),
        ("quark-team", {"team": True, "curriculum": True}, Quark()),
    ],
)
def test_a_recipe_trains_resumes_and_plays(recipe, settings, game, tmp_path):
    run = train(recipe, tmp_path / "run", settings=BRIEF | settings, quiet=True)
    before = load_player(run, game).weights_hash
    train(recipe, run, settings={"steps": 768}, resume=True, quiet=True)
    player = load_player(run, game)
    assert player.weights_hash != before
    for _ in range(3):
        game.play(player.act(game))
    assert np.isfinite(player.assess(game).value)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"env.id": "Quark-v0"}, "needs env.id"),
        ({"network.kind": "quintaquark.baselines.plain:Blind"}, "one for each piece"),
    ],
)
def test_a_team_section_that_cannot_work_is_refused(settings, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        train(
            "quark-team", tmp_path / "run", settings=BRIEF | {"team": True} | settings, quiet=True
        )


@pytest.mark.parametrize("form", ["module", "function", "parallel"])
def test_a_teams_policy_makes_its_own_moves(form):
    torch.manual_seed(0)
    module = QuarkWindow(gymnasium.make("QuarkTeam-v0", radius=2).observation_space, None)

    def by_agent(observations):
        team = {
            key: floats(np.array([[one[own] for one in observations.values()]]))
            for key, own in (("views", "view"), ("pieces", "piece"))
        }
        logits, _ = module(team | {"alive": torch.ones(1, len(observations))})
        return dict(zip(observations, logits[0].argmax(1).tolist(), strict=True))

    agent = {"module": module, "function": greedy(module), "parallel": by_agent}[form]
    actions = "parallel" if form == "parallel" else None
    episodes = own_episodes(greedy(module), "team", radius=2, layout="random")
    assert_same_moves(as_player(agent, "quark", actions=actions, radius=2), episodes)


def test_a_saved_stock_model_brings_its_radius(tmp_path):
    envs = make_sb3_env("QuarkTeam-v0", 1, radius=1, max_turns=5)
    model = MaskablePPO("MultiInputPolicy", envs, seed=0)
    model.save(tmp_path / "team.zip")
    episodes = own_episodes(predictor(model), "team", radius=1)
    assert_same_moves(load_player(tmp_path / "team.zip", "quark"), episodes)
    with pytest.raises(UsageError, match="leave radius out"):
        as_player(model, "quark", radius=2)
