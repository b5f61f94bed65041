"""Short vectors of float32, int32 or int16 that live in registers. Only kernels can use them.

Numba unrolls a loop of known length into scalar code, which makes a small network several times
slower than it need be. A vector's length must be known from its matrix's type, so a matrix is
either a field of a record or an array that `as_rows` has viewed.

An int16 is a fixed-point number here: sums saturate, and a product keeps its upper 16 bits. Every
machine so gives the same integers.
"""

import functools
import math
from collections.abc import Callable, Sequence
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
_BLOCK_BITS = 512


class _Vector(types.Type):  # type: ignore[misc]
    """Held in blocks: LLVM takes apart any vector whose length is not a power of two."""

    def __init__(self, length: int, scalar: Any = types.float32) -> None:
        self.length, self.scalar = length, scalar
        self.item = _FLOAT if scalar == types.float32 else ir.IntType(scalar.bitwidth)
        self.block = ir.VectorType(self.item, math.gcd(length, _BLOCK_BITS // scalar.bitwidth))
        self.blocks = length // self.block.count
        super().__init__(f"Vector{length}{scalar}")

    def split(self, builder: Any, value: Any) -> list[Any]:
        return list(cgutils.unpack_tuple(builder, value, self.blocks))

    def packed(self, builder: Any, blocks: list[Any]) -> Any:
        """The vector of these elements, whose blocks may be half or twice as long as its own."""
        count, given = self.block.count, blocks[0].type.count
        if given < count:
            pairs = zip(blocks[::2], blocks[1::2], strict=True)
            blocks = [builder.shuffle_vector(*pair, _lanes(range(count))) for pair in pairs]
        elif given > count:
            halves = range(count), range(count, given)
            blocks = [builder.shuffle_vector(b, b, _lanes(half)) for b in blocks for half in halves]
        return cgutils.pack_array(builder, blocks)

    def splat(self, builder: Any, number: Any) -> Any:
        single = builder.insert_element(self.block(None), number, _INDEX(0))
        return builder.shuffle_vector(single, single, _lanes([0] * self.block.count))


def _lanes(indices: Sequence[int]) -> Any:
    return ir.VectorType(_INDEX, len(indices))(list(indices))


def _resized(builder: Any, block: Any, item: Any) -> Any:
    """A block of integers in another width."""
    change = builder.sext if item.width > block.type.element.width else builder.trunc
    return change(block, ir.VectorType(item, block.type.count))


def _constant(block: Any, number: int) -> Any:
    return block.type([number] * block.type.count)


@register_model(_Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.ArrayType(vector.block, vector.blocks))


def as_rows(matrix: Any) -> Any:
    """A C-ordered float32 matrix as an array of its rows, whose length is part of their type."""
    return matrix.view([("row", np.float32, matrix.shape[-1:])]).reshape(-1)


def _row_type(matrix: Any) -> _Vector:
    viewed = isinstance(matrix.dtype, types.Record)
    array = matrix.dtype.typeof("row") if viewed else matrix
    return _Vector(array.shape[-1], array.dtype)


def _addresses(context: Any, builder: Any, matrix_type: Any, matrix: Any, index: Any) -> list[Any]:
    """Where the blocks of a matrix's row are."""
    vector = _row_type(matrix_type)
    data = context.make_array(matrix_type)(context, builder, matrix).data
    data = builder.bitcast(data, vector.item.as_pointer())
    start = builder.gep(data, [builder.mul(index, index.type(vector.length))])
    first = builder.bitcast(start, vector.block.as_pointer())
    return [builder.gep(first, [_INDEX(block)]) for block in range(vector.blocks)]


def _row(_: Any, matrix: Any, index: Any) -> Any:
    """`row(matrix, index)`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, matrix, *arguments)
        return cgutils.pack_array(builder, [builder.load(at, align=2) for at in addresses])

    return _row_type(matrix)(matrix, types.intp), generate


def _set_row(_: Any, matrix: Any, index: Any, vector: Any) -> Any:
    """`set_row(matrix, index, vector)`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, matrix, *arguments[:2])
        for block, at in zip(vector.split(builder, arguments[2]), addresses, strict=True):
            builder.store(block, at, align=2)

    return types.void(matrix, types.intp, vector), generate


def _element(_: Any, matrix: Any, index: Any) -> Any:
    """`element(matrix, index)`: `matrix.flat[index]`."""
    vector = _row_type(matrix)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(matrix)(context, builder, arguments[0]).data
        first = builder.bitcast(data, vector.item.as_pointer())
        return builder.load(builder.gep(first, [arguments[1]]))

    return vector.scalar(matrix, types.intp), generate


def _row_length(_: Any, matrix: Any) -> Any:
    """`row_length(matrix)`, as a constant."""
    return types.intp(matrix), lambda *_: cgutils.intp_t(_row_type(matrix).length)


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


def _elementwise(for_floats: Callable[..., Any], for_shorts: Any = None) -> Any:
    def typer(_: Any, first: Any, second: Any) -> Any:
        operation = {types.float32: for_floats, types.int16: for_shorts}[first.scalar]
        return first(first, first), _blockwise(first, operation)

    return intrinsic(typer)


def _saturating_sum(builder: Any, first: Any, second: Any) -> Any:
    kind, name = ir.FunctionType(first.type, [first.type] * 2), f"v{first.type.count}i16"
    add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sadd.sat.{name}")
    return builder.call(add, [first, second])


def _wide_product(builder: Any, first: Any, second: Any) -> Any:
    return builder.mul(*(_resized(builder, block, _INDEX) for block in (first, second)))


def _upper_product(builder: Any, first: Any, second: Any) -> Any:
    product = _wide_product(builder, first, second)
    return _resized(builder, builder.ashr(product, _constant(product, 16)), first.type.element)


def _plus_pairs(_: Any, sums: Any, weights: Any, pair: Any) -> Any:
    """`plus_pairs(sums, weights, pair)`: `sums + weights.reshape(-1, 2) @ pair`, in int32.

    `weights` are int16, and `pair` is two of those in one int32. x86 has an instruction for this.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = builder.bitcast(sums.splat(builder, arguments[2]), weights.block)
        lanes, blocks = range(weights.block.count), []
        for total, block in zip(
            sums.split(builder, arguments[0]), weights.split(builder, arguments[1]), strict=True
        ):
            products = _wide_product(builder, block, pairs)
            terms = (
                builder.shuffle_vector(products, products, _lanes(lanes[k::2])) for k in (0, 1)
            )
            blocks.append(builder.add(total, builder.add(*terms)))
        return cgutils.pack_array(builder, blocks)

    return sums(sums, weights, types.int32), generate


def _narrowed(_: Any, vector: Any, bits: Any) -> Any:
    """`narrowed(vector, bits)`: int32 shifted right by so many bits, and clipped to int16."""
    result = _Vector(vector.length, types.int16)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blocks = []
        for block in vector.split(builder, arguments[0]):
            value = builder.ashr(block, vector.splat(builder, arguments[1]))
            for comparison, limit in ((">", -(1 << 15)), ("<", (1 << 15) - 1)):
                bound = _constant(value, limit)
                value = builder.select(builder.icmp_signed(comparison, value, bound), value, bound)
            blocks.append(_resized(builder, value, result.item))
        return result.packed(builder, blocks)

    return result(vector, types.int32), generate


def _converter(scalar: Any, instruction: str) -> Any:
    def typer(_: Any, vector: Any) -> Any:
        result = _Vector(vector.length, scalar)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            convert, kind = (
                getattr(builder, instruction),
                ir.VectorType(result.item, vector.block.count),
            )
            blocks = [convert(block, kind) for block in vector.split(builder, arguments[0])]
            return result.packed(builder, blocks)

        return result(vector), generate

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
    compare = builder.fcmp_ordered if first.type.element == _FLOAT else builder.icmp_signed
    return builder.select(compare(">", first, second), then, otherwise)


def _maximum(builder: Any, first: Any, second: Any) -> Any:
    return _choose(builder, first, second, first, second)


def _filled_like(_: Any, vector: Any, number: Any) -> Any:
    """`filled_like(vector, number)`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.pack_array(builder, [vector.splat(builder, arguments[1])] * vector.blocks)

    return vector(vector, vector.scalar), generate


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
element: Any = intrinsic(_element)
row_length: Any = intrinsic(_row_length)
plus: Any = _elementwise(ir.IRBuilder.fadd, _saturating_sum)
minus: Any = _elementwise(ir.IRBuilder.fsub)
scaled: Any = _elementwise(ir.IRBuilder.fmul, _upper_product)
greater: Any = _elementwise(_maximum, _maximum)
plus_pairs: Any = intrinsic(_plus_pairs)
narrowed: Any = intrinsic(_narrowed)
as_floats: Any = _converter(types.float32, "sitofp")
#: Rounds towards zero. The floats must be within the range of an int32.
as_integers: Any = _converter(types.int32, "fptosi")
plus_scaled: Any = intrinsic(_plus_scaled)
if_greater: Any = intrinsic(_if_greater)
