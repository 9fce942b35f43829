"""The maximum a posteriori, by an interior-point method with five-diagonal Newton steps.

First-order methods need some 10⁵ iterations on this potential. Here each |·| and each bound gets
a logarithmic barrier of weight μ, and μ falls until the gap to the optimum is negligible.
"""

import numpy as np

from bayesrestore.applications.epidemic.kernels import solve_banded
from bayesrestore.applications.epidemic.model import Renewal
from bayesrestore.arrays import Array

FINAL_BARRIER = 1e-7  # the potential ends within 6 μ a day of its minimum


def find_mode(model: Renewal, final_barrier: float = FINAL_BARRIER) -> tuple[Array, Array]:
    """R and I. With a barrier of 1 the result lies amid the posterior's draws instead."""
    r = np.full(len(model.counts), (model.counts.sum() + 1) / model.recent[model.seen].sum())
    intensity = model.counts + 1
    barrier = max(float(model.counts.max()), 1.0)
    while True:
        for _ in range(50):
            dr, di, decrement = _newton_step(model, r, intensity, barrier)
            if not decrement > 1e-3 * barrier:
                break
            before, length = _potential(model, r, intensity, barrier), 1.0
            while length > 1e-9:
                after = _potential(model, r + length * dr, intensity + length * di, barrier)
                if after <= before - 0.1 * length * decrement:
                    break
                length /= 2
            else:
                break  # rounding hides any further gain
            r, intensity = r + length * dr, intensity + length * di
        if barrier <= final_barrier:
            return r, intensity
        barrier = max(barrier / 5, final_barrier)


def _soft_size(x: Array, weight: Array | float, barrier: float) -> tuple[Array, Array, Array]:
    """min over s of weight·s − μ log(s² − x²), with its first two derivatives."""
    root = np.hypot(barrier, weight * x)
    share = weight**2 / (barrier + root)
    return root - barrier * np.log(barrier + root), share * x, share * barrier / root


def _potential(model: Renewal, r: Array, intensity: Array, barrier: float) -> float:
    if not (r.min() > 0 and intensity.min() > 0):
        return np.inf
    errors = _soft_size(intensity - r * model.recent, model.outlier_weights, barrier)[0]
    bends = _soft_size(np.diff(r, 2), model.bend_weight, barrier)[0]
    # As a deviance, which keeps the sum small and so its last digits meaningful.
    counts = model.counts + barrier
    misfit = intensity - counts - counts * np.log(intensity / counts)
    return (misfit + errors)[model.seen].sum() + bends.sum() - barrier * np.log(r).sum()


def _newton_step(
    model: Renewal, r: Array, intensity: Array, barrier: float
) -> tuple[Array, Array, float]:
    """I is eliminated day by day, which leaves a banded system for R."""
    recent, seen, counts = model.recent, model.seen, model.counts + barrier
    _, slope, curve = _soft_size(intensity - r * recent, model.outlier_weights, barrier)
    slope, curve = slope * seen, curve * seen
    _, bend_slope, bend_curve = _soft_size(np.diff(r, 2), model.bend_weight, barrier)
    slope_r = np.convolve(bend_slope, [1, -2, 1]) - recent * slope - barrier / r
    slope_i, poisson = (1 - counts / intensity) * seen + slope, counts / intensity**2
    follow = curve / (curve + poisson)
    bands = np.array([np.convolve(bend_curve, row) for row in ([1, 4, 1], [-2, -2, 0], [1, 0, 0])])
    bands[0] += recent**2 * follow * poisson + barrier / r**2
    dr = -slope_r - recent * follow * slope_i
    solve_banded(bands, dr, len(r))
    di = follow * recent * dr - slope_i / (curve + poisson)
    return dr, di, -float(slope_r @ dr + slope_i @ di)
