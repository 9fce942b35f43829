"""Split R-hat and effective sample sizes (Vehtari et al., 2021), pooled over many pixels.

One pixel's short trace says little. Averaging the autocorrelations of hundreds gives the ESS that
describes the root-mean-square error of a whole map, and gives it early.
"""

from typing import NamedTuple

import numpy as np
from ducc0 import fft

from bayesrestore.arrays import Array


class Diagnostics(NamedTuple):
    ess_mean: float
    ess_variance: float
    rhat: float  # root mean square over the pixels
    stuck: float  # the share of pixels on which the chains plainly disagree

    @property
    def ess(self) -> float:
        return min(self.ess_mean, self.ess_variance)

    def discounted(self, chains: int) -> "Diagnostics":
        """Short chains miss the end of their own autocorrelation, and overrate their ESS.

        Against exact posteriors the excess is about 4 draws a chain.
        """
        mean, variance = (max(ess**2 / (ess + 4 * chains), 1.0) for ess in self[:2])
        return self._replace(ess_mean=mean, ess_variance=variance)


STUCK_RHAT = 2.0
UNKNOWN = Diagnostics(1.0, 1.0, float("nan"), 0.0)


def diagnose(traces: Array) -> Diagnostics:
    """`traces` has axes (chain, draw, pixel)."""
    halves = _split(traces)
    if halves.shape[-1] < 4:
        return UNKNOWN
    deviations = halves - halves.mean(axis=(1, 2), keepdims=True)
    spread = np.abs(deviations).max(axis=(1, 2))
    if not spread.any():
        return UNKNOWN
    deviations = deviations[spread > 0] / spread[spread > 0, None, None]
    correlation, rhat = _pooled_autocorrelation(deviations)
    count = deviations[0].size
    squares = deviations**2
    kurtosis = np.mean(np.mean(squares**2, axis=(1, 2)) / np.mean(squares, axis=(1, 2)) ** 2)
    # Long tails make an sd noisier than as many normal draws would. Beyond a factor of 2 the
    # excess comes from a few pixels, whose bounds are quantiles and do not suffer from it.
    tails = float(np.clip((kurtosis - 1) / 2, 1, 2))
    return Diagnostics(
        count / _correlation_time(correlation),
        count / _correlation_time(_pooled_autocorrelation(squares)[0]) / tails,
        float(np.sqrt(np.mean(rhat**2))),
        float(np.mean(rhat > STUCK_RHAT)),
    )


def autocorrelation(traces: Array) -> Array:
    """The pixels' average autocorrelation at each lag, from (chain, draw, pixel)."""
    halves = _split(traces)
    return _pooled_autocorrelation(halves - halves.mean(axis=(1, 2), keepdims=True))[0]


def worst(groups: list[Diagnostics]) -> Diagnostics:
    return Diagnostics(
        min(group.ess_mean for group in groups),
        min(group.ess_variance for group in groups),
        max(group.rhat for group in groups),
        max(group.stuck for group in groups),
    )


def _split(traces: Array) -> Array:
    """To (pixel, half chain, draw)."""
    chains, draws, pixels = traces.shape
    halves = traces[:, draws % 2 :].reshape(2 * chains, draws // 2, pixels)
    return np.ascontiguousarray(halves.transpose(2, 0, 1), np.float32)


def _pooled_autocorrelation(halves: Array) -> tuple[Array, Array]:
    """Also each pixel's R-hat."""
    draws = halves.shape[-1]
    means = halves.mean(axis=-1, keepdims=True)
    padded = np.zeros((*halves.shape[:2], fft.good_size(2 * draws, True)), np.float32)
    centred = np.subtract(halves, means, out=padded[..., :draws])
    within = np.einsum("pcd,pcd->p", centred, centred) / halves[0].size + np.float32(1e-30)
    total = within + means.var(axis=1, ddof=1)[:, 0]
    padded *= total[:, None, None] ** -0.5
    spectrum = (
        fft.r2c(padded, axes=(2,)).view(np.float32).reshape(halves.shape[0] * halves.shape[1], -1)
    )
    power = np.einsum("tf,tf->f", spectrum, spectrum).reshape(-1, 2).sum(axis=1)
    covariance = np.fft.irfft(power.astype(float), padded.shape[-1])[:draws] / halves.size
    unbiased = within * draws / (draws - 1)
    correlation = 1 - np.mean(unbiased / total) + covariance
    correlation[0] = 1
    return correlation, np.sqrt(np.minimum(total / unbiased, 1e4))


def _correlation_time(correlation: Array) -> float:
    """Geyer's (1992) initial monotone sequence. Never below 1, as anticorrelation is fragile."""
    pairs = correlation[: len(correlation) // 2 * 2].reshape(-1, 2).sum(axis=1)
    return max(float(2 * np.maximum(np.minimum.accumulate(pairs), 0).sum() - 1), 1.0)
