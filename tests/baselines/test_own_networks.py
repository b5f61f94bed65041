"""Run folders whose network is a user's `module:Class`."""

import json
import sys

import gymnasium
import numpy as np
import pytest
import torch

from quintaquark.baselines import load_player
from quintaquark.baselines.checkpoints import ModelConfig, save_checkpoint
from quintaquark.baselines.networks import as_arrays, build_network
from quintaquark.games import Quinta, UsageError

NETS = """
from torch import nn

class Conv(nn.Module):
    def __init__(self, observation_space, action_space, width=4):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(4, width, 5, padding=2), nn.BatchNorm2d(width), nn.Dropout(0.5),
            nn.Conv2d(width, 1, 5, padding=2), nn.Flatten(),
        )

    def forward(self, planes):
        logits = self.body(planes)
        return logits, logits.mean(1)

class Flat(nn.Module):
    def __init__(self, observation_space, action_space):
        super().__init__()
        self.head = nn.LazyLinear(action_space.n)

    def forward(self, observation):
        return self.head(observation["planes"].flatten(1)) * observation["action_mask"]

class Slots(nn.Module):
    def __init__(self, observation_space, action_space):
        super().__init__()
        self.turns = float(observation_space["turns_left"].high[0])
        self.head = nn.Linear(4, 4)

    def forward(self, observation):
        early = observation["turns_left"][..., None] / self.turns - 0.8
        return self.head(observation["pieces"]) * early

def function(*spaces):
    raise AssertionError("called")
"""
QUINTA = {"game": "quinta", "size": 9, "encoding": "point"}


@pytest.fixture(autouse=True)
def nets(tmp_path, monkeypatch):
    (tmp_path / "own_nets.py").write_text(NETS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    yield
    sys.modules.pop("own_nets", None)


def saved(folder, **fields):
    """The user's module, after storing it in `folder`."""
    torch.manual_seed(0)
    config = ModelConfig(**fields)
    network = build_network(config)
    folder.mkdir(parents=True)
    save_checkpoint(folder, config, as_arrays(network.state_dict()))
    return network.module.eval()


def rename(folder, network):
    fields = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(fields | {"network": network}))


@pytest.mark.parametrize(
    ("fields", "env_id", "options"),
    [
        ({**QUINTA, "network": "own_nets:Conv", "options": {"width": 3}}, "Quinta", {"size": 9}),
        ({**QUINTA, "network": "own_nets:Conv"}, "Quinta", {"size": 13}),
        ({**QUINTA, "network": "own_nets:Flat", "mask": "observation"}, "Quinta", {"size": 9}),
        (
            {"game": "quark", "size": 16, "encoding": "face", "max_turns": 9}
            | {"network": "own_nets:Slots"},
            "Quark",
            {"actions": "face", "max_turns": 9},
        ),
    ],
)
def test_a_run_folder_makes_its_modules_moves(fields, env_id, options, tmp_path):
    module = saved(tmp_path / "run", **fields)
    env = gymnasium.make(f"{env_id}-v0", seat="second", opponent="random", **options)
    (observation, info), game = env.reset(seed=0), env.unwrapped.game
    player = load_player("run", game)
    for _ in range(4):
        mask = info["action_mask"].reshape(*env.action_space.shape, -1)
        if "mask" in fields:
            observation = {"planes": observation, "action_mask": mask}
        if isinstance(observation, dict):
            output = module({k: torch.tensor(v[None]).float() for k, v in observation.items()})
        else:
            output = module(torch.tensor(observation[None]).float())
        logits = (output[0] if isinstance(output, tuple) else output)[0].detach().numpy()
        expected = game.copy()
        expected.play(player.act(game))
        observation, *_, info = env.step(np.where(mask, logits, -np.inf).argmax(-1))
        assert game.notation[: expected.plies] == expected.notation


def test_weights_that_are_bound_to_a_size_refuse_another(tmp_path):
    saved(tmp_path / "run", **QUINTA, network="own_nets:Flat", mask="observation")
    with pytest.raises(UsageError, match="trained on size 9, not 19"):
        load_player("run", Quinta())
    assert np.isnan(load_player("run").assess(Quinta(9)).value)


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        ("own_nets:function", "must be a subclass of torch.nn.Module"),
        ("builtins:dict", "must be a subclass of torch.nn.Module"),
        ("own_nets:Gone", "no attribute 'Gone'"),
        ("own_nets:Slots", "cannot be built.*own_nets.py, line"),
        ("venv.__main__:Net", "is a program"),
        ("convolutions", "network must be lines"),
    ],
)
def test_only_a_module_that_fits_is_built(network, cause, tmp_path):
    saved(tmp_path / "run", **QUINTA, network="own_nets:Conv")
    rename(tmp_path / "run", network)
    with pytest.raises(UsageError, match=cause):
        load_player("run")


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("place", ["", "checkpoints/000000000064"])
def test_no_file_of_the_run_folder_is_run(inside, place, tmp_path, monkeypatch):
    run = tmp_path / "downloaded"
    saved(run / place, **QUINTA, network="own_nets:Conv")
    (run / "stowaway.py").write_text("raise AssertionError('it ran')")
    rename(run / place, "stowaway:Net" if inside else "downloaded.stowaway:Net")
    monkeypatch.chdir(run if inside else tmp_path)
    try:
        with pytest.raises(UsageError, match="lies in the run folder"):
            load_player(run / place)
    finally:
        sys.modules.pop("downloaded", None)
