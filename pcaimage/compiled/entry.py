"""The C function through which `machine` calls a kernel.

numba's own wrapper needs numba at run time. This one takes each array as its Python object, and
reads the fields that NumPy's C interface fixes.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from pcaimage.compiled.machine import ENTRY

_POINTER = cgutils.voidptr_t
_NUMBERS = cgutils.intp_t.as_pointer()
# After the object's head: data, dimensions, shape and strides.
_ARRAY = ir.LiteralStructType(
    [ir.ArrayType(cgutils.int8_t, object.__basicsize__), _POINTER, cgutils.int32_t, *[_NUMBERS] * 2]
)


def entry_module(context: Any, description: Any) -> tuple[Any, bytes]:
    """A module with the function ENTRY, and a byte that says what kind of result it stores."""
    given, returned = description.argtypes, description.restype
    module = context.create_module(ENTRY)
    callee = context.declare_function(module, description)
    passed = [
        _POINTER if isinstance(kind, types.Array) else context.get_data_type(_widened(kind))
        for kind in _leaves(given)
    ]
    function = ir.Function(module, ir.FunctionType(cgutils.int32_t, [_POINTER, *passed]), ENTRY)
    builder, leaves = ir.IRBuilder(function.append_basic_block()), iter(function.args[1:])
    arguments = [_rebuilt(context, builder, kind, leaves) for kind in given]
    status, result = context.call_conv.call_function(  # inlined, it would be optimised twice
        builder, callee, returned, given, arguments, attrs=("noinline",)
    )
    code = b"-"
    if returned != types.none:
        wide, code = (types.float64, b"f") if returned in types.real_domain else (types.int64, b"i")
        result = context.cast(builder, result, returned, wide)
        builder.store(result, builder.bitcast(function.args[0], result.type.as_pointer()))
    builder.ret(builder.zext(status.is_error, cgutils.int32_t))
    return module, code


def _leaves(kinds: Any) -> Iterator[Any]:
    for kind in kinds:
        if isinstance(kind, types.BaseTuple):
            yield from _leaves(kind)
        elif kind != types.none:
            yield kind


def _widened(kind: Any) -> Any:
    if not isinstance(kind, types.Float | types.Integer | types.Boolean):
        raise TypeError(f"a kernel takes arrays, numbers and tuples of them, not {kind}")
    if isinstance(kind, types.Boolean):
        return kind
    return types.float64 if isinstance(kind, types.Float) else types.int64


def _rebuilt(context: Any, builder: Any, kind: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        parts = [_rebuilt(context, builder, part, leaves) for part in kind]
        return context.make_tuple(builder, kind, parts)
    if kind == types.none:
        return context.get_dummy_value()
    if not isinstance(kind, types.Array):
        value = context.data_model_manager[_widened(kind)].from_data(builder, next(leaves))
        return context.cast(builder, value, _widened(kind), kind)
    fields = builder.bitcast(next(leaves), _ARRAY.as_pointer())
    data, *lists = (builder.load(cgutils.gep_inbounds(builder, fields, 0, n)) for n in (1, 3, 4))
    shape, strides = (
        [builder.load(cgutils.gep_inbounds(builder, numbers, axis)) for axis in range(kind.ndim)]
        for numbers in lists
    )
    array, element = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
    size = context.get_abi_sizeof(element)
    populate_array(array, builder.bitcast(data, element.as_pointer()), shape, strides, size, None)
    return array._getvalue()
