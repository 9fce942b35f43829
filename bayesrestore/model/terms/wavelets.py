"""Wavelet transforms on a periodic grid of any size. Coefficients have axes (colour, index)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pywt

from bayesrestore.arrays import Array, Shape, Spectrum
from bayesrestore.model import fourier
from bayesrestore.model.terms.base import Stationary


@dataclass(frozen=True)
class Orthogonal(Stationary):
    """The decimated transform of x less its mean. An odd length carries its last sample down."""

    shape: Shape
    wavelet: str
    levels: int

    def apply(self, x: Array) -> Array:
        z = x - self._mean(x)
        for block, axis, pairs in self._steps:
            lines = np.moveaxis(z[block], axis, -1)
            coarse, fine = pywt.dwt(lines[..., : 2 * pairs], self.wavelet, "periodization")
            lines[..., pairs:-pairs] = lines[..., 2 * pairs :]
            lines[..., :pairs], lines[..., -pairs:] = coarse, fine
        return z.reshape(len(x), -1)

    def adjoint(self, z: Array) -> Array:
        x = z.reshape(self.shape).copy()
        for block, axis, pairs in reversed(self._steps):
            lines = np.moveaxis(x[block], axis, -1)
            even = pywt.idwt(lines[..., :pairs], lines[..., -pairs:], self.wavelet, "periodization")
            lines[..., 2 * pairs :] = lines[..., pairs:-pairs]
            lines[..., : 2 * pairs] = even
        return x - self._mean(x)

    @cached_property
    def depths(self) -> Array:
        """Each coefficient's level: 0 for the finest details, and `levels` for the coarse band."""
        depths, sizes = np.zeros(self.shape[1:], np.float32), self.shape[1:]
        for _ in range(self.levels):
            sizes = tuple(n - n // 2 for n in sizes)
            depths[tuple(map(slice, sizes))] += 1
        return depths.ravel()

    @property
    def gram(self) -> Array:
        return (fourier.laplacian_spectrum(self.shape) > 0).astype(np.float32)

    @cached_property
    def _steps(self) -> list[tuple[tuple[slice, ...], int, int]]:
        steps, sizes = [], self.shape[1:]
        for _ in range(self.levels):
            block = (slice(None), *map(slice, sizes))
            steps += [(block, axis, n // 2) for axis, n in enumerate(sizes, 1) if n > 1]
            sizes = tuple(n - n // 2 for n in sizes)
        return steps

    def _mean(self, x: Array) -> Array:
        return x.mean(axis=tuple(range(1, x.ndim)), keepdims=True)


@dataclass(frozen=True)
class Undecimated(Stationary):
    """The detail bands of the shift-invariant transform, those of level j times decay**j.

    Without decay, and with the coarse band, WᵀW = I.
    """

    shape: Shape
    wavelet: str
    levels: int
    decay: float

    def apply(self, x: Array) -> Array:
        bands = (fourier.forward(x)[:, None] * self._transfers).reshape(-1, *self._half)
        return fourier.inverse(bands, self.shape).reshape(len(x), -1)

    def adjoint(self, z: Array) -> Array:
        bands = fourier.forward(z.reshape(-1, *self.shape[1:])).reshape(len(z), -1, *self._half)
        bands *= self._adjoint_transfers
        return fourier.inverse(bands.sum(axis=1), self.shape)

    @cached_property
    def gram(self) -> Array:
        return np.sum(np.abs(self._transfers) ** 2, axis=0, keepdims=True)

    @property
    def bands(self) -> int:
        return len(self._transfers)

    @property
    def _half(self) -> Shape:
        return (*self.shape[1:-1], self.shape[-1] // 2 + 1)

    @cached_property
    def _transfers(self) -> Spectrum:
        coarse: Spectrum = np.ones((1, *self._half), np.complex64)
        details = []
        for level in range(self.levels):
            bands = [coarse]
            for pair in self._filters(2**level):
                bands = [band * transfer for band in bands for transfer in pair]
            coarse, *finer = bands
            details += [self.decay**level * band for band in finer]
        return np.concatenate(details or [0 * coarse]).astype(np.complex64)

    @cached_property
    def _adjoint_transfers(self) -> Spectrum:
        return self._transfers.conj()

    def _filters(self, stride: int) -> Iterator[list[Spectrum]]:
        """The low and the high pass along each axis."""
        bank = pywt.Wavelet(self.wavelet).filter_bank[:2]
        for line, size in zip(fourier.frequencies(self.shape), self.shape[1:], strict=True):
            if size > 1:
                delay = np.exp(-2j * np.pi * stride * line.astype(float))
                yield [np.polyval(taps, delay).astype(complex) / math.sqrt(2) for taps in bank]
