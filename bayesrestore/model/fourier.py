"""Orthonormal real Fourier transforms over every axis but the first, and filters built on them."""

import math
from typing import Any

import numpy as np
from ducc0 import fft

from bayesrestore.arrays import Array, Shape, Spectrum, is_tensor, namespace, wide_sum

ORTHONORMAL = 1


def forward(x: Array, out: Spectrum | None = None) -> Spectrum:
    axes = tuple(range(1, x.ndim))
    if is_tensor(x):
        return _stored(namespace(x).fft.rfftn(x, axes=axes, norm="ortho"), out)
    return fft.r2c(x, axes=axes, inorm=ORTHONORMAL, out=out)


def inverse(spectrum: Spectrum, shape: Shape, out: Array | None = None) -> Array:
    axes = tuple(range(1, spectrum.ndim))
    if is_tensor(spectrum):
        irfftn = namespace(spectrum).fft.irfftn
        return _stored(irfftn(spectrum, s=shape[1:], axes=axes, norm="ortho"), out)
    return fft.c2r(
        spectrum, axes=axes, lastsize=shape[-1], forward=False, inorm=ORTHONORMAL, out=out
    )


def _stored(result: Any, out: Any) -> Any:
    """C-contiguous, as callers write through flat views. A device's transform need not be."""
    return result.contiguous() if out is None else out.copy_(result)


def filtered(x: Array, transfer: Array | Spectrum) -> Array:
    spectrum = forward(x)
    spectrum *= transfer
    return inverse(spectrum, x.shape)


def transfer_function(kernel: Array, shape: Shape) -> Spectrum:
    """The eigenvalues of convolution with `kernel`, (colour, *space), centred at size // 2.

    A kernel larger than the grid wraps around it.
    """
    placed = np.zeros((len(kernel), *shape[1:]))
    sizes = zip(kernel.shape[1:], shape[1:], strict=True)
    index = np.ix_(range(len(kernel)), *((np.arange(k) - k // 2) % n for k, n in sizes))
    np.add.at(placed, index, kernel)
    return (forward(placed) * math.sqrt(placed[0].size)).astype(np.complex64)


def frequencies(shape: Shape) -> list[Array]:
    """Each spatial axis's frequencies in cycles a pixel, shaped to broadcast over a spectrum."""
    lines = [*(np.fft.fftfreq(n) for n in shape[1:-1]), np.fft.rfftfreq(shape[-1])]
    return [
        line[None].astype(np.float32) for line in np.meshgrid(*lines, indexing="ij", sparse=True)
    ]


def laplacian_spectrum(shape: Shape, gains: tuple[float, ...] | None = None) -> Array:
    """The eigenvalues of ∇ᵀ∇ for forward differences; `gains` weighs each axis's share."""
    lines = frequencies(shape)
    total: Array = np.zeros((1,) * len(shape), np.float32)
    for gain, line in zip(gains or (1.0,) * len(lines), lines, strict=True):
        total = total + 4 * gain * np.sin(np.pi * line) ** 2
    return total


def spectral_sum(values: Array, shape: Shape) -> float:
    """The sum over the whole spectrum of a real, even quantity given on its half."""
    mirrored = values[..., 1 : (shape[-1] + 1) // 2]
    return wide_sum(values) + wide_sum(mirrored)


def fast_length(least: int, multiple: int = 1) -> int:
    """The first length from `least` up that is a multiple of `multiple` and quick to transform."""
    length = fft.good_size(least, True)
    while length % multiple:
        length = fft.good_size(length + 1, True)
    return int(length)
