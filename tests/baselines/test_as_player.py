"""Functions and torch modules as players make the moves that they make in their environments."""

import copy
import pickle

import cloudpickle
import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers
from torch import nn

from quintaquark.arena import benchmark, tournament
from quintaquark.baselines import as_player, load_player
from quintaquark.baselines.entrant import Entrant
from quintaquark.envs import RandomSymmetry
from quintaquark.games import Batch, Quark, Quinta, UsageError
from tests.baselines.support import (
    ENVS,
    assert_same_moves,
    floats,
    game_name,
    greedy,
    make_env,
    own_episodes,
)


class Mlp(nn.Module):
    """Reads every number of any observation, and is other in training mode."""

    def __init__(self, env):
        super().__init__()
        torch.manual_seed(0)
        self.shape = (*env.action_space.shape, -1)
        choices = env.unwrapped.action_masks().size
        self.layers = nn.Sequential(
            nn.Linear(spaces.flatdim(env.observation_space), 16),
            nn.BatchNorm1d(16),
            nn.Dropout(0.5),
            nn.Linear(16, choices + 1, bias=False),
        )

    def forward(self, observation):
        parts = (
            [observation[k] for k in sorted(observation)]
            if isinstance(observation, dict)
            else [observation]
        )
        assert all(part.dtype == self.layers[0].weight.dtype for part in parts)
        output = torch.sin(9 * self.layers(torch.cat([part.flatten(1) for part in parts], 1)))
        return output[:, 1:].reshape(len(output), *self.shape), output[:, 0]


class LastAction(gymnasium.Wrapper):
    """Stateful, and reads the game: shows the last action and the number of steps."""

    def __init__(self, env):
        super().__init__(wrappers.FlattenObservation(env))
        size = self.env.observation_space.shape[0] + 3
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,))

    def reset(self, **options):
        observation, info = self.env.reset(**options)
        self.steps = 0
        return self.shown(observation, 0), info

    def step(self, action):
        observation, *rest = self.env.step(action)
        self.steps += 1
        return self.shown(observation, np.ravel(action)[0]), *rest

    def shown(self, observation, action):
        return np.float32([*observation, action, self.steps, self.unwrapped.side])


def transposed(env):
    high = env.observation_space.high.transpose(1, 2, 0)
    space = spaces.Box(0, high, dtype=np.int8)
    return wrappers.TransformObservation(env, lambda planes: planes.transpose(1, 2, 0), space)


def stacked(env):
    return wrappers.FrameStackObservation(env, 3)


@pytest.mark.parametrize("kind", ["module", "function"])
@pytest.mark.parametrize("wrap", [None, stacked, LastAction])
@pytest.mark.parametrize("encoding", ENVS)
def test_an_agent_makes_its_own_moves(encoding, wrap, kind):
    wrapped = wrap or (lambda env: env)
    module = Mlp(wrapped(make_env(encoding)))
    episodes = own_episodes(greedy(module), encoding, wrap=wrapped)
    agent = module if kind == "module" else greedy(module)
    game, actions = game_name(encoding), None
    if encoding in ("rotate", "face"):
        with pytest.raises(UsageError, match=r"actions='face'\) if .* actions='rotate'\) if"):
            as_player(agent, game, wrap=wrap)
        actions = encoding
    player = as_player(agent, game, actions=actions, wrap=wrap)
    assert player.encoding == encoding
    assert_same_moves(player, episodes)


@pytest.mark.parametrize("encoding", ["point", "grid"])
def test_an_agent_trained_with_the_mask_in_its_observation_gets_it(encoding):
    module = Mlp(make_env(encoding, mask="observation"))
    episodes = own_episodes(greedy(module), encoding, mask="observation")
    assert_same_moves(as_player(module, game_name(encoding)), episodes)


def test_a_wrapper_may_narrow_the_mask():
    class EvenPoints(gymnasium.Wrapper):
        def action_masks(self):
            return self.unwrapped.action_masks() & (np.arange(49) % 2 == 0)

    module = Mlp(make_env("point"))
    episodes = own_episodes(greedy(module), "point", wrap=EvenPoints, opponent="advanced")
    assert_same_moves(as_player(module, "quinta", wrap=EvenPoints), episodes)


