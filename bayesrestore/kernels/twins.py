"""A kernel's plain twin is the same formula in the array API: its oracle, and its device path."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from bayesrestore.kernels.jit import Function


def with_twin(twin: Callable[..., Any]) -> Callable[[Function], Function]:
    """Calls whose first argument is a tensor go to `twin`."""

    def pair(compiled: Function) -> Function:
        def either(*arguments: Any) -> Any:
            return (compiled if isinstance(arguments[0], np.ndarray) else twin)(*arguments)

        return cast(Function, either)

    return pair
