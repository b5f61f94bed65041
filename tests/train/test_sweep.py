import csv
import functools
import json
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tomli_w

from quintaquark.arena import benchmark, rate
from quintaquark.arena.results import Statement
from quintaquark.arena.stats.intervals import seeds_interval
from quintaquark.common.files import lock_folder
from quintaquark.configs import RECIPES
from quintaquark.games import Quark, Quinta, UsageError
from quintaquark.games.records import read_records
from quintaquark.train import SweepResult, sweep, train
from quintaquark.train.config import load_config
from quintaquark.train.sweeps.evaluation import CheckpointScore, scorers_for
from quintaquark.train.sweeps.grid import game_of, methods_of, parse_grid, trials_of
from quintaquark.train.sweeps.report import _figure
from quintaquark.train.sweeps.results import _aligned
from tests.arena.support import OneAtATime, run_cli
from tests.train.conftest import TINY

SETTINGS = TINY | {"steps": 768, "env.size": 9}
PLAN = {"seeds": 2, "games": 20, "against": "random", "settings": SETTINGS, "quiet": True}
GRID = {"ppo.gamma": [0.5, 0.9]}
FLAGS = [
    *("sweep", "quinta", "--seeds", "2", "--games", "20", "--against", "random"),
    *(f"--set={key}={value}" for key, value in SETTINGS.items()),
]


class Tiring(OneAtATime):
    """It fails in mid-game, once all of its kind have begun `after` games."""

    games = 0

    def __init__(self, game, seed, name=None, after=0):
        super().__init__(game, seed, name)
        self._after = after

    def reset(self, seed=None):
        super().reset(seed)
        Tiring.games += 1

    def act(self, game):
        assert game.plies < 12 or Tiring.games <= self._after, "too tired"
        return super().act(game)


def planned(specs, settings=None, grid=None, seeds=1):
    methods = methods_of(specs)
    return trials_of(methods, settings or {}, grid or {}, seeds, Path("out"), methods[0].name)


@pytest.fixture(scope="module", autouse=True)
def _short_ratings(undrawn_curves):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "quintaquark.train.sweeps.evaluation.rate", functools.partial(rate, games=128)
        )
        yield


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    return sweep("quinta", out, grid=GRID, **PLAN), out


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[1], tmp_path / "copy")


def saved_at(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("*/*/weights.safetensors")}


def test_each_run_is_the_one_that_train_makes(finished, tmp_path):
    result, out = finished
    variant = next(one for one in result.variants if one.settings == {"ppo.gamma": 0.5})
    assert [run.folder for run in variant.runs] == ["ppo.gamma=0.5/seed-0", "ppo.gamma=0.5/seed-1"]
    own = train("quinta", tmp_path, settings=SETTINGS | {"ppo.gamma": 0.5, "seed": 1}, quiet=True)
    theirs = out / variant.runs[1].folder
    assert (own / "weights.safetensors").read_bytes() == (
        theirs / "weights.safetensors"
    ).read_bytes()
    assert len({run.weights_hash for one in result.variants for run in one.runs}) == 4


def test_the_curves_are_benchmarks_with_intervals_across_seeds(finished, tmp_path):
    result, out = finished
    best, other = result.variants
    assert best.elo >= other.elo
    assert [point.steps for point in best.curve] == [384, 768]
    for point in best.curve:
        scores = []
        for run in best.runs:
            player = out / run.folder / f"checkpoints/{point.steps:012.0f}"
            benchmark(Quinta(9), player, "random", 20, record=tmp_path / "games.jsonl")
            games = enumerate(read_records(tmp_path / "games.jsonl"))
            scores.append([0.5 if one.winner is None else one.winner == k % 2 for k, one in games])
        by_opening = np.reshape(scores, (2, 10, 2)).mean(2)
        assert point.score == pytest.approx(by_opening.mean())
        assert point.interval == pytest.approx(seeds_interval(by_opening))
    assert (best.score, best.interval) == (point.score, point.interval)


