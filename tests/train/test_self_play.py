import numpy as np
import pytest
from torch import nn

from quintaquark.arena import benchmark
from quintaquark.baselines import load_player
from quintaquark.baselines.spaces import observe
from quintaquark.baselines.specs import checkpoint_of
from quintaquark.games import Batch, Quinta, UsageError
from quintaquark.train import run_folder, train
from quintaquark.train.config import load_config
from quintaquark.train.selfplay.learner import ReplayBuffer
from quintaquark.train.selfplay.zero import ZeroLearner, observed, packed, part_maker, planes_of

ZERO = {"zero.size": 9, "zero.nodes": 16, "zero.cheap_nodes": 8, "zero.replay": 4096}
CNN = {"network.kind": "quintaquark.baselines.plain:QuintaCnn", "network.width": 8}
#: One game at a time, each move an example, and the game's result as the value's target.
PLAIN = {"games": 1, "full_share": 1.0, "focus": 0.0, "td_lambda": 1.0, "discount": 1.0}


def maker(network=None, examples=300, **zero):
    zero = {f"zero.{name}": value for name, value in (PLAIN | {"classic_share": 0} | zero).items()}
    config = load_config("quinta-zero", ZERO | zero | (network or {}))
    learner = ZeroLearner(config)
    opponent = config.zero.opponent and checkpoint_of(config.zero.opponent, "quinta")
    arguments = config.zero, opponent, examples, "cpu"
    return part_maker(learner.model_config, learner.weights(), *arguments)


def plies_of(examples):
    planes = planes_of(examples, 9)
    return planes[:, :2].sum((1, 2, 3)) + 2 * planes[:, 2:, 0, 0].sum(1)


@pytest.mark.parametrize(("network", "discount"), [(None, 1.0), (None, 0.9), (CNN, 0.9)])
def test_self_play_targets_are_legal_policies_and_the_movers_result(network, discount):
    part = maker(network, 120, discount=discount)(0, None)
    examples = part.examples
    np.testing.assert_allclose(examples["chances"].astype(float).sum(1), 1, rtol=2e-3)
    stones = planes_of(examples, 9)[:, :2].sum(1).reshape(120, -1)
    assert not examples["chances"][np.take_along_axis(stones, examples["points"], 1) > 0].any()
    goes_on = np.diff(plies_of(examples)) == 1
    assert 1 < np.count_nonzero(~goes_on) <= part.games
    earlier, later = examples["values"][:-1], examples["values"][1:]
    np.testing.assert_allclose(earlier[goes_on], -discount * later[goes_on], atol=1e-6)
    np.testing.assert_allclose(earlier[~goes_on], discount, atol=1e-6)


def test_the_next_part_takes_the_games_on():
    make = maker(examples=6, games=3)
    first = make(0, None)
    reached = first.ongoing.games.plies
    assert np.array_equal(reached, plies_of(first.examples)[-3:] + 1)
    assert np.array_equal(plies_of(make(1, first.ongoing).examples)[:3], reached)


def test_advanceds_moves_are_no_examples():
    steps = np.diff(plies_of(maker(classic_share=1.0)(0, None).examples))
    assert set(steps[steps > 0].tolist()) == {2}


def test_a_frozen_opponents_moves_are_no_examples_but_its_wins_count():
    examples = maker(opponent="champion-v1")(0, None).examples
    steps, values = np.diff(plies_of(examples)), examples["values"]
    assert set(steps[steps > 0].tolist()) == {2}
    assert np.array_equal(values[:-1][steps == 2], values[1:][steps == 2])
    results = values[:-1][steps < 0]
    assert set(abs(results).tolist()) == {1}
    assert results.mean() < -0.5


def test_a_users_network_is_fitted_to_every_symmetry_of_an_example():
    learner = ZeroLearner(load_config("quinta-zero", ZERO | CNN))
    planes, policies, seen = np.zeros((200, 4, 9, 9), np.int8), np.zeros((200, 81)), []
    planes[:, 0, 0, 1] = planes[:, 1, 0, 2] = policies[:, 3] = 1

    def beyond_the_pair(module, inputs, output):
        own, foe = inputs[0][:, :2].flatten(2).argmax(2).T
        seen.extend(own.tolist())
        return 50 * nn.functional.one_hot(2 * foe - own, 81).float(), output[1]

    learner.network.module.register_forward_hook(beyond_the_pair)
    assert learner._losses(packed(planes, policies, np.zeros(200)))[1]["policy_loss"] < 1e-6
    assert len(set(seen)) == 8


def test_a_users_network_trains_resumes_and_searches(tmp_path):
    network = {"network.kind": "tests.train.networks:Mlp"}  # with dropout and batch norm
    settings = {**ZERO, **network, "steps": 256, "zero.parts": 2, "zero.games": 8, "threads": 2}
    runs = [train("quinta-zero", tmp_path / name, settings=settings, quiet=True) for name in "ab"]
    assert load_player(runs[0]).weights_hash == load_player(runs[1]).weights_hash
    train("quinta-zero", runs[0], settings={"steps": 384}, resume=True, quiet=True)
    player = load_player(f"{runs[0]},nodes=20", Quinta(9))
    assert player.weights_hash != load_player(runs[1]).weights_hash
    assert player.value_scale == "outcome"
    assert benchmark(Quinta(9), player, "random", games=20).score == 1


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("with_mask", [False, True])
def test_examples_are_shown_as_the_search_shows_positions(with_mask, flat):
    games = Batch(Quinta(9), 30)
    games.reset(opening_plies=24, seed=0)
    planes = games.observe()[0]
    assert planes[:, 2:].any()
    np.testing.assert_equal(observed(planes, with_mask, flat), observe(games, with_mask, flat))


