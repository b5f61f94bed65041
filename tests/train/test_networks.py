import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from quintaquark.baselines import load_player
from quintaquark.baselines.networks import as_tensors
from quintaquark.baselines.quark.networks.pieces import bags_in_sight, offsets_within
from quintaquark.baselines.quark.networks.torch_modules import GridNetwork, PieceNetwork
from quintaquark.baselines.quinta.networks.lines import line_inputs
from quintaquark.baselines.quinta.networks.patterns import PATTERNS
from quintaquark.baselines.quinta.networks.torch_modules import GraphNetwork, LineNetwork
from quintaquark.envs import make_sb3_env
from quintaquark.games import Batch, Quark, Quinta, UsageError
from quintaquark.train import (
    QuarkFeatures,
    QuarkGridPolicy,
    QuarkPolicy,
    QuintaFeatures,
    QuintaPolicy,
)
from quintaquark.train.policies import FactoredDistribution


def quinta_planes(size, plies, count=6):
    games = Batch(Quinta(size), count)
    games.reset(opening_plies=plies, seed=size)
    return games.observe()[0]


@pytest.mark.parametrize(("size", "plies"), [(7, 20), (9, 2), (19, 14), (25, 9)])
def test_line_patterns_are_what_lies_on_the_lines(size, plies):
    planes = quinta_planes(size, plies)
    bags, places, *_ = line_inputs(planes)
    rated = dict(zip(places.tolist(), bags, strict=True))
    for position, (own, foe, *_) in enumerate(planes):
        board = np.pad(own + 2 * foe, 4, constant_values=3)
        reach = 2 if np.count_nonzero(own + foe) > 4 else 4
        for row, col in np.argwhere(own + foe == 0):
            lines = [
                [board[4 + row + k * down, 4 + col + k * right] for k in range(-4, 5) if k]
                for down, right in ((0, 1), (1, 0), (1, 1), (1, -1))
            ]
            bag = rated.pop((position * size + row) * size + col, None)
            near = any({1, 2} & set(line[4 - reach : 4 + reach]) for line in lines)
            assert (bag is not None) == near
            for line, pattern in zip(lines, bag if near else (), strict=False):
                assert PATTERNS[pattern].tolist() in (line, line[::-1])
    assert not rated


def test_the_line_network_is_symmetric_and_its_baked_table_follows_the_weights():
    torch.manual_seed(0)
    network, planes = LineNetwork(8), torch.from_numpy(quinta_planes(9, 12))
    for _ in range(2):
        logits = network(planes).logits.view(-1, 9, 9)
        with torch.no_grad():
            turned = network(planes.flip(3).rot90(2, (2, 3)).transpose(2, 3)).logits.view(-1, 9, 9)
            network.pattern[0].weight.add_(0.1)
        torch.testing.assert_close(turned, logits.flip(2).rot90(2, (1, 2)).transpose(1, 2))


def test_the_line_network_has_true_gradients():
    torch.manual_seed(0)
    network, planes = LineNetwork(2).double(), torch.from_numpy(quinta_planes(7, 6, 2))

    def logits(bias):
        weights = {"pattern.4.bias": bias}
        return torch.func.functional_call(network, weights, (planes,)).logits

    assert torch.autograd.gradcheck(logits, torch.ones(2, dtype=torch.double, requires_grad=True))


@pytest.mark.parametrize("shape", [(1, 9), (6, 4)])
def test_the_factored_distribution_is_a_masked_categorical(shape):
    torch.manual_seed(0)
    logits, masks = torch.randn(1, *shape).expand(20_000, -1, -1), torch.rand(shape) < 0.6
    masks[:, 1] = True
    ours = FactoredDistribution(logits, masks.expand_as(logits).flatten(1))
    stock = torch.distributions.Categorical(logits=logits.masked_fill(~masks, -torch.inf))
    actions = ours.sample()
    torch.testing.assert_close(ours.log_prob(actions), stock.log_prob(actions).sum(1))
    torch.testing.assert_close(ours.entropy(), stock.entropy().sum(1))
    seen = torch.nn.functional.one_hot(actions, shape[1]).float().mean(0)
    torch.testing.assert_close(seen, stock.probs[0], atol=0.015, rtol=0)
    assert not seen[~masks].any()


@pytest.mark.parametrize(
    ("algorithm", "id", "policy", "features"),
    [
        (MaskablePPO, "Quinta-v0", QuintaPolicy, None),
        (MaskablePPO, "Quark-v0", QuarkPolicy, None),
        (PPO, "QuarkGrid-v0", QuarkGridPolicy, None),
        (MaskablePPO, "Quinta-v0", "MlpPolicy", QuintaFeatures),
        (PPO, "Quark-v0", "MultiInputPolicy", QuarkFeatures),
    ],
)
def test_a_users_model_trains_saves_and_plays_as_it_predicts(
    algorithm, id, policy, features, tmp_path
):
    options = {"features_extractor_class": features} if features else {"width": 8}
    model = algorithm(
        policy,
        make_sb3_env(id, 4),
        n_steps=8,
        batch_size=16,
        n_epochs=1,
        seed=0,
        policy_kwargs=options,
    )
    before = torch.nn.utils.parameters_to_vector(model.policy.parameters())
    model.learn(32).save(tmp_path / "model.zip")
    assert not torch.equal(before, torch.nn.utils.parameters_to_vector(model.policy.parameters()))

    env = gymnasium.make(id, seat="second", opening_plies=6).unwrapped
    observation = env.reset(seed=0)[0]
    loaded = algorithm.load(tmp_path / "model.zip").policy
    value = loaded.predict_values(loaded.obs_to_tensor(observation)[0]).item()
    assessment = load_player(tmp_path / "model.zip", env.game).assess(env.game)
    assert assessment.value == pytest.approx(value, abs=1e-5)
    assert not assessment.probabilities[~env.game.legal_mask()].any()


