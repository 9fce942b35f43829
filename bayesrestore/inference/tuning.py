"""The prior's weight from the observation alone, by marginal likelihood.

For a prior exp(-E(s·x)) the marginal likelihood of the scale s is stationary where the posterior
mean of x·∇E equals the number of pixels. Most of that sum is fluctuation, which says nothing about
s, so the plain fixed point crawls. As MacKay (1992) did for Gaussian priors, we cancel it and
compare what is left: the number of modes that the data determine, against the prior's pull on
the posterior mean.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import DivergenceError
from bayesrestore.inference.driver import Progress, stream
from bayesrestore.inference.workers import Workers
from bayesrestore.model.posterior import Posterior
from bayesrestore.solvers.kinetic.sampler import Kinetic, KineticState

ROUND_STEPS = 20
MOST_ROUNDS = 16
SETTLED = 0.04  # change in log scale
TUNING_PHASE = 2


class Visit(NamedTuple):
    """Time averages over one round of one chain, and where it ended."""

    mean: Array
    pull: Array  # the prior's gradient
    imbalance: float  # x · the likelihood's gradient
    blurred: Array
    misfit_gradient: Array


@dataclass
class _Walker:
    sampler: Kinetic
    state: KineticState
    rng: np.random.Generator

    def visit(self, steps: int, workers: Workers) -> Visit:
        posterior = self.sampler.posterior
        mean, pull, scratch = (np.zeros(posterior.shape, np.float32) for _ in range(3))
        looks = range(steps - 1, steps // 2 - 1, -4)
        imbalance = 0.0
        with np.errstate(all="ignore"):
            for step in range(steps):
                self.state = self.sampler.step(self.state, self.rng)
                workers.raise_if_cancelled()
                if step in looks:
                    x = self.state.x
                    posterior.prior.gradient(x, scratch)
                    mean += x
                    pull += scratch
                    blurred = posterior.blurred(posterior.image(x))
                    force = posterior.misfit_gradient(blurred)
                    imbalance += _dot(blurred, force)
        count = len(looks)
        return Visit(mean / count, pull / count, imbalance / count, blurred.copy(), force)


def estimate_scale(
    windows: Sequence[Posterior],
    key: tuple[int, ...],
    workers: Workers,
    progress: Progress,
    steps: int | None = None,
) -> float:
    """The factor s for which `prior.rescaled(s)` best explains these windows of one image.

    `steps` caps the length of each chain.
    """
    length = min(ROUND_STEPS, max((steps or math.inf) // 4, 4))
    rounds = int(min(MOST_ROUNDS, max((steps or math.inf) / length, 2)))
    walkers = []
    for place, window in enumerate(windows):
        sampler = Kinetic(window)
        rngs = (stream(*key, TUNING_PHASE, place, twin) for twin in range(2))
        walkers += [_Walker(sampler, sampler.init(), rng) for rng in rngs]

    path = [0.0]
    for done in range(rounds):
        visits = workers.map(lambda walker: walker.visit(int(length), workers), walkers)
        sums = np.sum([_evidence(w, *visits[2 * i : 2 * i + 2]) for i, w in enumerate(windows)], 0)
        if not np.isfinite(sums).all():
            raise DivergenceError("no weight could be estimated. Give --weight.")
        determined, pull = sums
        # The added 1 stops a featureless image from driving the scale to infinity at full speed.
        change = 0.6 * math.log((max(determined, 0) + 1) / (max(pull, 0) + 1))
        path.append(path[-1] + (min(max(change, -0.7), 0.7) if done else 0.0))
        progress((done + 1) / rounds)
        if done >= 4 and abs(path[-1] - path[-3]) < SETTLED:
            break
        for place, window in enumerate(windows):
            pair = walkers[2 * place : 2 * place + 2]
            old = pair[0].sampler
            old.adapt([walker.state for walker in pair], 0.0)
            sampler = Kinetic(replace(window, prior=window.prior.rescaled(math.exp(path[-1]))))
            for walker in pair:
                walker.sampler, walker.state = sampler, sampler.take_over(old, walker.state)
    return math.exp((path[-1] + path[-2]) / 2)


def _evidence(posterior: Posterior, first: Visit, second: Visit) -> tuple[float, float]:
    """The determined modes and the prior's pull, from two independent chains."""
    spread = first.blurred - second.blurred
    determined = _dot(spread, first.misfit_gradient - second.misfit_gradient) / 2
    # A wall pulls too, and only the likelihood feels their sum. That estimate is much the noisier.
    if posterior.nonnegative and _touches_wall(first.mean, second.mean):
        return determined, determined - (first.imbalance + second.imbalance) / 2
    return determined, (_dot(first.mean, second.pull) + _dot(second.mean, first.pull)) / 2


def _touches_wall(first: Array, second: Array) -> bool:
    spread = np.abs(first - second).mean()
    return bool(np.mean(np.minimum(first, second) < spread) > 0.1)


def _dot(a: Array, b: Array) -> float:
    return float((a * b).sum(dtype=np.float64))
