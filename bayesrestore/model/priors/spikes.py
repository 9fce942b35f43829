"""Point sources on a flat sky: a Bernoulli prior with location-scale-mixture amplitudes."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from bayesrestore.arrays import Array, Shape
from bayesrestore.errors import InputError, RecipeError
from bayesrestore.model.priors.hidden import HiddenVariablePrior
from bayesrestore.recipe.generative import SpikeSettings
from bayesrestore.recipe.schema import Recipe

# The negative tail's share of the scale. At zero the amplitude would be fixed by its mixing
# variable, and integrating it out would gain nothing.
NEARLY_NONNEGATIVE = 0.02


@dataclass(frozen=True)
class AmplitudeLaw:
    """The asymmetric Laplace law, of scale 1 above zero and `negative` below.

    It is the mixture of N(location · w, spread · w) over w ~ Exp(1).
    """

    negative: float

    @property
    def location(self) -> float:
        return 1 - self.negative

    @property
    def spread(self) -> float:
        return 2 * self.negative

    def log_density(self, amplitude: Array) -> Array:
        return -np.maximum(amplitude, -amplitude / self.negative) - np.log1p(self.negative)

    def draw_mixing(self, amplitude: Array, rng: np.random.Generator) -> NDArray[np.float64]:
        """w given the amplitude. Its reciprocal is inverse Gaussian."""
        shape = 2 + self.location**2 / self.spread
        return 1 / rng.wald(np.sqrt(shape * self.spread) / (np.abs(amplitude) + 1e-6), shape)


@dataclass(frozen=True)
class Spikes(HiddenVariablePrior):
    """x is a constant, plus a flux in each pixel that holds a source (Amrouche et al., 2022)."""

    law: AmplitudeLaw
    density: float | None = None  # None is estimated
    flux: float | None = None  # the scale of the amplitudes; None is estimated
    subpixel: bool = True

    reach: ClassVar[int] = 1
    default_solver: ClassVar[str] = "elsa"
    only_solvers: ClassVar[tuple[str, ...]] = ("elsa",)

    def for_planes(self, shape: Shape, examples: Array | None) -> "Spikes":
        if shape[0] > 1:
            raise InputError(
                "--prior spikes takes one colour at a time. Add --axes YXC to get a catalogue for "
                "each."
            )
        return self

    def rescaled(self, scale: float) -> "Spikes":
        return replace(self, flux=self.flux and self.flux / scale)


def _build(recipe: Recipe) -> Spikes:
    settings = recipe.prior.spikes or SpikeSettings()
    if settings.signed and (recipe.task == "poisson" or recipe.prior.nonnegative):
        raise RecipeError(
            "prior.spikes.signed allows negative light, which photon counts and "
            "prior.nonnegative rule out. Drop one of them."
        )
    law = AmplitudeLaw(1.0 if settings.signed else NEARLY_NONNEGATIVE)
    return Spikes(1.0, law, settings.density, settings.flux, settings.subpixel)


ENTRIES = {"spikes": _build}
