"""Files as a release wrote them. They are never edited or remade: a new format adds a folder."""

import json
import tomllib

import numpy as np
import pytest
import tomli_w

from quintaquark.arena import BenchmarkResult, Comparison, SuiteResult, TournamentResult
from quintaquark.baselines import load_player
from quintaquark.baselines.checkpoints import load_tensors, save_tensors
from quintaquark.games import Quark, UsageError
from quintaquark.games.records import read_records
from quintaquark.train import run_folder, sweep, train
from quintaquark.train.config import load_config
from quintaquark.train.run import learner_for
from quintaquark.viewer.window.play import Saves
from tests.robustness.pins import moves_digest
from tests.robustness.support import KEPT, RUNS, copy_of, kept_tournament, resume, skip_slow_parts

NEWER = "has format 2, but this release reads up to format 1: upgrade"
OWN_RUNS = ("own-run", "own-logits-run", "team-run")
#: The hashes and the moves of the kept agents, as their release gave them.
PLAYERS = json.loads((KEPT / "players.json").read_text())
RESULTS = {
    "benchmark.json": BenchmarkResult,
    "comparison.json": Comparison,
    "suite.json": SuiteResult,
    "tournament/results.json": TournamentResult,
}


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    skip_slow_parts(monkeypatch)
    monkeypatch.syspath_prepend(KEPT)  # own-logits-run names a class in kept_nets.py


def part_like(found, kept):
    """`found` without the keys that later releases have added."""
    if isinstance(kept, dict):
        return {key: part_like(found[key], kept[key]) for key in kept}
    if isinstance(kept, list):
        return [part_like(*pair) for pair in zip(found, kept, strict=True)]
    return found


def assert_holds(model, kept):
    assert part_like(model.model_dump(mode="json"), kept) == kept


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[a-z]*") if path.is_file()}


@pytest.mark.parametrize("name", ["quinta.jsonl", "quark.jsonl"])
def test_records(name):
    lines = (KEPT / name).read_text().splitlines()
    for record, line in zip(read_records(KEPT / name), lines, strict=True):
        assert_holds(record, json.loads(line))


@pytest.mark.parametrize("name", ["quinta.pgn", "quinta.pgn.gz"])
def test_pgn(name):
    for found, kept in zip(*map(read_records, [KEPT / name, KEPT / "quinta.jsonl"]), strict=True):
        assert_holds(found, kept.model_dump(mode="json"))


def test_a_game_saved_in_the_window():
    path = KEPT / "quinta-save.jsonl"
    assert_holds(Saves("quinta").read(path), json.loads(path.read_text()))


@pytest.mark.parametrize("name", ["layout.txt", "layout-unmarked.txt"])
def test_layouts(name):
    recorded = next(read_records(KEPT / "quark.jsonl"))
    assert Quark(layout=KEPT / name).options["layout"] == recorded.options["layout"]


@pytest.mark.parametrize(
    "name",
    [
        "config.toml",
        "config-extends.toml",
        "config-zero.toml",
        *(f"{run}/config.toml" for run in RUNS),
    ],
)
def test_configs(name):
    kept = tomllib.loads((KEPT / name).read_text())
    kept.pop("extends", None)
    if zero := kept.get("zero"):  # its network has moved to a section of its own
        kept["network"] = {key: zero.pop(key) for key in ("width", "depth") if key in zero}
        kept["network"]["kind"] = zero.pop("network", "lines")
    assert_holds(load_config(KEPT / name), kept)


@pytest.mark.parametrize("name", RESULTS)
def test_results(name):
    text = (KEPT / name).read_text()
    assert_holds(RESULTS[name].model_validate_json(text), json.loads(text))
    with pytest.raises(ValueError, match=NEWER):
        RESULTS[name].model_validate(json.loads(text) | {"format": 2, "new": 0})


def test_a_tournament_goes_on(tmp_path):
    out = copy_of("tournament", tmp_path)
    lines = (out / "games.jsonl").read_text().splitlines(keepends=True)
    (out / "games.jsonl").write_text("".join(lines[:3]))
    result, kept = kept_tournament(out), json.loads((KEPT / "tournament/results.json").read_text())
    assert result.cross_table == kept["cross_table"]
    assert list(read_records(out / "games.jsonl")) == list(
        read_records(KEPT / "tournament/games.jsonl")
    )


@pytest.mark.parametrize("name", [*RUNS, "graph-run", "risk-run", "soap-run", *OWN_RUNS])
def test_a_run_is_restored_whole(name):
    restored = learner_for(load_config(KEPT / name / "config.toml"))
    kept = load_tensors(KEPT / name / "resume.safetensors")[0]
    run_folder.load_train_state(KEPT / name, restored)
    np.testing.assert_equal(part_like(restored.state(), kept), kept)


