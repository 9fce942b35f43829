"""Split small patches into a part that shows the scene and a part that shows only noise.

The two parts are projections on orthogonal sets of patterns, so under white Gaussian noise they
are independent: choosing patches by their texture does not bias the noise found in them
(Ponomarenko et al., 2007).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesrestore.arrays import Array, Mask, Shape

MAD_TO_SD = 1.4826  # of a Gaussian
_SIDES = {1: 24, 2: 8, 3: 4}
GRAIN = 0.025  # of the brightest level: the finest texture that a sharp scene may have everywhere


class Patches(NamedTuple):
    rows: Array
    overlap: float  # how many patches share a pixel, on average
    grid: Shape
    stride: int


class PatchEnergies(NamedTuple):
    """Mean squares, one for each patch, in the patterns that the scene excites most and least."""

    level: Array
    texture: Array
    noise: Array
    leak: Array  # an unbiased but noisier guess at the scene's part of `noise`
    noise_modes: int
    leak_spread: float  # the sd of `leak` over that of `noise`

    def subset(self, rows: Mask) -> "PatchEnergies":
        level, texture, noise, leak = (
            column[rows] for column in (self.level, self.texture, self.noise, self.leak)
        )
        return self._replace(level=level, texture=texture, noise=noise, leak=leak)


class NoiseLevel(NamedTuple):
    variance: float
    ceiling: float  # before the scene's likely part was taken off
    relative_error: float
    level: float  # the mean value of the patches that it was measured on
    texture: float  # and their mean square in the coarser patterns


def squeezed(values: Array, psf: Array | None) -> tuple[Array, Array | None]:
    """Drop axes of length 1, make missing pixels NaN, and give the PSF the same axes."""
    values = np.asarray(values)
    if psf is not None:
        psf = psf.reshape((1,) * (values.ndim - psf.ndim) + psf.shape)
        psf = psf.sum(tuple(range(psf.ndim - values.ndim)))
        psf = np.atleast_1d(psf.sum(tuple(a for a, n in enumerate(values.shape) if n == 1)))
    if np.isinf(values).any():
        values = np.where(np.isinf(values), np.nan, values)
    return np.atleast_1d(values.squeeze()), psf


def subsample(values: Array, limit: int = 2**16) -> Array:
    """Up to about `limit` of the finite values, on a grid that treats all axes alike."""
    stride = _stride(values.shape, limit)
    sample = values[(slice(None, None, stride),) * values.ndim].astype(float)
    return sample[np.isfinite(sample)]


def patch_shape(shape: Shape) -> Shape:
    return tuple(min(_SIDES[len(shape)], max(2, n // 2), n) for n in shape)


def cut_patches(values: Array, shape: Shape, limit: int) -> Patches:
    """Up to `limit` patches, on a grid that treats all axes alike."""
    windows = sliding_window_view(values, shape)
    stride = _stride(windows.shape[: values.ndim], limit)
    patches = windows[(slice(None, None, stride),) * values.ndim]
    rows = np.asarray(patches, float, order="C").reshape(-1, math.prod(shape))
    return Patches(rows, max(1.0, rows.size / values.size), patches.shape[: values.ndim], stride)


def _stride(shape: Shape, limit: int) -> int:
    stride = max(1, int((math.prod(shape) / limit) ** (1 / len(shape))))
    while math.prod(-(-n // stride) for n in shape) > limit:
        stride += 1
    return stride


def patch_energies(patches: Array, shape: Shape, psf: Array | None) -> PatchEnergies:
    power, patterns = _scene_patterns(shape, psf)
    # The margin keeps patterns of equal power together, whose basis is arbitrary.
    quiet = power <= max(power[(power.size - 1) // 3] * (1 + 1e-6), 1e-5 * power[-1])
    level = patches.mean(1)
    squares = np.square((patches - level[:, None]) @ patterns)
    # Ramps and other broad shapes say little about the finest detail.
    textured = ~quiet & (power < 0.2 * power[-1])
    textured = textured if textured.any() else ~quiet
    texture, noise = (squares @ (modes / max(modes.sum(), 1)) for modes in (textured, quiet))
    # The slope of energy against expected power, over the quiet patterns.
    trend = np.where(quiet, power / power[quiet].mean() - 1, 0)
    slope = trend / max(trend @ trend, 1e-3)
    spread = math.sqrt(slope @ slope * quiet.sum())
    return PatchEnergies(level, texture, noise, squares @ slope, int(quiet.sum()), spread)


def weak_texture_noise(energies: PatchEnergies, overlap: float) -> NoiseLevel:
    """Take in ever more textured patches for as long as the noise found in them does not rise."""
    order = np.argsort(energies.texture, kind="stable")
    running = np.cumsum(energies.noise[order]) / np.arange(1, order.size + 1)
    # Patches that overlap share their noise, but in different patterns.
    modes_per_patch = energies.noise_modes / max(1.0, overlap / 2)
    fewest = min(order.size, max(order.size / 50, 600 / modes_per_patch))
    ceiling, kept = math.inf, 0
    for count in np.geomspace(fewest, order.size, 12).round().astype(int):
        if running[count - 1] > ceiling:
            break
        kept, error = count, math.sqrt(2 / (count * modes_per_patch))
        ceiling = min(ceiling, running[count - 1] * (1 + 2 * error))
    chosen, total = order[:kept], float(running[kept - 1])
    scene = max(0, energies.leak[chosen].mean() - 2 * error * total * energies.leak_spread)
    variance = total * math.exp(-scene / total) if scene else total
    level, texture = (float(column[chosen].mean()) for column in (energies.level, energies.texture))
    return NoiseLevel(variance, total, error, level, texture)


def _scene_patterns(shape: Shape, psf: Array | None) -> tuple[Array, Array]:
    """Principal components, weakest first, of a blurred scene with a power-law spectrum."""
    grid = (32 if len(shape) == 3 else 64,) * len(shape)
    frequencies = np.meshgrid(*(np.fft.fftfreq(n) for n in grid), indexing="ij", sparse=True)
    laplacian = sum(np.sin(np.pi * f) ** 2 for f in frequencies)
    spectrum = (laplacian + 1e-3) ** -((len(shape) + 1) / 2)
    if psf is not None:
        spectrum = spectrum * abs(np.fft.fftn(wrapped(psf, grid))) ** 2
    covariance = np.fft.ifftn(spectrum).real
    positions = np.indices(shape).reshape(len(shape), -1)
    matrix = covariance[tuple(positions[:, :, None] - positions[:, None, :])]
    size = len(matrix)
    zero_mean = np.linalg.qr(np.eye(size)[:, 1:] - 1 / size)[0]
    power, patterns = np.linalg.eigh(zero_mean.T @ matrix @ zero_mean)
    return power, zero_mean @ patterns


def finest_passed(psf: Array | None) -> float:
    """The power that `psf` passes at the third of all frequencies that it suppresses most."""
    if psf is None:
        return 1.0
    power = abs(np.fft.fftn(wrapped(psf, (16,) * psf.ndim))) ** 2
    return float(np.quantile(power, 1 / 3))


def wrapped(kernel: Array, shape: Shape) -> Array:
    """`kernel` on a periodic grid, with its origin moved from size // 2 to index 0."""
    indices = [(np.arange(k) - k // 2) % n for k, n in zip(kernel.shape, shape, strict=True)]
    flat = np.ravel_multi_index(np.ix_(*indices), shape)
    sums = np.bincount(flat.ravel(), kernel.ravel(), math.prod(shape))
    return np.asarray(sums, float).reshape(shape)


def chi_square_quantile(normal_quantile: float, modes: Array | float) -> Array:
    """A quantile of the mean of `modes` squared normals (Wilson and Hilferty, 1931)."""
    spread = 2 / (9 * np.asarray(modes, float))
    return np.maximum(1 - spread + normal_quantile * np.sqrt(spread), 0.05) ** 3


def value_step(sample: Array) -> float:
    """The spacing of the lattice that the values lie on, or 0 if there is none."""
    levels = np.unique(sample)
    if levels.size < 2:
        return 0.0
    gaps = np.diff(levels)
    # Two or three levels always look like a coarse lattice.
    if levels.size >= 5 and gaps.min() > 1e-6 * (levels[-1] - levels[0]):
        steps = gaps / gaps.min()
        if np.mean(abs(steps - np.rint(steps)) < 0.02) > 0.99 and np.mean(steps < 1.5) > 0.3:
            return float(gaps[steps < 1.5].mean())
    return 1.0 if (levels == np.rint(levels)).all() else 0.0
