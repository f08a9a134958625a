"""Vector operations that only the denoiser needs, in the manner of `compiled.simd`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pcaimage.compiled.jit import routine
from pcaimage.compiled.simd import LANES, VectorType, shuffler, splat

HALF = LANES // 2
_INT = ir.IntType(32)
_HALF_VECTOR = ir.VectorType(ir.FloatType(), HALF)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


def _pick(builder: Any, first: Any, second: Any, lanes: range) -> Any:
    order = ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, order)


def _half_addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    pointer = _HALF_VECTOR.as_pointer()
    return [builder.bitcast(builder.gep(data, [index]), pointer) for index in arguments[1:3]]


@intrinsic
def load_halves(_: Any, array: Any, first: Any, second: Any) -> Any:
    """The 8 floats from `first` on, then the 8 from `second` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _half_addresses(context, builder, signature, arguments)
        low, high = (builder.load(address, align=1) for address in addresses)
        return _pick(builder, low, high, range(LANES))

    return VectorType(types.float32)(array, types.intp, types.intp), emit


@intrinsic
def add_halves(_: Any, array: Any, first: Any, second: Any, vector: Any) -> Any:
    """Add a vector to the places that `load_halves` reads, which may overlap."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _half_addresses(context, builder, signature, arguments)
        for start, address in zip((0, HALF), addresses, strict=True):
            half = _pick(builder, arguments[3], arguments[3], range(start, start + HALF))
            builder.store(builder.fadd(builder.load(address, align=1), half), address, align=1)

    return types.void(array, types.intp, types.intp, vector), emit


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{LANES}f32", arguments[0].type, arguments[0])

    return vector(vector), emit


@intrinsic
def pack_below(_: Any, keys: Any, bounds: Any) -> Any:
    """The int32 lanes that are below their bound, moved to the front; the rest are undefined."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector = arguments[0].type
        name = f"llvm.experimental.vector.compress.v{LANES}i32"
        below = builder.icmp_signed("<", *arguments)
        return _call(builder, name, vector, arguments[0], below, ir.Constant(vector, ir.Undefined))

    return keys(keys, keys), emit


def _interleaver(start: int) -> Any:
    return shuffler(
        [
            half + start + place // 2 + LANES * (place % 2)
            for half in (0, HALF)
            for place in range(HALF)
        ]
    )


_front, _back = _interleaver(0), _interleaver(HALF // 2)


@routine(inline=True)
def _riffle(vectors: Any) -> Any:
    a, b, c, d, e, f, g, h = vectors
    return (
        *(_front(a, e), _back(a, e), _front(b, f), _back(b, f)),
        *(_front(c, g), _back(c, g), _front(d, h), _back(d, h)),
    )


@routine(inline=True)
def transpose_halves(vectors: Any) -> Any:
    """Transpose the two 8 x 8 matrices that the low and the high halves of 8 vectors make."""
    return _riffle(_riffle(_riffle(vectors)))


@routine(inline=True)
def filled(value: float) -> Any:
    """A float32 vector of one value."""
    return splat(types.float32(value))