@pytest.mark.parametrize("recipe", ["quinta-zero", "quinta-cnn"])
def test_a_users_network_trains_and_searches_on_flat_observations_with_a_mask(recipe, tmp_path):
    settings = {"env.observation": "flat", "env.mask": "observation", "steps": 16}
    settings |= {"network.kind": "tests.train.networks:Mlp"}
    settings |= ZERO | {"zero.games": 2} if "zero" in recipe else {"env.n_envs": 2}
    run = train(recipe, tmp_path / "run", settings=settings, quiet=True)
    assert checkpoint_of(str(run), "quinta").tensors["body.0.weight"].shape[1] == 3 * 81 + 2
    assert benchmark(Quinta(9), f"{run},nodes=20", "random", games=4).score == 1


def test_a_config_with_the_network_under_zero_is_migrated():
    config = load_config("quinta-zero", {"zero.network": "lines", "zero.width": 8, "zero.depth": 5})
    assert config.network.model_dump(exclude_none=True) == {"kind": "lines", "width": 8}


def test_a_run_starts_from_a_champions_weights_and_may_add_layers():
    settings = {"zero.initial_weights": "champion-v1", "network.depth": 6}
    weights = ZeroLearner(load_config("quinta-zero", ZERO | settings)).weights()
    champion = checkpoint_of("champion-v1", "quinta").tensors
    assert np.array_equal(weights["mix.4.weight"], champion["mix.4.weight"])
    assert np.array_equal(weights["gates"][:5], champion["gates"])
    assert not weights["mix.5.weight"].any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"zero.initial_weights": "champion-v1", "network.width": 16},
            "do not fit.*network.width=32",
        ),
        (
            {"zero.initial_weights": "champion-v1", "network.depth": 2},
            "do not fit.*network.depth=5",
        ),
        ({"zero.initial_weights": "champion-v0"}, "network.kind=lines"),
        ({"zero.opponent": "advanced"}, "has no network"),
        ({"network.kind": "tests.train.networks:Broken", "network.how": "no value"}, "no values"),
        (
            {"network.kind": "tests.train.networks:Broken", "network.how": "nan"},
            "cannot be trained",
        ),
        ({"env.observation": "flat"}, "no flat one"),
        ({"network.kind": "pieces"}, "cannot play quinta"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        ZeroLearner(load_config("quinta-zero", ZERO | settings))


def test_the_replay_buffer_returns_its_latest_examples_unchanged():
    rng = np.random.default_rng(0)
    planes, policies = rng.integers(2, size=(300, 4, 9, 9), dtype=np.int8), np.eye(300, 81) + 1e-6
    planes[:, 2:] = rng.integers(5, size=(300, 2, 1, 1))
    policies[np.arange(300), np.arange(300) % 81] = 2
    examples = packed(planes, policies, np.arange(300))
    replay = ReplayBuffer(examples, 100)
    replay.add(examples)
    sample = replay.sample(400, np.random.default_rng(0))
    rows = sample["values"].astype(int)
    assert rows.min() >= 200
    assert np.array_equal(planes_of(sample, 9), planes[rows])
    best = sample["points"][np.arange(400), sample["chances"].argmax(1)]
    assert np.array_equal(best, rows % 81)


@pytest.mark.parametrize(("window", "oldest"), [(0.1, 270), (0.5, 150), (1, 100)])
def test_the_replay_buffer_samples_all_of_its_window_and_nothing_older(window, oldest):
    examples = {"values": np.arange(300)}
    replay = ReplayBuffer(examples, 200)
    replay.add(examples)
    sample = replay.sample(5000, np.random.default_rng(0), window)
    assert set(sample["values"].tolist()) == set(range(oldest, 300))


@pytest.mark.parametrize(
    ("first_part", "so_far", "made"), [(16, 0, 16), (16, 12_000, 30), (16, 300_000, 512)]
)
def test_parts_start_small_and_grow_with_the_run(first_part, so_far, made):
    learner = ZeroLearner(
        load_config("quinta-zero", ZERO | {"zero.first_part": first_part, "zero.games": 2})
    )
    learner._replay.arrays["added"][...] = so_far
    maker, settings = learner._maker(0)
    part = maker(learner.model_config, learner.weights(), *settings)(0, None)
    assert len(part.examples["values"]) == made


@pytest.mark.slow
def test_self_play_learns_and_resumes_with_its_replay_buffer(tmp_path):
    settings = {**ZERO, "steps": 2048, "zero.parts": 2, "threads": 2}
    run = train("quinta-zero", tmp_path / "run", settings=settings, quiet=True)
    train("quinta-zero", run, settings={"steps": 6144}, resume=True, quiet=True)
    learner = ZeroLearner(load_config(run / "config.toml"))
    assert run_folder.load_train_state(run, learner).steps == 6144
    assert learner._replay.arrays["added"] == 6144
    assert benchmark(Quinta(9), run, "random", games=100).score > 0.9
    assert load_player(f"{run},nodes=50").weights_hash == load_player(run).weights_hash


def test_the_policy_targets_of_a_long_search_are_finite():
    champion = checkpoint_of("champion-v1", "quinta")
    zero = load_config("quinta-champion", {"zero.nodes": 10_000, "zero.full_share": 1.0}).zero
    make = part_maker(champion.model_config, champion.tensors, zero, None, 12, "cpu")
    assert make(1, None).examples["chances"].astype(float).sum(1) == pytest.approx(1, abs=0.01)
