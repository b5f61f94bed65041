"""Quinta's tree search on networks that run outside the kernels."""

import pickle

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from torch import nn

from quintaquark.arena import benchmark
from quintaquark.baselines import as_player, load_player
from quintaquark.baselines.checkpoints import ModelConfig, save_checkpoint
from quintaquark.baselines.judge import Judge
from quintaquark.baselines.networks import as_arrays, build_network, load_network
from quintaquark.baselines.plain import QuintaCnn
from quintaquark.baselines.specs import checkpoint_of
from quintaquark.envs import make_sb3_env
from quintaquark.games import Batch, Quinta, UsageError
from quintaquark.games.quinta.game import parse_point


class Fixed(nn.Module):
    """The same logits and value everywhere. It notes the size of each batch."""

    def __init__(self, value=0.0, favourite=None):
        super().__init__()
        self.value, self.favourite, self.batches = value, favourite, []

    def forward(self, planes):
        self.batches.append(len(planes))
        logits = torch.zeros_like(planes[:, 0]).flatten(1)
        if self.favourite is not None:
            logits[:, self.favourite] = 20
        return logits, torch.full((len(planes),), self.value)


def opened(size, count, plies=6):
    games = Batch(Quinta(size), count)
    games.reset(opening_plies=plies, seed=0)
    return games


def after(moves, size=9):
    game = Quinta(size)
    for move in moves.split():
        game.play(parse_point(move, size))
    return game


def stored(folder, **fields):
    torch.manual_seed(0)
    config = ModelConfig(game="quinta", size=9, encoding="point", **fields)
    save_checkpoint(folder, config, as_arrays(build_network(config).state_dict()))
    return folder


def test_a_champion_in_torch_makes_the_moves_that_it_makes_in_kernels():
    network = load_network(checkpoint_of("champion-v1", "quinta"))
    games, seeds = opened(19, 48), np.arange(48)
    outside = as_player(network, "quinta", nodes=60).decide(games, seeds)
    inside = load_player("champion-v1,nodes=60").decide(games, seeds)
    # Only in torch has a point far from every stone a prior, so a few close calls differ.
    assert np.mean(outside.codes == inside.codes) > 0.85
    assert np.median(abs(outside.values - inside.values)) < 0.01


def test_the_network_is_asked_once_a_simulation_about_all_games():
    network = Fixed()
    player = as_player(network, Quinta(9), nodes=30)
    network.batches.clear()
    player.act_batch(opened(9, 300, plies=2), np.arange(300))
    assert network.batches == [300] * 31


def test_a_games_move_does_not_depend_on_its_company(monkeypatch):
    games, seeds = opened(9, 20, plies=14), np.arange(20)
    together = as_player(Fixed(0.1), Quinta(9), nodes=90).act_batch(games, seeds).tolist()
    monkeypatch.setattr("quintaquark.baselines.quinta.mcts._MOST_MEMORY", 600_000)
    player = as_player(Fixed(0.1), Quinta(9), nodes=90)
    assert player.act_batch(games, seeds).tolist() == together
    assert [player.act_batch(games[[k]], seeds[[k]])[0] for k in range(20)] == together


@pytest.mark.parametrize(
    ("moves", "nodes", "best", "value"),
    [
        ("E5 A1 D5 A3 C5 A7 B5 A5", 1, {"F5"}, 1),  # five in a row
        ("E5 A5 D5 A3 C5 A7 B5", 1, {"F5"}, None),  # the only defence
        ("E5 A1 D5 A3 F5 J9", 200, {"C5", "G5"}, 1),  # an open four
    ],
)
def test_a_network_that_knows_nothing_gets_the_proofs(moves, nodes, best, value):
    game, player = after(moves), as_player(Fixed(), Quinta(9), nodes=nodes)
    assert value is None or player.assess(game).value == value
    game.play(player.act(game))
    assert game.notation[-1] in best


def test_a_point_far_from_every_stone_is_searched():
    assert as_player(Fixed(favourite=1), "quinta", nodes=20).act(after("K10 K11", 19)) == 1


def test_the_search_plays_legally_from_the_first_stone_under_the_tournament_rule():
    game = Quinta(9, tournament_rule=True)
    player = as_player(Fixed(favourite=39), game, nodes=5)
    for _ in range(4):
        game.play(player.act(game))
    assert game.plies == 4


@pytest.mark.parametrize(("scale", "read"), [("outcome", 0.9), ("return", np.tanh(0.9))])
def test_values_are_read_on_the_scale_that_the_module_states(scale, read):
    network = Fixed(0.9, favourite=0)
    network.value_scale = scale
    player = as_player(network, Quinta(9), nodes=2)
    assert player.value_scale == scale
    # The root and its grandchild are the mover's, and the child is the other side's.
    assert player.assess(after("E5 E6")).value == pytest.approx(read / 3, abs=1e-6)


@pytest.mark.parametrize("value", [2.5, -40.0, np.inf])
def test_values_that_belie_a_stated_outcome_are_refused_by_search_and_judge(value):
    network, game = Fixed(value), after("E5 E6")
    network.value_scale = "outcome"
    with pytest.raises(UsageError, match=r'value_scale="outcome".*tanh, or state "return"'):
        as_player(network, game, nodes=2).act(game)
    with pytest.raises(UsageError, match='value_scale="outcome"'):
        Judge(network, game).view(game)
    assert as_player(network, game).act(game) == 0  # its bare moves need no values
    assert abs(as_player(network, game, nodes=2, value_scale="return").assess(game).value) < 1


