"""An image's power spectrum, averaged over tapered tiles (Welch, 1967)."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from bayesrestore.arrays import Array, Mask, Shape
from bayesrestore.calibration.patches import wrapped

_TILE = 128
_SMALLEST = 32
_MAX_TILES = 256
_MAX_MISSING = 0.1


@dataclass(frozen=True)
class Periodogram:
    """Arrays hold the frequencies in `used`, a mask on the half grid of a tile of `shape`."""

    shape: Shape
    unit: float  # values were divided by this
    half_grid: Array
    used: Mask
    power: Array  # white noise has its variance as power
    weight: Array  # how many independent complex amplitudes each entry is worth
    design: Array  # the log of a scene's power is linear in these columns
    floor: float
    taper_correlation: Array

    def transfer(self, kernel: Array) -> Array:
        """The power that `kernel` passes, smeared as the taper smears the image's."""
        power = abs(np.fft.rfft2(wrapped(kernel, self.shape))) ** 2
        smeared = np.fft.rfft2(np.fft.irfft2(power, self.shape) * self.taper_correlation).real
        return np.maximum(smeared[self.used], 1e-12)

    def cepstrum(self) -> Array:
        return np.fft.irfft2(np.log(self.half_grid), self.shape)


def periodogram(values: Array) -> Periodogram | None:
    """Over the last two axes. None if the image is too small, constant or full of holes."""
    if values.ndim < 2 or min(values.shape[-2:]) < _SMALLEST:
        return None
    shape = tuple(min(n, _TILE) for n in values.shape[-2:])
    planes = values.reshape(-1, *values.shape[-2:])
    starts = [
        np.linspace(0, n - t, min(math.ceil(3 * (n - t) / t) + 1, 16)).round().astype(int)
        for n, t in zip(values.shape[-2:], shape, strict=True)
    ]
    planes = planes[:: math.ceil(len(planes) * starts[0].size * starts[1].size / _MAX_TILES)]
    tiles = [
        plane[top : top + shape[0], left : left + shape[1]].astype(float)
        for plane, top, left in itertools.product(planes, *starts)
    ]
    tiles = [_filled(tile) for tile in tiles if np.mean(~np.isfinite(tile)) <= _MAX_MISSING]
    unit = float(np.mean([np.ptp(tile) for tile in tiles])) if tiles else 0.0
    if unit == 0:
        return None
    taper = np.outer(*(np.sin(np.pi * (np.arange(n) + 0.5) / n) ** 2 for n in shape))
    taper /= np.linalg.norm(taper)
    spectra = (np.fft.rfft2((t - np.average(t, weights=taper)) / unit * taper) for t in tiles)
    half_grid = np.mean([abs(spectrum) ** 2 for spectrum in spectra], 0) + 1e-18

    rows, columns = np.meshgrid(np.fft.fftfreq(shape[0]), np.fft.rfftfreq(shape[1]), indexing="ij")
    frequency, angle = np.hypot(rows, columns), np.arctan2(rows, columns)
    used = frequency > 3 / min(shape)
    # Aliasing flattens a sharp scene's spectrum toward the edge, as the sine does.
    radial = np.log(np.hypot(np.sin(np.pi * rows), np.sin(np.pi * columns))[used])
    waves = [wave(n * angle[used]) for n in (2, 4) for wave in (np.cos, np.sin)]
    design = np.column_stack([np.ones_like(radial), radial, *waves])
    # Mirror images stand twice in the first and last columns, and the taper wastes half the data.
    repeats = np.where((columns == 0) | (columns == 0.5), 2, 1)[used]
    tiles_worth = min(len(tiles), planes.size / taper.size) / 2
    correlation = np.fft.irfft2(abs(np.fft.rfft2(taper)) ** 2, shape)
    power = half_grid[used]
    floor = float(np.quantile(power, 0.2))
    return Periodogram(
        shape, unit, half_grid, used, power, tiles_worth / repeats, design, floor, correlation
    )


def _filled(tile: Array) -> Array:
    """Missing pixels relax toward their neighbours, so that they add no sharp edges."""
    missing = ~np.isfinite(tile)
    if missing.any():
        tile[missing] = tile[~missing].mean()
        for _ in range(40):
            wide = np.pad(tile, 1, "edge")
            around = wide[2:, 1:-1] + wide[:-2, 1:-1] + wide[1:-1, 2:] + wide[1:-1, :-2]
            tile[missing] = around[missing] / 4
    return tile
