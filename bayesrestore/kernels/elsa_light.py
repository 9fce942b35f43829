"""The light of point sources on a periodic (z, y, x) grid, and the likelihood under it.

A source is one row of numbers. Its place along each axis is pixel × phases + phase, where the
phases divide a pixel evenly.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array
from bayesrestore.kernels.jit import kernel

Triple = tuple[int, int, int]
Pixels = NDArray[np.uint32]

RUNG, MIXING, FLUX, COLUMNS = 3, 4, 5, 6  # the place comes first
LEAST_RATE = 1e-9


class Stamps(NamedTuple):
    """The PSF, shifted to each phase."""

    table: Array  # (phase, pixel), both flattened
    phases: Triple
    size: Triple  # of one stamp; no larger than the grid
    grid: Triple


class Data(NamedTuple):
    """A Gaussian likelihood of the residual, and what corrects it. All arrays are flat."""

    weight: Array
    counts: Array  # photons, whose rate is counts - exposure × residual
    exposure: Array  # zero where the noise is not Poisson
    censored_sd: Array  # zero unless saturated, where the residual is from the saturation level


@kernel
def cover(stamps: Stamps, sources: Array, j: int, pixels: Pixels) -> int:
    """Fill `pixels` with the flat indices under source j, and return the number of its stamp."""
    (pz, py, px), (nz, ny, nx), grid = stamps.phases, stamps.size, stamps.grid
    z, y, x = int(sources[j, 0]), int(sources[j, 1]), int(sources[j, 2])
    number = (z % pz * py + y % py) * px + x % px
    z = (z // pz - nz // 2) % grid[0]
    top = (y // py - ny // 2) % grid[1]
    left = (x // px - nx // 2) % grid[2]
    unwrapped, at = grid[2] - left, 0
    for _ in range(nz):
        y = top
        for _ in range(ny):
            first = (z * grid[1] + y) * grid[2] + left
            for i in range(nx):
                pixels[np.uint64(at + i)] = first + i - (grid[2] if i >= unwrapped else 0)
            at += nx
            y = y + 1 if y + 1 < grid[1] else 0
        z = z + 1 if z + 1 < grid[0] else 0
    return number


@kernel
def add_light(stamps: Stamps, sources: Array, factor: float, image: Array, pixels: Pixels) -> None:
    """Add `factor` times the sources' light to a flat image. `pixels` is scratch space."""
    table = stamps.table
    for j in range(len(sources)):
        number, flux = cover(stamps, sources, j, pixels), factor * sources[j, FLUX]
        for i in range(len(pixels)):
            image[pixels[i]] += flux * table[number, i]


@kernel
def collect_excess(
    stamps: Stamps, sources: Array, data: Data, residual: Array, added: Array, pixels: Pixels
) -> float:
    """How much more `added` light has raised the true potential than the Gaussian one.

    `residual` has that light taken out. The sum is over the pixels under the sources, where
    `added` is cleared so that none counts twice.
    """
    weight, counts, exposure, censored_sd = data
    total = 0.0
    for j in range(len(sources)):
        cover(stamps, sources, j, pixels)
        for i in pixels:
            if added[i] != 0 and (exposure[i] > 0 or censored_sd[i] > 0):
                before, after = residual[i] + added[i], residual[i]
                total += _rise(counts[i], exposure[i], censored_sd[i], before, after)
                total -= weight[i] * (after - before) * (after + before) / 2
            added[i] = 0
    return total


@kernel
def cost_of_lift(data: Data, residual: Array, lift: float) -> tuple[float, float, float]:
    """The rise of the true potential if `lift` were added to the whole image.

    Also its slope and curvature there, leaving out saturated pixels.
    """
    weight, counts, exposure, censored_sd = data
    rise = slope = curvature = 0.0
    for i in range(len(residual)):
        before, after = residual[i], residual[i] - lift
        if exposure[i] > 0 or censored_sd[i] > 0:
            if lift != 0:
                rise += _rise(counts[i], exposure[i], censored_sd[i], before, after)
            share = exposure[i] / max(counts[i] - exposure[i] * after, LEAST_RATE)
            slope += exposure[i] - counts[i] * share
            curvature += counts[i] * share * share
        else:
            rise += weight[i] * lift * (lift / 2 - before)
            slope -= weight[i] * after
            curvature += weight[i]
    return rise, slope, curvature


@kernel
def _rise(counts: float, exposure: float, sd: float, before: float, after: float) -> float:
    """Of a saturated or Poisson pixel's potential, from one residual to another."""
    if sd > 0:
        return _log_normal_cdf(-before / sd) - _log_normal_cdf(-after / sd)
    old = max(counts - exposure * before, LEAST_RATE)
    new = max(counts - exposure * after, LEAST_RATE)
    return new - old - (counts * math.log(new / old) if counts > 0 else 0.0)


@kernel
def _log_normal_cdf(t: float) -> float:
    if t < -30:  # erfc would underflow
        return -t * t / 2 - math.log(-t * math.sqrt(2 * math.pi))
    return math.log(math.erfc(-t / math.sqrt(2)) / 2)
