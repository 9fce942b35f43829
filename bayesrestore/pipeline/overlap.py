"""How far beyond its core a tile must see for its edge not to matter."""

import math
from dataclasses import replace

import numpy as np
from ducc0 import fft

from bayesrestore.arrays import Array
from bayesrestore.model import fourier
from bayesrestore.pipeline.grid import light_radius
from bayesrestore.pipeline.model import Model
from bayesrestore.pipeline.observation import Observation

# The share of a seam pixel's variance that the data beyond the window may explain. At the
# default ESS, the means of two seeds differ by 0.03 of that variance in mean square.
TOLERANCE = 0.002
GRID = 512
TEXTURE_SOFTNESS = 0.03  # of the learned prior, at the scales at which a blur rings


def overlap(plane: Observation, model: Model) -> int:
    """In pixels. The reach of the PSF and the prior, or that of the ringing if it is longer."""
    axes = range(1, plane.values.ndim)[-2:]
    radius = max(light_radius(plane.kernel, axis, 0.9) for axis in axes)
    least = 2 * radius + 2 * model.prior.reach + 4
    if len(axes) < 2 or model.prior.only_solvers:  # such a prior has no Gaussian likeness
        return least + 2 * radius
    return max(least, _ringing(plane, model))


def _ringing(plane: Observation, model: Model) -> int:
    """The overlap that the posterior's Gaussian likeness needs, in its flattest mode along Z."""
    shape = (len(plane.values), *(min(n, 4) for n in plane.values.shape[1:-2]), GRID, GRID)
    stiff = model.prior.rescaled(model.field_scale).precision(shape)
    if model.prior.has_floor:  # that is its strength where the image is flat
        stiff = stiff * TEXTURE_SOFTNESS
    half = np.broadcast_to(stiff[0], (*shape[1:-1], GRID // 2 + 1)).reshape(-1, GRID, GRID // 2 + 1)
    information = _information(plane, model)
    # The ridge keeps the prior's own correlations from wrapping around the grid.
    ridge = max(float(half[0, 0, 3] - half[0, 0, 0]), 1e-9 * information)
    prior = np.maximum(_unfolded(half[0]), 0) + ridge
    kernels = np.ones((1, 1, 1)) if plane.kernel is None else plane.kernel
    kernels = kernels.reshape(len(kernels), -1, *kernels.shape[-2:]).sum(axis=1)
    transfers = fourier.transfer_function(kernels, (1, GRID, GRID)) * math.sqrt(information)
    return max(
        _last_felt(turn(_unfolded(transfer)), turn(prior))
        for transfer in transfers
        for turn in (np.asarray, np.transpose)
    )


def _last_felt(transfer: Array, prior: Array) -> int:
    """How many rows on either side of a pixel hold all but TOLERANCE of what the data say of it.

    Whitening the data row by row, by the minimum-phase factor of their spectrum (Kolmogorov's
    method), splits what they explain into the shares of the rows.
    """
    power = np.abs(transfer) ** 2
    cepstrum = fft.c2c(np.log(power / prior + 1), axes=(0,), forward=False, inorm=2)
    cepstrum[0] /= 2
    cepstrum[GRID // 2] /= 2
    cepstrum[GRID // 2 + 1 :] = 0
    factor = np.exp(fft.c2c(cepstrum, axes=(0,)))
    allowed, needed = TOLERANCE * np.mean(1 / (power + prior)), 0
    for side, direction in ((factor, 1), (factor.conj(), -1)):
        gains = fft.c2c(transfer / prior / side, axes=(0,), forward=False, inorm=2)
        shares = np.mean(np.abs(gains) ** 2, axis=1)[direction * np.arange(GRID // 2)]
        needed = max(needed, int(np.count_nonzero(np.cumsum(shares[::-1]) > allowed)))
    return needed


def _unfolded(half: Array) -> Array:
    """The whole spectrum of a real filter, from its half."""
    mirrored = np.roll(half[::-1, -2:0:-1], 1, axis=0).conj()
    return np.concatenate([half, mirrored], axis=1).astype(np.promote_types(half.dtype, float))


def _information(plane: Observation, model: Model) -> float:
    """One over the noise variance of a typical pixel, in the units that the prior acts on."""
    spread = tuple(slice(0, n, max(n // 48, 1)) for n in plane.values.shape[1:])
    part = replace(plane.cut(spread), kernel=None, correlation=None)
    posterior = model.posterior(part, periodic=True)
    information = posterior.noise.information(posterior.image(posterior.start))
    if posterior.link is not None:
        information = information * posterior.link.apply_with_slope(posterior.start)[1] ** 2
    known = information[information > 0]
    return float(np.median(known)) if known.size else 1.0
