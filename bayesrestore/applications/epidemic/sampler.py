"""The exact sampler of the renewal model, and its variant that also learns the weights."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesrestore.applications.epidemic.kernels import sweep
from bayesrestore.applications.epidemic.mode import find_mode
from bayesrestore.applications.epidemic.model import STENCIL_SCALE, Renewal
from bayesrestore.arrays import Array
from bayesrestore.solvers.base import Sampler

# Exponential priors on the two weights. They matter only where the data would send a weight to
# infinity: an R without bends, or counts without reporting errors.
USUAL_LEAST_BEND = 1e-3  # a second difference of R
USUAL_LEAST_SHARE = 1e-2


@dataclass
class RenewalState:
    x: Array  # rows R and I


@dataclass(frozen=True)
class RenewalGibbs(Sampler[RenewalState]):
    model: Renewal

    patience: ClassVar[int] = 1000

    def init(self) -> RenewalState:
        return RenewalState(np.array(find_mode(self.model, final_barrier=1.0)))

    def step(self, state: RenewalState, rng: np.random.Generator) -> RenewalState:
        model = self.model
        days = model.counts, model.recent, model.seen
        sweep(state.x[0], state.x[1], *days, model.bend_weight, model.outlier_weights, rng)
        return state


@dataclass
class WeightState:
    x: Array  # the logs of λ_R and of the outlier share
    path: Array  # rows R and I


@dataclass(frozen=True)
class WeightGibbs(Sampler[WeightState]):
    """Given R and I, each weight has a Gamma distribution."""

    model: Renewal  # with the weights to start from, or to keep
    learns_smoothness: bool
    learns_share: bool

    def init(self) -> WeightState:
        model = self.model
        share = 1 / (model.outlier_weights * model.error_scale).mean()
        return WeightState(np.log([model.smoothness, share]), RenewalGibbs(model).init().x)

    def step(self, state: WeightState, rng: np.random.Generator) -> WeightState:
        model, (r, intensity) = self.model, state.path
        smoothness, share = np.exp(state.x)
        scale = model.error_scale
        weights = 1 / (share * scale) if self.learns_share else model.outlier_weights
        days = model.counts, model.recent, model.seen
        sweep(r, intensity, *days, STENCIL_SCALE * smoothness, weights, rng)
        if self.learns_smoothness:
            bends = np.abs(np.diff(r, 2)).sum() + USUAL_LEAST_BEND
            state.x[0] = np.log(rng.gamma(len(r) - 1) / bends / STENCIL_SCALE)
        if self.learns_share:
            errors = (np.abs(intensity - r * model.recent) / scale)[model.seen]
            state.x[1] = np.log((errors.sum() + USUAL_LEAST_SHARE) / rng.gamma(len(errors) + 1))
        return state
