"""The operations of `vectors`, as numba intrinsics. Only a compilation imports this."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pcaimage.compiled.instructions import VectorType
from pcaimage.denoising.kernels.vectors import RUN, WIDTH

_FLOATS = VectorType(types.float32, WIDTH)
_INT = ir.IntType(32)
_RUN_VECTOR = ir.VectorType(ir.FloatType(), RUN)
# For each mask of 8 lanes, the lanes that are set and then the others.
_PACKINGS = np.argsort(1 - (np.arange(256)[:, None] >> np.arange(8) & 1), kind="stable")


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


def _pick(builder: Any, first: Any, second: Any, lanes: range) -> Any:
    order = ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, order)


def _run_addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    values, corners = (
        context.make_array(signature.args[index])(context, builder, arguments[index]).data
        for index in (0, 2)
    )
    row, first = builder.gep(values, [arguments[1]]), builder.gep(corners, [arguments[3]])
    places = (builder.load(builder.gep(first, [_INT(lane)])) for lane in range(0, WIDTH, RUN))
    return [builder.bitcast(builder.gep(row, [at]), _RUN_VECTOR.as_pointer()) for at in places]


@intrinsic
def load_runs(_: Any, array: Any, at: Any, corners: Any, index: Any) -> Any:
    """The RUN floats from `at + corners[index]` on, then any from `at + corners[index + RUN]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _run_addresses(context, builder, signature, arguments)
        runs = [builder.load(address, align=1) for address in addresses]
        return _pick(builder, runs[0], runs[-1], range(WIDTH))

    return _FLOATS(array, types.intp, corners, types.intp), emit


@intrinsic
def add_runs(_: Any, array: Any, at: Any, corners: Any, index: Any, vector: Any) -> Any:
    """Add a vector to the places that `load_runs` reads, which may overlap."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _run_addresses(context, builder, signature, arguments)
        for start, address in zip(range(0, WIDTH, RUN), addresses, strict=True):
            run = _pick(builder, arguments[4], arguments[4], range(start, start + RUN))
            builder.store(builder.fadd(builder.load(address, align=1), run), address, align=1)

    return types.void(array, types.intp, corners, types.intp, vector), emit


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{WIDTH}f32", arguments[0].type, arguments[0])

    return vector(vector), emit


@intrinsic
def pack_below(_: Any, keys: Any, bounds: Any) -> Any:
    """The int32 lanes that are below their bound, moved to the front; the rest are undefined."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector, below = arguments[0].type, builder.icmp_signed("<", *arguments)
        packed = ir.Constant(vector, ir.Undefined)
        if WIDTH == 16:
            name = "llvm.experimental.vector.compress.v16i32"
            return _call(builder, name, vector, arguments[0], below, packed)
        # Only AVX-512 has that instruction. LLVM imitates it lane by lane, but makes one
        # permutation of the following.
        rows = ir.Constant.literal_array([ir.Constant(vector, row) for row in _PACKINGS.tolist()])
        table = context.insert_unique_const(builder.module, "packings", rows)
        mask = builder.zext(builder.bitcast(below, ir.IntType(WIDTH)), _INT)
        order = builder.load(builder.gep(table, [_INT(0), mask]))
        for lane in map(_INT, range(WIDTH)):
            key = builder.extract_element(arguments[0], builder.extract_element(order, lane))
            packed = builder.insert_element(packed, key, lane)
        return packed

    return keys(keys, keys), emit
