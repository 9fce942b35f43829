"""How the noise variance of one image grows with its brightness: the photon transfer curve."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.calibration.patches import (
    GRAIN,
    MAD_TO_SD,
    Patches,
    cut_patches,
    finest_passed,
    patch_energies,
    patch_shape,
    weak_texture_noise,
)

_PATCHES = 16_000
_BINS = 10
_FEWEST_PIXELS = 250  # in a bin
_TOLERANCE = 0.08


class Line(NamedTuple):
    """variance = slope × (level − zero)"""

    slope: float
    zero: float
    slope_error: float = 0.0
    scatter: float = 0.0  # the typical relative misfit beyond the sampling error


@dataclass(frozen=True)
class VarianceCurve:
    """Points from dark to bright. Texture can raise a point but never lower it."""

    level: Array
    variance: Array
    ceiling: Array  # the variance before the scene's likely part was taken off
    error: Array  # relative
    texture: Array  # the coarser patterns' excess over the noise, in the calmest patches
    passed: float  # the share of the scene's finest texture that the blur lets through

    def predicted(self, line: Line) -> Array:
        return line.slope * (self.level - line.zero)

    def contradicts(self, line: Line) -> bool:
        """Whether the noise is clearly not what `line` says, whatever the scene."""
        expected, margin = self.predicted(line), _TOLERANCE + 3 * self.error
        # The few calmest patches of a small image are picked partly for their luck.
        too_quiet = np.count_nonzero(self.ceiling * (1 + margin + 2 * self.error) < expected)
        if too_quiet > self.level.size / 6 or (self.ceiling * (1.5 + 2 * margin) < expected).any():
            return True
        excess = self.variance / (1 + margin) - expected
        # Noise is white, so a point whose coarser patterns are much stronger proves nothing.
        is_white = self.passed * self.texture < self.variance
        if np.mean(excess > self.grain(line)) > 0.7 and is_white.any():
            return True
        # Only faint texture could pass for a steeper straight line over the whole range.
        fit = self.fit()
        is_steeper = fit.slope - 3 * fit.slope_error > (1 + _TOLERANCE) * line.slope
        is_clear = np.mean(excess > self.grain(line) / 8) > 0.25
        unexplained = (fit.slope - 4 * fit.slope_error - 1.2 * line.slope) * np.ptp(self.level)
        is_clear |= unexplained > self.grain(line)
        return bool(is_steeper and is_clear and is_white.any() and fit.scatter < 0.03)

    def grain(self, line: Line) -> float:
        """How much variance texture may have added to every point."""
        return self.passed * max(
            float(GRAIN * (self.level[-1] - line.zero)) ** 2, float(np.median(self.texture)) / 2
        )

    def fit(self, *, slope: float | None = None, zero: float | None = None) -> Line:
        """A robust line through the points, with its slope or its zero fixed if given."""
        if slope is None and zero is None and self.level.size == 1:
            # One point fixes no slope: take the line through 0, or else a hundred photons.
            level, variance = float(self.level[0]), float(self.variance[0])
            slope = variance / (level if level > 0 else 10 * variance**0.5)
            return Line(slope, level - variance / slope, slope)
        origin = self.level.mean() if zero is None else zero
        x = self.level - origin
        target = self.variance - (slope or 0) * x
        columns = ([x] if slope is None else []) + ([np.ones_like(x)] if zero is None else [])
        design = np.stack(columns, 1)
        tolerance = np.hypot(self.error, 0.02)
        expected, trust = self.variance, np.ones_like(x)
        for _ in range(15):
            weights = trust / (tolerance * expected)
            scale = np.maximum(np.linalg.norm(design * weights[:, None], axis=0), 1e-300)
            inverse = np.linalg.pinv(design * weights[:, None] / scale) / scale[:, None]
            solution = inverse @ (target * weights)
            expected = np.maximum(design @ solution + (slope or 0) * x, self.variance / 2)
            misfit = (self.variance / expected - 1) / tolerance
            trust = 1 / np.hypot(1, misfit / np.where(misfit > 0, 1.5, 3))
        spread = max(1.0, MAD_TO_SD * float(np.median(abs(misfit))))
        error = 0.0 if slope else spread * float(np.linalg.norm(inverse[0]))
        # A curve that does not rise gets the steepest slope that would go unnoticed.
        slope = slope or max(float(solution[0]), error)
        zero = float(origin - solution[-1] / slope) if zero is None else zero
        return Line(slope, zero, error, (spread - 1) * float(np.median(tolerance)))


def measure_curve(values: Array, psf: Array | None) -> VarianceCurve | None:
    """The curve of one channel without axes of length 1; None if it has too few noisy pixels."""
    shape = patch_shape(values.shape)
    # Smaller patches fit between scattered holes.
    for sides in (shape, *(tuple(min(n, side) for n in shape) for side in (4, 2))):
        patches = cut_patches(values, sides, _PATCHES)
        usable = np.isfinite(patches.rows).all(1)
        if usable.mean() > 0.2:
            break
    highest, lowest = patches.rows.max(1), patches.rows.min(1)
    clipped = highest == highest.max(where=usable, initial=-np.inf)
    usable &= highest > lowest
    # Among a few counts the highest is an ordinary value, and dropping it would hide noise.
    if np.unique(highest[usable]).size >= 8 and clipped.mean() < 0.8:
        usable &= ~clipped
    fewest = _FEWEST_PIXELS * patches.overlap / patches.rows.shape[1]
    if np.count_nonzero(usable) < fewest or min(sides) < 2:
        return None
    energies = patch_energies(patches.rows[usable], sides, psf)
    bins = _level_bins(_surrounding_level(patches, max(sides))[usable], fewest)
    points = (weak_texture_noise(energies.subset(bins == b), patches.overlap) for b in set(bins))
    rounding = 1e-12 * (highest[usable].max() - lowest[usable].min()) ** 2
    noisy = sorted((p for p in points if p.variance > rounding), key=lambda point: point.level)
    if not noisy:
        return None
    variance, ceiling, error, level, texture = np.array(noisy).T
    texture = np.maximum(texture - variance, 0)
    return VarianceCurve(level, variance, ceiling, error, texture, finest_passed(psf))


def _surrounding_level(patches: Patches, side: int) -> Array:
    """Each patch's mean, pooled with those neighbours' that agree with it within their noise.

    Binning by a patch's own mean would sort by read noise too, and flatten the curve.
    """
    own = patches.rows.mean(1).reshape(patches.grid)
    error = patches.rows.std(1).reshape(patches.grid) / np.sqrt(patches.rows.shape[1])
    total, count = own.copy(), np.ones(own.shape)
    for axis, size in enumerate(own.shape):
        for sign in (-1, 1):
            places = np.arange(size) + sign * -(-side // patches.stride)
            other = own.take(places, axis, mode="clip")
            agrees = abs(other - own) < 6 * error
            total += np.where(agrees, other, 0)
            count += agrees
    return (total / count).ravel()


def _level_bins(level: Array, fewest: float) -> Array:
    """Bins both of equal counts and of equal width, so that a few bright objects get their own."""
    ordered = np.sort(level)
    shares = np.linspace(0, 1, _BINS, endpoint=False)[1:]
    span = ordered[-1] - ordered[0]
    # The nudge keeps equal levels in one bin, whatever their round-off.
    candidates = np.r_[np.quantile(ordered, shares), ordered[0] + shares * span] + 1e-7 * span
    edges, taken = [], 0
    for edge in np.sort(candidates):
        count = int(np.searchsorted(ordered, edge))
        if min(count - taken, level.size - count) >= fewest:
            edges.append(edge)
            taken = count
    return np.searchsorted(edges, level).astype(float)
