import copy
import functools
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode
from gymnasium.wrappers import vector as wrappers

from quintaquark.games import UsageError
from tests.envs.support import (
    BATCHED,
    IDS,
    SHORT,
    UNBATCHED,
    BatchDrifter,
    every_id,
    plain,
    vector_rollout,
)
from tests.reference.positions import quinta_after

COUNT = 5
OPPONENTS = {
    "classic": "advanced",
    "unbatched": UNBATCHED,
    "batched": BATCHED,
    "pool": {"novice,epsilon=0.2": 2, "random": 1, UNBATCHED: 1, f"{BATCHED},epsilon=0.5": 1},
}
every_mode = pytest.mark.parametrize("mode", AutoresetMode)


def native(id, mode=AutoresetMode.NEXT_STEP, count=COUNT, **options):
    return gymnasium.make_vec(id, count, autoreset_mode=mode, **SHORT[id] | options)


def synchronous(id, mode=AutoresetMode.NEXT_STEP, count=COUNT, **options):
    return gymnasium.make_vec(id, count, "sync", {"autoreset_mode": mode}, **SHORT[id] | options)


def run(envs, steps=30, seed=3):
    return [envs.reset(seed=seed), *vector_rollout(envs, steps)]


@every_id
@every_mode
@pytest.mark.parametrize("opponent", OPPONENTS)
def test_the_native_form_equals_sync_vector_env(id, mode, opponent):
    options = {"opponent": OPPONENTS[opponent], "opening_plies": 2, "reward": "material"}
    ours, theirs = native(id, mode, **options), synchronous(id, mode, **options)
    assert type(ours).__name__ == id.replace("-v0", "VectorEnv")
    assert ours.metadata["autoreset_mode"] == mode
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    assert plain(run(ours, 20)) == plain(run(theirs, 20))


@every_id
def test_results_do_not_depend_on_threads(id):
    runs = [
        run(native(id, count=23, threads=n, opponent=OPPONENTS["pool"]), 15) for n in (1, 2, 5, 40)
    ]
    assert all(plain(other) == plain(runs[0]) for other in runs[1:])


@every_mode
def test_partial_resets_seeds_positions_and_new_opponents_equal_sync_vector_env(mode):
    def script(envs):
        some, position = np.arange(COUNT) % 2 == 0, quinta_after([(4, 4), (0, 0), (1, 1)], 9)
        results = run(envs, 12, seed=[7, 1, 7, 2**40, 0])
        results.append(envs.reset(seed=11, options={"reset_mask": some}))
        results.append(envs.reset(options={"reset_mask": ~some, "game": position}))
        results += [envs.call("set_opponent", ["random", "novice"]), envs.get_attr("side")]
        return plain([*results, *vector_rollout(envs, 30), envs.reset()])

    assert script(native("Quinta-v0", mode)) == script(synchronous("Quinta-v0", mode))


@every_id
@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))]
)
def test_a_copy_in_mid_game_goes_on_identically(id, duplicate):
    envs = native(id, opponent=OPPONENTS["pool"], threads=2)
    run(envs, 13)
    assert plain(vector_rollout(duplicate(envs), 15)) == plain(vector_rollout(envs, 15))


def test_a_batched_opponent_is_asked_once_a_step():
    opponent = BatchDrifter()
    envs = native("Quark-v0", count=16, opponent=opponent, seat="first")
    envs.reset(seed=0)
    for _ in range(3):
        envs.step(envs.action_space.sample())
    assert opponent.calls == 3


def test_set_opponent_reaches_the_chosen_environments():
    envs = native("Quinta-v0", opponent="random")
    envs.set_opponent("novice", [1, 3])
    envs.reset(seed=0)
    infos = envs.step(np.full(COUNT, 40))[4]
    assert infos["opponent"].tolist() == ["random", "novice", "random", "novice", "random"]


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        (lambda envs: envs.step([0]), r"shape \(5,\)"),
        (lambda envs: envs.step([0, 0, 0, 0, 81]), "out of range"),
        (lambda envs: envs.step([0, 0, 0, 0, 40]), "game 4: illegal move"),
        (lambda envs: envs.reset(seed=[1, 2]), "list of 5"),
        (lambda envs: envs.reset(seed=[1, 2, 3, 4, -5]), "seed"),
        (lambda envs: envs.reset(options={"reset_mask": np.ones(COUNT, int)}), "bool array"),
        (lambda envs: envs.set_opponent("novice", [COUNT]), "no such slots"),
    ],
)
def test_a_mistake_changes_nothing(mistake, reason):
    envs, untouched = (native("Quinta-v0", illegal="raise") for _ in range(2))
    for each in (envs, untouched):
        each.reset(seed=0)
    with pytest.raises(UsageError, match=reason):
        mistake(envs)
    assert plain(envs.step([0] * COUNT)) == plain(untouched.step([0] * COUNT))
    assert plain(envs.reset()) == plain(untouched.reset())


def test_with_autoreset_disabled_a_finished_episode_must_be_reset():
    envs = native("Quinta-v0", "Disabled")
    envs.reset(seed=0)
    envs.step([0, 0, 40, 0, 0])
    with pytest.raises(gymnasium.error.ResetNeeded, match=r"\[2\]"):
        envs.step([1] * COUNT)


WRAPPERS = [
    wrappers.DictInfoToList,
    wrappers.FlattenObservation,
    wrappers.NormalizeReward,
    lambda envs: wrappers.ClipReward(envs, -0.5, 0.5),
    lambda envs: wrappers.NormalizeObservation(wrappers.FlattenObservation(envs)),
    wrappers.RecordEpisodeStatistics,
]


@pytest.mark.parametrize("id", IDS[:2])
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_the_standard_wrappers_see_no_difference(id, wrap):
    runs = [run(wrap(make(id)), 12) for make in (native, synchronous)]
    for *_, infos in [*runs[0], *runs[1]]:
        if "episode" in infos:
            del infos["episode"]["t"]
    assert plain(runs[0]) == plain(runs[1])


@pytest.mark.parametrize("render_mode", ["ansi", "rgb_array"])
@pytest.mark.parametrize("id", IDS[:2])
def test_render_gives_each_environments_frame(id, render_mode):
    ours, theirs = (make(id, count=2, render_mode=render_mode) for make in (native, synchronous))
    for envs in (ours, theirs):
        envs.reset(seed=0)
    assert plain(ours.render()) == plain(theirs.render())


def make_single(id):
    return gymnasium.make(f"quintaquark:{id}", **SHORT[id])


@pytest.mark.filterwarnings("ignore:.*fork")
@every_id
def test_forked_processes_equal_the_native_form(id):
    theirs = AsyncVectorEnv([functools.partial(make_single, id)] * 2, context="fork")
    try:
        assert plain(run(theirs)) == plain(run(native(id, count=2)))
    finally:
        theirs.close()
