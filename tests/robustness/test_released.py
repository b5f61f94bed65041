"""What the first release promised: its names, flags, players' moves and saved models."""

import json
from pathlib import Path

import numpy as np
import pytest
from sb3_contrib import MaskablePPO

from quintaquark.baselines import load_player
from quintaquark.envs import make_sb3_env
from tests.robustness import pins

RELEASED = Path(__file__).parents[1] / "data" / "released"
PINS = json.loads((RELEASED / "pins.json").read_text())
NO_DEFAULT = "<class 'inspect._empty'>"


def test_every_public_name_takes_the_arguments_that_it_took():
    today = pins.public_names()
    assert not PINS["names"].keys() - today.keys()
    for name, released in PINS["names"].items():
        positional = [one[0] for one in released if one[1]]
        assert [one[0] for one in today[name] if one[1]][: len(positional)] == positional, name
        defaults = {one[0]: one[2] for one in today[name]}
        for parameter, _, default in released:
            assert parameter in defaults, name
            assert default in (defaults.pop(parameter), NO_DEFAULT), (name, parameter)
        assert NO_DEFAULT not in defaults.values(), f"{name} has a new required argument"


def test_every_flag_keeps_its_default():
    today = pins.flags()
    assert {flag: today.get(flag, "missing") for flag in PINS["flags"]} == PINS["flags"]


@pytest.mark.parametrize("player", PINS["moves"])
def test_a_frozen_player_keeps_its_moves(player):
    assert pins.moves_digest(*player.split()) == PINS["moves"][player]


@pytest.mark.parametrize("name", PINS["models"])
def test_a_saved_model_loads_and_acts_as_it_did(name):
    pinned = PINS["models"][name]
    envs = make_sb3_env(pinned["id"], 4, opening_plies=6, **pinned["options"])
    model = MaskablePPO.load(RELEASED / name, envs)
    envs.seed(3)  # loading gave it the seed of the model
    observations = envs.reset()
    masks = np.array(envs.env_method("action_masks"))
    actions = model.predict(observations, deterministic=True, action_masks=masks)[0]
    assert actions.tolist() == pinned["actions"]

    options = "".join(f",{key}={value}" for key, value in pinned["options"].items())
    player = load_player(f"{RELEASED / name}{options}", envs.games[0])
    moves = [player.act(game.copy()) for game in envs.games]
    assert envs.games.actions_for(moves).tolist() == pinned["actions"]
