"""Threads for kernels that release the GIL.

`concurrent.futures` is slow to hand over short work, so `spread` has bare queues. An
environment's step is shorter still, and has the threads of `jit/pool.py`.
"""

import contextlib
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")

_jobs: SimpleQueue[Any] = SimpleQueue()
_threads: list[threading.Thread] = []
_core_limits: list[int] = []
_forked_from_torch = False


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_core_limits])


@contextlib.contextmanager
def core_limit(cores: int) -> Iterator[None]:
    """Meanwhile `usable_cores` gives at most so many, in every thread."""
    _core_limits.append(cores)
    try:
        yield
    finally:
        _core_limits.remove(cores)


def _serve(jobs: SimpleQueue[Any]) -> None:
    while True:
        _attempt(*jobs.get())


def _attempt(
    function: Callable[..., Any], arguments: tuple[Any, ...], results: SimpleQueue[Any]
) -> None:
    try:
        results.put(function(*arguments))
    except BaseException as error:
        results.put(error)


def spread(function: Callable[[int], Result], count: int) -> list[Result]:
    """`function` of each number below `count`, all at once. This thread takes the first."""
    while len(_threads) < count - 1:
        _threads.append(threading.Thread(target=_serve, args=(_jobs,), daemon=True))
        _threads[-1].start()
    results: list[SimpleQueue[Any]] = [SimpleQueue() for _ in range(count)]
    for number in range(1, count):
        _jobs.put((function, (number,), results[number]))
    _attempt(function, (0,), results[0])
    gathered = [result.get() for result in results]
    for result in gathered:
        if isinstance(result, BaseException):
            raise result
    return gathered


def share_out(
    items: list[int],
    serve: Callable[[Iterator[int]], None],
    most_threads: int,
    halt: Callable[[], None] | None = None,
) -> None:
    """Share work of uneven length: each thread calls `serve`, whose iterator gives the next item.

    After Ctrl-C or an error no further item is begun, and those under way are awaited: a thread
    that is still inside torch at exit would abort the process. So work with long items should give
    a `halt` that makes them return. The threads are new ones, so `serve` may itself share out work.
    """
    queue, count = iter(items), max(1, min(usable_cores(), len(items), most_threads))
    if count == 1 and halt is None:
        serve(queue)
        return
    with ThreadPoolExecutor(count) as executor:
        try:
            running = {executor.submit(serve, queue) for _ in range(count)}
            while running:
                # On Windows, Ctrl-C does not end a wait that has no time limit.
                done, running = wait(running, 0.1, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            items.clear()
            if halt:
                halt()


def torch_thread_limit() -> int:
    """The most threads that torch may use. Its pool does not survive a fork, and would hang."""
    return 1 if _forked_from_torch else sys.maxsize


def _after_fork() -> None:
    """A forked child inherits the lists of threads, but not the threads."""
    global _jobs, _forked_from_torch
    _jobs = SimpleQueue()
    _threads.clear()
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        _forked_from_torch = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
# A forked worker may be the first to import this module.
if multiprocessing.parent_process() and multiprocessing.get_start_method(True) == "fork":
    _after_fork()
