import copy
import functools
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode
from gymnasium.wrappers import vector as wrappers

from quintaquark.baselines.spaces import by_key
from quintaquark.games import UsageError
from tests.envs.support import (
    BATCHED,
    IDS,
    SHORT,
    TENSORS_ONLY,
    UNBATCHED,
    BatchDrifter,
    every_id,
    legal_actions,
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
@every_mode
def test_masks_in_observations_and_numeric_infos_equal_sync_vector_env(id, mode):
    options = {"opponent": ["novice", "random"], **TENSORS_ONLY}
    ours, theirs = native(id, mode, **options), synchronous(id, mode, **options)
    assert ours.observation_space == theirs.observation_space
    assert plain(run(ours, 16)) == plain(run(theirs, 16))


@every_mode
@pytest.mark.parametrize(("id", "limit"), [("Quinta-v0", 5), ("Quark-v0", 3), ("Quark-v0", 5)])
def test_max_episode_steps_equals_the_time_limit_wrapper(id, limit, mode):
    ours, theirs = (make(id, mode, max_episode_steps=limit) for make in (native, synchronous))
    results = run(ours, 14)
    assert plain(results) == plain(run(theirs, 14))
    assert any(result[3].any() for result in results if len(result) == 5)


@pytest.mark.parametrize("make", [native, synchronous])
def test_attributes_are_set_and_read_as_on_sync_vector_env(make):
    envs = make("Quinta-v0", count=2, seat="first", max_episode_steps=9)
    envs.set_attr("level", [3, 4])
    envs.set_attr("label", "mine")
    assert (envs.get_attr("level"), envs.get_attr("label")) == ((3, 4), ("mine", "mine"))
    spec = envs.get_attr("spec")[1]
    assert (spec.id, spec.max_episode_steps) == ("Quinta-v0", 9)
    assert spec.kwargs == {"size": 9, "seat": "first"}
    envs.reset(seed=4)
    assert envs.get_attr("np_random_seed") == (4, 5)
    with pytest.raises(ValueError, match="2"):
        envs.set_attr("level", [1, 2, 3])
    with pytest.raises(AttributeError, match="side"):
        envs.set_attr("side", 1)


@pytest.mark.parametrize("seed", [None, 3, [5, None, 1, None, 8]])
def test_np_random_seed_replays_the_run(seed):
    envs, other = (native("Quinta-v0", opening_plies=4) for _ in range(2))
    first = run(envs, 12, seed)
    assert plain(run(other, 12, envs.np_random_seed)) == plain(first)


@every_id
def test_the_action_space_samples_under_the_masks(id):
    envs = native(id, illegal="raise", mask="observation")
    observations, infos = envs.reset(seed=0)
    envs.action_space.seed(0)
    seen = set()
    for step in range(12):
        masks = observations["action_mask"]
        actions = envs.action_space.sample(masks if step % 2 else infos["action_mask"])
        assert actions in envs.action_space
        assert (np.take_along_axis(masks, actions[..., None], -1)[..., 0] == masks.any(-1)).all()
        seen.update(actions.ravel().tolist())
        observations, *_, infos = envs.step(actions)
    assert len(seen) >= 4


def test_new_weights_hold_from_the_next_episode_of_the_chosen_environments():
    envs = native("Quinta-v0", opponent={"random": 1, "novice": 0, UNBATCHED: 0})
    envs.reset(seed=0)
    envs.set_opponent_weights([0, 3, 0], indices=[1, 3])
    envs.set_opponent_weights(np.array([0, 0, 0.5]), indices=[3, 4])
    assert envs.call("opponent_weights")[1] == [("random", 0), ("novice", 1), (UNBATCHED, 0)]
    occupied = np.full(COUNT, 40)
    assert envs.step(occupied)[4]["opponent"].tolist() == ["random"] * COUNT
    envs.reset()
    met = envs.step(occupied)[4]["opponent"].tolist()
    assert met == ["random", "novice", "random", UNBATCHED, UNBATCHED]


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
        (lambda envs: envs.set_opponent_weights([1, 2]), "1 players, not 2"),
        (lambda envs: envs.set_opponent_weights([float("nan")]), "0 or more"),
        (lambda envs: envs.set_opponent_weights([0]), "above 0"),
        (lambda envs: envs.set_opponent_weights({"advanced": 1}), "a list"),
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


@every_id
@every_mode
def test_without_copies_the_arrays_are_reused_and_nothing_else_changes(id, mode):
    usual, reusing = (native(id, mode, copy=flag, threads=2) for flag in (True, False))
    first = reusing.reset(seed=0)
    assert plain(first) == plain(usual.reset(seed=0))
    arrays = [*by_key(first[0]).values(), first[1]["action_mask"]]
    rng, kept = np.random.default_rng(0), []
    for _ in range(30):
        for array in arrays:
            array.fill(77)  # what a user writes there has no effect
        actions = legal_actions(usual.single_action_space, usual.action_masks(), rng)
        ours, theirs = reusing.step(actions), usual.step(actions)
        assert plain(ours) == plain(theirs)
        assert all(
            map(np.shares_memory, arrays, [*by_key(ours[0]).values(), ours[4]["action_mask"]])
        )
        kept.append([(*one[1:4], one[4].get("final_obs")) for one in (ours, theirs)])
        if mode == AutoresetMode.DISABLED and (ended := ours[2] | ours[3]).any():
            options = {"reset_mask": ended}
            assert plain(reusing.reset(options=options)) == plain(usual.reset(options=options))
    assert all(plain(ours) == plain(theirs) for ours, theirs in kept)
    assert "copy" not in reusing.get_attr("spec")[0].kwargs


@pytest.mark.parametrize("size", range(7, 26, 2))
def test_planes_and_masks_end_where_the_board_does(size):
    """They are written 64 points at a time, next to the other games' rows."""
    envs = gymnasium.make_vec("Quinta-v1", COUNT, size=size, opponent="random", threads=2)
    planes, infos = envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(size * size // 3):
        planes, *_, infos = envs.step(envs.action_space.sample(infos["action_mask"]))
        for game, side, own, mask in zip(
            envs.games, envs.get_attr("side"), planes, infos["action_mask"], strict=True
        ):
            assert (own[0] - own[1] == game.board * (1 - 2 * side)).all()
            assert (np.minimum(np.roll(game.pairs, side), 5) == own[2:].T).all()
            assert (mask == (game.board.ravel() == 0) * (not game.over)).all()