@pytest.mark.parametrize("encoding", ["point", "rotate", "sequential"])
def test_a_memory_survives_assessing_undoing_and_reviewing(encoding):
    module = Mlp(LastAction(make_env(encoding)))
    episodes = own_episodes(greedy(module), encoding, wrap=LastAction)
    player = as_player(module, game_name(encoding), actions=encoding, wrap=LastAction)
    turns = episodes[1][:4]
    for position, code in [*turns, turns[-1], turns[1], turns[3]]:
        chances = player.assess(position).probabilities
        assert position.move_code(player.act(position)) == code
        assert position.move_code(chances.argmax(-1)) == code
    entrant = Entrant(player, turns[0][0])
    for position, code in [*episodes[0][::-1], *turns[::2]]:
        assert position.move_code(entrant.review(position).move) == code


def test_a_module_is_left_as_it_was_and_plays_with_its_latest_weights():
    module = Mlp(make_env("point"))
    module.layers[2].eval()
    before, rng = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    player = as_player(module, "quinta")
    first_hash = player.weights_hash
    assert not benchmark(Quinta(7), player, "random", games=2).forfeits
    assert [layer.training for layer in module.layers] == [True, True, False, True]
    assert all(torch.equal(before[name], one) for name, one in module.state_dict().items())
    assert torch.equal(rng, torch.get_rng_state())
    assert as_player(copy.deepcopy(module), "quinta").weights_hash == first_hash
    with torch.no_grad():
        module.layers[3].weight.neg_()
    assert player.weights_hash != first_hash
    assert_same_moves(player, own_episodes(greedy(module), "point"))


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_a_module_gets_observations_of_its_own_type(dtype):
    player = as_player(Mlp(make_env("point")).to(dtype), "quinta")
    assert not benchmark(Quinta(7), player, "random", games=2).forfeits


def test_the_overlay_gets_the_policy_and_the_value_where_there_are_any():
    env = make_env("point", seat="second")
    module, (observation, info) = Mlp(env).eval(), env.reset(seed=0)
    logits, value = module(floats(observation[None]))
    expected = logits[0].masked_fill(torch.tensor(info["action_mask"]) == 0, -np.inf).softmax(0)
    game = env.unwrapped.game
    answer = Entrant(module, game).review(game)
    np.testing.assert_allclose(answer.policy, expected.detach(), rtol=1e-4)
    assert answer.value == pytest.approx(value.item())
    plain = Entrant(greedy(module), game).review(game)
    assert (plain.move, plain.policy, plain.value) == (answer.move, None, None)

    moves = as_player(module, game, temperature=1).act_batch(Batch(game, 4000), np.arange(4000))
    np.testing.assert_allclose(np.bincount(moves, minlength=49) / 4000, answer.policy, atol=0.015)


def test_a_convolutional_module_plays_any_size_and_meets_its_twin():
    torch.manual_seed(0)
    modules = [nn.Conv2d(4, 1, 5, padding=2) for _ in range(2)]
    player = load_player(modules[0])
    for size in (7, 11):
        agent = greedy(nn.Sequential(modules[0], nn.Flatten(), nn.Unflatten(0, (1, -1))))
        assert_same_moves(player, own_episodes(agent, "point", size=size))
    assert len(tournament(Quinta(7), modules, games=2).ratings) == 2


def policy_network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Flatten(), nn.Linear(4 * 49, 49), nn.Dropout(0.5))


def exported(module):
    any_batch = [{0: torch.export.Dim.DYNAMIC}]
    return torch.export.export(
        module, (torch.zeros(2, 4, 7, 7),), dynamic_shapes=any_batch
    ).module()


