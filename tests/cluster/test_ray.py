"""Real Ray, in one file so that its tests share one cluster."""

import contextlib
import ipaddress
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from sb3_contrib import MaskablePPO

from quintaquark.arena import benchmark, compare, tournament
from quintaquark.arena.match import MatchRunner
from quintaquark.baselines import load_player
from quintaquark.baselines.checkpoints import load_tensors
from quintaquark.common.errors import MissingExtraError
from quintaquark.distributed import connected, worker
from quintaquark.distributed.dispatch import traffic
from quintaquark.envs import make_sb3_env
from quintaquark.games import Quark, Quinta, UsageError
from quintaquark.train import QuintaPolicy, sweep, train
from tests.arena.support import Faulty, OneAtATime, run_cli, untimed
from tests.train.conftest import TINY
from tests.train.test_self_play import ZERO

pytestmark = pytest.mark.slow

DATA = Path(__file__).parents[1] / "data"
BOT = '''
import os, signal, sys, tempfile, time
from pathlib import Path

from quintaquark.baselines import load_player
from remote_kit.habits import MANNER


def first_to(deed):
    """Only workers have a diary."""
    try:
        return "DIARY" in os.environ and not Path(os.environ["DIARY"], deed).touch(exist_ok=False)
    except FileExistsError:
        return False


class Bot:
    def __init__(self, game, seed, mortal=False, lazy=False):
        self.player, self.mortal, self.lazy = load_player(MANNER, game), mortal, lazy

    def reset(self, seed=None):
        self.player.reset(seed)
        self.moves = 0

    def act(self, game):
        self.moves += 1
        if self.lazy:
            import remote_late
        if self.mortal and "ray" in sys.modules and "DIARY" in os.environ:
            first_to("node-" + sys.modules["ray"].get_runtime_context().get_node_id())
            for fate in (signal.SIGKILL, signal.SIGTERM):
                if self.moves == 2 and first_to(fate.name):
                    os.kill(os.getpid(), fate)
        return self.player.act(game)


class Saboteur(Bot):
    """After its run's first checkpoint, it waits for the test's word and kills its worker."""

    def act(self, game):
        saved = any(Path(tempfile.gettempdir()).glob("*/run/checkpoints/*/model.json"))
        if saved and first_to("died in training"):
            for _ in range(3000):
                time.sleep(0 if Path(os.environ["DIARY"], "arrived").exists() else 0.02)
            os.kill(os.getpid(), signal.SIGKILL)
        return super().act(game)
'''


def marked_processes(mark):
    """The living processes that inherited `mark`, or that name it."""
    from ray._private.utils import psutil

    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if mark in " ".join(process.cmdline()) and process.pid != os.getpid():
                found += [process, *process.children(recursive=True)]
    return found


def listening_on(processes):
    from ray._private.utils import psutil

    addresses = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            addresses += [one.laddr.ip for one in process.net_connections() if not one.raddr]
    return [ipaddress.ip_address(address.removeprefix("::ffff:")) for address in addresses]


def require_private(mark):
    processes = marked_processes(mark)
    addresses = listening_on(processes)
    assert addresses
    assert all(address.is_loopback for address in addresses)
    for process in processes:
        with contextlib.suppress(Exception):
            assert "dashboard.py" not in " ".join(process.cmdline())
    return processes


def require_gone(processes):
    deadline = time.monotonic() + 60
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not list(filter(is_alive, processes))


def is_alive(process):
    from ray._private.utils import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture(scope="module")
def ray_home():
    """Ray's sockets need a short path."""
    with tempfile.TemporaryDirectory(prefix="q") as home, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_TMPDIR", home)
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        yield home


@pytest.fixture(scope="module")
def cluster(ray_home, tmp_path_factory):
    """Its workers run in a folder of their own, and stay warm from test to test."""
    diary, elsewhere = tmp_path_factory.mktemp("diary"), tmp_path_factory.mktemp("elsewhere")
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("nodes.py")],
        cwd=elsewhere,
        env=os.environ | {"DIARY": str(diary)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as nodes:
        address = nodes.stdout.readline().strip()
        with connected(None, address):
            yield SimpleNamespace(address=address, diary=diary, nodes=nodes)
            processes = marked_processes(ray_home)
    require_gone(processes)


@pytest.fixture
def desk(cluster, tmp_path, monkeypatch):
    """A current folder with a player's code in it. No worker looks there."""
    (tmp_path / "remote_kit").mkdir()
    (tmp_path / "remote_kit/habits.py").write_text('MANNER = "novice,epsilon=0.1"')
    (tmp_path / "remote_bot.py").write_text(BOT)
    (tmp_path / "remote_late.py").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("remote_")]:
        del sys.modules[name]


