import json
import shutil

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from stable_baselines3 import DQN

from quintaquark.baselines import load_player
from quintaquark.baselines.quinta.networks.torch_modules import GraphNetwork
from quintaquark.games import Batch, Quark, UsageError


@pytest.fixture
def run(runs, tmp_path):
    return shutil.copytree(runs("quinta"), tmp_path / "my run, a copy")


def edit_card(run, **changes):
    model_config = json.loads((run / "model.json").read_text())
    (run / "model.json").write_text(json.dumps(model_config | changes))


def edit_weights(run, change):
    path = run / "weights.safetensors"
    path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda run: (run / "model.json").unlink(), "has no model.json"),
        (lambda run: (run / "weights.safetensors").unlink(), "weights.safetensors is missing"),
        (lambda run: (run / "model.json").write_text("{"), "model.json is damaged"),
        (lambda run: (run / "model.json").write_text("[]"), "model.json"),
        (lambda run: edit_weights(run, lambda data: data[:-100]), "safetensors is damaged"),
        (lambda run: edit_weights(run, lambda data: data[:-9] + bytes(9)), "checksum"),
        (lambda run: edit_card(run, width=9), "do not fit"),
        (lambda run: edit_card(run, format=2), "format 2.*upgrade"),
    ],
)
def test_a_damaged_checkpoint_names_its_fault(run, damage, cause):
    damage(run)
    with pytest.raises(UsageError, match=cause):
        load_player(run)


def test_a_checkpoint_for_another_game_is_refused(run):
    with pytest.raises(UsageError, match="trained for quinta, not for quark"):
        load_player(run, "quark")


def test_a_network_opponent_is_asked_once_a_step_and_plays_as_in_single_envs(run, monkeypatch):
    options = {"opponent": f"{run},temperature=1", "opening_plies": 2}
    native = gymnasium.make_vec("Quinta-v0", 6, **options)
    plain = gymnasium.make_vec("Quinta-v0", 6, vectorization_mode="sync", **options)
    forward, asked = GraphNetwork.forward, []
    monkeypatch.setattr(
        GraphNetwork, "forward", lambda self, obs: asked.append(len(obs)) or forward(self, obs)
    )
    result = native.reset(seed=4)
    assert data_equivalence(result, plain.reset(seed=4), exact=True)
    for _ in range(3):
        actions = result[-1]["action_mask"].argmax(1)
        asked.clear()
        result = native.step(actions)
        assert asked == [6]
        assert data_equivalence(result, plain.step(actions), exact=True)


@pytest.mark.parametrize("recipe", ["quark", "quark-grid", "dqn"])
@pytest.mark.parametrize("plies", [30, 31])
def test_a_quark_player_turns_each_piece_the_way_that_it_rates_best(recipe, plies, runs, tmp_path):
    if recipe == "dqn":
        model = DQN("MultiInputPolicy", gymnasium.make("QuarkSequential-v0"), buffer_size=8, seed=0)
        model.save(spec := tmp_path / "dqn.zip")
    else:
        spec = runs(recipe)
    games = Batch(Quark(layout="skirmish"), 1)
    games.reset(opening_plies=plies, seed=1)
    game, player = games[0], load_player(spec, "quark")
    own, board = game.legal_mask()[..., 1], game.board
    chances, move = player.assess(game).probabilities[own], player.act(game)[own]
    np.testing.assert_allclose(chances.sum(1), 1, rtol=1e-5)
    np.testing.assert_allclose(chances[np.arange(len(move)), move], chances.max(1), rtol=0.01)
    assert np.array_equal(game.board, board)
