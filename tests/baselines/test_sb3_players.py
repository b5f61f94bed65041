"""Stable-Baselines3 models, live and saved, make their own moves or are refused."""

import copy
import hashlib
import re
import shutil
import sys
from pathlib import Path

import cloudpickle
import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecEnvWrapper, VecFrameStack, VecNormalize

from quintaquark.baselines import as_player, load_player
from quintaquark.baselines.entrant import Entrant
from quintaquark.baselines.payloads import player_payload
from quintaquark.envs import RandomSymmetry
from quintaquark.games import Batch, Quark, Quinta, UsageError
from quintaquark.train import QuintaPolicy
from tests.baselines.support import (
    assert_same_moves,
    game_name,
    make_envs,
    own_episodes,
    predictor,
)

ON_POLICY = {"n_steps": 8, "batch_size": 8, "n_epochs": 1}
OFF_POLICY = {"buffer_size": 64, "learning_starts": 99}
SETTINGS = {
    PPO: ON_POLICY,
    MaskablePPO: ON_POLICY,
    RecurrentPPO: ON_POLICY,
    A2C: {},
    TRPO: {"n_steps": 8, "batch_size": 8},
    DQN: OFF_POLICY,
    QRDQN: OFF_POLICY,
    ARS: {"zero_policy": False},
}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def new_model(algorithm, envs, steps=0, seed=0, callback=None, **options):
    """A small model, saved as model.zip, whose moves depend strongly on all that it sees."""
    policy = "MultiInput" if isinstance(envs.observation_space, spaces.Dict) else "Mlp"
    options["net_arch"] = [16]
    if algorithm is RecurrentPPO:
        policy, options["lstm_hidden_size"] = f"{policy}Lstm", 16
    if algorithm is QRDQN:
        options["n_quantiles"] = 3
    model = algorithm(
        f"{policy}Policy", envs, seed=seed, policy_kwargs=options, **SETTINGS[algorithm]
    )
    with torch.no_grad():
        for name, weights in model.policy.named_parameters():
            weights.normal_(std=0.01 if "bias" in name else 1.0 if "hh" in name else 0.3)
    if steps:
        model.set_logger(Logger(None, []))
        model.learn(steps, callback)
    model.save("model.zip")
    return model


def converted(function, space):
    """A wrapper that applies `function` to Quinta's planes. `space` takes their upper bounds."""
    return lambda env: wrappers.TransformObservation(
        env, function, space(env.observation_space.high)
    )


cast = converted(np.float32, lambda high: spaces.Box(0, np.float32(high)))
loosely_cast = converted(np.float32, lambda high: spaces.Box(-np.inf, np.inf, high.shape))
rescaled = converted(lambda x: np.float32(x) / 5, lambda high: spaces.Box(0, 1, high.shape))
centred = converted(lambda x: np.float32(x) - 0.5, lambda high: spaces.Box(-9, 9, high.shape))
swapped = converted(lambda x: x[[1, 0, 3, 2]], lambda high: spaces.Box(0, high, dtype=np.int8))
transposed = converted(lambda x: x.T, lambda high: spaces.Box(0, 5, high.T.shape, np.int8))
image = converted(
    lambda x: np.uint8(x.transpose(1, 2, 0)) * 51,
    lambda high: spaces.Box(0, 255, high.T.shape, np.uint8),
)


def stacked(env):
    return wrappers.FrameStackObservation(env, 3)


def planes_only(env):
    return wrappers.TransformObservation(
        env, lambda x: x["planes"], env.observation_space["planes"]
    )


class VecNegated(VecEnvWrapper):
    def reset(self):
        return -self.venv.reset()

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return -observations, *rest


@pytest.mark.parametrize(
    ("algorithm", "encoding"),
    [
        *(
            (MaskablePPO, encoding)
            for encoding in ("point", "rotate", "face", "grid", "sequential")
        ),
        *((RecurrentPPO, encoding) for encoding in ("point", "face", "sequential")),
        *((algorithm, "point") for algorithm in (PPO, DQN, QRDQN, ARS)),
        (A2C, "face"),
        (TRPO, "rotate"),
        (DQN, "sequential"),
    ],
)
def test_each_algorithm_makes_its_own_moves_live_and_saved(algorithm, encoding):
    model = new_model(algorithm, make_envs(encoding))
    episodes, game = own_episodes(predictor(model), encoding), game_name(encoding)
    live, saved = load_player(model, game), load_player("model.zip", game)
    assert_same_moves(live, episodes)
    assert_same_moves(saved, episodes)
    assert live.weights_hash == saved.weights_hash
    position = episodes[0][0][0]
    answer = Entrant(saved, position).review(position)
    assert (answer.policy is None) == (algorithm in (DQN, QRDQN, ARS))
    assert (answer.value is None) == (algorithm is ARS)


