"""What every id promises, under its main options."""

import copy
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from quintaquark.envs.options import ENV_SPECS
from tests.envs.support import IDS, SHORT, every_id, finish, matrix, plain, rollout


def test_the_matrix_covers_every_id():
    specs = gymnasium.registry.values()
    both = [*IDS, *(id.replace("-v0", "-v1") for id in IDS)]
    assert [spec.id for spec in specs if "quintaquark" in str(spec.entry_point)] == both
    assert both == [*ENV_SPECS]


@matrix
def test_gymnasiums_checker_passes_without_a_warning(id, options):
    old = gymnasium.make(id, **options)  # which advises -v1
    with warnings.catch_warnings(action="error"):
        for env in (old, gymnasium.make(id.replace("-v0", "-v1"), **options)):
            check_env(env.unwrapped, skip_render_check=True)


@matrix
def test_a_seed_fixes_every_episode_that_follows(id, options):
    def run(env, seed):
        return plain([env.reset(seed=seed), *rollout(env, 70)])

    env = gymnasium.make(id, **options)
    first = run(env, 5)
    assert run(env, 6) != first
    assert run(env, 5) == run(gymnasium.make(id, **options), 5) == first


@matrix
def test_results_keep_to_their_spaces_and_types_to_the_last_step(id, options):
    env = gymnasium.make(id, **options).unwrapped
    observation, info = env.reset(seed=0)
    env.action_space.seed(0)
    assert observation in env.observation_space
    over = False
    while not over:
        assert not info.get("ending")
        assert info["action_mask"].dtype == np.int8
        assert np.array_equal(info["action_mask"], env.action_masks())
        action = env.action_space.sample(info["action_mask"])
        observation, reward, terminated, truncated, info = env.step(action)
        assert observation in env.observation_space
        assert (type(reward), type(terminated), type(truncated)) == (float, bool, bool)
        over = terminated or truncated
    ending = env.metadata["endings"][info["ending"]] if "info" in options else info["ending"]
    assert ending == env.game.ending != "illegal"
    if "mask" in options:
        assert np.array_equal(observation.pop("action_mask").ravel(), info["action_mask"])
        observation = observation if len(observation) > 1 else observation["planes"]
    assert plain(observation) == plain(env.game.observe(env.side, env.encoding)[0])


@matrix
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_in_mid_game_goes_on_identically(id, options, duplicate):
    env = gymnasium.make(id, **options)
    env.reset(seed=1)
    rollout(env, 3)
    twin = duplicate(env)
    assert twin.unwrapped.game.notation == env.unwrapped.game.notation
    assert plain(rollout(twin, 50)) == plain(rollout(env, 50))


@every_id
def test_arrays_are_fresh_at_every_step(id):
    env = gymnasium.make(id, **SHORT[id])
    kept = [env.reset(seed=0), *rollout(env, 1)]
    before = plain(kept)
    rollout(env, 5)
    assert plain(kept) == before


@every_id
def test_frames_and_text_follow_the_game(id):
    frames, text = (gymnasium.make(id, render_mode=m, **SHORT[id]) for m in ("rgb_array", "ansi"))
    pictures = []
    for env in (frames, text):
        env.reset(seed=0)
        first = env.render()
        finish(env, lambda env=env: np.ones(env.action_space.shape, np.int64))
        pictures.append((first, env.render()))
    (first, last), (first_text, last_text) = pictures
    assert (first.dtype, first.shape[2], first.shape[0] % 2, first.shape[1] % 2) == (
        np.uint8,
        3,
        0,
        0,
    )
    assert first.shape == last.shape
    assert (first != last).any()
    assert first_text != last_text
    assert str(text.unwrapped.game) in last_text


@every_id
def test_human_mode_draws_by_itself_and_survives_a_copy(id, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    env = gymnasium.make(id, render_mode="human", **SHORT[id])
    env.metadata["render_fps"] = 1000
    env.reset(seed=0)
    rollout(env, 1)
    assert (
        env.unwrapped._engine.renderer._screen._scene.game.notation == env.unwrapped.game.notation
    )
    twin = pickle.loads(pickle.dumps(env))
    assert plain(rollout(twin, 1)) == plain(rollout(env, 1))
    for each in (env, twin, env):
        each.close()
