"""`QuarkTeam-v0` against a plain reference, and as a PettingZoo parallel environment."""

import copy
import warnings

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import parallel_api_test, parallel_seed_test

from quintaquark.envs import make_parallel_env, make_sb3_env
from quintaquark.games import Quark, UsageError
from tests.envs.support import BATCHED, plain
from tests.reference import quark as reference
from tests.reference.positions import examples, pieces_of, quark_from, quark_games
from tests.reference.quark import LEFT, RIGHT, UP, Piece

SMALL = {"layout": "random", "pieces": 8, "max_turns": 40}


def seen_by(side, pieces):
    """A position as that side sees it, with that side as side 0."""
    return {
        ((15 - row, 15 - col) if side else (row, col)): piece._replace(side=int(piece.side != side))
        for (row, col), piece in pieces.items()
    }


def plain_observation(pieces, radius):
    span = 2 * radius + 1
    views, rows = np.zeros((32, 3, span, span), np.int8), np.zeros((32, 3), np.int8)
    for (row, col), piece in pieces.items():
        if piece.side:
            continue
        rows[piece.slot] = piece.strength, row, col
        for y, x in np.ndindex(span, span):
            at = row + y - radius, col + x - radius
            if at in pieces:
                views[piece.slot, pieces[at].side, y, x] = pieces[at].strength
            elif not reference.is_empty(pieces, at):
                views[piece.slot, 2, y, x] = 1
    return {"views": views, "pieces": rows, "alive": (rows[:, 0] > 0).astype(np.int8)}


def plain_rewards(before, action, after, start):
    totals = [sum(p.strength for p in start.values() if p.side == side) for side in (0, 1)]
    survivors, rewards = {(p.side, p.slot) for p in after.values()}, np.zeros(32)
    ours = {at: piece for at, piece in before.items() if piece.side == 0}
    for square, fallen in before.items():
        if (fallen.side, fallen.slot) in survivors:
            continue
        if fallen.side == 0:
            rewards[fallen.slot] -= fallen.strength / totals[0]
            continue
        attackers = [p for at, p in ours.items() if reference.faced(at, action[p.slot]) == square]
        for attacker in attackers:
            share = attacker.strength / sum(one.strength for one in attackers)
            rewards[attacker.slot] += share * fallen.strength / totals[1]
    return rewards


@examples(60)
@given(quark_games(), st.sampled_from([1, 2, 4, 7, 8, 15]), st.sampled_from(["advanced", BATCHED]))
def test_it_is_quark_with_the_views_and_rewards_of_the_reference(drawn, radius, opponent):
    position, rng = drawn
    options = {"opponent": opponent, "reward": "material"}
    team = gymnasium.make("QuarkTeam-v0", radius=radius, **options).unwrapped
    whole = gymnasium.make("Quark-v0", actions="face", **options).unwrapped
    observation, info = team.reset(seed=0, options={"game": position})
    expected = whole.reset(seed=0, options={"game": position})[0]
    assert not info["piece_rewards"].any()
    start = before = seen_by(team.side, pieces_of(position))
    while True:
        clock = {"turns_left": expected["turns_left"]}
        assert plain(observation) == plain(plain_observation(before, radius) | clock)
        if "ending" in info:
            break
        action = rng.integers(4, size=32)
        observation, *outcome, info = team.step(action)
        expected, *expected_outcome, expected_info = whole.step(action)
        after, rewards = seen_by(team.side, pieces_of(team.game)), info.pop("piece_rewards")
        assert plain([outcome, info]) == plain([expected_outcome, expected_info])
        assert team.game.notation == whole.game.notation
        assert rewards == pytest.approx(plain_rewards(before, action, after, start), abs=1e-12)
        won = {team.side: 1, None: 0}.get(team.game.winner, -1)
        assert rewards.sum() + won == pytest.approx(outcome[0])
        before = after


def test_a_resigned_game_credits_no_capture():
    env = gymnasium.make("QuarkTeam-v0").unwrapped
    env.reset(options={"game": quark_from({(5, 5): Piece(0, 8), (4, 5): Piece(1, 1)})})
    env.game.forfeit()
    _, reward, terminated, _, info = env.step(np.full(32, UP))
    assert (reward, terminated, info["piece_rewards"].any()) == (-1, True, False)


