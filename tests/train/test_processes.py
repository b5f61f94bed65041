"""Training among threads, forked processes and devices."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from quintaquark.baselines import load_player
from quintaquark.baselines.checkpoints import ModelConfig
from quintaquark.common.threads import share_out, usable_cores
from quintaquark.games import UsageError
from quintaquark.train import train
from quintaquark.train.learner import choose_device

two_cores = pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
FORKED = """
import multiprocessing, torch
from quintaquark.train.learner import torch_threads

def work():
    with torch_threads(2):
        return float(torch.ones(1 << 22).exp().log().sum())

work()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(work).get(60))
"""


def test_runs_in_two_threads_are_the_runs_that_each_would_be_alone(runs, tiny, tmp_path):
    def run(seed):
        return train("quinta", tmp_path / str(seed), settings=tiny | {"seed": seed}, quiet=True)

    alone = load_player(runs("quinta")).weights_hash
    with ThreadPoolExecutor(2) as threads:
        first, second = (load_player(one).weights_hash for one in threads.map(run, (0, 1)))
    assert first == alone != second


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_worker_does_not_wait_for_torchs_lost_threads():
    done = subprocess.run([sys.executable, "-c", FORKED], capture_output=True, text=True)
    assert done.stdout == f"{float(1 << 22)}\n", done.stderr


@two_cores
def test_an_error_leaves_no_thread_at_work():
    both, finished = threading.Barrier(2), []

    def serve(items):
        item = next(items)
        both.wait(10)
        if item:
            raise KeyError
        time.sleep(0.3)
        finished.append(item)

    with pytest.raises(KeyError):
        share_out([0, 1], serve, 2)
    assert finished == [0]


@pytest.mark.skipif(torch.cuda.is_available(), reason="pretends to have a GPU")
def test_auto_takes_a_gpu_for_a_users_network_alone(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    board = {"game": "quinta", "size": 9, "encoding": "point"}
    assert choose_device("auto", ModelConfig(**board, network="lines", width=8)).type == "cpu"
    with pytest.raises(UsageError, match="device 'cuda' cannot be used"):
        choose_device("auto", ModelConfig(**board, network="nets:Mine"))
