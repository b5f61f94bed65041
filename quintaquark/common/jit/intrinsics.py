"""Machine operations that Numba has no name for. Only kernels can call them."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE = 64
_INT = types.int64


def operation(
    typer: Callable[..., Any], prefer_literal: bool = False
) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that writes LLVM IR into one that kernels call.

    `typer` maps the arguments' types to a signature. The function gets the IR's builder, that
    signature, and the arguments, of which an array is only the address of its data.
    """

    def decorate(write: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, typed: Any, arguments: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(typed.args, arguments, strict=True)
            ]
            return write(builder, typed, *values)

        @functools.wraps(write)
        def define(_: Any, *kinds: Any) -> Any:
            return typer(*kinds), generate

        # Numba counts the arguments by the signature, of which it takes the first for its own.
        _, *parameters = inspect.signature(write).parameters.values()
        define.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return intrinsic(prefer_literal=prefer_literal)(define)

    return decorate


def call(builder: Any, name: str, *arguments: Any) -> None:
    """For an operation: call a function of LLVM's or of the process, and drop any result."""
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


scratch: Any = intrinsic(prefer_literal=True)(_scratch)


@operation(lambda target, source, _: types.void(target, source, _INT))
def copy_bytes(builder: Any, typed: Any, target: Any, source: Any, count: Any) -> None:
    """memcpy, which beats a loop on short, odd lengths."""
    cgutils.raw_memcpy(builder, target, source, count, 1)


@operation(lambda target, _, source, *__: types.void(target, _INT, source, _INT, _INT))
def copy_bytes_at(
    builder: Any, typed: Any, target: Any, to: Any, source: Any, start: Any, count: Any
) -> None:
    """memcpy at flat indices."""
    cgutils.raw_memcpy(builder, builder.gep(target, [to]), builder.gep(source, [start]), count, 1)


@operation(lambda target, *_: types.void(target, types.int8, _INT))
def fill_bytes(builder: Any, typed: Any, target: Any, value: Any, count: Any) -> None:
    """memset."""
    cgutils.memset(builder, target, count, value)


@operation(lambda _: _INT(_INT))
def lowest_bit(builder: Any, typed: Any, word: Any) -> Any:
    """The index of the lowest set bit, or 64."""
    return builder.cttz(word, cgutils.false_bit)


@operation(lambda _: types.UniTuple(_INT, 2)(_INT))
def pop_bit(builder: Any, typed: Any, word: Any) -> Any:
    """A word's `lowest_bit`, and the word without that bit."""
    rest = builder.and_(word, builder.sub(word, word.type(1)))
    return cgutils.pack_array(builder, [builder.cttz(word, cgutils.false_bit), rest])


@operation(lambda _: _INT(_INT))
def count_bits(builder: Any, typed: Any, word: Any) -> Any:
    """How many are set."""
    return builder.ctpop(word)


@operation(lambda array, length, _: _INT(array, length, array.dtype), prefer_literal=True)
def bits_above(builder: Any, typed: Any, array: Any, length: Any, limit: Any) -> Any:
    """A bit for each of the first items that is above `limit`.

    The items are signed, `limit` fits their type, and `length` is a constant of at most 64.
    """
    assert typed.args[0].dtype.signed
    count = typed.args[1].literal_value
    vector = ir.VectorType(limit.type, count)
    items = builder.load(builder.bitcast(array, vector.as_pointer()), align=1)
    single = builder.insert_element(vector(None), limit, cgutils.int32_t(0))
    limits = builder.shuffle_vector(single, single, ir.VectorType(cgutils.int32_t, count)(None))
    above = builder.bitcast(builder.icmp_signed(">", items, limits), ir.IntType(count))
    return builder.zext(above, ir.IntType(64))


@operation(lambda flags, *_: types.void(flags, _INT, _INT))
def store_bits(builder: Any, typed: Any, flags: Any, start: Any, word: Any) -> None:
    """Write a word's 64 bits as bytes, from a flat index on."""
    bits, vector = (ir.VectorType(ir.IntType(width), 64) for width in (1, 8))
    to = builder.bitcast(builder.gep(flags, [start]), vector.as_pointer())
    builder.store(builder.zext(builder.bitcast(word, bits), vector), to, align=1)


@operation(lambda _, then, __: (kind := types.unliteral(then))(types.boolean, kind, kind))
def select(builder: Any, typed: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """A choice of numbers with no branch to mispredict. The result has the type of `then`."""
    choice = builder.select(condition, then, otherwise)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


@operation(lambda array, _: types.void(array, _INT))
def prefetch(builder: Any, typed: Any, array: Any, offset: Any) -> None:
    """Start loading a byte's line into the nearest cache, to be written. Any offset is harmless."""
    byte = builder.gep(builder.bitcast(array, cgutils.voidptr_t), [offset])
    call(builder, "llvm.prefetch.p0", byte, *map(cgutils.int32_t, (1, 3, 1)))


# Casts for kernels. They set a machine width, but to a type checker the result is still an int.
int32, int64, uint32, uint64 = (
    cast(Callable[[Any], int], width) for width in (np.int32, np.int64, np.uint32, np.uint64)
)
