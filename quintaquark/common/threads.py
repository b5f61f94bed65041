"""Threads for kernels that release the GIL.

`concurrent.futures` is slow to hand over short work, hence bare queues. An environment's step is
shorter still, and has the threads of `jit/pool.py`.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")

_jobs: SimpleQueue[Any] = SimpleQueue()
_threads: list[threading.Thread] = []
_core_limits: list[int] = []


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

    After Ctrl-C or an error no further item is begun. Python notices Ctrl-C only between kernels,
    so work with long items should give a `halt` that makes the running ones return: this thread
    then only waits. The threads are new ones, so `serve` may itself share out work.
    """
    queue, count = iter(items), max(1, min(usable_cores(), len(items), most_threads))
    if count == 1 and halt is None:
        serve(queue)
        return
    results: SimpleQueue[Any] = SimpleQueue()
    try:
        for _ in range(count):
            threading.Thread(target=_attempt, args=(serve, (queue,), results), daemon=True).start()
        for _ in range(count):
            if isinstance(error := _next_of(results), BaseException):
                raise error
    finally:
        items.clear()
        if halt:
            halt()


def _next_of(results: SimpleQueue[Any]) -> Any:
    """On Windows, Ctrl-C does not end a wait that has no time limit."""
    while True:
        with contextlib.suppress(Empty):
            return results.get(timeout=0.1)


def _forget_threads() -> None:
    """A forked child inherits the list of threads, but not the threads."""
    global _jobs
    _jobs = SimpleQueue()
    _threads.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
