"""The simplest Gaussian prior."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesrestore.arrays import Array, Shape
from bayesrestore.model import fourier
from bayesrestore.model.priors.base import Prior


@dataclass(frozen=True)
class Tikhonov(Prior):
    """weight / 2 · Σ x²."""

    degree: ClassVar[int] = 2
    unit_weight: ClassVar[float] = 0.01
    reach: ClassVar[int] = 0
    ignores_offset: ClassVar[bool] = False

    def value(self, x: Array) -> float:
        return self.weight / 2 * float(np.square(x).sum(dtype=np.float64))

    def gradient(self, x: Array, out: Array) -> None:
        np.multiply(x, self.weight, out=out)

    def stiffness(self, shape: Shape) -> Array:
        return np.full_like(fourier.laplacian_spectrum(shape), 2 * self.weight)


ENTRIES = {"tikhonov": lambda recipe: Tikhonov(1.0)}
