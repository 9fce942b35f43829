"""Scores of an estimate against a known truth."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array
from bayesrestore.paging import bands, release

SSIM_WINDOW = 7
SSIM_VALUES = 2**19  # scored at once


def score(
    estimate: NDArray[Any],
    truth: NDArray[Any],
    observed: NDArray[Any],
    axes: str,
    lower: Array | None = None,
    upper: Array | None = None,
) -> dict[str, float]:
    """SNR, ISNR and PSNR are in dB, and infinite for a perfect estimate.

    The peak is the truth's largest magnitude. Missing observations count as zero in the ISNR.
    Pixels where the truth is NaN are left out.
    """
    sums, low, high = np.zeros(6), math.inf, -math.inf
    for band in bands(truth, estimate, observed, *(b for b in (lower, upper) if b is not None)):
        known = np.isfinite(truth[band])
        true = truth[band][known].astype(float)
        error, missed = estimate[band][known] - true, np.nan_to_num(observed[band][known]) - true
        covered = 0
        if lower is not None and upper is not None:
            covered = int(np.sum((lower[band][known] <= true) & (true <= upper[band][known])))
        sums += true.size, true @ true, error @ error, missed @ missed, np.abs(error).sum(), covered
        low, high = true.min(initial=low), true.max(initial=high)
    power, squared_error, squared_miss, mae, coverage = sums[1:] / sums[0]
    peak = max(abs(low), abs(high))
    scores = {
        "snr": _decibels(power, squared_error),
        "isnr": _decibels(squared_miss, squared_error),
        "psnr": _decibels(peak**2, squared_error),
        "ssim": _ssim(estimate, truth, axes, high - low or peak or 1),
        "mae": mae,
        "normalised_mae": mae / peak if peak else math.inf if mae else 0.0,
    }
    if lower is not None and upper is not None:
        scores["coverage"] = coverage
    return {name: float(value) for name, value in scores.items()}


def _decibels(signal: float, noise: float) -> float:
    if signal and noise:
        return 10 * math.log10(signal / noise)
    return 0.0 if signal == noise else math.copysign(math.inf, signal - noise)


def _ssim(estimate: NDArray[Any], truth: NDArray[Any], axes: str, span: float) -> float:
    """Wang, Bovik, Sheikh and Simoncelli (2004), with scikit-image's uniform window.

    Written out because scikit-image refuses an axis shorter than the window, takes one channel
    axis at most, and is slow to import.
    """
    sizes = [
        min(SSIM_WINDOW, length) if letter in "ZYX" else 1
        for letter, length in zip(axes, truth.shape, strict=True)
    ]
    axis = int(np.argmax(truth.shape))
    length, reach = truth.shape[axis], sizes[axis] - 1
    step = max(SSIM_VALUES * length // truth.size, 2 * SSIM_WINDOW)
    sums = np.zeros(2)
    for start in range(0, length - reach, step):
        slab = (*[slice(None)] * axis, slice(start, start + step + reach))
        x, y = (np.asarray(each[slab], float) / span for each in (estimate, truth))
        sums += _ssim_sums(x, y, sizes)
        release(estimate, truth)
    return float(sums[0] / sums[1])


def _ssim_sums(x: Array, truth: Array, sizes: list[int]) -> tuple[float, float]:
    """The weighted sum over the windows, and the sum of the weights, for values that span 1."""

    def local_mean(values: Array) -> Array:
        for axis, size in enumerate(sizes):
            windows = np.lib.stride_tricks.sliding_window_view(values, size, axis)
            values = sum((windows[..., i] for i in range(1, size)), windows[..., 0]) / size
        return values

    known = np.isfinite(truth)
    y = np.where(known, truth, x)
    mean_x, mean_y = local_mean(x), local_mean(y)
    count = math.prod(sizes)
    unbiased = count / max(count - 1, 1)
    variances = unbiased * (local_mean(x * x + y * y) - mean_x**2 - mean_y**2)
    covariance = unbiased * (local_mean(x * y) - mean_x * mean_y)
    luminance = (2 * mean_x * mean_y + 0.01**2) / (mean_x**2 + mean_y**2 + 0.01**2)
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    weights = local_mean(known.astype(float))
    return float((luminance * structure * weights).sum()), float(weights.sum())
