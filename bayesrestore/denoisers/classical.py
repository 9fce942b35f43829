"""The denoisers that need no torch."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.denoisers.base import Denoiser
from bayesrestore.model.priors.base import Prior
from bayesrestore.model.priors.tv import TotalVariation
from bayesrestore.model.terms.penalties import summed

PROX_ITERATIONS = 20


@dataclass
class Shrinkage(Denoiser):
    """The prox of a sparsity prior, at a threshold of `prior.weight` noise sds."""

    prior: Prior

    def __call__(self, x: Array, level: float) -> Array:
        terms = replace(self.prior, weight=self.prior.weight * math.sqrt(len(x))).terms(x.shape)
        assert terms is not None
        return summed(terms, PROX_ITERATIONS).prox(np.ascontiguousarray(x), level)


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

    return Shrinkage(SparseFrame(0.3, "haar", 2))


CLASSICAL: dict[str, Callable[[], Denoiser]] = {
    "tv": lambda: Shrinkage(TotalVariation(0.75)),
    "wavelet": _wavelets,
    "nlm": NonLocalMeans,
}