def test_the_files_hold_the_same_numbers(finished):
    result, out = finished
    assert (out / "results.json").read_text() == result.to_json()
    with (out / "curves.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [(row["variant"], float(row["score_low"]), float(row["elo"])) for row in rows] == [
        (one.name, at.interval[0], at.elo) for one in result.variants for at in one.curve
    ]
    assert rows[0]["conditions"] == "9×9 board; even openings (even-v0); no turn limit"
    assert rows[0]["conditions"] in str(result)
    assert (out / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert (out / "curves.pdf").read_bytes().startswith(b"%PDF")


def test_runs_with_unequal_checkpoints_meet_at_the_nearest():
    runs = [
        [CheckpointScore(steps=1, seconds=s, pairs="4") for s in run]
        for run in ([2, 4, 7, 9], [4.9, 10])
    ]
    aligned = [[mark.seconds for mark in marks] for marks in _aligned(runs, "seconds")]
    assert aligned == [[4, 4.9], [9, 10]]


def test_a_sweep_grows_and_is_scored_anew_without_training_twice(finished, copy):
    before = saved_at(copy)
    (copy / "ppo.gamma=0.9/seed-0/resume.safetensors").unlink()
    grown = sweep("quinta", copy, grid={"ppo.gamma": [0.9]}, **PLAN | {"seeds": 3, "games": 10})
    assert (grown.seeds, grown.games) == ([0, 1, 2], 10)
    assert (
        len(json.loads(next(copy.glob("*9/*0/scores.json")).read_text())["marks"][0]["pairs"]) == 5
    )
    assert before.items() < saved_at(copy).items()


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_it_resumes_after_a_stop_and_keeps_finished_runs(stop, finished, copy, capsys):
    last = copy / "ppo.gamma=0.9/seed-1"
    shutil.rmtree(last)
    before = saved_at(copy)
    flags = [*FLAGS, "--grid", "ppo.gamma=0.5,0.9", "--out", copy, "--json"]
    launch = f"""
import os
from quintaquark.cli import main
from quintaquark.train.metrics import MetricsWriter
def add(self, row, add=MetricsWriter.add):
    written = add(self, row)
    if row["steps"] == 512:
        os.kill(os.getpid(), {stop:d})
    return written
MetricsWriter.add = add
main()
"""
    stopped = subprocess.run([sys.executable, "-c", launch, *flags], capture_output=True, text=True)
    assert stopped.returncode == (130 if stop == signal.SIGINT else -stop), stopped.stderr
    assert "--resume" not in stopped.stderr
    assert not (last / "scores.json").exists()
    rows = (last / "metrics.csv").read_text().splitlines()[:2]
    code, out, err = run_cli(capsys, *flags)
    assert (code, len(json.loads(out)["variants"])) == (0, 2)
    assert "3 of 4 runs are already finished" in err
    assert "Next:" not in err and "Elo about" not in err and "100% trained" in err
    assert (last / "metrics.csv").read_text().splitlines()[:2] == rows
    assert before.items() < saved_at(copy).items()


def test_a_failed_run_stops_no_other(capsys, tmp_path):
    flags = *FLAGS, "--seeds", "1", "--out", tmp_path, "--grid"
    faulty = f"env.opponent={__name__}:Tiring,name=[bold]$^$"
    code, out, _ = run_cli(capsys, *flags, f"{faulty},random,epsilon=0.5")
    assert code == 1
    assert f"Failed: {faulty}, seed 0: the player" in out
    (variant,) = json.loads((tmp_path / "results.json").read_text())["variants"]
    assert variant["name"] == "env.opponent=random,epsilon=0.5"
    code, _, err = run_cli(capsys, *flags, faulty)
    assert (code, "too tired" in err.splitlines()[-1]) == (2, True)


def test_a_forfeit_fails_the_run_in_the_table_the_figure_and_the_json(capsys, copy):
    """The opponent fails only at the last run, whose variant must then lose its place."""
    against = f"{__name__}:Tiring,after={3 * 2 * 20}"
    Tiring.games = 0
    flags = *FLAGS, "--grid", "ppo.gamma=0.5,0.9", "--out", copy, "--against", against
    code, out, _ = run_cli(capsys, *flags, "--export", copy / "table.md")
    result = SweepResult.model_validate_json((copy / "results.json").read_text())
    (failure,), (variant,) = result.failures, result.variants
    assert (code, variant.name, failure.variant) == (1, "ppo.gamma=0.5", "ppo.gamma=0.9")
    assert failure.reason.startswith(f"{against} forfeited ")
    with_caveat = result.model_copy(update={"statements": {"a": Statement(caveats=("Mind.",))}})
    for text in (
        failure.reason,
        out,
        _figure(with_caveat).subfigs[1].get_supxlabel(),
        result.to_latex(),
    ):
        assert "too tired" in " ".join(text.split())
    assert (copy / "table.md").read_text() == result.to_markdown()


def test_stored_scores_that_may_hide_forfeits_are_made_again(copy):
    plan = PLAN | {"against": f"{__name__}:Tiring", "seeds": 1, "grid": {"ppo.gamma": [0.5]}}
    path = copy / "ppo.gamma=0.5/seed-0/scores.json"
    scores = json.loads(path.read_text())
    del scores["forfeit_free"]
    scores["exam"]["against"] = plan["against"]
    path.write_text(json.dumps(scores))
    with pytest.raises(UsageError, match=r"forfeited \d+ of 20 games.*too tired"):
        sweep("quinta", copy, **plan)


def test_equal_weights_are_one_seed(finished, copy):
    for name in ("weights.safetensors", "scores.json"):
        shutil.copy(copy / "ppo.gamma=0.5/seed-0" / name, copy / "ppo.gamma=0.5/seed-1")
    result = sweep("quinta", copy, grid={"ppo.gamma": [0.5]}, **PLAN)
    assert "leaves 1 of 2 seeds" in str(result)
    alone = sweep("quinta", copy, grid={"ppo.gamma": [0.5]}, **PLAN | {"seeds": 1})
    assert result.variants[0].curve == alone.variants[0].curve


def test_repeated_openings_are_no_new_evidence(copy, tmp_path):
    benchmark(Quinta(9), "novice", games=4, record=(book := tmp_path / "book.jsonl"))
    plan = PLAN | {"seeds": 1, "games": 60, "openings": book}
    result = sweep("quinta", copy, grid={"ppo.gamma": [0.5]}, **plan)
    (variant,), run = result.variants, copy / "ppo.gamma=0.5/seed-0"
    assert variant.distinct_openings == 2
    assert variant.interval == pytest.approx(
        benchmark(Quinta(9), run, "random", 60, openings=book).interval
    )
    assert "rest on the 2 distinct ones" in result.warnings[-1]


def test_the_figure_draws_elo_against_steps_and_cpu_time_at_a_columns_width(finished):
    result, figure = finished[0], _figure(finished[0])
    curves = [one.curve for variant in result.variants for one in [*variant.runs, variant]]
    for axes, along in zip(figure.axes, ("steps", "cpu_minutes"), strict=True):
        *drawn, novice, advanced, champion = (line.get_xydata().tolist() for line in axes.lines)
        assert drawn == [[[getattr(at, along), at.elo] for at in curve] for curve in curves]
        assert (novice[0][1], advanced[0][1], champion[0][1]) == (703, 1000, 3165)
    assert figure.get_figwidth() == 3.3


def test_runs_are_scored_on_starts_and_openings_that_training_never_saw():
    trials = planned(["quark"], {"env": {"layout": "random", "pieces": 8, "layouts": 1}})
    conditions = scorers_for(trials, "novice", 20, None, True)["base"].conditions
    boards = {game.board.tobytes() for game in conditions.open(np.arange(20))}
    assert len(boards) == 10
    assert Quark(layout="random", pieces=8, layouts=1).deal(0).board.tobytes() not in boards
    assert np.count_nonzero(conditions.open(np.arange(1))[0].board) == 16
    for asked, given in ((None, "even-v0"), ("random", "random")):
        scorer = scorers_for(planned(["quinta"]), "novice", 20, asked, True)["base"]
        assert scorer.evaluation.openings == given


def test_a_setting_applies_to_the_methods_that_have_its_section():
    specs = ["quinta", "quinta-zero", "quinta-zero,nodes=9"]
    trials = planned(specs, {"env.size": 9, "minutes": 1}, {"ppo.gamma": [0.5, 0.9]})
    assert [list(trial.variants) for trial in trials] == [
        ["quinta ppo.gamma=0.5"],
        specs[1:],
        ["quinta ppo.gamma=0.9"],
    ]
    facts = {(game_of(one.config).size, one.config.minutes, one.config.device) for one in trials}
    assert facts == {(9, 1, "cpu")}
    assert [trial.game.size for trial in planned(["quinta", "quinta-cnn"])] == [19, 19]


@pytest.mark.slow
def test_methods_join_a_sweep_and_are_ranked_and_compared_by_elo(copy, capsys, tmp_path):
    before, file = saved_at(copy), tmp_path / "метод.toml"
    file.write_text('extends = "quinta"\n[network]\ndepth = 1\n')
    flags = "sweep", "quinta", file, f"{file},nodes=8", *FLAGS[2:], "--seeds", 3, "--out", copy
    code, out, _ = run_cli(capsys, *flags, "--grid", "ppo.gamma=0.5", "--export", copy / "t.md")
    result = SweepResult.model_validate_json((copy / "results.json").read_text())
    assert (code, len(saved_at(copy).items() - before.items())) == (0, 4)
    best, *others = result.variants
    assert best.name == "метод,nodes=8 ppo.gamma=0.5"
    assert best.elo >= others[0].elo >= others[1].elo
    for run in best.runs:
        assert run.elo == rate(Quinta(9), f"{copy / run.folder},nodes=8", 128, run.seed).elo
    assert best.elo == pytest.approx(np.mean([run.elo for run in best.runs]), abs=0.06)
    first = result.comparisons[0]
    assert (len(result.comparisons), first.a, first.b) == (3, best.name, others[0].name)
    assert first.difference == pytest.approx(best.elo - others[0].elo, abs=0.2)
    assert first.interval[0] < first.difference < first.interval[1]
    assert first.verdict in out
    assert first.verdict in (copy / "t.md").read_text(encoding="utf-8")


def test_two_seeds_get_no_verdict_and_no_interval_of_elo(finished):
    (one,), variant = finished[0].comparisons, finished[0].variants[0]
    assert (one.interval, variant.elo_interval) == (None, None)
    assert "Too few seeds" in str(finished[0])


def test_where_no_scale_fits_the_score_ranks(tmp_path):
    plan = PLAN | {"seeds": 1, "settings": SETTINGS | {"env.size": 7, "steps": 128}}
    result = sweep("quinta", tmp_path, grid=GRID, **plan)
    best, other = result.variants
    assert (result.scale, best.elo, result.comparisons) == (None, None, [])
    assert best.score >= other.score
    assert "so the score ranks them" in str(result)


def test_an_edited_network_is_refused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    code = "from quintaquark.baselines.plain import Blind\nclass Mine(Blind):\n    gain = {}\n"
    settings = {"steps": 128, "checkpoints": 0, "network.kind": "edited_nets:Mine", "env.size": 7}
    plan = PLAN | {"seeds": 1, "settings": settings}
    (tmp_path / "edited_nets.py").write_text(code.format(1))
    assert sweep("quinta-cnn", tmp_path / "out", **plan) == sweep(
        "quinta-cnn", tmp_path / "out", **plan
    )
    (tmp_path / "edited_nets.py").write_text(code.format(2))
    with pytest.raises(UsageError, match="the code of edited_nets:Mine has changed"):
        sweep("quinta-cnn", tmp_path / "out", **plan)


def test_a_released_sweep_goes_on_with_its_recipe_and_its_openings(copy):
    (copy / "sweep.json").write_text('{"format": 1, "version": "0.1.0"}')
    shutil.rmtree(copy / "ppo.gamma=0.9")
    for path in copy.glob("*/*/config.toml"):
        config = tomllib.loads(path.read_text())
        config["ppo"]["ent_coef"] = 0.123
        del config["recipe"], config["release"], config["env"]["openings"]
        path.write_text(tomli_w.dumps(config))
    for _ in range(2):
        result = sweep("quinta", copy, grid=GRID, **PLAN)
        assert (result.openings, result.scale, result.failures) == ("random", None, [])
    begun_later = load_config(copy / "ppo.gamma=0.9/seed-1/config.toml")
    assert (begun_later.ppo.ent_coef, begun_later.ppo.gamma, begun_later.seed) == (0.123, 0.9, 1)


def test_other_settings_other_files_and_a_second_writer_are_refused(copy, tmp_path):
    before = saved_at(copy)
    with pytest.raises(UsageError, match=r"another run \(ppo.n_epochs: 1, not 2\)"):
        sweep("quinta", copy, grid=GRID, **PLAN | {"settings": SETTINGS | {"ppo.n_epochs": 2}})
    with lock_folder(copy), pytest.raises(UsageError, match="another run is writing"):
        sweep("quinta", copy, grid=GRID, **PLAN)
    with pytest.raises(UsageError, match="never overwritten"):
        sweep("quinta", tmp_path, **PLAN)
    (copy / "sweep.json").write_text('{"format": 2}')
    with pytest.raises(UsageError, match="format 2"):
        sweep("quinta", copy, grid=GRID, **PLAN)
    assert saved_at(copy) == before


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--grid ppo.gamma", "KEY=A,B"),
        ("--grid ppo.gama=0.9", "unknown setting ppo.gama"),
        ("--grid ppo.gamma=0.9,7", "ppo.gamma is 7"),
        ("--grid ppo.gamma=0.9,0.9", "repeats a value"),
        ("--grid ppo.gamma=0.9 --grid ppo.gamma=0.8", "twice"),
        ("--grid ppo.gamma=0.9 --set ppo.gamma=0.8", "both set and in the grid"),
        ("--grid seed=1,2", "--seeds"),
        ("--grid env.id=Quinta-v0,Quark-v0", "mixes games"),
        ("--grid env.opponent=novice,nobody", "unknown player"),
        ("--set threads=2", "one thread"),
        ("--seeds 0", "seeds must be"),
        ("--seeds 1000000000", "up to 10,000"),
        ("--games 3", "even"),
        ("--against nobody", "unknown player"),
        ("quinta", "give each once"),
        ("quark", "mixes games"),
        ("quinta,depth=3", "quinta,depth=3 could not be scored"),
        ("quinta-zero --set nothing.here=1", "unknown setting nothing"),
    ],
)
def test_a_slip_gets_one_line_before_any_training(flags, cause, capsys, tmp_path):
    code, out, err = run_cli(capsys, "sweep", "quinta", "--out", tmp_path / "out", *flags.split())
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not (tmp_path / "out").exists()


def test_values_are_toml_or_text_and_each_gets_a_folder_of_its_own():
    axes = [
        "env.opponent=a/b,A/B,../x,search,nodes=9",
        "ppo.gamma = 1, 0.5",
        "env={size=9},{size=7}",
    ]
    grid = parse_grid(axes)
    assert list(grid.values()) == [
        ["a/b", "A/B", "../x", "search,nodes=9"],
        [1, 0.5],
        [{"size": 9}, {"size": 7}],
    ]
    folders = [trial.folder for trial in planned(["quinta"], grid=grid)]
    assert len({str(folder).lower() for folder in folders}) == 16
    assert {folder.parents[1] for folder in folders} == {Path("out")}


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_is_ranked_on_the_ladder(recipe):
    scorer = scorers_for(planned([recipe]), "advanced", 2, None, True)["base"]
    assert scorer.evaluation.scale.startswith(recipe.partition("-")[0])
