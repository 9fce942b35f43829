"""The sd of white Gaussian noise, from one noisy image."""

import itertools
import math

import numpy as np

from bayesrestore.arrays import Array, Mask
from bayesrestore.calibration.patches import (
    GRAIN,
    chi_square_quantile,
    cut_patches,
    finest_passed,
    patch_energies,
    patch_shape,
    squeezed,
    subsample,
    value_step,
    weak_texture_noise,
)

_PATCHES = 8000
_HOLED_PATCHES = 4000
_FEWEST_CHECKED = 900
_AGREEMENT = 1.25
_FEWEST_LEVELS = 16


def estimate_sigma(values: Array, psf: Array | None) -> float:
    """The noise sd of one channel with 1 to 3 axes, in its own units. NaN pixels are missing.

    It is measured in the fine patterns that `psf` suppresses most, on the patches with the least
    texture. It is never below the rounding noise of quantised data, and 0 only for constant data.
    """
    values, psf = squeezed(values, psf)
    present = values[np.isfinite(values)]
    if present.size == 0 or present.min() == present.max():
        return 0.0
    low, high = float(present.min()), float(present.max())
    limits = [end for end in (low, high) if np.count_nonzero(present == end) > 2]
    shape = patch_shape(values.shape)
    patches, overlap, _, _ = cut_patches(values, shape, _PATCHES)
    complete = np.isfinite(patches).all(1)
    step = value_step(subsample(values))
    if complete.mean() > 0.1 and high - low < _FEWEST_LEVELS * step and finest_passed(psf) < 1e-3:
        # Among so few levels the noise is far from Gaussian, and calm patches are only lucky ones.
        variance = float(patch_energies(patches[complete], shape, psf).noise.mean())
    elif complete.mean() > 0.1:
        patches = patches[complete]
        patches = patches[_noisy(patches, limits)]
        variance = weak_texture_noise(patch_energies(patches, shape, psf), overlap).variance
    else:
        variance = _from_scattered_pixels(values, limits)
    # A drawing without noise still needs a scale.
    return max(math.sqrt(variance), step / math.sqrt(12), 1e-6 * (high - low))


def noise_ratio(values: Array, sigma: Array, psf: Array | None) -> float | None:
    """The noise sd over `sigma`, a number or a map, if the two clearly differ whatever the scene.

    Texture can only add to what is measured, so an excess counts only if it is white, and more
    than the grain that a sharp scene may have.
    """
    sigma = np.broadcast_to(sigma, values.shape).squeeze()
    values, psf = squeezed(values, psf)
    shape = patch_shape(values.shape)
    if values.size < _FEWEST_CHECKED or min(shape) < 4:
        return None
    patches, overlap, _, _ = cut_patches(values, shape, _PATCHES // 2)
    sds = np.sqrt(np.mean(cut_patches(sigma, shape, _PATCHES // 2).rows ** 2, axis=1))
    complete = np.isfinite(patches).all(1) & np.isfinite(sds) & (np.ptp(patches, axis=1) > 0)
    if complete.mean() < 0.1:
        return None
    patches, sds = patches[complete], sds[complete]
    noisy = _noisy(patches, [patches.min(), patches.max()])
    energies = patch_energies(patches[noisy] / sds[noisy, None], shape, psf)
    found = weak_texture_noise(energies, overlap)
    margin = _AGREEMENT**2 + 4 * found.relative_error
    passed = finest_passed(psf)
    grain = GRAIN * np.ptp(np.quantile(patches, [0.01, 0.99])) / np.median(sds)
    is_white = passed * found.texture < 1.5 * found.variance
    if found.ceiling * margin < 1 or (found.variance > margin + passed * grain**2 and is_white):
        return math.sqrt(found.variance) or None
    return None


def _noisy(patches: Array, limits: list[float]) -> Mask:
    """Patches that are neither clipped nor partly constant, unless that leaves almost none."""
    count = np.count_nonzero(np.isfinite(patches), axis=1)
    clipped = sum((np.count_nonzero(patches == end, axis=1) for end in limits), 0 * count)
    ordered = np.sort(patches, axis=1)
    repeats = np.count_nonzero(ordered[:, 1:] == ordered[:, :-1], axis=1)
    varied = repeats < count - 1
    # Coarsely quantised data repeat their values everywhere, other data only where they are flat.
    usual = np.median(repeats[varied]) if varied.any() else 0
    unpatched = varied & (repeats <= 2 * usual + 0.15 * count)
    for usable in (unpatched & (clipped == 0), varied):
        if usable.mean() > 0.02:
            return usable
    return np.ones(len(patches), bool)


def _from_scattered_pixels(values: Array, limits: list[float]) -> float:
    """The scatter about local quadratics, where too many pixels are missing for whole patches."""
    powers = [p for p in itertools.product(range(3), repeat=values.ndim) if sum(p) <= 2]
    side = math.ceil(((len(powers) + 8) / np.isfinite(values).mean()) ** (1 / values.ndim))
    shape = tuple(min(side, n, round(400 ** (1 / values.ndim))) for n in values.shape)
    patches = cut_patches(values, shape, _HOLED_PATCHES).rows
    patches = patches[np.isfinite(patches).sum(1) >= len(powers) + 4]
    if not len(patches):
        return float(np.nanvar(values)) / 100  # too few pixels to tell noise from scene
    patches = patches[_noisy(patches, limits)]
    seen = np.isfinite(patches)
    centred = np.where(seen, patches - np.nanmean(patches, 1, keepdims=True), 0)
    positions = np.indices(shape).reshape(values.ndim, -1).T / max(shape) - 0.5
    design = np.stack([np.prod(positions**p, 1) for p in powers], 1)
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    gram = (seen @ products).reshape(-1, len(powers), len(powers)) + 1e-12 * np.eye(len(powers))
    fit = np.linalg.solve(gram, (centred @ design)[..., None])[..., 0] @ design.T
    modes = seen.sum(1) - len(powers)
    scatter = np.sum(seen * (centred - fit) ** 2, 1) / modes
    low = np.quantile(scatter / chi_square_quantile(-1.881, modes), 0.03)
    typical = np.quantile(scatter / chi_square_quantile(-0.524, modes), 0.3)
    # Noise makes the two agree. The more they differ, the more of the low one is texture too.
    return float(low * np.clip(low / typical / 0.85, 0.35, 1) ** 3) if typical > 0 else 0.0
