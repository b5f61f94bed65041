"""What the kernels' networks share: weights in one record, the pattern table, the value head."""

from typing import Any

import numpy as np

from quintaquark.baselines.networks.activation import LEAK, rectified
from quintaquark.baselines.networks.checkpoint import Tensors
from quintaquark.baselines.networks.line_codes import pattern_inputs
from quintaquark.games.jit import inlined
from quintaquark.games.jit.machine import CACHE_LINE
from quintaquark.games.jit.vectors import filled_like, plus, row, scaled, times, total
from quintaquark.games.rules import State


def aligned_record(dtype: np.dtype[np.void]) -> State:
    """An array of one zeroed record. It starts on a cache line, so no vector straddles two."""
    memory = np.zeros(dtype.itemsize + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + dtype.itemsize].view(dtype)


def record_of(parts: Tensors, shapes: dict[str, tuple[int, int]]) -> State:
    """An array of one record of matrices. A part of another shape raises ValueError."""
    record = aligned_record(np.dtype([(name, "f4", shapes[name]) for name in shapes], align=True))
    for name, shape in shapes.items():
        if np.atleast_2d(parts[name]).shape != shape:
            raise ValueError(f"{name} must be of shape {shape}")
        record[name][0] = parts[name]
    return record


def pattern_table(tensors: Tensors, centres: int = 0) -> Any:
    """The pattern MLP's vector for every pattern, and for each of so many kinds of centre."""
    patterns = pattern_inputs(centres)
    for layer in (0, 2, 4):
        inputs = np.maximum(patterns, LEAK * patterns)
        # Not BLAS, whose rounding depends on its threads: a worker must play the same moves.
        patterns = np.einsum("wpi,oi->wpo", inputs, tensors[f"pattern.{layer}.weight"])
        patterns += tensors[f"pattern.{layer}.bias"]
    return patterns.sum(0)


def value_shapes(width: int) -> dict[str, tuple[int, int]]:
    return {
        "from_max": (width, 2 * width),
        "from_mean": (width, 2 * width),
        "hidden_bias": (1, 2 * width),
        "value": (1, 2 * width),
        "value_bias": (1, 1),
    }


def value_parts(tensors: Tensors) -> Tensors:
    from_max, from_mean = np.split(tensors["value.0.weight"].T, 2)
    return {
        "from_max": from_max,
        "from_mean": from_mean,
        "hidden_bias": tensors["value.0.bias"],
        "value": tensors["value.2.weight"],
        "value_bias": tensors["value.2.bias"],
    }


@inlined
def value_of(network: State, highest: Any, summed: Any, count: int) -> float:
    mean = scaled(summed, filled_like(summed, 1 / max(count, 1)))
    hidden = plus(times(highest, network.from_max, 0), times(mean, network.from_mean, 0))
    hidden = rectified(plus(hidden, row(network.hidden_bias, 0)))
    return total(scaled(hidden, row(network.value, 0))) + network.value_bias[0, 0]  # type: ignore[no-any-return]
