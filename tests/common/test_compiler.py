"""Inner kernels, which get machine code only as a part of an entry kernel."""

import gc

import numpy as np
import pytest

from quintaquark.common.jit import entry, kernel
from quintaquark.common.jit.intrinsics import bits_above, count_bits, pop_bit, select


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))


@kernel
def factorial(number):
    if number == 0:
        return 1
    return number * factorial(number - 1)


def test_a_kernel_may_call_itself():
    assert entry(lambda sign: sign * factorial(5))(-1) == -120


def test_a_kernel_is_compiled_once_for_all_constants_and_callers():
    double = kernel(lambda number: 2 * number)
    assert entry(lambda number: double(1) + double(2) + double(number))(3) == 12
    assert entry(lambda first, second: double(first + second))(1, 2) == 6
    assert len(double.overloads) == 1
    assert gc.isenabled()


def test_an_inner_kernel_can_print(capsys):
    show = kernel(lambda number: print(number))
    entry(lambda number: show(number))(7)
    assert capsys.readouterr().out == "7\n"


def test_python_cannot_call_an_inner_kernel():
    with pytest.raises(TypeError):
        kernel(lambda number: number)(1)


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_the_bit_operations_agree_with_numpy(dtype):
    @entry
    def look(items, limit):
        bits = bits_above(items, 32, limit)
        return count_bits(bits), pop_bit(bits), select(bits & 1, 10, limit)

    items = np.random.default_rng(0).integers(-100, 100, 40).astype(dtype)
    for limit in (-101, -20, 0, 80):
        first, *rest = np.flatnonzero(items[:32] > limit).tolist()
        popped = first, sum(1 << index for index in rest)
        assert look(items, limit) == (1 + len(rest), popped, limit if first else 10)
