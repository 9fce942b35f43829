"""Priors without a formula: one that a denoiser implies, and one that a fitted network does."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from bayesrestore.arrays import Array, Shape
from bayesrestore.denoisers.base import Denoiser, Function, Rescaled
from bayesrestore.denoisers.catalogue import build_denoiser
from bayesrestore.model import fourier
from bayesrestore.model.priors.base import Prior
from bayesrestore.recipe.schema import Recipe


@dataclass(frozen=True)
class ImplicitPrior(Prior):
    """Stands for what a network's architecture or training prefers."""

    degree: ClassVar[int] = 0
    grid_multiple: ClassVar[int] = 8
    cost: ClassVar[float] = 100.0
    has_weight: ClassVar[bool] = False
    default_solver: ClassVar[str] = "dip"
    only_solvers: ClassVar[tuple[str, ...]] = ("dip", "direct")

    def value(self, x: Array) -> float:
        raise TypeError("this prior has no density")

    def gradient(self, x: Array, out: Array) -> None:
        raise TypeError("this prior has no density")

    def stiffness(self, shape: Shape) -> Array:
        raise TypeError("this prior has no density")

    def precision(self, shape: Shape) -> Array:
        return np.zeros_like(fourier.laplacian_spectrum(shape))


@dataclass(frozen=True)
class DenoiserPrior(ImplicitPrior):
    """The prior whose posterior mean under white noise is `denoiser`, to the power `weight`.

    The denoiser sees the range of the data as 0 to 1.
    """

    denoiser: Denoiser

    has_weight: ClassVar[bool] = True
    tunes_weight: ClassVar[bool] = False
    default_solver: ClassVar[str] = "pnp-sgs"
    only_solvers: ClassVar[tuple[str, ...]] = (
        *("pnp-sgs", "pnp-ula", "pnp-admm", "dpir"),
        *("ddrm", "mcg", "score-sde"),
    )

    def denoiser_for(self, start: Array) -> Denoiser:
        """In the units of `start`, a first guess at the image."""
        return Rescaled(self.denoiser, *data_range(start), self.weight)


@dataclass(frozen=True)
class AnchoredPrior(DenoiserPrior):
    """The denoiser sees 0 to `peak` as 0 to 1, whatever the data are."""

    peak: float

    ignores_offset: ClassVar[bool] = False

    def rescaled(self, scale: float) -> "AnchoredPrior":
        return replace(self, peak=self.peak / scale)

    def denoiser_for(self, start: Array) -> Denoiser:
        denoiser = Rescaled(self.denoiser, 0.0, self.peak, self.weight)
        if isinstance(self.denoiser, Function):  # its peak need not be the image's white
            denoiser.top_level = self.denoiser.top_level * data_range(start)[1]
        return denoiser


def data_range(start: Array) -> tuple[float, float]:
    """The lowest value and the span. Units make the data's spread or noise about 1."""
    low, high = np.quantile(start, [0.001, 0.999]).tolist()
    return low, max(high - low, 1.0)


def _build(recipe: Recipe) -> DenoiserPrior:
    denoiser = build_denoiser(recipe)
    peak = recipe.denoiser.peak or (1.0 if isinstance(denoiser, Function) else None)
    return DenoiserPrior(1.0, denoiser) if peak is None else AnchoredPrior(1.0, denoiser, peak)


ENTRIES = {"denoiser": _build, "implicit": lambda recipe: ImplicitPrior(1.0)}
