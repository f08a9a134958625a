"""numba's compiler, less the work that kernels do not need. It halves the wait of a first run.

Left to itself, numba optimises each function together with all that it calls and turns that into
machine code, so the innermost routines go through LLVM again at every level of calls. Here a
kernel and all its routines go through it once, as one program.
"""

import gc
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import binding
from numba.core import codegen, compiler, registry, typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock

from pcaimage.compiled.entry import entry_module
from pcaimage.compiled.machine import ENTRY

_ADDRESS = "numba.dynamic.globals"  # good for this process only. Unused ones are optimised away
_NUMBAS_OWN = ("numba", "ZN5numba", "NRT", "nrt", "Py")

# These serve comprehensions, array expressions and reference counts, and kernels cannot allocate.
_IDLE_PASSES = (
    untyped_passes.InlineClosureLikes,
    typed_passes.NopythonRewrites,
    typed_passes.IRLegalization,
)


class _RoutineCode(codegen.JITCodeLibrary):
    """A routine's instructions as numba wrote them, which only ever run as part of a kernel."""

    codegen = SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to tell

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Unprinted(tuple):
    """Argument types, which numba prints before every pass, with each field of each record."""

    def __str__(self) -> str:
        return "(...)"


class _Compiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = _RoutineCode(state.targetctx.codegen(), function.__qualname__)
        state.args = _Unprinted(state.args)
        collects = gc.isenabled()
        gc.disable()  # compiling makes millions of objects, and keeps most of them
        try:
            return super().compile_extra(function)
        finally:
            if collects:
                gc.enable()

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0] not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]


def dispatcher_for(function: Callable[..., Any], **options: Any) -> Any:
    # Without numba's runtime kernels cannot allocate, but pass arrays with no reference counting.
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(pipeline_class=_Compiler, error_model="numpy", **options)(function)


def type_of(callee: Any) -> Any:
    """Of a dispatcher or an intrinsic."""
    context = registry.cpu_target.typing_context
    context.refresh()
    return context.resolve_value_type(callee)


@global_compiler_lock
def machine_code(dispatcher: Any, arguments: tuple[Any, ...], compact: bool) -> bytes:
    """What `machine.loaded` takes: an object file that needs only the C library."""
    kinds = tuple(map(numba.typeof, arguments))
    dispatcher.compile(kinds)
    compiled = dispatcher.overloads[kinds]
    context = compiled.target_context
    entry, result_kind = entry_module(context, compiled.fndesc)
    program, called = binding.parse_assembly(str(entry)), [compiled.library]
    for code in called:  # which grows on the way
        if isinstance(code, _RoutineCode):
            program.link_in(code._final_module, preserve=True)
            called += [new for new in dict.fromkeys(code._linking_libraries) if new not in called]
        else:
            program.link_in(code._get_module_for_linking(), preserve=True)
    for part in (*program.functions, *program.global_variables):
        if not part.is_declaration and not part.name.startswith((ENTRY, _ADDRESS)):
            part.linkage = binding.Linkage.internal
    target = context.codegen()._tm
    options = binding.create_pipeline_tuning_options(speed_level=2 if compact else 3)
    options.loop_unrolling = options.loop_vectorization = options.loop_interleaving = not compact
    options.slp_vectorization = False
    builder = binding.create_pass_builder(target, options)
    builder.getModulePassManager().run(program, builder)
    for part in (*program.functions, *program.global_variables):
        if part.is_declaration and part.name.lstrip("_.").startswith(_NUMBAS_OWN):
            raise TypeError(f"{dispatcher.__name__} needs {part.name}, which comes only with numba")
        if part.name.startswith(_ADDRESS):
            raise TypeError(f"{dispatcher.__name__} uses a large or strided global: pass it in")
    return result_kind + target.emit_object(program)
