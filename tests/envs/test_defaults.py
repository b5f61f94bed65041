"""The `-v1` ids' defaults, and settings that must take effect or be refused."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest

from quintaquark.baselines import load_player
from quintaquark.envs import (
    make_aec_env,
    make_parallel_env,
    make_sb3_env,
    transform_action,
)
from quintaquark.games import Batch, Quinta
from quintaquark.games.openings import load_book
from tests.envs.support import IDS, SHORT

MAKERS = {
    "single": lambda id, **options: gymnasium.make(id, **options).unwrapped,
    "vector": lambda id, **options: gymnasium.make_vec(id, 2, **options).unwrapped,
    "sb3": lambda id, **options: make_sb3_env(id, 2, **options),
    "aec": lambda id, **options: make_aec_env(id, **options).unwrapped,
    "parallel": make_parallel_env,
}
every_form = pytest.mark.parametrize("form", MAKERS)


def first_game(env):
    if hasattr(env, "games"):
        return env.games[0]
    return getattr(env, "team", env).game


def test_quinta_deals_openings_that_neither_repeat_nor_lie_in_a_match():
    envs = gymnasium.make_vec("Quinta-v1", 2000, seat="second")
    boards = envs.reset(seed=0)[0]
    assert len({board.tobytes() for board in boards}) == 2000
    longest_in_a_match = load_book("even", Quinta(), "match").lines.shape[1]
    assert set(envs.games.plies) == {longest_in_a_match + 1}


@pytest.mark.parametrize("old", IDS)
def test_v1_differs_from_v0_only_in_its_defaults(old):
    options = dict(SHORT[old])
    undone = {"opening_plies": 0}
    if old != "Quinta-v0":
        undone["at_limit"] = "truncate"
    if old == "Quark-v0":
        undone["actions"] = "rotate"
    envs = gymnasium.make(old, **options), gymnasium.make(old[:-1] + "1", **undone | options)
    steps = [env.reset(seed=3) for env in envs]
    envs[0].action_space.seed(0)
    while "ending" not in steps[0][-1]:
        action = envs[0].action_space.sample(steps[0][-1]["action_mask"])
        steps = [env.step(action) for env in envs]
        np.testing.assert_equal(*steps)


@every_form
def test_every_form_takes_the_defaults_of_its_id(form):
    for id, plies, at_limit in ("QuarkTeam-v0", 0, "truncate"), ("QuarkTeam-v1", 4, "adjudicate"):
        env = MAKERS[form](id, **{} if form == "aec" else {"seat": "first"})
        env.reset()
        assert (first_game(env).plies, first_game(env).options["at_limit"]) == (plies, at_limit)


def test_quark_pays_what_a_match_counts():
    env, player = gymnasium.make("Quark-v1", max_turns=30), load_player("advanced", "quark", 0)
    assert env.unwrapped.encoding == "face"
    rewards = []
    for seed in range(10):
        info, game = env.reset(seed=seed)[1], env.unwrapped.game
        while "ending" not in info:
            action = Batch(game, 1, encoding="face").actions_for([player.act(game)])[0]
            _, reward, _, truncated, info = env.step(action)
        assert (info["ending"], truncated, reward) == ("limit", False, 2 * info["score"] - 1)
        rewards.append(reward)
    assert {-1, 1} <= set(rewards)


def test_a_book_or_a_short_game_replaces_the_default_opening():
    env = gymnasium.make("Quinta-v1", openings="even", seat="first")
    env.reset(seed=0)
    assert env.unwrapped.game.codes in load_book("even", Quinta(), "training").lines
    env = gymnasium.make("Quark-v1", max_turns=1)
    env.reset(seed=0)
    assert env.step(env.action_space.sample())[2]


def test_a_games_name_gives_the_newest_id_unless_actions_would_change_their_meaning():
    assert make_sb3_env("quinta").get_attr("spec")[0].id == "Quinta-v1"
    assert make_sb3_env("quark", actions="rotate").get_attr("encoding") == ["rotate"]
    with pytest.raises(ValueError, match=r"Quark-v1.*facings.*Quark-v0"):
        make_aec_env("quark")


@every_form
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copies_of_an_environment_that_was_never_seeded_play_their_own_games(form, clone):
    original, openings = MAKERS[form]("QuarkTeam-v1"), set()
    for env in (clone(original) for _ in range(3)):
        env.reset()
        openings.add(first_game(env).codes.tobytes())
    assert len(openings) == 3


@every_form
def test_a_render_mode_that_is_set_later_takes_effect(form):
    env = MAKERS[form]("QuarkTeam-v1")
    env.render_mode = "ansi"
    env.reset()
    text = env.env_method("render") if form == "sb3" else env.render()
    assert str(first_game(env)) in (text if isinstance(text, str) else text[0])
    with pytest.raises(ValueError, match="render_mode"):
        env.render_mode = "video"


@every_form
@pytest.mark.parametrize("name", ["opening_plies", "max_turns", "reward", "seat"])
def test_an_argument_that_cannot_change_is_refused(form, name):
    env = MAKERS[form]("QuarkTeam-v1")
    with pytest.raises(AttributeError, match=f"{name} is fixed"):
        setattr(env, name, 2)
    if hasattr(env, "set_attr"):
        with pytest.raises(AttributeError, match=f"{name} is fixed"):
            env.set_attr(name, 2)


def test_set_attr_applies_the_opponent_and_the_render_mode():
    envs = gymnasium.make_vec("Quinta-v1", 2, vectorization_mode="sync")
    envs.set_attr("opponent", "novice")
    assert envs.call("opponent_weights") == ([("novice", 1.0)],) * 2
    envs = gymnasium.make_vec("Quinta-v1", 2)
    envs.set_attr("render_mode", "ansi")
    envs.reset(seed=0)
    assert envs.render()[1].startswith(str(envs.games[1]))


def test_an_action_is_not_transformed_without_its_board():
    with pytest.raises(TypeError, match="size"):
        transform_action(0, 1)


def test_an_environment_refuses_to_be_its_own_opponent():
    with pytest.raises(ValueError, match="SelfPlayPPO"):
        make_sb3_env("Quinta-v1", opponent="self")
