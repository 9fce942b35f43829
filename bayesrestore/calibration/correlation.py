"""The correlation between neighbouring pixels' noise, as drizzling and resampling leave it."""

import math
from dataclasses import dataclass

import numpy as np

from bayesrestore.arrays import Array, Mask, Shape
from bayesrestore.calibration.patches import MAD_TO_SD, subsample, wrapped

_TILE = {1: 32, 2: 8, 3: 4}
_CROP = {1: 2**18, 2: 512, 3: 64}
_MAX_RADIUS = 5
_PLATEAU = 4  # the width of the band of lags in which the noise is taken as independent
_FEWEST_PIXELS = 2000
_LEAST_BLANK = 0.25
_LEAST_CORRELATION = 0.1
_MAX_KURTOSIS = 4.0
_SPECTRUM_FLOOR = 0.05


@dataclass(frozen=True)
class NoiseCorrelation:
    """Stationary noise with covariance (`sd_ratio` × sigma)² × `kernel` at each lag."""

    kernel: Array  # 1 at its centre
    sd_ratio: float  # the measured sd of one pixel over the sigma that was given

    @property
    def aperture_factor(self) -> float:
        """The sd of a large aperture's sum, over that for white noise of the same pixel sd."""
        return math.sqrt(max(float(self.kernel.sum()), _SPECTRUM_FLOOR))

    def spectrum(self, shape: Shape) -> Array:
        """The power on the half grid of `rfftn`, positive, with mean 1 over the full grid."""
        power = np.maximum(np.fft.fftn(wrapped(self.kernel, shape)).real, _SPECTRUM_FLOOR)
        return power[..., : shape[-1] // 2 + 1] / power.mean()


def estimate_correlation(values: Array, sigma: float | Array) -> NoiseCorrelation | None:
    """Measure the correlation on blank sky. None if the noise is white or there is no such sky.

    Sky is a level floor under a good part of the image. Its variogram rises to a plateau within
    a few pixels if the noise is correlated, whereas that of a scene keeps rising.
    """
    tile, longest = _TILE[values.ndim], _CROP[values.ndim]
    sizes = [min(n // tile * tile, longest) for n in values.shape]
    if min(sizes) < 2 * (_MAX_RADIUS + _PLATEAU) or math.prod(sizes) < _FEWEST_PIXELS:
        return None
    crop = tuple(
        slice((n - s) // 2, (n + s) // 2) for n, s in zip(values.shape, sizes, strict=True)
    )
    sds = np.broadcast_to(sigma, values.shape)[crop].astype(float)
    sds[~(np.isfinite(sds) & (sds > 0))] = np.nan
    image = np.where(np.isfinite(values[crop]) & np.isfinite(sds), values[crop], np.nan)
    sky = _blank_sky(image.astype(float), tile)
    if sky is None:
        return None
    noise = np.where(sky, (image - image[sky].mean(dtype=float)) / sds, 0)
    if not _neighbours_agree(noise, sky):
        return None
    has_sources = bool(np.nanmax(image) - image[sky].mean() > 8 * image[sky].std())
    covariance = _covariance(_variogram(noise, sky), int(sky.sum()), has_sources)
    if covariance is None:
        return None
    variance = covariance.max()
    return NoiseCorrelation(covariance / variance, math.sqrt(variance))


def white_level(values: Array) -> float:
    """The sd of a white noise that would explain the very finest frequencies."""
    for axis in range(values.ndim):
        values = np.diff(values, 4, axis) / math.sqrt(math.comb(8, 4))
    sample = subsample(values)
    return MAD_TO_SD * float(np.median(np.abs(sample))) if sample.size else 0.0


def _blank_sky(image: Array, tile: int) -> Mask | None:
    """The tiles that are as dark and as quiet as the floor of the image."""
    split = image.reshape([m for n in image.shape for m in (n // tile, tile)])
    inner = tuple(range(1, split.ndim, 2))
    means, variances = split.mean(inner), split.var(inner)
    usable = variances > 0
    if np.count_nonzero(usable) < 16:
        return None
    darkest, floor = np.quantile(means[usable], [0.02, 0.25])
    variance = np.median(variances[usable & (means <= floor)])
    sd = math.sqrt(variance)
    blank = usable & (abs(means - floor) < 3 * sd) & (variances < 2.2 * variance)
    if floor - darkest > 3 * sd or blank.sum() < _LEAST_BLANK * usable.sum():
        return None
    sky = np.kron(blank, np.ones((tile,) * image.ndim, bool)).astype(bool)
    return sky if np.count_nonzero(sky) >= _FEWEST_PIXELS else None


def _neighbours_agree(noise: Array, sky: Mask) -> bool:
    """Whether, along some axis, adjacent pixels differ clearly less than pixels three apart.

    The differences must be Gaussian, which those of a texture seldom are.
    """
    threshold = max(_LEAST_CORRELATION, 7 / math.sqrt(np.count_nonzero(sky)))
    for axis in range(noise.ndim):
        x, seen = np.moveaxis(noise, axis, 0), np.moveaxis(sky, axis, 0)
        near, far = ((x[h:] - x[:-h])[seen[h:] & seen[:-h]] ** 2 for h in (1, 3))
        is_gaussian = np.mean(near**2) < _MAX_KURTOSIS * near.mean() ** 2
        if is_gaussian and near.mean() < (1 - threshold) * far.mean():
            return True
    return False


def _variogram(noise: Array, sky: Mask) -> Array:
    """Half the mean squared difference of sky pixels at each lag, with lag 0 in the centre."""
    reach = _MAX_RADIUS + _PLATEAU
    shape, axes = [-(-(n + reach) // 16) * 16 for n in noise.shape], range(noise.ndim)
    seen, first, second = (np.fft.rfftn(a, shape, axes) for a in (sky, noise, noise**2))
    lags = np.ix_(*[np.arange(-reach, reach + 1)] * noise.ndim)
    squares = np.fft.irfftn((second * seen.conj()).real - abs(first) ** 2, shape, axes)[lags]
    return squares / np.maximum(np.fft.irfftn(abs(seen) ** 2, shape, axes)[lags], 1)


def _covariance(variogram: Array, pixels: int, has_sources: bool) -> Array | None:
    """The variogram's deficit from its plateau, out to the first radius at which it is level."""
    reach = len(variogram) // 2
    lags = np.indices(variogram.shape) - reach
    ring, distance = abs(lags).max(0), np.sqrt((lags**2).sum(0))
    for radius in range(1, _MAX_RADIUS + 1):
        # Faint sources and gradients tilt the plateau.
        band = (ring > radius) & (ring <= radius + _PLATEAU)
        tilt, plateau = np.polyfit(distance[band], variogram[band], 1)
        if plateau <= 0:
            continue
        deficit = 1 + (max(tilt, 0) * distance - variogram) / (plateau + min(tilt, 0) * radius)
        nearest = deficit[distance == 1].max()
        rest = deficit[distance == radius + 1].max() - deficit[ring == radius + 2].mean()
        allowed = 0.1 * nearest if radius == _MAX_RADIUS else 0.004 + 2 / math.sqrt(pixels)
        if rest < allowed and tilt < 0.1 * nearest * plateau:
            # Interpolation reaches only so far, whereas texture fades like an exponential. A
            # floor with nothing bright on it may well be an even texture, and must fall faster.
            decay, most = (2.4, 1.0) if has_sources else (3.4, 0.8)
            reachable = max(nearest, 0) ** decay + 0.015 + 1.5 / math.sqrt(pixels)
            is_noise = (
                _LEAST_CORRELATION < nearest < most and deficit[distance == 2].max() < reachable
            )
            # In a stack, the many lags that hold only sampling error would add up.
            deficit[
                abs(deficit) < 2 * np.std(variogram[band] - tilt * distance[band]) / plateau
            ] = 0
            inner = (slice(reach - radius, reach + radius + 1),) * variogram.ndim
            return (deficit * plateau)[inner] if is_noise else None
    return None