def on_a_worker(cluster, function):
    with connected(None, cluster.address) as workers:
        (result,) = workers.map(function, [()])
    return result


def test_ray_leaves_print_as_it_is(cluster):
    from ray._private.worker import hide_tqdm

    with connected(None, cluster.address):
        hide_tqdm()  # as Ray does before it shows a worker's output
    assert print.__module__ == "builtins"


def test_rays_remarks_stay_out_of_standard_output(cluster, capsys):
    from ray._private.worker import print_to_stdstream

    # As its thread does when it learns of a lost node, which may be seconds later.
    print_to_stdstream({"lines": ["A node has died."], "pid": "raylet", "is_err": False}, False)
    out, err = capsys.readouterr()
    assert (out, "A node has died." in err) == ("", True)


def test_killed_workers_and_a_killed_node_change_nothing(cluster, desk, ray_home, caplog):
    shutil.copytree(DATA / "checkpoints/quinta", "agent")
    field = ["remote_bot:Bot,mortal=true", "agent,nodes=4", "advanced"]
    alone = tournament("quinta", field, 40, 1, "alone")
    require_private(ray_home)
    killed = []

    def kill_the_second_node(done, total):
        if not killed and len(list(cluster.diary.glob("node-*"))) == 2 and done >= 10:
            killed.append(done)
            print(file=cluster.nodes.stdin, flush=True)

    spread = tournament(
        "quinta", field, 40, 1, "spread", progress=kill_the_second_node, ray_address=cluster.address
    )
    assert killed[0] < spread.games
    assert {"SIGKILL", "SIGTERM"} <= {path.name for path in cluster.diary.iterdir()}
    assert caplog.text.count("A worker was lost") >= 2
    assert Path("spread/games.jsonl").read_bytes() == Path("alone/games.jsonl").read_bytes()
    assert untimed(spread) == untimed(alone)
    assert all(rating.seconds_per_move > 0 for rating in spread.ratings)

    def sees_our_files():
        import importlib.util

        return Path("agent").exists(), importlib.util.find_spec("remote_late") is not None

    assert sees_our_files() == (True, True)
    assert on_a_worker(cluster, sees_our_files) == (False, False)


