"""Steps a second, as ratios to the fastest peer in the same run. Prints a table for the manual."""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import contenders
import gymnasium
import numpy as np

from quintaquark.common.threads import usable_cores

QUINTA, QUARK = "Quinta-v1", "Quark-v1"
FASTEST = "the fastest peer"
IMPORTS = "import numba, gymnasium"
FIRST_STEP = (
    "import gymnasium; env = gymnasium.make('quintaquark:{}'); env.reset(); "
    "env.step(env.action_space.sample())"
)


def process(code: str, **variables: str) -> int:
    """Run code in a new process, which counts as one step."""
    command = [sys.executable, "-c", code]
    subprocess.run(command, check=True, env=os.environ | variables, capture_output=True)
    return 1


def seconds_to_compile(id: str) -> float:
    """To the first step of a process that finds no kernels in the cache."""
    with tempfile.TemporaryDirectory() as cache:
        return timeit.timeit(
            lambda: process(FIRST_STEP.format(id), NUMBA_CACHE_DIR=cache), number=1
        )


def lineup() -> Iterable[tuple[str, contenders.Run, str | None]]:
    """Each row's name, what it times, and the row that it is measured against."""

    def batch(id: str, count: int, **options: Any) -> tuple[str, contenders.Run]:
        name = ", ".join([f"{id} × {count:,}", *(f"{k}={v!r}" for k, v in options.items())])
        return name, contenders.vector(id, count, **{"threads": 2} | options)

    for id in (QUINTA, QUARK):
        for options in ({"copy": False}, {}):
            name, run = batch(id, 1024, **options)
            yield name, run, FASTEST
            yield *batch(id, contenders.LARGEST_BATCH, **options), name
        yield *batch(id, 1024, threads=1), FASTEST
        yield *batch(id, 1024, observation="flat"), FASTEST
    yield *batch("QuarkTeam-v1", 1024), FASTEST
    yield "one CartPole-v1", contenders.single("CartPole-v1", 20_000), None
    yield f"one {QUINTA}", contenders.single(QUINTA, 20_000), "one CartPole-v1"
    dummy = f"DummyVecEnv of 256 {QUINTA}"
    yield dummy, contenders.sb3(QUINTA, 256, native=False), None
    yield "make_sb3_env, 256 environments", contenders.sb3(QUINTA, 256, native=True), dummy


def rates(runs: dict[str, contenders.Run], repeats: int) -> dict[str, list[float]]:
    """Interleaved, so that a slow spell of the machine falls on all alike. The first is warm-up."""
    measured: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(repeats + 1):
        for name, run in runs.items():
            began, steps = time.perf_counter(), 0
            while (seconds := time.perf_counter() - began) < 0.4:  # a shorter run is mostly noise
                steps += run()
            measured[name].append(steps / seconds)
    return {name: values[1:] for name, values in measured.items()}


def kilobytes_per_environment(id: str, count: int = contenders.LARGEST_BATCH) -> float:
    """The peak of all allocations, with two steps' observations alive."""
    tracemalloc.start()
    env = gymnasium.make_vec(id, count)
    kept = env.reset(seed=0), env.step(np.zeros((count, *env.single_action_space.shape), int))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    del kept
    return peak / count / 1000


def hardware() -> str:
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    model = next((line.split(": ")[1] for line in lines if line.startswith("model name")), None)
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{model or platform.processor()}, {usable_cores()} cores, {system}"


def print_row(
    name: str, values: list[float], show: Callable[[float], str], ratio: str = ""
) -> None:
    spread = f"{show(min(values))} – {show(max(values))}" if len(values) > 1 else ""
    print(f"| {name} | {show(statistics.median(values))} | {spread} | {ratio} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    repeats = parser.parse_args().repeats
    others = {
        "Pgx Hex 11×11, 1,024 games": contenders.pgx_hex(1024),
        "OpenSpiel gomoku 19×19, one game from Python": contenders.open_spiel(400),
    }
    rows = [*((name, run, None) for name, run in others.items()), *lineup()]
    runs = {name: run for name, run, _ in rows}
    runs["imports"] = lambda: process(IMPORTS)
    runs["first step"] = lambda: process(FIRST_STEP.format(QUINTA))
    measured = rates(runs, repeats)
    median = {name: statistics.median(values) for name, values in measured.items()}
    median[FASTEST] = max(median[name] for name in others)

    print(f"{hardware()}; {repeats} interleaved repeats; two threads unless stated.\n")
    print("| What | Median | Range | Ratio |\n|---|--:|--:|---|")
    for name, _, peer in rows:
        ratio = f"{median[name] / median[peer]:.2f}× {peer}" if peer else ""
        print_row(name, measured[name], lambda rate: f"{rate / 1000:,.0f}k/s", ratio)
    start_up = f"{median['imports'] / median['first step']:.2f}× `{IMPORTS}`"
    seconds = [1 / rate for rate in measured["first step"]]
    print_row("a new process to its first step", seconds, "{:.2f} s".format, start_up)
    for id in (QUINTA, QUARK):
        seconds = [seconds_to_compile(id) for _ in range(min(repeats, 3))]
        ratio = f"{statistics.median(seconds) * median['imports']:.2f}× `{IMPORTS}`"
        print_row(f"a new install to its first step of {id}", seconds, "{:.1f} s".format, ratio)
    for id in (QUINTA, QUARK):
        print_row(f"memory per {id}", [kilobytes_per_environment(id)], "{:.1f} KB".format)


if __name__ == "__main__":
    main()
