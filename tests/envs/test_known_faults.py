"""Faults that other game environments have shipped, one test each."""

import copy
import pickle

import gymnasium
import numpy as np
import pygame
import pytest
from gymnasium.vector import AutoresetMode
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

from quintaquark.arena import benchmark
from quintaquark.baselines import load_player
from quintaquark.envs import RandomSymmetry, make_sb3_env
from quintaquark.games import Batch, Quark, Quinta, make_game
from tests.envs.support import (
    CHECKPOINTS,
    IDS,
    SHORT,
    every_id,
    finish,
    legal_actions,
    plain,
    rollout,
    row_of,
)
from tests.reference.positions import quinta_after, state_of

every_seat = pytest.mark.parametrize("seat", ["first", "second"])


@every_seat
@pytest.mark.parametrize("id", IDS[:2])
@pytest.mark.parametrize(
    ("agent", "opponent", "expected"), [("advanced", "random", 1), ("random", "advanced", -1)]
)
def test_the_reward_has_the_right_sign_from_either_seat(id, seat, agent, opponent, expected):
    env = gymnasium.make(id, seat=seat, opponent=opponent).unwrapped
    env.reset(seed=0)
    player = load_player(agent, env.game)
    steps = finish(env, lambda: Batch(env.game, 1).actions_for([player.act(env.game)])[0])
    assert [step[1] for step in steps] == [0] * (len(steps) - 1) + [expected]
    assert (env.game.winner == ["first", "second"].index(seat)) == (expected == 1)


def with_extra_piece(id, square):
    """A position whose mover has a piece on `square`, and whose foe moved last."""
    if id == "Quinta-v0":
        return quinta_after([(9, 9), (9, 8), square, (9, 10)])
    board = Quark(layout="hunt").board
    board[square] = 4
    return Quark(board)


@pytest.mark.parametrize("id", IDS[:2])
def test_the_observation_lies_as_the_picture_does(id):
    """A piece is put further right, then further down: a mirror or a transposition would show."""
    env = gymnasium.make(id, render_mode="rgb_array")
    frames = []
    for square in [(1, 2), (1, 13), (14, 2)]:
        observation, _ = env.reset(options={"game": with_extra_piece(id, square)})
        planes = observation if id == "Quinta-v0" else observation["planes"]
        assert planes[0][square] > 0 == planes[1][square]
        frames.append(env.render())
    places = []
    for own, one, other in [(0, 1, 2), (1, 0, 2), (2, 0, 1)]:
        unique = (frames[own] != frames[one]) & (frames[own] != frames[other])
        places.append(np.median(np.argwhere(unique.any(axis=2)), axis=0))
    (down, right), (more_down, more_right) = places[1] - places[0], places[2] - places[0]
    assert right > 200 > 10 > abs(down)
    assert more_down > 200 > 10 > abs(more_right)


def test_blue_sees_the_board_turned_round_and_not_mirrored():
    board, facings = np.zeros((2, 16, 16), int)
    board[1, 2], facings[1, 2], board[10, 5], facings[10, 5] = -8, 1, 2, 0
    env = gymnasium.make("Quark-v0", actions="face")
    observation, _ = env.reset(options={"game": Quark(board, facings, mover=1)})
    assert observation["pieces"][0].tolist() == [8, 14, 13, 3]
    assert observation["planes"][:, 14, 13].tolist() == [8, 0, 4, 0]
    assert observation["planes"][:, 5, 10].tolist() == [0, 2, 0, 3]
    observation = env.step(np.ones(32, int))[0]
    assert observation["pieces"][0].tolist() == [8, 14, 14, 1]
    assert env.unwrapped.game.board[1, 1] == -8


FULL_BOARDS = {
    "five": """D4 A7 E5 E1 B7 F3 A6 A3 D1 A5 B3 F7 A4 D2 G7 A2 E3 B4 G6 C7 B6 G3 D3 F5 C6
        E6 C3 B1 E2 C1 G2 D7 D6 G1 G5 A1 C4 F6 B2 B5 D5 G4 F2 C2 F4 F1 E4 E7 C5""",
    "full": """D4 E1 E6 A6 A4 F4 E4 E3 E5 F3 G6 B6 G3 C2 C6 A7 F7 B5 D6 C1 A3 B4 E2 B1 D7
        C5 B2 G1 D2 D5 G2 A5 C4 B7 E7 D3 F2 F6 D1 F1 C7 G5 C3 G7 A2 A1 G4 F5 B3""",
}


@pytest.mark.parametrize(("ending", "reward"), [("five", 1), ("full", 0)])
def test_a_win_on_the_last_empty_point_is_not_a_draw(ending, reward):
    game = Quinta(7)
    *moves, last = map(game.parse_move, FULL_BOARDS[ending].split())
    for move in moves:
        game.play(move)
    env = gymnasium.make("Quinta-v0", size=7)
    assert env.reset(options={"game": game})[1]["action_mask"].sum() == 1
    _, *result, info = env.step(last)
    assert (*result, info["ending"]) == (reward, True, False, ending)


