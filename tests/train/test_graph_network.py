import copy
from pathlib import Path

import numpy as np
import pytest
import torch

from quintaquark.baselines.checkpoints import Checkpoint, ModelConfig
from quintaquark.baselines.networks import as_arrays, build_network
from quintaquark.baselines.quinta.networks.graph import KIND_BITS, graph_of
from quintaquark.baselines.quinta.networks.torch_modules import GraphNetwork
from quintaquark.baselines.quinta.tree_player import TreePlayer
from quintaquark.games import Batch, Quinta


def planes(size, plies, count=5):
    games = Batch(Quinta(size), count)
    games.reset(opening_plies=plies, seed=size)
    return games.observe()[0]


def senders_to(point, own, foe):
    """The kind of link from each point that sends to `point`."""
    board = np.zeros((1, 4, 19, 19), np.int8)
    for plane, stones in enumerate((own, foe)):
        board[0, plane][tuple(np.transpose(stones))] = 1
    graph = graph_of(board)
    node = graph.places.tolist().index(point[0] * 19 + point[1])
    links = graph.links[graph.link_offsets[node] : graph.link_offsets[node + 1]].tolist()
    return {divmod(graph.places[link >> KIND_BITS], 19): link % 2**KIND_BITS for link in links}


def test_a_capture_is_linked_to_the_row_that_it_would_break():
    four, own = [(9, col) for col in range(6, 10)], [(9, 5), (11, 8)]
    foe = [*four, (10, 8)]
    assert {(9, 8), (10, 8), (11, 8)} <= senders_to((8, 8), own, foe).keys()
    assert {(9, 10), (8, 8)} <= senders_to((9, 8), own, foe).keys()
    assert set(four) <= senders_to((9, 10), own, foe).keys()
    unflanked = senders_to((8, 8), own[:1], foe)
    assert unflanked[9, 8] != senders_to((8, 8), own, foe)[9, 8]


def test_a_row_that_cannot_become_five_links_nothing():
    assert (9, 5) in senders_to((9, 8), [(9, 6)], [(9, 4)])
    assert (9, 5) not in senders_to((9, 8), [(9, 6)], [(9, 4), (9, 9)])


def test_it_is_symmetric():
    torch.manual_seed(0)
    network, seen = GraphNetwork(32, 2), torch.from_numpy(planes(9, 16))
    output = network(seen)
    with torch.no_grad():
        turned = network(seen.flip(3).transpose(2, 3))
    expected = output.logits.view(-1, 9, 9).flip(2).transpose(1, 2)
    torch.testing.assert_close(turned.logits.view(-1, 9, 9), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(turned.values, output.values, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("width", "threads"), [(32, 1), (32, 2), (3, 1)])
def test_the_kernels_and_their_gradients_equal_plain_torch(width, threads):
    torch.manual_seed(0)
    network = GraphNetwork(width, 2)
    network.threads = threads
    seen = np.concatenate([planes(19, 14, 30), planes(19, 0, 1), planes(19, 1)])
    weights = [one for name, one in network.named_parameters() if name[:3] not in ("far", "val")]
    results = []
    for function in network._by_kernels, network._by_torch:
        logits, places, summary = function(seen)
        gradients = torch.autograd.grad(logits.sin().mean() + summary.cos().mean(), weights)
        with torch.no_grad():
            results.append([logits, places, summary, function(seen)[0], *gradients])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-3)


def test_a_network_too_wide_for_the_kernels_still_rates():
    config = ModelConfig(
        game="quinta", size=9, encoding="point", network="graph", width=130, depth=1
    )
    network, seen = build_network(config), torch.from_numpy(planes(9, 6, 2))
    with torch.no_grad():
        baked = network(seen).logits
    torch.testing.assert_close(baked, network(seen).logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("width", "depth"), [(6, 1), (32, 5)])
def test_integers_give_nearly_what_floats_do(width, depth):
    torch.manual_seed(0)
    shape = {"network": "graph", "width": width, "depth": depth, "precision": "int16"}
    config = ModelConfig(game="quinta", size=19, encoding="point", **shape)
    network, games = build_network(config), Batch(Quinta(), 6)
    games.reset(opening_plies=17, seed=0)
    with torch.no_grad():
        network.logit.weight *= 4
        output = network(torch.from_numpy(games.observe()[0]))
    player = TreePlayer(
        "int16", Checkpoint(Path(), config, as_arrays(network.state_dict()), ""), 0, 0
    )
    for game, logits, value in zip(games, output.logits[:, 0], output.values, strict=True):
        ours = player.assess(game)
        rated = ours.probabilities > 0
        errors = np.log(ours.probabilities[rated]) - logits[rated].log_softmax(0).numpy()
        assert abs(errors).max() < 0.1 * logits[rated].std().item() + 0.02
        assert ours.value == pytest.approx(value.tanh().item(), abs=0.02)


def test_what_it_has_rated_before_changes_no_output():
    torch.manual_seed(0)
    network, first, second = GraphNetwork(32, 1), planes(9, 4), torch.from_numpy(planes(9, 16))
    fresh = copy.deepcopy(network)
    with torch.inference_mode():
        network(torch.from_numpy(first))
    with torch.no_grad():
        assert torch.equal(network(second).logits, fresh(second).logits)
