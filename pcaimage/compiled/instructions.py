"""The operations of `simd`, as numba intrinsics. Only a compilation imports this."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from pcaimage.compiled.machine import LANES

_INDEX = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype} x {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _is_float(vector: VectorType) -> bool:
    return isinstance(vector.dtype, types.Float)


def _lanes(indices: list[int]) -> Any:
    return ir.Constant(ir.VectorType(_INDEX, len(indices)), indices)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    if isinstance(given, VectorType):
        return value
    empty = ir.Constant(context.get_value_type(wanted), None)
    scalar = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(empty, scalar, _INDEX(0))
    return builder.shuffle_vector(first, empty, _lanes([0] * wanted.lanes))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: int = LANES) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if config.BOUNDSCHECK:  # numba's own checks stop at single elements
        size = context.make_array(array)(context, builder, arguments[0]).nitems
        for end in (index, builder.add(index, index.type(count - 1))):
            cgutils.do_boundscheck(context, builder, end, size)
    vector = context.get_value_type(VectorType(array.dtype, count))
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _choose(builder: Any, vector: VectorType, left: Any, right: Any, less: Any, other: Any) -> Any:
    compare = builder.fcmp_ordered if _is_float(vector) else builder.icmp_signed
    return builder.select(compare("<", left, right), less, other)


def loader(lanes: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        """The elements from `index` on."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, signature, arguments, lanes), align=1)

        return VectorType(array.dtype, lanes)(array, index), emit

    return load


def splatter(lanes: int) -> Any:
    @intrinsic
    def splat(_: Any, scalar: Any) -> Any:
        """A vector with `scalar` in every lane."""
        vector = VectorType(types.unliteral(scalar), lanes)

        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return _as_vector(context, builder, arguments[0], scalar, vector)

        return vector(scalar), emit

    return splat


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector of the array's own type from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, vector.lanes)
        builder.store(arguments[2], address, align=1)

    return types.void(array, index, VectorType(array.dtype, vector.lanes)), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start bringing an element's line into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(
            hint, [address, _INDEX(0), _INDEX(2), _INDEX(1)]
        )  # to read, to level 2, as data

    return types.void(array, types.intp), emit


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Convert between signed integers, or between those and floats (rounding towards zero)."""
    result = VectorType(dtype.dtype, vector.lanes)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        if _is_float(vector) != _is_float(result):
            cast = builder.fptosi if _is_float(vector) else builder.sitofp
        else:
            cast = builder.sext if result.dtype.bitwidth > vector.dtype.bitwidth else builder.trunc
        return cast(arguments[0], context.get_value_type(result))

    return result(vector, dtype), emit


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits read as another type of the same width."""
    result = VectorType(dtype.dtype, vector.lanes)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(vector, dtype), emit


@intrinsic
def where_less(_: Any, left: Any, right: Any, less: Any, other: Any) -> Any:
    """Lane by lane, `less if left < right else other`; `right` and `other` may be scalars."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        bound = _as_vector(context, builder, arguments[1], right, left)
        fallback = _as_vector(context, builder, arguments[3], other, less)
        return _choose(builder, left, arguments[0], bound, arguments[2], fallback)

    return less(left, right, less, other), emit


@intrinsic
def count_at_most(_: Any, vector: Any, bound: Any) -> Any:
    """How many lanes of an integer vector are no greater than a scalar."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        bounds = _as_vector(context, builder, arguments[1], bound, vector)
        at_most = builder.icmp_signed("<=", arguments[0], bounds)
        mask = builder.bitcast(at_most, ir.IntType(vector.lanes))
        return builder.ctpop(builder.zext(mask, ir.IntType(64)))

    return types.int64(vector, bound), emit