def saved_script(module, path):
    torch.jit.save(torch.jit.script(module), path)
    return path


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    "form",
    [
        lambda module, _: torch.jit.script(module),
        lambda module, _: torch.jit.trace(module.eval(), torch.zeros(1, 4, 7, 7)),
        lambda module, _: torch.compile(module, backend="eager"),
        lambda module, _: exported(module.eval()),
        saved_script,
    ],
)
def test_a_scripted_traced_or_compiled_module_is_the_module(form, tmp_path):
    plain = benchmark(Quinta(7), policy_network(), "random", games=6)
    other = benchmark(Quinta(7), form(policy_network(), tmp_path / "net.pt"), "random", games=6)
    assert (other.weights_hash, other.mean_plies) == (plain.weights_hash, plain.mean_plies)


class NoisyInTraining(nn.Sequential):
    noise = 1

    def train(self, mode=True):
        self.noise = int(mode)
        return super().train(mode)

    def forward(self, planes):
        return super().forward(planes) + self.noise * torch.randn(len(planes), 49)


def test_a_module_that_extends_train_plays_in_its_own_evaluation_mode():
    module = NoisyInTraining(*policy_network())
    episodes = own_episodes(
        greedy(nn.Sequential(policy_network(), nn.Unflatten(0, (1, -1)))), "point"
    )
    assert_same_moves(as_player(module, "quinta"), episodes)
    assert module.noise == 1


class Learning(nn.Sequential):
    def train(self, episodes=10):
        raise AssertionError("this would learn")


def test_a_method_of_learning_that_is_named_train_is_not_called():
    module = nn.Sequential(Learning(*policy_network()))
    plain, other = (
        benchmark(Quinta(7), one, "random", games=6) for one in (policy_network(), module)
    )
    assert (other.forfeits, other.mean_plies) == ([], plain.mean_plies)
    assert all(part.training for part in module.modules())


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("layer", [nn.Dropout(0.5), nn.BatchNorm2d(1)])
@pytest.mark.parametrize("training", [True, False])
def test_a_trace_of_training_mode_has_a_caveat(layer, training):
    module = nn.Sequential(nn.Conv2d(4, 1, 3, padding=1), layer).train(training)
    trace = torch.jit.trace(module, torch.zeros(2, 4, 7, 7), check_trace=False)
    warnings = benchmark(Quinta(7), trace, "random", games=2).warnings
    assert any("do not repeat" in warning for warning in warnings) == training


@pytest.mark.filterwarnings("ignore")
def test_the_hash_of_a_quantised_module_covers_its_weights():
    modules = [nn.Sequential(nn.Flatten(), nn.Linear(4 * 49, 49)) for _ in range(2)]
    players = [as_player(torch.ao.quantization.quantize_dynamic(one), "quinta") for one in modules]
    assert players[0].weights_hash != players[1].weights_hash


def test_a_file_of_weights_is_refused_with_the_way_to_use_it(tmp_path):
    torch.save(policy_network().state_dict(), tmp_path / "agent.zip")
    with pytest.raises(UsageError, match=r"is a torch file.*module:function"):
        load_player(tmp_path / "agent.zip")


@pytest.mark.parametrize("head", [nn.Softmax(-1), nn.LogSoftmax(-1)])
def test_probabilities_are_sampled_as_their_logits_are(head):
    game = make_env("point", seat="second")
    game.reset(seed=0)
    games, seeds = Batch(game.unwrapped.game, 200), np.arange(200)
    actor = policy_network()
    actor[1].weight.data *= 40
    one, other = (
        as_player(module, games[0], temperature=1).act_batch(games, seeds)
        for module in (actor, nn.Sequential(actor, head))
    )
    assert len(set(one)) > 5
    np.testing.assert_array_equal(one, other)


def test_a_module_states_the_one_board_that_it_fits():
    assert load_player(policy_network()).size == 7
    assert as_player(nn.Conv2d(4, 1, 1), Quinta(7)).size is None
    with pytest.raises(UsageError, match=r"fits size 7, but not 19.*play with size=7"):
        benchmark("quinta", policy_network())


def test_a_module_that_the_pieces_share_plays_as_a_team():
    class OnePiece(nn.Linear):
        def forward(self, observation):
            return super().forward(observation["view"].flatten(-3))

    torch.manual_seed(0)
    module = OnePiece(3 * 9 * 9, 4)
    episodes = own_episodes(greedy(Returns(lambda x: (module({"view": x}),), "views")), "team")
    for actions in (None, "parallel"):
        assert_same_moves(as_player(module, "quark", actions=actions), episodes)