@pytest.mark.parametrize("name", PLAYERS)
def test_an_agent_keeps_its_hash_and_its_moves(name):
    kept = PLAYERS[name]
    assert load_player(KEPT / name, kept["game"]).weights_hash == kept["weights_hash"]
    assert moves_digest(kept["game"], KEPT / name, size=9, plies=12) == kept["moves"]


def test_a_sweep_keeps_its_runs_and_gives_its_result_again(tmp_path):
    out = copy_of("sweep", tmp_path)
    run, kept = out / "base/seed-0", json.loads((out / "results.json").read_text())
    before = contents(run)
    settings = {"steps": 64, "checkpoints": 0}
    plan = {"seeds": 1, "games": 4, "against": "random", "settings": settings, "quiet": True}
    result = sweep(KEPT / "league-run/config.toml", out, **plan)
    assert_holds(result, {"variants": kept["variants"]})
    assert contents(run) == before


@pytest.mark.parametrize(("name", "game"), [("league-run", "quark"), ("zero-run", "quinta")])
def test_a_run_goes_on(name, game, tmp_path):
    run = copy_of(name, tmp_path)
    config = load_config(run / "config.toml")
    before, rows = load_player(run, game), (run / "metrics.csv").read_text().splitlines()
    resume(run)
    assert json.loads((run / "run.json").read_text())["steps"] == config.steps
    assert len((run / "metrics.csv").read_text().splitlines()) > len(rows)
    assert len(list(run.glob("checkpoints/*"))) == config.checkpoints
    assert load_player(run, game).weights_hash != before.weights_hash


def test_a_run_refuses_another_width_under_the_name_that_it_stored(tmp_path):
    run = copy_of("zero-run", tmp_path)
    with pytest.raises(UsageError, match="width = 4, not 8"):
        train("quinta-zero", run, settings={"zero.width": 8}, resume=True)


MISFITS = {
    "a short moment": ("optimizer.0.exp_avg", lambda tensor: tensor.ravel()[:1]),
    "no moment": ("optimizer.0.exp_avg_sq", None),
    "one value for all": ("replay.values", lambda tensor: tensor[:1]),
    "another type": ("replay.values", lambda tensor: tensor.astype(np.int8)),
    "no number": ("network.mix.bias", lambda tensor: tensor * np.nan),
}


@pytest.mark.parametrize("misfit", MISFITS)
def test_a_tensor_that_does_not_fit_is_never_used(misfit, tmp_path):
    path = copy_of("zero-run", tmp_path) / "resume.safetensors"
    (name, change), (tensors, metadata) = MISFITS[misfit], load_tensors(path)
    sound = tensors.pop(name)
    changed = {name: change(sound)} if change else {}
    save_tensors(path, tensors | changed, standing=metadata["standing"])
    with pytest.raises(UsageError, match="damaged or does not fit"):
        resume(path.parent)


def make_newer(path):
    """With a new key too, which must not be what the refusal names."""
    newer = {"format": 2, "new": 0}
    if path.suffix == ".safetensors":
        tensors, metadata = load_tensors(path)
        save_tensors(path, tensors, standing=json.dumps(json.loads(metadata["standing"]) | newer))
    elif path.suffix == ".toml":
        path.write_text(tomli_w.dumps(tomllib.loads(path.read_text()) | newer))
    elif path.suffix == ".txt":
        path.write_text(path.read_text().replace("format 1", "format 2\nnew 0"))
    else:
        fields, _ = json.JSONDecoder().raw_decode(path.read_text())
        path.write_text(json.dumps(fields | newer) + "\n")


OPENERS = {
    "quinta.jsonl": lambda path: list(read_records(path)),
    "quark.jsonl": lambda path: Quark(layout=path),
    "quinta-save.jsonl": Saves("quinta").read,
    "layout.txt": lambda path: Quark(layout=path),
    "config.toml": load_config,
    "config-extends.toml": load_config,
    "tournament/tournament.json": kept_tournament,
    "tournament/games.jsonl": kept_tournament,
    "zero-run/config.toml": resume,
    "zero-run/run.json": resume,
    "zero-run/resume.safetensors": resume,
    "zero-run/model.json": load_player,
}


@pytest.mark.parametrize("name", OPENERS)
def test_a_newer_format_is_refused_by_name_and_left_alone(name, tmp_path):
    copy = copy_of(name.partition("/")[0], tmp_path)
    make_newer(tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(UsageError, match=NEWER) as refusal:
        OPENERS[name](copy)
    assert str(tmp_path / name) in str(refusal.value)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("game", "network"),
    [
        ("quinta", {"kind": "graph", "width": 32, "depth": 4}),
        ("quark", {"kind": "pieces", "width": 64, "sight": 4}),
    ],
)
def test_the_teacher_of_a_stored_run_still_fits_its_recipe(game, network):
    """A run stores its teacher's weights and not its settings, so a change needs a migration."""
    config = load_config(game)
    assert config.network.model_dump(exclude_none=True) == network
    assert config.ppo.optimizer == "soap"
