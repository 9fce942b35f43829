"""`--weight auto` for the learned prior, whose weight sets a floor of fine, Gaussian detail.

Above its floor that prior is close to scale invariant, so the marginal likelihood barely depends
on the weight and its maximum wanders. The floor is read from the observation instead: it follows
the image's typical slope and the noise. The constants were fitted for nominal coverage on images
outside the training set.
"""

import math
from collections.abc import Sequence

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.model.posterior import Posterior
from bayesrestore.pipeline.grid import smoothed

SLOPE_SHARE = 0.65
BLURRED_SLOPE_SHARE = 1.15  # a blur hides fine detail, and the floor stands in for it
MEAN_SLOPE_SHARE = 0.15  # for images that are mostly flat, and have no median slope
NOISE_SHARE = 0.09
# Light sources on a dark ground, in microscopy and astronomy, are smoother than photographs.
EMISSION_SKEW, EMISSION_SHARE = (0.5, 1.1), 0.5
# Among point sources the sky has no slope to go by, and faint ones must not be smoothed away.
STAR_SKEW, STAR_NOISE_SHARE = (1.8, 3.2), 0.8


def floor_level(windows: Sequence[Posterior]) -> float:
    """The floor's standard deviation, in the units of the field that the prior acts on."""
    measured = zip(*map(_measure, windows), strict=True)
    slopes, noise, detail = (np.concatenate(each).astype(float) for each in measured)
    blur = windows[0].blur
    passed = 1.0 if blur is None else float(blur.power.mean() / blur.power.max())
    share = BLURRED_SLOPE_SHARE + passed * (SLOPE_SHARE - BLURRED_SLOPE_SHARE)
    structure = max(share * np.median(slopes), MEAN_SLOPE_SHARE * slopes.mean())
    skew = np.mean(detail**3) / (np.mean(detail**2) ** 1.5 + 1e-30)
    emission = np.interp(skew, EMISSION_SKEW, (1, EMISSION_SHARE))
    noise_share = np.interp(skew, STAR_SKEW, (NOISE_SHARE, STAR_NOISE_SHARE))
    return math.hypot(emission * structure, noise_share * np.median(noise))


def _measure(posterior: Posterior) -> tuple[Array, Array, Array]:
    """At each observed pixel: the smoothed data's slope, the noise's sd, and a band-pass."""
    noise, link = posterior.noise, posterior.link
    expected = posterior.blurred(posterior.image(posterior.start))
    information = np.broadcast_to(noise.information(expected), expected.shape)
    seen = information > 0
    sd = np.where(seen, information, np.inf) ** -0.5
    data = smoothed((expected + sd * noise.residual(expected))[posterior.frame], 4)
    seen, sd = seen[posterior.frame], sd[posterior.frame]
    if link is not None:
        data = np.maximum(data, 0) ** (1 / link.power)
        level = np.maximum(expected[posterior.frame], link.knee**link.power)
        sd = sd / (link.power * level ** (1 - 1 / link.power))
    data = data.mean(axis=0, keepdims=True)
    in_plane = [axis for axis in range(1, data.ndim)[-2:] if data.shape[axis] > 1]
    squares = sum((np.gradient(data, axis=axis) ** 2 for axis in in_plane), np.zeros_like(data))
    # Saturated pixels are all that some windows have.
    judged = seen.any(axis=0, keepdims=True) | ~seen.any()
    detail = data - smoothed(data, 12)
    return np.sqrt(squares[judged]), sd[seen] if seen.any() else np.full(1, 1e-2), detail[judged]
