"""The compiler settings that all kernels share."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in fastmath except the assumption of finite values: divergence must stay visible.
FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL so that chains run side by side on threads."""
    compiled = numba.njit(nogil=True, fastmath=FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # no writable folder for the cache: compile in each process
        compiled.enable_caching()
    return compiled
