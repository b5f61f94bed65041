"""SuperSuit and d3rlpy, as their manuals use them. Each is skipped unless it is installed."""

import minari
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

from quintaquark.arena import benchmark, collect
from quintaquark.baselines import load_player
from quintaquark.envs import make_parallel_env
from quintaquark.games import Quark, Quinta
from tests.baselines.support import assert_same_moves, own_episodes


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ({"layout": "random", "pieces": 8}, {"reward": "piece"}),
        ({"layout": "hunt"}, {"radius": 2, "at_limit": "truncate"}),
    ],
)
def test_supersuits_recipe_trains_the_pieces_and_its_model_is_a_player(game, options):
    supersuit = pytest.importorskip("supersuit")
    env = make_parallel_env(observation="flat", max_turns=12, **game, **options)
    env.reset(seed=0)
    env = supersuit.black_death_v3(env)
    env = supersuit.pettingzoo_env_to_vec_env_v1(env)
    env = supersuit.concat_vec_envs_v1(env, 2, num_cpus=1, base_class="stable_baselines3")
    torch.manual_seed(0)
    model = PPO("MlpPolicy", env, n_steps=32, n_epochs=1).learn(32 * env.num_envs)
    assert model.rollout_buffer.episode_starts.sum(0).min() >= 3
    model.save("pieces.zip")

    def team(observations, masks, starts):
        return model.predict(observations.reshape(32, -1), deterministic=True)[0][None]

    radius = options.get("radius", 4)
    episodes = own_episodes(team, "team", observation="flat", radius=radius, **game)
    for spec in (model, "pieces.zip"):
        assert_same_moves(load_player(spec, "quark"), episodes)
        result = benchmark(Quark(max_turns=12, **game), spec, "random", games=2)
        assert not result.forfeits


@pytest.mark.parametrize(
    ("game", "id"),
    [(Quinta(7), "Quinta-v1"), (Quark(layout="hunt", max_turns=8), "QuarkSequential-v1")],
)
def test_d3rlpy_loads_a_dataset_and_learns_its_moves(game, id):
    d3rlpy = pytest.importorskip("d3rlpy")
    dataset = collect(game, "advanced", 4, "mine-v0", env=id, observation="flat")
    stock, env = d3rlpy.datasets.get_minari("mine-v0")
    assert [len(episode) for episode in stock.episodes] == [len(episode) for episode in dataset]
    assert env.reset(seed=0)[0] in dataset.observation_space

    # `get_minari` keeps each last observation, which shifts those of all later episodes.
    episodes = [
        d3rlpy.dataset.Episode(
            one.observations[:-1], one.actions[:, None], one.rewards[:, None], one.terminations[-1]
        )
        for one in dataset
    ]
    d3rlpy.seed(0)
    cloning = d3rlpy.algos.DiscreteBCConfig(learning_rate=0.01, beta=0.01).create()
    cloning.fit(
        d3rlpy.dataset.create_infinite_replay_buffer(episodes, env=env),
        n_steps=150,
        n_steps_per_epoch=150,
        show_progress=False,
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
    )
    agreed = [cloning.predict(one.observations[:-1]) == one.actions for one in dataset]
    assert np.concatenate(agreed).mean() > 0.8

    player = load_player(lambda observations, masks: cloning.predict(observations), game)
    returns = np.array([one.rewards.sum() for one in dataset])
    assert np.isfinite(minari.get_normalized_score(dataset, returns)).all()
    assert player.encoding == dataset.recover_environment().unwrapped.encoding
