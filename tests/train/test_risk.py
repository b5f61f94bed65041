import numpy as np
import pytest
import torch

from quintaquark.arena import benchmark
from quintaquark.baselines import load_player
from quintaquark.baselines.checkpoints import WEIGHTS_FOLDER, load_checkpoint
from quintaquark.baselines.quark.networks.risks import GONE
from quintaquark.games import Quark, UsageError
from quintaquark.train import train
from quintaquark.train.config import load_config
from quintaquark.train.learner import TrainingBudget
from quintaquark.train.selfplay.risk import RiskLearner, RiskSettings, part_maker

TURNS = 30


@pytest.fixture(scope="module")
def learner():
    learner = RiskLearner(load_config("quark-risk"))
    with torch.no_grad():
        learner.network.table.mul_(20)  # so that the risks differ widely
    return learner


def part(learner, discount, td_lambda):
    style = RiskSettings(6, 0.3, discount, td_lambda, 0.1, 2.0)
    return part_maker(learner.model_config, learner.weights(), style, TURNS)(seed=3).examples


def estimates(learner, examples):
    risks = np.ones(examples["squares"].shape)
    with torch.no_grad():
        logits = learner.network(examples["squares"], examples["kinds"])
    risks[examples["squares"] != GONE] = logits.sigmoid().numpy()
    return risks


@pytest.mark.parametrize("td_lambda", [0.0, 0.7])
def test_targets_are_the_lambda_returns_of_what_torch_computes_afresh(learner, td_lambda):
    examples = part(learner, 0.9, td_lambda)
    risks, targets = estimates(learner, examples), examples["risks"].astype(float)
    living = examples["squares"] != GONE
    ahead = 0.9 * ((1 - td_lambda) * risks[1:] + td_lambda * targets[1:])
    expected = np.where(living[1:], ahead, 1)
    goes_on = np.isclose(targets[:-1], expected, atol=2e-3, rtol=0).all(1, where=living[:-1])
    last = np.isclose(targets[:-1], risks[:-1], atol=2e-3, rtol=0).all(1)
    assert (goes_on | last).all()
    assert np.count_nonzero(~goes_on) == 7
    assert risks[living].std() > 0.01
    assert (living[:-1] & ~living[1:])[goes_on].sum() > 20


@pytest.mark.slow
def test_it_learns_resumes_and_plays(tmp_path, monkeypatch):
    monkeypatch.setattr("quintaquark.train.evaluation.Evaluator.metrics", lambda *_, **__: {})
    settings = {"risk.max_turns": TURNS, "risk.parts": 1, "risk.replay": 4000, "threads": 1}
    settings |= {"risk.batch_size": 32, "steps": 1000}
    run = train("quark-risk", tmp_path / "run", settings=settings, quiet=True)
    train("quark-risk", run, settings={"steps": 5000}, resume=True, quiet=True)
    assert benchmark(Quark(max_turns=TURNS), run, "novice", games=10).score > 0.8
    with pytest.raises(UsageError, match="leave temperature out"):
        load_player(f"{run},temperature=1", "quark")


def test_random_starts_are_mirrored_armies_of_many_sizes(learner):
    style = RiskSettings(0, 0.0, 0.9, 0.7, 0.0, 1.0, random_share=1.0)
    make = part_maker(learner.model_config, learner.weights(), style, 1)
    squares = np.concatenate([make(seed).examples["squares"][::2] for seed in range(4)])
    red, blue = (squares != GONE).reshape(-1, 2, 32).sum(2).T
    assert (red == blue).all()
    assert len(set(red)) > 5
    assert len(np.unique(squares, axis=0)) == len(squares)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_frozen_opponent_plays_one_side(learner, version):
    def lost(opponent):
        style = RiskSettings(0, 0.0, 0.9, 0.7, 0.0, 1.0, plies=2)
        make = part_maker(learner.model_config, learner.weights(), style, 16, opponent)
        gone = make(seed=3).examples["squares"][31::32] == GONE
        red, blue = gone.reshape(-1, 2, 32).sum(2).T
        return abs(red - blue).sum()

    champion = load_checkpoint(WEIGHTS_FOLDER / f"champion-{version}" / "quark", "quark")
    assert lost(champion) > lost(None)


def test_an_opening_leaves_every_game_a_turn_to_learn_from():
    settings = {"risk.max_turns": 2, "risk.opening_plies": 100, "risk.parts": 1, "risk.replay": 99}
    config = load_config("quark-risk", settings | {"risk.batch_size": 8})
    RiskLearner(config).advance(budget := TrainingBudget(config))
    assert budget.steps >= 8