def test_a_value_head_may_overshoot_an_outcome(tmp_path):
    network, game = Fixed(1.4, favourite=0), after("E5 E6")
    network.value_scale = "outcome"
    assert as_player(network, game, nodes=2).assess(game).value == pytest.approx(1 / 3, abs=1e-3)
    assert Judge(network, game).view(game).value == 1

    # A run is known to be fitted to outcomes, so no stray value stops it.
    folder = stored(tmp_path, network="lines", width=50, values="outcome")
    checkpoint = checkpoint_of(str(folder), "quinta")
    checkpoint.tensors["value.2.bias"][:] = 5
    save_checkpoint(folder, checkpoint.model_config, checkpoint.tensors)
    assert Judge(folder, game).view(game).value == 1
    assert abs(Judge(f"{folder},nodes=2", game).view(game).value) < 1


def test_a_traced_module_is_told_its_scale_and_refuses_another_board_in_a_short_line(tmp_path):
    class Small(nn.Linear):
        def forward(self, planes):
            output = super().forward(planes.flatten(1))
            return output[:, 1:], 0.9 + 0 * output[:, 0]

    torch.jit.trace(Small(4 * 81, 82), torch.zeros(2, 4, 9, 9)).save(path := tmp_path / "net.pt")
    player = load_player(f"{path},nodes=1,value_scale=outcome", Quinta(9))
    assert player.value_scale == "outcome"
    with pytest.raises(UsageError, match="play with size=9") as refusal:
        player.check(Quinta())
    assert len(str(refusal.value)) < 250


def test_only_a_proof_gives_a_value_of_one():
    class Sure(Fixed):
        def forward(self, planes):
            is_first = planes[:, :2].sum((1, 2, 3)) % 2 == 0
            return super().forward(planes)[0], torch.where(is_first, 50.0, -50.0)

    assert 0.99 < as_player(Sure(), Quinta(9), nodes=10).assess(after("E5 E6")).value < 1


@pytest.mark.parametrize("values", ["outcome", "before_tanh", None])
def test_a_run_of_our_network_is_read_on_its_scale_in_kernels_too(tmp_path, values):
    folder, game = stored(tmp_path, network="lines", width=4, values=values), after("E5 E6")
    checkpoint = checkpoint_of(str(folder), "quinta")
    checkpoint.tensors["value.2.bias"][:] = 0.8
    save_checkpoint(folder, checkpoint.model_config, checkpoint.tensors)
    player = load_player(f"{folder},nodes=1")
    network = load_network(checkpoint)
    network.value_scale = "outcome" if values == "outcome" else "return"
    # After one simulation the value is the mean of the root's and of its child's.
    game.play(move := player.act(game))
    child = as_player(network, game).assess(game).value
    game.undo()
    root = as_player(network, game).assess(game).value
    read = (lambda value: value) if values == "outcome" else np.tanh
    assert move in np.flatnonzero(game.legal_mask())
    assert player.assess(game).value == pytest.approx((read(root) - read(child)) / 2, abs=1e-4)
    assert player.value_scale == ("outcome" if values else "return")


def test_a_live_module_searches_with_the_weights_that_it_has():
    network, game = Fixed(favourite=0), after("E5 E6")
    player = as_player(network, game, nodes=10)
    assert player.act(game) == 0
    network.favourite = 80
    assert player.act(game) == 80
    assert (
        pickle.loads(pickle.dumps(as_player(QuintaCnn(None, None), game, nodes=3))).act(game) >= 0
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"network": "quintaquark.baselines.plain:QuintaCnn", "values": "outcome"},
        {"network": "lines", "width": 50},
    ],
    ids=["a user's class", "too wide for the kernels"],
)
def test_search_makes_an_untrained_run_beat_its_bare_policy(tmp_path, fields):
    folder = stored(tmp_path, **fields)
    assert benchmark(Quinta(9), f"{folder},nodes=30", folder, games=20).score > 0.8
    assert load_player(f"{folder},nodes=30").weights_hash == load_player(folder).weights_hash
    assert Judge(f"{folder},nodes=30", Quinta(9)).view(after("E5 A1 D5 A3 C5 A7 B5 A5")).value == 1


def test_a_stable_baselines3_model_searches(tmp_path):
    MaskablePPO("MlpPolicy", make_sb3_env("Quinta-v1", 2, size=9), seed=0).save(tmp_path / "model")
    game = after("E5 A5 D5 A3 C5 A7 B5")
    game.play(load_player(f"{tmp_path / 'model.zip'},nodes=4", game).act(game))
    assert game.notation[-1] == "F5"


@pytest.mark.parametrize(
    ("agent", "game", "options", "message"),
    [
        (Fixed(), "quark", {}, "too many for a tree search"),
        (nn.Sequential(nn.Conv2d(4, 1, 1), nn.Flatten()), "quinta", {}, r"no \(logits, values\)"),
        (lambda observations, masks: masks.argmax(1), "quinta", {}, r"no \(logits, values\)"),
        (Fixed(), "quinta", {"value_scale": "tanh"}, "value_scale must be"),
        (lambda _, masks: masks.argmax(1), "quinta", {"value_scale": "outcome"}, "no values"),
        (Fixed(), "quinta", {"temperature": 1}, "leave temperature out"),
        (Fixed(), "quinta", {"wrap": lambda env: env}, "jumps between positions"),
        (Fixed(), "quinta", {"nodes": -1}, "nodes must be"),
        (Fixed(), "quinta", {"nodes": 1.5}, "nodes must be"),
    ],
)
def test_what_cannot_search_is_refused(agent, game, options, message):
    with pytest.raises(UsageError, match=message):
        as_player(agent, game, **{"nodes": 10} | options)


def test_a_value_that_is_not_a_number_is_refused():
    network = Fixed()
    player = as_player(network, "quinta", nodes=10)
    network.value = float("nan")
    with pytest.raises(UsageError, match="hold NaN"):
        player.act(after("K10 K11", 19))
