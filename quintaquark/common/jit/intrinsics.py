"""Machine operations that Numba has no name for. Only kernels can call them."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE = 64


def _address(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


def call(builder: Any, name: str, *arguments: Any) -> None:
    """For an intrinsic: call a function of LLVM's or of the process, and drop any result."""
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _scratch(_: Any, length: Any, scalar: Any) -> Any:
    """`scratch(length, np.int8)`: an uninitialised array that lasts until the caller returns."""
    if not isinstance(length, types.IntegerLiteral):
        return None
    array_type = types.Array(scalar.instance_type, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = context.get_data_type(array_type.dtype)
        item_size = context.get_constant(types.intp, context.get_abi_sizeof(item))
        array = context.make_array(array_type)(context, builder)
        data = cgutils.alloca_once(builder, item, size=length.literal_value)
        data.align = CACHE_LINE  # or each vector would straddle two lines
        context.populate_array(
            array,
            data=data,
            shape=[context.get_constant(types.intp, length.literal_value)],
            strides=[item_size],
            itemsize=item_size,
            meminfo=None,
        )
        return array._getvalue()

    return array_type(length, scalar), generate


def _copy_bytes(_: Any, target: Any, source: Any, count: Any) -> Any:
    """`copy_bytes(target, source, count)`: memcpy, which beats a loop on short, odd lengths."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to = _address(context, builder, target, arguments[0])
        start = _address(context, builder, source, arguments[1])
        cgutils.raw_memcpy(builder, to, start, arguments[2], 1)

    return types.void(target, source, types.intp), generate


def _copy_bytes_at(_: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """`copy_bytes_at(target, to, source, start, count)`: memcpy at flat indices."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        goal = builder.gep(_address(context, builder, target, arguments[0]), [arguments[1]])
        origin = builder.gep(_address(context, builder, source, arguments[2]), [arguments[3]])
        cgutils.raw_memcpy(builder, goal, origin, arguments[4], 1)

    return types.void(target, types.intp, source, types.intp, types.intp), generate


def _fill_bytes(_: Any, target: Any, value: Any, count: Any) -> Any:
    """`fill_bytes(target, value, count)`: memset."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to = _address(context, builder, target, arguments[0])
        cgutils.memset(builder, to, arguments[2], arguments[1])

    return types.void(target, types.int8, types.intp), generate


def _lowest_bit(_: Any, word: Any) -> Any:
    """`lowest_bit(word)`: the index of the lowest set bit, or 64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 0))

    return types.int64(types.int64), generate


def _pop_bit(_: Any, word: Any) -> Any:
    """`pop_bit(word)`: its `lowest_bit`, and the word without that bit."""
    pair = types.UniTuple(types.int64, 2)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (bits,) = arguments
        rest = builder.and_(bits, builder.sub(bits, bits.type(1)))
        return context.make_tuple(builder, pair, [builder.cttz(bits, cgutils.false_bit), rest])

    return pair(types.int64), generate


def _count_bits(_: Any, word: Any) -> Any:
    """`count_bits(word)`: how many are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


def _bits_above(_: Any, array: Any, length: Any, limit: Any) -> Any:
    """`bits_above(array, length, limit)`: a bit for each of the first items that is above `limit`.

    The items are signed, `limit` fits their type, and `length` is a constant of at most 64.
    """
    if not (isinstance(length, types.IntegerLiteral) and array.dtype.signed):
        return None
    count, item = length.literal_value, ir.IntType(array.dtype.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, start = ir.VectorType(item, count), _address(context, builder, array, arguments[0])
        items = builder.load(builder.bitcast(start, vector.as_pointer()), align=1)
        single = builder.insert_element(vector(None), arguments[2], cgutils.int32_t(0))
        limits = builder.shuffle_vector(single, single, ir.VectorType(cgutils.int32_t, count)(None))
        above = builder.bitcast(builder.icmp_signed(">", items, limits), ir.IntType(count))
        return builder.zext(above, ir.IntType(64))

    return types.int64(array, length, array.dtype), generate


def _store_bits(_: Any, flags: Any, start: Any, word: Any) -> Any:
    """`store_bits(flags, start, word)`: write its 64 bits as bytes, from a flat index on."""
    bits, vector = (ir.VectorType(ir.IntType(width), 64) for width in (1, 8))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to = builder.gep(_address(context, builder, flags, arguments[0]), [arguments[1]])
        widened = builder.zext(builder.bitcast(arguments[2], bits), vector)
        builder.store(widened, builder.bitcast(to, vector.as_pointer()), align=1)

    return types.void(flags, types.intp, types.int64), generate


def _select(_: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """`select(condition, then, otherwise)`: a choice of numbers with no branch to mispredict.

    The result has the type of `then`.
    """
    kind = types.unliteral(then)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return kind(types.boolean, kind, kind), generate


def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    """`prefetch(array, offset)`: start loading a byte's cache line. Any offset is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = builder.bitcast(_address(context, builder, array, arguments[0]), cgutils.voidptr_t)
        to_write_in_nearest_cache = [cgutils.int32_t(flag) for flag in (1, 3, 1)]
        call(
            builder,
            "llvm.prefetch.p0",
            builder.gep(start, [arguments[1]]),
            *to_write_in_nearest_cache,
        )

    return types.void(array, types.intp), generate


prefetch: Any = intrinsic(_prefetch)
scratch: Any = intrinsic(prefer_literal=True)(_scratch)
copy_bytes: Any = intrinsic(_copy_bytes)
copy_bytes_at: Any = intrinsic(_copy_bytes_at)
fill_bytes: Any = intrinsic(_fill_bytes)
lowest_bit: Any = intrinsic(_lowest_bit)
pop_bit: Any = intrinsic(_pop_bit)
store_bits: Any = intrinsic(_store_bits)
select: Any = intrinsic(_select)
count_bits: Any = intrinsic(_count_bits)
bits_above: Any = intrinsic(prefer_literal=True)(_bits_above)


# Casts for kernels. They set a machine width, but to a type checker the result is still an int.


int32, int64, uint32, uint64 = (
    cast(Callable[[Any], int], width) for width in (np.int32, np.int64, np.uint32, np.uint64)
)
