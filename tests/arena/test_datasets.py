import signal

import minari
import numpy as np
import pytest
from typer.testing import CliRunner

from quintaquark.arena import collect, datasets
from quintaquark.baselines import load_player
from quintaquark.cli import app
from quintaquark.common.files import lock_folder
from quintaquark.games import Quark, Quinta, UsageError
from tests.arena.support import run_cli
from tests.envs.support import (
    CHECKPOINTS,
    IDS,
    UNBATCHED,
    Drifter,
    every_id,
    plain,
    row_of,
    short_game,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return tmp_path


def texts(column):
    return [text.decode() or None for text in column]


def seeded(dataset):
    for episode in dataset:
        (metadata,) = dataset.storage.get_episode_metadata([episode.id])
        yield metadata["seed"], episode


@every_id
@pytest.mark.parametrize(("player", "against"), [("advanced", "novice"), (Drifter(), UNBATCHED)])
def test_the_recovered_environment_repeats_every_episode(id, player, against, monkeypatch):
    monkeypatch.setattr(datasets, "_CHUNK", 2)
    game = short_game(id)
    options = {"against": against, "env": id, "reward": "material", "opening_plies": 1}
    collect(game, player, 3, "tests/games-v0", **options)
    dataset = minari.load_dataset("tests/games-v0")
    env = dataset.recover_environment()
    assert (dataset.id, dataset.total_episodes, env.spec.id) == ("tests/games-v0", 3, id)
    assert dataset.observation_space == env.observation_space
    assert dataset.action_space == env.action_space
    for seed, episode in seeded(dataset):
        first = env.reset(seed=seed)
        steps = [env.step(action) for action in episode.actions]
        for step, (observation, *_, info) in enumerate([first, *steps]):
            assert plain(row_of(episode.observations, step)) == plain(observation)
            assert plain(episode.infos["action_mask"][step]) == plain(info["action_mask"])
            assert texts(episode.infos["tactic"])[step] == info["tactic"]
            assert texts(episode.infos["ending"])[step] == info.get("ending") != "illegal"
        stored = zip(episode.rewards, episode.terminations, episode.truncations, strict=True)
        assert list(stored) == [step[1:4] for step in steps]


def test_the_command_labels_each_action_with_the_players_tactic():
    arguments = ["collect", "quinta", "advanced", "--games", "4", "--dataset", "classic-v0"]
    result = CliRunner().invoke(app, [*arguments, "--set", "size=11"])
    assert result.exit_code == 0
    assert "classic-v0: 4 episodes" in result.stdout
    dataset, classic = minari.load_dataset("classic-v0"), load_player("advanced")
    env = dataset.recover_environment()
    for seed, episode in seeded(dataset):
        env.reset(seed=seed)
        labels = texts(episode.infos["player_tactic"])[:-1]
        for action, label in zip(episode.actions, labels, strict=True):
            tactic, candidates = classic.explain(env.unwrapped.game)
            assert (label, action in candidates) == (tactic, True)
            env.step(action)


def test_the_three_views_of_quark_store_the_same_games():
    def returns(id):
        game = Quark(layout="skirmish", max_turns=8)
        dataset = collect(game, "novice", 4, id, env=id, reward="material")
        return [episode.rewards.sum() for episode in dataset]

    slots, grid, sequential = map(returns, IDS[1:4])
    assert np.ptp(slots) > 0
    np.testing.assert_allclose([grid, sequential], [slots, slots])


@pytest.mark.parametrize(("reward", "best"), [("outcome", 1), ("material", 2)])
def test_the_normalised_score_is_0_for_random_moves_and_1_for_a_flawless_win(reward, best):
    dataset = collect(Quinta(7), "random", 200, "mine-v0", against="random", reward=reward)
    returns = np.array([episode.rewards.sum() for episode in dataset])
    assert minari.get_normalized_score(dataset, returns).mean() == pytest.approx(0, abs=0.25)
    hopeless = collect(Quinta(7), "novice", 1, "other-v0", reward=reward)
    lost, won = minari.get_normalized_score(hopeless, np.array([-1, best]))
    assert (0 <= lost < 0.2, won) == (True, 1)
    assert dataset.storage.metadata["weights_hash"] is None


def test_a_dataset_names_the_players_weights_and_may_be_flat():
    player = str(CHECKPOINTS / "quinta")
    arguments = ["collect", "quinta", player, "--games", "1", "--dataset", "mine-v0"]
    assert CliRunner().invoke(app, [*arguments, "--observation", "flat"]).exit_code == 0
    dataset = minari.load_dataset("mine-v0")
    assert len(digest := dataset.storage.metadata["weights_hash"]) == 64
    assert digest == load_player(player).weights_hash
    ((seed, episode),), env = seeded(dataset), dataset.recover_environment()
    seen = [env.reset(seed=seed)[0], *(env.step(action)[0] for action in episode.actions)]
    assert plain(episode.observations) == plain(np.array(seen))
    assert episode.observations.shape[1:] == (724,)


def test_a_seed_fixes_the_dataset():
    def actions(name, seed):
        dataset = collect("quinta", "random", 3, name, seed=seed)
        return [episode.actions.tolist() for episode in dataset]

    first, again, other = actions("first-v0", 1), actions("again-v0", 1), actions("other-v0", 2)
    assert first == again
    assert not any(episode in other for episode in first)


class Stuck(Drifter):
    def act(self, game):
        return 180


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"dataset": "kept-v0"}, "already exists"),
        ({"dataset": "no-version"}, "not a Minari id"),
        ({"dataset": "../outside-v0"}, "not a Minari id"),
        ({"games": 0}, "games"),
        ({"player": "expert"}, "unknown player"),
        ({"player": Stuck()}, "Stuck failed"),
        ({"against": Drifter()}, "not an object"),
        ({"env": "Quark-v0"}, "not an environment of quinta"),
        ({"reward": "dense"}, "reward"),
        ({"observation": "pixels"}, "observation"),
    ],
)
def test_a_failure_leaves_the_store_as_it_was(changes, reason, store):
    arguments = {"game": "quinta", "player": "random", "games": 1}
    collect(**arguments, dataset="kept-v0")
    with pytest.raises(UsageError, match=reason):
        collect(**arguments | {"dataset": "new-v0"} | changes)
    assert [path.name for path in store.iterdir()] == ["kept-v0"]
    assert minari.load_dataset("kept-v0").total_episodes == 1


