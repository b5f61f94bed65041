"""Starting a Ray that keeps to this machine, or joining a cluster."""

import contextlib
import functools
import logging
import os
import re
import shutil
import signal
import socket
import sys
import threading
import uuid
from collections.abc import Iterator
from typing import Any
from unittest import mock

from quintaquark.common.errors import UsageError, require_extra, whole_number
from quintaquark.distributed.dispatch import Cluster, gist
from quintaquark.distributed.worker import scratch_folder

MAX_WORKERS = 1024
#: For `ray.init`. Counting a machine's TPUs would ask Google's metadata server about them.
LOCAL: dict[str, Any] = {
    "address": "local",
    "include_dashboard": False,
    "num_gpus": 0,
    "resources": {"TPU": 0},
}
_LOCAL_ENVIRONMENT = {
    # Ray's way to give a node a loopback address, and to bind every server to it.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_enable_metrics_collection": "0",
    # By default a worker gives way to every other process.
    "RAY_worker_niceness": "0",
    "OMP_NUM_THREADS": "1",
}
_ADDRESS = re.compile(r"\[?(?P<host>[\w.:-]+)\]?:(?P<port>[0-9]{1,5})")
_SECONDS_TO_ANSWER = 10


@contextlib.contextmanager
def connected(workers: int | None, ray_address: str | None) -> Iterator[Cluster | None]:
    """`workers` on this machine, or up to so many of the cluster at `ray_address`, or None.

    A Ray that the program is already connected to is used as it is, and left running.
    """
    if workers is None and ray_address is None:
        yield None
        return
    if workers is not None:
        workers = whole_number("workers", workers, 1, MAX_WORKERS)
    require_extra("ray", "using workers")
    import ray

    scratch, ours = f"quintaquark-{uuid.uuid4().hex[:12]}", not ray.is_initialized()
    with _remarks_on_stderr():
        try:
            if not ours:
                current = ray.get_runtime_context().gcs_address
                if ray_address not in (None, "auto", current):
                    raise UsageError(
                        f"this program is connected to the Ray at {current}, not {ray_address}: "
                        'give "auto", or call ray.shutdown() first'
                    )
            elif ray_address is None:
                with loopback_only(), _out_of_signals_way():
                    _init("start Ray", num_cpus=workers, **LOCAL)
            else:
                _require_answer(ray_address)
                _init(f"join the Ray cluster at {ray_address}", address=ray_address)
            yield Cluster(None if ours and ray_address is None else workers, scratch)
        finally:
            if ours:
                ray.shutdown(wait_for_processes=True)
            shutil.rmtree(scratch_folder(scratch), ignore_errors=True)


@contextlib.contextmanager
def loopback_only() -> Iterator[None]:
    """Nodes that are started in this block neither listen nor call beyond this machine."""
    node = "ray._private.node.Node"
    with (
        mock.patch.dict(os.environ, _LOCAL_ENVIRONMENT),
        _no_address_lookup(),
        # Even with the dashboard and usage reports off, it probes the clouds' metadata servers.
        mock.patch(f"{node}.start_api_server"),
        # The autoscaler, which exports metrics and has nothing to scale.
        mock.patch(f"{node}.start_monitor"),
    ):
        yield


def _remarks_on_stderr() -> contextlib.AbstractContextManager[Any]:
    """Ray's threads print workers' output and news of lost nodes at any time, even into JSON."""
    from ray._private import worker

    show = worker.print_worker_logs
    return mock.patch.object(
        worker, "print_worker_logs", lambda lines, _, *more: show(lines, sys.stderr, *more)
    )


def _out_of_signals_way() -> contextlib.AbstractContextManager[Any]:
    """A SIGTERM to our process group must leave Ray running until we have saved.

    Linux ends Ray's processes with ours. Elsewhere Ray needs the group for that.
    """
    from ray._private import services

    apart = functools.partial(services.ConsolePopen, start_new_session=sys.platform == "linux")
    return mock.patch.object(services, "ConsolePopen", apart)


def _no_address_lookup() -> contextlib.AbstractContextManager[Any]:
    """Ray would swap a loopback address for the one from which it reaches a public DNS server."""
    return mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)


def _init(purpose: str, **options: Any) -> None:
    import ray

    handler = signal.getsignal(signal.SIGTERM)
    # At a worker's first output Ray would replace `print` for good, with one that Numba refuses.
    os.environ.setdefault("RAY_TQDM_PATCH_PRINT", "0")
    # Under `uv run`, Ray would upload the whole current folder and install the project again.
    uv_hook = "ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV"
    try:
        with _no_address_lookup(), mock.patch(uv_hook, False):
            ray.init(logging_level=logging.ERROR, **options)
    except Exception as error:  # Ray raises all sorts here
        reason = gist(cause := error.__cause__ or error)
        if "No node info found" in str(cause):
            reason = "this machine is none of its nodes; run ray start --address here first"
        raise UsageError(f"cannot {purpose}: {reason}") from error
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)  # Ray puts its own in


def _require_answer(address: str) -> None:
    """Left to itself, Ray keeps trying a wrong address for minutes."""
    if address == "auto":
        return
    if not (parts := _ADDRESS.fullmatch(str(address))) or int(parts["port"]) >= 1 << 16:
        raise UsageError(f"the Ray address must be the head's HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((parts["host"], int(parts["port"])), _SECONDS_TO_ANSWER).close()
    except (OSError, UnicodeError) as error:
        raise UsageError(
            f"no Ray cluster answers at {address} ({getattr(error, 'strerror', None) or error}): "
            "start its head, or check the address"
        ) from error
