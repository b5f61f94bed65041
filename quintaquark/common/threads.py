"""Threads for work that releases the GIL. An environment's step has those of `jit/pool.py`."""

import contextlib
import functools
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

Result = TypeVar("Result")

_core_limits: list[int] = []
_forked_from_torch = False


def usable_cores() -> int:
    """As many as the process's affinity and a container's CPU quota allow."""
    import joblib  # slow to import, and a single environment has no need of it

    return min([int(joblib.cpu_count()), *_core_limits])


def threads_for(parts: int) -> int:
    """A thread for each part, as far as the cores go, and at least one."""
    return min(parts, usable_cores()) if parts > 1 else 1


@contextlib.contextmanager
def core_limit(cores: int) -> Iterator[None]:
    """Meanwhile `usable_cores` gives at most so many, in every thread."""
    _core_limits.append(cores)
    try:
        yield
    finally:
        _core_limits.remove(cores)


@functools.cache
def _executor() -> ThreadPoolExecutor:
    """It starts a thread only when none is idle."""
    return ThreadPoolExecutor(1024)


def spread(function: Callable[[int], Result], count: int) -> list[Result]:
    """`function` of each number below `count`, all at once. This thread takes the first."""
    others = [_executor().submit(function, number) for number in range(1, count)]
    try:
        return [function(0), *(future.result() for future in others)]
    finally:
        wait(others)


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
    queue, count = iter(items), threads_for(min(len(items), most_threads))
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
    """A forked child inherits the executor, but not its threads."""
    global _forked_from_torch
    _executor.cache_clear()
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        _forked_from_torch = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
# A forked worker may be the first to import this module.
if multiprocessing.parent_process() and multiprocessing.get_start_method(True) == "fork":
    _after_fork()
