import shutil

import pytest

from quintaquark.configs import RECIPES
from quintaquark.games import UsageError
from quintaquark.train import train
from quintaquark.train.config import flattened, load_config, parse_setting


@pytest.mark.parametrize("name", RECIPES)
def test_a_resolved_config_reads_back_the_same(name, tmp_path):
    config = load_config(name)
    (tmp_path / "resolved.toml").write_text(config.to_toml())
    assert load_config(tmp_path / "resolved.toml") == config


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_config_as_windows_saves_it(encoding, tmp_path):
    text = "# café\n" + RECIPES["quinta"].read_text()
    (tmp_path / "mine.toml").write_text(text, encoding=encoding, newline="\r\n")
    labels = {"recipe": None, "release": None}
    assert load_config(tmp_path / "mine.toml") == load_config("quinta").model_copy(update=labels)


def test_a_file_extends_a_recipe_and_settings_override_both(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "quinta"\nsteps = 9\n[ppo]\ngamma = 0.5\n')
    config = load_config(tmp_path / "mine.toml", {"ppo.n_epochs": 3})
    assert (config.steps, config.minutes, config.ppo.gamma, config.ppo.n_epochs) == (
        9,
        None,
        0.5,
        3,
    )
    assert config.imitation == load_config("quinta").imitation


def test_settings_are_toml_or_plain_text():
    assert parse_setting("ppo.gamma = 0.9") == ("ppo.gamma", 0.9)
    assert parse_setting("env.opponent=novice,epsilon=0.1") == (
        "env.opponent",
        "novice,epsilon=0.1",
    )
    assert parse_setting("env.opponent={novice=1}") == ("env.opponent", {"novice": 1})
    with pytest.raises(UsageError, match="key=value"):
        parse_setting("gamma")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"ppo.gama": 0.9}, "unknown setting ppo.gama.*gamma"),
        ({"colour": 1}, "unknown setting colour"),
        ({"seed.x": 1}, "seed is not a section"),
        ({"ppo.gamma": 2}, "ppo.gamma is 2"),
        ({"ppo.learning_rate": float("nan")}, "ppo.learning_rate"),
        ({"ppo.batch_size": 100}, "must divide"),
        ({"minutes": 1, "steps": 1}, "either minutes or steps"),
        ({"minutes": -1}, "minutes is -1"),
        ({"format": 2}, "format 2.*upgrade"),
        ({"device": "toaster"}, "device 'toaster'"),
        ({"env.sise": 9}, "'sise'"),
        ({"env.opponent": "nobody"}, "unknown player 'nobody'"),
        ({"imitation.teacher": "nobody"}, "unknown player 'nobody'"),
        ({"imitation.records": "absent.pgn"}, "absent.pgn"),
        ({"env.id": "QuarkSequential-v1"}, "env.id"),
        ({"team": True}, "set team=false"),
        ({"env.opponent": {"self": -1}}, "weights of env.opponent"),
        ({"network.kind": "lines", "network.depth": 2}, "no other kind takes one"),
        ({"network.kind": "grid"}, "grid network cannot play quinta"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_written(settings, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        train("quinta", tmp_path / "run", settings=settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("recipe", "settings", "gone", "changed"),
    [
        ("quinta-cnn", {"env.size": 15}, "env.openings", {}),
        ("quinta-cnn", {"env.opening_plies": 0}, "env.openings", {}),
        ("quinta", {"env.n_envs": 8}, None, {"ppo.batch_size": 128}),
        ("quark-team-scratch", {"env.layout": "hunt"}, "env.pieces", {}),
        ("quark-team-scratch", {"env.opponent": "novice"}, None, {"curriculum": None}),
    ],
)
def test_a_recipes_setting_gives_way_to_the_users(recipe, settings, gone, changed):
    shipped, found = (flattened(load_config(recipe, one).model_dump()) for one in ({}, settings))
    assert (settings | changed).items() <= found.items()
    assert gone is None or gone in shipped.keys() - found.keys()


def test_a_users_class_gets_the_recipes_settings_for_it_unless_others_are_given():
    ours = load_config("quinta-zero").zero
    own = load_config("quinta-zero", {"network.kind": "nets:Mine", "zero.reuse": 3}).zero
    assert own.nodes < ours.nodes
    assert (own.reuse, own.discount) == (3, ours.discount)


@pytest.mark.parametrize(
    ("recipe", "settings", "is_taught"),
    [
        ("quinta", {}, True),
        ("quinta-cnn", {"minutes": 1, "ppo.gamma": 0.9}, True),
        ("quinta-cnn", {"imitation.max_share": 0.1}, False),
        ("quinta-cnn", {"steps": 4096, "imitation.recipe_share": 0.5}, True),
        ("quinta-cnn-scratch", {}, False),
        ("quinta-league", {}, False),
        ("quark", {}, True),
        ("quark-team", {}, True),
        ("quark-team-scratch", {}, False),
        ("quark-league", {}, False),
        ("quinta-cnn", {"imitation.teacher": "novice"}, False),
        ("quinta-cnn", {"imitation.records": "games.pgn"}, False),
        ("quinta-cnn", {"imitation.steps": 0}, False),
        ("quinta-cnn", {"imitation.recipe_share": 0}, False),
        ("quinta-cnn", {"env.opponent": "novice"}, False),
        ("quinta-cnn", {"curriculum": True}, False),
        ("quinta-cnn", {"initial_weights": "runs/first"}, False),
        ("quinta-cnn", {"steps": 4096}, False),
    ],
)
def test_a_users_class_gets_a_trained_teacher_unless_that_is_ruled_out(recipe, settings, is_taught):
    config = load_config(recipe, {"network.kind": "nets:Mine"} | settings)
    assert (config.imitation.recipe_share > 0) == is_taught
    if not is_taught:  # PPO then has the work to do
        assert config.imitation.max_share <= 0.2
        assert config.ppo.learning_rate >= 2e-3


@pytest.mark.parametrize("recipe", ["quinta", "quinta-zero", "quark"])
def test_a_copy_of_a_recipes_file_is_that_recipe(recipe, tmp_path):
    copy, labels = shutil.copy(RECIPES[recipe], tmp_path), {"recipe", "release"}
    ours, theirs = (load_config(one).model_dump(exclude=labels) for one in (recipe, copy))
    assert theirs == ours


@pytest.mark.parametrize(
    ("setting", "cause"),
    [({"imitation.records": "games.pgn"}, "keep one"), ({"imitation.steps": 0}, "of nothing")],
)
def test_a_teacher_that_would_not_teach_is_refused(setting, cause):
    with pytest.raises(UsageError, match=cause):
        load_config("quinta", {"imitation.recipe_share": 0.5} | setting)


def test_an_unknown_or_broken_config(tmp_path):
    with pytest.raises(UsageError, match=r"no config 'quinto'.*quinta"):
        load_config("quinto")
    (tmp_path / "bad.toml").write_text("seed = 1\nminutes = = 2\n")
    with pytest.raises(UsageError, match="line 2"):
        load_config(tmp_path / "bad.toml")
