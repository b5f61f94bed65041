"""What only another process can show. Each costs a second or more, so they are few."""

import multiprocessing
import subprocess
import sys

import gymnasium
import pytest

from tests.envs.support import IDS, SHORT, plain, rollout, vector_rollout


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_environments_in_mid_game_go_on_in_a_child_process(method):
    singles = [gymnasium.make(id, **SHORT[id]) for id in IDS]
    # These start their threads here, and a forked child must not wait for those.
    vectors = [gymnasium.make_vec(id, 4, threads=2, **SHORT[id]) for id in IDS]
    jobs = [(rollout, env) for env in singles] + [(vector_rollout, envs) for envs in vectors]
    for play, env in jobs:
        env.reset(seed=0)
        play(env, 15)
    with multiprocessing.get_context(method).Pool(1) as pool:
        for play, env in jobs:
            there = pool.apply_async(play, (env, 15)).get(timeout=300)
            assert plain(there) == plain(play(env, 15))


# Numba itself imports SciPy's top level, to check its version. Any real use brings scipy.special.
WITHOUT_EXTRAS = f"""
import sys

sys.modules.update(dict.fromkeys(["sb3_contrib", "stable_baselines3", "pettingzoo", "minari"]))
import gymnasium

for id in {IDS}:
    for env in gymnasium.make("quintaquark:" + id, render_mode="ansi"), gymnasium.make_vec(id, 2):
        env.reset(seed=0)
        env.step(env.action_space.sample())
        env.render()
print(*sorted({{"torch", "pygame", "scipy.special", "matplotlib", "pydantic"}} & set(sys.modules)))

from quintaquark import arena, envs

def collect(game):
    arena.collect(game, "random", 1, "random-v0")

for call in envs.make_sb3_env, envs.make_aec_env, collect:
    try:
        call("quinta")
    except ImportError as error:
        print(error)
"""


def test_stepping_imports_nothing_heavy_and_a_missing_extra_is_named(tmp_path):
    command = [sys.executable, "-c", WITHOUT_EXTRAS]
    heavy, *refusals = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert heavy == ""
    for refusal, extra in zip(refusals, ["train", "pettingzoo", "minari"], strict=True):
        assert f"needs the {extra} extra: run pip install" in refusal
