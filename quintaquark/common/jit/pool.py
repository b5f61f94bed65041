"""A pool of threads for jobs so short that handing over the GIL would take as long.

Its threads never leave their kernel. Each has its own span of a job's items, which so stay in its
core's cache, and then takes chunks from the others' spans. So nobody waits for a thread to wake.
"""

import os
import threading
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from quintaquark.common.jit import entry, kernel, sync
from quintaquark.common.jit.structs import Struct, Structs
from quintaquark.common.jit.sync import Job

MAX_THREADS = 256
_CHUNKS_PER_SPAN = 32
#: How often a thread looks for a change before it sleeps. That takes some 100 microseconds, as a
#: CPU's pause goes, and bridges the Python between two steps.
_LOOKS = 5000
#: A thread's status. AWAITED is WORKING while the caller sleeps until it has finished.
IDLE, ASLEEP, INVITED, WORKING, AWAITED = range(5)


class _Member(Struct):
    """A thread of the pool. The first stands for the caller.

    What threads contend for is the first word of an array, which keeps it a cache line apart.
    """

    status: Annotated[NDArray[np.int64], np.int64, 8]
    #: The first item of its span that nobody has taken.
    cursor: Annotated[NDArray[np.int64], np.int64, 8]
    stop: Annotated[int, np.int64]
    signal: Annotated[int, np.int64]
    #: The sum of what its chunks returned.
    total: Annotated[int, np.int64]


class _Task(Job):
    threads: Annotated[int, np.int64]
    chunk: Annotated[int, np.int64]


@kernel
def _work(task: _Task, members: Structs[_Member], own: int) -> int:
    total = 0
    for turn in range(task.threads):
        owner = members[(own + turn) % task.threads]
        while True:
            first = sync.fetch_add(owner.cursor, 0, task.chunk)
            if first >= owner.stop:
                break
            total += sync.perform(task.words, first, min(first + task.chunk, owner.stop))
    return total


@kernel
def _wait_while(member: _Member, status: int, asleep: int, signal: int) -> None:
    """Watch a status, and then sleep. Whoever finds it `asleep` on changing it sends the signal."""
    for _ in range(_LOOKS):
        if sync.load(member.status, 0) != status:
            return
        sync.pause()
    if sync.compare_and_swap(member.status, 0, status, asleep):
        sync.wait_for(signal)


@entry
def _serve(tasks: Structs[_Task], members: Structs[_Member], own: int) -> None:
    member = members[own]
    while own:
        _wait_while(member, IDLE, ASLEEP, member.signal)
        if sync.compare_and_swap(member.status, 0, INVITED, WORKING):
            member.total = _work(tasks[0], members, own)
            if sync.exchange(member.status, 0, IDLE) == AWAITED:
                sync.send(members[0].signal)


@entry
def _lead(
    tasks: Structs[_Task], members: Structs[_Member], jobs: Structs[Job], items: int, threads: int
) -> int:
    task = tasks[0]
    for index in range(len(task.words)):
        task.words[index] = jobs[0].words[index]
    task.threads, task.chunk = threads, 1 + (items - 1) // (threads * _CHUNKS_PER_SPAN)
    for own in range(threads):
        members[own].cursor[0] = items * own // threads
        members[own].stop = items * (own + 1) // threads
    for own in range(1, threads):
        if sync.exchange(members[own].status, 0, INVITED) == ASLEEP:
            sync.send(members[own].signal)
    total = _work(task, members, 0)
    for own in range(1, threads):
        # A thread that has not yet come is no longer wanted.
        if not sync.compare_and_swap(members[own].status, 0, INVITED, IDLE):
            _wait_while(members[own], WORKING, AWAITED, members[0].signal)
            total += members[own].total
    return total


class _Pool:
    def __init__(self) -> None:
        self.tasks, self.members = _Task.zeros(), _Member.zeros(MAX_THREADS)
        self.size = 0

    def grow(self) -> None:
        own = self.size
        self.members["signal"][own] = sync.new_signal()
        self.size += 1
        if own:
            threading.Thread(
                target=_serve, args=(self.tasks, self.members, own), daemon=True
            ).start()
        else:
            _serve(self.tasks, self.members, own)  # returns at once, compiled for the others


#: Those that no caller is using. There is more than one only if callers have overlapped.
_free: list[_Pool] = []


def run_on_threads(jobs: Structs[Job], items: int, threads: int) -> int:
    """Perform `jobs[0]` for all items, and return the sum of its results. None may be negative."""
    try:
        pool = _free.pop()
    except IndexError:
        pool = _Pool()
    try:
        threads = min(threads, MAX_THREADS)
        while pool.size < threads:
            pool.grow()
        total = _lead(pool.tasks, pool.members, jobs, items, threads)
    finally:
        _free.append(pool)
    if total < 0:
        raise IndexError("a kernel failed: with one thread it says why")
    return total


if hasattr(os, "register_at_fork"):
    # A forked child inherits the pools, but not their threads.
    os.register_at_fork(after_in_child=_free.clear)
