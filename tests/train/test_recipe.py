import csv
import errno
import json
import os
import shlex
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from quintaquark.arena import benchmark, rate
from quintaquark.arena.ladder import _QUICK_ROUNDS
from quintaquark.baselines import load_player
from quintaquark.baselines.networks import as_tensors
from quintaquark.common.files import lock_folder
from quintaquark.envs import make_sb3_env
from quintaquark.envs.options import ENV_SPECS
from quintaquark.games import Batch, UsageError, make_game
from quintaquark.games.records import read_records
from quintaquark.train import run_folder, train
from quintaquark.train.config import load_config
from quintaquark.train.demo import demo
from quintaquark.train.evaluation import _LEAST_FINAL_STEPS
from quintaquark.train.learner import TrainingBudget
from quintaquark.train.ppo.envs import RetryingEnv, Scoring
from quintaquark.train.ppo.imitation import from_records
from quintaquark.train.ppo.learner import PpoLearner


def metrics(run):
    with (run / "metrics.csv").open() as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("recipe", ["quinta", "quark", "quark-grid"])
def test_a_run_folder_describes_the_run_and_plays(recipe, runs, tiny):
    run = runs(recipe)
    assert load_config(run / "config.toml") == load_config(recipe, tiny)
    facts = json.loads((run / "run.json").read_text())
    assert (facts["finished"], facts["steps"], facts["seed"]) == (True, tiny["steps"], 0)
    assert {"quintaquark", "torch"} <= facts["versions"].keys()
    rows = metrics(run)
    assert (rows[0]["phase"], rows[-1]["phase"]) == ("imitation", "ppo")
    board = EventAccumulator(str(run / "tensorboard")).Reload()
    assert board.Scalars("value_loss")[-1].value == pytest.approx(float(rows[-1]["value_loss"]))
    assert (run / "curve.png").read_bytes().startswith(b"\x89PNG")
    checkpoints = sorted((run / "checkpoints").iterdir())
    assert [int(path.name) for path in checkpoints] == [768, 1536]
    result = benchmark(recipe.split("-")[0], checkpoints[0], "novice", games=2)
    assert not result.forfeits


