"""What threads need to work together without the GIL. Only kernels can call the operations.

The atomic operations take an array and an index, and are sequentially consistent.
"""

import ctypes
import platform
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from quintaquark.common.jit.intrinsics import call, operation
from quintaquark.common.jit.structs import Struct

#: What `perform` returns if its kernel raised, as it does at a failed bounds check.
FAILED = -(1 << 40)
_ARGUMENT_WORDS = 127
_ORDER = "seq_cst"
_WORD = ir.IntType(64)
_JOB_FUNCTION = ir.FunctionType(_WORD, [cgutils.voidptr_t, _WORD, _WORD])


class Job(Struct):
    """A call of a kernel, which any thread can make. It keeps none of its arrays alive."""

    #: The address of a function, and then its arguments.
    words: Annotated[NDArray[np.int64], np.int64, 1 + _ARGUMENT_WORDS]


@operation(lambda array, _: types.int64(array, types.intp))
def load(builder: Any, typed: Any, array: Any, index: Any) -> Any:
    return builder.load_atomic(builder.gep(array, [index]), _ORDER, 8)


@operation(lambda array, *_: types.int64(array, types.intp, types.int64))
def exchange(builder: Any, typed: Any, array: Any, index: Any, value: Any) -> Any:
    """Returns the old item."""
    return builder.atomic_rmw("xchg", builder.gep(array, [index]), value, _ORDER)


@operation(lambda array, *_: types.int64(array, types.intp, types.int64))
def fetch_add(builder: Any, typed: Any, array: Any, index: Any, value: Any) -> Any:
    """Returns the old item."""
    return builder.atomic_rmw("add", builder.gep(array, [index]), value, _ORDER)


@operation(lambda array, *_: types.boolean(array, types.intp, types.int64, types.int64))
def compare_and_swap(builder: Any, typed: Any, array: Any, index: Any, old: Any, new: Any) -> Any:
    """Whether the item was `old`, and so is `new`."""
    return builder.extract_value(builder.cmpxchg(builder.gep(array, [index]), old, new, _ORDER), 1)


def new_signal() -> int:
    """The address of one of Python's own locks, held. It is never freed."""
    allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
    lock: int = allocate()
    ctypes.pythonapi.PyThread_acquire_lock(ctypes.c_void_p(lock), 0)
    return lock


@operation(lambda _: types.void(types.int64))
def wait_for(builder: Any, typed: Any, signal: Any) -> None:
    """Sleep until the signal is sent, which it may have been already."""
    lock = builder.inttoptr(signal, cgutils.voidptr_t)
    call(builder, "PyThread_acquire_lock", lock, cgutils.int32_t(1))


@operation(lambda _: types.void(types.int64))
def send(builder: Any, typed: Any, signal: Any) -> None:
    call(builder, "PyThread_release_lock", builder.inttoptr(signal, cgutils.voidptr_t))


@operation(lambda: types.void())
def pause(builder: Any, typed: Any) -> None:
    """Idle for some nanoseconds of a wait, which frees the core for its other thread."""
    if platform.machine().lower() in ("arm64", "aarch64"):
        call(builder, "llvm.aarch64.isb", cgutils.int32_t(15))
    else:
        call(builder, "llvm.x86.sse2.pause")


def _describe(typing: Any, words: Any, work: Any, shared: Any) -> Any:
    """`describe(job.words, work, shared)`: the job is `work(shared, first, stop)`, for any span."""
    typed = typing.resolve_function_type(work, (shared, types.int64, types.int64), {})

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = context.get_value_type(shared)
        assert context.get_abi_sizeof(kind) <= 8 * _ARGUMENT_WORDS
        compiled = work.dispatcher.overloads[typed.args]
        context.add_linking_libs([compiled.library])
        function = ir.Function(builder.module, _JOB_FUNCTION, builder.module.get_unique_name("job"))
        function.linkage = "internal"
        inside = ir.IRBuilder(function.append_basic_block())
        address, *span = function.args
        values = [inside.load(inside.bitcast(address, kind.as_pointer())), *span]
        status, result = context.call_internal_no_propagate(inside, compiled.fndesc, typed, values)
        inside.ret(inside.select(status.is_error, _WORD(FAILED), result))

        head = context.make_array(words)(context, builder, arguments[0]).data
        rest = builder.gep(head, [_WORD(1)])
        builder.store(builder.ptrtoint(function, _WORD), head)
        builder.store(arguments[2], builder.bitcast(rest, kind.as_pointer()))

    return types.void(words, work, shared), generate


describe: Any = intrinsic(_describe)


@operation(lambda words, *_: types.int64(words, types.int64, types.int64))
def perform(builder: Any, typed: Any, words: Any, first: Any, stop: Any) -> Any:
    """The integer that the kernel of `job.words` returns for this span."""
    function = builder.inttoptr(builder.load(words), _JOB_FUNCTION.as_pointer())
    shared = builder.bitcast(builder.gep(words, [_WORD(1)]), cgutils.voidptr_t)
    return builder.call(function, [shared, first, stop])