NETWORKS = {
    "lines": (LineNetwork, Quinta(9)),
    "graph": (lambda: GraphNetwork(32, 1), Quinta(9)),
    "pieces": (PieceNetwork, Quark()),
    "grid": (GridNetwork, Quark()),
}
DISTORTIONS = {
    "stacked on the last axis": lambda seen: torch.cat([seen] * 2, -1),
    "stacked on the first axis": lambda seen: torch.cat([seen] * 2, 1),
    "stacked on a new axis": lambda seen: torch.stack([seen] * 4, 1),
    "flattened": lambda seen: seen.flatten(1),
    "without a batch axis": lambda seen: seen[0],
    "scaled down": lambda seen: seen / 255,
    "scaled up": lambda seen: seen * 9,
    "negative": lambda seen: -seen,
    "beyond a byte": lambda seen: seen.long() + 256,
    "not a number": lambda seen: seen * torch.nan,
    "in another dict": lambda seen: {"observation": seen},
}


def observed(game, encoding=None):
    games = Batch(game, 3, encoding=encoding)
    games.reset(opening_plies=4, seed=0)
    return as_tensors(games.observe()[0])


@pytest.mark.parametrize("kind", NETWORKS)
def test_a_network_refuses_observations_that_a_wrapper_has_changed(kind):
    build, game = NETWORKS[kind]
    network, seen = build(), observed(game)

    def changed(change):
        if isinstance(seen, dict):
            return [seen | {name: change(seen[name])} for name in ("planes", "pieces")]
        return [change(seen)]

    for as_sb3_gives_it in changed(torch.Tensor.float):
        assert torch.equal(network(as_sb3_gives_it).logits, network(seen).logits)
    for distortion in DISTORTIONS.values():
        for distorted in changed(distortion):
            with pytest.raises(UsageError, match="cannot read the observation"):
                network(distorted)


def test_quarks_networks_read_the_sequential_observation_too():
    network = PieceNetwork()
    outputs = [network(observed(Quark(), name)).logits for name in ("rotate", "sequential")]
    assert torch.equal(*outputs)


@pytest.mark.parametrize(
    ("id", "policy", "options"),
    [
        ("Quinta-v0", QuintaPolicy, {}),
        ("Quark-v0", "MultiInputPolicy", {"features_extractor_class": QuarkFeatures}),
    ],
)
def test_training_behind_vec_normalize_is_refused(id, policy, options):
    envs = VecNormalize(make_sb3_env(id, 4, seed=0))
    with pytest.raises(UsageError, match=r"(?i)normali[sz]"):
        PPO(policy, envs, n_steps=8, batch_size=32, policy_kwargs=options).learn(32)


def test_a_policy_refuses_another_games_spaces():
    with pytest.raises(UsageError, match="QuintaPolicy is for Quinta-v1"):
        MaskablePPO(QuintaPolicy, make_sb3_env("Quark-v0", 1))


def test_links_join_the_points_of_promising_rows_both_ways():
    game = Quinta()
    for point in ("K10", "D4", "L10", "Q16", "Q3", "M10"):
        game.play(game.parse_move(point))
    inputs = line_inputs(game.observe()[0][None])
    owners = np.repeat(
        np.arange(len(inputs.link_offsets)), np.diff(inputs.link_offsets, append=len(inputs.links))
    )
    found = {
        (inputs.places[a // 2], inputs.places[b // 2], a % 2, b % 2)
        for a, b in zip(owners, inputs.links, strict=True)
    }
    # Black's M10 leaves White one row of five, G10 to L10, and G10 is too far out to be rated.
    h10, j10 = game.parse_move("H10"), game.parse_move("J10")
    assert found == {(h10, j10, 0, 0), (j10, h10, 0, 0)}


def test_the_piece_networks_kernels_give_the_outputs_and_gradients_of_torch():
    torch.manual_seed(0)
    network, games = PieceNetwork(8, "face", sight=2), Batch(Quark(layout="random", pieces=19), 5)
    games.reset(opening_plies=30, seed=0)
    results = []
    for network.has_threads in (True, False):
        network.zero_grad()
        logits, values, _ = network(as_tensors(games.observe()[0]))
        (logits.sin().sum() + values.square().sum()).backward()
        results.append([logits, values, *(one.grad for one in network.parameters())])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_a_facing_sees_what_stands_around_the_square_where_the_piece_would_end():
    games = Batch(Quark(layout="random"), 1)
    games.reset(opening_plies=40, seed=0)
    seen, offsets = games.observe()[0], offsets_within(3)
    bags, starts = bags_in_sight(seen["planes"], seen["pieces"], 3)
    found = iter(np.split(bags, starts[1:-1]))
    for strength, *start, _ in seen["pieces"][0][seen["pieces"][0, :, 0] > 0].tolist():
        contents = np.full((16, 16), -1)
        for side, rank in np.ndindex(2, 4):
            contents[seen["planes"][0, side] == 2**rank] = 4 * side + rank
        contents[tuple(start)] = -1
        contents = np.pad(contents, 4, constant_values=8)
        for ahead in np.array([(-1, 0), (0, 1), (1, 0), (0, -1)]):
            end = np.add(start, 4)
            end += ahead * (contents[tuple(end + ahead)] == -1)
            right = np.array([ahead[1], -ahead[0]])
            near = [contents[tuple(end + a * ahead + r * right)] for a, r in offsets]
            first = 1 + (strength.bit_length() - 1) * 9 * len(offsets)
            rows = [first + one * len(offsets) + k for k, one in enumerate(near) if one >= 0]
            assert next(found).tolist() == [0, *rows]
