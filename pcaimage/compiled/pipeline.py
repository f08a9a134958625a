"""numba's compiler, less the work that kernels do not need. It halves the wait of a first run.

Left to itself, numba optimises each function together with all that it calls and turns that into
machine code, so the innermost routines go through LLVM again at every level of calls. Here a
kernel and all its routines go through it once, as one program.
"""

import gc
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler, typed_passes, untyped_passes

# These serve comprehensions, array expressions and reference counts, and kernels cannot allocate.
_IDLE_PASSES = (
    untyped_passes.InlineClosureLikes,
    typed_passes.NopythonRewrites,
    typed_passes.IRLegalization,
)


class _Code(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _RoutineCode(_Code):
    """A routine's instructions as numba wrote them, which only ever run as part of a kernel."""

    codegen = SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to tell

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _KernelCode(_Code):
    _linking_libraries: list[Any]
    is_compact = False

    def finalize(self) -> None:
        self._entries = {function.name for function in self.get_defined_functions()}
        called = [*dict.fromkeys(self._linking_libraries)]
        for code in called:  # which grows on the way
            if isinstance(code, _RoutineCode):
                self._final_module.link_in(code._final_module, preserve=True)
                called += [
                    new for new in dict.fromkeys(code._linking_libraries) if new not in called
                ]
        self._linking_libraries = [code for code in called if not isinstance(code, _RoutineCode)]
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self.get_defined_functions():
            if function.name not in self._entries:
                function.linkage = binding.Linkage.internal
        options = binding.create_pipeline_tuning_options(speed_level=2 if self.is_compact else 3)
        options.loop_unrolling = options.loop_vectorization = not self.is_compact
        options.loop_interleaving, options.slp_vectorization = not self.is_compact, False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _Unprinted(tuple):
    """Argument types, which numba prints before every pass, with each field of each record."""

    def __str__(self) -> str:
        return "(...)"


class Compiler(compiler.Compiler):
    """What a numba dispatcher takes as its `pipeline_class`."""

    is_compact = False

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        kind = _RoutineCode if state.flags.no_cpython_wrapper else _KernelCode
        state.library = kind(state.targetctx.codegen(), function.__qualname__)
        state.library.is_compact, state.args = self.is_compact, _Unprinted(state.args)
        state.library.enable_object_caching()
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


class CompactCompiler(Compiler):
    is_compact = True
