"""The processor that kernels are built for, and how their machine code is loaded and called."""

import ctypes
import os
from collections.abc import Callable, Hashable
from typing import Any

import llvmlite
import numpy as np
from llvmlite import binding

ENTRY = "enter_kernel"
LANES = 16


def _host_features() -> str:
    try:
        return binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every system
        return ""


_NAME = os.environ.get("NUMBA_CPU_NAME")
_FEATURES = os.environ.get("NUMBA_CPU_FEATURES", "" if _NAME == "generic" else _host_features())
# The floats in one register. Kernels are cached for each set of features, so they may rely on it.
NATIVE_LANES = LANES if "+avx512f" in _FEATURES.split(",") else LANES // 2
# All that the code depends on, besides its source and the kinds of its arguments.
BUILD = (
    llvmlite.__version__,
    binding.get_process_triple(),
    _NAME or binding.get_host_cpu_name(),
    _FEATURES,
    *(os.environ.get(f"NUMBA_{name}") for name in ("ENABLE_AVX", "BOUNDSCHECK", "OPT")),
)


def kinds_of(values: tuple[Any, ...], leaves: list[Any]) -> tuple[Hashable, ...]:
    """What numba's types tell apart. `leaves` gets the arrays and numbers, out of their tuples."""
    kinds: list[Any] = []
    for value in values:
        if isinstance(value, np.ndarray):
            flags = value.flags
            layout = flags.c_contiguous or 2 * flags.f_contiguous
            kinds.append((value.dtype, value.ndim, layout, flags.writeable))
            leaves.append(value)
        elif isinstance(value, tuple):
            kinds.append((getattr(value, "_fields", None), *kinds_of(value, leaves)))
        else:
            kinds.append(type(value))
            leaves += () if value is None else (value,)
    return tuple(kinds)


def _passed_as(leaf: Any) -> Any:
    if isinstance(leaf, np.ndarray):
        return ctypes.py_object
    if isinstance(leaf, float | np.floating):
        return ctypes.c_double
    return ctypes.c_bool if isinstance(leaf, bool | np.bool_) else ctypes.c_int64


def loaded(code: bytes, leaves: list[Any]) -> Callable[..., Any]:
    """A function of such leaves, from what `pipeline.machine_code` gave. It releases the GIL."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple()).create_target_machine()
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target)
    engine.add_object_file(binding.ObjectFileRef.from_data(code[1:]))
    engine.finalize_object()
    result_type = {b"-": None, b"i": ctypes.c_int64, b"f": ctypes.c_double}[code[:1]]
    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, *map(_passed_as, leaves))
    enter = prototype(engine.get_function_address(ENTRY))
    engine.detach()  # never freed: a thread may still be in a kernel as the process ends

    def call(*leaves: Any) -> Any:
        result = result_type() if result_type else None
        if enter(None if result is None else ctypes.byref(result), *leaves):
            raise IndexError("a kernel went out of bounds")
        return None if result is None else result.value

    return call
