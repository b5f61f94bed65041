"""`network.kind = "module:Class"`: a user's torch module in our recipes."""

import csv
import json
import re
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from quintaquark.arena import benchmark
from quintaquark.baselines import load_player
from quintaquark.baselines.checkpoints import load_tensors
from quintaquark.games import Quinta, UsageError
from quintaquark.train import run_folder, sweep, train
from quintaquark.train.config import load_config
from quintaquark.train.ppo.learner import PpoLearner
from tests.arena.support import run_cli
from tests.train.conftest import TINY
from tests.train.networks import HERE, Mlp

OWN = {key: value for key, value in TINY.items() if key != "network.width"} | {
    "steps": 512,
    "imitation.steps": 128,
    "checkpoints": 1,
    "network.kind": f"{HERE}:Mlp",
}


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    monkeypatch.setattr("quintaquark.train.ppo.imitation.SHUFFLED", 64)
    monkeypatch.setattr("quintaquark.train.run.draw_curve", lambda *_: None)


def options_of(config):
    return config.network.model_dump(exclude={"kind"})


def test_a_class_gets_the_options_that_the_user_gave_and_none_of_a_recipes(tmp_path):
    mine = {"network.kind": "nets:Mine"}
    assert options_of(load_config("quark-grid", mine)) == {}
    assert options_of(load_config("quinta", {"network.width": 32} | mine)) == {"width": 32}
    file = tmp_path / "mine.toml"
    file.write_text('extends = "quinta"\n[network]\nkind = "nets:Mine"\nhidden = [8, 4]\n')
    config = load_config(file, {"network.bias": False})
    assert options_of(config) == {"hidden": [8, 4], "bias": False}
    file.write_text(config.to_toml())
    assert load_config(file) == config
    file.write_text('extends = "quinta"\n[network]\nwidth = 5\n')
    assert options_of(load_config(file, mine)) == {"width": 5}
    assert options_of(load_config("quark", {"network.kind": "grid"})) == {
        "width": load_config("quark").network.width,
        "depth": None,
        "sight": None,
    }


@pytest.mark.parametrize(
    ("recipe", "id", "options"),
    [
        ("quinta", "Quinta-v0", {"size": 9, "openings": "even"}),
        ("quark", "Quark-v0", {"actions": "face", "layout": "random", "pieces": 8}),
        ("quark-grid", "QuarkGrid-v0", {}),
    ],
)
def test_the_run_plays_as_the_module_does_with_the_stored_weights(recipe, id, options, tmp_path):
    settings = OWN | {"network.hidden": [8]} | {f"env.{key}": options[key] for key in options}
    run = train(recipe, tmp_path, settings=settings, quiet=True)
    env = gymnasium.make(id, seat="second", **options)
    module = Mlp(env.observation_space, env.action_space, [8]).eval()
    module.load_state_dict(load_file(run / "weights.safetensors"))
    assert module.body[1].num_batches_tracked == 2 + 3 * 2  # only the updates count
    player, (observation, info) = load_player(run, env.unwrapped.game), env.reset(seed=0)
    for _ in range(2):
        expected = env.unwrapped.game.copy()
        expected.play(player.act(expected))
        batch = torch.utils._pytree.tree_map(lambda x: torch.tensor(x[None]).float(), observation)
        logits = module(batch)[0][0].detach().numpy()
        action = np.where(info["action_mask"].reshape(logits.shape), logits, -np.inf).argmax(-1)
        observation, *_, info = env.step(action)
        assert env.unwrapped.game.notation[: expected.plies] == expected.notation


