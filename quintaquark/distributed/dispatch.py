"""Handing out jobs, and handing them out again when a worker is lost."""

import contextlib
import functools
import itertools
import logging
import pickle
import re
import time
import uuid
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from quintaquark.common.errors import UsageError
from quintaquark.distributed import worker

Result = TypeVar("Result")
#: A function and its arguments.
Call = tuple[Any, ...]

#: A job is given up when it has lost so many workers in a row. One that still reports after
#: `_PROVEN_SECONDS` is not what kills them, and its count starts again.
TRIES, _PROVEN_SECONDS = 4, 300
#: While one job is slow, each worker may finish about this many later ones.
_LEAD = 16
_SECONDS_BETWEEN_COUNTS = 2

#: The bytes that this process has `sent` to workers and `received` from them.
traffic: Counter[str] = Counter()
_log = logging.getLogger("quintaquark")


class Shared(NamedTuple):
    """As an argument of a call, it becomes the value that `Cluster.share` was told to build."""

    key: str
    reference: Any


@dataclass
class _Attempt:
    number: int
    job: Callable[[], Call]
    losses: int = 0
    began: float = field(default_factory=time.monotonic)


class Cluster:
    def __init__(self, at_once: int | None, scratch: str) -> None:
        import ray

        self._at_once, self._scratch = at_once, scratch
        self._task = ray.remote(num_cpus=1, max_retries=0)(worker.job_function())
        self._cores, self._counted_at = 1, -float("inf")

    def share(self, build: Callable[..., Any], *arguments: Any) -> Shared:
        """Send this once to each machine that needs it. Its workers keep `build(*arguments)`."""
        import ray

        packed = pack((build, *arguments))
        traffic["sent"] += len(packed)
        return Shared(uuid.uuid4().hex, ray.put(packed))

    def map(self, function: Callable[..., Result], arguments: Iterable[Call]) -> Generator[Result]:
        """The results in order, each once, however many workers are lost on the way."""
        jobs = (functools.partial(tuple, (worker.once, function, *one)) for one in arguments)
        early: dict[int, Result] = {}
        due = 0
        with contextlib.closing(self.stream(jobs)) as results:
            for number, result in results:
                if number >= due:
                    early[number] = result
                while due in early:
                    yield early.pop(due)
                    due += 1

    def stream(self, jobs: Iterable[Callable[[], Call]]) -> Generator[tuple[int, Any]]:
        """What each job's generator function yields, with the job's number, as it comes.

        A job that loses its worker is asked for its call again, so it can go on from what came.
        """
        import ray

        waiting = itertools.starmap(_Attempt, enumerate(jobs))
        running: dict[Any, _Attempt] = {}
        attempt = next(waiting, None)
        try:
            while attempt or running:
                room = self._room()
                oldest = min((one.number for one in running.values()), default=None)
                while attempt and len(running) < room:
                    if oldest is not None and attempt.number > oldest + _LEAD * room:
                        break
                    running[self._start(attempt)] = attempt
                    attempt = next(waiting, None)
                for task in ray.wait(list(running), timeout=_SECONDS_BETWEEN_COUNTS)[0]:
                    yield from self._hear(task, running)
        except ray.exceptions.RaySystemError as error:
            raise UsageError(f"Ray has stopped ({gist(error)}): resume once it is back") from error
        finally:
            for task in running:
                with contextlib.suppress(ray.exceptions.RayError):
                    ray.cancel(task, force=True)

    def _room(self) -> int:
        """Twice the cores, so that no worker waits for us and an autoscaler sees the demand."""
        import ray

        if not self._at_once and time.monotonic() > self._counted_at + _SECONDS_BETWEEN_COUNTS:
            cores = int(ray.cluster_resources().get("CPU", 0))
            if self._cores and not cores:
                _log.warning("The cluster has no CPUs. Waiting for a node to join.")
            self._cores, self._counted_at = cores, time.monotonic()
        return self._at_once or max(1, 2 * self._cores)

    def _start(self, attempt: _Attempt) -> Any:
        call = attempt.job()
        shared = {place: one for place, one in enumerate(call) if isinstance(one, Shared)}
        packed = pack([None if place in shared else one for place, one in enumerate(call)])
        traffic["sent"] += len(packed)
        keys = {place: one.key for place, one in shared.items()}
        references = (one.reference for one in shared.values())
        return self._task.remote(worker.release(), self._scratch, packed, keys, *references)

    def _hear(self, task: Any, running: dict[Any, _Attempt]) -> Iterator[tuple[int, Any]]:
        import ray

        attempt = running.pop(task)
        try:
            reply = ray.get(next(task))
        except StopIteration:
            return
        except ray.exceptions.RayTaskError as error:
            if not isinstance(error.cause, UsageError | ImportError):
                raise
            raise UsageError(str(error.cause)) from error
        except ray.exceptions.RayError as error:
            if attempt.losses + 1 == TRIES:
                raise UsageError(
                    f"{TRIES} workers in a row died at the same work ({gist(error)}): "
                    "try it without workers"
                ) from error
            _log.warning("A worker was lost. Another takes over its work.")
            attempt.losses, attempt.began = attempt.losses + 1, time.monotonic()
            running[self._start(attempt)] = attempt
            return
        running[task] = attempt
        if time.monotonic() > attempt.began + _PROVEN_SECONDS:
            attempt.losses = 0
        traffic["received"] += len(reply)
        yield attempt.number, pickle.loads(reply)


def pack(value: Any) -> bytes:
    """Ray would hand a worker read-only arrays, for which kernels are not compiled."""
    from ray import cloudpickle

    return cloudpickle.dumps(value)  # type: ignore[no-any-return, no-untyped-call]


def gist(error: BaseException) -> str:
    """The first sentence of one of Ray's long messages, on one line."""
    return re.split(r"\.\s", " ".join(str(error).split()))[0][:300]
