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
    pull: Array  # the prior's gradient, with the wall's if there is one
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
        speed = self.sampler.dynamics.mobility.diagonal
        with np.errstate(all="ignore"):
            for step in range(steps):
                self.state = self.sampler.step(self.state, self.rng)
                workers.raise_if_cancelled()
                if step in looks:
                    x = self.state.x
                    posterior.prior.gradient(x, scratch)
                    mean += x
                    pull += scratch
                    if posterior.nonnegative and speed is not None:
                        pull -= _wall_force(x, 2 * np.sqrt(speed))
            blurred = posterior.blurred(posterior.image(self.state.x)).copy()
            force = posterior.misfit_gradient(blurred)
        return Visit(mean / len(looks), pull / len(looks), blurred, force)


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

    path, stride = [0.0], 0.7
    for done in range(rounds):
        visits = workers.map(lambda walker: walker.visit(int(length), workers), walkers)
        sums = np.sum(list(map(_evidence, visits[::2], visits[1::2])), 0)
        if not np.isfinite(sums).all():
            raise DivergenceError("no weight could be estimated. Give --weight.")
        determined, pull = sums
        # The added 1 stops a featureless image from driving the scale to infinity at full speed.
        change = 0.6 * math.log((max(determined, 0) + 1) / (max(pull, 0) + 1))
        if done and change * (path[-1] - path[-2]) < 0:  # it overshot
            stride *= 0.6
        path.append(path[-1] + (min(max(change, -stride), stride) if done else 0.0))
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


def _evidence(first: Visit, second: Visit) -> tuple[float, float]:
    """The determined modes and the prior's pull, from two independent chains."""
    spread = first.blurred - second.blurred
    determined = _dot(spread, first.misfit_gradient - second.misfit_gradient) / 2
    return determined, (_dot(first.mean, second.pull) + _dot(second.mean, first.pull)) / 2


def _wall_force(x: Array, width: Array) -> Array:
    """A wall at zero pushes with the density there, which this estimates free of its slope."""
    return np.where(x < width, (4 - 6 * x / width) / width, 0)


def _dot(a: Array, b: Array) -> float:
    return float((a * b).sum(dtype=np.float64))
