"""The denoisers that need no torch."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.denoisers.base import Denoiser
from bayesrestore.model import fourier
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.priors.tv import TotalVariation
from bayesrestore.model.terms.penalties import summed

PROX_ITERATIONS, DESCENT_ITERATIONS = 20, 12


@dataclass
class Shrinkage(Denoiser):
    """The prox of a sparsity prior, at a threshold of `prior.weight` noise sds."""

    prior: Prior

    def __call__(self, x: Array, level: float) -> Array:
        terms = replace(self.prior, weight=self.prior.weight * math.sqrt(len(x))).terms(x.shape)
        assert terms is not None
        return summed(terms, PROX_ITERATIONS).prox(np.ascontiguousarray(x), level)


@dataclass
class Descent(Denoiser):
    """The prox of `strength` times a smooth prior on x / level, by accelerated descent."""

    prior: Prior
    strength: float

    def __call__(self, x: Array, level: float) -> Array:
        sides = [n + -n % self.prior.grid_multiple if n > 1 else 1 for n in x.shape[1:]]
        padding = [(0, 0), *((0, side - n) for side, n in zip(sides, x.shape[1:], strict=True))]
        noisy = np.pad(x / np.float32(level), padding, "symmetric")
        stiffness = self.prior.stiffness(noisy.shape).max(axis=0, keepdims=True)
        mobility = (1 / (1 + self.strength * stiffness)).astype(np.float32)
        ahead, estimate, slope = noisy, noisy, np.empty_like(noisy)
        for done in range(DESCENT_ITERATIONS):
            self.prior.gradient(ahead, slope)
            moved = ahead - fourier.filtered(self.strength * slope + ahead - noisy, mobility)
            ahead, estimate = moved + done / (done + 3) * (moved - estimate), moved
        return level * estimate[tuple(map(slice, x.shape))]


class NonLocalMeans(Denoiser):
    """Buades, Coll and Morel (2005), on each plane."""

    def __call__(self, x: Array, level: float) -> Array:
        from skimage.restoration import denoise_nl_means

        planes = np.moveaxis(x, 0, -1).reshape(
            -1, x.shape[-2] if x.ndim > 2 else 1, x.shape[-1], len(x)
        )
        denoised = [
            denoise_nl_means(plane, 5, 5, 0.7 * level, sigma=level, channel_axis=-1)
            for plane in planes
        ]
        whole = np.array(denoised, np.float32).reshape(*x.shape[1:], len(x))
        return np.ascontiguousarray(np.moveaxis(whole, -1, 0))


def _wavelets() -> Denoiser:
    from bayesrestore.model.priors.wavelets import SparseFrame

    return Shrinkage(SparseFrame(0.45, "haar", 2, 1.0))


def _experts() -> Denoiser:
    from bayesrestore.model.priors.experts import Experts

    return Descent(Experts(3.0), 0.5)


CLASSICAL: dict[str, Callable[[], Denoiser]] = {
    "tv": lambda: Shrinkage(TotalVariation(0.62)),
    "wavelet": _wavelets,
    "experts": _experts,
    "nlm": NonLocalMeans,
}
