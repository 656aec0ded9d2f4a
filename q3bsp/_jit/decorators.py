"""The decorators that turn Python loops into machine code, and the casts that such loops need.

Nothing here imports numba until a kernel first runs, since that import costs more than most queries.
Compiled code releases the GIL, checks no bounds and cannot allocate: callers pass in every array.
"""

import sys
from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

# NumPy's scalar types, which mypy takes here for plain numbers. An unsigned index skips numba's test for < 0.
single = cast(Callable[[float], float], np.float32)
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)
index = cast(Callable[[Any], int], np.uint32)


class _Helper:
    """A function that kernels can call. Called from Python, it runs as Python."""

    def __init__(self, function: Callable[..., Any], *, entry: bool = False, inlined: bool = False) -> None:
        update_wrapper(self, function)
        self.function, self.entry, self.inlined = function, entry, inlined

    @cached_property
    def compiled(self) -> Any:
        from q3bsp._jit.cache import make_dispatcher

        return make_dispatcher(self.function, entry=self.entry, inlined=self.inlined)

    @property
    def _numba_type_(self) -> Any:  # numba reads this to type a global that it does not know.
        return self.compiled._numba_type_

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


class _Kernel(_Helper):
    @property
    def _numba_type_(self) -> Any:
        raise TypeError(f"compiled code cannot call the kernel {self.function.__name__}: make it a helper")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.compiled(*args, **kwargs)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """An entry point from Python, cached on disk. Always call it with the same dtypes and layouts."""
    return _Kernel(function, entry=True)


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """A function for kernels to call."""
    return _Helper(function)


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """A helper that is always inlined. Use it for small functions and in hot loops."""
    return _Helper(function, inlined=True)


def interpreted(compiled: Callable[P, R]) -> Callable[P, R]:
    """The kernel as plain Python, unless numba is loaded. For tiny inputs, loading it is the slow part."""
    return compiled if "numba" in sys.modules else cast(_Kernel, compiled).function
