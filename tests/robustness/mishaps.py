"""Kills and full disks at chosen moments.

A moment is an operation on a file of the work's folder: any kill between two of them leaves the
same files. The victims are forks of one fresh process, which has imported and compiled everything.
"""

import itertools
import multiprocessing
import os
import signal
import sys
import threading

import pytest

from quintaquark.games import UsageError
from tests.robustness.support import skip_slow_parts

resource = pytest.importorskip("resource")
REFUSED = 2
_watchers = {}


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    """From now on the system refuses every write, whichever library or thread makes it."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def prepare_parent():
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # torch cannot fork once it has seen a GPU
    patch = pytest.MonkeyPatch()
    skip_slow_parts(patch)
    patch.setattr("quintaquark.train.run.SAVE_SECONDS", -1)
    sys.addaudithook(_audit)


def _audit(event, arguments):
    for folder, watcher in _watchers.items():
        on_file = event.startswith(("open", "os.")) and folder in str(arguments[:1])
        # TensorBoard's thread would make the count depend on timing.
        if on_file and threading.current_thread() is threading.main_thread():
            watcher(event)


def operations_of(work, folder):
    events = []
    _watchers[str(folder)] = events.append
    work(folder)
    _watchers.clear()
    return events


def exit_code(work, folder, mishap, moment):
    def doomed_work():
        count = itertools.count()
        _watchers[str(folder)] = lambda _: next(count) == moment and mishap()
        try:
            work(folder)
        except UsageError as error:
            os._exit(REFUSED if str(error).startswith(f"cannot write {folder}") else 1)

    victim = multiprocessing.get_context("fork").Process(target=doomed_work)
    victim.start()
    victim.join()
    return victim.exitcode