def test_sb3s_last_info_keeps_the_piece_rewards_of_the_episode_that_ended():
    board = quark_from({(5, 4): Piece(0, 4), (5, 6): Piece(0, 1), (5, 5): Piece(1, 4)}).board
    envs = make_sb3_env("QuarkTeam-v0", 2, board=board, seat="first", radius=1)
    envs.reset()
    _, _, dones, infos = envs.step(np.tile([RIGHT, LEFT], (2, 16)))
    assert dones.all()
    assert [info["piece_rewards"][:3].tolist() for info in infos] == [[0.8, 0.2, 0]] * 2
    assert not envs.reset_infos[0]["piece_rewards"].any()


@pytest.mark.parametrize("radius", [0, 16, 2.5, None])
def test_a_radius_out_of_range_is_refused(radius):
    with pytest.raises(UsageError, match=r"radius must be .*1 to 15"):
        gymnasium.make("QuarkTeam-v0", radius=radius)


def test_only_the_team_takes_a_radius():
    with pytest.raises(TypeError, match="unexpected keyword argument 'radius'"):
        gymnasium.make("Quark-v0", radius=3)


@pytest.mark.parametrize(
    "options",
    [
        {"max_turns": 20},
        {**SMALL, "reward": "piece", "radius": 2, "mask": "observation", "info": "numeric"},
        {"layout": "hunt", "seat": "second", "max_turns": 9, "at_limit": "adjudicate"},
    ],
)
def test_pettingzoos_tests_pass_without_a_warning(options):
    with warnings.catch_warnings(action="error"):
        parallel_api_test(make_parallel_env(**options))
        parallel_seed_test(lambda: make_parallel_env(**options))


@pytest.mark.parametrize("reward", ["outcome", "material", "piece"])
@pytest.mark.parametrize(("max_turns", "ending"), [(12, "limit"), (200, "elimination")])
def test_each_agent_gets_its_part_of_the_teams_step(reward, max_turns, ending):
    options = SMALL | {"max_turns": max_turns, "seat": "second"}
    env, rng = make_parallel_env("QuarkTeam-v0", reward=reward, **options), np.random.default_rng(0)
    team = gymnasium.make("QuarkTeam-v0", reward=reward.replace("piece", "outcome"), **options)
    env.reset(seed=3)
    team.reset(seed=3)
    assert env.agents == env.possible_agents == [f"piece_{slot}" for slot in range(8)]
    deaths = 0
    while env.agents:
        slots, action = {one: int(one[6:]) for one in env.agents}, rng.integers(4, size=32)
        results = env.step({agent: action[slot] for agent, slot in slots.items()})
        seen, paid, terminated, truncated, info = team.step(action)
        assert all(list(result) == list(slots) for result in results)
        for agent, slot in slots.items():
            own, *outcome, _ = (result[agent] for result in results)
            expected = {"view": seen["views"][slot], "piece": seen["pieces"][slot]}
            assert plain(own) == plain(expected | {"turns_left": seen["turns_left"]})
            assert own in env.observation_space(agent)
            dead = not seen["alive"][slot]
            earned = info["piece_rewards"][slot] if reward == "piece" else paid
            assert outcome == [earned, terminated or dead, truncated and not dead]
            deaths += dead
        state, board = env.state(), np.rot90(team.unwrapped.game.board, 2)
        assert state in env.state_space
        assert np.array_equal(state[1] - state[0], board)
        assert (state[2] == seen["turns_left"]).all()
    assert deaths
    assert info["ending"] == ending


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda actions: list(actions.values()), "a dict by agent"),
        (lambda actions: {"piece_0": 0}, "piece_1 is alive but has no action"),
        (lambda actions: actions | {"red_0": 0}, "no agent 'red_0'"),
        (lambda actions: actions | {"piece_2": 4}, "piece_2's action must be 0, 1, 2 or 3"),
        (lambda actions: actions | {"piece_2": 1.0}, "piece_2's action must be 0, 1, 2 or 3"),
    ],
)
def test_bad_actions_are_refused_and_change_nothing(change, message):
    env = make_parallel_env(**SMALL)
    actions = dict.fromkeys(env.reset(seed=0)[0], 1)
    twin = copy.deepcopy(env)
    with pytest.raises(UsageError, match=message):
        env.step(change(actions))
    assert plain(env.step(actions)) == plain(twin.step(actions))


def test_a_position_with_more_pieces_than_agents_is_refused():
    env = make_parallel_env(**SMALL)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step({})
    with pytest.raises(UsageError, match="needs 32 agents, and the environment has 8"):
        env.reset(options={"game": Quark()})
    assert len(env.reset(options={"game": Quark(layout="hunt")})[0]) == 4
