"""The pool of threads, on a job that counts how often each item is visited."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from quintaquark.common.jit import entry, kernel
from quintaquark.common.jit.pool import ASLEEP, MAX_THREADS, _free, run_on_threads
from quintaquark.common.jit.sync import Job, describe, exchange, load, pause


@kernel
def visit(shared, first, stop):
    visits, faulty = shared
    for item in range(first, stop):
        if item == faulty:
            raise IndexError
        visits[item] += 1
    return stop - first


@entry
def describe_visits(jobs, visits, faulty):
    describe(jobs[0].words, visit, (visits, faulty))


def visits_after(rounds, items, threads, faulty=-1):
    jobs, visits = Job.zeros(), np.zeros(items + 1, np.int64)
    describe_visits(jobs, visits, faulty)
    for _ in range(rounds):
        assert run_on_threads(jobs, items, threads) == items
    return visits.tolist()


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("items", [1, 3, 64, 1001, 200_000])
def test_each_item_is_visited_once_a_round(items, threads):
    assert visits_after(50, items, threads) == [50] * items + [0]


def test_callers_may_overlap():
    with ThreadPoolExecutor(3) as callers:
        results = list(callers.map(visits_after, [200] * 3, [5000] * 3, [2, 3, 2]))
    assert results == [[200] * 5000 + [0]] * 3


def test_an_error_in_any_span_reaches_the_caller_and_the_pool_goes_on():
    for faulty in (0, 99_999):
        with pytest.raises(IndexError):
            visits_after(1, 100_000, 2, faulty)
    assert visits_after(1, 10, 2) == [1] * 10 + [0]


@kernel
def dawdle(shared, first, stop):
    """The first item waits until another thread has begun the second, which then takes long."""
    (begun,) = shared
    if first:
        exchange(begun, 0, 1)
        for _ in range(1_000_000):
            pause()
    while not load(begun, 0):
        pause()
    return stop - first


@entry
def describe_dawdling(jobs, begun):
    describe(jobs[0].words, dawdle, (begun,))


def test_a_caller_that_has_fallen_asleep_is_woken_with_the_whole_result():
    jobs, begun = Job.zeros(), np.zeros(1, np.int64)
    describe_dawdling(jobs, begun)
    for _ in range(5):
        begun[0] = 0
        assert run_on_threads(jobs, 2, 2) == 2


def test_idle_threads_fall_asleep():
    visits_after(3, 100, 3)
    statuses, deadline = _free[-1].members["status"][1:3, 0], time.monotonic() + 60
    while (statuses != ASLEEP).any():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_its_own_pool_of_limited_size():
    visits_after(1, 100, 2)
    if not (child := os.fork()):
        try:
            os._exit(visits_after(2, 1000, MAX_THREADS + 1) != [2] * 1000 + [0])
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