def _lanewise(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            other = _as_vector(context, builder, arguments[1], right, left)
            return combine(builder, left, arguments[0], other)

        return (
            None if isinstance(right, VectorType) and right != left else (left(left, right), emit)
        )

    return apply


def _across_lanes(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def apply(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            value = arguments[0]
            for bit in reversed(range(vector.lanes.bit_length() - 1)):
                swap = _lanes([lane ^ 1 << bit for lane in range(vector.lanes)])
                value = combine(builder, vector, value, builder.shuffle_vector(value, value, swap))
            return builder.extract_element(value, _INDEX(0))

        return vector.dtype(vector), emit

    return apply


def _instruction(for_floats: str, for_integers: str) -> Callable[..., Any]:
    def combine(builder: Any, vector: VectorType, left: Any, right: Any) -> Any:
        if _is_float(vector):
            return getattr(builder, for_floats)(left, right, flags=["contract"])
        return getattr(builder, for_integers)(left, right)

    return combine


def _smaller(builder: Any, vector: VectorType, left: Any, right: Any) -> Any:
    return _choose(builder, vector, left, right, left, right)


def _larger(builder: Any, vector: VectorType, left: Any, right: Any) -> Any:
    return _choose(builder, vector, right, left, left, right)


minimum = _lanewise(_smaller)
maximum = _lanewise(_larger)
total = _across_lanes(_instruction("fadd", "add"))
lowest = _across_lanes(_smaller)
highest = _across_lanes(_larger)


def shuffler(order: list[int]) -> Any:
    @intrinsic
    def shuffle(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return builder.shuffle_vector(*arguments, _lanes(order))

        return first(first, first), emit

    return shuffle


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    """One element of a vector."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return vector.dtype(vector, types.intp), emit


def _define_operator(name: str, for_floats: str, for_integers: str) -> None:
    combine = _instruction(for_floats, for_integers)

    def result_type(left: Any, right: Any) -> Any:
        fits = isinstance(left, VectorType) and (right == left or isinstance(right, types.Number))
        return left if fits else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = signature.args
        other = _as_vector(context, builder, arguments[1], right, left)
        return combine(builder, left, arguments[0], other)

    for operation in (getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")):
        type_callable(operation)(lambda _: result_type)
        lower_builtin(operation, VectorType, VectorType)(emit)
        lower_builtin(operation, VectorType, types.Number)(emit)


_define_operator("add", "fadd", "add")
_define_operator("sub", "fsub", "sub")
_define_operator("mul", "fmul", "mul")
_define_operator("truediv", "fdiv", "sdiv")
_define_operator("and", "", "and_")
_define_operator("or", "", "or_")
_define_operator("lshift", "", "shl")
_define_operator("rshift", "", "ashr")


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    """The element at each lane's index."""
    result = VectorType(array.dtype)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        value = ir.Constant(context.get_value_type(result), None)
        for position in map(_INDEX, range(LANES)):
            address = builder.gep(data, [builder.extract_element(arguments[1], position)])
            value = builder.insert_element(value, builder.load(address), position)
        return value

    return result(array, indices), emit


@intrinsic
def pair_products(_: Any, weights: Any, at: Any, inputs: Any, index: Any) -> Any:
    """Lane i is `weights[at + 2i] * inputs[index] + weights[at + 2i + 1] * inputs[index + 1]`.

    Both arrays hold int16 and the result is int32. LLVM turns this into one instruction on x86.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def read(first: int, kind: Any, count: int) -> Any:
            operands = types.void(*signature.args[first : first + 2])
            address = _address(context, builder, operands, arguments[first : first + 2], count)
            return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)

        narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
        pairs = _as_vector(context, builder, read(2, _INDEX, 2), types.int32, signature.return_type)
        products = builder.mul(
            builder.sext(read(0, narrow, 2 * LANES), wide),
            builder.sext(builder.bitcast(pairs, narrow), wide),
        )
        even, odd = (_lanes(list(range(first, 2 * LANES, 2))) for first in (0, 1))
        return builder.add(
            builder.shuffle_vector(products, products, even),
            builder.shuffle_vector(products, products, odd),
        )

    return VectorType(types.int32)(weights, at, inputs, index), emit


@intrinsic
def lanes_of(_: Any, values: Any) -> Any:
    """A vector of int32 from a tuple of up to 16 integers, filled up with zeros."""
    result = VectorType(types.int32)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector = ir.Constant(context.get_value_type(result), None)
        for place, kind in enumerate(values):
            value = context.cast(
                builder, builder.extract_value(arguments[0], place), kind, types.int32
            )
            vector = builder.insert_element(vector, value, _INDEX(place))
        return vector

    return result(values), emit


@intrinsic
def bit_length(_: Any, value: Any) -> Any:
    """Of an integer that is not negative."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        zeros = builder.ctlz(arguments[0], ir.IntType(1)(0))
        return builder.sub(zeros.type(64), zeros)

    return types.int64(types.int64), emit