def test_an_opponent_with_a_memory_keeps_one_for_each_game():
    module = Mlp(LastAction(make_env("point")))
    options = {"size": 7, "opponent": as_player(module, "quinta", wrap=LastAction)}
    native = gymnasium.make_vec("Quinta-v0", 3, **options)
    plain = gymnasium.make_vec("Quinta-v0", 3, vectorization_mode="sync", **options)
    result, expected, endings = native.reset(seed=0), plain.reset(seed=0), 0
    for step in range(40):
        np.testing.assert_array_equal(result[0], expected[0])
        actions = result[-1]["action_mask"].argmax(1)
        if step == 5:
            native = pickle.loads(cloudpickle.dumps(native))  # Gymnasium's wrapper has a lambda
        result, expected = native.step(actions), plain.step(actions)
        endings += result[2].sum()
    assert endings >= 3


def test_a_function_is_not_asked_for_the_centre_and_forfeits_by_an_illegal_move():
    def centre(observations, masks):
        assert observations.any((1, 2, 3)).all()
        return np.full(len(masks), 24)

    result = benchmark(Quinta(7), centre, "random", games=2, opening_plies=0)
    assert result.score == 0
    assert [forfeit.player for forfeit in result.forfeits] == ["centre"] * 2
    assert "D4" in result.forfeits[0].reason


class Returns(nn.Module):
    def __init__(self, function, key="planes"):
        super().__init__()
        self.function, self.key = function, key

    def forward(self, observation):
        planes = observation[self.key] if isinstance(observation, dict) else observation
        return self.function(planes)


@pytest.mark.parametrize(
    ("agent", "game", "options", "cause"),
    [
        (Returns(lambda x: x[:, 0] * np.nan), Quinta(), {}, "logits hold NaN"),
        (
            Returns(lambda x: x),
            Quark(),
            {"actions": "grid"},
            r"\(2, 4, 16, 16\), where \(2, 256, 4\)",
        ),
        (Returns(lambda x: x[:, 0].flatten(1).T), Quinta(), {}, r"\(2, 361\) is needed"),
        (Returns(lambda x: x[:, 0].flatten(1).argmax(1)), Quinta(), {}, "must return logits"),
        (Returns(lambda x: (x[:, 0], x[:, 0])), Quinta(), {}, "values must have shape"),
        (nn.Linear(3, 3), "quinta", {}, "RuntimeError.*wrap="),
        (nn.Module(), "quinta", {}, "has no forward"),
        (lambda observations, masks: 1 / 0, "quark", {}, "ZeroDivisionError.*test_as_player.py"),
        (lambda observations, masks: masks[:, 0] * 0.5, "quinta", {}, "made of integers"),
        (
            lambda observations, masks: masks.argmax(1),
            "quinta",
            {"temperature": 1},
            "leave temperature out",
        ),
        (Returns(lambda x: x[:, 0]), "quinta", {"actions": "face"}, "must be one of 'point'"),
        (Returns(lambda x: x[:, 0]), "quinta", {"wrap": lambda env: None}, "wrap must return"),
        (Returns(lambda x: x[:, 0]), Quinta(), {"wrap": wrappers.NormalizeObservation}, "is new"),
        (
            Returns(lambda x: x[:, 0]),
            Quinta(),
            {"wrap": lambda env: RandomSymmetry(env, 1)},
            "change its actions",
        ),
        (Mlp, "quinta", {}, "gives no player"),
        (load_player("novice"), "quinta", {"nodes": 10}, "is a player already"),
    ],
)
def test_an_agent_that_cannot_play_is_refused_at_once(agent, game, options, cause):
    with pytest.raises(UsageError, match=cause):
        as_player(agent, game, **options)


def test_logits_that_turn_nan_in_a_game_stop_the_match():
    module = Returns(lambda x: x[:, 0] / (x[:, 0].sum((1, 2), keepdim=True) < 3))
    with pytest.raises(UsageError, match="Returns failed: its logits hold NaN"):
        benchmark(Quinta(7), module, "random", games=2)