@pytest.mark.parametrize("limit", [0, 200_000, 600_000])
def test_a_full_disk_is_refused_before_hdf5_meets_it(limit, store, monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(datasets, "_CHUNK", 2)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    try:
        with pytest.raises(UsageError, match=r"cannot write .*File too large$"):
            collect("quinta", "advanced", 100, "mine-v0")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not list(store.iterdir())


@every_id
def test_the_room_that_is_asked_for_is_enough(id, store, monkeypatch):
    asked = []
    monkeypatch.setattr(datasets, "_require_room", lambda _, size: asked.append(size))
    game = Quinta() if id == "Quinta-v0" else Quark(max_turns=5 if "Sequential" in id else 100)
    collect(game, "advanced", 2, "mine-v0", env=id)
    assert asked[1] > next(store.rglob("*.hdf5")).stat().st_size


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_arrives_in_a_finalizer_stops_the_command(number, store, monkeypatch, capsys):
    class Unlucky:
        def __del__(self):
            signal.raise_signal(number)

    monkeypatch.setattr(
        "minari.dataset._storages.hdf5_storage._add_episode_to_group",
        lambda *_, **__: Unlucky() and None,
    )
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        code = run_cli(capsys, "collect", "quinta", "random", "--games", 1, "--dataset", "a-v0")[0]
    finally:
        signal.signal(signal.SIGINT, usual)
    assert (code, list(store.iterdir())) == (130, [])


def test_what_a_killed_run_left_is_removed_and_a_live_runs_work_is_not(store):
    (store / ".quintaquark-killed/mine-v0").mkdir(parents=True)
    with lock_folder(store / ".quintaquark-live"):
        collect("quinta", "random", 1, "mine-v0")
    assert {path.name for path in store.iterdir()} == {".quintaquark-live", "mine-v0"}
