"""Draws of z from exp(−g(z) − ‖z − centre‖² / 2ρ²). Register a potential to draw it exactly."""

from functools import singledispatch

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.kernels.analysis import mixture_gibbs
from bayesrestore.kernels.photons import draw_photon_light, redraw_negative
from bayesrestore.model import fourier
from bayesrestore.model.terms.base import Potential
from bayesrestore.model.terms.likelihood import Photons, Wall
from bayesrestore.model.terms.penalties import GroupNorm, Quadratic
from bayesrestore.solvers.base import white_noise


@singledispatch
def draw_split(
    potential: Potential, z: Array, centre: Array, rho: float, rng: np.random.Generator
) -> Array:
    """A new z, given the last one.

    For any potential, half the noise goes through the prox and half around it. Where g has
    curvature c the mean is exact, and the variance is high by a share (ρ²c)² / 4 at most. One
    P-MYULA step, the usual choice, moves a quarter as far and runs an eighth too hot at any ρ.
    """
    half = white_noise(rng, centre.shape)
    half *= rho / 2
    new = potential.prox(centre + half, rho**2)
    new += half
    return new


@draw_split.register
def _(potential: Wall, z: Array, centre: Array, rho: float, rng: np.random.Generator) -> Array:
    height = (centre - potential.level).astype(np.float32, copy=False)
    new = white_noise(rng, centre.shape)
    new *= rho
    new += height
    redraw_negative(height.ravel(), float(rho), rng, new.reshape(-1))
    return new + potential.level


@draw_split.register
def _(potential: Photons, z: Array, centre: Array, rho: float, rng: np.random.Generator) -> Array:
    new = np.empty(centre.shape, np.float32)
    draw_photon_light(centre.ravel(), float(rho), *potential.flat_arrays, rng, new.reshape(-1))
    return new


@draw_split.register
def _(potential: Quadratic, z: Array, centre: Array, rho: float, rng: np.random.Generator) -> Array:
    root = (1 + rho**2 * potential.precision) ** -0.5
    noise = rho * white_noise(rng, centre.shape)
    if np.ndim(root) == 0:
        return root * (root * centre + noise)
    spectrum = root * (root * fourier.forward(centre) + fourier.forward(noise))
    return fourier.inverse(spectrum, centre.shape)


@draw_split.register
def _(potential: GroupNorm, z: Array, centre: Array, rho: float, rng: np.random.Generator) -> Array:
    members, groups = z.shape
    new, uniform = white_noise(rng, (members + 1, groups)), rng.random((groups,), np.float32)
    weights = np.full(groups, potential.weights, np.float32)
    mixture_gibbs(z, centre, weights, np.float32(rho), new, uniform)
    return new[:members]