def test_logits_alone_get_a_critic_and_the_run_repeats_and_resumes_with_a_league(tmp_path):
    settings = OWN | {"network.kind": f"{HERE}:Masking", "env.mask": "observation", "env.size": 9}
    settings |= {"league.size": 1, "league.interval": 128}
    run = train("quinta-league", tmp_path / "run", settings=settings, quiet=True)
    again = train(run / "config.toml", tmp_path / "again", quiet=True)
    assert load_player(run).weights_hash == load_player(again).weights_hash
    assert not any("critic" in name for name in load_file(run / "weights.safetensors"))

    learner = PpoLearner(load_config(run / "config.toml"))
    fresh = learner.state()["critic.layers.0.weight"]
    run_folder.load_train_state(run, learner)
    np.testing.assert_equal(learner.state(), load_tensors(run / "resume.safetensors")[0])
    assert not np.array_equal(learner.state()["critic.layers.0.weight"], fresh)

    train("quinta-league", run, settings={"steps": 768}, resume=True, quiet=True)
    with (run / "metrics.csv").open() as file:
        assert list(csv.DictReader(file))[-1]["steps"] == "768"
    assert not benchmark(Quinta(9), run, "novice", 2).forfeits


def test_records_are_imitated_with_the_mask_in_the_observation(tmp_path):
    benchmark(Quinta(9), "advanced", games=2, record=tmp_path / "games.jsonl")
    settings = OWN | {"network.kind": f"{HERE}:Masking", "env.mask": "observation", "env.size": 9}
    settings |= {"imitation.records": str(tmp_path / "games.jsonl")}
    with (
        train("quinta", tmp_path / "run", settings=settings, quiet=True) / "metrics.csv"
    ).open() as file:
        assert 0 < float(next(csv.DictReader(file))["imitation_loss"]) < 6


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kind": "nowhere:Mine"}, "No module named 'nowhere'"),
        ({"kind": f"{HERE}:Yours"}, "Yours"),
        ({"kind": "os:getcwd"}, "subclass of torch.nn.Module"),
        ({"kind": "Mine"}, "or your own as module:Class"),
        ({"kind": f"{HERE}:Mlp", "width": 8}, "unexpected keyword argument 'width'"),
        ({"kind": f"{HERE}:Mlp", "hidden": None}, "cannot hold None"),
        ({"how": "raises"}, r"KeyError: 'planes' \(networks.py, line"),
        ({"how": "short"}, r"logits have shape \(2, 360\)"),
        ({"how": "values"}, "values must have shape"),
        ({"how": "detached"}, "no trainable parameter"),
        ({"how": "nan"}, "not finite"),
        ({"how": "in place"}, "inplace operation"),
    ],
)
def test_a_faulty_network_gets_one_line_and_nothing_is_written(settings, cause, tmp_path):
    network = {"kind": f"{HERE}:Broken"} | settings
    with pytest.raises(UsageError, match=cause):
        train("quinta", tmp_path / "run", settings={"env.n_envs": 32, "network": network})
    assert not list(tmp_path.iterdir())


def test_a_sweep_compares_the_options_of_a_class(tmp_path):
    plan = {"seeds": 1, "games": 2, "settings": OWN | {"env.size": 9}, "quiet": True}
    result = sweep("quinta", tmp_path, grid={"network.hidden": [[4], [6]]}, **plan)
    for variant in result.variants:
        weights = load_file(tmp_path / variant.runs[0].folder / "weights.safetensors")
        assert [len(weights["body.0.weight"])] == variant.settings["network.hidden"]
    assert len(result.variants) == 2


def test_the_manuals_network_goes_from_the_current_folder_to_a_benchmark(
    tmp_path, monkeypatch, capsys
):
    manual = (Path(__file__).parents[2] / "docs/your-agent.md").read_text()
    (tmp_path / "nets.py").write_text(re.search("```python\n(# nets.py.*?)```", manual, re.S)[1])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    flags = [f"--set={key}={value}" for key, value in (OWN | {"network.kind": "nets:Mine"}).items()]
    try:
        assert run_cli(capsys, "train", "quinta", *flags, "--set=env.size=9", "--out=mine")[0] == 0
        code, out, _ = run_cli(capsys, "benchmark", "quinta", "mine", "--games=2", "--json")
    finally:
        sys.modules.pop("nets", None)
    assert (code, json.loads(out)["options"]["size"], json.loads(out)["forfeits"]) == (0, 19, [])
