"""The three ways in which nboost compiles a function.

Compiled code never allocates: the caller owns every array. That spares reference counting,
which is slow both to compile and to run.
"""

import contextlib
import functools
import gc
import inspect
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, types
from numba.extending import register_jitable

from nboost.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# An unsigned index has no wrap-around branch, so a loop over one can vectorise.
U: Any = np.uint64

# No fastmath: fused multiply-adds would let a loop's vector body and its scalar tail round
# differently, and the model would then depend on where the rows are cut between threads.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_NUMBERS = {int: types.int64, bool: types.boolean, float: types.float64}


def inline(function: Function) -> Function:
    """A helper that is compiled into its callers, and stays plain Python everywhere else."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


@contextlib.contextmanager
def _without_collector() -> Iterator[None]:
    """The compiler makes so many objects that collecting them takes a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _cached(function: Callable[..., Any], **options: bool) -> Any:
    dispatcher = njit(**_OPTIONS, **options)(function)
    dispatcher._cache = KernelCache(function)
    dispatcher.compile = _without_collector()(dispatcher.compile)
    return dispatcher


class _Typed:
    """A function of structs and numbers. It has one signature, known before any call."""

    def __init__(self, function: Callable[..., Any], signature: Any, **options: bool) -> None:
        self.function, self._signature = function, tuple(signature)
        self.__doc__ = function.__doc__
        self._dispatcher = _cached(function, **options)

    def compile(self) -> Any:
        return self._dispatcher.compile(self._signature)  # under Numba's lock, and only once

    def is_cached(self) -> bool:
        codegen = self._dispatcher.targetctx.codegen()
        return os.path.exists(self._dispatcher._cache.path(self._signature, codegen))


class _Direct(_Typed):
    """Skips Numba's dispatch, which takes microseconds to work out the type of a struct."""

    def __init__(self, function: Callable[..., Any], signature: Any) -> None:
        super().__init__(function, signature, nogil=True)
        self._numba_type_ = types.Dispatcher(self._dispatcher)  # for callers in compiled code
        self._entry: Any = None

    def __call__(self, *arguments: Any) -> Any:
        entry = self._entry = self._entry or self.compile()
        return entry(*arguments)


def kernel(function: Function) -> Function:
    """A function that Python calls. It releases the GIL."""
    kinds = [parameter.annotation for parameter in inspect.signature(function).parameters.values()]
    signature = [_NUMBERS.get(kind, getattr(kind, "_numba_type_", None)) for kind in kinds]
    if all(signature):
        return cast(Function, _Direct(function, signature))
    return _cached(function, nogil=True)


class routine(_Typed):
    """A function of a struct and some ints that compiled code calls by its `address`.

    An address is a run-time value, so caller and callee are compiled and cached apart, and a
    routine that a job does not use is never compiled.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        state = next(iter(function.__annotations__.values()))
        numbers = [types.int64] * (function.__code__.co_argcount - 1)
        super().__init__(function, [state._numba_type_, *numbers], no_cpython_wrapper=True)

    @functools.cached_property
    def address(self) -> int:
        self.compile()
        compiled = self._dispatcher.overloads[self._signature]
        return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
