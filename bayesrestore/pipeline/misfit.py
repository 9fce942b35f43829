"""Do the data agree with the model? Under a true one, a draw's residuals are white noise."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model import fourier
from bayesrestore.model.noise import GaussianNoise, PoissonNoise
from bayesrestore.model.posterior import Posterior

OUTLIER_SDS = 6.0
BLOCK = 4
BROAD_EXCESS = 2.5
# A scene's power falls with frequency. A pair of stars comes nearest to this rise, at 2.2.
MOST_RISE = 2.5
RISE_SIDES = (96, 512)  # the least that has enough frequencies, and the most that is looked at
RINGS = 0.5 / 1.25 ** np.arange(11)[::-1]  # their edges, in cycles a pixel


class Misfit(NamedTuple):
    """Sums over observed pixels, so that tiles add up."""

    pixels: float
    squares: float
    square_variance: float  # of `squares`, under a true model
    neighbours: float  # products of adjacent residuals, averaged over the axes
    outliers: float
    observed_counts: float = 0.0
    predicted_counts: float = 0.0
    discounted: float = 0.0  # pixels whose model overstates the noise of some frequencies
    broad: float = 0.0  # squares of smoothed residuals, scaled so that white ones give `pixels`
    oversharpened: float = 0.0  # pixels of planes whose result has a rise that their data lack


def measure_misfit(
    posterior: Posterior,
    blurred: Array,
    mean: Array,
    blurred_mean: Array,
    core: Callable[[Any], Any],
) -> Misfit:
    """From one blurred draw, and the posterior mean before and after the blur."""
    noise = posterior.noise
    residual, seen = noise.residual(blurred), core(noise.seen)
    variance, outlier, counts = 2.0 * seen, OUTLIER_SDS, (0.0, 0.0)
    is_discounted = False
    if isinstance(noise, PoissonNoise):
        # Pearson's residuals have long tails at low rates.
        skew = core(np.maximum(noise.rate(blurred), noise.least_rate)) ** -0.5
        variance, outlier = variance + seen * skew**2, outlier + 6 * skew
        predicted = noise.rate(blurred_mean)
        counts = (_total(core(noise.counts)), _total(core(predicted)))
    elif isinstance(noise, GaussianNoise) and noise.whitening is not None:
        residual = fourier.filtered(residual, np.sqrt(noise.whitening))
        is_discounted = True
    residual = core(residual) * seen
    lines = [np.moveaxis(residual, axis, 0) for axis in range(1, residual.ndim)]
    return Misfit(
        _total(seen),
        _total(residual**2),
        _total(variance),
        sum(_total(line[1:] * line[:-1]) for line in lines) / len(lines),
        _total(np.abs(residual) > outlier),
        *counts,
        is_discounted * _total(seen),
        _broad_squares(residual) if is_discounted else 0.0,
        (_rise(core(mean)) > MOST_RISE * _rise(core(blurred_mean))) * _total(seen),
    )


def judge_misfit(parts: Sequence[Misfit], blurred: bool) -> tuple[dict[str, Any], list[str]]:
    """Figures for the report, and a warning for each contradiction."""
    total = Misfit(*np.sum(parts, axis=0).tolist())
    pixels = max(total.pixels, 1)
    chi_square = total.squares / pixels
    correlation = total.neighbours / max(total.squares, 1e-30)
    chance = 4 * math.sqrt(total.square_variance) / pixels
    suspects = "the noise level or the PSF" if blurred else "the noise level"
    warnings = []
    if chi_square > 1.25 + chance:
        warnings.append(
            f"The residuals are {math.sqrt(chi_square):.2g} times as large as the noise, so the "
            f"intervals are too narrow. Check {suspects}, and any --weight that you gave."
        )
    elif chi_square < 0.7 - chance and not total.discounted:
        warnings.append(
            f"The residuals are only {math.sqrt(chi_square):.2g} times as large as the noise, so "
            "the noise level is too high and the result too smooth. State a lower one."
        )
    if abs(correlation) > 0.1 + 4 / math.sqrt(pixels) and not total.discounted:
        cause = "the PSF is wrong or " if blurred else ""
        warnings.append(
            f"The residuals of neighbouring pixels are correlated ({correlation:+.2f}), so {cause}"
            "the noise is not what the model takes it for. Look for structure in figure.png."
        )
    if total.broad > (BROAD_EXCESS + 30 / math.sqrt(pixels)) * pixels:
        warnings.append(
            "The residuals hold broad structure, so the result lacks some faint light. Look at "
            f"figure.png, check {suspects}, and try a lower --weight."
        )
    if total.oversharpened > pixels / 3:
        warnings.append(
            "The result has more fine detail than coarse. Unless the scene is a fine, regular "
            "pattern, the PSF is wider than the true blur and the stripes are false. Try a "
            "narrower one, or --psf gaussian:auto."
        )
    if total.outliers > 2 + 2e-4 * pixels:
        warnings.append(
            f"{total.outliers:.0f} pixels lie over {OUTLIER_SDS:g} noise sd from the fit. Mask hot "
            f"pixels and cosmic rays{', and check the PSF' if blurred else ''}."
        )
    figures = {
        "consistent": not warnings,
        "chi_square": chi_square,
        "neighbour_correlation": correlation,
        "outliers": int(total.outliers),
    }
    if total.predicted_counts:
        figures |= {
            "observed_counts": total.observed_counts,
            "predicted_counts": total.predicted_counts,
        }
    return figures, warnings


def _rise(image: Array) -> float:
    """The most by which a plane's power rises from one ring of frequencies to a finer one."""
    if image.ndim != 3 or min(image.shape[1:]) < RISE_SIDES[0]:
        return 1.0
    plane = image[:, : RISE_SIDES[1], : RISE_SIDES[1]].mean(axis=0, keepdims=True)
    tapers = (np.minimum(2 * np.hanning(n), 1) for n in plane.shape[1:])
    power = np.abs(fourier.forward((plane - plane.mean()) * np.outer(*tapers))) ** 2
    ring = np.digitize(np.hypot(*fourier.frequencies(plane.shape)), RINGS).ravel()
    means = (np.bincount(ring, power.ravel()) / np.bincount(ring))[1:-1] + 1e-30
    return float(np.max(means / np.minimum.accumulate(means)))


def _broad_squares(residual: Array) -> float:
    """From sums over small blocks, which the finest frequencies do not reach."""
    for axis in range(1, residual.ndim)[-2:]:
        residual = np.add.reduceat(residual, range(0, residual.shape[axis], BLOCK), axis)
    return _total(residual**2)


def _total(values: Any) -> float:
    return float(values.sum(dtype=np.float64))
