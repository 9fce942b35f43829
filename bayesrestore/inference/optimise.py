"""The loop that runs every optimiser."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import DivergenceError
from bayesrestore.inference.driver import Plan, Progress
from bayesrestore.inference.workers import Workers
from bayesrestore.solvers.base import Optimiser

TOLERANCE = 1e-5  # root-mean-square change an iteration, where the data's spread is 1
MAX_ITERATIONS = 5000
CHECK_EVERY = 5


@dataclass(frozen=True)
class Optimum:
    x: Array
    converged: bool
    iterations: int
    details: dict[str, Any]


def optimise(
    optimiser: Optimiser[Any],
    plan: Plan,
    workers: Workers | None = None,
    progress: Progress = lambda done: None,
    frame: tuple[slice, ...] = (),
) -> Optimum:
    """Only the `frame` must settle: an unobserved margin drifts on long after it has."""
    limit = plan.iterations or plan.max_iterations or optimiser.length or MAX_ITERATIONS
    limit = min(limit, optimiser.length or limit)
    state, converged, done = optimiser.init(), False, 0
    while done < limit and not (converged and plan.iterations is None):
        before, block = state.x[frame].copy(), min(CHECK_EVERY, limit - done)
        for _ in range(block):
            state = optimiser.step(state)
        done += block
        change = float(np.sqrt(np.mean(np.square(state.x[frame] - before)))) / block
        if not np.isfinite(change):
            raise DivergenceError("the optimiser left the finite numbers. Lower solver.step.")
        converged = done == optimiser.length if optimiser.length else change < TOLERANCE
        (workers or Workers()).raise_if_cancelled()
        progress(done / limit)
    return Optimum(state.x, converged, done, optimiser.report(state))
