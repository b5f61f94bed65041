"""What all commands have in common: help, paths, earlier files and failing players."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
import typer

from quintaquark import __version__
from quintaquark.cli import app
from quintaquark.games.records import Record, append_record, read_records
from tests.arena.support import HERE, run_cli

COMMANDS = [command.callback for command in app.registered_commands]
GAME = Record(game="quinta", moves=["K10", "L9"])
RECORDERS = [
    "benchmark quinta novice --games 2 --record {}.jsonl",
    "compare quinta novice random --games 2 --record {}.pgn",
    "records in.jsonl --to {}.pgn.gz",
]
WRITERS = [
    *RECORDERS,
    "render in.jsonl --out {}.png",
    "render in.jsonl --out {}.mp4 --scale 0.25",
    "tournament quark novice random --games 2 --set max_turns=5 --out {}",
]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    monkeypatch.setattr("quintaquark.arena.report.page.MAX_JUDGED_PLIES", 0)
    append_record("in.jsonl", GAME)
    return lambda line: run_cli(capsys, *shlex.split(line))


@pytest.mark.parametrize("line", ["", "-h", "--help"])
def test_help_lists_every_command_with_its_whole_summary(line, run):
    code, out, err = run(line)
    assert (code, err) == (0, "")
    for command in COMMANDS:
        assert f"\n  {command.__name__} " in out
        assert command.__doc__.splitlines()[0] in " ".join(out.split())


def test_help_groups_the_commands_by_job(run):
    sections = dict(re.findall(r"^(\w[\w ]*):\n((?:  .*\n)+)", run("--help")[1], re.MULTILINE))
    assert list(sections) == ["Options", "Train", "Measure", "Review and play", "Data"]
    assert re.findall(r"^  (\w+)", sections["Train"], re.MULTILINE) == ["demo", "train", "sweep"]


def test_each_command_has_an_example(run):
    for command in COMMANDS:
        assert f"Example: quintaquark {command.__name__} " in run(f"{command.__name__} -h")[1]


def documented_commands():
    root = Path(__file__).parents[1]
    pages = [
        page.read_text(encoding="utf-8") for page in [root / "README.md", *root.glob("docs/*.md")]
    ]
    lines = re.findall(r"^quintaquark (.*)", "\n".join(pages), re.MULTILINE)
    examples = [
        " ".join(one.__doc__.partition("Example: quintaquark")[2].split()) for one in COMMANDS
    ]
    return lines + examples


def test_every_documented_command_is_understood():
    lines = documented_commands()
    assert len(lines) > 30
    for line in lines:
        name, *arguments = shlex.split(line, comments=True)
        typer.main.get_command(app).commands[name].make_context(name, arguments)


def test_long_work_shows_progress_in_a_log(run, monkeypatch):
    monkeypatch.setattr("quintaquark.cli.options._SECONDS_BETWEEN_LINES", -1)
    code, out, err = run("benchmark quinta novice --games 4 --json")
    assert (code, json.loads(out)["games"]) == (0, 4)
    assert err.endswith("3 of 4 games\n4 of 4 games\n")


def test_the_version(run):
    assert run("--version") == (0, f"quintaquark {__version__}\n", "")


@pytest.mark.parametrize("line", ["bench", "benchmark", "--colour", "records a b", "suite -x"])
def test_a_slip_in_the_arguments_gets_one_line(line, run):
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("line", WRITERS)
def test_a_tilde_that_names_no_user_is_part_of_the_name(line, run):
    assert run(line.format("~nobody-at-all/out"))[0] == 0
    assert len(list(Path("~nobody-at-all").iterdir())) == 1


@pytest.mark.parametrize("line", WRITERS)
def test_a_file_in_a_folders_place_is_left_alone(line, run):
    code, out, err = run(line.format("in.jsonl/out"))
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert "cannot write in.jsonl/out" in err
    assert list(read_records("in.jsonl")) == [GAME]


@pytest.mark.parametrize("line", RECORDERS)
def test_an_earlier_file_is_kept_unless_the_new_one_is_the_same(line, run, caplog):
    line = line.format("out/games")
    target = Path(line.split()[-1])
    target.parent.mkdir()
    for earlier in ("", "K10 L9 *", "K10 J9 *"):
        target.write_text(earlier)
        assert run(line)[0] == run(line)[0] == 0
    written, *kept = sorted(target.parent.iterdir())
    assert written == target
    assert [next(read_records(path)).moves[1] for path in kept] == ["L9", "J9"]
    assert f"kept as '{target.name}.~2~'" in caplog.text


@pytest.mark.parametrize("how", ["raise", "exit", "cheat"])
@pytest.mark.parametrize(
    "line",
    [
        "render in.jsonl --out out.png --player {}",
        "collect quinta {} --games 8 --dataset mine-v0",
        "collect quinta novice --games 8 --dataset mine-v0 --against {}",
    ],
)
def test_a_player_that_cannot_forfeit_fails_in_one_line(line, how, run):
    code, _, err = run(line.format(f"{HERE}:Faulty,how={how}"))
    (error,) = set(err.splitlines()) - {"thinking"}
    assert code == 2
    assert f"Faulty,how={how} failed" in error
    assert ("occupied" if how == "cheat" else "support.py, line") in error
    assert [path.name for path in Path().rglob("*") if path.is_file()] == ["in.jsonl"]


def test_the_machines_errors_get_one_line(run, monkeypatch):
    for error, cause in [
        (OSError(28, "No space left on device"), "No space left"),
        (MemoryError(), "out of memory: free"),
        (RuntimeError("CUDA out of memory.\nTried to allocate 2 GiB"), "2 GiB"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "out of memory"),
    ]:
        monkeypatch.setattr("quintaquark.arena.collect", Mock(side_effect=error))
        code, out, err = run("collect quinta novice --dataset mine-v0")
        assert (code, out, err.count("\n"), cause in err) == (2, "", 1, True)


def in_a_process(line, **options):
    command = [sys.executable, "-c", "from quintaquark.cli import main; main()", *line.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run(command, text=True, **pipes | options)


NOISY = """
import atexit, ctypes, os, sys

atexit.register(print, "at exit")

class Engine:
    def __init__(self, game, seed): pass
    def reset(self, seed=None): pass
    def act(self, game):
        os.system("echo child")
        ctypes.CDLL(None).printf(b"native")
        sys.__stdout__.write("original")
        return int(game.legal_mask().argmax())
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it uses libc and /dev/full")


@on_linux
def test_no_player_can_write_into_the_json(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY)
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    done = in_a_process(
        "benchmark quinta noisy:Engine --games 2 --json", cwd=tmp_path, env=buffered
    )
    assert json.loads(done.stdout)["games"] == 2
    assert all(noise in done.stderr for noise in ("child", "native", "original", "at exit"))


@on_linux
def test_output_that_cannot_be_written_gets_one_line():
    reader, writer = os.pipe()
    os.close(reader)
    with Path("/dev/full").open("w") as full, os.fdopen(writer, "w") as broken:
        for options in {"stdout": full}, {"stdout": broken}, {"preexec_fn": lambda: os.close(1)}:
            done = in_a_process("--version", **options)
            assert (done.returncode, done.stderr.count("\n")) == (2, 1)
            assert "standard output" in done.stderr


def test_a_disabled_compiler_is_named_as_the_cause():
    done = in_a_process("benchmark quinta novice", env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "unset NUMBA_DISABLE_JIT" in done.stderr
