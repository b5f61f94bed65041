"""Agents of `observation="flat"` are players as they are, and are never taken for other ones."""

import numpy as np
import pytest
from gymnasium import spaces, wrappers
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import VecNormalize

from quintaquark.baselines import as_player, load_player
from quintaquark.baselines.entrant import Entrant
from quintaquark.envs import make_sb3_env
from quintaquark.games import Quark, Quinta, UsageError
from tests.baselines.support import (
    ENVS,
    assert_same_moves,
    game_name,
    greedy,
    make_env,
    make_envs,
    own_episodes,
    predictor,
)
from tests.baselines.test_as_player import Mlp, stacked
from tests.baselines.test_sb3_players import new_model

FLAT = {"observation": "flat"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("encoding", "wrap", "mask"),
    [
        *((one, None, "info") for one in ENVS),
        ("point", stacked, "info"),
        ("grid", None, "observation"),
    ],
)
def test_a_module_and_a_function_make_their_own_moves(encoding, wrap, mask):
    wrapped, options = wrap or (lambda env: env), FLAT | {"mask": mask}
    module = Mlp(wrapped(make_env(encoding, **options)))
    episodes = own_episodes(greedy(module), encoding, wrap=wrapped, **options)
    actions = encoding if encoding in ("rotate", "face") else None
    for agent in (module, greedy(module)):
        player = as_player(agent, game_name(encoding), actions=actions, wrap=wrap)
        assert_same_moves(player, episodes)


@pytest.mark.parametrize(
    ("algorithm", "encoding", "mask"),
    [
        *((MaskablePPO, one, "info") for one in ("point", "face", "sequential", "team")),
        (MaskablePPO, "point", "observation"),
        (DQN, "sequential", "info"),
        (RecurrentPPO, "point", "info"),
    ],
)
def test_a_model_makes_its_own_moves_live_and_saved(algorithm, encoding, mask):
    options = FLAT | {"mask": mask}
    model = new_model(algorithm, make_envs(encoding, **options), steps=8)
    episodes = own_episodes(predictor(model), encoding, **options)
    for spec in (model, "model.zip"):
        player = load_player(spec, game_name(encoding))
        assert_same_moves(player, episodes)
        caveats = Entrant(player, episodes[0][0][0]).caveats
        assert [one for one in caveats if "takes no masks" not in one] == []


def test_under_another_turn_limit_a_model_sees_what_that_environment_shows():
    model = new_model(MaskablePPO, make_sb3_env("Quark-v1", max_turns=5, **FLAT), steps=8)
    episodes = own_episodes(predictor(model), "face", max_turns=8, **FLAT)
    for spec in (model, "model.zip"):
        assert_same_moves(load_player(spec, "quark"), episodes)
        assert Entrant(spec, Quark()).caveats == ()


def centred(env):
    space = spaces.Box(-1, 1, (100,))
    return wrappers.TransformObservation(env, lambda flat: 2 * flat - 1, space)


def reordered(env):
    return wrappers.TransformObservation(env, lambda flat: flat[::-1], env.observation_space)


@pytest.mark.parametrize(
    ("encoding", "wrap"),
    [("point", stacked), ("point", centred), ("face", reordered), ("team", reordered)],
)
def test_wrappers_are_copied_from_a_live_model_and_asked_for_by_a_zip(encoding, wrap):
    model = new_model(MaskablePPO, make_envs(encoding, wrap, **FLAT), steps=8)
    episodes, game = (
        own_episodes(predictor(model), encoding, wrap=wrap, **FLAT),
        game_name(encoding),
    )
    assert_same_moves(as_player(model, game), episodes)
    assert_same_moves(as_player("model.zip", game, wrap=wrap), episodes)
    with pytest.raises(UsageError, match="other observations"):
        load_player("model.zip", game)


def test_statistics_are_needed_and_found():
    normalizer = VecNormalize(make_envs("point", count=2, **FLAT))
    model = new_model(MaskablePPO, normalizer, steps=32)
    with pytest.raises(UsageError, match="behind VecNormalize"):
        load_player("model.zip")
    normalizer.save("any.pkl")

    def predict(observations, masks, starts):
        return predictor(model)(normalizer.normalize_obs(observations), masks, starts)

    for spec in (model, "model.zip"):
        assert_same_moves(load_player(spec), own_episodes(predict, "point", **FLAT))


@pytest.mark.parametrize("encoding", ["sequential", "team"])
def test_a_module_from_behind_flatten_observation_is_not_shown_flat_ones(encoding):
    layers = Mlp(make_env(encoding)).layers
    with pytest.raises(UsageError, match="wrap="):
        as_player(layers, "quark")


def test_an_agent_that_takes_either_vector_must_say_which():
    weights = np.random.default_rng(0).normal(size=(1152, 4))

    def agent(observations, masks, starts=None):
        return np.sin(9 * observations[:, :1152] @ weights).argmax(1)

    with pytest.raises(UsageError, match=r"observation='flat'.*FlattenObservation"):
        as_player(agent, "quark")
    player = as_player(agent, "quark", observation="flat")
    assert_same_moves(player, own_episodes(agent, "sequential", **FLAT))


def test_a_flat_module_states_its_board_and_searches():
    module = Mlp(make_env("point", **FLAT))
    assert load_player(module).size == 7
    game = Quinta(7)
    for point in (24, 0, 25, 6, 23, 42, 22, 48):
        game.play(point)
    assert as_player(module, game, nodes=8).act(game) in (21, 26)