@pytest.mark.parametrize(
    ("encoding", "wrap", "options"),
    [
        ("point", wrappers.FlattenObservation, {}),
        ("face", wrappers.FlattenObservation, {}),
        ("point", cast, {}),
        ("point", loosely_cast, {}),
        ("grid", planes_only, {}),
        ("rotate", lambda env: wrappers.FilterObservation(env, ["pieces", "turns_left"]), {}),
        ("point", lambda env: Monitor(RandomSymmetry(env, 0)), {}),
        ("point", lambda env: env, {"mask": "observation"}),
        ("face", wrappers.FlattenObservation, {"mask": "observation"}),
    ],
)
def test_a_zip_needs_no_wrapper_that_its_spaces_reveal(encoding, wrap, options):
    model = new_model(MaskablePPO, make_envs(encoding, wrap, **options), steps=8)
    episodes = own_episodes(predictor(model), encoding, wrap=wrap, **options)
    assert_same_moves(load_player("model.zip", game_name(encoding)), episodes)


@pytest.mark.parametrize(
    ("encoding", "wrap", "vec_wrap", "hint"),
    [
        ("point", stacked, None, r"FrameStackObservation\(env, 3\)"),
        ("sequential", stacked, None, r"FrameStackObservation\(env, 3\)"),
        ("point", None, lambda envs: VecFrameStack(envs, 2), r"VecFrameStack\(env, 2\)"),
        ("face", None, lambda envs: VecFrameStack(envs, 2, "first"), r"\(env, 2, 'first'\)"),
        ("point", None, VecNegated, "in the same shape"),
        ("point", swapped, None, "in the same shape"),
        *(("point", wrap, None, "Transform") for wrap in (transposed, rescaled, centred, image)),
    ],
)
def test_other_wrappers_are_copied_from_a_live_model_and_asked_for_by_a_zip(
    encoding, wrap, vec_wrap, hint
):
    def build(encoding, **options):
        envs = make_envs(encoding, wrap or Monitor, **options)
        return vec_wrap(envs) if vec_wrap else envs

    model, game = new_model(MaskablePPO, build(encoding, count=3), steps=8), game_name(encoding)
    episodes = own_episodes(predictor(model), encoding, build)
    assert_same_moves(cloudpickle.loads(cloudpickle.dumps(as_player(model, game))), episodes)
    assert_same_moves(as_player("model.zip", game, wrap=wrap or vec_wrap), episodes)
    with pytest.raises(UsageError, match=f"other observations.*{hint}"):
        load_player("model.zip", game)


def test_a_teams_zip_is_told_its_frame_stack():
    new_model(PPO, make_envs("team", stacked))
    with pytest.raises(UsageError, match=r"FrameStackObservation\(env, 3\)"):
        load_player("model.zip", "quark")


def test_the_wrong_wrapper_is_refused():
    new_model(PPO, make_envs("point", rescaled))
    for wrap in (stacked, cast):
        with pytest.raises(UsageError, match="wrap must add the wrappers of training"):
            as_player("model.zip", "quinta", wrap=wrap)


def behind_statistics(algorithm, encoding, outer=lambda envs: envs, wrap=Monitor, **options):
    """A model trained behind `VecNormalize`, that wrapper, and the model's episodes behind it."""
    normalizer = VecNormalize(make_envs(encoding, wrap, count=2), **options)
    model = new_model(algorithm, outer(normalizer), steps=32)

    def build(encoding, **more):
        frozen = copy.deepcopy(normalizer)
        frozen.set_venv(make_envs(encoding, wrap, **more))
        frozen.training = False
        return outer(frozen)

    return model, normalizer, own_episodes(predictor(model), encoding, build)


@pytest.mark.parametrize(
    ("algorithm", "encoding", "options"),
    [
        (MaskablePPO, "point", {"clip_obs": 3}),
        (MaskablePPO, "point", {"wrap": cast}),
        (DQN, "sequential", {}),
        (RecurrentPPO, "face", {"norm_obs_keys": ["pieces"]}),
    ],
)
def test_statistics_are_taken_from_the_model_a_file_or_beside_the_zip(algorithm, encoding, options):
    model, normalizer, episodes = behind_statistics(algorithm, encoding, **options)
    game = game_name(encoding)
    with pytest.raises(UsageError, match=r"behind VecNormalize.*model.zip,normalize=vecnormalize"):
        load_player("model.zip", game)
    assert_same_moves(as_player(model, game), episodes)
    assert_same_moves(as_player("model.zip", game, normalize=normalizer), episodes)
    normalizer.save("anything.pkl")
    assert_same_moves(load_player("model.zip", game), episodes)


