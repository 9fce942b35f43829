"""Convolution with the point spread function."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesrestore.arrays import Array, Shape, Spectrum
from bayesrestore.model import fourier


@dataclass(frozen=True)
class Blur:
    """Periodic convolution. `kernel` is (1 or colour, *space), with its origin at size // 2."""

    kernel: Array
    shape: Shape

    @cached_property
    def transfer(self) -> Spectrum:
        return fourier.transfer_function(self.kernel, self.shape)

    @cached_property
    def adjoint_transfer(self) -> Spectrum:
        return self.transfer.conj()

    @cached_property
    def power(self) -> Array:
        return np.abs(self.transfer) ** 2

    def apply(self, x: Array) -> Array:
        return fourier.filtered(x, self.transfer)

    def adjoint(self, x: Array) -> Array:
        return fourier.filtered(x, self.adjoint_transfer)
