"""The sky's level given the sources, under a flat prior."""

import math

import numpy as np

from bayesrestore.kernels.elsa_light import Data, cost_of_lift
from bayesrestore.solvers.elsa.state import SpikeState

LEAST_CURVATURE = 1e-12


def draw_sky(state: SpikeState, data: Data, positive: bool, rng: np.random.Generator) -> None:
    """Propose from the Gaussian of one Newton step, which is exact for Gaussian noise."""
    _, centre, precision = _newton(state, data, 0.0)
    noise = rng.standard_normal()
    lift = centre + noise / math.sqrt(precision)
    if positive and state.sky + lift <= 0:
        return
    rise, back, its_precision = _newton(state, data, lift)
    odds = noise**2 - its_precision * (lift + back) ** 2 + math.log(its_precision / precision)
    if rng.exponential() > rise - odds / 2:
        _lift(state, lift)


def rescale_sky(state: SpikeState, data: Data, rng: np.random.Generator) -> None:
    """A step in proportion, for a sky so near zero that the Gaussian is a poor guide."""
    growth = 1.5 * rng.standard_normal()
    lift = state.sky * math.expm1(growth)
    if rng.exponential() > cost_of_lift(data, state.residual, lift)[0] - growth:
        _lift(state, lift)


def settle_sky(state: SpikeState, data: Data, positive: bool) -> None:
    """One step towards the most likely level."""
    lift = _newton(state, data, 0.0)[1]
    least = 0.1 / max(data.exposure.sum(), data.weight.sum())
    _lift(state, max(lift, max(state.sky / 3, least) - state.sky) if positive else lift)


def _newton(state: SpikeState, data: Data, lift: float) -> tuple[float, float, float]:
    """The potential's rise with `lift`, and the Newton step and the curvature from there."""
    rise, slope, curvature = cost_of_lift(data, state.residual, lift)
    curvature = max(curvature, LEAST_CURVATURE)
    return rise, -slope / curvature, curvature


def _lift(state: SpikeState, lift: float) -> None:
    state.sky += lift
    state.residual -= lift