def test_statistics_under_a_frame_stack_are_applied_there():
    def outer(envs):
        return VecFrameStack(envs, 2)

    model, normalizer, episodes = behind_statistics(MaskablePPO, "point", outer, cast)
    assert_same_moves(as_player(model, "quinta"), episodes)
    with pytest.raises(UsageError, match="behind VecNormalize"):
        as_player("model.zip", "quinta", wrap=lambda env: outer(make_vec(cast(env))))
    player = as_player(
        "model.zip", "quinta", wrap=lambda env: outer(make_vec(cast(env))), normalize=normalizer
    )
    assert_same_moves(player, episodes)


def make_vec(env):
    return type(make_envs("point"))([lambda: env])


def test_only_a_models_own_statistics_are_found_and_they_reach_a_worker(tmp_path):
    for seed in (1, 0):
        normalizer = VecNormalize(make_envs("point", count=2))
        callback = CheckpointCallback(7, "run", f"seed{seed}", save_vecnormalize=True)
        new_model(MaskablePPO, normalizer, 32, seed, callback)
        if seed:
            normalizer.save("stranger.pkl")
    with pytest.raises(UsageError, match=r"no file beside it is shown.*normalize=stranger.pkl"):
        load_player("model.zip")
    for steps in (14, 28):
        spec = f"run/seed0_{steps}_steps"
        named = f"{spec}, normalize=run/seed0_vecnormalize_{steps}_steps.pkl, temperature=1"
        digest = load_player(named).weights_hash
        assert load_player(spec).weights_hash == digest
        assert load_player(f"{spec},normalize=stranger.pkl").weights_hash != digest
    payloads = [player_payload(one) for one in (spec, named)]
    shutil.rmtree("run")
    for index, payload in enumerate(payloads):
        sent = payload._replace(modules={}).unwrap(tmp_path / str(index))
        assert load_player(sent).weights_hash == digest


@pytest.mark.parametrize("algorithm", [MaskablePPO, DQN])
def test_normalised_rewards_need_no_statistics(algorithm):
    _, _, episodes = behind_statistics(algorithm, "sequential", norm_obs=False)
    assert_same_moves(load_player("model.zip", "quark"), episodes)
    with pytest.raises(UsageError, match="leave normalize out"):
        as_player("model.zip", "quark", normalize=VecNormalize(make_envs("sequential")))


@pytest.mark.parametrize("wrap", [None, wrappers.FlattenObservation, stacked])
def test_a_model_plays_under_another_turn_limit(wrap):
    model = new_model(MaskablePPO, make_envs("face", wrap or Monitor), steps=8)
    player = as_player("model.zip", "quark", wrap=wrap if wrap is stacked else None)
    predict = predictor(model)
    assert_same_moves(player, own_episodes(predict, "face", wrap=wrap or Monitor, max_turns=3))
    assert Entrant(player, Quark(max_turns=5)).caveats == ()

    def clamped(env):
        def function(parts):
            return parts | {"turns_left": parts["turns_left"].clip(0, 5)}

        return (wrap or Monitor)(wrappers.TransformObservation(env, function, None))

    assert_same_moves(player, own_episodes(predict, "face", wrap=clamped, max_turns=8))
    assert "max_turns=5" in Entrant(player, Quark(max_turns=8)).caveats[0]


def test_an_action_encoding_is_never_guessed_or_changed():
    model = new_model(MaskablePPO, make_envs("face"), steps=8)
    episodes = own_episodes(predictor(model), "face")
    with pytest.raises(UsageError, match="trained with actions=face, not rotate"):
        load_player("model.zip,actions=rotate", "quark")
    with pytest.raises(ValueError, match=r"actions='face' != .*actions='rotate'"):
        MaskablePPO.load("model.zip", make_envs("rotate"))
    del model.action_space.encoding  # as the first release saved it
    model.save("old.zip")
    with pytest.raises(UsageError, match=r"use old.zip,actions=face if"):
        load_player("old.zip", "quark")
    assert_same_moves(load_player("old.zip,actions=face", "quark"), episodes)
    assert as_player(MaskablePPO.load("old.zip", make_envs("face")), "quark").encoding == "face"
    with pytest.raises(UsageError, match="not trained on such actions"):
        load_player("old.zip,actions=grid", "quark")


