"""The three-term recurrence of SK-ROCK, on flat float32 arrays."""

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.jit import kernel


@kernel
def next_stage(
    last: Array, gradient: Array, keep: np.float32, step: np.float32, older: Array
) -> None:
    """Overwrite the stage before the last with the next one."""
    for i in range(last.size):
        older[i] += keep * (last[i] - older[i]) - step * gradient[i]
