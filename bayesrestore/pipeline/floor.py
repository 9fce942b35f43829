"""`--weight auto` for the learned prior, whose weight sets a floor of fine, Gaussian detail.

Above its floor that prior is close to scale invariant, so the marginal likelihood barely depends
on the weight and its maximum wanders. The floor is read from the observation instead: it follows
the image's mean slope and the noise. The constants were fitted for nominal coverage on images
outside the training set.
"""

from collections.abc import Callable, Sequence

import numpy as np

from bayesrestore.arrays import Array, Mask
from bayesrestore.model import fourier
from bayesrestore.model.noise import GaussianNoise
from bayesrestore.model.posterior import Posterior
from bayesrestore.model.priors.experts_grain import Grain
from bayesrestore.pipeline.grid import core_widths, smoothed

SLOPE_SHARE = 0.45
HIDDEN_SLOPE_SHARE = 0.8  # a blur or a wide hole hides fine detail: the floor stands in for it
NOISE_SHARE = 0.075
# Bright detail on a dark ground, as in fluorescence, is smoother than a photograph. The ground is
# the median's place in the image's range, and the skew is that of a band-pass.
EMISSION_GROUND, EMISSION_SKEW, EMISSION_SHARE = (0.2, 0.26), (0.5, 0.9), 0.4
# Point sources would dominate the mean slope, and faint ones must not be smoothed away.
STAR_SKEW, STAR_NOISE_SHARE = (1.8, 3.2), 0.7
# Correlated noise is strongest at the sources' scale, and a lower floor smooths their flux away.
CORRELATED_POWER = 0.75  # of its power there
# Under a very wide PSF, and in volumes, the floor is a share of the detail near the resolution.
GRAINED_SHARE, VOLUME_SHARE = 0.65, 0.25
FAINT_DETAIL = 6.0  # times the noise: added to a volume's, or a faint one would mix slowly
VOLUME_SCALE, FINEST_SCALE = 1.45, 1.25  # of that detail: in sd of the PSF's core, and in voxels
LEAST_EXCESS = 0.1  # of the noise in that band


def floor_level(windows: Sequence[Posterior]) -> float:
    """The floor's standard deviation, in the units of the field that the prior acts on."""
    blur, core = windows[0].blur, windows[0].prior.core
    if core:
        return GRAINED_SHARE * _detail(windows, Grain.under(core), Grain.under(core, 1).widths)
    if len(windows[0].shape) == 4:
        core = (0, 0, 0) if blur is None else core_widths(blur.kernel)
        grain = Grain.under(core, VOLUME_SCALE, FINEST_SCALE)
        return VOLUME_SHARE * _detail(windows, grain, grain.widths, FAINT_DETAIL)
    values, slopes, detail, noise = _pooled(windows)
    emission, stars = _character(values, detail)
    hidden = float(np.mean([_hidden(window) for window in windows]))
    share = _blend(SLOPE_SHARE, HIDDEN_SLOPE_SHARE, hidden) * _blend(1, EMISSION_SHARE, emission)
    slope = _blend(float(slopes.mean()), float(np.quantile(slopes, 0.75)), stars)
    return float(share * slope + _blend(NOISE_SHARE, STAR_NOISE_SHARE, stars) * np.median(noise))


def is_star_field(windows: Sequence[Posterior]) -> bool:
    values, _, detail, _ = _pooled(windows)
    return _character(values, detail)[1] > 0


def _detail(
    windows: Sequence[Posterior], grain: Grain, scales: tuple[float, ...], added: float = 0
) -> float:
    """The sd of a floor with this grain that would by itself explain the data at these scales."""
    excess, gain, noise = np.sum([_band_powers(each, grain, scales) for each in windows], axis=0)
    return float(np.sqrt((max(excess, LEAST_EXCESS * noise) + added * noise) / gain))