def test_a_tournament_resumes_on_workers_from_the_middle_of_a_chunk(cluster, desk):
    alone = tournament("quinta", ["novice", "advanced", "random"], 40, out="cup")
    games = Path("cup/games.jsonl").read_bytes()
    Path("cup/games.jsonl").write_bytes(games[: len(games) // 2])
    resumed = tournament("quinta", ["novice", "advanced", "random"], 40, out="cup", workers=1)
    assert (untimed(resumed), Path("cup/games.jsonl").read_bytes()) == (untimed(alone), games)


def test_quick_chunks_share_a_job_and_give_the_same_tournament(cluster, desk, monkeypatch):
    jobs, arguments = [], MatchRunner._arguments
    monkeypatch.setattr("quintaquark.arena.match._SECONDS_PER_JOB", 1e6)
    monkeypatch.setattr(
        MatchRunner, "_arguments", lambda *call: jobs.append(len(call[2])) or arguments(*call)
    )
    field = ["novice", "advanced", "random"]
    alone = tournament(Quinta(9), field, 140, out="alone")
    spread = tournament(Quinta(9), field, 140, out="spread", workers=1)
    assert (jobs[0], jobs[-1], sum(jobs)) == (1, 5, 15)
    assert untimed(spread) == untimed(alone)
    for name in ("games.jsonl", "diagnosis.csv", "matches.csv"):
        assert Path("spread", name).read_bytes() == Path("alone", name).read_bytes()


def test_layouts_books_objects_and_forfeits_travel(cluster, desk):
    Path("layout.txt").write_text("\n".join(Quark(layout="skirmish").options["layout"]))
    game = Quark(layout="layout.txt", max_turns=20)
    benchmark(game, "random", "random", 4, record="book.jsonl")
    for start, player, book in [
        (game, OneAtATime("quark"), "book.jsonl"),
        (Quinta(9), Faulty(how="exit"), None),
    ]:
        alone = benchmark(start, player, games=6, record="alone.jsonl", openings=book)
        spread = benchmark(start, player, games=6, record="spread.jsonl", openings=book, workers=2)
        assert untimed(spread) == untimed(alone)
        assert Path("spread.jsonl").read_bytes() == Path("alone.jsonl").read_bytes()
    assert spread.endings["illegal"] == 3


def test_the_manuals_command_runs(cluster, desk, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "clusters.md").read_text(encoding="utf-8")
    command = manual.partition("```sh\nquintaquark ")[2].partition("\n")[0].split()
    flags = "--games", 2, "--ray-address", cluster.address, "--json"
    code, out, _ = run_cli(capsys, *command, *flags)
    assert (code, len(json.loads(out)["ratings"])) == (0, 3)


def test_a_comparison_stops_at_the_same_game(cluster):
    alone = compare("quinta", "advanced", "novice")
    assert untimed(compare("quinta", "advanced", "novice", workers=1)) == untimed(alone)


def test_a_zip_travels_and_a_worker_uses_one_core(cluster, desk):
    MaskablePPO(QuintaPolicy, make_sb3_env("Quinta-v0", 1, size=9), seed=0).save("model.zip")
    match = Quinta(9), "model.zip,temperature=1", "random", 8
    assert untimed(benchmark(*match, workers=1)) == untimed(benchmark(*match))

    def threads():
        import torch

        from quintaquark.common.threads import usable_cores

        return torch.get_num_threads(), usable_cores()

    assert on_a_worker(cluster, threads) == (1, 1)


def test_a_sweep_comes_back_whole_and_is_the_same(cluster, desk):
    shutil.copytree(DATA / "checkpoints/quinta", "agent")
    benchmark("quinta", "novice", games=4, record="lessons.jsonl")
    settings = TINY | {"env.opponent": {"agent": 1, "random": 1}, "steps": 768}
    plan = {"seeds": 1, "games": 8, "against": "remote_bot:Bot", "quiet": True}
    plan |= {"settings": settings, "grid": {"imitation.records": ["lessons.jsonl"]}}
    alone, spread = sweep("quinta", "alone", **plan), sweep("quinta", "spread", workers=1, **plan)
    assert untimed(spread) == untimed(alone)
    (run,) = spread.variants[0].runs
    here, there = Path("alone", run.folder), Path("spread", run.folder)
    assert load_player(there).weights_hash == run.weights_hash
    assert (there / "config.toml").read_text() == (here / "config.toml").read_text()
    assert files_in(there) == files_in(here)


def test_a_sweep_sends_the_run_folders_that_self_play_names(cluster, desk):
    shutil.copytree(DATA / "format-1/zero-run", "agent")
    settings = {"steps": 64, "checkpoints": 0, "zero.size": 7}
    settings |= {"zero.initial_weights": "agent", "zero.opponent": "agent"}
    methods = ["agent/config.toml", "agent/config.toml,nodes=4"]
    result = sweep(methods, "out", seeds=1, games=2, settings=settings, workers=1, quiet=True)
    assert (len(result.variants), result.failures) == (2, [])


def files_in(run):
    paths = (path.relative_to(run) for path in run.rglob("[!.]*"))
    return {path for path in paths if path.parent.name != "tensorboard"}


def test_a_run_that_loses_its_worker_goes_on_from_what_came_back(cluster, desk, caplog):
    run, seen = Path("sweep/base/seed-0"), {}

    def watch():
        needed = run / "metrics.csv", run / "checkpoints/000000000384/model.json"
        while "over" not in seen and not all(path.exists() for path in needed):
            time.sleep(0.02)
        seen["rows"] = (run / "metrics.csv").read_text().splitlines()[:2]
        (cluster.diary / "arrived").touch()

    settings = TINY | {"steps": 768, "env.opponent": "remote_bot:Saboteur"}
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = sweep("quinta", "sweep", seeds=1, games=2, settings=settings, workers=1)
    finally:
        seen["over"] = True
        watcher.join()
    assert "A worker was lost" in caplog.text
    assert (run / "metrics.csv").read_text().splitlines()[:2] == seen["rows"]
    assert json.loads((run / "run.json").read_text())["finished"]
    assert [point.steps for point in result.variants[0].curve] == [384, 768]


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("quinta-zero", ZERO | {"zero.parts": 3, "zero.reuse": 0.2, "steps": 2000}),
        ("quinta-zero", ZERO | {"network.kind": "remote_net:Net", "zero.games": 16, "steps": 600}),
        ("quark-risk", {"risk.width": 8, "risk.max_turns": 4, "risk.reuse": 0.2, "steps": 600}),
    ],
)
def test_self_play_on_workers_gives_the_same_run(recipe, settings, desk, tmp_path, monkeypatch):
    (desk / "remote_net.py").write_text("from quintaquark.baselines.plain import Blind as Net")
    monkeypatch.setattr(
        "quintaquark.train.selfplay.learner.SelfPlayLearner.metrics", only_the_phase
    )
    settings = settings | {"threads": 1, "checkpoints": 0}
    alone = train(recipe, tmp_path / "alone", settings=settings, quiet=True)
    received = traffic["received"]
    spread = train(recipe, tmp_path / "spread", settings=settings, quiet=True, workers=2)
    assert traffic["received"] > received + 10_000
    hashes = [load_tensors(run / "resume.safetensors")[1]["sha256"] for run in (alone, spread)]
    assert hashes[0] == hashes[1]