def test_a_zip_that_shows_nothing_of_its_training_says_so_or_is_refused():
    new_model(MaskablePPO, make_envs("point"))
    assert "normalize=False" in Entrant("model.zip", Quinta(7)).caveats[0]
    VecNormalize(make_envs("point")).save("beside.pkl")
    with pytest.raises(UsageError, match=r"model.zip,normalize=beside.pkl if it did"):
        load_player("model.zip")
    assert Entrant("model.zip,normalize=False", Quinta(7)).caveats == ()


def test_a_model_plays_the_boards_that_its_weights_fit():
    small = MaskablePPO(QuintaPolicy, make_envs("point"), seed=0, policy_kwargs={"width": 8})
    large = MaskablePPO(QuintaPolicy, make_envs("point", size=9), policy_kwargs={"width": 8})
    large.policy.load_state_dict(small.policy.state_dict())
    small.save("small.zip")
    env = gymnasium.make("Quinta-v0", size=9, opening_plies=6)
    observation, info = env.reset(seed=0)
    tensors = large.policy.obs_to_tensor(observation)[0]
    expected = large.policy.get_distribution(tensors, info["action_mask"]).logits.exp().flatten()
    for spec in (small, "small.zip"):
        chances = load_player(spec).assess(env.unwrapped.game).probabilities
        np.testing.assert_allclose(chances, expected.detach(), rtol=1e-4)

    new_model(PPO, make_envs("point"))
    with pytest.raises(UsageError, match="trained on size 7, not 9"):
        load_player("model.zip", Quinta(9))
    with pytest.raises(UsageError, match="trained for quinta, not for quark"):
        load_player("model.zip", "quark")
    new_model(PPO, make_vec(gymnasium.make("CartPole-v1")))
    with pytest.raises(UsageError, match="not trained for quark"):
        load_player("model.zip", "quark")


def test_a_recurrent_model_under_epsilon_still_sees_every_position():
    model = new_model(RecurrentPPO, make_envs("face", max_turns=12))
    games, slots = Batch(Quark(max_turns=12), 2, encoding="face"), np.arange(2)
    entrant, state, own = Entrant("model.zip,epsilon=0.4", games[0]), None, []
    entrant.begin(slots, slots)
    for turn in range(12):
        actions, state = model.predict(games.observe()[0], state, deterministic=True)
        expected = games.select()
        expected.step(actions)
        games.play_codes(slots, entrant.reply(games, slots, slots + 2 * turn).codes)
        own += [
            one.codes[-1] == other.codes[-1] for one, other in zip(games, expected, strict=True)
        ]
        games.step(np.zeros((2, 32), int))
    # The seeds decide which moves are random, whatever the player.
    other = load_player("champion-v0,epsilon=0.4", "quark")
    same = other.act_batch(Batch(Quark(), 24), np.arange(24))
    at_random = load_player("champion-v0,epsilon=1", "quark").act_batch(
        Batch(Quark(), 24), np.arange(24)
    )
    assert own == (same != at_random).any((1, 2)).tolist()
    assert 6 < sum(own) < 20


def test_a_model_is_found_as_stable_baselines3_finds_it(monkeypatch):
    Path("own_extractor.py").write_text(
        f"from {FlattenExtractor.__module__} import FlattenExtractor\n"
        "class Mine(FlattenExtractor): pass\n"
        "def wrap(env): return env\n"
    )
    with monkeypatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        mine = __import__("own_extractor").Mine
        model = new_model(PPO, make_envs("point"), features_extractor_class=mine)
        model.num_timesteps += 1
        model.save("lr0.001")
    del sys.modules["own_extractor"]
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    Path("model").mkdir()  # its logs
    specs = ("model", "lr0.001", "model.zip,wrap=own_extractor:wrap")
    entrants = [Entrant(spec, Quinta(7)) for spec in specs]
    del sys.modules["own_extractor"]
    assert len({entrant.weights_hash for entrant in entrants}) == 1
    of_the_file = hashlib.sha256(Path("model.zip").read_bytes()).hexdigest()
    assert [entrant.has_weights(of_the_file) for entrant in entrants] == [True, False, True]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("normalize=missing.pkl", "cannot read missing.pkl"),
        ("normalize=model.zip", "cannot read model.zip"),
        ("normalize=3", "must be a VecNormalize"),
        ("wrap=flatten", "module:function"),
        ("plies=3", "it takes actions, wrap"),
        ("observation=flat", "observation='flat' does not fit it: leave that out"),
    ],
)
def test_a_bad_option_of_a_zip_names_its_cause(option, cause):
    new_model(PPO, make_envs("point"))
    with pytest.raises(UsageError, match=re.escape(cause)):
        load_player(f"model.zip,{option}")
