"""Counter-based randomness: every random number is a hash of a seed and a counter.

No generator is shared, so results depend on neither threads nor batch size.
"""

import secrets

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quintaquark.common.errors import whole_number
from quintaquark.common.jit import entry, inlined

# SplitMix64's constants.
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)
_SEED_BITS = 63


@inlined
def counter_hash(seed: int, counter: int) -> int:
    """63 random bits, which also serve as a new seed."""
    bits = np.uint64(seed) * _SECOND_MIX + np.uint64(counter + 1) * _INCREMENT
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MIX
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIX
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@inlined
def randint(bits: int, bound: int) -> int:
    """A uniform integer under `bound`, from a `counter_hash`."""
    return ((bits & 0x7FFFFFFFFF) * bound) >> 39


@inlined
def uniform(bits: int) -> float:
    """A uniform number in [0, 1), from a `counter_hash`."""
    return (bits >> 10) * 2.0**-53


@entry
def _hash_each(
    seeds: NDArray[np.int64], counters: NDArray[np.int64], out: NDArray[np.int64]
) -> None:
    for i in range(len(out)):
        out[i] = counter_hash(seeds[i], counters[i])


def counter_hashes(seeds: ArrayLike, counters: ArrayLike) -> NDArray[np.int64]:
    """`counter_hash` for Python, broadcast over both arguments."""
    seeds, counters = np.broadcast_arrays(
        np.asarray(seeds, np.int64), np.asarray(counters, np.int64)
    )
    out = np.empty(seeds.shape, np.int64)
    _hash_each(seeds.flatten(), counters.flatten(), out.reshape(-1))
    return out


def uniforms(seeds: ArrayLike, counters: ArrayLike) -> NDArray[np.float64]:
    """`uniform` of each of the `counter_hashes`."""
    return (counter_hashes(seeds, counters) >> 10) * 2.0**-53


def as_seed(seed: int | None) -> int:
    """A user's seed as the kernels take it; None gives a fresh one."""
    if seed is None:
        return secrets.randbits(_SEED_BITS)
    return whole_number("seed", seed, 0) % (1 << _SEED_BITS)
