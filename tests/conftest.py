"""What keeps the whole suite quick, and each file independent of those before it."""

import contextlib
import gc
import io
import os
import sys
from pathlib import Path

import pytest

# Set before torch and NumPy load, and inherited by subprocesses. A thread that spins while it waits
# takes the core from the other worker, and a test of two threads then runs many times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    from quintaquark.common.jit import cache

    # The notice comes once a process, and would be an extra line of whichever test compiles first.
    with contextlib.redirect_stderr(io.StringIO()):
        cache._announce()
    gc.freeze()  # so that no collection walks through all that the imports have left
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # a run still takes the threads that its settings give


@pytest.fixture(scope="module", autouse=True)
def _as_if_first(tmp_path_factory):
    """A file begins with seeded weights, and leaves no window, import path or scratch module."""
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
    path, modules = sys.path.copy(), set(sys.modules)
    yield
    sys.path[:] = path
    for name in sys.modules.keys() - modules:
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        if file and Path(file).is_relative_to(tmp_path_factory.getbasetemp()):
            del sys.modules[name]
    if pygame := sys.modules.get("pygame"):
        pygame.quit()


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
