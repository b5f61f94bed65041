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
from numba.extending import models, register_model

from quintaquark.common.jit.intrinsics import operation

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


def _addresses(builder: Any, vector: _Vector, matrix: Any, index: Any) -> list[Any]:
    """Where the blocks of a matrix's row are."""
    data = builder.bitcast(matrix, vector.item.as_pointer())
    start = builder.gep(data, [builder.mul(index, index.type(vector.length))])
    first = builder.bitcast(start, vector.block.as_pointer())
    return [builder.gep(first, [_INDEX(block)]) for block in range(vector.blocks)]


@operation(lambda matrix, _: _row_type(matrix)(matrix, types.intp))
def row(builder: Any, typed: Any, matrix: Any, index: Any) -> Any:
    addresses = _addresses(builder, typed.return_type, matrix, index)
    return cgutils.pack_array(builder, [builder.load(at, align=2) for at in addresses])


@operation(lambda matrix, _, vector: types.void(matrix, types.intp, vector))
def set_row(builder: Any, typed: Any, matrix: Any, index: Any, vector: Any) -> None:
    addresses = _addresses(builder, _row_type(typed.args[0]), matrix, index)
    for block, at in zip(typed.args[2].split(builder, vector), addresses, strict=True):
        builder.store(block, at, align=2)


@operation(lambda matrix, _: _row_type(matrix).scalar(matrix, types.intp))
def element(builder: Any, typed: Any, matrix: Any, index: Any) -> Any:
    """`matrix.flat[index]`"""
    first = builder.bitcast(matrix, _row_type(typed.args[0]).item.as_pointer())
    return builder.load(builder.gep(first, [index]))


@operation(lambda matrix: types.intp(matrix))
def row_length(builder: Any, typed: Any, matrix: Any) -> Any:
    """As a constant."""
    return cgutils.intp_t(_row_type(typed.args[0]).length)