def test_a_long_evaluation_of_deterministic_players_is_not_two_games():
    assert benchmark("quinta", "novice", games=1000).distinct_games > 950
    assert benchmark("quinta", "advanced", games=1000, opening_plies=0).distinct_games < 950


@every_id
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP, "sb3"])
def test_nothing_is_stale_after_an_autoreset(id, mode):
    options = {**SHORT[id], "opening_plies": 1}
    if mode == "sb3":
        envs = make_sb3_env(id, 3, seed=0, **options)
        space, _ = envs.action_space, envs.reset()
    else:
        envs = gymnasium.make_vec(id, 3, autoreset_mode=mode, **options)
        space, _ = envs.single_action_space, envs.reset(seed=0)
    engine, rng, restarts = envs._engine, np.random.default_rng(0), 0
    for _ in range(30):
        before = envs.games.plies
        observations, *_, infos = envs.step(legal_actions(space, engine.action_masks(), rng))
        masks = envs.env_method("action_masks") if mode == "sb3" else infos["action_mask"]
        restarts += np.sum(envs.games.plies < before)
        for slot, (game, side) in enumerate(zip(envs.games, envs.get_attr("side"), strict=True)):
            observation, mask = game.observe(side, envs.get_attr("encoding")[0])
            assert plain(row_of(observations, slot)) == plain(observation)
            assert np.array_equal(masks[slot], mask)
    assert restarts


@every_seat
@pytest.mark.parametrize("id", IDS[1:])
@pytest.mark.parametrize("max_turns", [1, 130])
def test_the_observation_stays_in_its_space_at_the_turn_limit(id, seat, max_turns):
    env = gymnasium.make(id, layout="hunt", opponent="random", seat=seat, max_turns=max_turns)
    first, _ = env.reset(seed=0)
    last, _, _, truncated, _ = finish(env, lambda: np.zeros(env.action_space.shape, int))[-1]
    assert (first["turns_left"], last["turns_left"], truncated) == (max_turns, 0, True)
    assert first in env.observation_space
    assert last in env.observation_space


@every_id
def test_a_copy_keeps_the_position_and_shares_nothing(id):
    env = gymnasium.make(id, opening_plies=4)
    env.reset()
    rollout(env, 1)
    position = state_of(env.unwrapped.game)
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    env.reset()
    assert [state_of(twin.unwrapped.game) for twin in twins] == [position] * 2


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:.*not of the same type")
def test_masks_are_not_lost_in_a_subprocess_or_in_evaluation():
    """On these crowded boards about one unmasked action in three would raise."""
    options = {"size": 7, "opening_plies": 16, "illegal": "raise"}
    forked = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    envs = make_vec_env("Quinta-v0", 2, wrapper_class=RandomSymmetry, env_kwargs=options, **forked)
    try:
        envs.env_method("set_opponent", "random")
        evaluation = make_sb3_env("Quinta-v0", 2, seed=0, **options)
        callback = MaskableEvalCallback(evaluation, eval_freq=16, n_eval_episodes=10, verbose=0)
        model = MaskablePPO("MlpPolicy", envs, n_steps=16, batch_size=32, n_epochs=1, seed=0)
        model.learn(32, callback=callback)
    finally:
        envs.close()
    assert -1 <= callback.last_mean_reward <= 1


#: For each checkpoint, when it was saved: its value, and the spread of its probabilities.
ASSESSMENTS = {
    "quinta": (0.50834, 0.0061141),
    "quark": (0.023445, 0.019038),
    "quark-grid": (-0.30331, 0.038861),
}


@pytest.mark.parametrize("name", ASSESSMENTS)
def test_a_checkpoint_of_the_first_format_still_loads_and_thinks_the_same(name):
    game = make_game(name.partition("-")[0])
    classic = load_player("advanced", game)
    for _ in range(14):
        game.play(classic.act(game))
    probabilities, value = load_player(CHECKPOINTS / name, game).assess(game)
    spread = probabilities[(probabilities > 0) & (probabilities < 1)].std()
    assert (value, spread) == pytest.approx(ASSESSMENTS[name], rel=1e-3)


def test_human_rendering_keeps_serving_the_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    env = gymnasium.make("Quinta-v0", render_mode="human")
    env.metadata["render_fps"] = 1000
    env.reset(seed=0)
    screen = env.unwrapped._engine.renderer._screen
    assert not screen.closed
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    rollout(env, 1)
    assert screen.closed
    assert len(rollout(env, 2)) == 2
    env.close()