def test_a_run_shows_its_elo_and_score_from_test_games_and_ends_with_the_next_command(
    tiny, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("quintaquark.train.evaluation._SHARE", 5)  # so that a tiny run has several
    monkeypatch.setattr("quintaquark.train.evaluation._LEAST_FINAL_STEPS", _LEAST_FINAL_STEPS)
    monkeypatch.setattr("quintaquark.arena.ladder._QUICK_ROUNDS", _QUICK_ROUNDS)
    rows, run = [], tmp_path / "my run"
    train("quinta", run, settings=tiny | {"env.size": 9}, callback=rows.append)
    assert [{key: str(row[key]) for key in row} for row in rows] == [
        {key: row[key] for key in row if row[key]} for row in metrics(run)
    ]
    tests = [row for row in rows if "test_games" in row]
    assert len(tests) > 2 and tests[-1] is rows[-1]
    assert all({"elo", "score"} <= row.keys() for row in tests)
    assert abs(rows[-1]["elo"] - rate("quinta-small", run, games=200).elo) < 200
    *_, progress, result, command = capsys.readouterr().err.splitlines()
    assert f"Elo {rows[-1]['elo']:.0f}, {rows[-1]['score']:.0%} against Advanced" in progress
    assert f"Elo about {rows[-1]['elo']:.0f} on the quinta-small scale" in result
    assert shlex.split(command) == ["Next:", "quintaquark", "rate", "quinta-small", str(run)]


def test_a_game_without_a_scale_gets_a_score_and_no_elo(tiny, tmp_path, capsys):
    run = train("quinta", tmp_path / "run", settings=tiny | {"env.size": 7})
    assert (metrics(run)[-1]["elo"], float(metrics(run)[-1]["score"]) < 1) == ("", True)
    assert capsys.readouterr().err.endswith(f"benchmark quinta {run} --set=size=7\n")


def test_a_budget_in_steps_repeats_exactly(runs, tiny, tmp_path):
    again = train("quinta", tmp_path / "again", settings=tiny, quiet=True)
    other = train("quinta", tmp_path / "other", settings={**tiny, "seed": 1}, quiet=True)
    first, second, third = (load_player(run).weights_hash for run in (runs("quinta"), again, other))
    assert first == second != third


@pytest.mark.slow
@pytest.mark.parametrize(("game", "steps"), [("quinta", 30_000), ("quark", 20_000)])
def test_a_few_seconds_of_training_beat_novice(game, steps, tmp_path):
    settings = {
        "steps": steps,
        "threads": 1,
        "imitation.max_share": 0.8,
        "imitation.batch_size": 64,
    }
    run = train(game, tmp_path / "run", settings=settings, quiet=True)
    assert benchmark(game, run, "novice", games=100).score > 0.6


@pytest.mark.parametrize("recipe", ["quinta", "quark"])
def test_imitation_leaves_the_values_at_zero_for_ppo(recipe, tiny):
    learner = PpoLearner(config := load_config(recipe, tiny))
    learner.begin(0)
    budget = TrainingBudget(config)
    while learner.phase(budget) == "imitation":
        learner.advance(budget)
    assert budget.steps > 0
    games = Batch(make_game(recipe), 4)
    games.reset(opening_plies=6, seed=0)
    assert not learner.network(as_tensors(games.observe()[0])).values.any()


@pytest.mark.parametrize(
    ("max_kl", "first", "growth"), [(0, 1, 1), (1e9, 0.3, 1.1), (1e-30, 0.3, 1)]
)
def test_max_kl_lets_the_rate_grow_only_after_small_updates(max_kl, first, growth, tiny):
    settings = tiny | {"steps": 10**9, "imitation.steps": 0, "ppo.max_kl": max_kl}
    learner = PpoLearner(config := load_config("quinta", settings))
    learner.begin(0)
    budget, shares = TrainingBudget(config), []
    for _ in range(15):
        learner.advance(budget)
        shares.append(learner.metrics()["learning_rate"] / config.ppo.learning_rate)
    assert shares == pytest.approx([min(1, first * growth**k) for k in range(15)], rel=1e-3)


@pytest.mark.parametrize("recipe", ["quinta", "quark"])
def test_entropy_beyond_the_most_earns_no_bonus(recipe, tiny):
    def entropy(most):
        settings = tiny | {"steps": 10**9, "imitation.steps": 0, "ppo.max_entropy": most}
        learner = PpoLearner(config := load_config(recipe, settings))
        learner.begin(0)
        learner.advance(TrainingBudget(config))
        return -learner.metrics()["entropy_loss"]

    # In Quark, the team's own value is one more sample, with no entropy.
    assert 0.4 < entropy(0.5) <= 0.5
    assert entropy(0) > 1


def test_recorded_games_can_be_imitated(tiny, tmp_path):
    benchmark("quinta", "advanced", games=2, record=tmp_path / "games.pgn")
    settings = {
        **tiny,
        "steps": 16_384,
        "network.width": 32,
        "imitation.steps": 16_384,
        "imitation.max_share": 1,
        "imitation.records": str(tmp_path / "games.pgn"),
    }
    player = load_player(train("quinta", tmp_path / "run", settings=settings, quiet=True))
    game = next(read_records(tmp_path / "games.pgn")).replay()
    agreed = [player.act(game.at(ply)) == game.moves[ply] for ply in range(8, game.plies)]
    assert sum(agreed) > 0.7 * len(agreed)


def test_imitation_leaves_out_dealt_moves_and_takes_games_of_a_later_turn_limit(tmp_path):
    path = tmp_path / "games.jsonl"
    benchmark("quark", "advanced", games=2, opening_plies=4, record=path)
    env, record = make_sb3_env("Quark-v1", max_turns=30), next(read_records(path))
    examples = next(from_records(env, str(path)))
    assert len(examples.actions) == len(record.moves) - 4 > 60
    first = record.replay().at(4).observe()[0]
    assert np.array_equal(examples.observations["planes"][0], first["planes"])
    assert examples.observations["turns_left"].max() == 30
    with pytest.raises(UsageError, match=r"games\.jsonl, game 1: it is quark"):
        next(from_records(make_sb3_env("Quinta-v1"), str(path)))


def test_an_existing_folder_is_left_alone(runs, tiny):
    before = contents(runs("quinta"))
    with pytest.raises(UsageError, match="never overwritten"):
        train("quinta", runs("quinta"), settings=tiny)
    with pytest.raises(UsageError, match=r"has ppo\.gamma = .*, not 0\.5"):
        train("quinta", runs("quinta"), settings={"ppo.gamma": 0.5}, resume=True)
    with pytest.raises(UsageError, match="a run of quinta, not of quark"):
        train("quark", runs("quinta"), resume=True)
    with lock_folder(runs("quinta")), pytest.raises(UsageError, match="another run"):
        train("quinta", runs("quinta"), resume=True)
    assert contents(runs("quinta")) == before


def after_third_rollout(monkeypatch, action):
    """Returns the learning rate of each rollout, as they come."""
    reinforce, rates = PpoLearner._reinforce, []

    def counted(self, *progress):
        if len(rates) == 2:
            action()
        reinforce(self, *progress)
        rates.append(self.optimizer.param_groups[0]["lr"])

    monkeypatch.setattr(PpoLearner, "_reinforce", counted)
    return rates


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_run_resumes(number, tiny, tmp_path, monkeypatch):
    rates = after_third_rollout(monkeypatch, lambda: os.kill(os.getpid(), number))
    run = tmp_path / "run"
    with pytest.raises(KeyboardInterrupt):
        train("quark", run, settings=tiny, quiet=True)
    stopped = metrics(run)
    assert json.loads((run / "run.json").read_text())["steps"] == 512 + 3 * 128

    learner = PpoLearner(load_config(run / "config.toml"))
    run_folder.load_train_state(run, learner)
    assert {int(state["step"]) for state in learner.optimizer.state.values()} == {6, 8 + 6}

    train("quark", run, resume=True, quiet=True)
    assert metrics(run)[: len(stopped)] == stopped
    assert int(metrics(run)[-1]["steps"]) == tiny["steps"]
    assert [rate / rates[0] for rate in rates] == pytest.approx([1 - k / 8 for k in range(8)])


TAUGHT = {
    "steps": 4096,
    "threads": 1,
    "network.filters": 4,
    "network.width": 4,
    "imitation.recipe_share": 0.6,
    "imitation.max_share": 0.9,
}


def test_a_run_trains_its_teacher_and_resumes_with_it(tmp_path):
    def stop(row):
        if row["steps"] > 2000:
            os.kill(os.getpid(), signal.SIGINT)

    run = tmp_path / "run"
    with pytest.raises(KeyboardInterrupt):
        train("quinta-cnn", run, settings=TAUGHT, quiet=True, callback=stop)
    new, resumed = (PpoLearner(load_config(run / "config.toml")) for _ in range(2))
    run_folder.load_train_state(run, resumed)
    before, after = new.state(), resumed.state()
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert any(name.startswith("teacher.network.") for name in changed)

    rows = metrics(train("quinta-cnn", run, settings=TAUGHT, resume=True, quiet=True))
    assert list(dict.fromkeys(row["phase"] for row in rows)) == ["teacher", "imitation", "ppo"]
    assert not any(row["elo"] for row in rows if row["phase"] == "teacher")


def test_a_quark_teacher_meets_only_the_runs_own_starts(tmp_path):
    settings = {"steps": 4096, "imitation.recipe_share": 0.5, "env.pieces": 4, "env.layouts": 1}
    learner = PpoLearner(load_config("quark-team", settings))
    learner.begin(0)
    starts = [game.at(0) for one in (learner, learner._teacher) for game in one._games.games]
    assert len({start.board.tobytes() for start in starts}) == 1
    rows = metrics(train("quark-team", tmp_path / "run", settings=settings, quiet=True))
    assert list(dict.fromkeys(row["phase"] for row in rows)) == ["teacher", "imitation", "ppo"]


def test_a_network_learns_the_value_of_the_teacher_that_its_run_trained(monkeypatch):
    monkeypatch.setattr("quintaquark.train.ppo.imitation.SHUFFLED", 256)
    learner = PpoLearner(config := load_config("quinta-cnn", TAUGHT | {"steps": 20_000}))
    teacher = learner._teacher.network
    list(teacher.value.children())[-1].bias.data.fill_(0.5)
    learner.begin(0)
    budget = TrainingBudget(config, steps=11_000)
    while learner.phase(budget) == "imitation":
        learner.advance(budget)
    games = Batch(make_game("quinta", size=9), 8)
    games.reset(opening_plies=6, seed=0)
    values = learner.network(as_tensors(games.observe()[0])).values
    assert values.tolist() == pytest.approx([0.5] * 8, abs=0.1)


def test_a_full_disk_leaves_the_last_good_checkpoint(tiny, tmp_path, monkeypatch):
    def half_write(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    run = tmp_path / "run"
    with monkeypatch.context() as patch:
        after_third_rollout(patch, lambda: patch.setattr(Path, "write_bytes", half_write))
        with pytest.raises(UsageError, match="No space left"):
            train("quinta", run, settings=tiny, quiet=True)
    kept = load_player(run / "checkpoints" / f"{768:012d}")
    assert load_player(run).weights_hash == kept.weights_hash
    train("quinta", run, resume=True, quiet=True)
    steps = [int(row["steps"]) for row in metrics(run)]
    assert steps == sorted(set(steps))
    assert steps[-1] == tiny["steps"]


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_running_out_of_memory_names_the_settings_to_lower(allocate, tiny, tmp_path, monkeypatch):
    after_third_rollout(monkeypatch, lambda: allocate(2**50))
    with pytest.raises(UsageError, match=r"out of memory: lower env\.n_envs"):
        train("quinta", tmp_path, settings=tiny, quiet=True)


def test_the_demo_prints_its_tables_and_paths(tmp_path, capsys):
    demo(tmp_path / "demo", minutes=0.02, games=2, seed=0)
    printed = capsys.readouterr().out
    assert printed.count("95% interval") == 2
    for game in ("quinta", "quark"):
        for name, magic in (("curve.png", b"\x89PNG"), ("game.gif", b"GIF89a")):
            assert str(tmp_path / "demo" / game / name) in printed
            assert (tmp_path / "demo" / game / name).read_bytes().startswith(magic)


def test_lost_games_are_retried_from_the_agents_own_turns_and_left_out_of_the_score():
    games = RetryingEnv(ENV_SPECS["Quinta-v0"], 8, 1.0, opening_plies=3)
    env = Scoring(games)
    env.seed(0)
    observation, losses, retried = env.reset(), np.zeros(8, int), 0
    for _ in range(40):
        before = [game.moves for game in games.games]
        observation, rewards, dones, infos = env.step(np.argmax(env.env_method("action_masks"), 1))
        for slot in np.flatnonzero(dones):
            game = games.games[slot]
            assert (rewards[slot], infos[slot]["retry"]) == (-1, losses[slot] > 0)
            assert game.moves == before[slot][: game.plies]
            assert game.mover == len(before[slot]) % 2
            assert np.array_equal(observation[slot], game.observe()[0])
            retried += infos[slot]["retry"]
            losses[slot] += 1
    assert retried > 8 == len(env.recent)


def test_staggered_games_start_at_many_stages_and_are_not_scored():
    games = RetryingEnv(ENV_SPECS["Quark-v0"], 32, 0.0, True, max_turns=10)
    env = Scoring(games)
    env.seed(0)
    env.reset()
    assert len({game.plies // 2 for game in games.games}) > 5
    ended, unturned = np.zeros(32, int), np.zeros((32, 32), int)
    for _ in range(20):
        dones = env.step(unturned)[2]
        assert dones.sum() < 16
        ended += dones
    assert ended.min() > 0
    assert len(env.recent) == (ended - 1).sum()
