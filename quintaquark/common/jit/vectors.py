"""Short float32 vectors that live in registers. Only kernels can use them.

Numba unrolls a loop of known length into scalar code, which makes a small network several times
slower than it need be. A vector's length must be known from its matrix's type, so a matrix is
either a field of a record or an array that `as_rows` has viewed.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)
_FAST = ("reassoc", "contract", "nnan", "nsz")
#: Separate sums in a product, so that one multiply-add need not wait for the last.
_CHAINS = 2


class _Vector(types.Type):  # type: ignore[misc]
    """Held in blocks: LLVM takes apart any vector whose length is not a power of two."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.block = ir.VectorType(_FLOAT, math.gcd(length, 16))
        self.blocks = length // self.block.count
        super().__init__(f"Vector{length}")

    def split(self, builder: Any, value: Any) -> list[Any]:
        return list(cgutils.unpack_tuple(builder, value, self.blocks))

    def splat(self, builder: Any, number: Any) -> Any:
        single = builder.insert_element(self.block(None), number, _INDEX(0))
        return builder.shuffle_vector(single, single, ir.VectorType(_INDEX, self.block.count)(None))


@register_model(_Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.ArrayType(vector.block, vector.blocks))


def as_rows(matrix: Any) -> Any:
    """A C-ordered float32 matrix as an array of its rows, whose length is part of their type."""
    return matrix.view([("row", np.float32, matrix.shape[-1:])]).reshape(-1)


def _row_type(matrix: Any) -> _Vector:
    viewed = isinstance(matrix.dtype, types.Record)
    return _Vector((matrix.dtype.typeof("row") if viewed else matrix).shape[-1])


def _addresses(context: Any, builder: Any, matrix_type: Any, matrix: Any, index: Any) -> list[Any]:
    """Where the blocks of a matrix's row are."""
    vector = _row_type(matrix_type)
    data = context.make_array(matrix_type)(context, builder, matrix).data
    data = builder.bitcast(data, _FLOAT.as_pointer())
    start = builder.gep(data, [builder.mul(index, index.type(vector.length))])
    first = builder.bitcast(start, vector.block.as_pointer())
    return [builder.gep(first, [_INDEX(block)]) for block in range(vector.blocks)]


def _row(_: Any, matrix: Any, index: Any) -> Any:
    """`row(matrix, index)`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, matrix, *arguments)
        return cgutils.pack_array(builder, [builder.load(at, align=4) for at in addresses])

    return _row_type(matrix)(matrix, types.intp), generate


def _set_row(_: Any, matrix: Any, index: Any, vector: Any) -> Any:
    """`set_row(matrix, index, vector)`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, matrix, *arguments[:2])
        for block, at in zip(vector.split(builder, arguments[2]), addresses, strict=True):
            builder.store(block, at, align=4)

    return types.void(matrix, types.intp, vector), generate


def _times(_: Any, vector: Any, matrix: Any, part: Any) -> Any:
    """`times(vector, matrices, part)`: the product with one of some stacked matrices.

    Each has a row for each element of the vector.
    """
    product = _row_type(matrix)
    count = math.gcd(vector.length, _CHAINS)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Through memory, from where one instruction broadcasts an element.
        stored = cgutils.alloca_once_value(builder, arguments[0])
        elements = builder.bitcast(stored, _FLOAT.as_pointer())
        chains = [
            [cgutils.alloca_once_value(builder, product.block(None)) for _ in range(product.blocks)]
            for _ in range(count)
        ]
        top = builder.mul(arguments[2], cgutils.intp_t(vector.length))
        with cgutils.for_range(builder, cgutils.intp_t(vector.length // count)) as loop:
            first = builder.mul(loop.index, cgutils.intp_t(count))
            for chain, sums in enumerate(chains):
                k = builder.add(first, cgutils.intp_t(chain))
                factor = product.splat(builder, builder.load(builder.gep(elements, [k])))
                addresses = _addresses(context, builder, matrix, arguments[1], builder.add(top, k))
                for total, at in zip(sums, addresses, strict=True):
                    term = builder.fmul(factor, builder.load(at, align=4), flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), term, flags=["contract"]), total
                    )
        blocks = [
            functools.reduce(builder.fadd, map(builder.load, sums))
            for sums in zip(*chains, strict=True)
        ]
        return cgutils.pack_array(builder, blocks)

    return product(vector, matrix, types.intp), generate


def _blockwise(vector: Any, operation: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(*(vector.split(builder, value) for value in arguments), strict=True)
        return cgutils.pack_array(builder, [operation(builder, *blocks) for blocks in operands])

    return generate


def _elementwise(operation: Callable[[Any, Any, Any], Any]) -> Any:
    def typer(_: Any, first: Any, second: Any) -> Any:
        return first(first, first), _blockwise(first, operation)

    return intrinsic(typer)


def _plus_scaled(_: Any, vector: Any, first: Any, second: Any) -> Any:
    """`plus_scaled(vector, first, second)`: `vector + first * second`, fused if the machine can."""

    def fuse(builder: Any, start: Any, a: Any, b: Any) -> Any:
        return builder.fadd(start, builder.fmul(a, b, flags=["contract"]), flags=["contract"])

    return vector(vector, vector, vector), _blockwise(vector, fuse)


def _if_greater(_: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    """`if_greater(first, second, then, otherwise)`: `np.where(first > second, then, otherwise)`."""
    return first(first, first, first, first), _blockwise(first, _choose)


def _choose(builder: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), then, otherwise)


def _filled_like(_: Any, vector: Any, number: Any) -> Any:
    """`filled_like(vector, number)`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.pack_array(builder, [vector.splat(builder, arguments[1])] * vector.blocks)

    return vector(vector, types.float32), generate


def _total(_: Any, vector: Any) -> Any:
    """`total(vector)`: the sum of its elements."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = functools.reduce(builder.fadd, vector.split(builder, arguments[0]))
        kind = ir.FunctionType(_FLOAT, [_FLOAT, vector.block])
        name = f"llvm.vector.reduce.fadd.v{vector.block.count}f32"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [_FLOAT(0), block], fastmath=_FAST)

    return types.float32(vector), generate


row: Any = intrinsic(_row)
set_row: Any = intrinsic(_set_row)
times: Any = intrinsic(_times)
filled_like: Any = intrinsic(_filled_like)
total: Any = intrinsic(_total)
plus: Any = _elementwise(lambda builder, a, b: builder.fadd(a, b))
minus: Any = _elementwise(lambda builder, a, b: builder.fsub(a, b))
scaled: Any = _elementwise(lambda builder, a, b: builder.fmul(a, b))
greater: Any = _elementwise(lambda builder, a, b: _choose(builder, a, b, a, b))
plus_scaled: Any = intrinsic(_plus_scaled)
if_greater: Any = intrinsic(_if_greater)
