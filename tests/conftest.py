"""What keeps the whole suite quick."""

import gc
import os
import sys

import pytest

# Set before torch and NumPy load, and inherited by subprocesses. A thread that spins while it waits
# takes the core from the other worker, and a test of two threads then runs many times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    gc.freeze()  # so that no collection walks through all that the imports have left
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # a run still takes the threads that its settings give


@pytest.fixture(scope="module")
def short_final_tests():
    """A tiny run's last test has the fewest games. It would otherwise outlast the training."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("quintaquark.train.evaluation._LEAST_FINAL_STEPS", 0)
        patch.setattr("quintaquark.arena.ladder._QUICK_ROUNDS", 1)
        yield


@pytest.fixture(scope="module")
def undrawn_curves():
    """For tests that train many tiny runs and look at none of their curves."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("quintaquark.train.run.draw_curve", lambda *_: None)
        yield
