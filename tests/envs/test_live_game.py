"""Changes through the live game, and threads: a step gives the right result or is refused."""

import threading

import gymnasium
import numpy as np
import pytest

from quintaquark.baselines import load_player
from quintaquark.envs import RecordGames, make_aec_env, make_sb3_env
from quintaquark.games import Quark, UsageError
from quintaquark.games.records import read_records
from tests.envs.support import SHORT, Drifter, every_id, plain, random_move, rollout
from tests.reference.positions import quinta_after

CHANGED = "changed outside the environment"


def play_one(game):
    game.play(random_move(game, np.random.default_rng(0)))


def make_the_opponent_forfeit(game):
    play_one(game)
    game.forfeit()


def play_to_the_end(game):
    rng = np.random.default_rng(0)
    while not game.over:
        game.play(random_move(game, rng))


def undo(game):
    game.undo()


every_change = pytest.mark.parametrize(
    "change", [undo, play_one, make_the_opponent_forfeit, play_to_the_end]
)


def started(id, **options):
    env = gymnasium.make(id, **{**SHORT[id], "opening_plies": 2, **options}).unwrapped
    env.reset(seed=0)
    return env


@every_id
@every_change
@pytest.mark.parametrize("illegal", ["lose", "raise"])
def test_a_step_out_of_turn_is_refused_and_the_change_can_be_taken_back(id, change, illegal):
    env = started(id, illegal=illegal)
    before = env.game.copy()
    change(env.game)
    with pytest.raises(UsageError, match=CHANGED):
        env.step(np.zeros(env.action_space.shape, int))
    while env.game.plies >= before.plies:
        env.game.undo()
    env.game.play(before.moves[-1])
    assert plain(rollout(env, 12)) == plain(rollout(started(id), 12))


@every_id
def test_the_agent_may_resign(id):
    env = started(id, illegal="raise")
    env.game.forfeit()
    _, reward, terminated, _, info = env.step(np.zeros(env.action_space.shape, int))
    assert (reward, terminated, info["ending"], info["score"]) == (-1, True, "illegal", 0)


def test_a_step_that_is_taken_back_earns_the_same_again():
    env = gymnasium.make("Quinta-v0", reward="material").unwrapped
    env.reset(options={"game": quinta_after([(9, 9), (9, 10), (0, 0), (9, 11)])})
    assert env.step(9 * 19 + 12)[1] == pytest.approx(0.2)
    env.game.undo()
    env.game.undo()
    assert env.step(9 * 19 + 12)[1] == pytest.approx(0.2)


def assign(games):
    games[2] = quinta_after([(4, 4)], 9)


def step_all(games):
    games.step(games.observe()[1].argmax(axis=1))


@pytest.mark.parametrize(
    ("form", "options"), [("vector", {}), ("vector", {"threads": 2}), ("sb3", {})]
)
@pytest.mark.parametrize(
    ("change", "slot"), [(assign, 2), (step_all, 0), (lambda g: g[3].undo(), 3)]
)
def test_a_batch_with_one_game_out_of_turn_moves_none(form, options, change, slot):
    make = gymnasium.make_vec if form == "vector" else make_sb3_env
    envs = make("Quinta-v0", 4, size=9, seat="first", **options)
    envs.reset()
    change(envs.games)
    before = [game.notation for game in envs.games]
    with pytest.raises(UsageError, match=f"game {slot} was {CHANGED}"):
        envs.step(np.full(4, 80))
    assert [game.notation for game in envs.games] == before


def test_an_assigned_position_is_played_on_and_its_material_is_no_reward():
    envs = gymnasium.make_vec("Quark-v0", 2, seat="first", reward="material", actions="face")
    envs.reset(seed=0)
    game, players = Quark(), [load_player(spec, "quark") for spec in ("advanced", "random")]
    while game.mover or game.captures[0] == game.captures[1]:
        game.play(players[game.mover].act(game))
    envs.games[1] = game
    reward = envs.step(np.zeros((2, 32), int))[1][1]
    gained, lost = np.subtract(envs.games[1].captures, game.captures)
    assert (envs.games[1].plies, reward) == (game.plies + 2, pytest.approx((gained - lost) / 120))


def test_games_that_are_reset_to_the_opponents_turn_are_refused():
    envs = gymnasium.make_vec("Quark-v0", 2, seat="second")
    envs.reset(seed=0)
    envs.games.reset()
    with pytest.raises(UsageError, match=r"Blue's but the game stands at .Red to move"):
        envs.step(np.zeros((2, 32), int))


@every_change
def test_pettingzoo_refuses_a_step_out_of_turn(change):
    env = make_aec_env("Quinta-v0", size=9, opening_plies=2)
    env.reset(seed=0)
    change(env.game)
    with pytest.raises(UsageError, match=CHANGED):
        env.step(0)


def test_a_pettingzoo_agent_may_resign():
    env = make_aec_env("Quinta-v0")
    env.reset(options={"game": quinta_after([(9, 9)])})
    env.game.forfeit()
    env.step(0)
    assert env.rewards == {"player_0": 1, "player_1": -1}


def test_a_record_credits_the_opponent_with_no_move_that_was_made_by_hand(tmp_path):
    env = RecordGames(started("Quinta-v0", seat="second"), tmp_path / "games.jsonl")
    env.reset(seed=0)
    env.step(0)
    game = env.unwrapped.game
    for _ in range(3):
        game.undo()
    for point in (80, 79, 78):
        game.play(point)
    env.step(1)
    env.step(1)
    (record,) = read_records(tmp_path / "games.jsonl")
    assert record.opening_plies == 2
    assert [tactic is not None for tactic in record.tactics] == [False] * 6 + [True]


class Doorman(Drifter):
    """In the middle of a step, it starts a thread and notes whether that has had to wait."""

    job = thread = None

    def act(self, game):
        if job := self.job:
            self.job, self.thread = None, threading.Thread(target=job)
            self.thread.start()
            self.thread.join(0.02)
            self.waited = self.thread.is_alive()
        return super().act(game)


@pytest.mark.parametrize("form", ["single", "vector", "sb3"])
@pytest.mark.parametrize("call", ["step", "reset", "set_opponent", "action_masks", "undo"])
def test_another_thread_waits_for_a_step_to_end(form, call):
    make = {"single": gymnasium.make, "vector": gymnasium.make_vec, "sb3": make_sb3_env}[form]
    doorman = Doorman()
    env = make("Quark-v0", opponent=doorman, seat="first").unwrapped
    env.reset()
    game = env.game if form == "single" else env.games[0]
    action = np.zeros(32 if form == "single" else (1, 32), int)
    by_name = env.env_method if form == "sb3" else lambda name, *args: getattr(env, name)(*args)
    doorman.job, plies = {
        "step": (lambda: env.step(action), 4),
        "reset": (env.reset, 0),
        "set_opponent": (lambda: by_name("set_opponent", ["novice", "random"]), 2),
        "action_masks": (lambda: by_name("action_masks"), 2),
        "undo": (game.undo, 1),
    }[call]
    env.step(action)
    doorman.thread.join()
    assert (doorman.waited, game.plies) == (True, plies)
