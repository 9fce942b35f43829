"""Reverse diffusion, written for x + sξ at falling noise levels s."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.denoisers.base import Denoiser
from bayesrestore.solvers.base import white_noise

# From x at one level to x at the next.
Move = Callable[[Array, float, float], Array]
# Where a level sits in the slice of variance that it stands for. Just under half-way keeps the
# error lowest, over all prior variances, when there are few slices.
PLACE = 0.42


def descend(x: Array, levels: Sequence[float], move: Move) -> Array:
    for level, lower in pairwise(levels):
        x = move(x, level, lower)
    return x


def spaced_levels(top: float, bottom: float, count: int) -> list[float]:
    """Even in s^(1/7) (Karras et al., 2022), and then zero."""
    return [*(np.linspace(top ** (1 / 7), bottom ** (1 / 7), count) ** 7).tolist(), 0.0]


def ancestral(
    x: Array, clean: Array, level: float, lower: float, rng: np.random.Generator
) -> Array:
    """A draw at the level `lower`, given x at `level` and the image without noise."""
    kept = (lower / level) ** 2
    moved = white_noise(rng, x.shape)
    moved *= lower * math.sqrt(1 - kept)
    moved += clean
    moved += kept * (x - clean)
    return moved


def draw_clean(
    denoiser: Denoiser, x: Array, rho: float, calls: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The mean of z given x = z + ρξ, and a draw by reverse diffusion from exactly ρ.

    The denoised images along a run form a martingale that ends at z. A coarse run skips some of
    their variance, so each increment is scaled to stand for a whole slice of [0, ρ²]. For a
    Gaussian prior the mean is then exact, and the variance is a quadrature of the exact one.
    """
    edges = (np.linspace(rho, 0, calls) ** 2).tolist()
    slices = {math.sqrt(low + PLACE * (high - low)): high - low for high, low in pairwise(edges)}
    mean = clean = denoiser(x, rho)
    z = clean.copy()

    def move(x: Array, level: float, lower: float) -> Array:
        nonlocal clean, z
        x = ancestral(x, clean, level, lower, rng)
        before, clean = clean, denoiser(x, lower)
        z += math.sqrt(slices[lower] / (lower**2 * (1 - (lower / level) ** 2))) * (clean - before)
        return x

    descend(x, [rho, *slices], move)
    return mean, z