def only_the_phase(learner):
    """The score of a row takes longer than its round."""
    return {"phase": "self-play"}


def test_ppo_refuses_workers(capsys, tmp_path):
    code, _, err = run_cli(capsys, "train", "quinta", "--workers", 2, "--out", tmp_path / "run")
    assert (code, "only self-play" in err, (tmp_path / "run").exists()) == (2, True, False)


def test_what_cannot_travel_is_refused_and_never_forfeits(cluster, desk):
    locked = OneAtATime(name="locked")
    locked.lock = threading.Lock()
    with pytest.raises(UsageError, match="locked cannot be sent to workers"):
        tournament("quinta", [locked, "random"], 2, out="cup", workers=1)
    assert not Path("cup").exists()
    with pytest.raises(UsageError, match=r"fails only on a worker .*remote_late"):
        benchmark("quinta", "remote_bot:Bot,lazy=true", games=2, workers=1)


def test_a_worker_with_another_release_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(worker, "release", lambda: "9.0")
    with pytest.raises(UsageError, match=r"worker at .*: quintaquark is 0.*install 9.0"):
        benchmark("quinta", "novice", games=2, workers=1)


def test_workers_start_a_private_ray_that_ends_with_the_command(ray_home, tmp_path):
    home = tempfile.mkdtemp(dir=ray_home, prefix="")
    command = "tournament quinta novice advanced --games 40 --workers 2 --json --out cup"
    with subprocess.Popen(
        [sys.executable, "-c", "from quintaquark.cli import main; main()", *command.split()],
        cwd=tmp_path,
        env=os.environ | {"RAY_TMPDIR": home},
        stdout=subprocess.PIPE,
    ) as driver:
        while not (tmp_path / "cup/games.jsonl").exists() and driver.poll() is None:
            time.sleep(0.02)
        driver.send_signal(signal.SIGSTOP)
        try:
            processes = require_private(home)
            groups = {os.getpgid(one.pid) for one in processes if one.name() == "raylet"}
            assert groups and os.getpgid(driver.pid) not in groups
        finally:
            driver.send_signal(signal.SIGCONT)
        result = json.load(driver.stdout)
    alone = tournament("quinta", ["novice", "advanced"], 40)
    assert untimed(result) == untimed(json.loads(alone.to_json()))
    require_gone(processes)


def test_without_the_flags_ray_is_never_imported(tmp_path):
    script = f"""
import sys, quintaquark.cli
from quintaquark import arena, train
arena.tournament("quinta", ["novice", "random"], 2)
train.sweep("quinta", "out", seeds=1, games=2, settings={TINY | {"steps": 64}})
assert "ray" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(MissingExtraError, match=r'pip install ".\[ray\]"'):
        benchmark("quinta", "novice", workers=2)


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--workers", "0", "workers must be a whole number"),
        ("--ray-address", "local", "HOST:PORT"),
        ("--ray-address", "ray://127.0.0.1:10001", "HOST:PORT"),
        ("--ray-address", "127.0.0.1:{port}", "no Ray cluster answers"),
    ],
)
def test_a_bad_flag_gets_one_line_and_no_folder(flag, value, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.shutdown", lambda **_: None)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        flags = flag, value.format(port=deaf.getsockname()[1]), "--out", tmp_path / "cup"
        code, out, err = run_cli(capsys, "tournament", "quinta", "novice", "random", *flags)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not (tmp_path / "cup").exists()
