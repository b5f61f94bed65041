"""Set KILLS=1000 to try every moment."""

import csv
import json
import multiprocessing
import os
import random
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pytest

from quintaquark.arena import tournament
from quintaquark.baselines import load_player
from quintaquark.games import Quinta, UsageError
from quintaquark.train import train
from quintaquark.train.config import load_config
from tests.arena.support import untimed
from tests.robustness.mishaps import (
    REFUSED,
    exit_code,
    fill_disk,
    kill,
    operations_of,
    prepare_parent,
)
from tests.robustness.support import KEPT, SHORT, skip_slow_parts
from tests.train.conftest import TINY

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs SIGKILL and a safe fork")

KILLS = int(os.environ.get("KILLS", 20))
_PPO = {"device": "cpu", "steps": 128, "imitation.steps": 64, "ppo.n_steps": 4, "env.size": 9}
_RISK = {"steps": 64, "risk.max_turns": 2, "risk.opening_plies": 0, "risk.parts": 1}
_RISK |= {"risk.replay": 64, "risk.batch_size": 32}
RECIPES = {
    "ppo": ("quinta", TINY | _PPO),
    "league": (KEPT / "league-run/config.toml", SHORT["league-run"]),
    "zero": (KEPT / "zero-run/config.toml", SHORT["zero-run"]),
    "risk": ("quark-risk", _RISK | {"device": "cpu", "threads": 1, "checkpoints": 2}),
}


@pytest.fixture(scope="module")
def in_parent():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), prepare_parent) as parent:
        yield lambda *call: parent.submit(*call).result()


def resumed_folders(work, place, mishap, count):
    """Folders whose `work` was stopped, at `count` random moments and more, and then repeated."""
    events = operations_of(work, place / "unbroken")
    renames = [moment for moment, event in enumerate(events) if event == "os.rename"]
    # Before the first file nothing says whose folder it is. After the last, nothing is written.
    moments = range(renames[-1] + 1 if mishap is kill else renames[-2])
    chosen = random.Random(place.name).sample(moments, min(count, len(moments)))
    for moment in {renames[0], *chosen}:
        folder = place / f"stopped at {moment}"
        code = exit_code(work, folder, mishap, moment)
        assert code == (-signal.SIGKILL if mishap is kill else REFUSED), folder
        work(folder)
        assert not list(folder.rglob(".*.*")), f"scratch files are left in {folder}"
        yield folder


def train_on(recipe, folder):
    config, settings = RECIPES[recipe]
    train(config, folder, settings=settings, resume=folder.exists(), quiet=True)


def logged_steps(run):
    with (run / "metrics.csv").open() as file:
        return [row["steps"] for row in csv.DictReader(file)]


def stop_training(recipe, place, mishap, count):
    config, game = (
        load_config(*RECIPES[recipe]),
        "quark" if recipe in ("league", "risk") else "quinta",
    )
    for run in resumed_folders(partial(train_on, recipe), place, mishap, count):
        facts = json.loads((run / "run.json").read_text())
        assert (facts["finished"], str(facts["steps"])) == (True, logged_steps(run)[-1]), run
        if recipe == "risk":  # its steps are plies, and a resumed run plays other games
            assert config.steps <= facts["steps"] < config.steps + 32, run
        else:
            assert logged_steps(run) == logged_steps(place / "unbroken"), run
        checkpoints = sorted(run.glob("checkpoints/*"))
        hashes = [load_player(folder, game).weights_hash for folder in [*checkpoints, run]]
        assert len(checkpoints) == len(set(hashes)) == config.checkpoints, run
        assert hashes[-1] == hashes[-2], run


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES)
def test_killed_training_resumes_and_lacks_nothing(recipe, in_parent, tmp_path):
    in_parent(stop_training, recipe, tmp_path, kill, -(-KILLS // len(RECIPES)))


@pytest.mark.slow
def test_so_does_training_that_filled_the_disk(in_parent, tmp_path):
    in_parent(stop_training, "ppo", tmp_path, fill_disk, KILLS // 5)


def play_on(folder):
    tournament(Quinta(9), ["random", "novice", "advanced"], 20, 1, folder)


def outcome(folder):
    results = untimed(json.loads((folder / "results.json").read_text()))
    names = sorted(path.name for path in folder.glob("[a-z]*"))
    return names, results, (folder / "games.jsonl").read_bytes()


def stop_tournaments(place, mishap, count):
    for folder in resumed_folders(play_on, place, mishap, count):
        assert outcome(folder) == outcome(place / "unbroken"), folder


@pytest.mark.slow
def test_a_killed_tournament_resumes_to_the_unbroken_result(in_parent, tmp_path):
    in_parent(stop_tournaments, tmp_path, kill, KILLS)


@pytest.mark.slow
def test_so_does_a_tournament_that_filled_the_disk(in_parent, tmp_path):
    in_parent(stop_tournaments, tmp_path, fill_disk, KILLS // 5)


def test_a_run_that_diverges_keeps_its_last_good_weights(tmp_path, monkeypatch):
    skip_slow_parts(monkeypatch)
    config, settings = RECIPES["league"]
    with pytest.raises(UsageError, match=r"diverged.* step 64: .*learning_rate"):
        train(config, tmp_path, settings=settings | {"ppo.learning_rate": 1e30}, quiet=True)
    [checkpoint] = tmp_path.glob("checkpoints/*")
    assert (
        load_player(tmp_path, "quark").weights_hash == load_player(checkpoint, "quark").weights_hash
    )
