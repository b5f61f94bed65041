"""How kernels are compiled.

Kernels never allocate, so Numba's reference counting is off: Python hands them their arrays, and
`scratch` gives them working space on the stack. Nothing is bounds-checked, so callers validate.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from quintaquark.common.errors import UsageError
from quintaquark.common.jit.cache import KernelCache
from quintaquark.common.jit.compiler import EntryKernel, InnerKernel

Function = TypeVar("Function", bound=Callable[..., Any])

if numba.config.DISABLE_JIT:
    raise UsageError("quintaquark's kernels run only when compiled: unset NUMBA_DISABLE_JIT")


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call. It may call itself, with no constants."""
    return cast(Function, InnerKernel(function, inline=False))


def inlined(function: Function) -> Function:
    """A kernel of a hot loop, where the call would cost more than the work."""
    return cast(Function, InnerKernel(function, inline=True))


def entry(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = EntryKernel(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def compiled_for(function: Function, arguments: tuple[Any, ...]) -> Function:
    """An entry kernel for arguments of exactly these types, which it then does not look at.

    That saves a tenth of a microsecond for each array.
    """
    dispatcher: Any = function
    return cast(Function, dispatcher.compile(tuple(map(numba.typeof, arguments))))


def named_for(game: str) -> Callable[[Function], Function]:
    """Mark a closure that is compiled once per game. Equal names would share one linker symbol."""

    def rename(function: Function) -> Function:
        function.__qualname__ = f"{game}_{function.__name__}"
        return function

    return rename