def _band_powers(posterior: Posterior, grain: Grain, scales: tuple[float, ...]) -> Array:
    """Over the frame, through a band-pass: the data's power less the noise's, that of a floor of
    sd 1, and the noise's.
    """
    from scipy import ndimage

    shape, widths = posterior.shape, (0, *scales)
    near, sd, seen = _field_data(posterior, lambda data: ndimage.gaussian_filter(data, widths))
    band = near - ndimage.gaussian_filter(near, 2 * scales[-1], axes=(-2, -1))
    lines = zip(scales, fourier.frequencies(shape), strict=True)
    spreads = [2 * (np.pi * width * line) ** 2 for width, line in lines]
    passed = np.exp(-2 * sum(spreads)) * np.expm1(-4 * sum(spreads[-2:])) ** 2
    blurred = passed * (1 if posterior.blur is None else posterior.blur.power[:1])
    floor = blurred / (grain.precision(shape) + 1e-9) / grain.floor**2
    white, gain = (
        fourier.spectral_sum(each, shape) / np.prod(shape[1:]) for each in (passed, floor)
    )
    judged = seen | ~seen.any()
    noise = white * np.mean(np.where(seen, sd, 1e-2)[judged]) ** 2
    # The mean magnitude, as a few bright objects would dominate the mean square.
    power = np.pi / 2 * np.abs(band[judged]).mean() ** 2
    return np.array([power - noise, gain, noise])


def _pooled(windows: Sequence[Posterior]) -> list[Array]:
    return [
        np.concatenate(each).astype(float) for each in zip(*map(_measure, windows), strict=True)
    ]


def _character(values: Array, detail: Array) -> tuple[float, float]:
    """How much the image is like fluorescence, and like a star field, from 0 to 1."""
    low, middle, high = np.quantile(values, [0.01, 0.5, 0.995])
    ground = (middle - low) / (high - low + 1e-30)
    skew = np.mean(detail**3) / (np.mean(detail**2) ** 1.5 + 1e-30)
    emission = _ramp(skew, EMISSION_SKEW) * (1 - _ramp(ground, EMISSION_GROUND))
    stars = _ramp(skew, STAR_SKEW)
    return emission, stars


def _hidden(posterior: Posterior) -> float:
    """The share of frequencies lost to blur, or of missing pixels with no observed neighbour."""
    blur, seen = posterior.blur, posterior.noise.seen[posterior.frame]
    blurred = 0.0 if blur is None else 1 - float(blur.power.mean() / blur.power.max())
    deep = np.count_nonzero(smoothed(seen.astype(np.float32)) == 0)
    return max(blurred, int(deep) / max(int(np.count_nonzero(~seen)), 1))


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return float(np.interp(value, ends, (0, 1)))


def _blend(first: float, second: float, fraction: float) -> float:
    return first + fraction * (second - first)


def _field_data(
    posterior: Posterior, smooth: Callable[[Array], Array]
) -> tuple[Array, Array, Mask]:
    """The frame's smoothed data and their noise sd, in the field's units, and where it was seen."""
    noise, link = posterior.noise, posterior.link
    expected = posterior.blurred(posterior.image(posterior.start))
    information = np.broadcast_to(noise.information(expected), expected.shape)
    seen = information > 0
    sd = np.where(seen, information, np.inf) ** -0.5
    data = smooth((expected + sd * noise.residual(expected))[posterior.frame])
    seen, sd = seen[posterior.frame], sd[posterior.frame]
    if link is not None:
        data = np.maximum(data, 0) ** (1 / link.power)
        level = np.maximum(expected[posterior.frame], link.knee**link.power)
        sd = sd / (link.power * level ** (1 - 1 / link.power))
    if isinstance(noise, GaussianNoise) and noise.whitening is not None:
        sd = sd * noise.whitening.flat[0] ** -CORRELATED_POWER
    return data, sd, seen


def _measure(posterior: Posterior) -> tuple[Array, Array, Array, Array]:
    """At each observed pixel: the smoothed data, their slope, a band-pass, and the noise's sd."""
    data, sd, seen = _field_data(posterior, lambda data: smoothed(data, 4))
    data = data.mean(axis=0, keepdims=True)
    in_plane = [axis for axis in range(1, data.ndim)[-2:] if data.shape[axis] > 1]
    squares = sum((np.gradient(data, axis=axis) ** 2 for axis in in_plane), np.zeros_like(data))
    # Saturated pixels are all that some windows have.
    judged = seen.any(axis=0, keepdims=True) | ~seen.any()
    detail = data - smoothed(data, 12)
    sd = sd[seen] if seen.any() else np.full(1, 1e-2)
    return data[judged], np.sqrt(squares[judged]), detail[judged], sd
