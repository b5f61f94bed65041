import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pettingzoo
import pytest
from pettingzoo import test as conformance

from quintaquark.baselines import load_player
from quintaquark.envs import make_aec_env
from quintaquark.games import Batch, Quark, UsageError
from tests.envs.support import SHORT, every_id, legal_actions, plain
from tests.reference.positions import quinta_after


def play(env, steps=2**63):
    rng, seen = np.random.default_rng(0), []
    for agent in env.agent_iter(steps):
        seen.append((agent, *env.last()))
        _, observation, _, terminated, truncated, _ = seen[-1]
        action = legal_actions(env.action_space(agent), observation["action_mask"], rng)
        env.step(None if terminated or truncated else action)
    return seen


@pytest.mark.filterwarnings(
    "error",
    "ignore:Observation numpy array is all zeros",  # Quinta's empty board
    "ignore:Action mask numpy array is all zeros",  # a finished game
    "ignore:Action space for each agent probably should be",  # Quark's MultiDiscrete
)
@pytest.mark.parametrize("varied", [False, True])
@every_id
def test_pettingzoos_own_tests_pass(id, varied):
    options = {**SHORT[id], "opening_plies": 2, "reward": "material"} if varied else {}
    conformance.api_test(pettingzoo.make("aec", id, **options), num_cycles=60)
    conformance.seed_test(lambda: pettingzoo.make("aec", id, **options), num_cycles=30)


@pytest.mark.parametrize("game", ["Quinta-v1", "Quark-v1"])
def test_pettingzoos_render_test_passes(game, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def hurried(render_mode):
        env = make_aec_env(game, render_mode=render_mode)
        env.metadata["render_fps"] = 1000
        return env

    conformance.render_test(hurried)


@pytest.mark.parametrize("winner", [0, 1])
@pytest.mark.parametrize(("game", "whole"), [("quinta", 5), ("quark", 120)])
def test_each_side_sees_its_own_view_and_gets_its_own_return(game, whole, winner):
    env = make_aec_env(f"{game.title()}-v0", reward="material")
    env.reset(seed=0)
    players = [load_player("advanced" if side == winner else "random", game) for side in (0, 1)]
    returns = [0, 0]
    for agent in env.agent_iter():
        side = env.possible_agents.index(agent)
        observation, reward, terminated, _, info = env.last()
        returns[side] += reward
        if terminated:
            assert info == {"ending": env.game.ending}
            env.step(None)
            continue
        assert plain([*observation.values()]) == plain(env.game.observe(side))
        assert not env.observe(env.possible_agents[1 - side])["action_mask"].any()
        env.step(Batch(env.game, 1).actions_for([players[side].act(env.game)])[0])
    net = env.game.captures[winner] - env.game.captures[1 - winner]
    assert returns[winner] == -returns[1 - winner] == pytest.approx(1 + net / whole)


@pytest.mark.parametrize(
    ("at_limit", "ends"),
    [("truncate", [(0, False, True)] * 2), ("adjudicate", [(1, True, False), (-1, True, False)])],
)
def test_the_turn_limit_ends_both_agents(at_limit, ends):
    env = make_aec_env("Quark-v0", layout="hunt", max_turns=2, at_limit=at_limit)
    env.reset()
    assert [step[2:5] for step in play(env)[-2:]] == ends


def test_an_illegal_action_loses_or_raises():
    loses, raises = make_aec_env("Quinta-v0"), make_aec_env("Quinta-v0", illegal="raise")
    for env in (loses, raises):
        env.reset(options={"game": quinta_after([(9, 9)])})
    loses.step(180)
    assert (loses.rewards, loses.game.ending) == ({"player_0": 1, "player_1": -1}, "illegal")
    for action, reason in [(180, "occupied"), (361, "out of range")]:
        with pytest.raises(UsageError, match=reason):
            raises.step(action)
    assert (raises.agent_selection, raises.game.plies) == ("player_1", 1)


def test_blue_may_move_first():
    env = make_aec_env("Quark-v0")
    env.reset(options={"game": Quark(layout="hunt", mover=1)})
    assert env.agent_selection == "player_1"


@every_id
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_in_mid_game_goes_on_identically(id, duplicate):
    env = make_aec_env(id, opening_plies=1, **SHORT[id])
    env.reset(seed=0)
    play(env, 3)
    first, second = (plain([play(e), e.reset(), play(e)]) for e in (duplicate(env), env))
    assert first == second


def test_registering_leaves_the_audio_driver_as_it_was():
    """Importing PettingZoo sets one, which would silence the game window."""
    code = "import os, quintaquark; print(os.environ['SDL_AUDIODRIVER'])"
    environment = os.environ | {"SDL_AUDIODRIVER": "mine"}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert output == "mine\n"


def test_there_is_no_opponent_to_name():
    with pytest.raises(UsageError, match="single-agent ones opponent"):
        make_aec_env("Quinta-v0", opponent="novice")
