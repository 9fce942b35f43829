"""The prior's weight by stochastic approximation (Vidal, De Bortoli, Pereyra and Durmus, 2020).

A P-MYULA chain runs while the prior's log scale climbs the marginal likelihood, whose slope is
the posterior mean of d − x·∇g(x) over d pixels. For g = θ·TV, x·∇g is g itself.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesrestore.errors import DivergenceError
from bayesrestore.inference.driver import Progress, stream
from bayesrestore.inference.tuning import TUNING_PHASE
from bayesrestore.inference.workers import Workers
from bayesrestore.model.posterior import Posterior
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.langevin.entries import build_langevin
from bayesrestore.solvers.langevin.unadjusted import Langevin

STEPS_AN_UPDATE = 20
WARM_UP, MOST_UPDATES = 15, 400
SETTLED = 0.005  # change in the log scale's mean, from the third quarter of the path to the fourth
WIDEST = math.log(100)


def sapg_scale(
    windows: Sequence[Posterior],
    key: tuple[int, ...],
    workers: Workers,
    progress: Progress,
    steps: int | None = None,
) -> float:
    """The factor s for which `prior.rescaled(s)` best explains these windows of one image.

    `steps` caps each chain's length.
    """
    updates = min(max((steps or 10**9) // STEPS_AN_UPDATE, 2 * WARM_UP), MOST_UPDATES)
    states = [_kernel(window).init() for window in windows]
    rngs = [stream(*key, TUNING_PHASE, place) for place in range(len(windows))]
    size, path = sum(window.start.size for window in windows), [0.0]

    def pull(place: int) -> float:
        prior = windows[place].prior.rescaled(math.exp(path[-1]))
        sampler = _kernel(replace(windows[place], prior=prior))
        with np.errstate(all="ignore"):
            for _ in range(STEPS_AN_UPDATE):
                states[place] = sampler.step(states[place], rngs[place])
                workers.raise_if_cancelled()
        x = states[place].x
        gradient = np.empty_like(x)
        prior.gradient(x, gradient)
        return float(np.sum(x * gradient, dtype=np.float64))

    for done in range(1, updates + 1):
        slope = 1 - sum(workers.map(pull, range(len(windows)))) / size
        if not math.isfinite(slope):
            raise DivergenceError("SAPG found no weight. Give --weight.")
        progress(done / updates)
        if done > WARM_UP:
            # The paper's gains, 10 k^−0.8, summed over an update and capped where they overshoot.
            gain = min(10 * STEPS_AN_UPDATE * (len(path) * STEPS_AN_UPDATE) ** -0.8, 1)
            move = gain * max(slope, -1) / windows[0].prior.degree
            path.append(min(max(path[-1] + move, -WIDEST), WIDEST))
        quarter = len(path) // 4
        if quarter >= WARM_UP:
            earlier, later = np.mean(path[-2 * quarter : -quarter]), np.mean(path[-quarter:])
            if abs(later - earlier) < SETTLED:
                break
    return math.exp(np.mean(path[-(len(path) // 4) :]))


def _kernel(window: Posterior) -> Langevin:
    """At the default step, whatever solver follows. A prior without a prox gets ULA."""
    smooth = window.prior.terms(window.shape) is not None
    return build_langevin(window, Recipe(task="denoise"), 1.0, smooth=smooth, chebyshev=False)
