"""What `--resume` applies, what it refuses, and what it keeps from the day that the run began."""

import json
import re
import shutil

import pytest

from quintaquark.games import UsageError
from quintaquark.train import train
from quintaquark.train.config import load_config
from quintaquark.train.resuming import resumed_config, stored_config
from tests.robustness.support import KEPT

MINE = 'extends = "quinta"\nsteps = 512\n[ppo]\ngamma = 0.5\nlearning_rate = 0.01\n'


@pytest.fixture
def file(tmp_path):
    """A user's config, beside a run that has begun with it."""
    path = tmp_path / "mine.toml"
    path.write_text(MINE)
    (tmp_path / "config.toml").write_text(load_config(path).to_toml())
    return path


def released(folder, recipe, edit=lambda text: text):
    """A run's config as 0.1.0 wrote it, when the recipe of that name was another."""
    text = (KEPT / recipe / "config.toml").read_text()
    (folder / "config.toml").write_text(edit(text))
    return folder


def test_a_budget_that_is_edited_in_the_file_takes_effect(file):
    file.write_text(MINE.replace("steps = 512", "minutes = 3\nthreads = 1"))
    config = resumed_config(file.parent, file, {})
    assert (config.steps, config.minutes, config.threads, config.ppo.gamma) == (None, 3, 1, 0.5)
    assert resumed_config(file.parent, file, {"steps": 9}).steps == 9
    assert resumed_config(file.parent, "quinta", {}) == stored_config(file.parent)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.01", "0.02", r"ppo.learning_rate = 0.01, not 0.02"),
        ("gamma = 0.5\n", "", r"ppo.gamma = 0.5, not 0.99"),
        ("[ppo]", "[curriculum]\n[ppo]", "env.opponent|curriculum"),
        ('"quinta"', '"quinta-cnn"', "a run of quinta, not of quinta-cnn"),
    ],
)
def test_any_other_edit_is_refused(old, new, cause, file):
    file.write_text(MINE.replace(old, new))
    with pytest.raises(UsageError, match=cause):
        resumed_config(file.parent, file, {})


def test_a_released_run_goes_on_under_its_own_settings_by_its_old_command(tmp_path):
    folder = released(tmp_path, "soap-run")
    before = load_config(folder / "config.toml")
    assert before.env.id == "Quinta-v0" != load_config("quinta").env.id
    settings = {"env.n_envs": before.env.n_envs, "imitation.steps": before.imitation.steps}
    assert resumed_config(folder, "quinta", settings) == before
    for other in ("quinta-cnn", "quinta-league", "quinta-zero", "quark"):
        with pytest.raises(UsageError, match=f"not of {other}"):
            resumed_config(folder, other, settings if "zero" not in other else {})


def test_a_new_run_names_the_version_of_each_shipped_player():
    pool = {"champion,nodes=0": 1, "ladder,level=3": 1, "./champion": 1}
    config = load_config("quinta", {"env.opponent": pool, "imitation.teacher": "Search,nodes=9"})
    assert list(config.env.opponent) == ["champion-v2,nodes=0", "ladder-v0,level=3", "./champion"]
    assert config.imitation.teacher == "search-v0,nodes=9"


@pytest.mark.parametrize(("overlap", "version"), [("", "v1"), ("overlap = false\n", "v2")])
def test_a_released_run_keeps_the_champion_that_it_began_with(overlap, version, tmp_path):
    def edit(text):
        text = re.sub(r'opponent = ".*"', 'opponent = "champion"', text)
        return re.sub(r"overlap = .*\n", "", text).replace("[ppo]\n", f"[ppo]\n{overlap}")

    folder = released(tmp_path, "soap-run", edit)
    steps = {"imitation.steps": stored_config(folder).imitation.steps}
    config = resumed_config(folder, "quinta", steps | {"env.opponent": "champion"})
    assert config.env.opponent == f"champion-{version}"
    with pytest.raises(UsageError, match=r"env\.opponent"):
        resumed_config(folder, "quinta", steps | {"env.opponent": "champion-v0"})


def test_a_released_leagues_rating_is_no_longer_called_elo(tmp_path):
    run = shutil.copytree(KEPT / "league-run", tmp_path / "run")
    old = (run / "metrics.csv").read_text().splitlines()
    kept = dict(zip(old[0].split(","), old[3].split(","), strict=True))
    train(run / "config.toml", run, resume=True, quiet=True)
    new = (run / "metrics.csv").read_text().splitlines()
    found = dict(zip(new[0].split(","), new[3].split(","), strict=True))
    assert kept["elo"] and (found["league_rating"], found["elo"]) == (kept["elo"], "")
    assert found["training_score"] == kept["score"]
    assert json.loads((run / "run.json").read_text())["finished"]


@pytest.mark.parametrize(("before", "after"), [(2000, 200_000), (200_000, 2000)])
def test_another_budget_neither_adds_a_teacher_nor_takes_it_away(before, after, tmp_path):
    (file := tmp_path / "mine.toml").write_text('extends = "quinta-cnn"')
    begun = load_config(file, {"steps": before})
    (tmp_path / "config.toml").write_text(begun.to_toml())
    resumed = resumed_config(tmp_path, file, {"steps": after})
    assert (resumed.steps, resumed.imitation) == (after, begun.imitation)