@operation(lambda vector, matrices, _: _row_type(matrices)(vector, matrices, types.intp))
def times(builder: Any, typed: Any, vector: Any, matrices: Any, part: Any) -> Any:
    """The product with one of some stacked matrices, which has a row for each element."""
    product, length = typed.return_type, typed.args[0].length
    count = math.gcd(length, _CHAINS)
    # Through memory, from where one instruction broadcasts an element.
    elements = builder.bitcast(cgutils.alloca_once_value(builder, vector), _FLOAT.as_pointer())
    chains = [
        [cgutils.alloca_once_value(builder, product.block(None)) for _ in range(product.blocks)]
        for _ in range(count)
    ]
    top = builder.mul(part, cgutils.intp_t(length))
    with cgutils.for_range(builder, cgutils.intp_t(length // count)) as loop:
        first = builder.mul(loop.index, cgutils.intp_t(count))
        for chain, sums in enumerate(chains):
            k = builder.add(first, cgutils.intp_t(chain))
            factor = product.splat(builder, builder.load(builder.gep(elements, [k])))
            addresses = _addresses(builder, product, matrices, builder.add(top, k))
            for sum_at, at in zip(sums, addresses, strict=True):
                term = builder.load(at, align=4)
                builder.store(_fused(builder, builder.load(sum_at), factor, term), sum_at)
    blocks = [
        functools.reduce(builder.fadd, map(builder.load, sums))
        for sums in zip(*chains, strict=True)
    ]
    return cgutils.pack_array(builder, blocks)


def _blockwise(builder: Any, typed: Any, function: Callable[..., Any], *vectors: Any) -> Any:
    operands = zip(*(typed.return_type.split(builder, one) for one in vectors), strict=True)
    return cgutils.pack_array(builder, [function(builder, *blocks) for blocks in operands])


def _elementwise(for_floats: Callable[..., Any], for_shorts: Any = None) -> Any:
    @operation(lambda vector, _: vector(vector, vector))
    def combined(builder: Any, typed: Any, first: Any, second: Any) -> Any:
        function = {types.float32: for_floats, types.int16: for_shorts}[typed.return_type.scalar]
        return _blockwise(builder, typed, function, first, second)

    return combined


def _fused(builder: Any, start: Any, first: Any, second: Any) -> Any:
    return builder.fadd(start, builder.fmul(first, second, flags=["contract"]), flags=["contract"])


def _saturating_sum(builder: Any, first: Any, second: Any) -> Any:
    kind, name = ir.FunctionType(first.type, [first.type] * 2), f"v{first.type.count}i16"
    add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sadd.sat.{name}")
    return builder.call(add, [first, second])


def _wide_product(builder: Any, first: Any, second: Any) -> Any:
    return builder.mul(*(_resized(builder, block, _INDEX) for block in (first, second)))


def _upper_product(builder: Any, first: Any, second: Any) -> Any:
    product = _wide_product(builder, first, second)
    return _resized(builder, builder.ashr(product, _constant(product, 16)), first.type.element)


@operation(lambda sums, weights, _: sums(sums, weights, types.int32))
def plus_pairs(builder: Any, typed: Any, sums: Any, weights: Any, pair: Any) -> Any:
    """`sums + weights.reshape(-1, 2) @ pair`, in int32.

    `weights` are int16, and `pair` is two of those in one int32. x86 has an instruction for this.
    """
    wide, narrow, _ = typed.args
    pairs = builder.bitcast(wide.splat(builder, pair), narrow.block)
    lanes, blocks = range(narrow.block.count), []
    for start, block in zip(wide.split(builder, sums), narrow.split(builder, weights), strict=True):
        products = _wide_product(builder, block, pairs)
        terms = (builder.shuffle_vector(products, products, _lanes(lanes[k::2])) for k in (0, 1))
        blocks.append(builder.add(start, builder.add(*terms)))
    return cgutils.pack_array(builder, blocks)


@operation(lambda vector, _: _Vector(vector.length, types.int16)(vector, types.int32))
def narrowed(builder: Any, typed: Any, vector: Any, bits: Any) -> Any:
    """int32 shifted right by so many bits, and clipped to int16."""
    wide, blocks = typed.args[0], []
    for block in wide.split(builder, vector):
        value = builder.ashr(block, wide.splat(builder, bits))
        for comparison, limit in ((">", -(1 << 15)), ("<", (1 << 15) - 1)):
            bound = _constant(value, limit)
            value = builder.select(builder.icmp_signed(comparison, value, bound), value, bound)
        blocks.append(_resized(builder, value, typed.return_type.item))
    return typed.return_type.packed(builder, blocks)


def _converter(scalar: Any, instruction: Callable[..., Any]) -> Any:
    @operation(lambda vector: _Vector(vector.length, scalar)(vector))
    def converted(builder: Any, typed: Any, vector: Any) -> Any:
        (given,), result = typed.args, typed.return_type
        kind = ir.VectorType(result.item, given.block.count)
        blocks = [instruction(builder, block, kind) for block in given.split(builder, vector)]
        return result.packed(builder, blocks)

    return converted


@operation(lambda vector, *_: vector(vector, vector, vector))
def plus_scaled(builder: Any, typed: Any, vector: Any, first: Any, second: Any) -> Any:
    """`vector + first * second`, fused if the machine can."""
    return _blockwise(builder, typed, _fused, vector, first, second)


@operation(lambda vector, *_: vector(vector, vector, vector, vector))
def if_greater(builder: Any, typed: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    """`np.where(first > second, then, otherwise)`"""
    return _blockwise(builder, typed, _choose, first, second, then, otherwise)


def _choose(builder: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    compare = builder.fcmp_ordered if first.type.element == _FLOAT else builder.icmp_signed
    return builder.select(compare(">", first, second), then, otherwise)


def _maximum(builder: Any, first: Any, second: Any) -> Any:
    return _choose(builder, first, second, first, second)


@operation(lambda vector, _: vector(vector, vector.scalar))
def filled_like(builder: Any, typed: Any, vector: Any, number: Any) -> Any:
    kind = typed.return_type
    return cgutils.pack_array(builder, [kind.splat(builder, number)] * kind.blocks)


@operation(lambda vector: types.float32(vector))
def total(builder: Any, typed: Any, vector: Any) -> Any:
    """The sum of its elements."""
    block = functools.reduce(builder.fadd, typed.args[0].split(builder, vector))
    kind = ir.FunctionType(_FLOAT, [_FLOAT, block.type])
    name = f"llvm.vector.reduce.fadd.v{block.type.count}f32"
    reduce = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(reduce, [_FLOAT(0), block], fastmath=_FAST)


plus = _elementwise(ir.IRBuilder.fadd, _saturating_sum)
minus = _elementwise(ir.IRBuilder.fsub)
scaled = _elementwise(ir.IRBuilder.fmul, _upper_product)
greater = _elementwise(_maximum, _maximum)
as_floats = _converter(types.float32, ir.IRBuilder.sitofp)
#: Rounds towards zero. The floats must be within the range of an int32.
as_integers = _converter(types.int32, ir.IRBuilder.fptosi)
