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
from quintaquark.train.config import load_config
from quintaquark.train.ppo.learner import PpoLearner
from quintaquark.train.ppo.team import PieceRewards
from quintaquark.train.settings import TeamSettings
from tests.baselines.support import assert_same_moves, floats, greedy, own_episodes, predictor
from tests.train.support import RolloutLog

BRIEF = {"env.n_envs": 8, "ppo.batch_size": 32, "imitation.steps": 64, "steps": 512}
MLP = {"network.kind": "tests.train.networks:Mlp"}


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


@pytest.mark.parametrize("id", ["Quark-v0", "Quark-v1", "QuarkGrid-v1", "QuarkTeam-v1"])
def test_a_piece_is_paid_what_the_teams_environment_says_in_every_action_form(id):
    options = {"layout": "random", "pieces": 6, "reward": "material", "opponent": "novice"}
    plain, env = (
        make_sb3_env(one, 4, 0, opening_plies=0, **options) for one in ("QuarkTeam-v1", id)
    )
    paid = PieceRewards(env, TeamSettings(capture_weight=2.0, shared_weight=0.1))
    seen, _, signs, ended = plain.reset(), paid.reset(), set(), 0
    for facings in np.random.default_rng(0).integers(4, size=(150, 4, 32)):
        alive, games = seen["alive"], plain.games
        moves = games.moves_from_codes(games.decode_actions(games.encoding.id, facings)[1])
        worth = seen["pieces"][..., 0] / games.states["start_total"][:, :1]
        seen, shared, dones, infos = plain.step(facings)
        captures = np.array([info["piece_rewards"] for info in infos])
        captures += worth * (dones[:, None] | (seen["alive"] == 0))
        own = np.array([info["piece_rewards"] for info in infos])
        expected = 15 * (own + captures + 0.1 * shared[:, None]) * alive
        expected[[info.get("ending") == "deadlock" for info in infos]] = np.nan
        rewards = paid.step(env.games.actions_for(moves))[1][:, 0]
        np.testing.assert_allclose(rewards, np.c_[expected, shared], atol=1e-6)
        signs, ended = signs | set(np.sign(own).flat), ended + dones.sum()
    assert signs == {-1, 0, 1} and ended


@pytest.mark.parametrize("opponent", ["self", "novice"])
def test_each_living_piece_is_a_sample_with_its_own_return(opponent):
    """With values of 0 and λ = 1, a return adds up what befalls the piece on its side's turns."""
    settings = {"env.pieces": 16, "env.max_turns": 40, "env.opponent": opponent, "ppo.n_steps": 128}
    settings |= {"ppo.gae_lambda": 1.0, "ppo.overlap": False, "team.capture_weight": 0.0}
    settings |= {"team.neighbour_weights": [0.5], "ppo.stagger": False, "network.width": 8}
    model = PpoLearner(load_config("quark", BRIEF | settings))._model
    log = RolloutLog()
    model.learn_once(log)
    buffer = model.rollout_buffer
    # After an update these are by environment and then by step.
    pieces = buffer.observations["pieces"].reshape(8, 128, 32, 4).astype(int)
    returns, advantages = (
        one.reshape(8, 128, 33)[..., :32] for one in (buffer.returns, buffer.advantages)
    )
    strengths, stride, checked = pieces[..., 0], 1 + (opponent == "self"), 0
    for env, step in np.ndindex(8, 128 - stride):
        if not any(dones[env] for _, dones, _ in log.steps[step : step + stride]):
            loss = (strengths[env, step + stride] - strengths[env, step]) / log.totals[step][env]
            later = model.gamma * returns[env, step + stride]
            assert returns[env, step] == pytest.approx(15 * loss + later, abs=1e-5)
            checked += loss.any()
    assert checked > 5
    apart = abs(pieces[..., None, 1:3] - pieces[..., None, :, 1:3]).sum(-1)
    mixed = (((apart == 0) + 0.5 * (apart == 1)) * returns[..., None, :]).sum(-1)
    assert np.allclose(advantages[strengths > 0], mixed[strengths > 0], atol=1e-5)
    assert len(next(buffer.get()).advantages) == np.count_nonzero(strengths) + 8 * 128


@pytest.mark.parametrize(
    ("recipe", "network"),
    [("quark", {}), ("quark-grid", {}), ("quark-team", {}), ("quark-team", MLP), ("quark", MLP)],
)
def test_the_update_sees_the_values_and_probabilities_that_the_rollout_saw(recipe, network):
    model = PpoLearner(load_config(recipe, BRIEF | network))._model
    for parameter in model.policy.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    model.lr_schedule, model.train = lambda _: 0.0, lambda: None
    model.learn_once(None)
    model.policy.set_training_mode(False)
    samples = next(model.rollout_buffer.get(32))
    values, log_probs, _ = model.policy.evaluate_actions(samples.observations, samples.actions)
    torch.testing.assert_close(values, samples.old_values, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(log_probs, samples.old_log_prob, atol=1e-4, rtol=1e-4)
    assert len(values) > 32 * 5 and values[:-32].std() > 0 and (log_probs[:-32] < 0).all()


@pytest.mark.parametrize(
    ("recipe", "settings", "game"),
    [
        ("quinta-cnn", {}, Quinta()),
        ("quark-team-scratch", {"threads": 1}, Quark()),
        ("quark-team", {"team": False, "curriculum": True, "threads": 1}, Quark()),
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
