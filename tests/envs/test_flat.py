"""`observation="flat"` shows what the usual observation does, in the documented layout."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, flatdim
from gymnasium.utils.env_checker import check_env

from quintaquark.envs import (
    RandomSymmetry,
    make_aec_env,
    make_parallel_env,
    make_sb3_env,
    transform_observation,
)
from quintaquark.games import UsageError
from tests.envs.support import SHORT, every_id, legal_actions, plain, rollout, vector_rollout

FLAT = {"observation": "flat"}


def documented(observation, space, game, side):
    """The flat observation, from the usual one and its space."""
    if game.name == "quinta":
        return np.float32([*observation[:2].ravel(), *observation[2:, 0, 0] / 5])
    part = {key: observation[key] / space[key].high for key in observation}
    if "views" in part:
        alive = part["alive"][:, None]
        columns = part["views"].reshape(32, -1), part["pieces"], alive, alive * part["turns_left"]
        return np.float32(np.hstack(columns).ravel())
    start, _ = game.at(0).observe(side)
    left = observation["planes"][:2].sum((1, 2)) / start["planes"][:2].sum((1, 2))
    return np.float32(
        [*part["planes"].ravel(), *part["pieces"].ravel(), *part["turns_left"], *left]
    )


@pytest.mark.parametrize(
    ("id", "options"),
    [
        *(("Quinta-v1", {"size": size}) for size in (7, 9, 19, 25)),
        ("Quark-v1", {"max_turns": 30}),
        ("QuarkGrid-v1", {"layout": "hunt", "max_turns": 20}),
        ("QuarkSequential-v1", {"layout": "random", "pieces": 3, "max_turns": 40}),
        *(("QuarkTeam-v1", {"max_turns": 20, "radius": radius}) for radius in (1, 4, 15)),
    ],
)
def test_the_layout_is_the_documented_one(id, options):
    usual, flat = gymnasium.make(id, **options), gymnasium.make(id, **options, **FLAT)
    space, rng, ended, seen = flat.observation_space, np.random.default_rng(0), True, set()
    assert space == Box(0, 1, space.shape, np.float32)
    for step in range(150):
        if ended:
            theirs, ours = (env.reset(seed=step) for env in (usual, flat))
        else:
            action = legal_actions(usual.action_space, theirs[-1]["action_mask"], rng)
            theirs, ours = (env.step(action) for env in (usual, flat))
        game, side = usual.unwrapped.game, usual.unwrapped.side
        expected = documented(theirs[0], usual.observation_space, game, side)
        assert plain(ours) == plain((expected, *theirs[1:]))
        assert ours[0] in space
        ended = len(ours) == 5 and any(ours[2:4])
        seen.add(sum(game.captures))
    assert max(seen) > 0


def test_no_flat_observation_is_as_long_as_a_flattened_one():
    quinta = [("Quinta-v1", {"size": size}) for size in range(7, 26, 2)]
    quark = [(f"Quark{form}-v1", {}) for form in ("", "Grid", "Sequential")]
    teams = [("QuarkTeam-v1", {"radius": radius}) for radius in range(1, 16)]

    def lengths(cases, **more):
        spaces = [gymnasium.make(id, **own, **more).observation_space for id, own in cases]
        for id, own in cases:
            if "radius" in own:
                env = make_parallel_env(id, layout="random", pieces=2, **own, **more)
                spaces.append(env.observation_space("piece_0"))
        return set(map(flatdim, spaces))

    for cases in (quinta, quark + teams):
        assert not lengths(cases, **FLAT) & (lengths(cases) | lengths(cases, mask="observation"))


@every_id
@pytest.mark.parametrize("mask", ["info", "observation"])
def test_every_kind_of_environment_shows_the_same(id, mask):
    options = SHORT[id] | FLAT | {"mask": mask}
    single = gymnasium.make(id, **options)
    check_env(single.unwrapped, skip_render_check=True)
    native = gymnasium.make_vec(id, 3, autoreset_mode="SameStep", threads=2, **options)
    theirs = gymnasium.make_vec(id, 3, "sync", {"autoreset_mode": "SameStep"}, **options)
    assert native.observation_space == theirs.observation_space
    assert plain(native.reset(seed=0)) == plain(theirs.reset(seed=0))
    native = pickle.loads(pickle.dumps(native))
    assert plain(vector_rollout(native, 30)) == plain(vector_rollout(theirs, 30))
    assert plain(make_sb3_env(id, 3, 0, **options).reset()) == plain(theirs.reset(seed=0)[0])

    observation, aec = single.reset(seed=0)[0], make_aec_env(id, **options)
    aec.reset(options={"game": single.unwrapped.game})
    seen = aec.last()[0]
    assert seen in aec.observation_space(aec.agent_selection)
    vector = observation["flat"] if mask == "observation" else observation
    assert plain(seen["observation"]) == plain(vector)


@pytest.mark.parametrize("seat", ["first", "second"])
def test_each_piece_sees_its_part_and_all_are_there_at_the_start(seat):
    options = {"layout": "hunt", "seat": seat, "max_turns": 6, **FLAT}
    team, env = gymnasium.make("QuarkTeam-v1", **options), make_parallel_env(**options)
    with pytest.raises(UsageError, match="reset"):
        env.step({})
    whole, seen = team.reset(seed=0)[0], env.reset(seed=0)[0]
    assert env.agents == env.possible_agents
    while env.agents:
        for agent, own in seen.items():
            assert own in env.observation_space(agent)
            assert plain(own) == plain(whole.reshape(32, -1)[int(agent.removeprefix("piece_"))])
        whole, seen = team.step(np.zeros(32, int))[0], env.step(dict.fromkeys(env.agents, 0))[0]
    assert env.step({}) == ({},) * 5
    with pytest.raises(UsageError, match="reset"):
        env.step({"piece_0": 0})


@pytest.mark.parametrize("symmetry", range(8))
def test_a_symmetry_moves_the_stones_and_leaves_the_pairs(symmetry):
    runs = []
    for options in ({}, FLAT):
        env = RandomSymmetry(gymnasium.make("Quinta-v1", size=7, **options), symmetry)
        runs.append(np.array([result[0] for result in [env.reset(seed=0), *rollout(env, 40)]]))
    assert runs[0][:, 2:].any()
    symmetries = np.arange(len(runs[0])) % 8
    for usual, flat in (runs, [transform_observation(run, symmetries) for run in runs]):
        expected = [documented(planes, None, env.unwrapped.game, 0) for planes in usual]
        assert plain(flat) == plain(np.array(expected))
