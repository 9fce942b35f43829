"""Scores of an estimate against a known truth."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array

SSIM_WINDOW = 7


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
    truth = np.asarray(truth, float)
    known = np.isfinite(truth)
    error = (estimate - truth)[known]
    squared_error, mae = np.mean(error**2), np.mean(np.abs(error))
    peak = np.abs(truth[known]).max()
    scores = {
        "snr": _decibels(np.mean(truth[known] ** 2), squared_error),
        "isnr": _decibels(np.mean((np.nan_to_num(observed) - truth)[known] ** 2), squared_error),
        "psnr": _decibels(peak**2, squared_error),
        "ssim": _ssim(np.asarray(estimate, float), truth, axes, np.ptp(truth[known]) or peak or 1),
        "mae": mae,
        "normalised_mae": mae / peak if peak else math.inf if mae else 0.0,
    }
    if lower is not None and upper is not None:
        scores["coverage"] = np.mean(((lower <= truth) & (truth <= upper))[known])
    return {name: float(value) for name, value in scores.items()}


def _decibels(signal: float, noise: float) -> float:
    if signal and noise:
        return 10 * math.log10(signal / noise)
    return 0.0 if signal == noise else math.copysign(math.inf, signal - noise)


def _ssim(estimate: Array, truth: Array, axes: str, span: float) -> float:
    """Wang, Bovik, Sheikh and Simoncelli (2004), with scikit-image's uniform window.

    Written out because scikit-image refuses an axis shorter than the window, takes one channel
    axis at most, and is slow to import.
    """
    sizes = [
        min(SSIM_WINDOW, length) if letter in "ZYX" else 1
        for letter, length in zip(axes, truth.shape, strict=True)
    ]

    def local_mean(values: Array) -> Array:
        for axis, size in enumerate(sizes):
            windows = np.lib.stride_tricks.sliding_window_view(values, size, axis)
            values = sum((windows[..., i] for i in range(1, size)), windows[..., 0]) / size
        return values

    known = np.isfinite(truth)
    x, y = estimate / span, np.where(known, truth, estimate) / span
    mean_x, mean_y = local_mean(x), local_mean(y)
    count = math.prod(sizes)
    unbiased = count / max(count - 1, 1)
    variances = unbiased * (local_mean(x * x + y * y) - mean_x**2 - mean_y**2)
    covariance = unbiased * (local_mean(x * y) - mean_x * mean_y)
    luminance = (2 * mean_x * mean_y + 0.01**2) / (mean_x**2 + mean_y**2 + 0.01**2)
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    return float(np.average(luminance * structure, weights=local_mean(known.astype(float))))
