"""Whatever a reader is given, it gives a result or one line of refusal, soon and in little memory.

Set FUZZ_SCALE=50 for a longer search.
"""

import contextlib
import gzip
import os
import random
import shutil
import signal
import sys
from pathlib import Path

import pytest

from quintaquark.baselines import load_player
from quintaquark.baselines.checkpoints import WEIGHTS_FOLDER
from quintaquark.cli.options import game_with
from quintaquark.games import Quark, Quinta, UsageError
from quintaquark.games.records import read_records, write_records
from quintaquark.train import train
from quintaquark.train.config import load_config, parse_setting
from quintaquark.viewer.window.play import Saves
from tests.robustness.mutations import VALUES, damage, damaged_text
from tests.robustness.support import (
    DATA,
    KEPT,
    RUNS,
    SHORT,
    kept_tournament,
    resume,
    skip_slow_parts,
)

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")

SCALE = float(os.environ.get("FUZZ_SCALE", 1))
#: The time leaves room to compile a kernel that only a damaged file leads to.
MEMORY, SECONDS = 500 << 20, 30
#: A long budget is no hang.
BUDGET = ("steps", "minutes")
#: Resuming writes these anew.
UNREAD = {"results.json", "metrics.csv", "model.json", "weights.safetensors"}


@contextlib.contextmanager
def capped():
    """The time is the CPU's, so that a busy machine does not look like a hang."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    handler = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("it hangs"))
    resource.setrlimit(resource.RLIMIT_AS, (used + MEMORY, limits[1]))
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, limits)
        signal.signal(signal.SIGPROF, handler)


def is_refused(read, given):
    try:
        with capped():
            read(given)
    except UsageError as error:
        message = str(error)
        assert 0 < len(message) < 1100
        assert len(message.splitlines()) == 1
        # An exception that was only passed on names no cause in the input.
        assert not message.startswith("the player") or " failed: " not in message, message
        return True
    return False


def fuzz(read, inputs):
    """The first input is sound. It compiles and imports what is needed, outside the cap."""
    inputs = iter(inputs)
    read(next(inputs))
    assert sum(is_refused(read, given) for given in inputs) > 0


@pytest.fixture(autouse=True)
def _quickly_and_elsewhere(monkeypatch, tmp_path):
    skip_slow_parts(monkeypatch)
    monkeypatch.chdir(tmp_path)


def damaged_copies(source, rounds):
    """Of a file, or of a folder with one damaged file. The last one stays behind on a failure."""
    chance, copy = random.Random(source.name), Path(source.name)
    for number in range(1 + round(rounds * SCALE)):
        shutil.rmtree(copy, ignore_errors=True)
        (shutil.copytree if source.is_dir() else shutil.copy)(source, copy)
        files = sorted(copy.glob("*.*")) or [copy]
        if source.parent == KEPT:
            files = [path for path in files if path.name not in UNREAD] or files
        if number:
            damage(chance.choice(files), chance)
        yield copy


def damaged_texts(texts, rounds):
    chance = random.Random(0)
    yield texts[0]
    for _ in range(round(rounds * SCALE)):
        # As the command line passes them on.
        yield os.fsdecode(damaged_text(chance.choice(texts).encode(), chance))


def convert(path):
    records = list(read_records(path, on_bad=lambda _: None))
    write_records("converted.jsonl", records)
    write_records("converted.pgn", [record for record in records if record.game == "quinta"])
    list(read_records(path))


def play(folder):
    game = Quinta() if folder.name == "quinta" else Quark()
    if game.name == "quinta":
        game.play(180)
        with contextlib.suppress(UsageError):
            game.copy().play(load_player(f"{folder},nodes=4", game).act(game))
    game.play(load_player(folder, game).act(game))


READERS = {
    KEPT / "quinta.jsonl": (convert, 60),
    KEPT / "quark.jsonl": (convert, 60),
    KEPT / "quinta.pgn": (convert, 100),
    KEPT / "quinta.pgn.gz": (convert, 50),
    KEPT / "quinta-save.jsonl": (Saves("quinta").read, 100),
    KEPT / "layout.txt": (lambda path: Quark(layout=path), 200),
    KEPT / "config.toml": (lambda path: load_config(path).to_toml(), 200),
    KEPT / "config-extends.toml": (lambda path: load_config(path).to_toml(), 100),
    KEPT / "tournament": (kept_tournament, 40),
    **{KEPT / run: (resume, 12) for run in RUNS},
    **{DATA / "checkpoints" / name: (play, 40) for name in ("quinta", "quark", "quark-grid")},
    **{WEIGHTS_FOLDER / "champion-v1" / game: (play, 25) for game in ("quinta", "quark")},
}


@pytest.mark.slow
@pytest.mark.parametrize("source", READERS, ids=lambda source: source.name)
def test_damaged_files(source):
    read, rounds = READERS[source]
    fuzz(read, damaged_copies(source, rounds))


def bomb(head, line, lines):
    """A small gzip file of much text."""
    path = Path("bomb.gz")
    path.write_bytes(gzip.compress(head) + gzip.compress(line + b"\n") * lines)
    return path


BOMBS = {
    "one long line": (b"", b"x" * 2_000_000, 1),
    "spaces in a row": (b"", b" " * 1_000_000, 9000),
    "blank lines": (b"", b"\n" * 1_000_000, 1000),
    "text with no game": (b"", b"x" * 200_000, 999),
    "an endless comment": (b"K10 {\n", b"x" * 1_000_000, 9000),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_compression_bombs(kind):
    path = bomb(*BOMBS[kind])
    Quinta().play(180)
    cause = "longer than" if kind == "one long line" else "no game ends within 1,048,576 characters"
    with capped(), pytest.raises(UsageError, match=cause):
        list(read_records(path))
    assert is_refused(lambda path: Quark(layout=path), path)
    assert is_refused(load_config, path)


def test_the_games_of_one_long_line_come_one_at_a_time():
    Quinta().play(180)
    with capped():
        assert next(read_records(bomb(b"", b"K10 * " * 170_000, 1))).moves == ["K10"]


@pytest.mark.parametrize("name", ["a\0b", "~\0", "\ud800", "x" * 5000], ids=range(4))
def test_names_that_no_file_can_have(name):
    save = Saves("quinta")
    record = save.read(KEPT / "quinta-save.jsonl")
    for use in (save.read, lambda name: save.write(name, record), load_config, load_player):
        assert is_refused(use, name)


@pytest.mark.parametrize(
    "text",
    ["a" + ".a" * 40_000 + " = 1", "a = " + "[" * 5000, 'extends = "config.toml"'],
    ids=["dotted", "nested", "circular"],
)
def test_configs_without_end(text):
    Path("config.toml").write_text(text)
    assert is_refused(load_config, "config.toml")


def test_damaged_player_specs():
    specs = [
        'advanced,epsilon=0.2,tie_break="random"',
        "search,nodes=200,seconds=1",
        "champion,nodes=10",
        "weights,temperature=0.5",
        "weights,nodes=4",
    ]
    shutil.copytree(DATA / "checkpoints" / "quinta", "weights")
    for spec in specs:
        load_player(spec)
    fuzz(load_player, damaged_texts(specs, 200))


@pytest.mark.parametrize("game", ["quinta", "quark"])
def test_odd_options_of_a_game(game):
    names = ["size", "tournament_rule", "board", "facings", "mover", "layout", "max_turns"]
    settings = [[f"{name}={value}"] for name in names for value in VALUES]
    fuzz(lambda setting: game_with(game, setting), [[], *settings])


@pytest.mark.slow
@pytest.mark.parametrize("run", RUNS)
def test_odd_settings_of_a_run(run):
    config = KEPT / run / "config.toml"
    names = [
        f"{name}.{key}" if key else name
        for name, value in load_config(config).model_dump().items()
        for key in ["", *(value if isinstance(value, dict) else ())]
    ]
    settings = [f"{name}={value}" for name in names if name not in BUDGET for value in VALUES]

    def start(setting):
        shutil.rmtree("run", ignore_errors=True)
        train(
            config, "run", settings=dict([*SHORT[run].items(), parse_setting(setting)]), quiet=True
        )

    chosen = random.Random(0).sample(settings, min(len(settings), round(40 * SCALE)))
    fuzz(start, ["seed=1", *chosen])
