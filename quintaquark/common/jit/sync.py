"""What threads need to work together without the GIL. Only kernels can call the intrinsics.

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

from quintaquark.common.jit.intrinsics import call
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


def _item(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _load(_: Any, array: Any, index: Any) -> Any:
    """`load(array, index)`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_item(context, builder, array, *arguments), _ORDER, 8)

    return types.int64(array, types.intp), generate


def _modifying(operation: str) -> Any:
    def typer(_: Any, array: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            item = _item(context, builder, array, *arguments[:2])
            return builder.atomic_rmw(operation, item, arguments[2], _ORDER)

        return types.int64(array, types.intp, types.int64), generate

    return intrinsic(typer)


def _compare_and_swap(_: Any, array: Any, index: Any, old: Any, new: Any) -> Any:
    """`compare_and_swap(array, index, old, new)`: whether the item was `old`, and so is `new`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = _item(context, builder, array, *arguments[:2])
        return builder.extract_value(builder.cmpxchg(item, *arguments[2:], _ORDER), 1)

    return types.boolean(array, types.intp, types.int64, types.int64), generate


def new_signal() -> int:
    """The address of one of Python's own locks, held. It is never freed."""
    allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
    lock: int = allocate()
    ctypes.pythonapi.PyThread_acquire_lock(ctypes.c_void_p(lock), 0)
    return lock


def _on_signal(name: str, *others: Any) -> Any:
    def typer(_: Any, signal: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            call(builder, name, builder.inttoptr(arguments[0], cgutils.voidptr_t), *others)

        return types.void(types.int64), generate

    return intrinsic(typer)


def _pause(_: Any) -> Any:
    """`pause()`: idle for some nanoseconds of a wait, which frees the core for its other thread."""
    on_arm = platform.machine().lower() in ("arm64", "aarch64")
    hint = ("llvm.aarch64.isb", cgutils.int32_t(15)) if on_arm else ("llvm.x86.sse2.pause",)
    return types.void(), lambda _, builder, *__: call(builder, *hint)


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

        head, rest = (_item(context, builder, words, arguments[0], _WORD(at)) for at in (0, 1))
        builder.store(builder.ptrtoint(function, _WORD), head)
        builder.store(arguments[2], builder.bitcast(rest, kind.as_pointer()))

    return types.void(words, work, shared), generate


def _perform(_: Any, words: Any, first: Any, stop: Any) -> Any:
    """`perform(job.words, first, stop)`: the integer that its kernel returns for this span."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        head, rest = (_item(context, builder, words, arguments[0], _WORD(at)) for at in (0, 1))
        function = builder.inttoptr(builder.load(head), _JOB_FUNCTION.as_pointer())
        return builder.call(function, [builder.bitcast(rest, cgutils.voidptr_t), *arguments[1:]])

    return types.int64(words, types.int64, types.int64), generate


load: Any = intrinsic(_load)
#: `exchange(array, index, value)` and `fetch_add(array, index, value)` return the old item.
exchange: Any = _modifying("xchg")
fetch_add: Any = _modifying("add")
compare_and_swap: Any = intrinsic(_compare_and_swap)
#: `wait_for(signal)` sleeps until a `send(signal)`, which may have come before it.
wait_for: Any = _on_signal("PyThread_acquire_lock", cgutils.int32_t(1))
send: Any = _on_signal("PyThread_release_lock")
pause: Any = intrinsic(_pause)
describe: Any = intrinsic(_describe)
perform: Any = intrinsic(_perform)
