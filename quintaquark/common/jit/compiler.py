"""Machine code for entry kernels alone.

Numba optimises each function together with all that it calls, and generates machine code for the
lot, so a kernel at the fifth level is compiled five times over. Here an inner kernel stays LLVM IR,
and is optimised as a part of each entry kernel that reaches it.
"""

import gc
from collections.abc import Callable
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core import codegen, compiler, registry

_OPTIONS = {"nopython": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
#: They are for nested functions, `with`, array expressions and reference counts. Kernels have none.
_IDLE_PASSES = "inline_closure_likes", "with_lifting", "nopython_rewrites", "ir_legalization"


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Only shrink the IR, before it is copied."""
        passes, builder = llvm.create_new_module_pass_manager(), self._codegen._pass_builder()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)

    def _with_callees(self) -> Any:
        """A copy of the IR, with a private copy of each function that it reaches."""
        reached = [self]
        for library in reached:
            if isinstance(library, _Library):
                reached += dict.fromkeys(
                    callee for callee in library._linking_libraries if callee not in reached
                )
        whole = self._final_module.clone()
        own = {function.name for function in whole.functions if not function.is_declaration}
        # The linker drops what is not yet called from Numba's own libraries, so they come last.
        for library in reached[1:]:
            if isinstance(library, _InnerLibrary):
                whole.link_in(library._final_module, preserve=True)
        for library in reached[1:]:
            if not isinstance(library, _InnerLibrary):
                whole.link_in(library._get_module_for_linking(), preserve=True)
        for function in whole.functions:
            if not function.is_declaration and function.name not in own:
                function.linkage = llvm.Linkage.internal
        return whole


class _InnerLibrary(_Library):
    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """For a caller that Numba compiles in its own way, such as an overload."""
        whole = self._with_callees()
        for function in whole.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = llvm.Linkage.linkonce_odr
        return whole


class _EntryLibrary(_Library):
    def finalize(self) -> None:
        self._final_module = self._with_callees()
        self._linking_libraries.clear()
        super().finalize()

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [one for one in pipeline.passes if one[0].name() not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]


class _InnerCompiler(_Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        self.state.library = _InnerLibrary(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        # Callers look a function up by its entry point. This has none, so its symbol stands in.
        symbol = result.fndesc.llvm_func_name
        context.insert_user_function(symbol, result.fndesc, [result.library])
        return result._replace(entry_point=symbol)


class _EntryCompiler(_Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        machine = self.state.targetctx.codegen()
        self.state.library = _EntryLibrary(machine, function.__qualname__)
        self.state.library.enable_object_caching()
        # Compiling makes many objects that last, which the collector would scan again and again.
        collecting = gc.isenabled()
        gc.disable()
        try:
            result = super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()
        for environment in result._find_referenced_environments():  # `print` needs them
            machine.set_env(environment.env_name, environment)
        return result


class InnerKernel(registry.CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], inline: bool) -> None:
        options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": inline}
        super().__init__(function, {}, options, _InnerCompiler)

    def add_overload(self, result: Any) -> None:
        self.overloads[tuple(result.signature.args)] = result

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Numba would compile anew for each constant argument."""
        return super().get_call_template([_as_variable(one) for one in arguments], keywords)


def _as_variable(argument: Any) -> Any:
    is_number = isinstance(argument, types.IntegerLiteral | types.BooleanLiteral)
    return argument.literal_type if is_number else argument


class EntryKernel(registry.CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, {}, _OPTIONS | {"nogil": True}, _EntryCompiler)
