"""Threads for kernels that release the GIL.

A step takes about as long as `concurrent.futures` needs to hand it over, hence bare queues.
"""

import os
import threading
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any

_jobs: SimpleQueue[Any] = SimpleQueue()
_threads: list[threading.Thread] = []


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _serve(jobs: SimpleQueue[Any]) -> None:
    while True:
        _attempt(*jobs.get())


def _attempt(
    function: Callable[..., Any], arguments: tuple[Any, ...], results: SimpleQueue[Any]
) -> None:
    try:
        results.put(function(*arguments))
    except Exception as error:
        results.put(error)


def spread(
    function: Callable[..., Any], arguments: tuple[Any, ...], bounds: list[int]
) -> list[Any]:
    """Call `function(*arguments, first, stop)` for each span of `bounds`, the first one here."""
    spans = len(bounds) - 1
    while len(_threads) < spans - 1:
        _threads.append(threading.Thread(target=_serve, args=(_jobs,), daemon=True))
        _threads[-1].start()
    results: SimpleQueue[Any] = SimpleQueue()
    for span in range(1, spans):
        _jobs.put((function, (*arguments, bounds[span], bounds[span + 1]), results))
    _attempt(function, (*arguments, bounds[0], bounds[1]), results)
    gathered = [results.get() for _ in range(spans)]
    for result in gathered:
        if isinstance(result, Exception):
            raise result
    return gathered


def share_out(items: list[int], serve: Callable[[Iterator[int]], None], most_threads: int) -> None:
    """For work of uneven length: each thread calls `serve`, whose iterator gives the next item."""
    queue, threads = iter(items), min(usable_cores(), len(items), most_threads)
    try:
        spread(lambda *_: serve(queue), (), list(range(max(threads, 1) + 1)))
    finally:
        items.clear()  # after Ctrl-C, the other threads stop too


def _forget_threads() -> None:
    """A forked child inherits the list of threads, but not the threads."""
    global _jobs
    _jobs = SimpleQueue()
    _threads.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
