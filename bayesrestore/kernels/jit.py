"""The compiler settings that all kernels share."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in fastmath except the assumption of finite values: divergence must stay visible.
FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}


class _LeanCache(FunctionCache):
    """Loads machine code without first importing the whole compiler, and SciPy with it.

    That import is a third of a short run. Finished code needs only numba's memory runtime.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL so that chains run side by side on threads."""
    compiled: Any = numba.njit(nogil=True, fastmath=FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # no writable folder for the cache: compile in each process
        compiled._cache = _LeanCache(function)
    return compiled
