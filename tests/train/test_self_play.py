import numpy as np
import pytest

from quintaquark.arena import benchmark
from quintaquark.baselines import load_player
from quintaquark.baselines.quinta.mcts import SearchConfig, new_tree
from quintaquark.baselines.quinta.networks import bake
from quintaquark.baselines.specs import checkpoint_of
from quintaquark.games import Quinta, UsageError
from quintaquark.train import run_folder, train
from quintaquark.train.config import load_config
from quintaquark.train.selfplay.gumbel import ZeroSettings
from quintaquark.train.selfplay.learner import ReplayBuffer
from quintaquark.train.selfplay.zero import ZeroLearner, part_maker
from quintaquark.train.selfplay.zero_games import Searcher, Targets, packed, planes_of, play_games

ZERO = {"zero.size": 9, "zero.nodes": 16, "zero.cheap_nodes": 8, "zero.replay": 4096}
PLAIN = ZeroSettings(16, 8, 1.0, 4, 1.0, 1, 0.0, 1.0, 0.0, 0.0)


def play(search, frozen=False):
    learner, game = ZeroLearner(load_config("quinta-zero", ZERO)), Quinta(9)
    network, targets = bake(learner.model_config, learner.weights()), Targets.room_for(300, game)
    sides = [Searcher(new_tree(9, 16, network, 4, SearchConfig()), network) for _ in range(2)]
    play_games(sides[0], sides[1] if frozen else None, game.states, search, 0, targets)
    return targets


def plies_of(targets):
    planes = targets.arrays[0]
    return planes[:, :2].sum((1, 2, 3)) + 2 * planes[:, 2:, 0, 0].sum(1)


@pytest.fixture(scope="module")
def targets():
    return play(PLAIN)


@pytest.mark.parametrize("discount", [1.0, 0.9])
def test_self_play_targets_are_legal_policies_and_the_movers_result(discount):
    targets = play(PLAIN._replace(discount=discount, stretch=0.8, opening_tries=3))
    np.testing.assert_allclose(targets.policies.sum(1), 1, rtol=1e-5)
    assert not targets.policies[targets.arrays[1] == 0].any()
    goes_on = np.diff(plies_of(targets)) == 1
    assert 5 < np.count_nonzero(~goes_on) < 100
    earlier, later = targets.values[:-1], targets.values[1:]
    np.testing.assert_allclose(earlier[goes_on], -discount * later[goes_on], atol=1e-6)
    np.testing.assert_allclose(earlier[~goes_on], discount, atol=1e-6)


def test_advanceds_moves_are_no_examples():
    steps = np.diff(plies_of(play(PLAIN._replace(classic_share=1.0))))
    assert set(steps[steps > 0].tolist()) == {2}


def test_a_frozen_opponents_moves_are_no_examples_but_its_wins_count():
    targets = play(PLAIN, frozen=True)
    steps = np.diff(plies_of(targets))
    assert set(steps[steps > 0].tolist()) == {2}
    assert set(targets.values.tolist()) == {-1, 1}
    assert np.array_equal(targets.values[:-1][steps == 2], targets.values[1:][steps == 2])


def test_a_run_starts_from_a_champions_weights_and_may_add_layers():
    settings = {"zero.initial_weights": "champion-v1", "zero.depth": 6}
    weights = ZeroLearner(load_config("quinta-zero", ZERO | settings)).weights()
    champion = checkpoint_of("champion-v1", "quinta").tensors
    assert np.array_equal(weights["mix.4.weight"], champion["mix.4.weight"])
    assert np.array_equal(weights["gates"][:5], champion["gates"])
    assert not weights["mix.5.weight"].any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"zero.initial_weights": "champion-v1", "zero.width": 16}, "do not fit.*'width': 32"),
        ({"zero.initial_weights": "champion-v1", "zero.depth": 2}, "do not fit.*'depth': 5"),
        ({"zero.initial_weights": "champion-v0"}, "for a lines network"),
        ({"zero.opponent": "advanced"}, "has no network"),
    ],
)
def test_weights_that_cannot_be_used_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        ZeroLearner(load_config("quinta-zero", ZERO | settings))


def test_the_replay_buffer_returns_its_latest_examples_unchanged(targets):
    examples = packed(targets._replace(values=np.arange(300, dtype=np.float32)))
    replay = ReplayBuffer(examples, 100)
    replay.add(examples)
    sample = replay.sample(400, np.random.default_rng(0))
    rows = sample["values"].astype(int)
    assert rows.min() >= 200
    assert np.array_equal(planes_of(sample, 9), targets.arrays[0][rows])
    best = sample["points"][np.arange(400), sample["chances"].argmax(1)]
    np.testing.assert_allclose(
        targets.policies[rows, best], targets.policies[rows].max(1), rtol=2e-3
    )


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
    learner = ZeroLearner(load_config("quinta-zero", ZERO | {"zero.first_part": first_part}))
    learner._replay.arrays["added"][...] = so_far
    maker, settings = learner._maker(0)
    part = maker(learner.model_config, learner.weights(), *settings)(0)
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
    settings = ZeroSettings(*(getattr(zero, name) for name in ZeroSettings._fields))
    make = part_maker(champion.model_config, champion.tensors, settings, examples=12)
    assert make(1).examples["chances"].astype(float).sum(1) == pytest.approx(1, abs=0.01)
